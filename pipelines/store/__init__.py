"""The database that keeps the results and the alerts.

`store` is the way in. It publishes a month as one of the `revisions`, unless `keeping` refuses, and then
makes what is `derived` from it. Any table is read through `results`. The `ledger` has the alerts' tables.
"""

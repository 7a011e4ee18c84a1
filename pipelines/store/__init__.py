"""The database that keeps the results and the alerts.

- `store` is the way in. It publishes a month as one of the `revisions`, unless `keeping` refuses, and then
  makes what is `derived` from it.
- `results` is how any table is read, whether it is stored or `in_memory`. `reviews` and `pooling` read
  through it.
- `ledger` has the alerts' tables, and `watches` those of the daily watch.
"""

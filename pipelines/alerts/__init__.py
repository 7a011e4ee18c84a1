"""From findings to messages.

A finding is something wrong. An alert is a finding with a key and a state. When one opens or closes, each
channel that takes it is owed an event: a trigger or a resolve. The ledger, in the results store, keeps the
alerts and what is owed. The files, in the order in which an alert passes through them:

- `alerting` is the way in: it reads the ledger, and saves what has changed.
- `month_rules` and `watch_rules` say what has happened to each alert.
- `stages` takes that through mutes, the table of `transitions`, and `routing`.
- `sending` says when the `outbox` hands `events` to the `channels`. It also tells of failed runs.
"""

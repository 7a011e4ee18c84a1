"""From findings to messages. The files, in the order in which an alert passes through them:

- `alerting` is the way in: it reads the ledger, and saves what the stages make of it.
- `month_rules` and `watch_rules` say what has happened to each alert, given the `evidence`.
- `stages` takes that through mutes, the table of `transitions`, and `routing`.
- `sending` says when the `outbox` hands `events` to the `channels`.

`failures` reports failed runs, even without a results store, and `replay` tries the settings on past months.
"""

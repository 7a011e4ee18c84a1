# Prometheus rules that notice when Bandwatch itself is silent. They expect a scrape job named `bandwatch`.
groups:
  - name: bandwatch
    rules:
      - alert: BandwatchHasGoneQuiet
        expr: time() - bandwatch_next_month_due_timestamp_seconds > 24 * 3600
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: Bandwatch has gone quiet
          description: A month was due over a day ago and has not been checked. Look at the daemon or the cron job.
      - alert: BandwatchCannotBeRead
        expr: up{job="bandwatch"} == 0 or absent(up{job="bandwatch"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Bandwatch's metrics cannot be read
          description: The server of the pages, or the results store behind it, is down.
      - alert: BandwatchCannotDeliver
        expr: bandwatch_undelivered_events > 0
        for: 1h
        labels:
          severity: critical
        annotations:
          summary: Bandwatch cannot deliver its alerts
          description: "`bandwatch show alerts` says why channel {{ $labels.channel }} has not had them."

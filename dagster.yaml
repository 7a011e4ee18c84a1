# The Dagster instance for one machine. Bandwatch copies it to .bandwatch/dagster unless DAGSTER_HOME is set.
telemetry:
  enabled: false

concurrency:
  runs:
    # A backfill queues a run per month; two at a time keep memory and the warehouse's load bounded.
    max_concurrent_runs: 2

run_monitoring:
  enabled: true
  # Without this a cancelled run keeps its slots.
  free_slots_after_run_end_seconds: 300

retention:
  sensor:
    purge_after_days:
      skipped: 7

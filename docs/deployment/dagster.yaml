# The Dagster instance of a production set-up. It goes in DAGSTER_HOME.
storage:
  postgres:
    postgres_url:
      env: DAGSTER_POSTGRES_URL

telemetry:
  enabled: false

# Otherwise a welcome dialog covers the page that an alert links to.
nux:
  enabled: false

concurrency:
  runs:
    # A killed run looks as if it were still going. With a limit on all runs, it could hold up the schedule.
    max_concurrent_runs: -1
    # A backfill queues a run per month; two at a time keep memory and the warehouse's load bounded.
    tag_concurrency_limits:
      - key: dagster/backfill
        limit: 2

run_monitoring:
  enabled: true
  # After this long the daemon fails a run that hangs or was killed, which raises its alert.
  max_runtime_seconds: 7200
  # Without this a cancelled run keeps its slots.
  free_slots_after_run_end_seconds: 300

# The UI has every event. Without this, each is printed too.
python_logs:
  python_log_level: INFO

retention:
  sensor:
    purge_after_days:
      skipped: 7

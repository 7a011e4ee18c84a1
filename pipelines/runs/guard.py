"""The old name, until `bandwatch run` has moved."""

from pipelines.runs.failed_runs import load_settings_or_alert

settings_or_tell = load_settings_or_alert

"""A run's report file takes a fifth of its time, and most tests never open it."""


def skip_reports(monkeypatch):
    monkeypatch.setattr("pipelines.runs.month.write_report", lambda monitor, month: None)

"""Bandwatch under Airflow 3. Copy this file into Airflow's DAG folder.

Bandwatch stays in an environment of its own, which two Airflow variables point at:

- `bandwatch_program`: its command. Default: /opt/bandwatch/bin/bandwatch
- `bandwatch_config`: its settings file. Default: /var/lib/bandwatch/bandwatch.toml
"""

import shlex
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from airflow.sdk import DAG, Param, Variable, task

# Keep these two as `timezone` and `[schedule]` are in Bandwatch's settings.
TIMEZONE = "UTC"
SCHEDULE = "0 9 3 * *"
# The earliest that a backfill can reach.
START = datetime(2020, 1, 1, tzinfo=ZoneInfo(TIMEZONE))


def bandwatch(*arguments: str) -> str:
    program = Variable.get("bandwatch_program", default="/opt/bandwatch/bin/bandwatch")
    config = Variable.get("bandwatch_config", default="/var/lib/bandwatch/bandwatch.toml")
    return shlex.join(["exec", program, *arguments, f"--config={config}"])


def month_to_score(dag_run: Any) -> str:
    """The month before the interval's end, which is the firing time under every timetable.

    The logical date is that under some, and a month earlier under others. A run by hand may have neither.
    """
    fired = (dag_run.data_interval_end or dag_run.run_after).astimezone(ZoneInfo(TIMEZONE))
    return f"{fired.date().replace(day=1) - timedelta(days=1):%Y-%m}"


with DAG(
    "bandwatch",
    description="Scores last month's forecasts, stores the scorecards and sends their alerts.",
    schedule=SCHEDULE,
    start_date=START,
    catchup=False,
    max_active_runs=1,
    params={"month": Param(None, type=["null", "string"], pattern=r"^\d{4}-\d{2}$", description="YYYY-MM")},
):

    @task.bash(retries=2, retry_delay=timedelta(minutes=10), execution_timeout=timedelta(hours=2))
    def score(dag_run: Any = None, params: Any = None) -> str:
        """The log has the verdicts. A bad one is an alert, and no failure."""
        quiet = ["--no-notify"] if dag_run.run_type == "backfill" else []
        return bandwatch("run", "--month", params["month"] or month_to_score(dag_run), *quiet)

    score()


with DAG(
    "bandwatch_catch_up",
    description="Between months: pending alerts, the daily watch, and months whose rows changed.",
    schedule="30 * * * *",
    start_date=START,
    catchup=False,
    max_active_runs=1,
):

    @task.bash(execution_timeout=timedelta(hours=2))
    def catch_up() -> str:
        return bandwatch("catch-up")

    catch_up()

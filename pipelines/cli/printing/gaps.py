"""What is missing from the months shown. Without it, a month with a hole would read as a quiet one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pipelines.cli.printing.terminal import say
from pipelines.common.wording import listed

if TYPE_CHECKING:
    import pandas as pd

    from pipelines.runs.monitor import Monitor
    from pipelines.settings.model import Settings
    from pipelines.store.alert_records import Alert
    from pipelines.store.planning import Results


def in_local_time(gaps: "pd.DataFrame", timezone: str) -> "pd.DataFrame":
    return gaps.assign(**{name: gaps[name].dt.tz_convert(timezone) for name in ("since", "until")})


def say_what_is_missing(
    results: "Results",
    months: Sequence[str],
    settings: "Settings",
    listing: str,
    alerts: "Sequence[Alert]" = (),
    agent: str | None = None,
) -> None:
    """The months' gaps, and the agents that the last month lacks. `listing` is how to list every gap."""
    from pipelines.review.gaps import gap_sentences, read_gaps
    from pipelines.review.reading import MONTHS_EXPECTED, history_months, review_month
    from pipelines.review.series import Owners

    gaps, faults = results.read("gaps", months, agent), []
    for month in gaps["month"].unique():
        presence = results.read("presence", [month], agent).query("feed == 'bands'")
        owners = Owners(settings, results.read("labels", history_months(month, 2)))
        found = read_gaps(gaps[gaps["month"] == month], presence, owners, settings.timezone)
        faults += [gap for gap in found if not gap.is_ordinary]
    for sentence in gap_sentences(faults, with_agents=True):
        say(sentence)
    if faults:
        say(f"The verdicts do not speak for those periods. {listing} lists every gap.")
    if not months:
        return
    history = history_months(months[-1], MONTHS_EXPECTED + 1)
    tables = {name: results.read(name, history, agent) for name in ("scorecards", "probabilities")}
    alerts = [alert for alert in alerts if agent in (None, alert.agent)]
    tables["gaps"] = gaps[gaps["kind"] == "excluded"]
    review = review_month(months[-1], tables, settings.scoring, settings, alerts)
    if stopped := [
        f"{one.name} (no {kind} after {last})" for one in review.agents for kind, last in one.stopped.items()
    ]:
        say(f"Stopped: {listed(stopped)}.")


def say_what_the_store_lacks(monitor: "Monitor", months: Sequence[str], agent: str | None = None) -> None:
    from pipelines.review.stored import known_alerts

    if months:
        which = f"--month {months[0]}" if len(months) == 1 else f"--from {months[0]} --to {months[-1]}"
        alerts = known_alerts(monitor.ledger, months[-1], agent)
        say_what_is_missing(
            monitor.results, months, monitor.settings, f"`bandwatch show gaps {which}`", alerts, agent
        )

"""`--fail-on`: an exit status that a release can be gated on."""

from typing import TYPE_CHECKING, NoReturn

import click

from pipelines.cli.printing.terminal import say
from pipelines.common.errors import BandwatchError
from pipelines.common.wording import listed

if TYPE_CHECKING:
    import pandas as pd

    from scoring.schema.tables import Tables

_FAILED = 3


def fail(reason: str) -> NoReturn:
    say(f"Failed: {reason}.")
    click.get_current_context().exit(_FAILED)


def gate_verdicts(tables: "Tables", fail_on: str, slices: "pd.DataFrame", gaps: "pd.DataFrame") -> None:
    """Fail on any of the verdicts shown. An agent that could not be judged at all does not pass either.

    `slices` and `gaps` are those of each month, also where `tables` are pooled.
    """
    import pandas as pd

    from scoring.bands.dead_meters import explained_by_dead_meters
    from scoring.schema.columns import PROMISE, SEVERITY_BY_EVIDENCE

    # Pooled months and probabilities have no trend, so their evidence sets the severity.
    def with_severity(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(severity=rows["evidence"].map(SEVERITY_BY_EVIDENCE))

    if (verdicts := tables.get("trends")) is None:
        verdicts = with_severity(tables["scorecards"])
        keys = [name for name in ("group", *PROMISE) if name in slices]
        verdicts.loc[explained_by_dead_meters(verdicts, slices, gaps, keys), "severity"] = "warning"
    if "probabilities" in tables:
        verdicts = pd.concat([verdicts, with_severity(tables["probabilities"])])
    failing = verdicts[verdicts["verdict"] == "overconfident"]
    if fail_on == "critical":
        failing = failing[failing["severity"] == "critical"]
    if len(failing):
        fail(f"{fail_on}: {listed(sorted(set(failing['agent'])))}")
    unjudged = {*verdicts["agent"]} - {*verdicts.loc[verdicts["verdict"] != "insufficient_data", "agent"]}
    if unjudged or verdicts.empty:
        who = listed(sorted(unjudged)) or "any agent"
        raise BandwatchError(f"Nothing could be scored for {who}, so --fail-on has no verdict to go by.")

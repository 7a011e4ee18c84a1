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

    from scoring.bands.severity import severity

    if (verdicts := tables.get("trends")) is None:
        # Pooled months have no trend, and their scorecards belong to no one month.
        pooled = tables["scorecards"].drop(columns=["month", "lead", "label"], errors="ignore")
        verdicts = pooled.assign(severity=severity(pooled, {"slices": slices, "gaps": gaps}.__getitem__))
    if (stated := tables.get("probabilities")) is not None:
        verdicts = pd.concat([verdicts, stated.assign(severity=severity(stated))])
    failing = verdicts[verdicts["verdict"] == "overconfident"]
    if fail_on == "critical":
        failing = failing[failing["severity"] == "critical"]
    if len(failing):
        fail(f"{fail_on}: {listed(sorted(set(failing['agent'])))}")
    unjudged = {*verdicts["agent"]} - {*verdicts.loc[verdicts["verdict"] != "insufficient_data", "agent"]}
    if unjudged or verdicts.empty:
        who = listed(sorted(unjudged)) or "any agent"
        raise BandwatchError(f"Nothing could be scored for {who}, so --fail-on has no verdict to go by.")

"""`--fail-on`: an exit status that a release can be gated on."""

from typing import TYPE_CHECKING, NoReturn

import click

from pipelines.cli.terminal import say
from pipelines.common.errors import BandwatchError
from pipelines.common.wording import listed

if TYPE_CHECKING:
    from scoring.schema.tables import Tables

_FAILED = 3


def fail(reason: str) -> NoReturn:
    say(f"Failed: {reason}.")
    click.get_current_context().exit(_FAILED)


def gate_verdicts(tables: "Tables", fail_on: str) -> None:
    """Fail on any of the verdicts shown. An agent that could not be judged at all does not pass either."""
    import pandas as pd

    from scoring.schema.columns import SEVERITY_BY_EVIDENCE

    # Pooled months and probabilities have no trend, so their evidence sets the severity.
    verdicts = pd.concat(
        frame if "severity" in frame else frame.assign(severity=frame["evidence"].map(SEVERITY_BY_EVIDENCE))
        for frame in (tables.get("trends", tables["scorecards"]), tables.get("probabilities"))
        if frame is not None
    )
    failing = verdicts[verdicts["verdict"] == "overconfident"]
    if fail_on == "critical":
        failing = failing[failing["severity"] == "critical"]
    if len(failing):
        fail(f"{fail_on}: {listed(sorted(set(failing['agent'])))}")
    unjudged = {*verdicts["agent"]} - {*verdicts.loc[verdicts["verdict"] != "insufficient_data", "agent"]}
    if unjudged or verdicts.empty:
        who = listed(sorted(unjudged)) or "any agent"
        raise BandwatchError(f"Nothing could be scored for {who}, so --fail-on has no verdict to go by.")

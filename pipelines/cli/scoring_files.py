"""Scores the files that `bandwatch score` is given. It is imported late, so its own imports may be slow."""

from typing import Any

import pyarrow as pa
from pydantic import ValidationError

from pipelines.cli.options import current_monitor
from pipelines.cli.reading import read_given_files
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.settings.labels import gather_labels
from pipelines.settings.model import Settings
from scoring.api import score_sources
from scoring.schema.labels import Labels
from scoring.schema.limits import TooManyError
from scoring.schema.rules import Rules
from scoring.schema.sources import DEMAND, LABELS
from scoring.schema.tables import Tables


def score_files(
    settings: Settings, lead: str | None, by: str | None, warehouse_demand: bool, reading: dict[str, Any]
) -> tuple[Rules, Tables]:
    """The rules, with the lead and label that were asked for, and the tables of all the files' months."""
    asked = [by] if by else []
    frames = read_given_files(settings.timezone, labels=(*settings.scoring.group_by, *asked), **reading)
    if warehouse_demand:
        frames, labels = _with_warehouse_demand(frames, asked)
    else:
        labels = gather_labels(settings, frames.get(LABELS.name), asked)
    # The settings may group by a label that only the warehouse has.
    group_by = [name for name in settings.scoring.group_by if name in labels.names]
    try:
        rules = settings.scoring.model_copy(update={"group_by": group_by}).including(lead, by)
        labels.check(rules.group_by)
    except ValueError as error:
        problem = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
        raise UsageError(problem.removeprefix("Value error, ")) from None
    try:
        return rules, score_sources(frames, settings.timezone, rules, labels)
    except TooManyError as error:
        raise BandwatchError(str(error)) from None


def _with_warehouse_demand(frames: Tables, by: list[str]) -> tuple[Tables, Labels]:
    """The files' rows with the demand of their months. Labels are the last month's, if no file has any."""
    # Files alone need no SQLAlchemy.
    from pipelines.inputs.warehouse.loader import months_of

    monitor = current_monitor()
    months = months_of(frames, monitor.settings.timezone)
    if len(frames.get(DEMAND.name, ())):
        raise UsageError("The files have actuals of their own. Leave out those, or --warehouse-demand.")
    chunks = [chunk.cast(DEMAND.schema) for month in months for chunk in monitor.read_month(DEMAND, month)]
    # Where demand is aggregated, a month's reaches into the next.
    demand = pa.concat_tables([DEMAND.schema.empty_table(), *chunks]).to_pandas().drop_duplicates()
    if LABELS.name in frames or not months:
        return frames | {DEMAND.name: demand}, gather_labels(monitor.settings, frames.get(LABELS.name), by)
    return frames | {DEMAND.name: demand}, monitor.labels(months[-1])

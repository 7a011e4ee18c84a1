"""The `scorecards` and `trends` assets. Scoring is three kinds of step: plan, score batches, publish."""

from collections.abc import Iterator

import dagster as dg

from pipelines.common.errors import BandwatchError
from pipelines.monitor import Monitor
from pipelines.orchestration.execution.failures import clean_failures
from pipelines.orchestration.execution.job import RETRY, SCORING_TAG
from pipelines.orchestration.execution.step_storage import STEP_STORAGE
from pipelines.orchestration.ui.columns import column_schema
from pipelines.orchestration.ui.metadata import scorecard_metadata, trend_metadata
from pipelines.snapshots.batches import Batch, Plan
from scoring.schema.rules import Rules
from scoring.schema.sources import SOURCES

# A step costs a process start, so beyond this many, each step takes several batches.
_MOST_STEPS = 16


@dg.op(
    ins={name: dg.In(dg.Nothing) for name in SOURCES},
    out={"plan": dg.Out(io_manager_key=STEP_STORAGE), "batches": dg.DynamicOut(io_manager_key=STEP_STORAGE)},
    retry_policy=RETRY,
)
def plan_batches(
    context: dg.OpExecutionContext, bandwatch: dg.ResourceParam[Monitor]
) -> Iterator[dg.Output | dg.DynamicOutput]:
    """Fixes the snapshots and settings to use, and shares the series out among the steps."""
    given, execution = context.run.tags.get(SCORING_TAG), bandwatch.settings.execution
    rules = Rules.model_validate_json(given) if given else None
    with clean_failures():
        plan = bandwatch.plan(context.partition_key, context.run.run_id, rules)
    yield dg.Output(plan, "plan")
    batches = plan.batches(execution.batch_rows)
    steps = 1 if execution.executor == "in_process" else min(len(batches), _MOST_STEPS)
    for step in range(steps):
        yield dg.DynamicOutput(batches[step::steps], str(step), "batches")


@dg.op(out=dg.Out(io_manager_key=STEP_STORAGE), retry_policy=RETRY)
def score_batches(
    context: dg.OpExecutionContext, bandwatch: dg.ResourceParam[Monitor], plan: Plan, batches: list[Batch]
) -> str:
    """Tallies some batches. It returns where the tally is, so that `publish` need not hold all at once."""
    key = f"{context.run.run_id}-tally-{context.get_mapping_key()}"
    with clean_failures():
        bandwatch.snapshots.save_step(key, bandwatch.tally(plan, batches))
    return key


@dg.op(out=dg.Out(dg.Nothing), retry_policy=RETRY)
def publish(
    context: dg.OpExecutionContext, bandwatch: dg.ResourceParam[Monitor], plan: Plan, tallies: list[str]
) -> dg.Output:
    """Merges the tallies, and stores the month in one transaction."""
    with clean_failures():
        # A broker hands out a lost task again much later, when newer results may be in.
        if (run := context.instance.get_run_by_id(context.run.run_id)) and run.is_finished:
            raise BandwatchError("This run has ended, so its results are not stored.")
        loaded = map(bandwatch.snapshots.load_step, sorted(tallies))
        published = bandwatch.publish(plan, loaded, context.log.warning)
        metadata = scorecard_metadata(bandwatch.review(plan.month, for_charts=True))
    revision = f"{published.revision}" + ("" if published.changed else " (unchanged)")
    return dg.Output(None, metadata={**metadata, "revision": revision})


def scoring_definitions(partitions: dg.PartitionsDefinition) -> dg.Definitions:
    @dg.graph_asset(
        ins={name: dg.AssetIn(dagster_type=dg.Nothing) for name in SOURCES},
        partitions_def=partitions,
        group_name="scoring",
        metadata={"dagster/column_schema": column_schema("scorecards")},
    )
    def scorecards(**sources: None) -> None:
        """Whether each agent kept its promise: a row per month, agent and level, in the results store."""
        plan, batches = plan_batches(**sources)
        return publish(plan, batches.map(lambda some: score_batches(plan, some)).collect())

    @dg.asset(
        deps=[scorecards],
        partitions_def=partitions,
        group_name="scoring",
        retry_policy=RETRY,
        metadata={"dagster/column_schema": column_schema("trends")},
    )
    def trends(
        context: dg.AssetExecutionContext, bandwatch: dg.ResourceParam[Monitor]
    ) -> dg.MaterializeResult:
        """Three-month evidence, streaks and the widening factor: a row per month, agent and level.

        They are stored in the same transaction as the scorecards, so the two never disagree.
        """
        with clean_failures():
            if context.partition_key not in bandwatch.store.months():
                raise BandwatchError(f"{context.partition_key} is not scored. Materialise scorecards first.")
            return dg.MaterializeResult(
                metadata=trend_metadata(bandwatch.review(context.partition_key, for_charts=True))
            )

    return dg.Definitions(assets=[scorecards, trends])

"""The `scorecards` asset. Scoring is three kinds of step: plan, score batches, publish."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dagster as dg

from pipelines.common.errors import BandwatchError
from pipelines.inputs.snapshots.batches import Batch, Plan
from pipelines.inputs.snapshots.folder import SnapshotFolder
from pipelines.inputs.snapshots.steps import load_step, load_tally, save_step, save_tally
from pipelines.orchestration.assets.checks import CHECKS_STEP
from pipelines.orchestration.assets.downstream import make_unselected
from pipelines.orchestration.execution.failures import clean_failures, metadata_or_warning
from pipelines.orchestration.execution.job import REASON_TAG, REPLACE_TAG, RETRY, SCORING_TAG, notify_of_run
from pipelines.orchestration.internals import selected_assets
from pipelines.orchestration.namespace import Namespace
from pipelines.orchestration.ui.metadata import scorecard_metadata, snapshot_metadata
from pipelines.orchestration.ui.tables import Metadata, column_schema
from pipelines.runs.month import plan_month, publish_month, tally_month
from pipelines.store.keeping import Kept
from pipelines.store.revisions import same_rules
from scoring.schema.sources import SOURCES

# A step costs a process start, so beyond this many, each step takes several batches.
_MOST_STEPS = 16


class _StepStorage(dg.IOManager):
    """Hands values from step to step through the snapshot folder, which every worker can reach."""

    def __init__(self, folder: SnapshotFolder) -> None:
        self._folder = folder

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        with clean_failures():
            save_step(self._folder, "-".join(context.get_identifier()), obj)

    def load_input(self, context: dg.InputContext) -> Any:
        with clean_failures():
            return load_step(self._folder, "-".join(context.get_identifier()))


def scoring_definitions(names: Namespace) -> dg.Definitions:
    monitor, execution, storage = names.monitor, names.settings.execution, names.name("bandwatch_steps")

    @dg.op(
        name=names.name("plan_batches"),
        ins={name: dg.In(dg.Nothing) for name in SOURCES},
        out={"plan": dg.Out(io_manager_key=storage), "batches": dg.DynamicOut(io_manager_key=storage)},
        retry_policy=RETRY,
    )
    def plan_batches(context: dg.OpExecutionContext) -> Iterator[dg.Output | dg.DynamicOutput]:
        """Pulls any source that this run has not, fixes the settings, and shares out the series."""
        run = context.run
        with clean_failures():
            of_this_run = monitor.with_rules(run.tags.get(SCORING_TAG))
            plan = plan_month(of_this_run, context.partition_key, run.run_id, REASON_TAG in run.tags)
        # Otherwise the UI would take the sources that this step pulled for missing.
        for name, snapshot in plan.snapshots.items():
            if (key := names.key(name)) not in selected_assets(context):
                shown = snapshot_metadata(snapshot)
                context.log_event(dg.AssetMaterialization(key, partition=plan.month, metadata=shown))
        yield dg.Output(plan, "plan")
        batches = plan.batches(execution.batch_rows)
        steps = 1 if execution.executor == "in_process" else min(len(batches), _MOST_STEPS)
        for step in range(steps):
            yield dg.DynamicOutput(batches[step::steps], str(step), "batches")

    @dg.op(name=names.name("score_batches"), out=dg.Out(io_manager_key=storage), retry_policy=RETRY)
    def score_batches(context: dg.OpExecutionContext, plan: Plan, batches: list[Batch]) -> str:
        """Tallies some batches. Returns where the tally is, so that `publish` need not hold all at once."""
        key = f"{context.run.run_id}-tally-{context.get_mapping_key()}"
        with clean_failures():
            save_tally(monitor.snapshots, key, tally_month(monitor, plan, batches, context.log.warning))
        return key

    def describe(month: str) -> Metadata:
        latest = monitor.store.latest_month()
        later = monitor.review(latest) if latest > month else None
        return scorecard_metadata(monitor.review(month, for_charts=True), later)

    @dg.op(name=names.name("publish"), out=dg.Out(dg.Nothing), retry_policy=RETRY)
    def publish(context: dg.OpExecutionContext, plan: Plan, tallies: list[str]) -> Iterator[dg.Output]:
        """Merges the tallies, and stores the month with its alerts in one transaction."""
        notify, warn = notify_of_run(names.settings, context), context.log.warning
        replace = context.run.tags.get(REPLACE_TAG, "").lower() == "true"
        # The command has checked its own options, but a run that is executed again inherits them.
        has_options = bool(context.run.parent_run_id) and not same_rules(plan.rules, names.settings.scoring)
        with clean_failures():
            # A broker hands out a lost task again much later, when newer results may be in.
            if (run := context.instance.get_run_by_id(context.run.run_id)) and run.is_finished:
                raise BandwatchError("This run has ended, so its results are not stored.")
            loaded = (load_tally(monitor.snapshots, key) for key in sorted(tallies))
            outcome = publish_month(
                monitor, plan, loaded, notify, warn, has_options=has_options, replace=replace
            )
        if isinstance(outcome, Kept):
            metadata = {"revision": f"{outcome.revision} (kept)", "kept": outcome.reason}
            warn(f"{outcome.reason} In the UI, the run tag {REPLACE_TAG}=true is --replace.")
        else:
            metadata = {"revision": f"{outcome.revision}" + ("" if outcome.changed else " (unchanged)")}
        try:
            metadata = metadata_or_warning(context, partial(describe, plan.month)) | metadata
        finally:
            # The month is stored, and the UI must say so even if the run is terminated now.
            yield dg.Output(None, metadata=metadata)
        if not context.job_def.has_node_named(names.name(CHECKS_STEP)):
            make_unselected(names, context)

    @dg.graph_asset(
        key=names.key("scorecards"),
        ins={name: dg.AssetIn(names.key(name), dagster_type=dg.Nothing) for name in SOURCES},
        partitions_def=names.partitions,
        group_name=names.name("scoring"),
        metadata=column_schema("scorecards"),
    )
    def scorecards(**sources: None) -> None:
        """Whether each agent kept its promise: a row per month, agent and level, in the results store.

        Materialising it also pulls the month's sources, so they need not be materialised first.
        """
        plan, batches = plan_batches(**sources)
        return publish(plan, batches.map(lambda some: score_batches(plan, some)).collect())

    return dg.Definitions(assets=[scorecards], resources={storage: _StepStorage(monitor.snapshots)})

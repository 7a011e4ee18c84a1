"""The assets that pull a month from the warehouse into snapshots."""

import dagster as dg

from pipelines.orchestration.execution.failures import clean_failures
from pipelines.orchestration.execution.job import REASON_TAG, SCORING_TAG
from pipelines.orchestration.namespace import Namespace
from pipelines.orchestration.ui.metadata import snapshot_metadata
from pipelines.runs.month import pull_source
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES, Source

_DESCRIPTIONS = [
    (BANDS, "The month's bands: a row per agent, series, period, level and issue."),
    (DEMAND, "The month's demand: a row per series, period and recording."),
    (PROBABILITIES, "The month's probabilities: a row per agent, event and issue. Empty if there are none."),
    (OUTCOMES, "What became of the month's events: a row per event. Empty without probabilities."),
]


def source_assets(names: Namespace) -> list[dg.AssetsDefinition]:
    return [_source_asset(*described, names) for described in _DESCRIPTIONS]


def _source_asset(source: Source, description: str, names: Namespace) -> dg.AssetsDefinition:
    # Dagster's own mapping would refuse a host's partitions that are in another time zone.
    upstream = [
        dg.AssetDep(key.split("/"), partition_mapping=dg.AllPartitionMapping())
        for key in names.settings.dagster.upstream.get(source.name, ())
    ]
    columns = [
        dg.TableColumn(name, kind, "Optional." if name in source.optional else None)
        for name, kind in source.columns.items()
    ]

    @dg.asset(
        **names.monthly_asset(source.name, "sources", upstream),
        description=description,
        kinds={"parquet"},
        metadata={"dagster/column_schema": dg.TableSchema(columns)},
    )
    def pull(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        run, month = context.run, context.partition_key
        monitor = names.monitor.with_rules(run.tags.get(SCORING_TAG))
        with clean_failures(), monitor.counting_reads("run", month):
            snapshot = pull_source(monitor, source, month, run.run_id, REASON_TAG in run.tags)
        return dg.MaterializeResult(metadata=snapshot_metadata(snapshot))

    return pull

"""The assets that pull a month from the warehouse into snapshots."""

import dagster as dg

from pipelines.monitor import Monitor
from pipelines.orchestration.execution.failures import clean_failures
from pipelines.orchestration.execution.job import RETRY
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES, Source

_DESCRIPTIONS = [
    (BANDS, "The month's bands: a row per agent, series, period, level and issue."),
    (DEMAND, "The month's demand: a row per series, period and recording."),
    (PROBABILITIES, "The month's probabilities: a row per agent, event and issue. Empty if there are none."),
    (OUTCOMES, "What became of the month's events: a row per event. Empty without probabilities."),
]


def source_definitions(partitions: dg.PartitionsDefinition) -> dg.Definitions:
    return dg.Definitions(assets=[_source_asset(*described, partitions) for described in _DESCRIPTIONS])


def _source_asset(
    source: Source, description: str, partitions: dg.PartitionsDefinition
) -> dg.AssetsDefinition:
    columns = [
        dg.TableColumn(name, kind, "Optional." if name in source.optional else None)
        for name, kind in source.columns.items()
    ]

    @dg.asset(
        name=source.name,
        description=description,
        partitions_def=partitions,
        group_name="sources",
        kinds={"parquet"},
        retry_policy=RETRY,
        metadata={"dagster/column_schema": dg.TableSchema(columns)},
    )
    def pull(context: dg.AssetExecutionContext, bandwatch: dg.ResourceParam[Monitor]) -> dg.MaterializeResult:
        with clean_failures():
            snapshot = bandwatch.pull(source, context.partition_key, context.run.run_id)
        return dg.MaterializeResult(
            metadata={"dagster/partition_row_count": snapshot.digest.rows, "snapshot": snapshot.name}
        )

    return pull

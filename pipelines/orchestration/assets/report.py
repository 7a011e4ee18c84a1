"""The `report` asset."""

import dagster as dg

from pipelines.monitor import Monitor
from pipelines.orchestration.execution.failures import clean_failures
from pipelines.orchestration.execution.job import RETRY


def report_definitions(partitions: dg.PartitionsDefinition) -> dg.Definitions:
    # It does not depend on `alerts`, so that a dead channel cannot keep it from being written.
    @dg.asset(deps=["trends"], partitions_def=partitions, group_name="delivery", retry_policy=RETRY)
    def report(
        context: dg.AssetExecutionContext, bandwatch: dg.ResourceParam[Monitor]
    ) -> dg.MaterializeResult:
        """One self-contained HTML file per month, to read or forward: summary, leaderboard and each agent."""
        month = context.partition_key
        with clean_failures():
            path = bandwatch.report(month)
        return dg.MaterializeResult(
            metadata={
                "path": dg.MetadataValue.path(path),
                "get_a_copy": f"bandwatch report --month {month} --out report.html",
                "size_kb": path.stat().st_size // 1000,
            }
        )

    return dg.Definitions(assets=[report])

"""The `report` asset."""

import dagster as dg

from pipelines.common.files import write_whole
from pipelines.orchestration.execution.failures import clean_failures
from pipelines.orchestration.execution.job import RETRY
from pipelines.report.stored import report_path, stored_report
from pipelines.results.store import ResultsStore
from pipelines.settings.model import Settings


def report_definitions(partitions: dg.PartitionsDefinition) -> dg.Definitions:
    # It does not depend on `alerts`, so that a dead channel cannot keep it from being written.
    @dg.asset(deps=["trends"], partitions_def=partitions, group_name="delivery", retry_policy=RETRY)
    def report(
        context: dg.AssetExecutionContext,
        settings: dg.ResourceParam[Settings],
        store: dg.ResourceParam[ResultsStore],
    ) -> dg.MaterializeResult:
        """One self-contained HTML file per month, to read or forward: summary, leaderboard and each agent."""
        month = context.partition_key
        path = report_path(settings, month)
        with clean_failures():
            page = stored_report(store, month).encode()
            write_whole(path, page)
        return dg.MaterializeResult(
            metadata={
                "path": dg.MetadataValue.path(path),
                "get_a_copy": f"bandwatch report --month {month} --out report.html",
                "size_kb": len(page) // 1000,
            }
        )

    return dg.Definitions(assets=[report])

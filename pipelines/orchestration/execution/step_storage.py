"""Hands values from step to step through the snapshot folder, which every worker can reach."""

from typing import Any

import dagster as dg

from pipelines.inputs.snapshots.folder import SnapshotFolder
from pipelines.inputs.snapshots.steps import load_step, save_step
from pipelines.orchestration.execution.failures import clean_failures


class StepStorage(dg.IOManager):
    def __init__(self, folder: SnapshotFolder) -> None:
        self._folder = folder

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        with clean_failures():
            save_step(self._folder, "-".join(context.get_identifier()), obj)

    def load_input(self, context: dg.InputContext) -> Any:
        with clean_failures():
            return load_step(self._folder, "-".join(context.get_identifier()))

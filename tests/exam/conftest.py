import pytest

from pipelines.exam import oracle
from pipelines.exam.generator import generate
from pipelines.exam.records import write_exam


@pytest.fixture(scope="session")
def labelled():
    """Twelve correct and twelve faulty examples of each pair."""
    return oracle.label(generate(22 * 24, seed=7))


@pytest.fixture(scope="session")
def labels_file(labelled, tmp_path_factory):
    path = tmp_path_factory.mktemp("exam") / "labels.jsonl"
    write_exam(path, labelled)
    return path

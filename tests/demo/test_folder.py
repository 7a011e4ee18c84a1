from pathlib import Path

import pytest

from pipelines.common.errors import BandwatchError
from pipelines.demo.folder import fresh_folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def earlier_demo(folder):
    with fresh_folder(folder, "2025-01"):
        (folder / ".bandwatch" / "reports").mkdir(parents=True)
        (folder / ".bandwatch" / "dagster").mkdir()
        (folder / ".bandwatch" / "results.db").write_text("old results")
    return folder


def test_a_second_demo_starts_afresh_and_keeps_what_the_user_put_there():
    folder = earlier_demo(Path("demo"))
    (folder / "notes.txt").write_text("mine")
    with fresh_folder(folder, "2025-02") as settings_file:
        assert 'start_month = "2025-02"' in settings_file.read_text()
        assert [path.name for path in (folder / ".bandwatch").iterdir()] == ["dagster"]
    assert (folder / "notes.txt").read_text() == "mine"


def test_the_folder_of_release_1_1s_demo_is_taken_over():
    file = earlier_demo(Path("demo")) / "bandwatch.toml"
    start = file.read_text().partition("[scoring]")[0]
    file.write_text(start + '[scoring]\nleads = ["28d"]\ngroup_by = ["team"]\n[watch]\nenabled = true\n')
    with fresh_folder(Path("demo"), "2025-02"):
        assert "[[series]]" in file.read_text()


@pytest.mark.parametrize("name", ["bandwatch.toml", "notes.txt", ".bandwatch/results.db"])
def test_someone_elses_folder_is_left_alone(bandwatch, name):
    path = Path("real") / name
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    assert "--folder" in bandwatch("demo", "--folder", "real", status=2).stderr
    assert contents(Path("real")) == {path: b"mine"}


def test_a_demo_whose_settings_were_edited_is_left_alone(bandwatch):
    folder = earlier_demo(Path("bandwatch-demo"))
    with (folder / "bandwatch.toml").open("a") as settings:
        settings.write('timezone = "Europe/Brussels"\n')
    before = contents(folder)
    assert "left alone" in bandwatch("demo", status=2).stderr
    assert contents(folder) == before


def test_two_demos_do_not_share_a_folder():
    with (
        fresh_folder(Path("demo"), "2025-01"),
        pytest.raises(BandwatchError, match="Another demo"),
        fresh_folder(Path("demo"), "2025-01"),
    ):
        pass


def test_a_folder_that_cannot_be_made_gets_one_message(bandwatch):
    Path("file").touch()
    assert "Cannot use" in bandwatch("demo", "--folder", "file/demo", status=1).stderr

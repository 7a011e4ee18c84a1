"""Runs the examples of each page, from the top, in an empty folder.

`sh` and `python` blocks are run. A block with a title is written to that file. Other `toml` blocks must be
valid settings. `console` blocks need a server or do not end, and are left alone. Each line of output that the
tutorial quotes must be one that was printed or sent.
"""

import re
import shlex
from pathlib import Path

import pytest

from pipelines.settings.file import load_settings
from tests.support.environment import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
EXAMPLES = re.compile(r"^```(sh|python|toml)\b", re.MULTILINE)


def name(page):
    return page.name


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLES.search(page.read_text())], ids=name)
def test_the_examples_work(page, bandwatch, monkeypatch, hook, request):
    # The README's run goes through Dagster. The other pages' would only repeat that, month after month.
    request.getfixturevalue("events_in_memory" if page.name == "README.md" else "without_dagster")
    output = []
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(text)
            monkeypatch.setenv("STORAGE_WEBHOOK", hook.url)
        elif language == "text" and page.name == "tutorial.md":
            output += [line for event in hook.events for line in (event["summary"], *event["details"])]
            lines = [line.split() for line in output]
            assert [line for line in text.splitlines() if line.split() not in lines] == []
        elif language == "python":
            exec(text, {})
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "bandwatch"
                printed = bandwatch(*arguments).stdout
                output += printed.splitlines()
                assert arguments[0] not in ("score", "run", "show") or len(printed.splitlines()) > 2
                assert "insufficient_data" not in printed
        elif language == "toml":
            for variable in re.findall(r"\$\{(\w+)\}", text):
                is_address = variable.endswith(("URL", "WEBHOOK"))
                monkeypatch.setenv(variable, "http://127.0.0.1/never-used" if is_address else "k" * 32)
            Path("example.toml").write_text(text)
            load_settings(Path("example.toml"))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists()
        if heading:
            titles = re.findall(r"^#+ (.+)", path.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], target


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []

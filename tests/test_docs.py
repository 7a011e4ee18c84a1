"""Runs the examples of each page, from the top, in an empty folder, and follows its links.

`sh` and `python` blocks are run. A block with a title is written to that file. Other `toml` blocks must be
valid settings. `console` blocks need a server or do not end, and are left alone. Each line of a `text` block
must be one that was printed or sent.
"""

import re
import shlex
from pathlib import Path

import pytest

from pipelines.settings.file import load_settings
from tests.support.environment import PROJECT
from tests.support.reports import skip_reports

README, TUTORIAL = PROJECT / "README.md", PROJECT / "docs/tutorial.md"
DOCS = sorted((PROJECT / "docs").rglob("*.md"))
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
EXAMPLES = re.compile(r"^```(sh|python|toml)\b", re.MULTILINE)
# These go on in the tutorial's folder, or quote its alert.
SEQUELS = [PROJECT / "docs/guides/choose-an-agent.md", PROJECT / "docs/guides/act-on-an-alert.md", README]
READINGS = [
    [page, *SEQUELS] if page == TUTORIAL else [page]
    for page in DOCS
    if page not in SEQUELS and EXAMPLES.search(page.read_text())
]


def sent_lines(event):
    title = f"[{event['deployment']}] {event['severity'].upper()}: {event['summary']}"
    return [title, event["summary"], *event["details"]]


@pytest.mark.slow
@pytest.mark.usefixtures("without_dagster")
@pytest.mark.parametrize("pages", READINGS, ids=lambda pages: pages[0].name)
def test_the_examples_work(pages, bandwatch, monkeypatch, hook):
    output, quoted = [], []
    skip_reports(monkeypatch)
    monkeypatch.setenv("STORAGE_WEBHOOK", hook.url)
    for language, title, text in BLOCK.findall("".join(page.read_text() for page in pages)):
        if title:
            Path(title).write_text(text)
        elif language == "text":
            quoted += text.splitlines()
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
            with monkeypatch.context() as patch:
                for variable in re.findall(r"\$\{(\w+)\}", text):
                    is_address = variable.endswith(("URL", "WEBHOOK"))
                    patch.setenv(variable, "http://127.0.0.1/never-used" if is_address else "k" * 32)
                Path("example.toml").write_text(text)
                load_settings(Path("example.toml"))
    output += [line for event in hook.events for line in sent_lines(event)]
    seen = [line.split() for line in output]
    assert [line for line in quoted if line.split() not in seen] == []


@pytest.mark.parametrize("page", [README, PROJECT / "CHANGELOG.md", *DOCS], ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists()
        if heading:
            titles = re.findall(r"^#+ (.+)", path.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], target


def test_the_readme_lists_every_page():
    assert [page for page in DOCS if f"({page.relative_to(PROJECT)})" not in README.read_text()] == []


def test_the_source_names_only_docs_that_exist():
    sources = [path for package in ("pipelines", "scoring") for path in (PROJECT / package).rglob("*.py")]
    named = {name for path in sources for name in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text())}
    assert named
    assert [name for name in named if not (PROJECT / name).exists()] == []

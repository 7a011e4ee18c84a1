"""surface.txt lists what the user docs show, and the options to which they point in `--help`.

Programs depend on these names, so they are read here as a program would read them. Add a name when a release
documents it. Take one away only with an upgrade step in CHANGELOG.md.
"""

import inspect
import json
import pkgutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel

from pipelines.cli.main import main
from pipelines.settings.file import load_settings
from pipelines.settings.model import Settings
from scoring.schema.rules import USUAL_LIMITS
from tests.support.environment import free_port
from tests.support.pages import served

HERE = Path(__file__).parent


def pinned(kind):
    """The lines that read `KIND SUBJECT: NAME NAME ...`, as each subject's names."""
    lines = (line.split(": ") for line in (HERE / "surface.txt").read_text().splitlines())
    found = {
        start.removeprefix(kind).strip(): set(names.split())
        for start, names in lines
        if start.split()[0] == kind
    }
    assert found
    return found


def missing(kind, offered):
    """The pinned names that `offered`, a function of the subject, does not give."""
    lost = {subject: names - set(offered(subject)) for subject, names in pinned(kind).items()}
    return {subject: names for subject, names in lost.items() if names}


@pytest.fixture
def released_store(hook):
    with zipfile.ZipFile(HERE / "stores/1.1.0.zip") as archive:
        archive.extractall()
    channel = f'[[channels]]\nname = "on-call"\nkind = "webhook"\nurl = "{hook.url}"'
    Path("bandwatch.toml").write_text(f'timezone = "Europe/Brussels"\n{channel}')


def test_commands_keep_their_options_and_choices():
    def options(path):
        command = main
        for name in path.split()[1:]:
            command = command.commands[name]
        for parameter in command.params:
            for flag in [*parameter.opts, *parameter.secondary_opts]:
                yield flag
                for choice in getattr(parameter.type, "choices", ()):
                    yield f"{flag}={choice}" if flag.startswith("-") else choice

    assert missing("command", options) == {}


def test_settings_keep_their_keys_and_defaults():
    def keys(section):
        if section == "scoring.ranges":
            return [f"{name}={limit}" for name, limit in USUAL_LIMITS.items()]
        model = Settings
        for name in filter(None, section.split(".")):
            kind = model.model_fields[name].annotation
            model = next(
                k for k in [kind, *get_args(kind)] if inspect.isclass(k) and issubclass(k, BaseModel)
            )
        fields = {field.alias or name: field for name, field in model.model_fields.items()}
        return [*fields, *(f"{name}={field.default}" for name, field in fields.items())]

    assert missing("setting", keys) == {}
    for kind in pinned("channel")[""]:
        address = {"routing_key": "a-key"} if kind == "pagerduty" else {"url": "https://example.invalid"}
        assert Settings(channels=[{"name": "a", "kind": kind, **address}]).channels[0].kind == kind


def test_functions_keep_their_arguments_places_and_defaults():
    def arguments(path):
        parameters = inspect.signature(pkgutil.resolve_name(path)).parameters.values()
        for place, parameter in enumerate(parameters, 1):
            bare = str(parameter.replace(annotation=parameter.empty))
            yield f"{place}:{bare}" if parameter.kind == parameter.POSITIONAL_OR_KEYWORD else bare

    assert missing("function", arguments) == {}


def test_dagster_keeps_its_names():
    from pipelines.guest import BandwatchComponent, bandwatch_definitions

    repository = bandwatch_definitions().get_repository_def()
    names = {
        "asset": [key.to_user_string() for key in repository.asset_graph.get_all_asset_keys()],
        "check": [key.name for key in repository.asset_graph.asset_check_keys],
        "job": repository.job_names,
        "automation": [each.name for each in [*repository.schedule_defs, *repository.sensor_defs]],
    }
    assert missing("dagster", names.get) == {}
    assert missing("component", lambda _: BandwatchComponent.model_fields) == {}


@pytest.mark.slow
def test_results_keep_their_keys_and_sql_its_columns(released_store, bandwatch):
    def printed(what, output_format):
        command = ["compare", "narrow", "fair ✓"] if what == "compare" else ["show", what, "--all"]
        return bandwatch(*command, "--format", output_format).stdout

    def keys(what):
        rows = json.loads(printed(what, "json"))
        return rows[0] if rows else printed(what, "csv").strip().split(",")

    def columns(table):
        for file in Path(".bandwatch").glob("*.db"):
            with closing(sqlite3.connect(file)) as database:
                yield from (column[1] for column in database.execute(f"pragma table_info({table})"))

    assert missing("show", keys) == {}
    assert (
        missing("values", lambda _: [row["metric"] for row in json.loads(printed("metrics", "json"))]) == {}
    )
    assert missing("table", columns) == {}


def test_events_keep_their_keys(released_store, bandwatch, hook):
    bandwatch("alerts", "resolve", "narrow")
    assert missing("event", lambda _: hook.events[0]) == {}


@pytest.mark.slow
def test_the_server_keeps_its_routes_and_gauges(released_store):
    asked = {"month": "2026-02", "name": "narrow", "from": "2026-01", "to": "2026-02"}
    others = {"/series": {"name": "06"}, "/team": {"month": "2025-06", "by": "team", "name": "WEB"}}
    with served(load_settings(None)) as client:
        replies = {
            path: client.get(path, params=asked | others.get(path, {}), follow_redirects=True)
            for path in pinned("route")[""]
        }
    assert [path for path, reply in replies.items() if reply.status_code != 200] == []
    gauges = {gauge.name: gauge.samples for gauge in text_string_to_metric_families(replies["/metrics"].text)}
    assert missing("gauge", lambda name: ["value", *gauges[name][0].labels]) == {}


def test_serve_runs_the_server_on_the_port_that_it_is_given(bandwatch, monkeypatch):
    port, addresses = free_port(), []
    monkeypatch.setattr("uvicorn.Server.run", lambda _, sockets: addresses.append(sockets[0].getsockname()))
    assert f"Serving the pages at http://127.0.0.1:{port}/" in bandwatch("serve", "--port", port).stderr
    assert addresses == [("127.0.0.1", port)]

"""Pins what is new in the public surface: `python -m tests.release.surface`.

It only appends to surface.txt. A line that lists several names, such as a table's columns, is followed by
another for the names that came later.
"""

import inspect
import re
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import get_args

import click
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

import scoring
from pipelines import guest
from pipelines.alerts.channels import CHANNELS
from pipelines.cli.main import main
from pipelines.cli.printing.views import MAIN_COLUMNS
from pipelines.common.finding import Kind, Severity
from pipelines.orchestration.assembly import build_definitions
from pipelines.pages.server import web_app
from pipelines.settings.model import ResultsSettings, Settings
from pipelines.store.alert_records import State
from pipelines.store.ledger import Ledger
from pipelines.store.revisions import SQL_TABLES
from pipelines.store.store import ResultsStore
from scoring.formulas.metrics import METRICS
from scoring.planning.comparison import Comparison
from scoring.schema.columns import COLUMNS, REASONS, columns_of
from scoring.schema.rules import Rules, StrictModel
from scoring.schema.sources import SOURCES
from tests.alerts.deployment import BAD, LAST, Deployment, webhook
from tests.support.http import Receiver

PINNED = Path(__file__).with_name("surface.txt")
PLANNING_TABLES = ("costs", "corrections", "scoped_corrections", "scoped_cost_totals")


def commands(command, path="bandwatch"):
    yield f"command {path}"
    for parameter in command.params:
        for flag in [*parameter.opts, *parameter.secondary_opts]:
            word = flag if isinstance(parameter, click.Option) else flag.upper()
            yield f"command {path} {word} {'|'.join(getattr(parameter.type, 'choices', ()))}".rstrip()
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{path} {name}")


def settings(model, path=""):
    for name, field in model.model_fields.items():
        kinds = [field.annotation, *get_args(field.annotation)]
        sections = [kind for kind in kinds if inspect.isclass(kind) and issubclass(kind, StrictModel)]
        if sections:
            yield from settings(sections[0], f"{path}{name}.")
        else:
            default = f" = {field.default!r}" if isinstance(field.default, str | int | float) else ""
            yield f"setting {path}{field.alias or name}{default}"


def functions():
    public = [(scoring, name) for name in scoring.__all__] + [(guest, "bandwatch_definitions")]
    for module, name in public:
        signature = inspect.signature(getattr(module, name))
        bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
        yield f"function {module.__name__}.{name}{inspect.Signature(bare)}"
    yield f"words component: {' '.join(guest.BandwatchComponent.model_fields)}"


def results():
    with tempfile.TemporaryDirectory() as folder:
        store = ResultsStore(ResultsSettings(url=f"sqlite:///{folder}/results.db"), "UTC")
        store.migrate()
        shown = {what: store.read(what) for what in MAIN_COLUMNS if what in COLUMNS}
        for what, frame in (
            shown | {"alerts": Ledger(store).alerts(), "revisions": store.revisions()}
        ).items():
            yield f"show {what}: {' '.join(frame)}"
        with store.database.reading() as connection:
            for table in (*SQL_TABLES, *PLANNING_TABLES, "alerts", "revisions"):
                columns = sa.inspect(connection).get_columns(table)
                yield f"table {table}: {' '.join(column['name'] for column in columns)}"
    yield f"show watch: {' '.join(columns_of('watch'))}"
    yield f"show compare: {' '.join(Comparison(('a', 'b'), 'UTC', Rules()).result())}"
    for name, source in SOURCES.items():
        yield f"table {name}: {' '.join(source.columns)}"


def served():
    """What a webhook is sent, and what the pages' server answers."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder), Receiver() as hook:
        deployment = Deployment(channels=[webhook(hook)])
        deployment.run(LAST, {"cpu": BAD})
        site = deployment.monitor.site()
        gauges = text_string_to_metric_families(site.metrics().decode())
        return [
            f"words event: {' '.join(hook.events[0])}",
            f"words route: {' '.join(route.path for route in web_app(site, 'localhost').routes)}",
            *(f"words {gauge.name}: {' '.join(['value', *gauge.samples[0].labels])}" for gauge in gauges),
        ]


def words():
    yield from (f"setting scoring.ranges.{m.name} = {m.limit}" for m in METRICS if m.limit is not None)
    yield f"words metric: {' '.join(metric.name for metric in METRICS)}"
    lists = {"reason": REASONS, "channel": CHANNELS}
    lists |= {"kind": get_args(Kind), "severity": get_args(Severity), "state": get_args(State)}
    for name, values in lists.items():
        yield f"words {name}: {' '.join(values)}"


def dagster_names():
    repository = build_definitions(Settings()).get_repository_def()
    graph = repository.asset_graph
    yield from (f"dagster asset {key.to_user_string()}" for key in graph.get_all_asset_keys())
    yield from (f"dagster check {key.name}" for key in graph.asset_check_keys)
    yield from (f"dagster job {name}" for name in repository.job_names if not name.startswith("__"))
    yield from (
        f"dagster automation {each.name}" for each in [*repository.schedule_defs, *repository.sensor_defs]
    )


def surface():
    return sorted(
        [
            *commands(main),
            *settings(Settings),
            *functions(),
            *results(),
            *served(),
            *words(),
            *dagster_names(),
        ]
    )


def promises(lines):
    """What the lines promise, one by one, as (the line's start, a name in it)."""
    found = []
    for line in lines:
        if match := re.fullmatch(r"(function [\w.]+)\((.*)\)", line):
            in_order, _, named = match[2].partition(", *, ")
            # An argument that may be given by position keeps its place, and any other only its name.
            places = in_order.split(", ")
            names = [", ".join(places[: place + 1]) for place in range(len(places))] + named.split(", ")
            found += [(match[1], name) for name in names]
        elif match := re.fullmatch(
            r"((?:show|table|words) \w+:) (.*)|(command .* (?:--\S+|[A-Z_]+)) (\S+)", line
        ):
            found += [(match[1] or match[3], name) for name in re.split("[ |]", match[2] or match[4])]
        else:
            found.append((line, None))
    return found


def unpinned():
    """The lines that surface.txt lacks."""
    pinned, lines = set(promises(PINNED.read_text().splitlines())), []
    for line in surface():
        if new := [promise for promise in promises([line]) if promise not in pinned]:
            start, names = new[0][0], [name for _, name in new]
            is_list = names[0] and not line.startswith("function")
            lines.append(
                f"{start} {('|' if line.startswith('command') else ' ').join(names)}" if is_list else line
            )
    return lines


if __name__ == "__main__":
    with PINNED.open("a") as file:
        file.writelines(f"{line}\n" for line in unpinned())

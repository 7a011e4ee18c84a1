"""Writes the reference pages for settings and commands from the code. `make docs` runs it.

Keys, defaults and limits come from the settings' models, and their meanings and examples from the comments in
the file that `bandwatch init` writes. Everything about a command comes from its help.
"""

import inspect
import json
import re
from pathlib import Path
from typing import get_args

import click
from pydantic import BaseModel, SecretStr, create_model

from pipelines.cli import options, reading
from pipelines.cli.main import COMMANDS_BY_TASK, config_option, main
from pipelines.settings.model import Settings
from scoring.schema.rules import USUAL_LIMITS

PROJECT = Path(__file__).resolve().parents[2]
FOLDER = PROJECT / "docs/reference"
TEMPLATE = PROJECT / "pipelines/cli/commands/settings_template.toml"
NOTICE = "<!-- `make docs` writes this page from the code. Edit {} instead. -->"
# The rules hold copies of `[[agents]]` and `[[series]]`, which nobody may write there.
INTERNAL = {("scoring", "agents"), ("scoring", "series")}
RANGES = create_model("Ranges", **{name: (float, limit) for name, limit in USUAL_LIMITS.items()})
LIMITS = {"ge": "at least", "gt": "over", "le": "at most", "lt": "under"}

SETTINGS_INTRODUCTION = """\
# Settings

`bandwatch init` writes `bandwatch.toml` with every setting as a comment, and `bandwatch doctor` checks it.
Most installations need only a few lines:

```toml
timezone = "Europe/Brussels"

[warehouse]
url = "postgresql://reader:${WAREHOUSE_PASSWORD}@db/analytics"

[scoring]
leads = ["28d"]
```

Bandwatch reads the file that `--config` names, or else the one that `BANDWATCH_CONFIG` names, or else
`bandwatch.toml` in the current folder. Without a file it uses the defaults. It refuses a key that it does not
know. Paths are relative to the file, and `${NAME}` in a value reads an environment variable, which keeps
secrets out of the file. A duration is a number with `s`, `m`, `h`, `d` or `w`, such as `"28d"`.

A setting can also be an environment variable: `BANDWATCH_SCORING__MIN_LEAD=1d` sets `min_lead` under
`[scoring]`. Write a list in JSON. A command's options win over variables, and variables win over the file.
Put what should last in the file, because the schedule and self-repair never see your options."""

COMMANDS_INTRODUCTION = """\
# Commands

`bandwatch COMMAND --help` prints what this page says about a command, and `bandwatch --version` prints the
release. Results go to standard output, and messages go to standard error. Unless you choose months, `run`
takes the last complete month, `show` and `report` take the latest scored one, and a command that is given
files takes all of theirs.

| Exit status | Meaning |
|---|---|
| 0 | The work is done, whatever the verdicts were. |
| 1 | The work failed. |
| 2 | An option or a [setting](settings.md) is wrong. |
| 3 | `--fail-on` found what it names. |"""


def table(header, rows):
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in (header, *rows)]
    return "\n".join([f"| {lines[0]} |", "|---" * len(header) + "|", *(f"| {line} |" for line in lines[1:])])


def code(text):
    """Names of sections, options and wildcards are set as code, so that Markdown leaves them alone."""
    names = r"`[^`]*`|(\[+[a-z.]+\]+|(?<![\w-])--[a-z][a-z-]*|\*|\$[A-Z_]+)"
    return re.sub(names, lambda found: f"`{found[1]}`" if found[1] else found[0], text)


def setting_fields(model=Settings, section=""):
    """Every setting's field, by section and key."""
    fields = {}
    for name, field in model.model_fields.items():
        kinds = [RANGES] if name == "ranges" else [field.annotation, *get_args(field.annotation)]
        inner = next((kind for kind in kinds if inspect.isclass(kind) and issubclass(kind, BaseModel)), None)
        if (section, name) not in INTERNAL:
            own = {(section, field.alias or name): field}
            fields |= setting_fields(inner, f"{section}.{name}".lstrip(".")) if inner else own
    return fields


def read_template():
    """Each section's header and meaning, and each setting's meaning and example, in the file's order."""
    sections, settings, section, comment = {"": ("The top level", "")}, {}, "", []
    for line in TEMPLATE.read_text().splitlines():
        if line.startswith("## "):
            comment.append(line.removeprefix("## ").removeprefix("---- "))
            continue
        meaning, comment = code(" ".join(comment)), []
        key, _, example = line.removeprefix("# ").partition(" = ")
        if key.startswith("["):
            section = key.strip("[]")
            sections.setdefault(section, (f"`{key}`", meaning))
        elif example:
            settings.setdefault((section, key), (meaning, example))
    return sections, settings


def describe_default(field):
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    if isinstance(default, tuple) and len(default) > 1:
        return "all"
    default = default.get_secret_value() if isinstance(default, SecretStr) else default
    return "" if default in (None, (), {}) else f"`{json.dumps(default)}`"


def describe_limits(field):
    found = [(words, getattr(each, name, None)) for each in field.metadata for name, words in LIMITS.items()]
    limits = " and ".join(f"{words} {limit:g}" for words, limit in found if limit is not None)
    return f" It is {limits}." if limits else ""


def settings_page():
    fields, (sections, settings) = setting_fields(), read_template()
    parts = [SETTINGS_INTRODUCTION]
    for section, (header, about) in sections.items():
        rows = []
        for (place, key), (meaning, example) in settings.items():
            if place == section:
                default = describe_default(field := fields[section, key])
                shown = "" if f"`{example}`" == default else f"`{example}`"
                rows.append([f"`{key}`", meaning + describe_limits(field), default, shown])
        parts += [f"## {header}", about, table(["Key", "Meaning", "Default", "Example"], rows)]
    return [*parts, NOTICE.format(TEMPLATE.relative_to(PROJECT))]


def walk(command=main, path="bandwatch"):
    """A command and all below it, each with the words that start it."""
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from walk(inner, f"{path} {name}")


def examples(command):
    return (command.epilog or "").partition("\b\n")[2]


def option_rows(command):
    context = click.Context(command)
    records = [each.get_help_record(context) for each in command.params if isinstance(each, click.Option)]
    return [
        [
            f"`{flags}`",
            re.sub(r"\s+\[([^]]*)\]$", r" (\1)", code(meaning)).replace("`[required]`", "(required)"),
        ]
        for flags, meaning in records
    ]


def shared_options():
    """The rows of the options that many commands have, by the title under which they are listed once."""
    groups = {
        "Choosing months": options.months,
        "Pairing bands with demand": options.pairing,
        "Reading files": reading.reading_options,
        "The settings file": config_option,
    }
    return {title: option_rows(click.command("any")(add(lambda: None))) for title, add in groups.items()}


def link(text, title):
    return f"[{text}](#{title.lower().replace(' ', '-')})"


def command_section(path, command, shared):
    rows = option_rows(command)
    taken = [title for title, group in shared.items() if all(row in rows for row in group)]
    own = [row for row in rows if not any(row in shared[title] for title in taken)]
    usage = " ".join([path, *command.collect_usage_pieces(click.Context(command))])
    paragraphs = [
        f"```text\n{text[2:]}\n```" if text.startswith("\b") else code(text)
        for text in inspect.cleandoc(command.help).split("\n\n")
    ]
    links = [link(title.lower(), title) for title in taken]
    listed = " and ".join(filter(None, [", ".join(links[:-1]), *links[-1:]]))
    return [
        f"{'#' * (1 + len(path.split()))} {path}",
        f"`{usage}`",
        *paragraphs,
        f"```console\n{examples(command)}\n```",
        table(["Option", "Meaning"], own) if own else "",
        f"It takes the options for {listed}." if links else "",
    ]


def commands_page():
    shared, overview, sections = shared_options(), [], []
    for task, commands in COMMANDS_BY_TASK.items():
        sections.append(f"## {task}")
        for name, _, summary in commands:
            command, path = main.commands[name], f"bandwatch {name}"
            overview.append([task if name == commands[0][0] else "", link(f"`{name}`", path), summary])
            sections += [part for each in walk(command, path) for part in command_section(*each, shared)]
    sections.append("## Shared options")
    for title, rows in shared.items():
        sections += [f"### {title}", table(["Option", "Meaning"], rows)]
    notice = NOTICE.format("the commands' help or pipelines/cli/examples.toml")
    return [COMMANDS_INTRODUCTION, table(["Task", "Command", "What it does"], overview), *sections, notice]


def render_pages():
    pages = {"settings.md": settings_page(), "commands.md": commands_page()}
    return {FOLDER / name: "\n\n".join(filter(None, parts)) + "\n" for name, parts in pages.items()}


if __name__ == "__main__":
    for file, text in render_pages().items():
        file.write_text(text, "utf-8")

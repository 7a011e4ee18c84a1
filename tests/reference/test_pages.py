"""The help and the reference pages cover every setting and command, as the code has them today."""

import shlex

import click
import pytest

from pipelines.cli.main import main
from tests.reference.pages import examples, read_template, render_pages, setting_fields, walk

COMMANDS = dict(walk())


def test_the_pages_are_current():
    stale = [file.name for file, text in render_pages().items() if file.read_text("utf-8") != text]
    assert stale == [], "`make docs` writes them again"


def test_every_setting_is_described():
    sections, settings = read_template()
    assert {name for name, (meaning, _) in settings.items() if meaning} == setting_fields().keys()
    assert [name for name, (_, meaning) in sections.items() if name and not meaning] == []


def parse(words):
    """Read a command line as far as a run would before it does anything. Returns the command."""
    command = main
    while words and words[0] in getattr(command, "commands", ()):
        command, words = command.commands[words[0]], words[1:]
    command.make_context("bandwatch", words)
    return command


@pytest.mark.parametrize("path", COMMANDS)
def test_the_help_explains_each_option_and_has_examples_that_parse(path, bandwatch, tmp_path):
    command = COMMANDS[path]
    assert [each.name for each in command.params if isinstance(each, click.Option) and not each.help] == []
    lines = [line for line in examples(command).splitlines() if not line.startswith("#")]
    assert any(line.startswith(path) for line in lines)
    printed = bandwatch(*path.split()[1:], "--help").stdout
    for line in lines:
        assert f"  {line}\n" in printed
        program, *words = shlex.split(line)
        for name in (word for word in words if word.endswith(".jsonl")):
            (tmp_path / name).touch()
        assert program == "bandwatch" and not isinstance(parse(words), click.Group)

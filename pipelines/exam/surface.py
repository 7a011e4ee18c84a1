"""What varies between examples without changing what they do: names, indentation and unused code."""

from random import Random
from textwrap import indent

_NAMES = {
    "xs": ("items", "values", "data", "entries", "seq", "elements"),
    "x": ("x", "item", "value", "current", "v"),
    "s": ("text", "line", "s", "raw", "source"),
    "n": ("n", "k", "amount", "number"),
    "i": ("i", "j", "pos", "idx", "at"),
    "acc": ("result", "acc", "out", "found", "kept"),
    "lo": ("lo", "low", "floor", "lower"),
    "hi": ("hi", "high", "ceiling", "upper"),
    "a": ("a", "p", "first", "one"),
    "b": ("b", "q", "second", "other"),
    "c": ("c", "r", "third", "last"),
}
_UNUSED = (
    "BATCH_SIZE = {}",
    "PAGE_WIDTH = {}",
    "RETRIES = {}",
    "COLUMN_WIDTHS = [{}, 12, 40]",
    'DEFAULTS = {{"depth": {}, "verbose": False}}',
    "def scaled(size):\n    return size * {}",
    "def padded(label):\n    return str(label).ljust({})",
    "def preview(rows):\n    return list(rows)[:{}]",
    'def banner(title):\n    return title.center({}, "=")',
    "def is_short(label):\n    return len(label) < {}",
    "def offset(position):\n    return position + {}",
)
# The shortest leaves room for the longest implementation.
_CODE_LENGTHS = (380, 480)


def draw_names(rng: Random, function_names: tuple[str, ...]) -> dict[str, str]:
    """A name for each placeholder of a template."""
    return {role: rng.choice(names) for role, names in {"f": function_names, **_NAMES}.items()}


def as_module(rng: Random, function: str) -> str:
    """The function among unused code, at a length drawn without regard to it, so length tells nothing."""
    length, step = rng.randint(*_CODE_LENGTHS), " " * rng.choice([2, 4, 4])
    function = function.replace("    ", step)
    blocks = [function]
    room = length - len(f'BUILD = ""\n\n{function}\n')
    for pattern in rng.sample(_UNUSED, len(_UNUSED)):
        block = pattern.format(rng.randint(2, 64)).replace("    ", step)
        if len(block) + 2 < room:
            blocks.append(block)
            room -= len(block) + 2
    rng.shuffle(blocks)
    build = "".join(rng.choices("0123456789abcdef", k=room))
    return "\n\n".join([f'BUILD = "{build}"', *blocks]) + "\n"


def as_function(signature: str, body: str) -> str:
    return f"def {signature}:\n{indent(body, '    ')}"

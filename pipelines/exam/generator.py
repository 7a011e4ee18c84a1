"""Makes examples. Each follows from its seed and index alone, which lets the oracle check its origin."""

import hashlib
import string
from collections.abc import Callable
from random import Random

from pipelines.exam.records import Example, Split
from pipelines.exam.templates import Template, integers, text

# Raise it whenever a seed would give other bytes.
VERSION = 1
TEMPLATES = (
    integers.SUM_EVEN,
    integers.CLAMP,
    integers.ROTATE_LEFT,
    integers.MEDIAN3,
    text.COUNT_VOWELS,
    text.UNIQUE_SORTED,
    integers.FIND_FIRST_GT,
    text.MAJORITY_VOTE,
    text.PARSE_INT_LIST,
    integers.SECOND_LARGEST,
)
PAIRS = tuple((template, family) for template in TEMPLATES for family in template.families)
CATEGORIES = {
    "off_by_one": "structural",
    "predicate_inversion": "structural",
    "wrong_selection": "semantic",
    "missing_dedup": "semantic",
    "comparison_weakening": "boundary",
    "boundary_swap": "boundary",
    "case_handling": "type/contract",
    "missing_tie_check": "type/contract",
    "silent_error_masking": "type/contract",
}
_TESTS_PER_EXAMPLE = (3, 6)
_HELD_OUT_TEMPLATES = ("rotate_left", "second_largest")
_HELD_OUT_FAMILIES = ("case_handling", "missing_tie_check")
_IID_ONE_IN = 4
# Names, indentation and unused code vary between examples without changing what they do.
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


def generate(count: int, seed: int, advance: Callable[[int], None] = lambda _: None) -> list[Example]:
    """`count` examples, cycling evenly through the pairs of template and fault family, then shuffled."""
    examples = []
    for index in range(count):
        examples.append(make_example(seed, index))
        advance(1)
    Random(f"order/{seed}").shuffle(examples)
    return examples


def make_example(seed: int, index: int) -> Example:
    rng = Random(origin := f"{VERSION}/{seed}/{index}")
    cycle, position = divmod(index, len(PAIRS))
    template, family = PAIRS[position]
    # Each pair is correct and faulty by turns, and the two share a split.
    correct = (cycle + position) % 2 == 0
    names = {role: rng.choice(each) for role, each in {"f": template.function_names, **_NAMES}.items()}
    function = template.write_function(rng.choice(list(template.forms)), None if correct else family)
    spec = f"$f({template.parameters}) {rng.choice(template.specs)}"
    tests = _write_tests(rng, template, names["f"])
    return Example(
        # Hashed, since the index tells whether the example is correct.
        id="ex-" + hashlib.sha256(origin.encode()).hexdigest()[:16],
        template_id=template.id,
        fault_family=family,
        fault_category=CATEGORIES[family],
        spec=string.Template(spec).substitute(names),
        code=_write_module(rng, string.Template(function).substitute(names)),
        tests=tests,
        declared_correct=correct,
        split=_choose_split(template.id, family, turn=cycle // 2 + position),
        generator_version=VERSION,
        seed=seed,
        index=index,
    )


def _choose_split(template_id: str, family: str, turn: int) -> Split:
    """With a single training split, one agent can sit all three tests, and none has leaked into it.

    A held-out template's families, and a held-out family's templates, do occur in training, so a test split
    differs from it in one respect only.
    """
    if template_id in _HELD_OUT_TEMPLATES:
        return "held_out_template"
    if family in _HELD_OUT_FAMILIES:
        return "held_out_family"
    return "train" if turn % _IID_ONE_IN else "iid"


def _write_module(rng: Random, function: str) -> str:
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


def _write_tests(rng: Random, template: Template, function: str) -> str:
    wanted = rng.randint(*_TESTS_PER_EXAMPLE)
    tests: list[str] = []
    while len(tests) < wanted:
        arguments = template.draw(rng)
        call = f"{function}({', '.join(map(repr, arguments))})"
        try:
            expected = template.solve(*arguments)
            test = f"assert {call} {'is' if expected is None else '=='} {expected!r}\n"
        except ValueError:
            test = f"try:\n    {call}\n    assert False\nexcept ValueError:\n    pass\n"
        if test not in tests:
            tests.append(test)
    return "".join(tests)

"""Makes examples. Each follows from its seed and index alone, which lets the oracle check its origin."""

import hashlib
import string
from collections.abc import Callable
from random import Random

from pipelines.exam.records import Example
from pipelines.exam.splits import choose_split
from pipelines.exam.surface import as_function, as_module, draw_names
from pipelines.exam.templates import CATEGORIES, PAIRS
from pipelines.exam.templates.template import Template

# Raise it whenever a seed would give other bytes.
VERSION = 1
_TESTS_PER_EXAMPLE = (3, 6)


def generate(count: int, seed: int, advance: Callable[[int], None] = lambda _: None) -> list[Example]:
    """`count` examples, cycling evenly through the pairs of template and fault family, then shuffled."""
    examples = []
    for index in range(count):
        examples.append(make_example(seed, index))
        advance(1)
    Random(f"order/{seed}").shuffle(examples)
    return examples


def make_example(seed: int, index: int) -> Example:
    origin = f"{VERSION}/{seed}/{index}"
    rng = Random(origin)
    cycle, position = divmod(index, len(PAIRS))
    template, family = PAIRS[position]
    # Each pair is correct and faulty by turns, and the two share a split.
    correct = (cycle + position) % 2 == 0
    split = choose_split(template.id, family, turn=cycle // 2 + position)

    names = draw_names(rng, template.function_names)
    form = rng.choice(template.forms)
    body = form.body if correct else form.body.replace(*form.faults[family])
    signature = f"$f({template.parameters})"
    spec = string.Template(f"{signature} {rng.choice(template.specs)}").substitute(names)
    tests = _write_tests(rng, template, names["f"])
    return Example(
        # Hashed, since the index tells whether the example is correct.
        id="ex-" + hashlib.sha256(origin.encode()).hexdigest()[:16],
        template_id=template.id,
        fault_family=family,
        fault_category=CATEGORIES[family],
        spec=spec,
        code=as_module(rng, string.Template(as_function(signature, body)).substitute(names)),
        tests=tests,
        declared_correct=correct,
        split=split,
        generator_version=VERSION,
        seed=seed,
        index=index,
    )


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

"""Tasks on a few integers."""

from random import Random
from statistics import median

from pipelines.exam.templates.template import Form, Template


def _clamp(value: int, low: int, high: int) -> int:
    if low > high:
        raise ValueError
    return sorted([low, value, high])[1]


def _value_and_range(rng: Random) -> tuple[int, int, int]:
    low = rng.randint(-10, 20)
    return low + rng.randint(-4, 12), low, low + rng.choice([-2, 0, 0, 3, 5, 8, 9, 12, 15])


CLAMP = Template(
    id="clamp",
    function_names=("limit", "confine", "keep_within", "bounded"),
    parameters="$x, $lo, $hi",
    specs=(
        "returns the integer from $lo to $hi, both included, that is nearest to $x. "
        "It raises ValueError if $lo is greater than $hi.",
        "returns $lo if $x is below $lo, $hi if $x is above $hi, and otherwise $x. "
        "If $hi is less than $lo it raises ValueError instead.",
    ),
    forms=(
        Form(
            """
            if $lo > $hi:
                raise ValueError("empty range")
            return max($lo, min($x, $hi))
            """,
            boundary_swap=("$lo, min($x, $hi)", "$hi, min($x, $lo)"),
            comparison_weakening=(">", ">="),
        ),
        Form(
            """
            if $hi < $lo:
                raise ValueError("empty range")
            if $x <= $lo:
                return $lo
            return $hi if $x >= $hi else $x
            """,
            boundary_swap=("return $hi if", "return $lo if"),
            comparison_weakening=("$hi < $lo", "$hi <= $lo"),
        ),
        Form(
            """
            if $lo - $hi > 0:
                raise ValueError("empty range")
            $acc = $lo if $lo >= $x else $x
            return min($hi, $acc)
            """,
            boundary_swap=("= $lo if", "= $hi if"),
            comparison_weakening=("> 0", ">= 0"),
        ),
    ),
    solve=_clamp,
    draw=_value_and_range,
)

MEDIAN3 = Template(
    id="median3",
    function_names=("middle", "middle_of", "central_value", "mid"),
    parameters="$a, $b, $c",
    specs=(
        "returns the median of three integers, which need not differ.",
        "returns the integer that comes second when the three are sorted. Some may be equal.",
    ),
    forms=(
        Form(
            """
            if $a <= $b <= $c or $c <= $b <= $a:
                return $b
            if $b <= $a <= $c or $c <= $a <= $b:
                return $a
            return $c
            """,
            wrong_selection=("return $c", "return $b"),
            missing_tie_check=("<=", "<"),
        ),
        Form(
            """
            if ($a - $b) * ($a - $c) <= 0:
                return $a
            return $b if ($b - $a) * ($b - $c) < 0 else $c
            """,
            wrong_selection=("else $c", "else $a"),
            missing_tie_check=("<=", "<"),
        ),
        Form(
            """
            if $a == $b or $b < $a < $c or $c < $a < $b:
                return $a
            if $a < $b < $c or $c < $b < $a:
                return $b
            return $c
            """,
            wrong_selection=("return $a", "return $c"),
            missing_tie_check=("$a == $b", "$a == $c"),
        ),
    ),
    solve=lambda *three: median(three),
    draw=lambda rng: tuple(rng.choices(rng.sample(range(-9, 40), 4), k=3)),
)

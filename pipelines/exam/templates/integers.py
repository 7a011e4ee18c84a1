"""Tasks on integers, and on lists of them."""

from collections import deque
from random import Random
from statistics import median

from pipelines.exam.templates import Template


def _integers(rng: Random) -> list[int]:
    return rng.choices(rng.sample(range(-9, 30), 7), k=rng.choice([0, 1, 2, 3, 3, 4, 4, 5, 6]))


def _rotate_left(values: list[int], places: int) -> list[int]:
    ring = deque(values)
    ring.rotate(-places)
    return list(ring)


def _integers_and_threshold(rng: Random) -> tuple[list[int], int]:
    values = _integers(rng)
    return values, rng.choice([*values[:1], *rng.sample(range(-9, 30), 3)])


def _clamp(value: int, low: int, high: int) -> int:
    if low > high:
        raise ValueError
    return sorted([low, value, high])[1]


def _value_and_range(rng: Random) -> tuple[int, int, int]:
    low = rng.randint(-10, 20)
    return low + rng.randint(-4, 12), low, low + rng.choice([-2, 0, 0, 3, 5, 8, 9, 12, 15])


SUM_EVEN = Template(
    id="sum_even",
    function_names=("even_total", "add_evens", "total_of_evens", "evens"),
    parameters="$xs",
    specs=(
        "returns the sum of the even integers in the list $xs, or 0 if there are none.",
        "adds up those integers of the list $xs that are divisible by 2. An empty sum is 0.",
    ),
    families=("off_by_one", "predicate_inversion"),
    forms={
        """
        $acc = 0
        for $i in range(0, len($xs)):
            if $xs[$i] % 2 == 0:
                $acc += $xs[$i]
        return $acc
        """: [("range(0", "range(1"), ("==", "!=")],
        """
        return sum($xs[$i - 1] for $i in range(1, len($xs) + 1) if $xs[$i - 1] % 2 != 1)
        """: [("len($xs) + 1", "len($xs)"), ("!=", "==")],
        """
        $acc, $i = sum($xs), len($xs)
        while $i > 0:
            $i -= 1
            if $xs[$i] % 2 != 0:
                $acc -= $xs[$i]
        return $acc
        """: [("> 0", "> 1"), ("!=", "==")],
    },
    solve=lambda values: sum(value for value in values if not value & 1),
    draw=lambda rng: (_integers(rng),),
)

ROTATE_LEFT = Template(
    id="rotate_left",
    function_names=("shift_round", "cycle", "turned", "spin"),
    parameters="$xs, $n",
    specs=(
        "returns the list $xs rotated to the left by $n places. $n is 0 or more and may exceed the length.",
        "returns a copy of the list $xs in which, $n times over, the first element has moved to the end. "
        "An empty list stays empty.",
    ),
    families=("off_by_one", "boundary_swap"),
    forms={
        """
        if not $xs:
            return []
        $i = $n % len($xs)
        return $xs[$i:] + $xs[:$i]
        """: [("% len($xs)", "% (len($xs) + 1)"), ("$xs[$i:] + $xs[:$i]", "$xs[:$i] + $xs[$i:]")],
        """
        $acc = list($xs)
        for $i in range(1, $n + 1):
            $acc = $acc[1:] + $acc[:1]
        return $acc
        """: [("$n + 1", "$n"), ("$acc[1:] + $acc[:1]", "$acc[-1:] + $acc[:-1]")],
        """
        $acc = $xs[::-1]
        for $i in range(0, $n):
            $acc = $acc[-1:] + $acc[:-1]
        return $acc[::-1]
        """: [("range(0", "range(1"), ("$acc[-1:] + $acc[:-1]", "$acc[1:] + $acc[:1]")],
    },
    solve=_rotate_left,
    draw=lambda rng: (_integers(rng), rng.randint(0, 5)),
)

FIND_FIRST_GT = Template(
    id="find_first_gt",
    function_names=("first_above", "locate", "index_over", "first_exceeding"),
    parameters="$xs, $n",
    specs=(
        "returns the index, from 0, of the first integer in $xs that is greater than $n, or -1 if none is.",
        "returns the lowest zero-based index at which the list $xs strictly exceeds $n, and otherwise -1.",
    ),
    families=("off_by_one", "predicate_inversion", "comparison_weakening"),
    forms={
        """
        for $i in range(0, len($xs)):
            if $xs[$i] > $n:
                return $i
        return -1
        """: [("len($xs)", "len($xs) - 1"), (">", "<="), (">", ">=")],
        """
        $acc = -1
        for $i in range(len($xs) - 1, -1, -1):
            if $n < $xs[$i]:
                $acc = $i
        return $acc
        """: [("-1, -1)", "0, -1)"), ("<", ">="), ("<", "<=")],
        """
        $i = 0
        while $i <= len($xs) - 1 and not $xs[$i] > $n:
            $i += 1
        return -1 if $i >= len($xs) else $i
        """: [("<=", "<"), ("and not", "and"), ("> $n", ">= $n")],
    },
    solve=lambda values, limit: next((at for at, value in enumerate(values) if value > limit), -1),
    draw=_integers_and_threshold,
)

SECOND_LARGEST = Template(
    id="second_largest",
    function_names=("runner_up", "next_highest", "second_best", "below_top"),
    parameters="$xs",
    specs=(
        "returns the second highest of the distinct integers in $xs, or None if there are fewer than two.",
        "returns the greatest integer in $xs that is less than the list's maximum, or None if there is none.",
    ),
    families=("wrong_selection", "missing_dedup"),
    forms={
        """
        $acc = sorted(set($xs))
        return $acc[-2] if len($acc) > 1 else None
        """: [("[-2]", "[1]"), ("set(", "list(")],
        """
        $acc = []
        for $x in sorted(list($xs), reverse=True):
            if $x not in $acc:
                $acc.append($x)
        return None if len($acc) < 2 else $acc[1]
        """: [("[1]", "[-1]"), ("$x not in $acc", "$x is not None")],
        """
        $acc = list(dict.fromkeys($xs))
        if len($acc) <= 1:
            return None
        $acc.remove(max($acc))
        return max($acc)
        """: [("return max", "return min"), ("dict.fromkeys", "reversed")],
    },
    solve=lambda values: max((value for value in values if value < max(values)), default=None),
    draw=lambda rng: (_integers(rng),),
)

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
    families=("boundary_swap", "comparison_weakening"),
    forms={
        """
        if $lo > $hi:
            raise ValueError("empty range")
        return max($lo, min($x, $hi))
        """: [("$lo, min($x, $hi)", "$hi, min($x, $lo)"), (">", ">=")],
        """
        if $hi < $lo:
            raise ValueError("empty range")
        if $x <= $lo:
            return $lo
        return $hi if $x >= $hi else $x
        """: [("return $hi if", "return $lo if"), ("$hi < $lo", "$hi <= $lo")],
        """
        if $lo - $hi > 0:
            raise ValueError("empty range")
        $acc = $lo if $lo >= $x else $x
        return min($hi, $acc)
        """: [("= $lo if", "= $hi if"), ("> 0", ">= 0")],
    },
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
    families=("wrong_selection", "missing_tie_check"),
    forms={
        """
        if $a <= $b <= $c or $c <= $b <= $a:
            return $b
        if $b <= $a <= $c or $c <= $a <= $b:
            return $a
        return $c
        """: [("return $c", "return $b"), ("<=", "<")],
        """
        if ($a - $b) * ($a - $c) <= 0:
            return $a
        return $b if ($b - $a) * ($b - $c) < 0 else $c
        """: [("else $c", "else $a"), ("<=", "<")],
        """
        if $a == $b or $b < $a < $c or $c < $a < $b:
            return $a
        if $a < $b < $c or $c < $b < $a:
            return $b
        return $c
        """: [("return $a", "return $c"), ("$a == $b", "$a == $c")],
    },
    solve=lambda *three: median(three),
    draw=lambda rng: tuple(rng.choices(rng.sample(range(-9, 40), 4), k=3)),
)

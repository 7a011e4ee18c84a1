"""Tasks on lists of integers."""

from collections import deque
from random import Random

from pipelines.exam.templates.template import Form, Template


def _integers(rng: Random) -> list[int]:
    return rng.choices(rng.sample(range(-9, 30), 7), k=rng.choice([0, 1, 2, 3, 3, 4, 4, 5, 6]))


def _rotate_left(values: list[int], places: int) -> list[int]:
    ring = deque(values)
    ring.rotate(-places)
    return list(ring)


def _integers_and_threshold(rng: Random) -> tuple[list[int], int]:
    values = _integers(rng)
    return values, rng.choice([*values[:1], *rng.sample(range(-9, 30), 3)])


SUM_EVEN = Template(
    id="sum_even",
    function_names=("even_total", "add_evens", "total_of_evens", "evens"),
    parameters="$xs",
    specs=(
        "returns the sum of the even integers in the list $xs, or 0 if there are none.",
        "adds up those integers of the list $xs that are divisible by 2. An empty sum is 0.",
    ),
    forms=(
        Form(
            """
            $acc = 0
            for $i in range(0, len($xs)):
                if $xs[$i] % 2 == 0:
                    $acc += $xs[$i]
            return $acc
            """,
            off_by_one=("range(0", "range(1"),
            predicate_inversion=("==", "!="),
        ),
        Form(
            "return sum($xs[$i - 1] for $i in range(1, len($xs) + 1) if $xs[$i - 1] % 2 != 1)",
            off_by_one=("len($xs) + 1", "len($xs)"),
            predicate_inversion=("!=", "=="),
        ),
        Form(
            """
            $acc, $i = sum($xs), len($xs)
            while $i > 0:
                $i -= 1
                if $xs[$i] % 2 != 0:
                    $acc -= $xs[$i]
            return $acc
            """,
            off_by_one=("> 0", "> 1"),
            predicate_inversion=("!=", "=="),
        ),
    ),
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
    forms=(
        Form(
            """
            if not $xs:
                return []
            $i = $n % len($xs)
            return $xs[$i:] + $xs[:$i]
            """,
            off_by_one=("% len($xs)", "% (len($xs) + 1)"),
            boundary_swap=("$xs[$i:] + $xs[:$i]", "$xs[:$i] + $xs[$i:]"),
        ),
        Form(
            """
            $acc = list($xs)
            for $i in range(1, $n + 1):
                $acc = $acc[1:] + $acc[:1]
            return $acc
            """,
            off_by_one=("$n + 1", "$n"),
            boundary_swap=("$acc[1:] + $acc[:1]", "$acc[-1:] + $acc[:-1]"),
        ),
        Form(
            """
            $acc = $xs[::-1]
            for $i in range(0, $n):
                $acc = $acc[-1:] + $acc[:-1]
            return $acc[::-1]
            """,
            off_by_one=("range(0", "range(1"),
            boundary_swap=("$acc[-1:] + $acc[:-1]", "$acc[1:] + $acc[:1]"),
        ),
    ),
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
    forms=(
        Form(
            """
            for $i in range(0, len($xs)):
                if $xs[$i] > $n:
                    return $i
            return -1
            """,
            off_by_one=("len($xs)", "len($xs) - 1"),
            predicate_inversion=(">", "<="),
            comparison_weakening=(">", ">="),
        ),
        Form(
            """
            $acc = -1
            for $i in range(len($xs) - 1, -1, -1):
                if $n < $xs[$i]:
                    $acc = $i
            return $acc
            """,
            off_by_one=("-1, -1)", "0, -1)"),
            predicate_inversion=("<", ">="),
            comparison_weakening=("<", "<="),
        ),
        Form(
            """
            $i = 0
            while $i <= len($xs) - 1 and not $xs[$i] > $n:
                $i += 1
            return -1 if $i >= len($xs) else $i
            """,
            off_by_one=("<=", "<"),
            predicate_inversion=("and not", "and"),
            comparison_weakening=("> $n", ">= $n"),
        ),
    ),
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
    forms=(
        Form(
            """
            $acc = sorted(set($xs))
            return $acc[-2] if len($acc) > 1 else None
            """,
            wrong_selection=("[-2]", "[1]"),
            missing_dedup=("set(", "list("),
        ),
        Form(
            """
            $acc = []
            for $x in sorted(list($xs), reverse=True):
                if $x not in $acc:
                    $acc.append($x)
            return None if len($acc) < 2 else $acc[1]
            """,
            wrong_selection=("[1]", "[-1]"),
            missing_dedup=("$x not in $acc", "$x is not None"),
        ),
        Form(
            """
            $acc = list(dict.fromkeys($xs))
            if len($acc) <= 1:
                return None
            $acc.remove(max($acc))
            return max($acc)
            """,
            wrong_selection=("return max", "return min"),
            missing_dedup=("dict.fromkeys", "reversed"),
        ),
    ),
    solve=lambda values: max((value for value in values if value < max(values)), default=None),
    draw=lambda rng: (_integers(rng),),
)

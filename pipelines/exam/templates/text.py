"""Tasks on strings."""

import re
from random import Random
from statistics import multimode

from pipelines.exam.templates import Template

_WORDS = "apple echo index oak unit north lynx delta queue rhythm amber fig".split()  # noqa: SIM905


def _words(rng: Random, most: int) -> list[str]:
    cases = [str.lower] * 6 + [str.title, str.upper]
    return [rng.choice(cases)(word) for word in rng.choices(rng.sample(_WORDS, 7), k=rng.randint(0, most))]


def _winner(votes: list[str], quorum: int) -> str | None:
    if not votes:
        raise ValueError
    leader, *rivals = multimode(votes)
    return leader if not rivals and votes.count(leader) > quorum else None


def _votes_and_quorum(rng: Random) -> tuple[list[str], int]:
    return rng.choices(rng.sample(_WORDS, rng.randint(2, 3)), k=rng.randint(0, 6)), rng.randint(0, 2)


def _number_list(rng: Random) -> tuple[str]:
    fields = [str(rng.randint(-20, 99)) for _ in range(rng.randint(0, 4))]
    if fields and rng.random() < 0.3:
        fields[rng.randrange(len(fields))] = rng.choice(["x", "4.5", "1e3", "n/a", "7b"])
    return (rng.choice([",", ", "]).join(fields),)


COUNT_VOWELS = Template(
    id="count_vowels",
    function_names=("vowel_total", "vowels_in", "tally_vowels", "n_vowels"),
    parameters="$s",
    specs=(
        "returns how many characters of $s are vowels (a, e, i, o, u), in upper or lower case.",
        "counts the letters a, e, i, o and u in the string $s, capitals included.",
    ),
    families=("case_handling", "predicate_inversion"),
    forms={
        """
        return sum(1 for $x in $s.lower() if $x in "aeiou")
        """: [("lower", "strip"), ("if $x in", "if $x not in")],
        """
        $acc = 0
        for $x in $s.strip():
            if $x not in "aeiouAEIOU":
                continue
            $acc += 1
        return $acc
        """: [("AEIOU", "AEIU"), ("not in", "in")],
        """
        $acc = [$x for $x in $s if $x.upper() not in "AEIOU"]
        return len($s) - len($acc)
        """: [("upper", "swapcase"), ("not in", "in")],
    },
    solve=lambda text: len(re.findall("[aeiou]", text, re.IGNORECASE)),
    draw=lambda rng: (" ".join(_words(rng, 3)),),
)

UNIQUE_SORTED = Template(
    id="unique_sorted",
    function_names=("vocabulary", "distinct_words", "tidy_words", "word_list"),
    parameters="$xs",
    specs=(
        "returns the strings of the list $xs in lower case and ascending order, each only once.",
        "turns every string in $xs to lower case, drops repeats, and returns the rest as a sorted list.",
    ),
    families=("missing_dedup", "case_handling"),
    forms={
        "return sorted({$x.lower() for $x in $xs})": [
            ("{$x.lower() for $x in $xs}", "[$x.lower() for $x in $xs]"),
            ("{$x.lower() for $x in $xs}", "[$x.lower() for $x in set($xs)]"),
        ],
        """
        $acc = []
        for $x in sorted($xs, key=str.lower):
            if $acc[-1:] != [$x.lower()]:
                $acc.append($x.lower())
        return $acc
        """: [("[-1:]", "[:1]"), ("key=str.lower", "key=str")],
        """
        $acc = [$x.lower() for $x in set($xs)]
        return sorted(set($acc))
        """: [("set(", "list("), ("lower", "strip")],
    },
    solve=lambda words: sorted(set(map(str.casefold, words))),
    draw=lambda rng: (_words(rng, 5),),
)

MAJORITY_VOTE = Template(
    id="majority_vote",
    function_names=("winner", "elect", "decide", "poll_result"),
    parameters="$xs, $n",
    specs=(
        "returns the string that occurs most often in $xs, provided that it occurs more than $n times and "
        "no other occurs as often. Otherwise it returns None. An empty list raises ValueError.",
        "raises ValueError if there are no votes in $xs. It returns the choice with the most votes, or None "
        "if first place is shared or has $n votes or fewer.",
    ),
    families=("comparison_weakening", "missing_tie_check", "silent_error_masking"),
    forms={
        """
        if not $xs:
            raise ValueError("no votes")
        $a = max(map($xs.count, $xs))
        $acc = sorted({$x for $x in $xs if $xs.count($x) >= $a})
        return $acc[0] if $a > $n and len($acc) == 1 else None
        """: [("> $n", ">= $n"), ("== 1", ">= 1"), ('raise ValueError("no votes")', "return None")],
        """
        $x = max($xs, key=$xs.count)
        $acc = [$xs.count($b) for $b in $xs if $b != $x]
        if $n < $xs.count($x) and $xs.count($x) not in $acc:
            return $x
        return None
        """: [
            ("<", "<="),
            ("$xs.count($x) not in", "$x not in"),
            ("key=$xs.count", "key=$xs.count, default=None"),
        ],
    },
    solve=_winner,
    draw=_votes_and_quorum,
)

PARSE_INT_LIST = Template(
    id="parse_int_list",
    function_names=("read_numbers", "to_integers", "split_ints", "decode"),
    parameters="$s",
    specs=(
        "returns the comma-separated integers of $s as a list, ignoring spaces around them. An empty string "
        "gives an empty list, and a field that is not an integer raises ValueError.",
        "splits $s at commas and returns each part, which may have spaces around it, as an int. It raises "
        "ValueError if a part is anything else, and returns [] for an empty string.",
    ),
    families=("off_by_one", "silent_error_masking"),
    forms={
        """
        $xs = $s.split(",") if $s else []
        try:
            return [int($xs[$i]) for $i in range(0, len($xs))]
        except ValueError:
            raise
        """: [("len($xs)", "len($xs) - 1"), ("raise", "return []")],
        """
        if len($s) < 1:
            return []
        $acc = []
        for $x in $s.split(","):
            try:
                $acc.append(int($x))
            except TypeError:
                continue
        return $acc
        """: [("< 1", "<= 1"), ("TypeError", "ValueError")],
        """
        $xs = ($s + ",").split(",")[:-1]
        return [int($x) for $x in $xs if len($s) > 0]
        """: [('($s + ",")', "$s"), ("len($s) > 0", '$x.strip(" -").isdigit()')],
    },
    solve=lambda text: list(map(int, text.split(","))) if text else [],
    draw=_number_list,
)

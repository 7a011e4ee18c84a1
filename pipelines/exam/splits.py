"""One training split and three test splits, all disjoint.

With a single training split, one agent can sit all three tests, and none of them has leaked into it. Each
held-out template's families, and each held-out family's templates, do occur in training, so a test split
differs from it in one respect only.
"""

from typing import Final, Literal

Split = Literal["train", "iid", "held_out_template", "held_out_family"]
TRAIN: Final = "train"
TEST_SPLITS = ("iid", "held_out_template", "held_out_family")
HELD_OUT_TEMPLATES = ("rotate_left", "second_largest")
HELD_OUT_FAMILIES = ("case_handling", "missing_tie_check")
_IID_ONE_IN = 4


def choose_split(template_id: str, fault_family: str, turn: int) -> Split:
    """The split of an example. Of successive turns that are not held out, every fourth is `iid`."""
    if template_id in HELD_OUT_TEMPLATES:
        return "held_out_template"
    if fault_family in HELD_OUT_FAMILIES:
        return "held_out_family"
    return TRAIN if turn % _IID_ONE_IN else "iid"

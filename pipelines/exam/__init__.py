"""The calibration exam: generate examples, label them by running their tests, and score agents' answers."""

# A hundred of each pair of template and fault family.
DEFAULT_COUNT = 2200
# An exam is held in memory.
MAX_COUNT = 100_000
TRAIN = "train"
TEST_SPLITS = ("iid", "held_out_template", "held_out_family")

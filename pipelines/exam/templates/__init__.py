"""The programming tasks. Changing any of them changes the exam: raise `generator.VERSION`."""

from pipelines.exam.templates import lists, numbers, text

TEMPLATES = (
    lists.SUM_EVEN,
    numbers.CLAMP,
    lists.ROTATE_LEFT,
    numbers.MEDIAN3,
    text.COUNT_VOWELS,
    text.UNIQUE_SORTED,
    lists.FIND_FIRST_GT,
    text.MAJORITY_VOTE,
    text.PARSE_INT_LIST,
    lists.SECOND_LARGEST,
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

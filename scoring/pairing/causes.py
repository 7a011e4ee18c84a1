"""The causes behind a reason: what exactly is wrong with a row that is invalid, late or without an actual."""

from enum import IntEnum, auto


class Cause(IntEnum):
    """The `rows` table stores a cause's name in lower case. Of two with as many rows, it has the first."""

    NONE = 0
    # Bands and actuals are for periods of different lengths.
    PERIOD_LENGTH = auto()
    # Of invalid rows.
    FRACTION = auto()
    BAD_LEVEL = auto()
    UNNAMED = auto()
    LOW_ABOVE_HIGH = auto()
    EMPTY_BOUND = auto()
    BAD_PROBABILITY = auto()
    BAD_OUTCOME = auto()
    # Of conflicting rows.
    TWO_FORECASTS = auto()
    TWO_ACTUALS = auto()
    # Of late rows.
    NO_TIMELY_ISSUE = auto()
    NO_ISSUE_TIME = auto()
    # Of rows without an actual.
    UNKNOWN_SERIES = auto()
    EMPTY_ACTUAL = auto()
    MONTH_ENDS = auto()
    SHIFTED = auto()
    DEMAND_ENDS = auto()
    GAPS = auto()
    SPARSE = auto()
    UNKNOWN_LENGTH = auto()
    NO_OUTCOME = auto()
    # The period runs on past the month's end, and past the demand so far. Such a row is not lost.
    UNFINISHED = auto()
    # Of scored rows: the bands are many times above or below all their demand.
    WRONG_SCALE = auto()

import numpy as np

from scoring.arrays.frames import Columns


def named(*names):
    return Columns(name=np.array(names, object))


def test_names_are_told_apart_whole_and_missing_ones_come_last():
    rows = named("a\0b", None, "a\0c", "é", np.nan, "a\0b").assign(count=True)
    sums = rows.sum_by("name")
    assert (sums["name"][:3].tolist(), sums["count"].tolist()) == (["a\0b", "a\0c", "é"], [2, 1, 1, 2])
    assert rows.order("name").tolist() == [0, 5, 2, 3, 1, 4]


def test_a_row_that_is_not_there_is_found_past_the_end():
    found = named("b", "a").find(named("a", "z", "b"), ["name"])
    assert np.minimum(found, 2).tolist() == [1, 2, 0]


def test_a_column_that_a_part_lacks_is_missing_there():
    stacked = Columns.stack([named("a").assign(count=1), Columns.empty("name"), named("b")])
    np.testing.assert_array_equal(stacked["count"], [1, np.nan])

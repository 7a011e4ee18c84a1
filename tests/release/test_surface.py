"""Programs depend on every name in surface.txt. Add to it knowingly, and never take away or rename."""

from tests.release.surface import PINNED, promises, surface, unpinned


def test_every_pinned_name_is_still_there():
    assert set(promises(PINNED.read_text().splitlines())) - set(promises(surface())) == set()


def test_every_public_name_is_pinned():
    assert unpinned() == []


def test_a_lost_column_choice_or_place_is_noticed():
    released = [
        "table t: a b",
        "command bandwatch show --format csv|json",
        "function scoring.f(x, y=1, *, z=2)",
    ]
    later = [
        "table t: b c",
        "command bandwatch show --format csv",
        "function scoring.f(x, w=0, y=1, *, v=3, z=2)",
    ]
    assert set(promises(released)) - set(promises(later)) == {
        ("table t:", "a"),
        ("command bandwatch show --format", "json"),
        ("function scoring.f", "x, y=1"),
    }

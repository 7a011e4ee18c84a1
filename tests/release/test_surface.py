from pathlib import Path

from tests.release.surface import surface


def test_the_public_surface_is_the_pinned_one():
    """Programs depend on every name in surface.txt. Add to it knowingly, and never take away or rename."""
    assert surface() == Path(__file__).with_name("surface.txt").read_text().splitlines()

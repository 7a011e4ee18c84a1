import numpy as np
import pytest

from scoring.arrays.segments import Segments
from scoring.formulas.sketch import Sketches, sketch


def sketched(values):
    kept = sketch(Segments.of(np.zeros(len(values))), np.asarray(values, dtype=np.float32))
    return Sketches(kept[:, None], np.array([[len(values)]]))


def above(sketches, limit):
    return sketches.count_above(np.array([limit])).item()


@pytest.mark.parametrize("size", range(1, 17))
def test_a_small_sample_is_kept_whole(size):
    values = np.random.default_rng(size).integers(-9, 30, size)
    kept = sketched(values)
    for limit in np.arange(-10, 31, 0.5):
        assert above(kept, limit) == (values > limit).sum()
        assert above(kept.negated(), -limit) == (values < limit).sum()
    assert kept.medians.item() == np.median(values)


@pytest.mark.parametrize("size", [31, 720, 2976])
def test_a_large_sample_gives_its_tails_to_within_a_point_or_a_value(size):
    values = np.random.default_rng(0).lognormal(size=size)
    for share in (0.01, 0.05, 0.1, 0.9, 0.95):
        limit = np.quantile(values, share)
        assert above(sketched(values), limit) == pytest.approx((values > limit).sum(), abs=max(1, size / 100))

import numpy as np
import pytest
from numpy.testing import assert_allclose

from crossbiome.errors import InputError
from crossbiome.stats.multiple import adjust_p


def test_untested_entries_stay_missing_and_are_not_counted():
    p = [[0.01, np.nan], [0.04, 0.03]]
    assert_allclose(adjust_p(p), [[0.03, np.nan], [0.04, 0.04]])
    assert_allclose(adjust_p(p, "holm"), [[0.03, np.nan], [0.06, 0.06]])


def test_no_tests():
    assert adjust_p([]).size == 0
    assert np.isnan(adjust_p([np.nan])).all()


def test_unknown_method():
    with pytest.raises(InputError, match="'bh', 'holm'"):
        adjust_p([0.1], "bonferroni")

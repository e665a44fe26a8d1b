"""Large numbers in a table's cells, whichever marks group their digits."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blind_earth.tabular.quantities import quantities


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,", "\u202f,", "'."]),
    st.sampled_from(["{}", " {} m", '="{}"']),
)
def test_a_column_reads_alike_with_any_marks(hundredths, marks, form):
    written = [f"{one / 100:,.2f}".translate(str.maketrans(",.", marks)) for one in hundredths]
    values, unread = quantities(pd.Series(list(map(form.format, written))), "m")
    assert not unread.any()
    np.testing.assert_allclose(values, np.array(hundredths) / 100)


@pytest.mark.parametrize(
    ("cells", "mark", "read"),
    [
        (["1,524", "758", "n/a"], None, [1524, 758, np.nan]),
        (["1,524", "7,5"], None, [1.524, 7.5]),
        (["1.524", "758"], None, [1.524, 758]),
        (["1.524", "758"], ",", [1524, 758]),
        (["1,524", "2,000"], ".", [1524, 2000]),
        (["1,524", "2,000"], None, [None, None]),
        (
            ["12,34,567", "−4E3", "(12)", "7,5", "0.5", "1.5"],
            None,
            [1234567, -4000, -12, 7.5, 0.5, 1.5],
        ),
        (["3 ft", "200-300", "5%", "1.2.3", "inf", "12 34"], None, [None] * 6),
    ],
)
def test_what_one_cell_leaves_open_the_others_tell(cells, mark, read):
    values, unread = quantities(pd.Series(cells), "m", mark)
    np.testing.assert_equal(
        [None if bad else one for one, bad in zip(values, unread, strict=True)], read
    )

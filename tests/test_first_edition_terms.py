"""Fits of format version 1 keep the columns, priors and intervals with which they were made."""

import numpy as np
import pytest
from conftest import ROOT

import bridge


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("collinear", "omitted because of collinearity"),
        ("weak", ""),
        ("qreg", "fit the model anew"),
    ],
)
def test_a_stored_fit_predicts_and_is_continued(wages, name, note):
    session = bridge.Session(wages)
    session.run(f'chains use "{ROOT / "fixtures" / "first-edition" / name}.dta"')
    before = session.state.estimates.chains.draws
    session.run("bayespredict fitted, mean")
    assert np.isfinite(session.state.data.columns["fitted"].values[:200]).all()
    assert note in " ".join(session.run("bayesmh, extend(200)").notes)
    after = session.state.estimates.chains.draws
    assert after.shape[1] == 260
    np.testing.assert_array_equal(after[:, :60], before)

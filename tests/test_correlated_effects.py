"""Unstructured covariances of effects whose regressors are correlated, or far from zero."""

import numpy as np
import pandas as pd
import pytest

import bridge
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Axis, Graph, constant, point
from bridge.model.constraints import CovarianceInBasis
from bridge.model.supports import Support
from bridge.model.transforms import Transform


def fitted(data, command):
    result = bridge.Session(data).run(f"bayes, rseed(1) mcmcsize(4000): {command} cov(un)")
    assert result.scalars["converged"] and not result.cautions
    return result


def test_the_map_in_a_basis_has_its_inverse_and_its_jacobian():
    basis = (1.0, 8.0, 0.5), (0.0, 2.0, 0.7), (0.0, 0.3, 0.4)
    constraint = CovarianceInBasis(list(range(6)), 3, (0.5, 1.0, 2.0), basis)
    supports = [Support(constant(-np.inf), constant(np.inf), constraint=constraint)] * 6
    transform = Transform(point(Axis("cells", 6)), supports)
    free, steps = np.random.default_rng(1).uniform(0.1, 1, (1, 6)), 1e-6 * np.eye(6)
    np.testing.assert_allclose(transform.unconstrain(transform.constrain(free)), free)
    slopes = (transform.constrain(free + steps) - transform.constrain(free - steps)) / 2e-6
    (log_jacobian,) = evaluate(Graph(transform.free, (transform.log_jacobian,)), free)
    assert log_jacobian.item() == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-5)


@pytest.mark.parametrize("seed", [2, 5])
def test_two_slopes_that_do_not_vary_converge_in_either_order(seed):
    rng, g = np.random.default_rng(seed), np.arange(120) % 20
    x, z, errors, _ = rng.normal(size=(4, 120))
    data = pd.DataFrame({"x": x, "z": z, "g": g, "y": 1 + x + errors + rng.normal(size=20)[g]})
    first, second = (
        fitted(data, f"mixed y x z || g: {slopes},").scalars for slopes in ("x z", "z x")
    )
    error = np.hypot(first["lml_se"], second["lml_se"])
    assert first["lml"] == pytest.approx(second["lml"], abs=4 * error)


@pytest.mark.parametrize("origin", [8, 60, 2000])
def test_a_growth_curve_has_the_same_slope_from_any_origin(origin):
    rng, (g, t) = np.random.default_rng(11), np.divmod(np.arange(125), 5)
    y = (0.3 + 0.4 * rng.normal(size=25)[g]) * t + rng.normal(size=125)
    moved, plain = (
        fitted(pd.DataFrame({"g": g, "t": times, "y": y}), "mixed y t || g: t,")
        .tables["summary"]
        .loc[["y:t", "U:Sigma_2_2"]]
        for times in (t + origin, t)
    )
    assert (abs(moved["mean"] - plain["mean"]) < 4 * np.hypot(moved.mcse, plain.mcse)).all()


def test_effects_of_all_levels_are_an_intercept_and_contrasts():
    rng, (g, f) = np.random.default_rng(1), np.divmod(np.arange(300) // 4, 3)
    y = rng.normal(0, 3, 25)[g] + rng.normal(size=(25, 3))[g, f] + rng.normal(size=300)
    data = pd.DataFrame({"g": g, "f": f, "y": y}).assign(a=f == 0, b=f == 1, c=f == 2)
    levels = fitted(data, "mixed y b c || g: a b c, noconstant")
    contrasts = fitted(data, "mixed y b c || g: b c,")
    error = np.hypot(levels.scalars["lml_se"], contrasts.scalars["lml_se"])
    assert levels.scalars["lml"] == pytest.approx(contrasts.scalars["lml"], abs=4 * error)
    # In a balanced design REML's standard error is that of the groups' own contrasts.
    means = data.groupby(["g", "f"]).y.mean().unstack()
    assert levels.tables["summary"].sd["y:b"] == pytest.approx((means[1] - means[0]).sem(), 0.15)

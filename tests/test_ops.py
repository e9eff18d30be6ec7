"""Every op in the registry: kernels against NumPy and SciPy, derivatives against differences."""

import itertools

import numpy as np
import pytest
from helpers import PROCESSORS, assert_gradient_matches, assert_kernels_match
from scipy import special

from bridge.graph import nodes, ops, structure
from bridge.graph.derivatives import NoDerivativeError, gradient
from bridge.graph.evaluate import evaluate
from bridge.graph.llvm.kernels import BatchKernel
from bridge.graph.nodes import OPS, Axis, Graph

SPECIAL = [0.0, 1.0, -1.0, 2.0, -3.0, 0.5, -0.5, 1e-310, 1e300, -1e300, np.inf, -np.inf, np.nan]
WITHOUT_DERIVATIVE = {
    "digamma": [0],
    "gammainc": [0],
    "gammaincc": [0],
    "betainc": [0, 1],
    "stdtr": [0],
}


def applied(name):
    point = nodes.point(Axis("inputs", OPS[name].arity))
    inputs = [structure.element(point, j) for j in range(OPS[name].arity)]
    return Graph(point, (nodes.apply(name, *inputs),))


def whole_range(rng, count):
    sizes = np.concatenate(
        [10 ** rng.uniform(-300, 300, count), 10 ** rng.uniform(-4, 3, 3 * count)]
    )
    return sizes * rng.choice([-1, 1], len(sizes))


@pytest.mark.parametrize("name", OPS)
def test_kernels_equal_numpy_at_ordinary_and_special_values(name):
    arity = OPS[name].arity
    ordinary = np.random.default_rng(1).normal(0, 3, (200, arity))
    edges = np.array(list(itertools.product(SPECIAL, repeat=arity)))
    if name == "lgamma":
        edges = edges[edges[:, 0] != 1e-310]  # SciPy overflows there, on the way to 713.8.
    if name == "log_of_rest":
        ordinary = np.minimum(ordinary, 3)  # Beyond, the last digit of Phi decides the result.
    assert_kernels_match(applied(name), np.vstack([ordinary, edges]), 1e-12, 1e-14)


@pytest.mark.parametrize(
    ("name", "reference", "rtol", "atol"),
    [
        ("exp", np.exp, 2e-15, 1e-322),
        ("expm1", np.expm1, 4e-15, 0),
        ("log", np.log, 1e-15, 0),
        ("log1p", np.log1p, 1e-15, 0),
        ("atan", np.arctan, 1e-15, 0),
        ("expit", special.expit, 2e-15, 3e-308),
        ("softplus", lambda x: -special.log_expit(-x), 2e-15, 3e-308),
        # exp(-x^2 / 2) magnifies the rounding of x^2 by up to 700.
        ("ndtr", special.ndtr, 5e-13, 3e-308),
        ("log_ndtr", special.log_ndtr, 5e-13, 3e-308),
        ("lgamma", special.gammaln, 4e-15, 2e-14),
        ("digamma", special.digamma, 1e-11, 1e-12),
    ],
)
def test_vector_functions_equal_scipy_over_their_whole_range(name, reference, rtol, atol):
    x = np.concatenate(
        [whole_range(np.random.default_rng(2), 20_000), np.linspace(-750, 750, 30_001)]
    )
    if name == "digamma":
        x = x[(x > 0) | (np.abs(x - np.round(x)) > 1e-3)]  # SciPy loses digits beside the poles.
    with np.errstate(all="ignore"):
        expected = reference(x)
    for processor in PROCESSORS:
        found = BatchKernel(applied(name), processor)(x[:, None])[0]
        np.testing.assert_allclose(found, expected, rtol, atol)


@pytest.mark.parametrize("name", [name for name, op in OPS.items() if op.log_parts])
@pytest.mark.parametrize("rows", [64, 131, 1000])
def test_sums_by_product_equal_plain_sums(name, rows):
    axis, point = Axis("rows", rows), nodes.point(Axis("scale", 1))
    column = np.random.default_rng(3).normal(size=rows)
    column = np.abs(column) if name in ("log", "log1p") else column
    column = -np.abs(column) if name == "log_of_rest" else column
    terms = nodes.apply(name, nodes.data(column, axis) * structure.element(point, 0))
    graph = Graph(point, (structure.total(terms, axis, absolute=True),))
    scales = [*SPECIAL, 1e-20, 3, 9, 40, 800, 1e8, 1e100]
    assert_kernels_match(graph, np.array(scales)[:, None], 1e-13, 1e-11)


@pytest.mark.parametrize("name", OPS)
def test_derivatives_equal_finite_differences(name):
    rng, arity = np.random.default_rng(4), OPS[name].arity
    point = nodes.point(Axis("inputs", arity))
    fixed = WITHOUT_DERIVATIVE.get(name, [])
    inputs = [1.7 if j in fixed else structure.element(point, j) for j in range(arity)]
    if fixed:
        graph = applied(name)
        with pytest.raises(NoDerivativeError):
            gradient(graph.outputs[0], graph.point)
    points = rng.uniform(0.05, 0.95, (20, arity))
    if name == "to_float":
        # Rounding stands in for the value itself, so its derivative is that of the identity.
        graph = applied(name)
        slopes = evaluate(Graph(graph.point, (gradient(graph.outputs[0], graph.point),)), points)
        assert (slopes[0] == 1).all()
    else:
        assert_gradient_matches(nodes.apply(name, *inputs), point, points)


def test_an_untaken_branch_cannot_poison_the_gradient():
    point, axis = nodes.point(Axis("a", 1)), Axis("rows", 3)
    shifted = structure.element(point, 0) + nodes.data([-5.0, 1.0, 3.0], axis)
    value = ops.select(shifted > 0, ops.sqrt(shifted) * ops.log(shifted), 2 * shifted)
    output = structure.total(value, axis)
    slope = evaluate(Graph(point, (gradient(output, point),)), np.zeros((1, 1)))[0]
    assert slope[0, 0] == pytest.approx(2 + 1 + (np.log(3) / 2 + 1) / np.sqrt(3))
    assert_gradient_matches(output, point, np.zeros((1, 1)))


@pytest.mark.parametrize("name", ["gammainc", "gammaincc"])
def test_incomplete_gammas_keep_their_digits_in_both_tails(name):
    rng = np.random.default_rng(1)
    shapes = np.concatenate([10 ** rng.uniform(-2, 2, 20_000), rng.integers(1, 31, 20_000)])
    x = np.where(
        rng.random(40_000) < 0.5,
        shapes + rng.uniform(0, 6, 40_000),
        10 ** rng.uniform(-6, 3, 40_000),
    )
    ours = BatchKernel(applied(name))(np.column_stack([shapes, x]))[0]
    np.testing.assert_allclose(ours, getattr(special, name)(shapes, x), 2e-11, 1e-300)


@pytest.mark.parametrize(
    ("name", "twin", "low", "high"),
    [("ndtr", "ndtr", -29, 29), ("log_ndtr", "log_ndtr", -29, 29), ("lgamma", "gammaln", 1e-9, 99)],
)
def test_a_few_values_without_scipy_are_scipys(name, twin, low, high):
    x = np.linspace(low, high, 600).reshape(3, -1)
    np.testing.assert_allclose(OPS[name].value(x), getattr(special, twin)(x), 1e-12)

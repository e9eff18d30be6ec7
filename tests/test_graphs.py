"""Seeded random graphs: kernels, gradients and simplified sums against plain evaluation."""

import pickle

import numpy as np
import pytest
from helpers import assert_gradient_matches, assert_kernels_match
from scipy import stats

from bridge.graph import nodes, ops, structure
from bridge.graph.derivatives import gradient
from bridge.graph.evaluate import evaluate, operation_count
from bridge.graph.llvm.kernels import BatchKernel
from bridge.graph.llvm.normals import standard_normal
from bridge.graph.nodes import Axis, Graph
from bridge.graph.sparse import with_sparse_products
from bridge.graph.sums import sum_rows
from bridge.graph.triangular import triangular_factor
from bridge.sampling.remote import dumps

UNARY = [
    ops.sin,
    ops.square,
    ops.softplus,
    ops.expit,
    ops.ndtr,
    ops.log_ndtr,
    lambda x: -x,
    lambda x: ops.exp(ops.atan(x)),
    lambda x: ops.log(1.5 + ops.cos(x)),
    lambda x: ops.lgamma(1 + ops.expit(x)),
    lambda x: ops.sqrt(1 + ops.square(x)),
]
BINARY = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: a / (1 + ops.square(b)),
    lambda a, b: ops.power(1 + ops.expit(a), ops.sin(b)),
]


class RandomGraph:
    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        self.rows = Axis("rows", int(rng.choice([1, 3, 8, 63, 64, 65, 200])))
        size, n = int(rng.integers(1, 12)), self.rows.size
        self.point = nodes.point(Axis("parameters", size))
        self.matrix = nodes.matrix(rng.normal(size=(size, n)) / size, self.rows, self.point.axis)
        self.groups = nodes.index(rng.integers(size, size=n), self.rows)
        self.columns = [
            nodes.data(x, self.rows) for x in (rng.normal(size=n), rng.integers(3, size=n))
        ]
        self.points = rng.normal(size=(19, size))

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]()

    def scalar(self):
        return structure.element(self.point, int(self.rng.integers(self.point.axis.size)))

    def vector(self, depth):
        if depth <= 0:
            return self.point
        n, axis = self.rows.size, self.point.axis
        return self.pick(
            [
                lambda: ops.sin(self.point),
                lambda: structure.scatter_add(self.row(depth - 1), self.groups, axis) / n,
                lambda: structure.rmatvec(self.matrix, self.row(depth - 1)) / n,
                lambda: structure.assemble({axis.size - 1: ops.exp(self.scalar())}, axis),
            ]
        )

    def row(self, depth):
        leaves = [
            self.scalar,
            lambda: self.columns[self.rng.integers(2)],
            lambda: structure.matvec(self.matrix, self.vector(depth - 1)),
            lambda: structure.gather(self.vector(depth - 1), self.groups),
        ]
        if depth <= 0 or self.rng.random() < 0.15:
            return self.pick(leaves)

        def child():
            return self.row(depth - 1)

        return self.pick(
            [
                *[lambda: UNARY[self.rng.integers(len(UNARY))](child())] * 2,
                *[lambda: BINARY[self.rng.integers(len(BINARY))](child(), child())] * 3,
                lambda: ops.select(self.columns[1], child(), child()),
                lambda: ops.select(self.scalar() > self.columns[0], child(), child()),
                lambda: child() - structure.total(child(), self.rows) / self.rows.size,
            ]
        )


@pytest.mark.parametrize("seed", range(40))
def test_kernels_and_gradients_of_random_graphs(seed):
    random = RandomGraph(seed)
    output = structure.total(random.row(4) + random.scalar(), random.rows)
    assert_gradient_matches(output, random.point, random.points)


@pytest.mark.parametrize("seed", range(150))
def test_simplified_sums_equal_plain_sums(seed):
    random = RandomGraph(1000 + seed)
    value, weight = random.row(4), random.columns[1] + 1 if seed % 2 else None
    plain = structure.total(value * (weight or 1.0), random.rows)
    graph = Graph(random.point, (sum_rows(value, random.rows, weight), plain))
    np.testing.assert_allclose(*evaluate(graph, random.points), rtol=1e-10, atol=1e-10)
    if seed < 25:
        assert_kernels_match(graph, random.points, 1e-10, 1e-10)


def regression(columns):
    rows, point = Axis("rows", columns.shape[1]), nodes.point(Axis("b", len(columns)))
    return rows, point, structure.matvec(nodes.matrix(columns, rows, point.axis), point)


def test_a_sum_of_squares_costs_nothing_per_row_and_keeps_its_digits():
    rng = np.random.default_rng(1)
    x = 1e6 + rng.normal(size=50_000)
    y = 3 * x + rng.normal(size=len(x)) * 1e-3
    rows, point, eta = regression(np.array([x, np.ones(len(x))]))
    graph = Graph(point, (sum_rows(ops.square(nodes.data(y, rows) - eta), rows),))
    assert operation_count(graph) < 100
    # The normal equations would lose all of this sum to cancellation.
    assert evaluate(graph, np.array([[3.0, 0]]))[0][0] == pytest.approx(
        ((y - 3 * x) ** 2).sum(), 1e-4
    )


def test_a_term_in_few_distinct_rows_is_evaluated_once_for_each():
    rows, point, eta = regression(np.random.default_rng(1).integers(3, size=(2, 50_000)))
    assert operation_count(Graph(point, (sum_rows(ops.softplus(eta), rows),))) < 400


def indicators(seed, count=5000):
    """A factor, its product with a variable, a second factor, an empty column and dense ones."""
    rng = np.random.default_rng(seed)
    g, h, x = rng.integers(60, size=count), rng.integers(12, size=count), rng.normal(size=count)
    levels = 1.0 * (g == np.arange(1, 60)[:, None])
    parts = [levels, levels * x, h == np.arange(1, 12)[:, None], np.zeros((1, count))]
    columns = np.vstack([*parts, *[[x, np.ones(count)]] * (seed % 2)])
    return columns[rng.permutation(len(columns))]


@pytest.mark.parametrize("seed", range(2))
def test_a_factor_costs_the_same_for_any_number_of_levels(seed):
    rows, point, eta = regression(indicators(seed))
    dense = Graph(point, (sum_rows(ops.softplus(eta), rows),))
    sparse = Graph(point, tuple(with_sparse_products(dense.outputs)))
    assert operation_count(sparse) < 35 * rows.size < operation_count(dense) / 4
    points = np.random.default_rng(seed).normal(size=(3, point.axis.size))
    slopes = [Graph(point, (gradient(x.outputs[0], point),)) for x in (sparse, dense)]
    for found, expected in [(sparse, dense), slopes]:
        np.testing.assert_allclose(
            evaluate(found, points), evaluate(expected, points), 1e-11, 1e-11
        )
        assert_kernels_match(found, points)


@pytest.mark.parametrize("seed", range(2))
def test_the_triangular_factor_of_indicators_has_their_cross_products(seed):
    columns = indicators(seed)
    roots = np.random.default_rng(seed).integers(3, size=columns.shape[1]) * 1.0
    factor = triangular_factor(list(columns), roots)
    assert factor.shape == (len(columns),) * 2 and not np.tril(factor, -1).any()
    np.testing.assert_allclose(factor.T @ factor, (columns * roots**2) @ columns.T, 1e-11, 1e-9)


def test_a_point_does_not_depend_on_its_batch():
    rows, point, eta = regression(np.random.default_rng(1).normal(size=(3, 500)))
    kernel = BatchKernel(Graph(point, (sum_rows(ops.softplus(eta) + ops.log_ndtr(eta), rows),)))
    points = np.random.default_rng(2).standard_cauchy((100, 3))
    assert (kernel(points)[0] == [kernel(p[None])[0, 0] for p in points]).all()


@pytest.mark.parametrize("logarithm", [ops.softplus, ops.log_ndtr, lambda x: ops.log1p(x * x)])
@pytest.mark.parametrize("form", ["scalar", "weights", "both"])
def test_a_logarithm_with_a_factor_of_few_values_is_summed_by_runs(logarithm, form):
    rng = np.random.default_rng(1)
    rows, point, eta = regression(np.array([rng.normal(size=700), np.ones(700)]))
    counts = nodes.data(rng.choice([1, 2, 3, 40, 5e6], 700, p=[0.5, 0.3, 0.1, 0.09, 0.01]), rows)
    scale = ops.exp(-structure.element(point, 1))
    value = {"scalar": scale, "weights": counts, "both": counts + scale}[form] * logarithm(eta)
    summed = sum_rows(value, rows)
    assert summed.detail == structure.RUNS
    # With a constant of -30 the factor is 1e13 and the softplus 1e-13, which no product can hold.
    constants = [-30, -8, -6.9, 0, 2, 50, 800, -800, np.nan]
    points = np.array([[slope, constant] for constant in constants for slope in (0.3, 9)])
    plain = evaluate(Graph(point, (structure.total(value, rows),)), points)[0]
    np.testing.assert_allclose(evaluate(graph := Graph(point, (summed,)), points)[0], plain, 1e-13)
    assert_kernels_match(graph, points, 1e-11, 1e-9)
    kernel = BatchKernel(graph)
    np.testing.assert_array_equal(kernel(points)[0], [kernel(p[None])[0, 0] for p in points])


@pytest.mark.parametrize("replacement", [lambda x: x, lambda x: -ops.softplus(x), ops.softplus])
def test_a_sum_by_runs_survives_the_replacement_of_its_logarithm(replacement):
    point = nodes.point(Axis("all", 601))
    view, shape = structure.take(point, range(600), "rates"), structure.element(point, 600)
    summed = sum_rows(shape * ops.log(view), view.axis)
    assert summed.detail == structure.RUNS
    graph = Graph(point, tuple(nodes.substitute([summed], {ops.log(view): replacement(view)})))
    assert_kernels_match(graph, np.random.default_rng(1).normal(size=(3, 601)))


def test_the_kernels_normal_numbers_are_box_and_mullers():
    found = standard_normal(np.random.default_rng(1), 1001, 333).ravel()
    u, v = np.random.default_rng(1).random((len(found) // 32 + 1, 2, 16)).swapaxes(0, 1)
    pairs = np.sqrt(-2 * np.log(1 - u)) * np.exp(2j * np.pi * (v - 0.5))
    expected = np.stack([pairs.real, pairs.imag], axis=1).ravel()[: len(found)]
    np.testing.assert_allclose(found, expected, 0, 2e-14)
    assert stats.kstest(found, "norm").pvalue > 0.001


def test_a_deep_graph_survives_pickling():
    random = RandomGraph(5)
    value = random.row(3) + random.scalar()
    for _ in range(3000):
        value = ops.sin(value)
    graph = Graph(random.point, (structure.total(value, random.rows),))
    copy = pickle.loads(dumps(graph))
    assert (evaluate(copy, random.points)[0] == evaluate(graph, random.points)[0]).all()

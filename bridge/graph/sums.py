"""Sum a per-row expression with as little per-row work as its form allows.

The sum is split into terms. A term that is linear in the coefficients, or the square of one that
is, reduces to sufficient statistics; a branch on data is evaluated on its own rows only; and a
term that reads few distinct rows is evaluated once for each. Rows that give a logarithm the same
factor are put together, so that a kernel takes one logarithm for many.
"""

import operator
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.arrays import Floats, Ints
from bridge.graph import nodes, ops, structure
from bridge.graph.nodes import OPS, Axis, Node, columns_of, constant, data
from bridge.graph.triangular import triangular_factor

_ROWS_AT_ONCE = 2048
_FEWEST_ROWS_TO_REDUCE = 16
_ROWS_PER_PATTERN, _ROWS_PER_RUN, _FEWEST_ROWS_FOR_RUNS = 3, 16, 500
_MOST_TERMS = 2000


class _Term(NamedTuple):
    """scalar x weight x rest, where `weight` is data and `rest` is a row expression or nothing."""

    scalar: Node
    weight: Node
    rest: Node | None


def sum_rows(value: Node, rows: Axis, weight: Node | None = None) -> Node:
    """The weighted sum of an expression over the rows."""
    weight = weight or constant(1)
    terms = list(_terms(value, weight))
    if (order := _order_for_runs(terms, rows)) is not None:
        axis = Axis(rows.name, rows.size)
        both = (restrict(own, rows, order, axis) for own in (value, weight))
        terms, rows = list(_terms(*both)), axis
    return reduce(operator.add, (_sum_term(term, rows) for term in terms))


def _terms(value: Node, weight: Node) -> Iterator[_Term]:
    stack = [(constant(1), weight, value)]
    visits = 0
    while stack:
        scalar, weight, node = stack.pop()
        visits += 1
        if node.axis is None:
            yield _Term(scalar * node, weight, None)
        elif node.is_known:
            yield _Term(scalar, weight * node, None)
        elif visits < _MOST_TERMS and (pieces := _pieces(scalar, weight, node)):
            stack.extend(reversed(pieces))
        else:
            yield _Term(scalar, weight, node)


def _pieces(scalar: Node, weight: Node, node: Node) -> list[tuple[Node, Node, Node]]:
    """One step of multiplying out."""
    if node.op == "chain" and node.inputs[0].is_known and _affine_terms(node.inputs[1]):
        node = node.inputs[0] * node.inputs[1]
    if node.op not in ("add", "subtract", "negate", "multiply", "divide"):
        return []
    first, last = node.inputs[0], node.inputs[-1]
    if node.op == "add":
        return [(scalar, weight, first), (scalar, weight, last)]
    if node.op == "subtract":
        return [(scalar, weight, first), (-scalar, weight, last)]
    if node.op == "negate":
        return [(-scalar, weight, first)]
    pairs = [(first, last), (last, first)] if node.op == "multiply" else [(first, last)]
    for rest, factor in pairs:
        if factor.axis is None:
            return [(nodes.apply(node.op, scalar, factor), weight, rest)]
        if factor.is_known:
            return [(scalar, nodes.apply(node.op, weight, factor), rest)]
    return []


def _column(weight: Node, rows: Axis) -> Floats:
    return np.broadcast_to(weight.value, rows.size)


def _sum_term(term: _Term, rows: Axis) -> Node:
    scalar, weight, rest = term
    if rest is None:
        return scalar * structure.total(weight, rows)
    if rest.op == "matvec":
        matrix, coefficients = rest.inputs
        sums = data(columns_of(matrix) @ _column(weight, rows), matrix.detail)
        return scalar * structure.total(sums * coefficients, matrix.detail)
    if rest.op == "gather" and (vector := rest.inputs[0]).axis and vector.axis.size < rows.size:
        used, own_place = np.unique(rest.inputs[1].value, return_inverse=True)
        chosen = structure.take(vector, used.tolist(), "groups")
        assert chosen.axis is not None
        sums = data(np.bincount(own_place, _column(weight, rows)), chosen.axis)
        return scalar * structure.total(sums * chosen, chosen.axis)
    if rest.op == "scatter_add":
        values, places = rest.inputs
        assert places.axis is not None
        own = structure.gather(weight, places) if weight.axis else weight
        return scalar * sum_rows(values, places.axis, own)
    if rest.op == "select" and rest.inputs[0].is_known:
        test, *branches = rest.inputs
        halves = zip(branches, (test.value != 0, test.value == 0), strict=True)
        sums_ = [_sum_over(np.flatnonzero(taken), half, rows, weight) for half, taken in halves]
        return scalar * (sums_[0] + sums_[1])
    if weight.axis and weight.value.any() and not weight.value.all() and _is_never_missing(rest):
        # As in y ln(p) + (1 - y) ln(1 - p), where each row needs only one of the terms.
        return scalar * _sum_over(np.flatnonzero(weight.value), rest, rows, weight)
    if weight.axis and (weight.value == weight.value[0]).all():
        scalar, weight = scalar * data(weight.value[0]), constant(1)
    if rows.size >= _FEWEST_ROWS_TO_REDUCE:
        if rest.op == "square" and (reduced := _sum_of_squares(rest.inputs[0], rows, weight)):
            return scalar * reduced
        if patterns := _distinct_rows(rest, rows):
            first_rows, pattern_of_row = patterns
            axis = Axis("patterns", len(first_rows))
            counts = data(np.bincount(pattern_of_row, _column(weight, rows)), axis)
            return scalar * structure.total(counts * restrict(rest, rows, first_rows, axis), axis)
    if runs := _runs(_Term(scalar, weight, rest), rows):
        factor, logarithm, pattern = runs
        if (np.diff(pattern) >= 0).all():
            return structure.total_by_runs(factor, logarithm)
    return scalar * structure.total(weight * rest, rows, absolute=_is_modest(scalar))


def _is_modest(scalar: Node) -> bool:
    return scalar.is_known and bool(abs(scalar.value) <= structure.MODEST)


def _runs(term: _Term, rows: Axis) -> tuple[Node, Node, Ints] | None:
    """A term as a factor of few values times a logarithm, and which value each row has."""
    scalar, weight, rest = term
    if rest is None or rows.size < _FEWEST_ROWS_FOR_RUNS:
        return None
    ways = [(constant(1), rest)]
    if rest.op == "multiply":
        ways = [(rest.inputs[0], rest.inputs[1]), (rest.inputs[1], rest.inputs[0])]
    for other, logarithm in ways:
        if nodes.is_logarithm(logarithm):
            factor = scalar * weight * other
            if factor.axis is None:
                return None if factor.is_known else (factor, logarithm, np.zeros(1, np.int64))
            patterns = _distinct_rows(factor, rows)
            if patterns and len(patterns[0]) * _ROWS_PER_RUN <= rows.size:
                return factor, logarithm, patterns[1]
    return None


def _order_for_runs(terms: list[_Term], rows: Axis) -> Ints | None:
    """All terms are put in one order, so that they still share their work."""
    for term in terms:
        # Where some rows weigh nothing, the others are summed apart.
        if term.weight.value.all() and (runs := _runs(term, rows)) and runs[2].any():
            return np.argsort(runs[2], kind="stable")
    return None


def _is_never_missing(value: Node) -> bool:
    """A row of weight zero can be left out only if it could not have made the sum missing."""
    return value.op in ("softplus", "log_ndtr") and _affine_terms(value.inputs[0]) is not None


def _is_effect(value: Node) -> bool:
    """Whether it gives each row the parameter of its group."""
    if value.op != "gather" or value.inputs[0].op != "gather":
        return False
    return value.inputs[0].inputs[0].op == "point"


def _affine_terms(value: Node) -> list[_Term] | None:
    """The terms of a value that is a product of finite data and parameters; otherwise nothing."""
    terms = list(_terms(value, constant(1)))
    linear = all(rest is None or rest.op == "matvec" or _is_effect(rest) for *_, rest in terms)
    return terms if linear and all(np.isfinite(term.weight.value).all() for term in terms) else None


def _sum_over(chosen: Ints, value: Node, rows: Axis, weight: Node) -> Node:
    axis = Axis(rows.name, len(chosen))
    return sum_rows(restrict(value, rows, chosen, axis), axis, restrict(weight, rows, chosen, axis))


def _row_nodes(value: Node, rows: Axis) -> list[Node]:
    """The nodes that are computed row by row for a value, and those that they read."""
    return nodes.ordered([value], lambda node: node.axis is rows and _is_rowwise(node))


def _is_rowwise(node: Node) -> bool:
    return node.op in OPS or node.op in ("matvec", "gather", "broadcast")


def restrict(value: Node, rows: Axis, chosen: Ints, axis: Axis) -> Node:
    """The same expression on some of the rows."""
    new: dict[Node, Node] = {}
    for node in _row_nodes(value, rows):
        if node.axis is not rows:
            new[node] = node
        elif node.op in OPS:
            new[node] = nodes.apply(node.op, *[new[child] for child in node.inputs])
        elif node.op == "gather":
            source, places = node.inputs[0], new[node.inputs[1]]
            if source.op == "gather" and axis.size < source.inputs[1].value.size:
                # A few rows need only a few of the random effects.
                places = nodes.index(source.inputs[1].value[places.value], axis)
                source = source.inputs[0]
            new[node] = structure.gather(source, places)
        elif _is_rowwise(node):
            new[node] = nodes.compound(node.op, [new[child] for child in node.inputs], axis)
        elif node.op == "matrix":
            new[node] = nodes.matrix((c[chosen] for c in columns_of(node)), axis, node.detail)
        elif node.op == "index":
            new[node] = nodes.index(node.value[chosen], axis)
        elif node.op == "scatter_add" and len(np.unique(chosen)) == len(chosen):
            new[node] = _scattered_on(node, chosen, axis)
        else:
            new[node] = structure.gather(node, nodes.index(chosen, axis))
    return new[value]


def _scattered_on(node: Node, chosen: Ints, axis: Axis) -> Node:
    """From only those of its values that fall on the chosen rows."""
    values, places = node.inputs
    assert node.axis is not None and places.axis is not None
    new_place = np.full(node.axis.size, -1)
    new_place[chosen] = np.arange(len(chosen))
    if not len(landing := np.flatnonzero(new_place[places.value] >= 0)):
        return constant(0)
    own = Axis(places.axis.name, len(landing))
    kept = restrict(values, places.axis, landing, own)
    return structure.scatter_add(kept, nodes.index(new_place[places.value[landing]], own), axis)


def _sum_of_squares(residual: Node, rows: Axis, weight: Node) -> Node | None:
    """|A c|^2 = |R c|^2 for A = QR, where the residual is A c with A data; otherwise nothing."""
    terms = _affine_terms(residual)
    if terms is None or (weight.value < 0).any():
        return None
    terms.sort(key=lambda term: not (term.rest and term.rest.op == "gather"))
    places = [rest.inputs[1].value for *_, rest in terms if rest and rest.op == "gather"]
    blocks: list[list[Floats]] = []
    for _, scale, rest in terms:
        if rest is None or rest.op == "gather":
            blocks.append([_column(scale, rows)])
        else:
            unscaled = columns_of(rest.inputs[0])
            blocks.append(list(unscaled if scale.equals(1) else unscaled * scale.value))
    columns, roots = (
        [column for block in blocks for column in block],
        np.sqrt(_column(weight, rows)),
    )
    if len(columns) >= rows.size:
        return None
    if not places:
        return _squared_length(terms, triangular_factor(columns, roots).T, rows)
    if (cells := row_patterns(places, rows.size, rows.size // len(places))) is None:
        return None
    # Each group's rows reduce to one for each of its effects, by modified Gram-Schmidt.
    first_rows, left = np.unique(cells, return_index=True)[1], np.array(columns) * roots
    found = constant(0)
    for done in range(len(places)):
        length = np.sqrt(np.bincount(cells, left[0] ** 2))
        unit = left[0] / np.where(length > 0, length, 1)[cells]
        shares: Floats = np.array([np.bincount(cells, unit * column) for column in left], float)
        found += _squared_length(terms[done:], shares, rows, first_rows)
        left = left[1:] - shares[1:, cells] * unit
    if not len(left):
        return found
    return found + _squared_length(terms[len(places) :], triangular_factor(list(left)).T, rows)


def _squared_length(
    terms: list[_Term], columns: Floats, rows: Axis, first_rows: Ints | None = None
) -> Node:
    """Of the terms with other data. Each new row has the effects of one of `first_rows`."""
    axis, reduced = Axis("factor", columns.shape[1]), constant(0)
    for scalar, _, rest in terms:
        count = rest.inputs[0].detail.size if rest and rest.op == "matvec" else 1
        own, columns = columns[:count], columns[count:]
        if rest is None:
            reduced += scalar * data(own[0], axis)
        elif rest.op == "matvec":
            matrix = nodes.matrix(own, axis, rest.inputs[0].detail)
            reduced += scalar * structure.matvec(matrix, rest.inputs[1])
        else:
            assert first_rows is not None
            reduced += scalar * data(own[0], axis) * restrict(rest, rows, first_rows, axis)
    return structure.total(ops.square(reduced), axis)


def _distinct_rows(value: Node, rows: Axis) -> tuple[Ints, Ints] | None:
    """Where the data that a value reads take few patterns: each one's first row, and each row's."""
    columns: list[NDArray[Any]] = []
    for node in _row_nodes(value, rows):
        if node.axis is rows and not _is_rowwise(node):
            if node.op not in ("matrix", "data", "index"):
                return None
            columns.extend(columns_of(node) if node.op == "matrix" else [node.value])
    # Continuous data show themselves in a few rows, which saves sorting them all.
    if (
        rows.size > _ROWS_AT_ONCE
        and row_patterns(columns, _ROWS_AT_ONCE, _ROWS_AT_ONCE - 8) is None
    ):
        return None
    pattern = row_patterns(columns, rows.size, rows.size // _ROWS_PER_PATTERN)
    return None if pattern is None else (np.unique(pattern, return_index=True)[1], pattern)


def row_patterns(columns: list[NDArray[Any]], count: int, most: int) -> Ints | None:
    """Number the distinct rows among the first `count`, unless there are more than `most`."""
    pattern = np.zeros(count, dtype=np.int64)
    for column in columns:
        levels, codes = np.unique(column[:count], return_inverse=True)
        seen, pattern = np.unique(pattern * len(levels) + codes, return_inverse=True)
        if len(seen) > most:
            return None
    return pattern

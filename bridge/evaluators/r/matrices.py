"""R's functions of matrices, as far as they can be applied to parameters."""

import operator
from functools import partial, reduce

import numpy as np

from bridge.errors import BridgeError
from bridge.evaluators.r.builtins import BUILTINS, Definition, builtin
from bridge.evaluators.r.values import (
    Arguments,
    Numbers,
    Value,
    numbers,
    of_numbers,
)
from bridge.evaluators.vectors import Vector, elementwise, joined, product


@builtin("dim", "x")
def _dim(x: Value) -> Value:
    return of_numbers(numbers(x).dim) if numbers(x).dim else None


def _extent(side: int, x: Value) -> Value:
    return of_numbers(numbers(x).dim[side]) if len(numbers(x).dim) > side else None


BUILTINS |= {
    name: Definition(["x"], partial(_extent, i)) for i, name in enumerate(("nrow", "ncol"))
}


def _shape(x: Numbers) -> tuple[int, int]:
    if len(x.dim) > 2:
        raise BridgeError("an array has more than two dimensions")
    return (x.dim[0], x.dim[1]) if len(x.dim) == 2 else (x.vector.size, 1)


BUILTINS["NROW"] = Definition(["x"], lambda x: of_numbers(_shape(numbers(x))[0]))
BUILTINS["NCOL"] = Definition(["x"], lambda x: of_numbers(_shape(numbers(x))[1]))


@builtin("as.matrix", "x")
def _as_matrix(x: Value) -> Value:
    if numbers(x).vector.is_known:
        raise BridgeError("R keeps the names of rows")
    return _as_column(x)


@builtin("drop", "x")
def _drop(x: Value) -> Value:
    return Numbers(numbers(x).vector) if 1 in numbers(x).dim else x


@builtin("t", "x")
def _transpose(x: Value) -> Value:
    vector, (rows, columns) = numbers(x).vector, _shape(numbers(x))
    if min(rows, columns) > 1:
        vector = vector.take(np.arange(vector.size).reshape(columns, rows).T.ravel())
    return Numbers(vector, (), (columns, rows))


@builtin("%*%", "x y")
def _matrix_product(x: Value, y: Value) -> Value:
    left, right = numbers(x), numbers(y)
    (rows, inner), (other, columns) = _shape(left), _shape(right)
    if len(left.dim) < 2 and rows == other:
        rows, inner = 1, rows
    elif len(right.dim) < 2 and other != inner:
        other, columns = 1, other
    if inner != other:
        raise BridgeError("the matrices of a product do not conform")
    if rows == columns == 1:
        vector = Vector.of_cells([elementwise(operator.mul, left.vector, right.vector).total()])
    elif left.vector.is_known and (columns <= rows or not right.vector.is_known):
        matrix = left.vector.numbers.reshape(inner, rows).T
        parts = (right.vector.take(np.arange(inner) + inner * j) for j in range(columns))
        vector = joined([product(matrix, part) for part in parts])
    elif right.vector.is_known and rows == 1:
        vector = product(right.vector.numbers.reshape(columns, inner), left.vector)
    else:
        raise BridgeError("a matrix that depends on the parameters is multiplied")
    return Numbers(vector, (), (rows, columns))


@builtin("crossprod", "x y")
def _crossprod(x: Value, y: Value = None) -> Value:
    return _matrix_product(_transpose(x), _as_column(y or x))


def _as_column(x: Value) -> Value:
    return Numbers(numbers(x).vector, (), _shape(numbers(x)))


@builtin("cbind", "...")
def _cbind(dots: Arguments) -> Value:
    parts = [numbers(value) for _, value in dots]
    rows = max(_shape(part)[0] for part in parts)
    if all(part.vector.is_known for part in parts) or any(
        _shape(p)[0] not in (1, rows) for p in parts
    ):
        raise BridgeError("the columns differ in length")
    whole = [
        p.vector.take(np.zeros(rows, np.int64)) if p.vector.size == 1 else p.vector for p in parts
    ]
    vector = joined(whole)
    return Numbers(vector, (), (rows, vector.size // rows))


@builtin("rowSums", "x")
def _row_sums(x: Value) -> Value:
    vector, (rows, columns) = numbers(x).vector, _shape(numbers(x))
    parts = [vector.take(np.arange(rows) + rows * j) for j in range(columns)]
    return Numbers(reduce(partial(elementwise, operator.add), parts))


@builtin("colSums", "x")
def _column_sums(x: Value) -> Value:
    vector, (rows, columns) = numbers(x).vector, _shape(numbers(x))
    parts = [vector.take(np.arange(rows) + rows * j) for j in range(columns)]
    return Numbers(Vector.of_cells([part.total() for part in parts]))

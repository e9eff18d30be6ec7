"""Follow a NumPy function by handing it arrays that record what is done to them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from bridge import limits
from bridge.errors import BridgeError
from bridge.evaluators import vectors
from bridge.evaluators.edges import all_of, is_infinite, log_beta, patch, power
from bridge.evaluators.logs import literal_log
from bridge.evaluators.vectors import Vector, elementwise, larger, smaller
from bridge.graph import ops
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import chain, equal, is_missing, select
from bridge.model.functions import FUNCTIONS

_MOST_COURSES = 64
_MOST_STEPS = limits.TRANSLATED_STATEMENTS


def _log_add(a: Node, b: Node) -> Node:
    value = select(a > b, a + ops.softplus(b - a), b + ops.softplus(a - b))
    return patch(value, (all_of(is_infinite(a), is_infinite(b), equal(a, b)), a))


def _times_log(x: Node, logarithm: Callable[[Node], Node], y: Node) -> Node:
    return patch(chain(x, logarithm(y)), (is_missing(y) if y.is_known else constant(0), math.nan))


_SAME_AS_STATA = "sign floor ceil sqrt exp expm1 log1p log10 sin cos tan sinh cosh tanh logit"
_NUMERIC: dict[str, Callable[..., Node]] = {
    **{name: FUNCTIONS[name].build for name in _SAME_AS_STATA.split()},
    **{name: getattr(ops, name) for name in ("square", "expit", "ndtr", "log_ndtr", "ndtri")},
    "power": power,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "positive": lambda x: x,
    "absolute": ops.absolute,
    "fabs": ops.absolute,
    "log": literal_log,
    "log2": lambda x: ops.log(x) / math.log(2),
    "arctan": ops.atan,
    "maximum": larger,
    "minimum": smaller,
    "logaddexp": _log_add,
    "gammaln": ops.lgamma,
    "betaln": log_beta,
    "log_expit": lambda x: -ops.softplus(-x),
    "xlogy": lambda x, y: _times_log(x, ops.log, y),
    "xlog1py": lambda x, y: _times_log(x, ops.log1p, y),
}
_LOGICAL: dict[str, Callable[..., Node]] = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": equal,
    "not_equal": lambda a, b: 1 - equal(a, b),
    "isnan": is_missing,
    "isfinite": lambda x: ops.absolute(x) < math.inf,
    **dict.fromkeys(("logical_and", "bitwise_and"), operator.and_),
    **dict.fromkeys(("logical_or", "bitwise_or"), operator.or_),
    **dict.fromkeys(("logical_not", "invert"), lambda x: equal(x, 0.0)),
}


class Course:
    """One run of the function. At a branch it does as it is told, and after that says True."""

    def __init__(self, told: list[bool]) -> None:
        self.choices, self.tests, self.steps = list(told), list[Node](), 0

    def choose(self, test: Node) -> bool:
        if len(self.tests) == len(self.choices):
            limits.refuse_past(_MOST_COURSES, len(self.tests), "branches on the parameters")
            self.choices.append(True)
        self.tests.append(test)
        return self.choices[len(self.tests) - 1]


def over_all_courses(run: Callable[[Course], Node]) -> Node:
    """The function's value, from one run for each way in which its branches can go."""
    runs = 0

    def explore(told: list[bool]) -> Node:
        nonlocal runs
        limits.refuse_past(_MOST_COURSES, runs := runs + 1, "ways through its branches")
        value = run(course := Course(told))
        for place in reversed(range(len(told), len(course.tests))):
            value = select(course.tests[place], value, explore([*course.choices[:place], False]))
        return value

    return explore([])


class Traced(NDArrayOperatorsMixin):
    """A number, or an array of one dimension."""

    __pandas_priority__ = 5000

    def __init__(
        self, course: Course, vector: Vector, ndim: int, names: Sequence[str] = ()
    ) -> None:
        self._course, self.vector, self._names = course, vector, list(names)
        self.ndim, self.size, self.shape = ndim, vector.size, (vector.size,) * ndim
        course.steps += 1
        limits.refuse_past(_MOST_STEPS, course.steps, "steps with loops unrolled")

    def lifted(self, value: Any) -> Traced:
        if isinstance(value, Traced):
            return value
        if isinstance(value, list | tuple) and any(isinstance(item, Traced) for item in value):
            items = [self.lifted(item) for item in value]
            if any(item.ndim for item in items):
                raise BridgeError("an array of parameters has two dimensions")
            return Traced(self._course, vectors.joined([item.vector for item in items]), 1)
        if (array := np.asarray(value, float)).ndim > 1:
            raise BridgeError("the parameters meet an array of two dimensions")
        return Traced(self._course, Vector.of_numbers(array), array.ndim)

    def _mapped(self, function: Callable[..., Node], *values: Any) -> Traced:
        operands = [self.lifted(value) for value in values]
        np.broadcast_shapes(*(operand.shape for operand in operands))
        vector = elementwise(function, *(operand.vector for operand in operands))
        return Traced(self._course, vector, max(operand.ndim for operand in operands))

    def _scalar(self, node: Node) -> Traced:
        return Traced(self._course, Vector.of_cells([node]), 0)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name, target = ufunc.__name__.removeprefix("_"), options.pop("out", [None])[0]
        function = _NUMERIC.get(name) or _LOGICAL.get(name)
        if method != "__call__" or options or not (target is None or isinstance(target, Traced)):
            raise BridgeError(f"this use of {name} has no translation")
        if function is None and name != "matmul":
            raise BridgeError(f"{name} has no translation")
        result = self._mapped(function, *inputs) if function else self._product(*inputs)
        if target is not None and target.ndim:
            target.vector = result.vector
            return target
        return result

    def _product(self, left: Any, right: Any) -> Traced:
        if not isinstance(left, Traced) and np.ndim(left) == 2:
            matrix, other = np.asarray(left, float), self.lifted(right)
        elif not isinstance(right, Traced) and np.ndim(right) == 2:
            matrix, other = np.asarray(right, float).T, self.lifted(left)
        else:
            return self._mapped(operator.mul, left, right).sum()
        if other.shape != matrix.shape[1:]:
            raise BridgeError("the shapes in a product do not fit")
        return Traced(self._course, vectors.product(matrix, other.vector), 1)

    def __array_function__(self, function: Any, _: Any, args: Any, options: dict[str, Any]) -> Any:
        name = function.__name__
        own: dict[str, Callable[..., Any]] = {
            "dot": self._product,
            "where": lambda *x: self._mapped(select, *x),
            "clip": lambda *x: self._mapped(lambda v, a, b: smaller(larger(v, a), b), *x),
            "concatenate": lambda parts: Traced(
                self._course, vectors.joined([self.lifted(part).vector for part in parts]), 1
            ),
            "diff": lambda x: x[1:] - x[:-1],
            **{key: operator.attrgetter(key) for key in ("ndim", "shape", "size")},
        }
        if (
            name in ("sum", "mean", "prod", "any", "all", "max", "min")
            and len(args) == 1
            and not options
        ):
            return getattr(self.lifted(args[0]), name)()
        if name not in own or options:
            raise BridgeError(f"numpy.{name} has no translation")
        return own[name](*args)

    def sum(self) -> Traced:
        return self._scalar(self.vector.total())

    def mean(self) -> Traced:
        return self._scalar(self.vector.total() / self.size)

    def prod(self) -> Traced:
        return self._scalar(self.vector.fold(operator.mul))

    def max(self) -> Traced:
        return self._scalar(self.vector.fold(larger))

    def min(self) -> Traced:
        return self._scalar(self.vector.fold(smaller))

    def any(self) -> Traced:
        return self._scalar(
            reduce(operator.or_, self.vector.cells, constant(0))
            if self.vector.parts
            else self._mapped(lambda x: select(x, 1.0, 0.0), self).vector.total() > 0
        )

    def all(self) -> Traced:
        return self._scalar(equal(self._mapped(_LOGICAL["invert"], self).any().vector.cell(0), 0.0))

    def dot(self, other: Any) -> Traced:
        return self._product(self, other)

    def copy(self) -> Traced:
        return Traced(self._course, self.vector, self.ndim, self._names)

    def __getitem__(self, key: Any) -> Traced:
        key = self._names.index(key) if isinstance(key, str) else key
        places = np.arange(self.size).reshape(self.shape)[key]
        if places.ndim > 1:
            raise BridgeError("an array of parameters has two dimensions")
        return Traced(self._course, self.vector.take(places.ravel()), places.ndim)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Traced]:
        return (self[place] for place in range(len(self)))

    def __bool__(self) -> bool:
        if self.size != 1:
            raise BridgeError("a condition has several elements")
        test = self.vector.cell(0)
        return bool(test.value) if test.is_known else self._course.choose(test)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise BridgeError("it needs the parameters as plain numbers, as scipy.stats and math do")

    __float__ = __int__ = __index__ = __array__

"""An evaluator that is a Python function."""

import inspect
import runpy
import traceback
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError, Code
from bridge.evaluators.contract import Contract
from bridge.evaluators.programs import Evaluated, Program, Translation, outputs_of
from bridge.evaluators.python.tracing import Course, Traced, over_all_courses
from bridge.evaluators.vectors import Vector
from bridge.graph.nodes import Node


class _Named(np.ndarray[Any, Any]):
    """The parameter vector, which may be indexed by name as well."""

    names: Sequence[str]

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[self.names.index(key) if isinstance(key, str) else key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)


def function_in(path: Path, name: str) -> Callable[..., Any]:
    try:
        found = runpy.run_path(str(path)).get(name)
    except Exception as error:
        raise BridgeError(f"{path} failed as it was loaded: {_described(error, path)}") from error
    if not callable(found):
        raise BridgeError(f"{path} defines no function {name}.", Code.NOT_FOUND)
    function: Callable[..., Any] = found
    return function


def _described(error: Exception, file: Path | str) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
    place = f"line {frames[-1].lineno} ({frames[-1].line}): " if frames and frames[-1].line else ""
    kind = "" if isinstance(error, BridgeError) else f"{type(error).__name__}: "
    return f"{place}{kind}{error}"


class PythonProgram(Program):
    language = "Python"

    def __init__(self, contract: Contract, function: Callable[..., Any], frame: Any = None) -> None:
        """`frame` is the caller's own DataFrame, if the data came from one."""
        super().__init__(contract)
        self._function, self._errors = function, dict[bytes, Exception]()
        self._file = getattr(getattr(function, "__code__", None), "co_filename", "")
        self._names = [parameter.name for parameter in contract.scalars]
        self._size: int | None = None
        formals = inspect.signature(function).parameters.values()
        needed = [f.name for f in formals if f.default is f.empty and f.kind < f.VAR_POSITIONAL]
        count = len(contract.equations) + len(contract.scalars) if contract.has_outcomes else 1
        wanted = [f.name for f in formals if f.name == "data" and f.default is f.empty] or needed[
            count:
        ]
        self._extra = {wanted[0]: self._rows(frame)} if len(wanted) == 1 else {}

    def _rows(self, frame: Any) -> Any:
        import pandas as pd

        scope = self.contract.declared.sample.scope
        if frame is not None:
            return frame.iloc[scope.rows]
        columns = {}
        for name, column in scope.variables.data.columns.items():
            values = pd.Series(
                np.asarray(column.values, float)[scope.rows] if not column.problem else []
            )
            columns[name] = values.map(column.labels) if column.is_text else values
        return pd.DataFrame(columns)

    def _call(self, vector: Any, predictors: list[Any]) -> Any:
        given = [*predictors, *vector] if self.contract.has_outcomes else [vector]
        return self._function(*given, **self._extra)

    def translate(self) -> Translation:
        contract, parameters = self.contract, self.contract.declared.parameters
        rows = contract.declared.sample.scope.axis

        def run(course: Course) -> Node:
            cells = [parameters.scalar(parameter) for parameter in contract.scalars]
            vector = Traced(course, Vector.of_cells(cells), 1, self._names)
            forms = [parameters.predictors[equation] for equation in contract.equations]
            whole = [Vector.of_node(x) if x.axis else Vector(rows.size, x) for x in forms]
            result = self._call(vector, [Traced(course, x, 1) for x in whole])
            return vector.lifted(result).vector.total()

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                outputs = outputs_of(over_all_courses(run), contract.statement.negate)
                return Translation(outputs, outputs)
        except Exception as error:
            raise BridgeError(_described(error, self._file)) from None

    def evaluate(self, values: Floats) -> Evaluated:
        designs, places = self.contract.designs, self.contract.scalar_positions
        totals, failed = np.full(len(values), np.nan), np.zeros(len(values), bool)
        self.evaluations, self.round_trips = self.evaluations + len(values), self.round_trips + 1
        for number, point in enumerate(values):
            vector = point[places].view(_Named)
            vector.names = self._names
            try:
                result = self._call(vector, [matrix @ point[own] for matrix, own in designs])
                totals[number] = self._total(result)
            except Exception as error:
                failed[number], self._errors[point.tobytes()] = True, error
        return Evaluated(totals, np.zeros(len(values)), np.zeros(len(values)), failed)

    def _total(self, result: Any) -> float:
        array = np.asarray(result)
        self._size = self._size or array.size
        allowed = (1, self.contract.rows if self.contract.has_outcomes else self._size)
        if array.dtype.kind not in "fiu" or array.size not in allowed or not array.size:
            raise BridgeError(
                f"it returned {repr(result)[:200]}, not a total or a value for each row"
            )
        total = -float(array.sum()) if self.contract.statement.negate else float(array.sum())
        if total == np.inf:
            raise BridgeError("it returned an infinitely high density")
        return total

    def failure(self, point: Floats) -> BridgeError:
        cause = self._errors[point.tobytes()]
        error = BridgeError(
            f"Evaluator {self.name} failed at {self.shown(point)}: {_described(cause, self._file)}"
        )
        error.__cause__ = cause
        return error

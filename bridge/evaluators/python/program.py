"""An evaluator that is a Python function."""

import copy
import inspect
import re
import sys
import threading
import traceback
import types
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError, Code
from bridge.evaluators.alignment import Trial, check_alignment
from bridge.evaluators.calling import Calling, OwnFunction, describe_fixed
from bridge.evaluators.contract import Contract
from bridge.evaluators.programs import (
    Evaluated,
    Program,
    Translation,
    in_pieces,
    outputs_of,
    seeds_for,
)
from bridge.evaluators.python.arguments import bound_arguments, numeric_defaults, parameter_blocks
from bridge.evaluators.python.rearranging import Rearranger, take_rows
from bridge.evaluators.python.tracing import Course, Traced, over_all_courses
from bridge.evaluators.vectors import Vector
from bridge.formats.encodings import decode_text
from bridge.graph.nodes import Node
from bridge.sampling.remote import Shipment

_GLOBAL_GENERATOR = threading.RLock()
_FIRST_RANDOM_NUMBER = np.random.RandomState(0).random()


class _Named(np.ndarray[Any, Any]):
    """The parameter vector, which may be indexed by name as well."""

    names: Sequence[str]

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[self.names.index(key) if isinstance(key, str) else key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)


def _run_file(path: Path) -> dict[str, Any]:
    """Return a script's globals. Its encoding is detected unless it declares one (PEP 263)."""
    content = path.read_bytes()
    is_declared = re.match(rb"(?:.*\n)?[ \t\f]*#.*coding[:=]", content)
    code = compile(content if is_declared else decode_text(content), str(path), "exec")
    # Dataclasses look their module up. Once it is gone, its functions are pickled whole.
    script = sys.modules["<run_path>"] = types.ModuleType("<run_path>")
    script.__file__ = str(path)
    try:
        exec(code, vars(script))
    finally:
        sys.modules.pop("<run_path>", None)
    return vars(script)


def function_in(path: Path, name: str) -> Callable[..., Any]:
    sys.path.insert(0, folder := str(path.parent.absolute()))
    try:
        found = _run_file(path).get(name)
    except Exception as error:
        raise BridgeError(f"{path} failed as it was loaded: {_described(error, path)}") from error
    finally:
        sys.path.remove(folder)
    if not callable(found):
        raise BridgeError(f"{path} defines no function {name}.", Code.NOT_FOUND)
    function: Callable[..., Any] = found
    return function


def _described(error: Exception, file: Path | str) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
    place = f"line {frames[-1].lineno} ({frames[-1].line}): " if frames and frames[-1].line else ""
    kind = "" if isinstance(error, BridgeError) else f"{type(error).__name__}: "
    return f"{place}{kind}{error}"


@contextmanager
def _own_random_numbers(seed: int) -> Iterator[None]:
    """For a function that uses NumPy's global generator, which is left as it was."""
    with _GLOBAL_GENERATOR:
        before = np.random.get_state()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(before)  # noqa: NPY002


class BoundFunction:
    """`frame` is the caller's own DataFrame, if the data came from one."""

    def __init__(
        self,
        function: Callable[..., Any],
        frame: Any,
        arguments: Mapping[str, Any],
        calling: Calling,
    ) -> None:
        self.blocks = blocks = parameter_blocks(calling, function, arguments)
        self._keywords, self._extra = bound_arguments(calling, function, frame, arguments, blocks)
        self._arguments = arguments
        self._function = function
        self._designs, self._names, self._places, self._by_predictors, _ = calling

    def call(self, vector: Any, predictors: list[Any]) -> Any:
        given = [*predictors, *vector] if self._by_predictors else [vector]
        if self.blocks:
            given = [vector[indices] for indices in self.blocks.values()]
        if not self._keywords:
            return self._function(*given, **self._extra)
        return self._function(**dict(zip(self._keywords, given, strict=True)), **self._extra)

    def at(self, point: Floats) -> Any:
        vector = point[self._places].view(_Named)
        vector.names = self._names
        return self.call(vector, [design.at(point) for design in self._designs])

    def run_trial(self, trial: Trial) -> tuple[float, list[str]]:
        rearranger, bound = Rearranger(trial), copy.copy(self)
        bound._function = rearranger.copy(self._function, "the function")
        bound._extra = {
            name: rearranger.copy(value, name)
            if name in self._arguments
            else take_rows(value, trial.order)
            for name, value in self._extra.items()
        }
        with warnings.catch_warnings(action="ignore"), _own_random_numbers(0):
            try:
                total = float(
                    np.sum(np.asarray(bound.call(trial.point[self._places], trial.predictors)))
                )
            except Exception:  # A function that picks rows by number may fail on fewer of them.
                total = np.nan
        return total, list(rearranger.names)

    def by_row(self, points: Floats, seed: int) -> Floats:
        with _own_random_numbers(seed):
            return np.array([np.asarray(self.at(point), float).ravel() for point in points])


def as_simulator(function: Callable[..., Any], arguments: Mapping[str, Any]) -> OwnFunction:
    """It is given the evaluator's further arguments that it names, and `rng` if it names that."""
    formals = inspect.signature(function).parameters

    def values(calling: Calling, points: Floats, seed: int) -> Floats:
        offered = {**arguments, "rng": np.random.default_rng(seed)}
        own = {name: value for name, value in offered.items() if name in formals}
        try:
            return BoundFunction(function, None, own, calling).by_row(points, seed)
        except Exception as error:
            raise BridgeError(
                f"The simulator failed: {_described(error, _file_of(function))}"
            ) from error

    return lambda calling: partial(values, calling)


def _file_of(function: Callable[..., Any]) -> str:
    return str(getattr(getattr(function, "__code__", None), "co_filename", ""))


class _Totals:
    """An evaluator's total at each point. It can be sent to another process."""

    def __init__(self, bound: BoundFunction, rows: int | None, negate: bool) -> None:
        self._bound, self._size, self._negate = bound, rows, negate
        self._is_random = False

    def at(self, values: Floats, is_surveying: bool) -> tuple[Floats, dict[int, Exception]]:
        """With what went wrong, by place."""
        totals, errors = np.full(len(values), np.nan), {}
        seeds = seeds_for(values, is_surveying) if self._is_random else None
        with _own_random_numbers(0) if seeds else nullcontext():
            for place, point in enumerate(values):
                if seeds:
                    np.random.seed(seeds[place])  # noqa: NPY002
                try:
                    totals[place] = self._total(self._bound.at(point))
                except Exception as error:
                    errors[place] = error
        return totals, errors

    def elsewhere(self, values: Floats, is_surveying: bool) -> tuple[Floats, list[int]]:
        totals, errors = self.at(values, is_surveying)
        return totals, list(errors)

    def here(self, values: Floats, is_surveying: bool) -> tuple[Floats, list[int]]:
        """It finds out, too, whether the function draws random numbers."""
        if not self._is_random:
            with _own_random_numbers(0):
                found = self.elsewhere(values, is_surveying)
                self._is_random = np.random.random() != _FIRST_RANDOM_NUMBER  # noqa: NPY002
            if not self._is_random:
                return found
        return self.elsewhere(values, is_surveying)

    def _total(self, result: Any) -> float:
        array = np.asarray(result)
        self._size = self._size or array.size
        is_mixture = isinstance(result, tuple) or array.squeeze().ndim > 1
        if (
            array.dtype.kind not in "fiu"
            or array.size not in (1, self._size)
            or not array.size
            or is_mixture
        ):
            raise BridgeError(
                f"it returned {repr(result)[:200]}, not a total or a value for each row"
            )
        total = -float(array.sum()) if self._negate else float(array.sum())
        if total == np.inf:
            raise BridgeError("it returned an infinitely high density")
        return total


class PythonProgram(Program):
    language, outlives_fit = "Python", True

    def __init__(
        self,
        contract: Contract,
        function: Callable[..., Any],
        frame: Any = None,
        arguments: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(contract)
        self._bound = BoundFunction(function, frame, arguments or {}, contract.calling)
        rows, self._file = contract.rows if contract.has_outcomes else None, _file_of(function)
        self._totals = _Totals(self._bound, rows, contract.statement.negate)
        self._shipment: Shipment[_Totals] | None = None
        blocks = self._bound.blocks
        if blocks and (fixed := list(numeric_defaults(function, [*blocks, *(arguments or {})]))):
            self.notes.append(describe_fixed(self.name, fixed))

    def check_rows(self, point: Floats) -> None:
        check_alignment(self.contract, point, self._bound.run_trial, can_recycle=False)

    def translate(self) -> Translation:
        contract, parameters = self.contract, self.contract.declared.parameters

        def run(course: Course) -> Node:
            cells = [parameters.scalar(parameter) for parameter in contract.scalars]
            vector = Traced(course, Vector.of_cells(cells), 1, contract.calling.scalars)
            forms = [parameters.predictors[equation] for equation in contract.equations]
            whole = [Vector.filled(x, contract.rows) for x in forms]
            result = self._bound.call(vector, [Traced(course, x, 1) for x in whole])
            return vector.lifted(result).vector.total()

        try:
            with warnings.catch_warnings(), _own_random_numbers(0):
                warnings.simplefilter("ignore")
                outputs = outputs_of(over_all_courses(run), contract.statement.negate)
                return Translation(outputs, outputs)
        except Exception as error:
            raise BridgeError(_described(error, self._file)) from None

    def by_row(self, values: Floats) -> Floats:
        try:
            return self._bound.by_row(values, 0) * (-1 if self.contract.statement.negate else 1)
        except Exception as error:
            cause = _described(error, self._file)
            raise BridgeError(f"Evaluator {self.name} failed: {cause}") from error

    def evaluate(self, values: Floats) -> Evaluated:
        self.evaluations, self.round_trips = self.evaluations + len(values), self.round_trips + 1
        if self._shipment and len(values) > 1:
            tasks = [(*own, self.is_surveying) for own in in_pieces(values)]
            found = self._shipment.map(_Totals.elsewhere, tasks)
        else:
            found = [self._totals.here(values, self.is_surveying)]
        totals = np.concatenate([own for own, _ in found])
        failed = np.concatenate([np.isin(np.arange(len(own)), places) for own, places in found])
        return Evaluated(totals, np.zeros(len(values)), np.zeros(len(values)), failed)

    def spread(self, points: Floats, executor: Executor | None) -> None:
        if executor and not self._shipment:
            expected, self._shipment = self.evaluate(points), Shipment(executor, self._totals)
            if not np.allclose(self.evaluate(points).value, expected.value, 1e-9, equal_nan=True):
                raise BridgeError(
                    f"Evaluator {self.name} fails or gives other values on the executor's workers. "
                    "They may lack a file or a package that it needs."
                )

    def failure(self, point: Floats) -> BridgeError:
        """It is called again, here."""
        errors = self._totals.at(point[None], self.is_surveying)[1]
        cause = errors.get(0) or BridgeError("it did not fail when it was called there again")
        error = BridgeError(
            f"Evaluator {self.name} failed at {self.shown(point)}: {_described(cause, self._file)}"
        )
        error.__cause__ = cause
        return error

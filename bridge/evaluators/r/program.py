"""An evaluator that is an R function, in the user's own R session or in one of ours."""

from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.evaluators.alignment import Trial, check_alignment
from bridge.evaluators.calling import Calling, Predictor, describe_fixed
from bridge.evaluators.contract import Contract
from bridge.evaluators.programs import (
    Evaluated,
    Program,
    RefusalError,
    Translation,
    in_pieces,
    outputs_of,
)
from bridge.evaluators.r.copies import Copy, evaluated
from bridge.evaluators.r.questions import Ask, Untranslated
from bridge.evaluators.r.session import OwnSession
from bridge.evaluators.r.translate import KNOWN_FUNCTIONS, Translator
from bridge.evaluators.r.values import Frame, Members, Numbers, Value, numbers, scalar
from bridge.evaluators.vectors import Vector
from bridge.formats.r_objects import RVector, plain
from bridge.formats.rds import to_r_frame
from bridge.graph.nodes import Node, constant
from bridge.graph.ops import select
from bridge.model.domains import require
from bridge.sampling.remote import Shipment


def _design_for_r(design: Predictor) -> dict[str, Any]:
    effects = [
        {
            "places": places + 1,
            "values": values,
            "loading": None if loading is None else loading + 1,
        }
        for places, values, loading in design.effects
    ]
    return {"matrix": design.matrix, "places": np.array(design.places) + 1, "effects": effects}


def setup_of(calling: Calling, negate: bool) -> dict[str, Any]:
    return {
        "by_predictors": calling.by_predictors,
        "designs": list(map(_design_for_r, calling.designs)),
        "places": np.array(calling.places) + 1,
        "names": calling.scalars,
        "rows": calling.scope.rows + 1,
        "negate": negate,
        "known": KNOWN_FUNCTIONS,
    }


def rows_from(ask: Ask, points: Floats, seed: int) -> Floats:
    """What the prepared function returns, as [point, row]."""
    values = np.asarray(ask("rows", {"points": points.T, "seed": seed}).values)
    if values.size % len(points):
        raise BridgeError("The function does not always return as many values.")
    return values.reshape(len(points), -1)


def _require_unchanged(parm: Value, cells: list[Node]) -> Node:
    """Reject the points at which a function in LaplacesDemon's style hands back others."""

    def is_kept(returned: Node, given: Node) -> Node:
        if returned.op == "select":
            test, *branches = returned.inputs
            return select(test, *(is_kept(branch, given) for branch in branches))
        if returned.op == "abs" and returned.inputs[0] is given:
            return given >= 0
        if returned is not given and not returned.is_known:
            raise BridgeError("it returns a changed parm")
        return constant(returned is given)

    returned = numbers(parm).vector.cells
    if len(returned) != len(cells) or any(cell.is_known for cell in returned):
        raise BridgeError("it returns a changed parm")
    return sum(map(require, map(is_kept, returned, cells)), constant(0))


class RProgram(Program):
    language = "R"

    def __init__(
        self, contract: Contract, ask: Ask, own: OwnSession | None = None, cores: int = 1
    ) -> None:
        """With its `own` session, the data are ours to send. The user's session has them."""
        super().__init__(contract)
        self._ask, self._cores, self._own, self._helpers = ask, cores, own, list[Copy]()
        self._shipment: Shipment[Copy] | None = None
        scope = contract.declared.sample.scope
        self._setup = setup_of(contract.calling, contract.statement.negate)
        data = (
            to_r_frame(scope.variables.data, scope.rows)
            if own and scope.variables.data.columns
            else None
        )
        self._about = ask("prepare", self._setup | {"data": data}).members()
        if fixed := self._about["fixed"] and self._about["fixed"].values:
            self.notes.append(describe_fixed(self.name, fixed))

    def translate(self) -> Translation:
        contract, parameters = self.contract, self.contract.declared.parameters
        translator = Translator(self._ask)
        cells = [parameters.scalar(parameter) for parameter in contract.scalars]
        given: list[Value] = [Numbers(Vector.of_cells(cells), tuple(self._about["names"].values))]
        keywords = [""]
        if contract.has_outcomes:
            keywords = [""] * len(contract.equations) + self._about["keywords"].values
            forms = [parameters.predictors[equation] for equation in contract.equations]
            whole = [Vector.filled(x, contract.rows) for x in forms]
            given = [*map(Numbers, whole), *map(scalar, cells)]
        elif (blocks := self._about["blocks"]).values:
            keywords, whole_vector = blocks.strings("names"), Vector.of_cells(cells)
            shapes = [numbers(translator.r.described(block)) for block in blocks.values]
            given = [
                Numbers(whole_vector.take(x.vector.numbers.astype(np.int64) - 1), x.names, x.dim)
                for x in shapes
            ]
        extra = self._about["arguments"]
        names = extra.strings("names") or [""] * len(extra.values)
        arguments = list(zip(keywords, given, strict=True))
        arguments += zip(names, map(translator.r.described, extra.values), strict=True)

        function = translator.r.described(self._about["function"])

        def outputs() -> list[Node]:
            result = translator.apply(function, arguments, Frame(0, frozenset()))
            if isinstance(result, Members) and "LP" in result.names:
                members = dict(zip(result.names, result.items, strict=True))
                result = members["LP"]
                if members.get("parm") is not None:
                    if contract.has_outcomes:
                        raise BridgeError("it returns parm")
                    total = numbers(result).vector.total()
                    result = scalar(total + _require_unchanged(members["parm"], cells))
            return outputs_of(numbers(result).vector.total(), contract.statement.negate)

        try:
            literal, translator.is_strict = outputs(), True
            return Translation(literal, outputs() if translator.leaves_out_rows else literal)
        except Untranslated as error:
            reason = f"{plain(self._ask('deparse', {'code': error.about}))}: {error}"
            if error.is_fault:
                raise RefusalError(f"In evaluator {self.name}, {reason}.") from None
            raise BridgeError(reason) from None
        except RecursionError:
            raise BridgeError("it is nested too deeply") from None

    def evaluate(self, values: Floats) -> Evaluated:
        self.evaluations, self.round_trips = self.evaluations + len(values), self.round_trips + 1
        if self._shipment and len(values) > 1:
            tasks = [(*own, self.is_surveying) for own in in_pieces(values)]
            replies = self._shipment.map(Copy.evaluated, tasks)
        elif self._helpers and len(values) >= len(self._helpers):
            parts, count = np.array_split(values, len(self._helpers)), len(self._helpers)
            with ThreadPoolExecutor(count) as pool:
                replies = list(
                    pool.map(Copy.evaluated, self._helpers, parts, [self.is_surveying] * count)
                )
        else:
            replies = [evaluated(self._ask, values, self.is_surveying)]
        # A warning such as "NaNs produced" beside a finite total shows that na.rm dropped rows.
        totals, whole = np.concatenate([found for found, _ in replies], axis=1)
        failed = np.array([text is not None for _, texts in replies for text in texts])
        return Evaluated(totals, np.zeros(len(values)), whole, failed)

    def check_rows(self, point: Floats) -> None:
        check_alignment(self.contract, point, self._run_trial, can_recycle=True)

    def _run_trial(self, trial: Trial) -> tuple[float, list[str]]:
        indices = {key: getattr(trial, key) + 1 for key in ("rows", "order", "taken", "altered")}
        predictors = RVector("list", trial.predictors)
        reply = self._ask("trial", trial._asdict() | indices | {"predictors": predictors}).members()
        return float(reply["total"].values[0]), list(reply["names"].values)

    def by_row(self, values: Floats) -> Floats:
        return rows_from(self._ask, values, 1)

    def failure(self, point: Floats) -> BridgeError:
        """It is called again, here."""
        (reason,) = evaluated(self._ask, point[None], self.is_surveying)[1]
        reason = reason or "it did not fail when it was called there again"
        return BridgeError(f"Evaluator {self.name} failed at {self.shown(point)}: {reason}")

    def spread(self, points: Floats, executor: Executor | None) -> None:
        """Copies of the function go to other R processes, which must first agree with this one."""
        if (self._cores < 2 and not executor) or self._helpers or self._shipment:
            return
        bundle: dict[str, Any] = plain(self._ask("bundle", {}))
        given = Path(bundle["file"]).read_bytes(), bundle["libraries"], bundle["home"], self._setup
        expected = evaluated(self._ask, points, False)[0][0]
        try:
            if executor:
                self._shipment = Shipment(executor, Copy(*given))
                replies = self._shipment.map(Copy.evaluated, [(points, False)])
            else:
                self._helpers = [Copy(*given) for _ in range(self._cores)]
                replies = [helper.evaluated(points, False) for helper in self._helpers]
            for found, messages in replies:
                if not np.allclose(found[0], expected, 1e-12, 0, equal_nan=True):
                    raise BridgeError(next(filter(None, messages), "its values differ"))
        except BridgeError as error:
            failure = f"In another R process, {self.name} fails: {error}"
            if executor:
                raise BridgeError(failure) from None
            self.close()
            self._cores = 1
            self.notes.append(f"Only one core was used. {failure}")

    def close(self) -> None:
        while self._helpers:
            self._helpers.pop().close()
        if self._own:
            self._own.close()

"""An evaluator that is an R function, in the user's own R session or in one of ours."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError
from bridge.evaluators.calling import Calling
from bridge.evaluators.contract import Contract
from bridge.evaluators.programs import Evaluated, Program, RefusalError, Translation, outputs_of
from bridge.evaluators.r.questions import Ask, Untranslated
from bridge.evaluators.r.session import OwnSession
from bridge.evaluators.r.translate import KNOWN_FUNCTIONS, Translator
from bridge.evaluators.r.values import Frame, Members, Numbers, Value, numbers, scalar
from bridge.evaluators.vectors import Vector
from bridge.formats.r_objects import plain
from bridge.formats.rds import to_r_frame
from bridge.graph.nodes import Node


def setup_of(calling: Calling, negate: bool) -> dict[str, Any]:
    return {
        "by_predictors": calling.by_predictors,
        "designs": [{"matrix": x, "places": np.array(own) + 1} for x, own in calling.designs],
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


class RProgram(Program):
    language = "R"

    def __init__(
        self, contract: Contract, ask: Ask, own: OwnSession | None = None, cores: int = 1
    ) -> None:
        """With its `own` session, the data are ours to send. The user's session has them."""
        super().__init__(contract)
        self._ask, self._cores, self._messages = ask, cores, dict[bytes, str]()
        self._own, self._helpers = own, list[OwnSession]()
        scope = contract.declared.sample.scope
        self._setup = setup_of(contract.calling, contract.statement.negate)
        data = (
            to_r_frame(scope.variables.data, scope.rows)
            if own and scope.variables.data.columns
            else None
        )
        self._about = ask("prepare", self._setup | {"data": data}).members()

    def translate(self) -> Translation:
        contract, parameters = self.contract, self.contract.declared.parameters
        translator = Translator(self._ask)
        cells = [parameters.scalar(parameter) for parameter in contract.scalars]
        given: list[Value] = [Numbers(Vector.of_cells(cells), tuple(self._about["names"].values))]
        keywords = [""]
        if contract.has_outcomes:
            keywords = [""] * len(contract.equations) + self._about["keywords"].values
            forms = [parameters.predictors[equation] for equation in contract.equations]
            whole = [Vector.of_node(x) if x.axis else Vector(contract.rows, x) for x in forms]
            given = [*map(Numbers, whole), *map(scalar, cells)]
        extra = self._about["arguments"]
        names = extra.strings("names") or [""] * len(extra.values)
        arguments = list(zip(keywords, given, strict=True))
        arguments += zip(names, map(translator.r.described, extra.values), strict=True)

        function = translator.r.described(self._about["function"])

        def outputs() -> list[Node]:
            result = translator.apply(function, arguments, Frame(0, frozenset()))
            if isinstance(result, Members) and "LP" in result.names:
                result = result.items[result.names.index("LP")]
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

    def _evaluated(self, ask: Ask, values: Floats) -> tuple[Floats, list[str | None]]:
        # A function that draws random numbers gets a stream that follows from the points alone.
        seed = zlib.crc32(values.tobytes()) >> 1
        question = {"points": values.T, "seed": seed, "is_surveying": self.is_surveying}
        reply = ask("evaluate", question).members()
        messages: list[str | None] = [None] * len(values)
        for place, text in zip(reply["failed"].values, reply["messages"].values, strict=True):
            messages[int(place) - 1] = text
        return np.array([reply["totals"].values, 1 - reply["warned"].values]), messages

    def evaluate(self, values: Floats) -> Evaluated:
        self.evaluations, self.round_trips = self.evaluations + len(values), self.round_trips + 1
        if self._helpers and len(values) >= len(self._helpers):
            asks, parts = (
                [helper.ask for helper in self._helpers],
                np.array_split(values, len(self._helpers)),
            )
            with ThreadPoolExecutor(len(asks)) as pool:
                replies = list(pool.map(self._evaluated, asks, parts))
        else:
            replies = [self._evaluated(self._ask, values)]
        messages = [text for _, texts in replies for text in texts]
        self._messages |= {
            p.tobytes(): text for p, text in zip(values, messages, strict=True) if text is not None
        }
        # A warning such as "NaNs produced" beside a finite total shows that na.rm dropped rows.
        totals, whole = np.concatenate([found for found, _ in replies], axis=1)
        failed = np.array([text is not None for text in messages])
        return Evaluated(totals, np.zeros(len(values)), whole, failed)

    def by_row(self, values: Floats) -> Floats:
        return rows_from(self._ask, values, 1)

    def failure(self, point: Floats) -> BridgeError:
        reason = self._messages[point.tobytes()]
        return BridgeError(f"Evaluator {self.name} failed at {self.shown(point)}: {reason}")

    def spread(self, points: Floats) -> None:
        """Copies of the function go to other R processes, which must first agree with this one."""
        if self._cores < 2 or self._helpers:
            return
        bundle: dict[str, Any] = plain(self._ask("bundle", {}))
        try:
            for _ in range(self._cores):
                self._helpers.append(OwnSession(bundle["home"]))
            expected = self._evaluated(self._ask, points)[0][0]
            for helper in self._helpers:
                helper.ask("load", {"bundle": bundle["file"]})
                helper.ask("prepare", self._setup)
                found, messages = self._evaluated(helper.ask, points)
                if not np.allclose(found[0], expected, 1e-12, 0, equal_nan=True):
                    raise BridgeError(next(filter(None, messages), "its values differ"))
        except BridgeError as error:
            self.close()
            self._cores = 1
            self.notes.append(
                f"Only one core was used. In another R process, {self.name} fails: {error}"
            )

    def close(self) -> None:
        while self._helpers:
            self._helpers.pop().close()
        if self._own:
            self._own.close()

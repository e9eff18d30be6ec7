"""Turn an evaluator into a graph, by running it once on nodes in place of numbers."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import numpy as np

from bridge import limits
from bridge.errors import BridgeError, Code
from bridge.evaluators.contract import Contract
from bridge.evaluators.host import Host
from bridge.evaluators.programs import MOST_SUMS, Program, RefusalError, Translation
from bridge.evaluators.stata import columns, statements
from bridge.evaluators.stata.interpreter import Interpreter
from bridge.evaluators.stata.memory import Generated, Value
from bridge.evaluators.stata.reader import Line
from bridge.evaluators.stata.totals import Total
from bridge.formats.dataset import Dataset
from bridge.graph import nodes, ops
from bridge.graph.nodes import Node, constant, data
from bridge.graph.sums import restrict, sum_rows
from bridge.model.expressions import Matrix

STYLES = ("total", "rows", "made")


class StataProgram(Program):
    """Where there is no Stata, it can only be translated."""

    language, is_callable = "Stata", False

    def __init__(self, contract: Contract, host: Host) -> None:
        super().__init__(contract)
        self._host, statement = host, contract.statement
        self.styles = STYLES[:1] if statement.only_total else STYLES
        self.style = "total" if statement.only_total else None
        if statement.negate or not contract.has_outcomes:
            raise BridgeError(
                f"Evaluator {self.name} is taken for a Stata program, which needs an outcome and "
                "takes no negate. For a function in R or Python, add source(FILE)."
            )

    def translate(self) -> Translation:
        """It sets its first argument either as a scalar, or row by row as a variable."""
        if (program := self._host.program(self.name)) is None:
            raise RefusalError(
                f"Program {self.name} not found. Define it first, or put it in {self.name}.ado.",
                Code.NOT_FOUND,
            )
        failures = []
        for style in self.styles:
            translator = _Translator(self.contract, self._host)
            try:
                translation = translator.translate(program, style)
            except RefusalError:
                raise
            except BridgeError as error:
                failures.append((translator.statements_run, error))
            else:
                self.style = style
                return translation
        worst = max(failures, key=lambda failure: failure[0])[1]
        raise BridgeError(f"{worst}{self._too_few_arguments(program)}", worst.code)

    def _too_few_arguments(self, program: Line) -> str:
        names = next(
            (x.text.split()[1:] for x in program.body or () if x.text.startswith("args ")), []
        )
        passed = 1 + len(self.contract.equations) + len(self.contract.scalars)
        if len(names) <= passed + self.contract.statement.gives_posterior:
            return ""
        return (
            f" Its args names {len(names)} things, but only {passed} are passed: see parameters()."
        )


def _drop(stata: Interpreter, text: str) -> None:
    names = stata.variable_list(text)
    if set(names) & set(stata.data.columns):
        raise BridgeError("It changes the data.")
    stata.drop_variables(names)


class _Translator(Interpreter):
    commands: ClassVar[dict[str, Callable[..., None]]] = {
        **statements.COMMANDS,
        **columns.COMMANDS,
        "drop": _drop,
        "DIsplay": lambda stata, text: None,
    }

    def __init__(self, contract: Contract, host: Host) -> None:
        super().__init__(host)
        self._contract, self._totals = contract, list[Total]()
        self._reads_weight = False
        self._read_outside: set[tuple[str, str]] = set()

    @property
    def data(self) -> Dataset:
        return self._contract.declared.parameters.variables.data

    def assign(self, name: str, variable: Generated) -> None:
        if name in self.data.columns:
            raise BridgeError("It changes the data.")
        super().assign(name, variable)

    def summarise(self, value: Node, chosen: Node, weight: Node) -> dict[str, Value | None]:
        self._totals.append(Total(value, chosen, weight, self.scope.axis))
        return self._totals[-1].returned()

    def running_sum(self, value: Node, chosen: Node) -> Node:
        self.last_of[mark := Node("pending", (), self.scope.axis)] = self.summarise(
            value, chosen, constant(1)
        )["sum"]
        return mark

    def other_command(self, name: str, rest: str) -> None:
        program = self.host.called(name, self.line) if name.isidentifier() else None
        if program is None:
            raise BridgeError(f"Command {name} has no translation.")
        line = self.line
        try:
            self.call(program, rest)
        except BridgeError as error:
            if error.code or line.file == program.file:
                raise
            raise BridgeError(f"It calls {error}") from None

    def outer_value(self, name: str) -> Value | None:
        super().outer_value(name)
        if (value := self.host.scalar(name) if name.isidentifier() else None) is None:
            return None
        self._read_outside.add(("scalars", name))
        return constant(value)

    def matrix(self, name: str) -> Matrix:
        outside = name.isidentifier() and name not in self.memory.matrices
        if (values := self.host.matrix(name) if outside else None) is None:
            return super().matrix(name)
        self._read_outside.add(("matrices", name))
        return Matrix.of(values)

    def shared_macro(self, name: str) -> str:
        self._reads_weight |= name == "MH_w"
        if name in self.memory.macros or name.startswith("MH_"):
            return super().shared_macro(name)
        self._read_outside.add(("macros", name))
        return self.host.macro(name)

    def check_effort(self) -> None:
        limit = limits.TRANSLATED_STATEMENTS
        limits.refuse_past(limit, self.statements_run, "statements once its loops are unrolled")

    def translate(self, program: Line, style: str) -> Translation:
        result, prior = self.temporary_name(), self.temporary_name()
        self.memory.scalars[prior] = constant(0)
        if style == "rows":
            self.assign(result, Generated(constant(math.nan), "double"))
        elif style == "total":
            self.memory.scalars[result] = constant(math.nan)
        separate = style != "total" and self._contract.statement.gives_posterior
        self.call(program, " ".join([result, *[prior] * separate, *self._arguments()]))
        for kind, name in sorted(self._read_outside):
            if name in vars(self.memory)[kind]:
                raise BridgeError(f"It keeps {name} from one call to the next.")
        if (result in self.memory.variables) == (style == "total"):
            raise BridgeError(f"{program.program_name} never sets its first argument to a number.")
        if style == "total" and self._contract.declared.sample.weight and not self._reads_weight:
            raise RefusalError(
                f"{program.program_name} never reads $MH_w, so the weights would be ignored."
            )
        outputs = [self._total_of(result), self.number(f"scalar({prior})")]
        if outputs[0].is_known and np.isnan(outputs[0].value):
            raise BridgeError(f"{program.program_name} never sets its first argument to a number.")
        summed = [total.by_row for total in self._totals]
        summed += [self.rows(result)] if result in self.memory.variables else []
        sample = self._contract.declared.sample.scope
        own = [
            restrict(x, self.scope.axis, sample.rows, sample.axis)
            for x in summed[-MOST_SUMS:]
            if x.axis
        ]
        return replace(self._settled(outputs), summed=own)

    def _total_of(self, result: str) -> Node:
        if result not in self.memory.variables:
            return self.number(result)
        value = ops.select(self.rows(self.shared_macro("MH_touse")), self.rows(result), 0.0)
        weight = self._contract.declared.sample.weight
        return sum_rows(value, self.scope.axis, weight and self._on_all_rows(weight, 0.0))

    def _settled(self, outputs: list[Node]) -> Translation:
        literal = strict = outputs
        for total in reversed(self._totals):
            if not total.is_read_by(literal):
                continue
            same = strict == literal
            strict = total.strictly(strict)
            if total.is_guarded(literal):
                literal = strict if same else total.strictly(literal)
            else:
                literal = total.literally(literal)
        if any(node.op == "pending" for node in nodes.ordered(literal)):
            raise BridgeError(
                "Of a running sum() that depends on a parameter, only [_N] is translated."
            )
        return Translation(literal, strict)

    def _arguments(self) -> list[str]:
        """Set up all that bayesmh provides, and return the names that it passes."""
        contract, shared = self._contract, self.memory.macros
        sample, parameters = contract.declared.sample, contract.declared.parameters
        shared |= contract.macros
        used = self._on_all_rows(constant(1), 0.0)
        shared["MH_touse"] = self._variable(used)
        if sample.weight:
            shared["MH_w"] = self._variable(self._on_all_rows(sample.weight, math.nan))
        arguments = []
        for equation in contract.equations:
            predictor = ops.select(used, self._widened(parameters.predictors[equation]), math.nan)
            arguments.append(self._variable(predictor))
            shared |= dict.fromkeys(contract.predictor_macros(equation), arguments[-1])
        for parameter in contract.scalars:
            arguments.append(self.temporary_name())
            self.memory.scalars[arguments[-1]] = parameters.scalar(parameter)
        for macro, members in (("MH_b", contract.coefficients), ("MH_p", contract.scalars)):
            if members:
                shared[macro] = name = self.temporary_name()
                row = [parameters.scalar(parameter) for parameter in members]
                self.memory.matrices[name] = Matrix([row], list(map(str, members)))
        return arguments

    def _variable(self, value: Node) -> str:
        self.assign(name := self.temporary_name(), Generated(value, "double"))
        return name

    def _on_all_rows(self, value: Node, outside: float) -> Node:
        """A program sees the whole dataset, not just the estimation sample."""
        values = np.full(self.data.row_count, outside)
        values[self._contract.declared.sample.scope.rows] = value.value
        return data(values, self.scope.axis)

    def _widened(self, predictor: Node) -> Node:
        if predictor.axis is None:
            return predictor
        # Rows outside the sample borrow the first one's values, which are never used.
        places = self._on_all_rows(data(np.arange(predictor.axis.size), predictor.axis), 0.0).value
        return restrict(predictor, predictor.axis, places.astype(np.int64), self.scope.axis)

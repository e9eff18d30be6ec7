"""Run a Bayesian do-file where there is no Stata. It is no clone: all else stops the run."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from bridge.arrays import Floats, Ints
from bridge.commands import session
from bridge.commands.ereturn import Returned, r_matrices, returned
from bridge.commands.saving import SaveError
from bridge.errors import BridgeError, Code
from bridge.evaluators.host import Host
from bridge.evaluators.stata import columns, statements
from bridge.evaluators.stata.interpreter import Interpreter, Jump
from bridge.evaluators.stata.memory import Generated, Value
from bridge.evaluators.stata.reader import Line, read_file
from bridge.evaluators.stata.scope import ProgramScope
from bridge.formats.dataset import Column, Dataset
from bridge.graph.nodes import Node, constant
from bridge.graph.nodes import data as known
from bridge.hosts import data_commands
from bridge.hosts.display import displayed
from bridge.hosts.listing import listing
from bridge.model.expressions import Matrix
from bridge.model.random import random_functions
from bridge.model.variables import Variables
from bridge.report.result import Interrupted, Result, Table
from bridge.syntax import scan
from bridge.syntax.model import Formula, Qualifiers
from bridge.threads import numerical_work

_COEFFICIENT = re.compile(r'"[^"]*"|\b_(b|se)\[([^\]]*)\]')


class _OwnHost(Host):
    """The do-file's scalars, matrices, globals and programs, as commands see them."""

    owner: DoFile

    def scalar(self, name: str) -> float | None:
        value = self.owner.stored(name)
        return float(value.value) if isinstance(value, Node) and value.axis is None else None

    def data_for(self, qualifiers: Qualifiers, command: str | None) -> tuple[Qualifiers, Dataset]:
        """`if` is the do-file's to work out, since it may read e(sample) and other results."""
        if condition := qualifiers.condition:
            values = np.broadcast_to(
                self.owner.rows(condition.text).value, self.owner.data.row_count
            )
            qualifiers = replace(qualifiers, condition=Formula(condition.text, values))
        return qualifiers, self.owner.data

    def matrix(self, name: str) -> Floats | None:
        try:
            return np.array([[x.value for x in row] for row in self.owner.matrix(name)])
        except BridgeError:
            return None

    def macro(self, name: str) -> str:
        return self.owner.shared_macro(name)

    def program(self, name: str) -> Line | None:
        return self.owner.programs.get(name) or super().program(name)


def _display(do: DoFile, text: str) -> None:
    do.write(displayed(do, text))


def _return(do: DoFile, text: str) -> None:
    if scan.spelt(text, ["LIst"]):
        do.show(do.r_listing())
    elif scan.spelt(scan.partition(text, ",")[0].strip(), ["LIst"]):
        raise BridgeError("The options of return list are not supported.")
    else:
        statements.return_(do, text)


def _ereturn(do: DoFile, text: str) -> None:
    if not scan.spelt(text, ["LIst"]):
        raise BridgeError(f"ereturn {text} is not supported; only ereturn list is.")
    do.show(do.e_listing())


class DoFile(Interpreter):
    """`report` hears each result of one of our commands, and `write` all other output."""

    commands: ClassVar[dict[str, Callable[..., None]]] = {
        **statements.COMMANDS,
        **columns.COMMANDS,
        "DIsplay": _display,
        "RETurn": _return,
        "ERETurn": _ereturn,
        "Use": data_commands.use,
        "import": data_commands.import_,
        "clear": data_commands.clear,
        "SEt": data_commands.set_,
        "keep": data_commands.keep,
        "drop": data_commands.drop,
    }

    def __init__(self, report: Callable[[Result], None], write: Callable[[str], None]) -> None:
        super().__init__(host := _OwnHost())
        host.owner, self._report, self._write = self, report, write
        self._session = session.Session()
        self.state = self._session.state
        self.state.host, self.state.data = host, Dataset({}, 0)
        self._returned: tuple[Result, Returned] | None = None
        self._r_matrices: dict[str, Table] = {}

    def run_file(self, path: Path, arguments: list[str]) -> None:
        path = path if path.suffix or path.is_file() else path.with_suffix(".do")
        if not path.is_file():
            raise BridgeError(f"File {path} not found.", Code.NO_FILE)
        self.host.folders.append(path.parent)
        self.frame.locals |= {str(n): x for n, x in enumerate([" ".join(arguments), *arguments])}
        try:
            with numerical_work():
                self.run(read_file(path))
        except Jump as jump:
            if str(jump) != "exit":
                raise BridgeError(f"{self.line}: continue stands outside a loop.") from None

    @property
    def data(self) -> Dataset:
        return self.state.dataset()

    def new_scope(self, variables: Variables, rows: Ints | None = None) -> ProgramScope:
        self.state.seeds = self.state.seeds or np.random.default_rng()
        scope = super().new_scope(variables, rows)
        scope.functions = {**scope.functions, **random_functions(self.state.seeds, scope.axis)}
        return scope

    def number(self, text: str) -> Node:
        scope, before = self.scope, self.scope.functions
        assert self.state.seeds is not None
        if re.search(r"\br[a-z]\w*\(", text):
            scope.functions = {**before, **random_functions(self.state.seeds, None)}
        try:
            return super().number(text)
        finally:
            scope.functions = before

    def assign(self, name: str, variable: Generated) -> None:
        values = np.array(np.broadcast_to(variable.value.value, self.data.row_count))
        before = self.data.columns.get(name, Column(values))
        column = replace(before, values=values, storage=variable.storage)
        self.state.data = replace(self.data, columns=self.data.columns | {name: column})

    def drop_variables(self, names: list[str]) -> None:
        kept = {name: c for name, c in self.data.columns.items() if name not in names}
        time = self.data.time
        lost = time is not None and bool({time.time, time.panel} & set(names))
        if len(kept) < len(self.data.columns):
            self.state.data = replace(self.data, columns=kept, time=None if lost else time)

    def write(self, text: str) -> None:
        if not self.quiet:
            self._write(text)

    def show(self, text: str) -> None:
        self.write(text and f"{text}\n")

    def macro_function(self, text: str) -> str:
        word, _, rest = text.partition(" ")
        if scan.spelt(word, ["DIsplay"]):
            return displayed(self, rest).removesuffix("\n")
        return super().macro_function(text)

    def other_command(self, name: str, rest: str) -> None:
        name = scan.spelt(name, ["ESTimates"]) or name
        if name in (*session.COMMANDS, "bridge"):
            self.forward(f"{name} {rest}")
        elif program := self.host.called(name, self.line) if name.isidentifier() else None:
            self.call(program, rest)
        else:
            hint = session.bayesian_form(name)
            raise BridgeError(f"Command {name} is not supported outside Stata.{hint}")

    def forward(self, command: str) -> None:
        try:
            result = self._session.run(command)
        except Interrupted as stop:
            self._report(stop.result)
            raise
        except BridgeError as error:
            if isinstance(error, SaveError):
                self._report(replace(error.result, text="") if self.quiet else error.result)
            # What we cannot do is not an error that Stata would have had, for capture to hide.
            ours = "not supported" in str(error) or "cannot be translated" in str(error)
            raise BridgeError(str(error), error.code or (None if ours else Code.INVALID)) from None
        self._scope = None
        if result.is_fit:
            self._r_matrices = {"table": returned(self.state.active()[0], result).table}
            self.memory.returned = {"table": "matrix"}
        elif result.raw_tables and "variables" not in result.raw_tables:
            self._r_matrices = r_matrices(result)
            self.memory.returned = {
                **{name: constant(value) for name, value in result.scalars.items()},
                **result.macros,
                **dict.fromkeys(self._r_matrices, "matrix"),
            }
        if self.quiet:
            result = replace(result, text="")
        self._report(result)

    def _e(self) -> Returned | None:
        if self.state.posted is None:
            return analysis.returned if (analysis := self.state.active_analysis()) else None
        if self._returned is None or self._returned[0] is not self.state.posted:
            self._returned = self.state.posted, returned(*self.state.active())
        return self._returned[1]

    def r_listing(self) -> str:
        held = self.memory.returned
        matrices = {name: x for name, x in self._r_matrices.items() if held.get(name) == "matrix"}
        scalars = {name: float(x.value) for name, x in held.items() if isinstance(x, Node)}
        macros = {
            name: x for name, x in held.items() if isinstance(x, str) and name not in matrices
        }
        return listing("r", scalars, macros, matrices)

    def e_listing(self) -> str:
        if (e := self._e()) is None:
            return ""
        return listing("e", e.scalars, e.macros | self._posted_macros(), e.matrices)

    def outer_value(self, name: str) -> Value | None:
        if name == "e(sample)":
            return self._estimation_sample()
        if not name.startswith("e("):
            return super().outer_value(name)
        if (e := self._e()) is None:
            return constant(math.nan)
        text = self._posted_macros().get(name[2:-1]) or e.macros.get(name[2:-1])
        return constant(e.scalars.get(name[2:-1], math.nan)) if text is None else text

    def _posted_macros(self) -> dict[str, str]:
        return self.state.posted.macros if self.state.posted else {}

    def _estimation_sample(self) -> Node:
        active = self.state.estimates or self.state.active_analysis()
        fitted = active.sample if active else None
        if fitted and fitted[0] is not self.data.row_order:
            raise BridgeError("e(sample) is not supported once the rows have changed.")
        marks = np.isin(np.arange(self.data.row_count), fitted[1] if fitted else [])
        return known(marks, self.scope.axis)

    def is_returned(self, name: str) -> bool:
        if name.startswith("r"):
            return super().is_returned(name)
        e = self._e()
        return e is not None and name[2:-1] in {
            **e.scalars,
            **self._posted_macros(),
            **e.macros,
        }

    def matrix(self, name: str) -> Matrix:
        table = None
        if name.startswith("e(") and (e := self._e()):
            table = e.matrices.get(name[2:-1])
        elif name.startswith("r(") and name[2:-1] in self.memory.returned:
            table = self._r_matrices.get(name[2:-1])
        return Matrix.of(table.values, table.columns) if table else super().matrix(name)

    def local(self, inside: str) -> str:
        return super().local(self._with_coefficients(inside))

    def expand(self, text: str) -> str:
        return self._with_coefficients(super().expand(text))

    def _with_coefficients(self, text: str) -> str:
        """_b[x] and _se[y:x] are the posterior mean and standard deviation."""

        def figure(match: re.Match[str]) -> str:
            if not match[1]:
                return match[0]
            if not self.state.active_analysis():
                self.state.active()
            e, word = self._e(), match[2].strip(" /")
            assert e is not None
            row = e.matrices["mean" if match[1] == "b" else "sd"]
            number = Matrix([], row.columns).column_number(word)
            if np.isnan(number.value):
                raise BridgeError(f"{match[0]} not found.", Code.NOT_FOUND)
            return f"({float(row.values[0, int(number.value) - 1])!r})".replace("nan", ".")

        return _COEFFICIENT.sub(figure, text) if "[" in text else text

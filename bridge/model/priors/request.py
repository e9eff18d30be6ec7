"""What a multivariate prior is built from, and the registry of such priors."""

import math
from collections.abc import Callable
from typing import Any

from bridge.errors import BridgeError, counted
from bridge.graph.nodes import Node
from bridge.model.arguments import check_known
from bridge.model.covariances import check_covariance
from bridge.model.declarations import Declarations
from bridge.model.domains import REAL, Domain, require
from bridge.model.matrices import Rows, matrix_in
from bridge.model.parameters import Parameter, braced
from bridge.model.priors import Joint, Prior, positions_read
from bridge.syntax.model import Density


class Request:
    """Its arguments are taken one after another."""

    def __init__(self, written: Density, subjects: list[Parameter], declared: Declarations) -> None:
        self.written, self.subjects, self.declared = written, subjects, declared
        self.parameters, self._scope = declared.parameters, declared.sample.scope
        self.context = f"In prior({braced(subjects)}, {written})"
        if any(written.keywords):
            raise BridgeError(f"{self.context} the arguments take no names.")
        self.left = [formula.text for formula in written.arguments]
        self._requirements: list[Node] = []

    def fail(self, problem: str) -> BridgeError:
        return BridgeError(f"{self.context} {problem}.")

    def _next(self, name: str) -> Rows:
        if not self.left:
            raise self.fail(f"an argument is lacking: {name}")
        cells = matrix_in(self._scope, self.left.pop(0))
        if any(cell.axis for row in cells for cell in row):
            raise self.fail(f"{name} varies from row to row")
        return cells

    def _checked(self, node: Node, name: str, domain: Domain) -> Node:
        check_known(node, domain, f"{self.context}, {name}", self._scope)
        self._requirements.append(require(domain.holds(node)))
        return node

    def number(self, name: str, domain: Domain = REAL) -> Node:
        (node, *others), *more = self._next(name)
        if others or more:
            raise self.fail(f"{name} must be a number, not a matrix")
        return self._checked(node, name, domain)

    def size(self) -> int:
        node = self.number("the dimension")
        if not (node.is_known and node.value >= 1 and node.value == math.floor(node.value)):
            raise self.fail("the first argument must be the dimension, a whole number")
        return int(node.value)

    def vector(self, name: str, size: int, later: int, domain: Domain = REAL) -> list[Node]:
        """A matrix, a list of numbers, or one for all. At least `later` arguments follow."""
        cells = [cell for row in self._next(name) for cell in row]
        if len(cells) == 1 and len(self.left) >= size - 1 + later:
            cells += [self.number(name) for _ in range(size - 1)]
        if len(cells) not in (1, size):
            raise self.fail(f"{name} must have {counted(size, 'value')}, not {len(cells)}")
        return [self._checked(cell, name, domain) for cell in cells * (size // len(cells))]

    def covariance(self, name: str, size: int) -> Rows:
        check_covariance(cells := self._next(name), size, f"{self.context}, {name}")
        return cells

    def prior(
        self,
        log_density: Node,
        arguments: list[Node],
        joint: Joint,
        subjects: list[Parameter] | None = None,
        **more: Any,
    ) -> Prior:
        subjects = subjects or self.subjects
        positions = [self.parameters.positions[parameter] for parameter in subjects]
        if self.left:
            raise self.fail(f"there are too many arguments, from {self.left[0]} on")
        if positions_read(arguments) & set(positions):
            raise self.fail("a parameter is an argument of its own prior")
        total = sum(dict.fromkeys(self._requirements), log_density)
        return Prior(self.written, subjects, positions, None, arguments, total, joint, **more)


JOINT_PRIORS: dict[str, Callable[[Request], list[Prior]]] = {}
"""By spelling, in which capitals are the shortest abbreviation."""

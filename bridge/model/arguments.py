"""Match what a user wrote to the arguments of a distribution, and check values against domains."""

from collections.abc import Sequence

import numpy as np

from bridge.errors import BridgeError, counted, listed
from bridge.graph.nodes import Node
from bridge.model.covariances import Factor, check_covariance
from bridge.model.domains import ALTERNATIVES, POSITIVE, Argument, Domain, require
from bridge.model.expressions import Scope
from bridge.model.matrices import matrix_in
from bridge.syntax.model import Density


def bind_arguments(written: Density, expected: Sequence[Argument], scope: Scope) -> list[Node]:
    """The arguments in their order, whether given by position or by keyword.

    A covariance matrix stands alone, and gives the entries of its Factor.
    """
    names = [argument.name for argument in expected]
    if len(written.arguments) != len(names):
        usage = f" ({', '.join(names)})" if names else ""
        raise BridgeError(
            f"{written.name} takes {counted(len(names), 'argument')}{usage}, "
            f"not {len(written.arguments)} as in {written}."
        )
    if expected and expected[0].order:
        cells = matrix_in(scope, text := written.arguments[0].text)
        check_covariance(cells, expected[0].order, f"In {written}, {text}")
        return Factor.of(cells).entries
    keywords = names + [keyword for keyword, (name, _) in ALTERNATIVES.items() if name in names]
    bound: dict[str, Node] = {}
    for position, (keyword, formula) in enumerate(
        zip(written.keywords, written.arguments, strict=True)
    ):
        if keyword and keyword not in keywords:
            raise BridgeError(
                f"{written}: there is no {keyword}=. The names are {listed(keywords)}."
            )
        name, convert = ALTERNATIVES.get(keyword, (keyword or names[position], None))
        if name in bound:
            raise BridgeError(f"{written} gives {name} twice.")
        node = scope.translate(formula.tree)
        domain = POSITIVE if convert else expected[names.index(name)].domain
        check_known(node, domain, f"In {written}, {keyword or name}", scope)
        bound[name] = convert(node) + require(domain.holds(node)) if convert else node
    return [bound[name] for name in names]


def check_known(
    node: Node, domain: Domain, subject: str, scope: Scope, may_be_missing: bool = False
) -> None:
    """Refuse a number or a column that is outside its domain."""
    if not node.is_known:
        return
    bad = np.broadcast_to(domain.holds(node).value == 0, node.value.shape).ravel()
    bad = bad & ~(np.isnan(node.value).ravel() & may_be_missing)
    if bad.any():
        value = node.value.ravel()[bad.argmax()]
        where = f" in observation {scope.rows[bad.argmax()] + 1}" if node.axis else ""
        others = f" ({bad.sum():,} observations are affected)" if bad.sum() > 1 else ""
        shown = "missing" if np.isnan(value) else f"{value:.9g}"
        raise BridgeError(f"{subject} must be {domain.description}, but is {shown}{where}{others}.")

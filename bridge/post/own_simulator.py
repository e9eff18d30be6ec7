"""The user's own way to simulate an outcome: an expression with Stata's random functions."""

from collections.abc import Sequence

import numpy as np

from bridge.arrays import Floats
from bridge.chains.chains import Chains
from bridge.errors import BridgeError
from bridge.graph import structure
from bridge.graph.nodes import Node, constant, data
from bridge.model.expressions import SYSTEM_NAMES, Scope, atoms_in
from bridge.model.likelihoods import Likelihood
from bridge.model.outlook import Outlook
from bridge.model.random import random_functions
from bridge.model.recipe import Recipe
from bridge.model.variables import Variables
from bridge.post.selection import Quantities
from bridge.syntax.expression import Variable, parts
from bridge.syntax.model import Formula
from bridge.syntax.references import Reference
from bridge.syntax.varlist import Atom


class _Cells(Scope):
    """Every row at every draw of a block, as one long column."""

    def __init__(
        self, variables: Variables, keys: Sequence[Reference | Atom], values: Sequence[Floats]
    ) -> None:
        super().__init__(variables, np.zeros(values[0].size, np.int64))
        self._known = {k: data(x.ravel(), self.axis) for k, x in zip(keys, values, strict=False)}
        self.parameter = self._known.__getitem__

    def column(self, atom: Atom) -> Node:
        return self._known[atom]


class OwnOutlook(Outlook):
    def __init__(
        self,
        simulate: Formula | None,
        mean: Formula | None,
        recipe: Recipe,
        equation: str,
        chains: Chains,
        variables: Variables,
    ) -> None:
        self._simulate, self._mean, self._chains = simulate, mean, chains
        formulas = list(filter(None, [simulate, mean]))
        for part in (part for formula in formulas for part in parts(formula.tree)):
            if isinstance(part, Variable) and (part.subscript or part.name in SYSTEM_NAMES[:2]):
                raise BridgeError("simulate() and expected() take no subscripts, _n or _N.")
        references = [r for formula in formulas for r in formula.references]
        self._atoms = [atom for formula in formulas for atom in atoms_in(formula.tree, variables)]
        self._keys = list[Reference | Atom](dict.fromkeys([*references, *self._atoms]))
        self.likelihood = Likelihood("", constant, mean=self._expected, simulate=self._simulated)
        super().__init__(recipe, equation, chains.names, variables)

    def _value(self, formula: Formula, scope: Scope, shape: tuple[int, ...]) -> Floats:
        return np.broadcast_to(scope.translate(formula.tree).value, scope.axis.size).reshape(shape)

    def _expected(self, *inputs: Floats) -> Floats:
        if self._mean is None:
            raise BridgeError("Option expected() is needed, as in expected(exp({y:})).")
        return self._value(self._mean, _Cells(self.variables, self._keys, inputs), inputs[0].shape)

    def _simulated(self, rng: np.random.Generator, *inputs: Floats) -> Floats:
        if self._simulate is None:
            raise BridgeError("Option simulate() is needed, as in simulate(rpoisson(exp({y:}))).")
        scope = _Cells(self.variables, self._keys, inputs)
        scope.functions = {**scope.functions, **random_functions(rng, scope.axis)}
        return self._value(self._simulate, scope, inputs[0].shape)

    def _own_atoms(self) -> list[Atom]:
        return self._atoms

    def _parameter(self, reference: Reference, scope: Scope) -> Node:
        if not reference.members and reference.equation in self.forms:
            law, read = self.offset_of(reference.equation), {atom.name for atom in self._atoms}
            if law and (name := self.variables.single(law.offset_name or "").name) not in read:
                whole = f"{reference} + {name if 'offset' in law.options else f'ln({name})'}"
                raise BridgeError(f"{reference} leaves out the model's {name}. Write {whole}.")
            return self._form(reference.equation, scope)
        name, *others = Quantities(self._chains).names(reference)
        if others:
            raise BridgeError(f"{reference} stands for several parameters.")
        names = self._chains.names
        return structure.element(self.point, names.index(name)) if name in names else constant(0)

    def _inputs(self, scope: Scope) -> list[Node]:
        found = [
            scope.column(key) if isinstance(key, Atom) else self._parameter(key, scope)
            for key in self._keys
        ]
        return found or [constant(0)]

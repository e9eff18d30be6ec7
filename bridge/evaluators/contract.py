"""What bayesmh hands to an evaluator. Both routes work from this one description."""

from functools import cached_property

import numpy as np

from bridge import limits
from bridge.evaluators.calling import Calling, Gathered, Predictor
from bridge.graph.nodes import columns_of
from bridge.model.declarations import Declarations, extra_parameters
from bridge.model.parameters import Parameter
from bridge.model.variables import label_of
from bridge.syntax.evaluator import EvaluatorStatement


class Contract:
    def __init__(self, statement: EvaluatorStatement, declared: Declarations) -> None:
        self.statement, self.declared = statement, declared
        parameters = declared.parameters
        self.equations = [name for name in declared.evaluated if name in parameters.forms]
        """Those that pass a linear predictor."""
        uses = [use for name in self.equations for use in parameters.uses.get(name, ())]
        is_whole = parameters.effect_count <= limits.PLAIN_EFFECTS
        is_whole &= all(use.effects.members[0].coefficient for use in uses)
        self.lists_effects = is_whole
        """Whether Stata's vector of coefficients holds the random effects. Its predictors do."""
        self.coefficients = [
            p
            for p in parameters.declared
            if p.coefficient and p.equation in self.equations and (is_whole or not p.among)
        ]
        self.scalars: list[Parameter] = [
            parameters.matching(reference.equation, reference.members)[0]
            for reference in extra_parameters(statement)
        ]
        self.has_outcomes = bool(declared.evaluated)
        """Without any, a function takes one vector of all the parameters."""
        self.rows = len(declared.sample.scope.rows)

    @cached_property
    def calling(self) -> Calling:
        parameters = self.declared.parameters
        designs = list(map(self._design, self.equations))
        names, scope = [parameter.name for parameter in self.scalars], self.declared.sample.scope
        places = [parameters.positions[parameter] for parameter in self.scalars]
        return Calling(designs, names, places, self.has_outcomes, scope)

    def _design(self, equation: str) -> Predictor:
        parameters = self.declared.parameters
        matrix, places = parameters.forms[equation].matrix, parameters.form_positions(equation)
        effects = [
            Gathered(
                parameters.places(effects)[np.maximum(effects.codes, 0)],
                values.value * (1.0 if isinstance(loading, Parameter) else loading),
                parameters.positions[loading] if isinstance(loading, Parameter) else None,
            )
            for effects, _, values, loading in parameters.uses.get(equation, ())
        ]
        return Predictor(
            columns_of(matrix).T if matrix else np.zeros((self.rows, 0)), places, effects
        )

    def _stubs(self, equation: str) -> list[str]:
        """`MH_y2x` starts the names for the second equation; a lone one also has `MH_x`."""
        names = list(self.declared.evaluated)
        return [f"MH_y{names.index(equation) + 1}x", *["MH_x"] * (len(names) == 1)]

    def predictor_macros(self, equation: str) -> list[str]:
        """The globals that name an equation's linear predictor."""
        return [f"{stub}b" for stub in self._stubs(equation)]

    @cached_property
    def macros(self) -> dict[str, str]:
        """The globals, but for those that name a temporary variable or matrix."""
        declared, variables = self.declared, self.declared.parameters.variables
        extra = variables.expand(self.statement.extra_variables)
        outcomes = [label_of(atom) for atom in declared.evaluated.values()]
        found: dict[str, object] = {
            "MH_N": self.rows,
            "MH_n": self.rows,
            "MH_y": " ".join(outcomes),
            "MH_yn": len(outcomes),
            "MH_bn": len(self.coefficients),
            "MH_pn": len(self.scalars),
            "MH_mn": 0,
            "MH_extravars": " ".join(label_of(atom) for term in extra for atom in term),
            "MH_passthruopts": self.statement.passthru,
        }
        for number, equation in enumerate(declared.evaluated, 1):
            found[f"MH_y{number}"] = outcomes[number - 1]
            names = [p.name for p in self.coefficients if p.equation == equation]
            regressors = [name for name in names if name != "_cons"]
            for stub in self._stubs(equation):
                found[f"{stub}n"] = len(regressors)
                found |= {f"{stub}{place}": name for place, name in enumerate(regressors, 1)}
        return {name: str(value) for name, value in found.items()}

"""bayesfactor regress: subsets of continuous regressors."""

import math
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from bridge import limits
from bridge.analyses.factor.regression import Regression
from bridge.arrays import Floats
from bridge.commands.analyses.bayesfactor import comparison, display
from bridge.commands.analyses.bayesfactor.request import Findings, Request, prior_scale
from bridge.commands.state import State
from bridge.errors import BridgeError
from bridge.model.design import Coefficient, Part
from bridge.model.variables import label_of
from bridge.report.result import Result

_MOST_MODELS, _MOST_REGRESSORS = 2**20, 1_000


def _draws(
    regression: Regression, outcome: str, names: Sequence[str], rng: np.random.Generator, count: int
) -> dict[str, Floats]:
    slopes, constant, sigma, effects = regression.draws(rng, count)
    return {
        **{f"{outcome}:{name}": own for name, own in zip(names, slopes.T, strict=True)},
        f"{outcome}:_cons": constant,
        **{f"{outcome}_std:{name}": own for name, own in zip(names, effects.T, strict=True)},
        "sigma2": sigma**2,
    }


def run(state: State, text: str) -> Result:
    request = Request(state, "regress", text, comparison.OPTIONS)
    scale = prior_scale(request.options.text("rscale"), "rscale", math.sqrt(2) / 4)
    compared = comparison.Comparison(request, "all")
    outcome, terms = comparison.outcome_and_terms(request)
    atoms = [atom for term in terms for atom in term]
    for atom in atoms:
        if atom.kind == "i" or request.variables.column(atom.name).is_text:
            raise BridgeError(
                f"{atom.name} is a factor or text, which is not supported by bayesfactor regress. "
                "Use bayesfactor anova; or, for a product of numbers, write c.x#c.z."
            )
    limits.refuse_past(_MOST_REGRESSORS, len(terms), "regressors")
    request.check_room(2 * len(terms) + 2)
    models = compared.models(terms, _MOST_MODELS)
    sample, depvar = request.sample([outcome, *atoms]), label_of(outcome)
    limits.refuse_past(limits.CELLS, len(terms) * len(sample.scope.rows), "numbers in the design")
    names = [Coefficient(tuple(map(Part, term))).name for term in terms]
    columns = [reduce(np.multiply, map(sample.scope.numbers, x)) for x in [*terms, (outcome,)]]
    regression = Regression(columns, [*names, depvar], sample.frequencies, scale)
    unexplained, sizes = regression.unexplained(models), models.sum(axis=1)
    estimates = regression.log_factors(sizes, unexplained)
    ranking = compared.ranking(names, models, estimates, "the constant alone")
    r2 = 1 - float(unexplained[sizes.argmax()])
    title = f"Bayes factors for the regression of {depvar}"
    return request.result(
        Findings(
            [
                display.heading(title, sample.size, Prior_scale=scale, Full_R2=r2),
                *ranking.paragraphs,
            ],
            ranking.tables,
            {"N": sample.size, "k_models": ranking.size, "r2": r2, "rscale": scale},
            {"depvar": depvar, **ranking.macros},
            partial(_draws, regression, depvar, names),
            "from the full model",
        )
    )

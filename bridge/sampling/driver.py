"""Choose the sampler. The default climbs a ladder until a run passes its guards."""

import itertools
from collections.abc import Iterator

import numpy as np

from bridge.errors import BridgeError, listed
from bridge.model.gaussian import GaussianLinear
from bridge.sampling.attempt import Attempt
from bridge.sampling.blocks import ParameterBlock
from bridge.sampling.conditioning import conditioning_for
from bridge.sampling.methods import Methods
from bridge.sampling.nuts import CAREFUL_ACCEPTANCE, USUAL_ACCEPTANCE, UTMOST_ACCEPTANCE

_LEAST_DIRECT_ACCEPTANCE = 0.7
_MOST_PARAMETERS_FOR_A_MIXTURE, _FEWEST_DRAWS_TO_JUDGE = 20, 500


def sample(methods: Methods, blocks: list[ParameterBlock]) -> Attempt:
    target, method = methods.target, methods.settings.method
    source = methods.conjugate_source if method in ("auto", "conjugate") else None
    if source and source.is_proper:
        attempt = methods.conjugate()
        is_direct = attempt.run.acceptance.min() > _LEAST_DIRECT_ACCEPTANCE
        if method == "conjugate" or (is_direct and not attempt.faults):
            return attempt
    elif source and isinstance(target.gaussian, GaussianLinear) and target.improper_priors:
        return _improper(methods, blocks, target.gaussian.others)
    elif method == "conjugate":
        raise BridgeError(
            "method(conjugate) needs a linear normal or lognormal regression with flat or normal "
            "priors on its coefficients, and at most one other parameter, which sets the variance; "
            "or a multivariate one whose equations share their regressors."
        )
    if target.transform.discrete and method in ("independence", "mixture"):
        raise BridgeError(f"method({method}) cannot sample discrete parameters.")
    if method == "nuts" and target.gradient_kernel is None:
        culprit = (
            "an evaluator that is called back" if target.costly else "a function in this model"
        )
        raise BridgeError(f"method(nuts) needs a gradient, and {culprit} has none.")

    # A log-concave posterior that passes the pilot cannot be improper, which saves the search.
    regular = target.log_concave and methods.survey.first.converged
    regular = regular and method in ("auto", "independence") and not methods.pilot.complaint
    if not regular and (unbounded := methods.survey.unbounded_parameters):
        return _improper(methods, blocks, unbounded)
    match method:
        case "independence":
            return methods.independence()
        case "mixture":
            return methods.mixture(methods.witness(blocks))
        case "rwmh":
            return methods.random_walk(blocks, methods.settings.initials.from_mode)
        case "nuts":
            return _best(_nuts(methods), methods.least_efficiency)
    if methods.survey.has_too_many_modes and methods.suits_proposals:
        return methods.independence()
    ladder = _ladder(methods, blocks)
    first = next(ladder)
    # A run may miss the neck of a funnel and still pass its guards.
    is_early = first.method == "nuts" and methods.survey.has_neck
    if is_early and (straightened := _conditioned(methods, blocks)):
        return straightened
    attempt = _best(itertools.chain([first], ladder), methods.least_efficiency)
    return (attempt.problems and not is_early and _conditioned(methods, blocks)) or attempt


def _conditioned(methods: Methods, blocks: list[ParameterBlock]) -> Attempt | None:
    """The ladder again, on a scale that the draws of NUTS suggest, if a run then converges."""
    witness = next((own for own in methods.attempts if own.method == "nuts"), None)
    if not (
        witness and witness.size >= _FEWEST_DRAWS_TO_JUDGE and methods.target.transform.is_plain
    ):
        return None
    if not witness.effective_draws:
        # The mode lay so deep in a funnel that the chain never left it.
        witness = methods.nuts(USUAL_ACCEPTANCE, from_mode=False)
    if (how := conditioning_for(methods.target, witness.run.draws[0])) is None:
        return None
    move_back = methods.condition(how)
    try:
        is_sound = methods.target.has_gradient and np.isfinite(methods.survey.first.height)
        if is_sound and not methods.survey.unbounded_parameters:
            attempt = _best(_ladder(methods, blocks), methods.least_efficiency)
            if not attempt.problems:
                return attempt
    except KeyboardInterrupt:
        if not (methods.attempts or (methods.under_way and methods.under_way.runner.kept)):
            move_back()
        raise
    move_back()
    return None


def _nuts(methods: Methods) -> Iterator[Attempt]:
    yield (attempt := methods.nuts(USUAL_ACCEPTANCE))
    yield from _with_shorter_steps(methods, attempt)


def _with_shorter_steps(methods: Methods, first: Attempt) -> Iterator[Attempt]:
    """The shortest are tried only where shorter ones have nearly ended the divergences."""
    if first.divergences:
        yield (careful := methods.nuts(CAREFUL_ACCEPTANCE))
        if careful.faults and 0 < (careful.divergences or 0) < first.divergences / 10:
            yield methods.nuts(UTMOST_ACCEPTANCE)


def _ladder(methods: Methods, blocks: list[ParameterBlock]) -> Iterator[Attempt]:
    target = methods.target
    if target.transform.discrete:
        yield from _nuts(methods) if target.gradient_kernel else [methods.random_walk(blocks, True)]
        return
    if methods.suits_proposals and not methods.pilot.complaint:
        attempt = methods.independence()
        if not attempt.faults:
            yield attempt
    if target.gradient_kernel is None:
        yield from methods.without_gradient(blocks)
        return
    yield (witness := methods.nuts(USUAL_ACCEPTANCE))
    if (
        methods.suits_proposals
        and methods.survey.target.dimension <= _MOST_PARAMETERS_FOR_A_MIXTURE
    ):
        yield methods.mixture(witness)
    yield from _with_shorter_steps(methods, witness)


def _best(attempts: Iterator[Attempt], least_efficiency: float) -> Attempt:
    """The first that is clearly sound. Failing that, one that converged, or the first."""
    best = None
    for attempt in attempts:
        total = attempt.run.log_likelihood.size
        # A run too short for any sampler to pass says nothing against this one.
        too_short = total < _FEWEST_DRAWS_TO_JUDGE and attempt.effective_draws >= 0.1 * total * (
            total >= 50
        )
        efficient = not attempt.problems and attempt.effective_draws >= least_efficiency * total
        # NUTS enters very heavy tails too seldom for its own error estimates to be trusted.
        efficient &= not (attempt.method == "nuts" and attempt.has_heavy_tails)
        if efficient or (too_short and not attempt.faults):
            return attempt
        best = attempt if best is None else max(best, attempt, key=merit)
    assert best is not None
    return best


def merit(attempt: Attempt) -> float:
    return 0 if attempt.problems else attempt.effective_draws


def _improper(methods: Methods, blocks: list[ParameterBlock], unbounded: list[int]) -> Attempt:
    target = methods.survey.target
    names = listed(f"{{{target.names[position]}}}" for position in unbounded)
    example = "" if set(unbounded) & set(target.bounded) else ", such as normal(0,100)"
    methods.improper = (
        f"the posterior is improper. The data do not bound {names}, as happens under separation "
        "(perfect prediction) or when parameters are not identified, and neither does the prior. "
        f"No figure below has any meaning: use a proper prior{example}"
    )
    return methods.drifting(blocks)

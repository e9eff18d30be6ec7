"""Choose the sampler. The default climbs a ladder until a run passes its guards."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from bridge.errors import BridgeError, listed
from bridge.model.gaussian import GaussianLinear
from bridge.sampling import verdict
from bridge.sampling.attempt import Attempt
from bridge.sampling.blocks import ParameterBlock
from bridge.sampling.conditioning import conditioning_for
from bridge.sampling.methods import Methods
from bridge.sampling.mixture import LONG_ROUND
from bridge.sampling.nuts import CAREFUL_ACCEPTANCE, USUAL_ACCEPTANCE, UTMOST_ACCEPTANCE

_LEAST_DIRECT_ACCEPTANCE, _WORTH_MORE_GROWTH = 0.7, 0.03
_MOST_PARAMETERS_FOR_A_MIXTURE, _FEWEST_DRAWS_TO_JUDGE = 20, 500
_FEWEST_EFFECTIVE_TO_COMPARE = 50

Rivals = Callable[[Attempt], Iterable[Attempt]]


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
    is_early = first.method == "nuts" and (methods.survey.has_neck or _is_funnel(methods, first))
    if is_early and (straightened := _conditioned(methods, blocks)):
        return straightened
    attempt = _best(itertools.chain([first], ladder), methods.least_efficiency)
    return (attempt.problems and not is_early and _conditioned(methods, blocks)) or attempt


def _is_funnel(methods: Methods, attempt: Attempt) -> bool:
    """Whether NUTS failed about a single mode, and drew heavy tails."""
    is_suspect = attempt.faults and methods.target.transform.is_plain
    return bool(is_suspect and len(methods.survey.modes) == 1 and methods.compression_for(attempt))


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
    plain, survey = methods.target.transform, methods.survey
    move_back = methods.condition(how)
    try:
        is_sound = methods.target.has_gradient and np.isfinite(methods.survey.first.height)
        if is_sound and not methods.survey.unbounded_parameters:
            attempt = _best(_ladder(methods, blocks), methods.least_efficiency)
            # The new scale must not hide what the old one showed.
            points = np.array([methods.as_drawn(chain, plain) for chain in attempt.run.draws])
            if not (attempt.problems or survey.unvisited_plateaus(points)):
                return attempt
    except KeyboardInterrupt:
        if not (methods.attempts or (methods.under_way and methods.under_way.runner.kept)):
            move_back()
        raise
    move_back()
    return None


def _nuts(methods: Methods, rivals: Rivals = lambda witness: ()) -> Iterator[Attempt]:
    """NUTS; then any rivals, which its draws put to the test; then NUTS with shorter steps."""
    if has_failed := bool((first := methods.nuts(USUAL_ACCEPTANCE)).faults):
        yield first
    compressed = _with_compressed_tails(methods, first)
    if compressed and not compressed.problems:
        yield compressed
        yield from rivals(compressed)
        return
    if not has_failed:
        yield _checked_against(first, compressed)
    yield from rivals(compressed or first)
    for attempt in _with_shorter_steps(methods, first):
        yield _checked_against(attempt, compressed)


def _with_compressed_tails(methods: Methods, first: Attempt) -> Attempt | None:
    """The neck of a funnel is straightened by conditioning instead."""
    transform = methods.target.transform
    if transform.discrete or first.size < _FEWEST_DRAWS_TO_JUDGE:
        return None
    if (transform.is_plain and methods.survey.has_neck) or not (
        compression := methods.compression_for(first)
    ):
        return None
    attempt = methods.nuts(CAREFUL_ACCEPTANCE, compression=compression)
    divergences, transitions = attempt.divergences or 0, attempt.run.log_posterior.size
    if verdict.divergence_problems(divergences, transitions) and divergences < transitions / 100:
        return methods.nuts(UTMOST_ACCEPTANCE, compression=compression)
    return attempt


def _checked_against(attempt: Attempt, compressed: Attempt | None) -> Attempt:
    """Even a run that failed on the compressed scale shows how far the tails go."""
    if compressed and compressed.effective_draws >= _FEWEST_EFFECTIVE_TO_COMPARE:
        draws = attempt.judged_draws, compressed.judged_draws
        attempt.faults += verdict.short_tails(*draws, attempt.names)
    return attempt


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
    if methods.survey.is_rugged:
        # A gradient says nothing of steps or of the next peak, so NUTS would take long to fail.
        yield from (attempt for attempt in _mixtures(methods, None) if not attempt.problems)
    yield from _nuts(methods, partial(_mixtures, methods))


def _mixtures(methods: Methods, witness: Attempt | None) -> Iterator[Attempt]:
    dimension = methods.survey.target.dimension
    if methods.suits_proposals and dimension <= _MOST_PARAMETERS_FOR_A_MIXTURE:
        yield (attempt := methods.mixture(witness))
        # Shorter steps will not take NUTS from one mode or plateau to another.
        is_near = attempt.weights and attempt.weights.efficiency > _WORTH_MORE_GROWTH
        if attempt.problems and is_near and len(methods.survey.modes) > 1:
            yield methods.mixture(witness, LONG_ROUND)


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
        is_heavy = attempt.has_heavy_tails or attempt.course.compression is not None
        efficient &= not (attempt.method == "nuts" and is_heavy)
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

"""The Gibbs sampler. stochtree updates the trees, and the few other parameters are drawn here."""

from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
from scipy.special import chdtri, log_ndtr, ndtri, ndtri_exp

from bridge.analyses.bart.forests import DEEPEST, LEAF, Bins, Forests
from bridge.analyses.bart.model import CausalForest, Inputs
from bridge.arrays import Floats, Ints
from bridge.errors import BridgeError
from bridge.extras import install_command
from bridge.report.progress import Progress
from bridge.sampling.streams import Purpose, stream

_GROWN_FROM_ROOT = 10
"""Sweeps of He and Hahn's (2023) sampler, which start a chain where the posterior has its mass."""
_SMALLEST_LEAF = 3
_VARIANCE_DF, _SHARE_BELOW_LEAST_SQUARES = 3, 0.75
_LINEAR_SD, _PROBIT_SD = 10.0, 2.0
"""Of the priors of the linear terms: in sds of the outcome, and on the probit scale."""


@dataclass(frozen=True)
class Settings:
    chains: int
    draws: int
    burnin: int
    thinning: int
    trees: int
    effect_trees: int
    seed: int

    @property
    def iterations(self) -> int:
        return self.burnin + (self.draws - 1) * self.thinning + 1


@dataclass(frozen=True)
class Run:
    forest: CausalForest
    sigma: Floats
    log_likelihood: Floats
    """Both for each draw, chain after chain."""


@dataclass(frozen=True)
class _TreePrior:
    """A node at depth d splits with chance base (1 + d)^-power. The trees' sum has about the sd."""

    base: float
    power: float
    sd: float


_LEVEL_PRIOR, _EFFECT_PRIOR = _TreePrior(0.95, 2.0, 1.0), _TreePrior(0.5, 2.0, 0.5)


def library() -> ModuleType:
    try:
        import stochtree
    except ImportError as error:
        raise BridgeError(
            f"bayesbart needs the package stochtree ({error}). In a terminal, run: "
            + install_command("bart")
        ) from None
    return stochtree  # type: ignore[no-any-return]


@dataclass
class _Kept:
    """The draws of one forest so far, as the arrays of Forests."""

    columns: list[int] = field(default_factory=list)
    cuts: list[int] = field(default_factory=list)
    leaves: list[float] = field(default_factory=list)
    node_counts: list[int] = field(default_factory=list)

    def add(self, forest: Any, trees: int) -> float:
        """Trees that never split are left out, and their sum is returned."""
        before, constant = len(self.columns), 0.0
        for tree in range(trees):
            if forest.is_leaf_node(tree, 0):
                constant += forest.node_leaf_values(tree, 0).item()
                continue
            waiting = [0]
            while waiting:
                node = waiting.pop()
                self.columns.append(column := forest.node_split_index(tree, node))
                if column == LEAF:
                    self.leaves.append(forest.node_leaf_values(tree, node).item())
                else:
                    self.cuts.append(int(forest.node_split_threshold(tree, node)))
                    waiting += (
                        forest.right_child_node(tree, node),
                        forest.left_child_node(tree, node),
                    )
        self.node_counts.append(len(self.columns) - before)
        return constant


class _Ensemble:
    """One of stochtree's forests, whose leaves multiply `basis` if there is one."""

    def __init__(
        self,
        bins: Bins,
        weights: Floats,
        basis: Floats | None,
        trees: int,
        prior: _TreePrior,
        residual: Any,
        noise: Any,
    ) -> None:
        stochtree, is_plain = library(), basis is None
        self.trees, self._residual, self._noise = trees, residual, noise
        self._data = stochtree.Dataset()
        self._data.add_covariates(bins.T.astype(float))
        if not is_plain:
            self._data.add_basis(basis)
        self._config = stochtree.ForestModelConfig(
            num_trees=trees,
            num_observations=bins.shape[1],
            feature_types=np.zeros(len(bins), int),
            sweep_update_indices=np.arange(trees),
            variable_weights=weights / weights.sum(),
            alpha=prior.base,
            beta=prior.power,
            min_samples_leaf=_SMALLEST_LEAF,
            max_depth=DEEPEST,
            leaf_model_type=int(not is_plain),
            leaf_model_scale=prior.sd**2 / trees,
        )
        self.forest = stochtree.Forest(trees, 1, is_plain)
        self._unused = stochtree.ForestContainer(trees, 1, is_plain)
        self._sampler = stochtree.ForestSampler(self._data, noise, self._config)
        self._sampler.prepare_for_sampler(
            self._data, residual, self.forest, int(not is_plain), np.zeros(1)
        )

    def update(self, rng: Any, from_root: bool) -> None:
        given = self._unused, self.forest, self._data, self._residual, rng, self._noise
        self._sampler.sample_one_iteration(*given, self._config, False, from_root)


class _Problem:
    """What all chains share. `y` is standardised, or for a binary outcome -1 and 1."""

    def __init__(self, y: Floats, x: Floats, owners: Ints, arms: Ints, is_binary: bool) -> None:
        self.is_binary, self.inputs = is_binary, Inputs.of(x, arms)
        self.centre = float(ndtri(y.mean()) if is_binary else y.mean())
        within = y - (np.bincount(arms, y) / np.bincount(arms))[arms]
        self.scale = 1.0 if is_binary else float(max(within.std(), 1e-6 * y.std()))
        """Within the treatment groups, so that a large effect does not loosen the trees' prior."""
        self.y = 2 * y - 1 if is_binary else (y - self.centre) / self.scale
        self.linear_precision = (_PROBIT_SD if is_binary else _LINEAR_SD * self.y.std()) ** -2
        self.bins, chances = self.inputs.at(x)
        self.weights = 1 / np.bincount(owners)[owners]
        """A factor is offered for a split as often as any other variable."""
        received = np.eye(len(chances) + 1)[1:, arms]
        self.bases, self.mean_chances = received - chances, chances.mean(axis=1)
        self.terms = np.vstack([np.ones(len(y)), chances - self.mean_chances[:, None], self.bases])
        self.squares, self.axes = np.linalg.eigh(self.terms @ self.terms.T)
        self.variance_prior = 0.0 if is_binary else self._variance_prior(np.vstack([x, received]))

    def _variance_prior(self, regressors: Floats) -> float:
        """Its sum of squares, as in Chipman, George and McCulloch (2010)."""
        centred, variance = regressors.T - regressors.mean(axis=1), 1.0
        if len(self.y) > 2 * (len(regressors) + 1):
            standard = centred / centred.std(axis=0)
            slopes, _, rank, _ = np.linalg.lstsq(standard, self.y)
            variance = ((self.y - standard @ slopes) ** 2).sum() / (len(self.y) - rank - 1)
        return float(max(variance, 1e-6) * chdtri(_VARIANCE_DF, _SHARE_BELOW_LEAST_SQUARES))


class _Chain:
    def __init__(self, problem: _Problem, settings: Settings, number: int) -> None:
        stochtree, self._problem = library(), problem
        self._rng = stream(settings.seed, Purpose.SAMPLING, number)
        self._own_rng = stochtree.RNG(int(self._rng.integers(2**31)))
        self._latent, self._linear = problem.y.copy(), np.zeros(len(problem.terms))
        self._residual = stochtree.Residual(self._latent)
        self._noise = stochtree.GlobalModelConfig(global_error_variance=1.0)
        self.variance, shared = 1.0, (self._residual, self._noise)
        bins, weights, count = problem.bins, problem.weights, len(problem.bases)
        with_chances = np.append(weights, np.ones(count))
        self._ensembles = [
            _Ensemble(bins, with_chances, None, settings.trees, _LEVEL_PRIOR, *shared),
            *(
                _Ensemble(bins[:-count], weights, x, settings.effect_trees, _EFFECT_PRIOR, *shared)
                for x in problem.bases
            ),
        ]

    def sweep(self, from_root: bool = False) -> None:
        problem, residual = self._problem, self._residual.get_residual().ravel()
        for _ in range(2 if problem.is_binary else 1):
            if problem.is_binary:
                residual = self._with_new_latent(residual)
            residual = self._with_new_linear(residual)
        if not problem.is_binary:
            squares = problem.variance_prior + residual @ residual
            self.variance = float(squares / self._rng.chisquare(_VARIANCE_DF + len(residual)))
            self._noise.update_global_error_variance(self.variance)
        self._residual.update_data(residual)
        for ensemble in self._ensembles:
            ensemble.update(self._own_rng, from_root)

    def _log_chances(self, residual: Floats) -> Floats:
        """Of the binary outcomes that were seen."""
        return log_ndtr(self._problem.y * (self._problem.centre + self._latent - residual))

    def _with_new_latent(self, residual: Floats) -> Floats:
        """Albert and Chib (1993), by inversion on the log scale, which holds far into the tails."""
        logs = self._log_chances(residual) - self._rng.standard_exponential(len(residual))
        errors = -self._problem.y * ndtri_exp(logs)
        self._latent += errors - residual
        return np.asarray(errors)

    def _with_new_linear(self, residual: Floats) -> Floats:
        problem = self._problem
        partial = residual + self._linear @ problem.terms
        precisions = problem.squares / self.variance + problem.linear_precision
        means = (problem.terms @ partial) @ problem.axes / self.variance / precisions
        self._linear = problem.axes @ self._rng.normal(means, precisions**-0.5)
        return np.asarray(partial - self._linear @ problem.terms)

    def log_likelihood(self) -> float:
        problem, residual = self._problem, self._residual.get_residual().ravel()
        if problem.is_binary:
            return float(self._log_chances(residual).sum())
        normaliser = len(residual) * np.log(2 * np.pi * self.variance * problem.scale**2)
        return float(-(normaliser + residual @ residual / self.variance) / 2)

    def keep(self, kept: list[_Kept]) -> Floats:
        """Returns the linear terms as CausalForest has them."""
        pairs = zip(kept, self._ensembles, strict=True)
        level, *effects = (own.add(ensemble.forest, ensemble.trees) for own, ensemble in pairs)
        linear, count = self._linear.copy(), len(effects)
        linear[0] += level - linear[1 : count + 1] @ self._problem.mean_chances
        linear[count + 1 :] += effects
        return linear


def sample(
    y: Floats,
    x: Floats,
    owners: Ints,
    arms: Ints,
    is_binary: bool,
    settings: Settings,
    progress: Progress,
) -> Run:
    """`x` is [column, row], `owners` gives each column's variable, and arm 0 is the control."""
    problem = _Problem(y, x, owners, arms, is_binary)
    kept = [_Kept() for _ in range(len(problem.bases) + 1)]
    linear, variances, likelihoods = [], [], []
    progress.begin("Simulation", settings.chains * settings.iterations)
    for number in range(settings.chains):
        chain = _Chain(problem, settings, number)
        for _ in range(_GROWN_FROM_ROOT):
            chain.sweep(from_root=True)
        for iteration in range(settings.iterations):
            chain.sweep()
            if (
                iteration >= settings.burnin
                and (iteration - settings.burnin) % settings.thinning == 0
            ):
                linear.append(chain.keep(kept))
                variances.append(chain.variance)
                likelihoods.append(chain.log_likelihood())
            progress.reach(number * settings.iterations + iteration + 1)
    level, *effects = (Forests.of(**vars(own)) for own in kept)
    outcome = problem.centre, problem.scale, is_binary
    forest = CausalForest(problem.inputs, level, effects, np.array(linear), *outcome)
    return Run(forest, problem.scale * np.sqrt(variances), np.array(likelihoods))

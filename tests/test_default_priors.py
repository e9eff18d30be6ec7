"""The defaults of the bayes prefix where Stata's would mislead, and the caution about them."""

import re
import shutil
from dataclasses import replace

import multilevel_grid as grid
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from helpers import densities_at
from multilevel_grid import Design
from scipy import integrate, special, stats

import bridge
from bridge.model.priors.standard_deviations import HalfT


def run(data, command, options="", *before):
    session = bridge.Session(data)
    for line in before:
        session.run(line)
    result = session.run(f"bayes, rseed(1) mcmcsize(3000) burnin(500) {options}: {command}")
    assert result.scalars["converged"]
    return result, result.tables["summary"], session.state.estimates


def named_by_caution(result):
    caution = " ".join(x for x in result.cautions if "default prior" in x)
    return set(re.findall(r"\{(.+?)\}", caution))


@pytest.mark.parametrize("half_t", [HalfT(2.0, 3), HalfT(0.3, 12, power=4)], ids=str)
def test_a_half_t_integrates_to_one_and_has_its_own_draws(half_t):
    def density(sd):
        kernel = (1 + (sd / half_t.scale) ** half_t.power / half_t.df) ** (
            -(half_t.df + 1) / half_t.power
        )
        return kernel * np.exp(half_t.log_density_at_zero)

    assert integrate.quad(density, 0, np.inf)[0] == pytest.approx(1)
    draws = half_t.draw(np.random.default_rng(1), 20_000)
    assert integrate.quad(density, 0, np.quantile(draws, 0.8))[0] == pytest.approx(0.8, abs=0.012)


def test_the_prior_of_a_covariance_matrix_is_half_t_and_uniform_where_the_data_begin():
    data = grid.simulate(Design("growth", 12, 4, "unstructured", 1, 1), 1).assign(
        x=lambda d: d.x + 60
    )
    model = run(data, "mixed y || g: x, cov(un)")[2].model
    (prior,) = (x for x in model.priors if x.written.name == "lkj")

    def sds_and_correlation(entries):
        basis = np.array([[1, 60], [0, data.x.std(ddof=0)]])
        at_60 = basis @ entries[[[0, 1], [1, 2]]] @ basis.T
        sds = np.sqrt(np.diag(at_60))
        return np.array([*sds, at_60[0, 1] / sds.prod()])

    half_t, rng = stats.t(3, scale=data.y.std(ddof=0)), np.random.default_rng(1)
    draws = np.array([prior.draw(rng, 1) for _ in range(2000)])
    first, second, correlation = np.array(list(map(sds_and_correlation, draws))).T
    for shares in (2 * half_t.cdf(first) - 1, 2 * half_t.cdf(second) - 1, (1 + correlation) / 2):
        assert stats.kstest(shares, "uniform").pvalue > 0.001
    values = np.ones(len(model.names))
    for entries in draws[:3]:
        values[prior.positions], steps = entries, 1e-10 * np.diag(entries)
        slopes = [
            sds_and_correlation(entries + x) - sds_and_correlation(entries - x) for x in steps
        ]
        expected = np.log(2 * half_t.pdf(sds_and_correlation(entries)[:2])).sum() + np.log(0.5)
        expected += np.linalg.slogdet(slopes / (2 * np.diag(steps))[:, None])[1]
        assert densities_at(replace(model, log_prior=prior.log_density), values)[
            1
        ] == pytest.approx(expected, abs=1e-3)


SOME_DESIGNS = [
    Design("growth", 20, 8, "independent", 3, 0),
    Design("growth", 40, 5, "unstructured", 0.4, 0.2),
    Design("trial", 30, 12, "unstructured", 0.4, 0),
    Design("trial", 20, 40, "intercepts", 0, 0),
    Design("trial", 30, 12, "nested", 3, 1.5),
]


def test_ordinary_designs_have_the_errors_of_reml_in_any_units():
    datasets = [grid.simulate(design, seed) for seed, design in enumerate(SOME_DESIGNS)]
    units = [(1e-3, 1e4), (1e4, 1e-3), (30, 1), (1e-3, 1e-3), (1e4, 7)]
    errors = grid.reml_errors(SOME_DESIGNS, datasets)
    for design, data, unit, reml in zip(SOME_DESIGNS, datasets, units, errors, strict=True):
        table, result = grid.fit_in_units(design, data, *unit, seed=1, draws=5000)
        np.testing.assert_allclose(table.sd, reml, grid.LARGEST_GAP, err_msg=str(design))
        assert not result.cautions


@pytest.mark.parametrize(
    "command",
    [
        "mixed y x || g: x, cov(unstructured)",
        "mixed y x || g: x, noconstant",
        "xtreg y x",
        "meglm b x || g: x, family(bernoulli)",
    ],
)
def test_a_change_of_units_changes_only_the_units(command):
    data = grid.simulate(Design("growth", 25, 6, "independent", 1, 0.5), 2)
    data["b"] = data.y > data.y.median()
    quantiles = []
    for y_unit, x_unit in ((1, 1), (1e-3, 1e4), (1e4, 1e-3)):
        scaled = data.assign(y=data.y * y_unit, x=data.x * x_unit)
        chains = run(scaled, command, "", "xtset g")[2].main
        powers = np.array(
            [
                (
                    2 if "igma" in x or "var" in x else 1,
                    x.endswith(":x") + 2 * ("U1" in x or "2_2" in x) + ("2_1" in x),
                )
                for x in chains.names
            ]
        )
        units = (y_unit if "family" not in command else 1) ** powers[:, 0] / x_unit ** powers[
            :, 1
        ].astype(float)
        draws = chains.draws[0] / units
        quantiles = quantiles if len(quantiles) else np.quantile(draws, [0.1, 0.5, 0.9], axis=0)
        below = (draws < quantiles[:, None]).mean(axis=1)
        assert np.abs(below - [[0.1], [0.5], [0.9]]).max() < 0.07, (y_unit, below)


def test_a_slope_variance_is_not_invented_nor_a_small_one_inflated():
    rng = np.random.default_rng(1)
    site, arm = np.repeat(np.arange(30), 40), np.tile([0, 1], 600)
    data = pd.DataFrame(
        {
            "site": site,
            "arm": arm,
            "y": 100 + 2 * arm + rng.normal(0, 5, 30)[site] + rng.normal(0, 15, 1200),
        }
    )
    table = run(data, "mixed y arm || site: arm, covariance(unstructured)")[1]
    assert table.lower["U:Sigma_2_2"] < 0.1 and table.sd["y:arm"] == pytest.approx(
        30 / 1200**0.5, 0.2
    )
    data["y"] = (
        rng.normal(0, 0.12, 30)[site]
        + rng.normal(0, 0.25, 30)[site] * arm
        + rng.normal(0, 0.7, 1200)
    )
    variances = run(data, "mixed y arm || site: arm, covariance(unstructured)")[1].loc[
        ["U:Sigma_1_1", "U:Sigma_2_2"]
    ]
    assert (variances.lower < [0.12**2, 0.25**2]).all() and (
        variances.upper > [0.12**2, 0.25**2]
    ).all()


@pytest.mark.parametrize(("mean", "between", "within"), [(300, 280, 30), (0, 10, 0.01)])
def test_the_vague_defaults_allow_for_the_groups(mean, between, within):
    """The balanced analysis of variance gives both the mean and the residual variance."""
    rng, g = np.random.default_rng(1), np.repeat(np.arange(20), 400 if mean else 5)
    y = pd.Series(mean + rng.normal(0, between, 20)[g] + rng.normal(0, within, len(g)))
    table = run(pd.DataFrame({"y": y, "g": g}), "mixed y || g:")[1]
    assert table["mean"]["y:_cons"] == pytest.approx(y.mean(), abs=0.1 * table.sd["y:_cons"])
    assert table["median"]["e.y:sigma2"] == pytest.approx(y.groupby(g).var().mean(), 0.04)


def test_multilevel_models_have_bayes_factors():
    session = bridge.Session(grid.simulate(Design("trial", 30, 12, "independent", 1, 0), 1))
    for name, command in {
        "pooled": "regress y x",
        "groups": "mixed y x || g:",
        "slopes": "mixed y x || g: x, cov(un)",
    }.items():
        session.run(f"bayes, rseed(1) mcmcsize(2000): {command}")
        session.run(f"estimates store {name}")
    factors = session.run("bayesstats ic groups pooled slopes").tables["ic"].lbf
    assert factors["pooled"] < -20 and factors["slopes"] < 0


def test_a_variance_that_only_the_groups_make_small_keeps_its_bayes_factor():
    data = grid.simulate(Design("growth", 25, 8, "intercepts", 3, 0), 1)
    factors = []
    for unit in (1, 0.1):
        session = bridge.Session(data.assign(y=data.y * unit))
        session.run("bayes, rseed(1): regress y x")
        session.run("estimates store pooled")
        result = session.run("bayes, rseed(1): mixed y x || g:")
        assert ("rescaled" in result.text) == (unit < 1)
        factors.append(session.run("bayesstats ic pooled .").tables["ic"].lbf.iloc[1])
    # The scale b of igamma(.01, b) adds .01 log(b) - b/variance to a log marginal likelihood.
    pooled = np.var(data.y - np.polyval(np.polyfit(data.x, data.y, 1), data.x))
    change = 0.01 * np.log(1e-10) + 0.01 * (99 / pooled + 1)
    assert factors[1] - factors[0] == pytest.approx(change, abs=0.03)


@pytest.mark.parametrize(
    ("command", "written"),
    [
        (
            "mixed y x || a: x, cov(un)",
            "prior({y:}, normal(0,10000)) prior({e.y:sigma2}, igamma(.01,.01)) prior({U:Sigma,m}, iwishart(2,3,I(2)))",
        ),
        (
            "mixed y x || a:",
            "prior({y:}, normal(0,10000)) prior({e.y:sigma2} {U0:sigma2}, igamma(.01,.01))",
        ),
        ("zinb visits x, inflate(x)", "prior({visits:} {inflate:} {lnalpha}, normal(0,10000))"),
        ("truncreg y x, ll(0)", "prior({y:}, normal(0,10000)) prior({sigma2}, igamma(.01,.01))"),
    ],
)
@pytest.mark.parametrize("unit", [1e-4, 1e5])
def test_statapriors_gives_statas_defaults_in_any_units(frame, command, written, unit):
    session = bridge.Session(frame.assign(y=frame.y * unit, x=frame.x / 1e4))
    theirs, ours = (
        session.run(f"bayes, dryrun {x}: {command}").text for x in (written, "statapriors")
    )
    assert sorted(theirs.split()) == sorted(ours.split())


def test_an_option_that_names_statas_family_gets_it(frame):
    def summary(options):
        return (
            bridge.Session(frame)
            .run(f"bayes, dryrun {options}: mixed y x || a: x, cov(un) || b:")
            .text
        )

    assert "{UU0:sigma2} ~ igamma(2,.01)" in summary("igammaprior(2 .)")
    assert "iwishart(2,3,I(2))" in summary(
        "iwishartprior(.)"
    ) and "{UU0:sigma2} ~ halft" in summary("iwishartprior(.)")
    with pytest.raises(bridge.BridgeError, match="weakprior and statapriors"):
        summary("weakprior statapriors")


def test_gibbs_leaves_a_half_t_variance_to_the_random_walk():
    data = grid.simulate(Design("growth", 8, 6, "intercepts", 1, 0), 1)
    line = (
        "bayes, gibbs method(rwmh) blocksummary rseed(1) mcmcsize(100) burnin(50): mixed y x || g:"
    )
    shown = bridge.Session(data).run(line).text
    assert "{e.y:sigma2} (Gibbs)" in shown and re.search(r"\d: \{U0:sigma2\}\n", shown)


@pytest.fixture(scope="module")
def plain():
    """Poisson counts, a half-normal outcome, Weibull times, and a selection on the error."""
    rng = np.random.default_rng(15)
    x, z, u, v = rng.normal(size=(4, 100))
    selected = 0.3 + 0.7 * x + 0.8 * z + u > 0
    columns = {"x": x, "z": z, "s": selected, "year": 2000 + 3 * z, "t": rng.weibull(3, 100)}
    columns |= {"y": np.where(selected, 1 + x + 0.7 * u + 0.51**0.5 * v, np.nan)}
    return pd.DataFrame(
        columns
        | {"n": rng.poisson(np.exp(1 + 0.3 * x)), "half": abs(v), "hurdled": abs(v) * (u < 1)}
    )


@pytest.mark.parametrize(
    ("command", "name", "limits"),
    [
        ("heckman y x, select(s = x z)", "athrho", (-1, 3)),
        ("nbreg n x", "lnalpha", (-8, 0)),
        ("glm n x, family(nbinomial ml)", "lnalpha", (-8, 0)),
        ("nbreg n x, dispersion(constant)", "lndelta", (-8, 1)),
        ("zip n x, inflate(_cons)", "inflate:_cons", (-8, 0)),
        ("zinb n x, inflate(year) probit", "inflate:year", (-1, 1)),
        ("streg x in 1/30, distribution(ggamma)", "kappa", (-2, 5)),
        ("truncreg half x z, ll(0)", "sigma2", (0.2, 5)),
        ("churdle linear hurdled x z, select(x) ll(0)", "lnsigma", (-1, 1)),
        ("churdle linear hurdled x z, select(x) ll(0) het(z)", "lnsigma:_cons", (-1, 1)),
    ],
)
def test_the_posterior_keeps_off_a_plateau(plain, command, name, limits):
    table = run(plain, command, "", "stset t")[1]
    assert limits[0] < table.lower[name] < table.upper[name] < limits[1]


def test_the_dispersion_of_poisson_counts_has_its_exact_posterior_and_marginal_likelihood(plain):
    result, _, fit = run(plain, "nbreg n")
    constant, lnalpha = np.meshgrid(np.linspace(0.6, 1.5, 90), np.linspace(-14, 2, 160))
    size, (counts, frequencies) = (
        np.exp(-lnalpha)[..., None],
        np.unique(plain.n, return_counts=True),
    )
    logs = (
        stats.nbinom.logpmf(counts, size, size / (size + np.exp(constant)[..., None])) @ frequencies
    )
    logs += stats.norm.logpdf(constant, 0, 100) + stats.norm.logpdf(lnalpha, 0, 2.5)
    lml = special.logsumexp(logs) + np.log(0.9 / 89 * 16 / 159)
    assert result.scalars["lml"] == pytest.approx(lml, abs=0.01 + 4 * result.scalars["lml_se"])
    exact = np.sum(special.softmax(logs) * lnalpha)
    assert fit.main.draws[0, :, 1].mean() == pytest.approx(exact, abs=0.12)
    assert named_by_caution(result) == {"lnalpha"}


def test_the_caution_names_the_figures_that_another_prior_would_change():
    rng, (g, t) = np.random.default_rng(3), np.divmod(np.arange(320), 8)
    y = 0.9 * rng.normal(size=40)[g] + (0.05 + 0.07 * rng.normal(size=40)[g]) * t
    data, command = (
        pd.DataFrame({"g": g, "t": t, "y": y + 0.5 * rng.normal(size=320)}),
        "mixed y t || g: t, cov(un)",
    )
    theirs, ours = (
        bridge.Session(data).run(f"bayes, rseed(1) {x}: {command}") for x in ("statapriors", "")
    )
    slopes = data.groupby("g").apply(lambda person: np.polyfit(person.t, person.y, 1)[0])
    assert (
        ours.tables["summary"].sd["y:t"] == pytest.approx(slopes.sem(), 0.15) and not ours.cautions
    )
    assert theirs.tables["summary"].sd["y:t"] > 2 * slopes.sem()
    assert {"y:t", "U:Sigma_2_2"} <= named_by_caution(theirs) and "y:_cons" not in named_by_caution(
        theirs
    )


@pytest.mark.parametrize(("limit", "seed", "is_material"), [(-1, 1, False), (0.5, 4, True)])
def test_the_caution_names_slopes_whose_intervals_a_ridge_would_widen(limit, seed, is_material):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(6000, 2)).T
    data = pd.DataFrame({"x": x, "z": z, "y": (x + z) / 8**0.5 + rng.normal(size=6000)})
    data, command = data[data.y > limit][:300], f"truncreg y x z, ll({limit})"
    flat = "prior({sigma2}, density(({sigma2}<9)/sqrt({sigma2}))) initial({sigma2} 1)"
    ours, theirs = (bridge.Session(data).run(f"bayes, rseed(1) {x}: {command}") for x in ("", flat))
    narrow, wide = (x.tables["summary"].eval("upper - lower") for x in (ours, theirs))
    assert ((wide / narrow > 1.15) == is_material).all()
    assert named_by_caution(ours) == set(narrow.index if is_material else [])


def test_statas_inverse_wishart_gets_no_caution_where_it_does_no_harm():
    data = grid.simulate(Design("growth", 100, 4, "unstructured", 3, 3), 1)
    assert not run(data, "mixed y x || g: x, cov(un)", "statapriors")[0].cautions


FIRST_EDITION = ROOT / "fixtures" / "first-edition"


@pytest.mark.parametrize(
    ("name", "prior"),
    [("wishart", "iwishart(2,3,diag((1,0.1)))"), ("nbreg", "{lnalpha} ~ normal(0,10000)")],
)
def test_a_stored_fit_goes_on_under_the_priors_that_it_had(wages, name, prior):
    session = bridge.Session(wages)
    session.run(f'chains use "{FIRST_EDITION / name}.dta"')
    assert prior in session.run("bayesmh, extend(40) saving(longer)").text
    session.run("chains use longer")
    assert prior in session.run("bayesmh, extend(40)").text


def test_so_does_a_checkpoint(wages):
    shutil.copy(FIRST_EDITION / "wishart.ckpt", "c")
    saved = bridge.read_chains(FIRST_EDITION / "wishart.dta")
    session = bridge.Session(wages)
    result = session.run(
        saved.metadata["command"].replace("mcmcsize(60)", "mcmcsize(90) checkpoint(c)")
    )
    assert "iwishart" in result.text and "carried on" in " ".join(result.notes)
    np.testing.assert_array_equal(session.state.estimates.chains.draws[:, :60], saved.draws)

"""bayesgraph and bayesreport."""

import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from standin import Stata

import bridge
from bridge.chains.chains import Chains
from bridge.cli import main

KINDS = "diagnostics trace ac histogram kdensity cusum matrix rank interval".split()
LINEAR = "likelihood(normal({var})) prior({y:}, normal(0,100)) prior({var}, igamma(1,1)) rseed(1)"


def loaded(draws, names="ab"):
    zeros = np.zeros(draws.shape[:2])
    return bridge.Chains(Chains(list(names), draws, zeros, zeros, list(names)))


@pytest.fixture
def chains():
    rng = np.random.default_rng(1)
    return loaded(np.dstack([rng.normal(size=(2, 20_001)), rng.exponential(size=(2, 20_001))]))


def layers(chains, kind, specs, **options):
    return chains.graph(kind, specs, **options).pages[0].panels[0].layers


def test_what_is_plotted_is_what_the_draws_hold(chains):
    a, b = chains.draws.transpose(2, 0, 1)
    trace = layers(chains, "trace", "a")[1]
    assert (trace.y == a[1, trace.x.astype(int) - 1]).all() and len(trace.x) <= 10_000
    assert (trace.y.min(), trace.y.max()) == (a[1].min(), a[1].max())
    sums = layers(chains, "cusum", "b", skip=9)[0]
    np.testing.assert_allclose(sums.y, np.cumsum(b[0, ::10] - b[0, ::10].mean()))
    assert sums.x[-1] == 20_001
    (bars,) = layers(chains, "histogram", "a")
    assert np.trapezoid(bars.y, bars.x) == pytest.approx(1)
    for name, exact in (("a", stats.norm), ("b", stats.expon)):
        curve = layers(chains, "kdensity", name)[0]
        assert np.abs(curve.y - exact.pdf(curve.x)).max() < (0.02 if name == "a" else 0.11)
    ranks = stats.rankdata(a).reshape(a.shape) - 0.5
    counts = np.histogram(ranks[0], 20, (0, a.size))[0]
    assert (layers(chains, "rank", "a")[0].y[::2] == counts).all()
    outer, inner, median = layers(chains, "interval", "b", clevel=90)
    ends = [*outer.x[:2], *inner.x[:2], *median.x]
    np.testing.assert_allclose(ends, np.percentile(b, [5, 95, 25, 75, 50]))


@pytest.mark.parametrize("kind", KINDS)
def test_odd_draws_and_names_are_drawn(kind):
    draws = np.dstack([np.full((2, 30), 0.1), np.arange(60).reshape(2, 30) % 3])
    for own in (draws, draws[:, :1]):
        graph = loaded(own, ["a", "$x^$ <b>"]).graph(kind, saving="g.pdf", replace=True)
        assert Path("g.pdf").read_bytes().startswith(b"%PDF")
        assert all(
            np.isfinite(x.y).any() for p in graph.pages[0].panels for x in p.layers if len(x.y)
        )


def test_files_are_written_whole_and_never_replaced_unasked(chains):
    assert chains.graph("trace", "a", skip=99, saving="t.svg").notes == ["File t.svg saved."]
    assert "<svg" in Path("t.svg").read_text()
    Path("d_2.png").write_text("mine")
    with pytest.raises(bridge.BridgeError, match=r"d_2\.png"):
        chains.graph(saving="d.png")
    assert not Path("d_1.png").exists() and Path("d_2.png").read_text() == "mine"
    with pytest.raises(bridge.BridgeError, match=r"\.png, \.svg or \.pdf"):
        chains.graph(saving="d.gph")
    assert chains.graph("ac")._repr_html_().startswith("<img")


def test_a_do_file_exports_its_graph(frame):
    frame.to_stata("d.dta")
    lines = [
        "use d",
        f"bayesmh y x, {LINEAR}",
        "bayesgraph diag {y:x}, acopts(lags(80)) histopts(normal) title(A) saving(chk)",
        "graph export g.png, width(500)",
    ]
    Path("a.do").write_text("\n".join(lines))
    assert main(["do", "a.do"]) == 0 and Path("g.png").read_bytes().startswith(b"\x89PNG")


def test_stata_draws_its_own_graph_and_keeps_its_data(frame):
    frame.to_stata("d.dta", write_index=False)
    main(["install", "stata", "--dir", "ado"])
    stata, seen = Stata(Path("ado").absolute(), Path.cwd(), 14), []

    def twoway(stata, text):
        first, last = map(int, re.search(r"y x in (\d+)/(\d+)", text).groups())
        seen.append(stata.data["y"][first - 1 : last])

    stata.natives |= {"twoway": twoway, "graph": lambda stata, text: seen.append(text)}
    stata.type(f"use d.dta\nbridge bayesmh y x, {LINEAR} mcmcsize(500) saving(fit)")
    stata.type("bridge bayesgraph diagnostics {var} {y:x}, name(mine)")
    draws = bridge.read_chains("fit").draws[0]
    assert (seen[0] == draws[:, 2]).all() and (seen[6] == draws[:, 0]).all()
    assert seen[4].endswith('title("var") name(mine, replace)') and "name(mine2," in seen[10]
    assert list(stata.data) == list(frame) and stata.c["filename"] == "d.dta"


def test_the_report_stands_alone_and_keeps_text_as_text(frame):
    session, title = bridge.Session(frame), "<script>alert(1)</script> & co"
    summary = session.run(f"bayesmh y x if z<60, {LINEAR}").tables["summary"]
    session.run(f'bayesreport using page, title("{title}")')
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, given: tags.append((tag, dict(given)))
    parser.handle_data = texts.append
    parser.feed(Path("page.html").read_text())
    assert title in texts and f"{summary.at['y:x', 'mean']:#.4g}" in texts
    assert any("if z<60" in text for text in texts)
    assert not {"script", "link", "a"} & {tag for tag, _ in tags}
    assert [given["src"][:10] for tag, given in tags if tag == "img"] == ["data:image"] * 4
    with pytest.raises(bridge.BridgeError, match="replace"):
        session.run("bayesreport using page.html")


def test_the_prior_the_likelihood_and_the_posterior(frame):
    def curves(model, likelihood, prior, name):
        fit = bridge.bayesmh(
            model, data=frame[:10], likelihood=likelihood, prior=prior, rseed=1, mcmcsize=100_000
        )
        return {x.label: x for x in layers(fit, "prior", name)}

    def check(curve, exact, within):
        known = np.isfinite(curve.y)
        np.testing.assert_allclose(
            curve.y[known], (exact.pdf(curve.x) / exact.pdf(curve.x).max())[known], atol=within
        )

    ill = frame.sick[:10].sum()
    found = curves("sick", "dbernoulli({p})", {"{p}": "beta(2,8)"}, "p")
    for label, a, b in (
        ("Prior", 2, 8),
        ("Likelihood", ill + 1, 11 - ill),
        ("Posterior", ill + 2, 18 - ill),
    ):
        check(found[label], stats.beta(a, b), 1e-9)
    found = curves("y x", "normal(1)", {"{y:x}": "normal(1, .5)", "{y:_cons}": "flat"}, "x")
    slope = np.polyfit(frame.x[:10], frame.y[:10], 1)[0]
    check(found["Likelihood"], stats.norm(slope, (10 * frame.x[:10].var(ddof=0)) ** -0.5), 0.05)


def test_chains_can_be_drawn_apart(chains):
    together = layers(chains, "trace", "a")
    panels = chains.graph("trace", "a", bychain=True).pages[0].panels
    pages = chains.graph("trace", "a", sepchains=True).pages
    for number, whole in enumerate(together):
        assert (panels[number].layers[0].y == whole.y).all()
        assert (pages[number].panels[0].layers[0].y == whole.y).all()


def test_a_report_has_the_ratios_that_the_fit_showed(frame):
    fit = bridge.bayes("logit sick x, or", data=frame, mcmcsize=1000, rseed=1)
    fit.report("odds.html")
    ratios = Path("odds.html").read_text().partition("Odds ratio, draw by draw")[2]
    assert f"<td>{np.exp(fit.draws[..., 0]).mean():#.4g}</td>" in ratios

"""Translated functions against R, NumPy and Stata at zeros, infinities and far tails."""

import itertools
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import special

import bridge
from bridge.evaluators.python import tracing
from bridge.evaluators.r import translate
from bridge.evaluators.r.builtins import BUILTINS
from bridge.evaluators.r.values import Numbers, of_numbers
from bridge.evaluators.vectors import Vector, axis_of
from bridge.formats.r_objects import RVector, serialised
from bridge.formats.r_parser import read_objects
from bridge.graph import nodes, ops
from bridge.graph.evaluate import evaluate

EDGES = [-np.inf, -3, -1.5, 0, 0.25, 1, 2, 2.5, 40, np.inf, np.nan]
ARGUMENTS = {
    "norm": "mean sd", "lnorm": "meanlog sdlog", "exp": "rate", "chisq": "df", "t": "df",
    "gamma": "shape rate|shape scale", "weibull": "shape scale", "beta": "shape1 shape2",
    "unif": "min max", "cauchy": "location scale", "logis": "location scale", "binom": "size prob",
    "pois": "lambda", "geom": "prob", "nbinom": "size prob|size mu",
}  # fmt: skip
UNARY = """abs sign floor ceiling trunc sqrt exp expm1 log log1p log2 log10 digamma gamma lgamma
    lfactorial sin cos tan asin acos atan sinh cosh tanh atanh qnorm qlogis"""
FAR = {
    "pgamma": [[1e-9, 2000, 1e5], [0.5, 60, 3e3], [1]],
    "ppois": [[0, 3, 900, 1e4], [1e-3, 800, 5e3]],
    "pchisq": [[1e-6, 5e3], [3, 200]],
    "pt": [[-1e40, -60, 60, 1e200], [9, 1e3, 1e5]],
    "pbeta": [[1e-30, 0.2, 0.999], [15, 2e3], [0.5, 150]],
    "pnorm": [[-1e3, -40, 40], [0], [1]],
    "plogis": [[-1e3, 1e3], [0], [1]],
    "pweibull": [[1e-9, 1e3], [3], [1]],
}


# Where a host's own value is an accident of its algorithm, or differs between its versions.
QUIRKS = {
    "pbeta": lambda q, a, b: (q <= 0) & ((a == 0) | (b == np.inf)),
    "pexp": lambda q, rate: rate == -np.inf,
    "dnbinom": lambda x, size, mu: (x > 0) & (size == 0) & (mu == 0),
    "dweibull": lambda x, shape, scale: np.isinf(shape + scale) & ((x == scale) | (x == 0)),
    "dlnorm": lambda x, mean, sd: (x == 0) & (mean == -np.inf),
    "gammaln": lambda x: x == -np.inf,
    "betaln": lambda a, b: ~((a >= 0) & (b >= 0)),
}


def list_calls():
    """Each is a name, its arguments' names, their columns and its options."""
    for name in UNARY.split():
        yield name, [""], [EDGES], {}
    for name in ["^", "%%", "%/%", "/", "lchoose", "lbeta", "beta", "pmin", "pmax"]:
        yield name, ["", ""], [EDGES] * 2, {}
    for family, spellings in ARGUMENTS.items():
        for keys in (["", *spelling.split()] for spelling in spellings.split("|")):
            grids = [[EDGES] * len(keys)]
            yield f"d{family}", keys, grids[0], {"log": True}
            grids += [FAR[f"p{family}"]] if f"p{family}" in FAR else []
            if f"p{family}" in BUILTINS:
                for grid, lower, logged in itertools.product(grids, [True, False], [True, False]):
                    yield f"p{family}", keys, grid, {"lower.tail": lower, "log.p": logged}


def columns_of(grid):
    """Every combination that has at most one infinity."""
    rows = np.array(list(itertools.product(*grid)), float)
    return list(rows[np.isinf(rows).sum(axis=1) <= 1].T)


def translate_call(name, keys, values, options):
    formals, build = BUILTINS[name]
    flags = [(key, of_numbers(value, True)) for key, value in options.items()]
    given = translate.matched(formals, [*zip(keys, values, strict=True), *flags])
    return build(**{"dots" if k == "..." else k.replace(".", "_"): x for k, x in given.items()})


def on_parameters(build, columns):
    """The value where a branch on a parameter has put the arguments on their edges."""
    point, axis = nodes.point(nodes.Axis("point", 1)), axis_of(len(columns[0]))
    switch = Vector.of_node(point).cell(0)
    value = build([ops.select(switch > 0, nodes.data(x, axis), switch) for x in columns])
    return evaluate(nodes.Graph(point, (value,)), np.ones((1, 1)))[0][0]


def differences(name, columns, ours, theirs):
    wrong = ~np.isclose(ours, theirs, 1e-9, 1e-12, equal_nan=True)
    # At an infinite argument the hosts give up on some limits that exist.
    wrong &= ~(np.isinf(columns).any(axis=0) & np.isnan(theirs))
    if quirk := QUIRKS.get(name.split()[0]):
        wrong &= ~quirk(*columns)
    return [
        f"{name}{row[:-2]}: {row[-2]}, not {row[-1]}"
        for row in np.array([*columns, ours, theirs]).T[wrong].tolist()
    ]


def test_rs_functions_keep_their_values_at_the_edges():
    calls = [(name, keys, columns_of(grid), options) for name, keys, grid, options in list_calls()]
    questions = [
        {
            "name": name,
            "given": RVector("list", [*columns, *options.values()], {"names": [*keys, *options]}),
        }
        for name, keys, columns, options in calls
    ]
    Path("calls.rds").write_bytes(serialised(RVector("list", questions)))
    code = 'saveRDS(lapply(readRDS("calls.rds"), function(x) suppressWarnings(do.call(x$name, x$given))), "r.rds")'
    subprocess.run(["Rscript", "-e", code], check=True)
    wrong = []
    for (name, keys, columns, options), answer in zip(
        calls, read_objects(Path("r.rds")).values, strict=True
    ):
        label = f"{name} {keys[-1]} {options}"
        known = translate_call(name, keys, list(map(of_numbers, columns)), options).vector.numbers
        wrong += differences(label, columns, known, answer.values)

        def build(inputs, call=(name, keys), options=options):
            values = [Numbers(Vector(x.axis.size, x)) for x in inputs]
            return translate_call(*call, values, options).vector.node

        is_given = ~np.isnan(columns).any(axis=0)
        given = [x[is_given] for x in columns]
        wrong += differences(label, given, on_parameters(build, given), answer.values[is_given])
    assert not wrong, "\n".join(dict.fromkeys(wrong))


@pytest.mark.parametrize("name", tracing._NUMERIC)
def test_numpys_functions_keep_their_values_at_the_edges(name):
    ufunc = getattr(np, name, None) or getattr(special, name)
    columns = list(np.array(list(itertools.product(*[EDGES] * ufunc.nin))).T)
    with np.errstate(all="ignore"):
        theirs = ufunc(*columns)
    axis = axis_of(len(theirs))
    ours = tracing._NUMERIC[name](*(nodes.data(x, axis) for x in columns)).value
    assert not (wrong := differences(name, columns, ours, theirs)), "\n".join(wrong)


def test_statas_arithmetic_at_its_edges(capsys):
    Path("edges.do").write_text(
        """display gammaden(1, 1, 0, 0)
        display chi2den(2, 0)
        display exp(709.5)
        local small = 1e-5 / 3
        display "`small'"
        local small = 1e-4 / 3
        display "`small'"
        display round(2.567, 0)
        """
    )
    bridge.do("edges.do")
    expected = ["1", ".5", ".", "3.33333333333e-06", ".0000333333333333", "2.567"]
    assert capsys.readouterr().out.split() == expected

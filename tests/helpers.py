import re

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

import bridge
from bridge.graph.derivatives import gradient
from bridge.graph.evaluate import evaluate
from bridge.graph.llvm.kernels import BASELINE, BatchKernel, PointKernel, host_processor
from bridge.graph.nodes import Graph
from bridge.model.build import build_model
from bridge.model.target import Target
from bridge.model.variables import Variables
from bridge.syntax import scan
from bridge.syntax.bayesmh import parse_bayesmh
from bridge.threads import numerical_work

ONE_ZERO = pd.DataFrame({"y": [0.0]})
EXPECTS_A_CAUTION = pytest.mark.filterwarnings("ignore::bridge.CautionWarning")
PROCESSORS = [host_processor(), BASELINE]


def fit(data, command, *before):
    """The result and the chains of a bayesmh command, given without that word."""
    session = bridge.Session(data)
    for line in before:
        session.run(line)
    return session.run(f"bayesmh {command}"), session.state.estimates.chains


def model_of(data, command, *before):
    session = bridge.Session(data)
    for line in before:
        session.run(line)
    with numerical_work():
        return build_model(parse_bayesmh(scan.tidy(command)).model, Variables(session.state.data))


def densities_at(model, values):
    """The log likelihood and log prior at parameters on their natural scale."""
    likelihood, prior = evaluate(Target(model).natural_graph, np.array([values], float))
    return likelihood[0], prior[0]


def assert_kernels_match(graph, points, rtol=1e-11, atol=1e-11):
    """Both layouts, on this processor and on a baseline one, against NumPy."""
    expected = evaluate(graph, points)
    scalars = Graph(graph.point, tuple(node for node in graph.outputs if node.axis is None))
    for processor in PROCESSORS:
        single = PointKernel(graph, processor)
        np.testing.assert_allclose(
            [single(p) for p in points], np.column_stack(expected), rtol, atol
        )
        if scalars.outputs:
            batch = BatchKernel(scalars, processor)(points)
            np.testing.assert_allclose(batch, [e for e in expected if e.ndim == 1], rtol, atol)


def assert_gradient_matches(output, point, points):
    """The symbolic gradient against fourth-order differences, and its kernels against NumPy."""
    graph = Graph(point, (output, gradient(output, point)))
    heights, slopes = evaluate(graph, points)
    assert np.isfinite(heights).all()

    def at(shift):
        shifted = points[:, None] + 1e-5 * shift * np.eye(points.shape[1])
        values = evaluate(Graph(point, (output,)), shifted.reshape(-1, points.shape[1]))[0]
        return values.reshape(points.shape)

    differences = (8 * (at(1) - at(-1)) - (at(2) - at(-2))) / 12e-5
    np.testing.assert_allclose(slopes, differences, 1e-6, 1e-8 * (1 + np.abs(heights).max()))
    assert_kernels_match(graph, points, 1e-10, 1e-10)


def pages_with(language):
    """Those of the manual that have an example in it."""
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    chosen = (page for page in pages if re.search(f"```({language})", page.read_text()))
    return [page.relative_to(ROOT).as_posix() for page in chosen]

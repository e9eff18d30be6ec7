"""The dippers, and models of bayesmark that are built but not fitted."""

from contextlib import ExitStack

import numpy as np
import pandas as pd
from conftest import ROOT

import bridge
from bridge.analyses.mark.command import parse_bayesmark
from bridge.commands.bayesmh import Estimation
from bridge.graph.evaluate import evaluate
from bridge.graph.nodes import Graph
from bridge.threads import numerical_work

DIPPER = ROOT / "fixtures" / "dipper.inp"


def birds():
    records = [line.strip(";").split() for line in DIPPER.read_text().splitlines()[2:]]
    return pd.DataFrame(records, columns=["ch", "male", "female"]).astype(
        {"male": int, "female": int}
    )


def model_of(text, data=None):
    with ExitStack() as cleanup, numerical_work():
        return Estimation(bridge.Session(data).state, parse_bayesmark(text), cleanup).model


def value(model, node, point):
    return evaluate(Graph(model.parameters.point, (node,)), np.array([point], float))[0][0]

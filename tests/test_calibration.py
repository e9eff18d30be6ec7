"""A quick part of the calibration that `make calibration` runs in full."""

import calibration
import numpy as np
import pytest

from bridge.model import transforms

LEVEL = 0.001


def p_value(name, replications):
    return calibration.p_value(
        np.array([calibration.ranks(name, seed)[1] for seed in range(replications)])
    )


@pytest.mark.parametrize(
    ("name", "replications"),
    [
        ("conjugate", 80),
        ("independence", 80),
        ("nuts", 40),
        ("nuts-gibbs", 30),
        ("rwmh", 30),
        ("random-intercept logit", 20),
    ],
)
def test_ranks_are_uniform(name, replications):
    assert p_value(name, replications) > LEVEL


def test_a_dropped_jacobian_is_caught(monkeypatch):
    usual = transforms.bounded

    def without_slope(*given):
        value, log_slope = usual(*given)
        return value, 0 * log_slope

    monkeypatch.setattr(transforms, "bounded", without_slope)
    assert p_value("independence", 120) < LEVEL


def test_the_errors_of_the_independence_sampler_cover_the_true_mean():
    name = "independence, a skewed share"
    errors = np.array([calibration.error_in_mcses(name, seed, 1000) for seed in range(200)])
    assert calibration.coverage(errors)[1] > LEVEL > calibration.coverage(1.4 * errors)[1]

"""Chains made for the tests of files, and ways to move and compare them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bridge.chains.chains import Chains, Record
from bridge.chains.names import Axis
from bridge.cli import main
from bridge.formats.draws.format import Loss, Reading
from bridge.formats.draws.registry import Destination, read_chains

NAMES = ["y:x", "y:1.a#c.z", "b[1,1]", "b[1,2]", "b[2,1]", "b[2,2]", "t[St. Paul's]", "t[a, b]"]


def made(names, draws, **record):
    unknown = np.full(draws.shape[:2], np.nan)
    return Chains(names, draws, unknown, unknown, names, {}, Record(**record))


def sample(length=20, warmup=4):
    """Two chains that have one of everything."""
    rng = np.random.default_rng(5)

    def part(count, first):
        statistics = {"divergent": rng.integers(0, 2, (2, count)) * 1.0}
        statistics["stepsize"] = rng.uniform(size=(2, count))
        iterations = np.tile(first + 3 * np.arange(count), (2, 1))
        axes = {"t": [Axis("school", ["St. Paul's", "a, b"])]}
        return Chains(
            NAMES,
            rng.normal(size=(2, count, len(NAMES))),
            rng.normal(size=(2, count)),
            rng.normal(size=(2, count)),
            NAMES,
            record=Record([1, 2], iterations, statistics, axes),
        )

    chains = part(length, 1 + 3 * warmup)
    return replace(chains, record=replace(chains.record, warmup=part(warmup, 1)))


def write(chains, name, to=None):
    """The notes on what was lost."""
    notes = Destination.of(Path(name), to, True).write(chains)[1]
    return " ".join(note for note in notes if isinstance(note, Loss))


def read(*names, **choices):
    reading = Reading(**choices)
    return read_chains(list(map(Path, names)), reading), " ".join(reading.notes)


def bits(values):
    """Every NaN is one value, and 0 is not -0."""
    return np.where(np.isnan(values), np.nan, values).view(np.int64).tolist()


def contents(chains):
    record = chains.record
    return {
        "names": chains.names,
        "draws": bits(chains.draws),
        "numbers": chains.numbers,
        "iterations": chains.numbered.tolist(),
        "log likelihood": bits(chains.log_likelihood),
        "log posterior": bits(chains.log_posterior),
        "sampler statistics": {name: bits(x) for name, x in record.statistics.items()},
        "dimensions": {k: [(x.name, list(x.labels)) for x in v] for k, v in record.axes.items()},
        "base levels": chains.layout,
        "metadata": chains.metadata,
        "warm-up": record.warmup and contents(record.warmup),
    }


def convert(capsys, *arguments):
    """The shell command's status, and what it said."""
    status = main(["convert", *map(str, arguments)])
    said = capsys.readouterr()
    assert not said.out
    return status, said.err

"""Evaluators in files of other encodings, and R where rpy2 cannot start it."""

from pathlib import Path

import pytest

import bridge

# Each centres the posterior on the number of letters in a word that is not ASCII.
SOURCES = {
    "R": '# Modèle\r\nbell <- function(p) -50 * (p - nchar("déjà€"))^2\r\n',
    "py": '# Modèle\r\ndef bell(p):\r\n    return -50 * (p[0] - len("déjà€")) ** 2\r\n',
}


def mean_from(source):
    fit = bridge.bayesmh(evaluator="bell", source=source, init=[0], mcmcsize=300, rseed=1)
    return fit.draws.mean()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
@pytest.mark.parametrize("suffix", SOURCES)
def test_a_function_is_read_in_any_encoding(suffix, encoding):
    Path(f"model.{suffix}").write_bytes(SOURCES[suffix].encode(encoding))
    assert mean_from(f"model.{suffix}") == pytest.approx(5, abs=0.05)


def test_pythons_own_declaration_of_an_encoding_is_followed():
    source = '# coding: cp1251\ndef bell(p):\n    return -50 * (p[0] - ord("Я")) ** 2\n'
    Path("model.py").write_bytes(source.encode("cp1251"))
    assert mean_from("model.py") == pytest.approx(ord("Я"), abs=0.05)


@pytest.mark.parametrize(
    "failure", ["raise OSError('built for another R')", "import os; os._exit(3)"]
)
def test_rscript_stands_in_for_a_broken_rpy2(failure, monkeypatch, capfd):
    Path("broken").mkdir()
    Path("broken/rpy2.py").write_text(failure)
    monkeypatch.setenv("PYTHONPATH", str(Path("broken").absolute()))
    Path("model.R").write_bytes(SOURCES["R"].encode("cp1252"))
    assert mean_from("model.R") == pytest.approx(5, abs=0.05)
    assert "Traceback" not in capfd.readouterr().err

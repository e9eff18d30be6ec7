"""Do-files and evaluators as Windows saves them, and the labels of SPSS's text codes."""

from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

import bridge

TOWNS = pd.DataFrame({"y": [1.0, 2, 3, 40], "town": ["Malmö", "Malmö", "Malmö", "York"]})
SOURCES = {
    "f.R": '# Größe\r\nf <- function(p) -(p[1] - utf8ToInt("ö"))^2 / 2\r\n',
    "f.py": '# Größe\r\ndef f(p):\r\n    return -((p[0] - CENTRE) ** 2) / 2\r\nCENTRE = ord("ö")\r\n',
}


def centre_of(source):
    command = f"bayesmh, evaluator(f, source({source}) parameters({{a}})) mcmcsize(500) rseed(1)"
    return bridge.Session().run(command).tables["summary"].values[0, 0]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_do_file_names_the_same_words_as_its_data(encoding):
    TOWNS.to_csv("d.csv", index=False)
    lines = ["* Größe", "import delimited d.csv", 'keep if town == "Malmö"', "bayesmh y, ///"]
    lines += ["likelihood(normal(1)) prior({y:}, flat) mcmcsize(200)"]
    Path("a.do").write_text("\n".join(lines), encoding, newline="\r\n")
    assert bridge.do("a.do")[0].scalars["N"] == 3


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
@pytest.mark.parametrize("source", SOURCES)
def test_an_evaluator_keeps_its_letters(source, encoding):
    Path(source).write_bytes(SOURCES[source].encode(encoding))
    assert centre_of(source) == pytest.approx(ord("ö"), abs=0.3)


def test_python_may_declare_its_encoding():
    text = "# -*- coding: cp1251 -*-\n" + SOURCES["f.py"].replace("ö", "ж").replace("ß", "")
    Path("f.py").write_bytes(text.encode("cp1251"))
    assert centre_of("f.py") == pytest.approx(ord("ж"), abs=0.3)


def test_text_codes_show_their_labels_and_are_still_compared_as_codes():
    frame = pd.DataFrame({"y": [1.0, 2, 3, 4, 5, 6], "g": list("112233")})
    labels = {"g": {"1": "Own", "2": "Rent", "3": "Rent"}}
    pyreadstat.write_sav(frame, "d.sav", variable_value_labels=labels)
    session, rest = bridge.Session("d.sav"), "likelihood(normal(1)) prior({y:}, flat) mcmcsize(200)"
    assert session.run(f"bayesmh y i.g, {rest}").text.count("Rent") == 2
    assert session.run(f'bayesmh y if g == "2", {rest}').scalars["N"] == 2


def test_text_codes_name_the_equations_of_mlogit_by_their_labels():
    frame = pd.DataFrame({"g": list("357") * 10})
    labels = {"g": {"3": "Own", "5": "Rent", "7": "Other"}}
    pyreadstat.write_sav(frame, "d.sav", variable_value_labels=labels)
    line = "bayes, prior({7:}, normal(9, 1e-4)) mcmcsize(200) rseed(1): mlogit g, baseoutcome(5)"
    means = bridge.Session("d.sav").run(line).tables["summary"]["mean"]
    assert list(means.index) == ["Own:_cons", "Other:_cons"]
    assert means["Other:_cons"] == pytest.approx(9, abs=0.1)

"""Encounter histories, in MARK's files and in other data."""

import re
from pathlib import Path

import numpy as np
import pytest
from mark_models import DIPPER, birds, model_of, value

import bridge


@pytest.mark.parametrize(
    "content",
    [b'"110 2;"\r\n"101 3;"\r\n', b"110 2;\x1a\n\xef\xbb\xbf101 3;\r\n\x1a\r\n", b"110\xc2\xa02;101 3;"],
)  # fmt: skip
def test_quotes_and_invisible_marks_make_no_difference(content):
    Path("a.inp").write_bytes(content)
    model = model_of("cjs using a.inp")
    expected = 2 * np.log(0.25 * 0.75) + 3 * np.log(0.25 * 0.25)
    assert value(model, model.log_likelihood, [0, 0]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(b"", "utf-16"), (b"\xfe\xff", "utf-16-be"), (b"", "cp1252"), (b"\xef\xbb\xbf", "cp1252")],
)
def test_other_encodings_give_the_same_animals(mark, encoding):
    Path("a.inp").write_bytes(mark + "110\xa02; /* Malmö */\r\n101 3;".encode(encoding))
    model = model_of("cjs using a.inp")
    expected = 2 * np.log(0.25 * 0.75) + 3 * np.log(0.25 * 0.25)
    assert value(model, model.log_likelihood, [0, 0]) == pytest.approx(expected)


@pytest.mark.parametrize(
    "content",
    [
        "1000000000 7; 1100000000 2; 1010000000 2; 1001000000 1; 0010000000 6; 0010100000 1;"
        "0010000100 1; 0000100000 5; 0000101000 1; 0000001000 4;",
        "101010 9; 101011 1; 101100 2; 110000 1;",
        "100000 5; 010000 0; 100100 1; 001000 4; 001001 1; 000010 4; 000011 1;",
    ],
    ids=["joint", "known fates", "recoveries"],
)
def test_a_small_file_of_live_dead_pairs_is_refused(content):
    Path("a.inp").write_text(content)
    with pytest.raises(bridge.BridgeError, match="live-dead pairs"):
        model_of("cjs using a.inp")
    animals = sum(map(int, re.findall(r" (\d+);", content)))
    assert model_of("cjs using a.inp, force").declared.sample.size == animals


@pytest.mark.parametrize(
    "content",
    [
        "10 50; 11 30;",
        "1000 50; 1100 9; 1010 4; 1001 2;",
        "1000 9; 1100 3; 1010 2; 1011 1; 0010 8; 0011 2;",
        "1.1.10 9; 1.1.11 4; 0.1.10 8; 0.0.11 8;",
    ],
)
def test_live_captures_that_could_be_pairs_by_chance_or_design_are_fitted(content):
    Path("a.inp").write_text(content)
    animals = sum(map(int, re.findall(r" (\d+);", content)))
    assert model_of("cjs using a.inp").declared.sample.size == animals


@pytest.mark.parametrize(
    ("content", "option", "count"),
    [
        ("100000 7; 110000 3; 101100 1; 001000 6; 001100 2; 001010 2;", "", 1),
        ("100000 7; 110000 3; 101100 1; 001000 6; 001100 2; 001010 2;", ", force", 0),
        ("100000 7; 111000 3; 101100 1; 001000 6; 001100 2; 001010 2;", "", 0),
        ("10 50; 11 30;", "", 0),
    ],
)
def test_pairs_that_are_too_few_to_tell_get_a_note(content, option, count):
    Path("a.inp").write_text(content)
    notes = model_of(f"cjs using a.inp{option}").notes
    assert sum("could be live-dead pairs" in note for note in notes) == count


@pytest.mark.parametrize("history", ["110.", "1.00", ".110"])
def test_histories_that_lost_their_dots_as_numbers_are_refused(history):
    Path("a.csv").write_text(f"ch,n\n1101,1\n{history},2\n")
    with pytest.raises(bridge.BridgeError, match="as text"):
        model_of("cjs ch", "a.csv")


@pytest.mark.parametrize(
    ("name", "command", "outcome"),
    [
        ("dipper", "cjs, groups(male female)", 294),
        ("huggins", "cjs, groups(2)", 394),
        ("multi_group", "cjs, groups(4) phi(group#time)", 5600),
        ("capsid", "cjs,", 1189),
        ("indcov1", "cjs, phi(x1 x2)", 3499),
        ("blckduck", "knownfate, groups(all) s(x2)", 48),
        ("blckduck", "cjs, groups(all)", "live-dead pairs"),
        ("robust", "cjs, intervals(0 1 0 1 0 0 0 1 0 0 0 0 1 0)", "robust design"),
        ("robust", "cjs,", None),
        ("ld1", "cjs, groups(2)", "live-dead pairs"),
        ("ld1", "knownfate, groups(2)", "line 13: .* dead recovery"),
        ("mssurv", "cjs,", "line 2: .* Multistate"),
        ("plover_mark", "cjs,", "line 9: .* young with marked adults"),
        ("nicholsmsoccupancy", "cjs,", "multistate occupancy"),
        ("killdeer", "cjs,", 'line 2: "Nest survival"'),
        ("multi_group", "cjs, groups(2)", "4 columns after each history"),
    ],
)
def test_marks_example_files_load_or_are_refused_by_name(mark_data, name, command, outcome):
    text = command.replace(",", f' using "{mark_data / name}.inp",', 1)
    if isinstance(outcome, str):
        with pytest.raises(bridge.BridgeError, match=outcome):
            model_of(text)
        return
    counts = re.findall(r"^[01]{15} (\d+)", (mark_data / f"{name}.inp").read_text(), re.M)
    assert model_of(text).declared.sample.size == (outcome or sum(map(int, counts)))


def test_every_form_of_the_data_gives_the_same_draws():
    def draws(*given, **more):
        return bridge.bayesmark("cjs", *given, p="group", mcmcsize=1000, rseed=3, **more).draws

    data, expected = birds(), draws(DIPPER, groups=["male", "female"])
    records = (f"/* é;\r\n{n} */{ch}\t{m} {f} ;" for n, ch, m, f in data.itertuples())
    Path("my birds.inp").write_bytes("\r\n\r\n".join(records).encode("utf-8-sig") + b"\x1a")
    Path("old.inp").write_bytes("/* é */".encode("latin-1") + DIPPER.read_bytes())
    data.to_csv("birds.csv", index=False)
    long = data.melt("ch", var_name="sex")
    long = long.assign(sex=(long.sex == "female") * 1).loc[long.index.repeat(long.value)]
    for found in (
        draws("my birds", groups=2),
        draws("old.inp", groups=2),
        draws(data=data, history="ch", frequencies=["male", "female"]),
        draws(data="birds.csv", history="ch", frequencies="male female"),
        draws(data=long, history="ch", groups="sex"),
    ):
        assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("content", "kind", "message"),
    [
        ("", "cjs", "holds no encounter histories"),
        ("110 1;\n/* open\n101 1;", "cjs", r"line 2: this /\* is never closed"),
        ("110 1;\n101 1", "cjs", "line 2: the record does not end with a semicolon"),
        ("110 1;\n111 1;\n101 1\n011 1;", "cjs", "line 3: .* Is a semicolon missing"),
        ("110 1;\n111 1;\n/*\n*/ 10 1;", "cjs", "line 4: history 10 has a length of 2"),
        ("110 1;\n101 one;", "cjs", "line 2: one is not a number"),
        ("110 1;\n101 1.5;", "cjs", "line 2: the frequency 1.5 is not a whole number"),
        ("110 1;\n000 1;", "cjs", "has no capture"),
        ("110 0;", "cjs", "every frequency is 0"),
        ("001 4;", "cjs", "no animal was ever at risk"),
        ("1?0 1;", "cjs", "only 0, 1 and dots"),
        ("recovery matrix group=1;\n7 4 1;", "cjs", '"recovery matrix" data'),
        ("{\\rtf1\\ansi\n110 1;\\\n}", "cjs", "rich text"),
        ("ch male female\n110 1 0;", "cjs", "line 1: this is a heading"),
        ("proc title Birds;\n110 1;", "cjs", '"proc title" starts a command of MARK'),
        ("110 1;\nglabel(1)=Males;", "cjs", "line 2: .* starts a command of MARK"),
        ("/* a /* b */ c */\n110 1;", "cjs", "cannot be nested"),
        ("110 1;\nA12 101 1;", "cjs", "line 2: A12 stands before the history"),
        ("1 110 1;\n2 101 1;", "cjs", "line 1: 1 stands before the history"),
        ("110,1;", "cjs", "not commas"),
        ("101. 1;", "knownfate", "has a dot"),
        ("110 1;", "knownfate", "not in pairs"),
        ("1110 1;", "knownfate", "goes on after a death"),
    ],
)
def test_a_bad_file_is_refused(content, kind, message):
    Path("a.inp").write_text(content)
    with pytest.raises(bridge.BridgeError, match=message):
        bridge.Session().run(f"bayesmark {kind} using a.inp")

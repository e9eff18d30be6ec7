"""Text in any encoding: the right letters where they can be known, and always the right levels."""

import subprocess
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bridge
from bridge.formats import encodings
from bridge.formats.files import read_data

WESTERN = ["Orléans", "Größe", "año", "Málaga", "Ærø", "Þórshöfn", "cœur", "€5", "°C", "it\u2019s"]
RUSSIAN = ["Тула", "Омск", "Орёл", "Чита", "Сочи"]
SAVED_AS = pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])


def words_of(path, name="town"):
    column = read_data(Path(path)).columns[name]
    return [column.labels[int(code)] for code in column.values]


def write_raw(path, writer, words):
    """Write a column whose strings are these very bytes, which no library would."""
    stand_ins = [chr(ord("A") + place) + "~" * (len(word) - 1) for place, word in enumerate(words)]
    writer(pd.DataFrame({"town": stand_ins}), path)
    content = Path(path).read_bytes()
    for stand_in, word in zip(stand_ins, words, strict=True):
        assert content.count(stand_in.encode()) == 1
        content = content.replace(stand_in.encode(), word)
    Path(path).write_bytes(content)


def dta_writer(version, **more):
    return lambda frame, path: frame.to_stata(path, version=version, write_index=False, **more)


RAW_WRITERS = pytest.mark.parametrize(
    ("path", "writer"),
    [
        ("114.dta", dta_writer(114)),
        ("117.dta", dta_writer(117)),
        ("118.dta", dta_writer(118)),
        ("strl.dta", dta_writer(118, convert_strl=["town"])),
        ("d.sav", pyreadstat.write_sav),
        ("d.csv", lambda frame, path: frame.to_csv(path, index=False)),
    ],
)


@SAVED_AS
@pytest.mark.parametrize("word", WESTERN)
def test_one_word_in_a_short_table_has_its_letters(word, encoding):
    Path("d.txt").write_text(f"âge\ttown\r\n1\t{word}\r\n2\tYork\r\n", encoding, newline="")
    assert words_of("d.txt") == [word, "York"]
    assert read_data(Path("d.txt")).columns["âge"].values.tolist() == [1, 2]


@SAVED_AS
@pytest.mark.parametrize("rows", [700, 701])
def test_the_first_accent_may_come_far_down_a_large_file(encoding, rows, monkeypatch):
    monkeypatch.setattr(encodings, "_BLOCK_BYTES", 1024)
    towns = ["York"] * rows + ["Malmö"] * 500
    pd.DataFrame({"y": 1, "town": towns}).to_csv("d.csv", index=False, encoding=encoding)
    assert words_of("d.csv") == towns


def test_files_of_two_encodings_that_were_joined_keep_their_levels_apart(monkeypatch):
    monkeypatch.setattr(encodings, "_BLOCK_BYTES", 8)
    Path("d.csv").write_bytes("y,town\n1,Köla\n".encode() + "2,Käla\n3,Küla\n".encode("cp1252"))
    assert words_of("d.csv") == ["Köla", r"K\xe4la", r"K\xfcla"]


@RAW_WRITERS
def test_old_western_text_has_its_letters_whatever_the_file_claims(path, writer):
    words = ["Käla", "Köla", "Café", "Cafè", "York", "Orléans"]
    write_raw(path, writer, [word.encode("cp1252") for word in words])
    assert words_of(path) == words


@RAW_WRITERS
def test_distinct_bytes_are_distinct_levels(path, writer):
    words = [word.encode("cp1251") for word in RUSSIAN]
    words += ["Yörk".encode(), b"Y\xf6rk", b"abc\x81", b"abc\x8d"]
    write_raw(path, writer, words)
    assert len(set(words_of(path))) == len(words)


@given(st.lists(st.binary(max_size=4), unique=True), st.sampled_from(["", "utf-8", "cp1252"]))
def test_any_distinct_bytes_give_distinct_text_that_can_be_printed(words, stated):
    texts = encodings.decode_words(words, stated)
    assert len({text.encode() for text in texts}) == len(words)


@given(st.text("a,1 \n\0éÃ©€°→я東😊"))
def test_utf_8_is_never_taken_for_anything_else(text):
    assert encodings.decode_text(text.encode()) == text


def test_a_stray_byte_leaves_the_other_words_of_its_column_alone():
    write_raw("d.dta", dta_writer(118), ["Омск".encode(), "Yörk".encode(), b"Y\xf6rk"])
    assert words_of("d.dta") == ["Омск", "Yörk", "Yörk (cp1252)"]


def test_a_data_frame_may_hold_escaped_bytes():
    words = [word.decode("utf-8", "surrogateescape") for word in (b"K\xe4la", b"K\xf6la")]
    data = bridge.Session(pd.DataFrame({"town": pd.Series(words, dtype=object)})).state.data
    assert data.columns["town"].labels == {1: "Käla", 2: "Köla"}


def test_r_strings_keep_their_letters_however_they_are_marked():
    code = r"""
    marked <- c("K\xe4la", "\x80 5"); Encoding(marked) <- "latin1"
    town <- c("K\xf6la", "K\xfcla", marked, "K\u00e4la")
    saveRDS(data.frame(town, level = structure(c(1L, 2L, 1L, 1L, 2L), levels = town[1:2], class = "factor")), "d.rds")
    """
    Path("make.R").write_text(code)
    subprocess.run(["Rscript", "make.R"], check=True)
    assert words_of("d.rds") == ["Köla", "Küla", "Käla", "€ 5", "Käla"]
    assert words_of("d.rds", "level")[:2] == ["Köla", "Küla"]


@pytest.mark.parametrize(
    ("code_page", "word"), [(1252, "Größe"), (1251, "Пермь"), (65001, "Größe")]
)
def test_an_spss_file_is_read_in_its_code_page(code_page, word):
    """The last of them claims UTF-8, and holds Windows-1252."""
    frame = pd.DataFrame({"town": ["Q~~~~"], "Zzzzz": [1.0]})
    pyreadstat.write_sav(frame, "d.sav", variable_value_labels={"Zzzzz": {1: "Q~~~~"}})
    raw = word.encode("cp1251" if code_page == 1251 else "cp1252")
    content = Path("d.sav").read_bytes().replace(b"Q~~~~", raw).replace(b"Zzzzz", raw)
    old, new = (number.to_bytes(4, "little") for number in (65001, code_page))
    name = b"UTF-8" if code_page == 65001 else f"windows-{code_page}".encode()
    content = content.replace(b"\5\0\0\0UTF-8", len(name).to_bytes(4, "little") + b"UTF-8")
    Path("d.sav").write_bytes(content.replace(old, new).replace(b"UTF-8", name))
    assert words_of("d.sav") == [word]
    assert read_data(Path("d.sav")).columns[word].labels == {1: word}


def test_import_delimited_takes_the_name_of_an_encoding():
    Path("d.csv").write_text("y,город\n1,Тула\n2,Омск\n3,Омск\n", "cp1251")
    model = 'bayesmh y if город == "Омск", likelihood(normal(1)) prior({y:}, flat) mcmcsize(200)'
    Path("a.do").write_text(f'import delimited d.csv, encoding("windows-1251")\n{model}', "utf-8")
    assert bridge.do("a.do")[0].scalars["N"] == 2
    Path("a.do").write_text("import delimited d.csv, encoding(klingon)")
    with pytest.raises(bridge.BridgeError, match="'klingon' is not an encoding"):
        bridge.do("a.do")


def test_a_binary_file_is_not_taken_for_text():
    Path("d.csv").write_bytes(b"PK\x03\x04\x14\x00\x06\x00\xe9")
    with pytest.raises(bridge.BridgeError, match="not plain text"):
        read_data(Path("d.csv"))


def test_a_letter_of_another_code_page_is_not_trimmed_as_a_space():
    names = ["Иванов", "Иванова", "ЕЛЬ", "ЛЬ"]
    Path("a.csv").write_bytes("\n".join(["town,y", *(f"{x},1" for x in names)]).encode("cp866"))
    assert len(set(words_of("a.csv"))) == len(names)

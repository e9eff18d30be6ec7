"""Find the columns of a sheet that are formatted as times, which calamine does not tell.

It gives a date for any cell that falls on midnight. The layout is that of ECMA-376, part 1.
"""

import re
import zipfile
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

_BUILT_IN_TIMES = {"18", "19", "20", "21", "22", "45", "46", "47"}
_LITERALS = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')


def _parse(book: zipfile.ZipFile, name: str) -> ElementTree.Element:
    return ElementTree.fromstring(book.read(f"xl/{name}"))


def _find_time_styles(book: zipfile.ZipFile) -> set[str]:
    styles = _parse(book, "styles.xml")
    formats = _BUILT_IN_TIMES | {
        form.attrib["numFmtId"]
        for form in styles.iterfind("{*}numFmts/{*}numFmt")
        if re.search("[hs]", _LITERALS.sub("", form.attrib["formatCode"]), re.IGNORECASE)
    }
    numbered = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number) for number, style in numbered if style.get("numFmtId") in formats}


def _find_member(book: zipfile.ZipFile, sheet: str) -> str:
    sheets = {x.get("name"): x for x in _parse(book, "workbook.xml").iterfind("{*}sheets/{*}sheet")}
    (link,) = (value for key, value in sheets[sheet].items() if key.endswith("}id"))
    targets = {x.get("Id"): x.attrib["Target"] for x in _parse(book, "_rels/workbook.xml.rels")}
    return str(PurePosixPath("xl", targets[link])).lstrip("/")


def find_time_columns(path: Path, sheet: str) -> set[str]:
    """Return the letters of the columns whose last number is formatted with a time of day."""
    with zipfile.ZipFile(path) as book:
        if not (time_styles := _find_time_styles(book)):
            return set()
        styles = {}
        with book.open(_find_member(book, sheet)) as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag.endswith("}row"):
                    for cell in element.iterfind("{*}c[{*}v]"):
                        if cell.get("t", "n") in ("n", "d"):
                            styles[cell.get("r", "").rstrip("0123456789")] = cell.get("s")
                    element.clear()
    return {letters for letters, style in styles.items() if style in time_styles}

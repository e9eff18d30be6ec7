"""MARK's input file: on each record a history, a frequency for each group, and covariates."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from bridge.arrays import Floats
from bridge.errors import BridgeError, Code, counted
from bridge.formats.dataset import Column, Dataset, text_column
from bridge.formats.encodings import read_text
from bridge.formats.reading import system_errors
from bridge.model.variables import is_number

HISTORY = "_history"
_COMMENT = re.compile(r"/\*.*?(\*/|\Z)", re.DOTALL)
_STATEMENT = re.compile(r"([A-Za-z][\w -]{0,40}?)\s+group\s*=", re.IGNORECASE)
_COMMAND = re.compile(r"\s*(proc\s+\w+|[A-Za-z][\w ()]{0,40}=)", re.IGNORECASE)
_HEADING = re.compile(r"\s*[A-Za-z_][\w.]*(?:[ \t,]+[A-Za-z_][\w.]*)+[ \t]*$", re.MULTILINE)
_PLAIN_HISTORY = re.compile(r"[01.]{3,}")
# Byte order marks and DOS's closing Ctrl-Z stay in files that are joined, even to one that is not
# UTF-8; spreadsheets add quotes.
_BLANKS = re.compile('[\ufeff\x1a"]|\xef\xbb\xbf')
Where = Callable[[int], str]
"""Names the place of a record, for a message."""


def frequency_name(group: int) -> str:
    return f"_frequency{group}"


class InputFile:
    """Its comments are gone, but not their line breaks, so that messages can name a line."""

    def __init__(self, path: Path) -> None:
        with system_errors("read", path):
            self.path = next((x for x in (path, Path(f"{path}.inp")) if x.is_file()), path)
            if not self.path.is_file():
                raise BridgeError(f"File {path} not found.", Code.NO_FILE)
            text = _BLANKS.sub(" ", read_text(self.path))
        self._texts = self._without_comments(text).split(";")
        self._places = [place for place, own in enumerate(self._texts) if own and not own.isspace()]
        if not self._places:
            raise BridgeError(f"{path} holds no encounter histories.")
        self._fields = [self._texts[place].split() for place in self._places]
        self.histories = [fields[0] for fields in self._fields]
        if re.search(r"[^01.]", "".join(self.histories)):
            self._refuse_statements()
            self._refuse_labels()
        if self._texts[-1].strip():
            raise BridgeError(f"{self.where(-1)}: the record does not end with a semicolon.")

    def _without_comments(self, text: str) -> str:
        """A comment may hold any bytes."""
        if text.lstrip().startswith("{\\rtf"):
            raise BridgeError(f"{self.path} is rich text (RTF). Save it as plain text.")
        if "\0" in text:
            raise BridgeError(f"{self.path} is not plain text. Save it again as UTF-8.")
        text = _COMMENT.sub(self._blank, text)
        if (stray := text.find("*/")) >= 0:
            line = text.count("\n", 0, stray) + 1
            raise BridgeError(
                f"{self.path}, line {line}: this */ closes no comment. Comments cannot be nested."
            )
        return text

    def _refuse_statements(self) -> None:
        for record, place in enumerate(self._places):
            if "=" in (own := self._texts[place]) and (named := _STATEMENT.search(own)):
                raise BridgeError(
                    f'{self.where(record)}: "{named[1]}" data are not supported. '
                    "bayesmark reads encounter histories, for cjs or knownfate."
                )
            if command := _COMMAND.match(own):
                raise BridgeError(
                    f'{self.where(record)}: "{command[1]}" starts a command of MARK, not a '
                    "history. Remove it, or put it between /* and */."
                )

    def _refuse_labels(self) -> None:
        """Headings, commas and animals' names would otherwise pass for another type of data."""
        if _HEADING.match(self._texts[self._places[0]]):
            raise BridgeError(
                f"{self.where(0)}: this is a heading, not a history. Put it between /* and */."
            )
        for record, word in enumerate(self.histories):
            if re.match(r"[01.]+,", word):
                raise BridgeError(f"{self.where(record)}: separate values by spaces, not commas.")
        found = [
            max(filter(_PLAIN_HISTORY.fullmatch, fields[:2]), key=len, default="")
            for fields in self._fields
        ]
        sizes = {len(word) for word, own in zip(found, self._fields, strict=True) if len(own) > 1}
        if len(sizes) > 1 or 0 in sizes:
            return
        for record, (first, *others) in enumerate(self._fields):
            if len(others) > 1 and first != found[record]:
                raise BridgeError(
                    f"{self.where(record)}: {first[:40]} stands before the history. Put an "
                    "animal's name or number between /* and */."
                )

    def _blank(self, comment: re.Match[str]) -> str:
        if not comment[1]:
            line = comment.string.count("\n", 0, comment.start()) + 1
            raise BridgeError(f"{self.path}, line {line}: this /* is never closed.")
        return " " + "\n" * comment[0].count("\n")

    def where(self, record: int) -> str:
        own = self._texts[place := self._places[record]]
        before = "".join(self._texts[:place]) + own[: len(own) - len(own.lstrip())]
        line = before.count("\n") + 1
        return f"{self.path}, line {line}"

    def _numbers(self) -> Floats:
        """[record, column]."""
        sizes = np.array(list(map(len, self._fields))) - 1
        usual = int(np.bincount(sizes).argmax())
        for record in np.flatnonzero((sizes != usual) | (sizes == 0))[:1]:
            wanted = f"other records have {usual}" if usual else "a frequency is needed"
            raise BridgeError(
                f"{self.where(record)}: the history is followed by "
                f"{counted(sizes[record], 'value')}, but {wanted}."
                + " Is a semicolon missing?"
                * bool(sizes[record] > usual)
            )
        words = [word for fields in self._fields for word in fields[1:]]
        try:
            values = np.array(words, float)
        except ValueError:
            values = np.array([word if is_number(word) else "nan" for word in words], float)
        for place in np.flatnonzero(~np.isfinite(values))[:1]:
            raise BridgeError(f"{self.where(place // usual)}: {words[place][:40]} is not a number.")
        return values.reshape(-1, usual)

    def dataset(self, groups: int | None, covariates: Sequence[str]) -> Dataset:
        """The file does not say which columns are groups, so none is guessed to be."""
        values = self._numbers()
        count, is_whole = groups or 1, (values == np.floor(values)).all(axis=0)
        left = is_whole[count:]
        if not covariates and not left[: None if groups else 1].all():
            covariates = [f"x{number}" for number in range(1, len(left) + 1)]
        if count + len(covariates) != len(is_whole):
            raise BridgeError(
                f"{self.path} has {counted(len(is_whole), 'column')} after each history, but the "
                f"command has {counted(count, 'group')} and {counted(len(covariates), 'covariate')}"
                ". Name the columns of frequencies in groups(), and the rest in covariates()."
            )
        names = [*map(frequency_name, range(count)), *covariates]
        columns = {name: Column(own.copy()) for name, own in zip(names, values.T, strict=True)}
        return Dataset({HISTORY: text_column(self.histories), **columns}, len(values))

"""Read source, split it into words, and expand macros."""

import re
from typing import NamedTuple

from standin.errors import Unknown


class Statement(NamedTuple):
    text: str
    body: list | None


def parse(text):
    if not text.endswith("\n"):
        raise Unknown("Stata skips a last line that has no line end")
    text = re.sub(r"\s///.*\n", " ", text)
    lines = [re.sub(r"\s//.*", "", line).strip() for line in text.splitlines()]
    return _block(iter([line for line in lines if line and line[0] != "*"]), None)


def _block(lines, closer):
    found = []
    for line in lines:
        if line == closer:
            return found
        if line[0] == "}" or line == "end":
            raise Unknown(f"unexpected {line}")
        _check_balance(line)
        if re.match(r"program (?!drop |list )", line):
            found.append(Statement(line, _block(lines, "end")))
        elif line.endswith("{"):
            found.append(Statement(line[:-1].strip(), _block(lines, "}")))
        else:
            found.append(Statement(line, None))
    if closer:
        raise Unknown(f"{closer} is missing")
    return found


def _check_balance(line):
    while (shorter := re.sub(r"`(?!\")[^`']*'", "x", line)) != line:
        line = shorter
    line = re.sub(r'"[^"]*"', "x", re.sub(r"""`".*?"'""", "x", line))
    if re.search("[`'\"]", line) or line.count("(") != line.count(")"):
        raise Unknown(f"unbalanced: {line}")


def listing(statements, depth=1):
    for text, body in statements:
        yield "    " * depth + text + (" {" if body is not None else "")
        if body is not None:
            yield from listing(body, depth + 1)
            yield "    " * depth + "}"


def token(text, stops=" "):
    """The first word without its quotes, and the rest."""
    text = text.lstrip()
    if text.startswith('`"'):
        depth = 0
        for mark in re.finditer("""`"|"'""", text):
            depth += 1 if mark[0] == '`"' else -1
            if not depth:
                return text[2 : mark.start()], text[mark.end() :]
        raise Unknown(f"unclosed compound quote: {text}")
    match = re.match(rf'"([^"]*)"|([^{stops}]+|.?)', text)
    return match[1] if match[1] is not None else match[2], text[match.end() :]


def words(text):
    found = []
    while text.strip():
        word, text = token(text)
        found.append(word)
    return found


_PIECE = re.compile(r"""`(?!")|'|\$\w+|`"|[^`'$]+|.""")


def expand(text, local, shared):
    """What a macro holds is expanded in its turn, unless macval() asks for it."""
    if "`" not in text and "$" not in text:
        return text
    levels = [""]
    for piece in _PIECE.findall(text):
        if piece == "`":
            levels.append("")
        elif piece == "'" and len(levels) > 1:
            name = levels.pop()
            if name.startswith("macval("):
                levels[-1] += local(name[7:-1])
            else:
                levels[-1] += expand(local(name), local, shared)
        elif piece[0] == "$" and len(piece) > 1:
            levels[-1] += expand(shared(piece[1:]), local, shared)
        else:
            levels[-1] += piece
    return "`".join(levels)

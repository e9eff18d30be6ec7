"""Run a Lark grammar, and say in the user's words where the text stops making sense."""

from typing import Any

from lark import Lark, Transformer, UnexpectedInput, UnexpectedToken

from bridge.errors import BridgeError
from bridge.syntax.scan import excerpt


class Grammar:
    def __init__(self, what: str, rules: str, builder: Transformer[Any, Any]) -> None:
        self._what = what
        self._parser = Lark(rules + "\n%ignore /\\s+/", parser="lalr", transformer=builder)

    def parse(self, text: str) -> Any:
        try:
            return self._parser.parse(text)
        except UnexpectedInput as error:
            if isinstance(error, UnexpectedToken) and error.token.type == "$END":
                problem = "it ends too soon"
            else:
                problem = f"unexpected {excerpt(text, error.pos_in_stream or 0).lstrip('.')}"
            whole = text if len(text) <= 200 else excerpt(text, 0)
            raise BridgeError(f'Cannot read the {self._what} "{whole}": {problem}.') from None

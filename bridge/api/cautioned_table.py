"""A table that shows its cautions. Import this only where it is needed: pandas is slow to load."""

import html

import pandas as pd

from bridge.report.estimates import paragraphs


class CautionedTable(pd.DataFrame):
    """A DataFrame that prints `attrs["cautions"]` with itself, as do the parts taken from it.

    A verdict that the draws have not converged stands above the table, and the rest below it.
    """

    @property
    def _constructor(self) -> type["CautionedTable"]:
        return CautionedTable

    def _split_cautions(self) -> tuple[list[str], list[str]]:
        cautions = self.attrs.get("cautions", [])
        verdicts = 1 if self.attrs.get("converged") == 0 else 0
        return cautions[:verdicts], cautions[verdicts:]

    def __repr__(self) -> str:
        above, below = self._split_cautions()
        parts = [paragraphs("Warning", above), super().__repr__(), paragraphs("Note", below)]
        return "\n".join(filter(None, parts))

    def _repr_html_(self) -> str | None:
        table: str | None = super()._repr_html_()  # type: ignore[misc]
        above, below = (
            "".join(f"<p>{label}: {html.escape(text)}</p>" for text in texts)
            for label, texts in zip(("Warning", "Note"), self._split_cautions(), strict=True)
        )
        return table and above + table + below

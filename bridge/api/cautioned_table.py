"""A table that shows its cautions. Import this only where it is needed: pandas is slow to load."""

import html

import pandas as pd

from bridge.report.estimates import paragraphs


class CautionedTable(pd.DataFrame):
    """A DataFrame that prints `attrs["cautions"]` under itself, as do the parts taken from it."""

    @property
    def _constructor(self) -> type["CautionedTable"]:
        return CautionedTable

    def __repr__(self) -> str:
        cautions = paragraphs("Note", self.attrs.get("cautions", []))
        return "\n".join(filter(None, [super().__repr__(), cautions]))

    def _repr_html_(self) -> str | None:
        table: str | None = super()._repr_html_()  # type: ignore[misc]
        cautions = self.attrs.get("cautions", [])
        return table and table + "".join(f"<p>Note: {html.escape(x)}</p>" for x in cautions)

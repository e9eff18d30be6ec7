"""Parquet and Feather files, opened so that any of their columns can be read alone."""

from __future__ import annotations

from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from bridge.errors import BridgeError
from bridge.formats.dataset import (
    DAYS,
    Column,
    Dataset,
    from_series,
    from_timestamps,
    legal_name,
    text_column,
    unusable,
)
from bridge.formats.reading import check_unpacked, damage, on_demand

PARQUET, FEATHER = b"PAR1", b"ARROW1"


class ArrowFile:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        with path.open("rb") as file:
            head = file.read(8)
        if not head.startswith((PARQUET, FEATHER)):
            raise BridgeError(f"{path} is not a Parquet file, nor one of Feather's version 2.")
        self._is_parquet = head.startswith(PARQUET)
        with self.guard():
            self.schema, self.row_count = self._parquet() if self._is_parquet else self._feather()
            self.names: list[str] = self.schema.names
        for name, times in Counter(self.names).items():
            if times > 1:
                raise BridgeError(f"{path} has {times} columns called {name}.")

    def guard(self) -> AbstractContextManager[None]:
        import pyarrow as pa

        return damage(self._path, pa.ArrowException)

    def _parquet(self) -> tuple[Any, int]:
        import pyarrow.parquet as pq

        with pq.ParquetFile(self._path) as file:
            self._about = about = file.metadata
            groups = [about.row_group(place) for place in range(about.num_row_groups)]
            check_unpacked(self._path, sum(group.total_byte_size for group in groups))
            return file.schema_arrow, sum(group.num_rows for group in groups)

    def _feather(self) -> tuple[Any, int]:
        import pyarrow as pa
        from pyarrow import dataset

        with pa.OSFile(str(self._path)) as file:
            # Only the latest releases let a plain reader count rows without unpacking them.
            whole = dataset.IpcFileFormat().make_fragment(file)
            return whole.physical_schema, whole.count_rows(use_threads=False)

    def read(self, places: list[int]) -> list[Any]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        names = [self.names[place] for place in places]
        if self._is_parquet:
            # As a dictionary, a long text that every row repeats is held once.
            texts = [x for x in names if self.schema.field(x).type in (pa.utf8(), pa.large_utf8())]
            with pq.ParquetFile(self._path, metadata=self._about, read_dictionary=texts) as file:
                table = file.read(names, use_threads=False)
        else:
            options = pa.ipc.IpcReadOptions(included_fields=places, use_threads=False)
            with pa.OSFile(str(self._path)) as file:
                # Arrow's own pool would keep most of a file's worth of these small pieces.
                pool = pa.system_memory_pool()
                table = pa.ipc.open_file(file, options=options, memory_pool=pool).read_all()
        table.validate(full=True)
        if table.num_rows != self.row_count:
            raise ValueError("it has not as many rows as it says")
        return [table[name] for name in names]

    def is_numeric(self, place: int) -> bool:
        from pyarrow import types

        tests = (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal)
        return any(test(self.schema.field(place).type) for test in (*tests, types.is_null))

    def columns(self, places: list[int]) -> list[Column]:
        from pyarrow import types

        kinds = {place: self.schema.field(place).type for place in places}
        plain = [x for x in places if not (types.is_nested(kinds[x]) or "binary" in str(kinds[x]))]
        with self.guard():
            found = dict(zip(plain, self.read(plain) if plain else [], strict=True))
            return [
                replace(self._column(place, found.pop(place)), r_name=self.names[place])
                if place in found
                else unusable(self.row_count)
                for place in places
            ]

    def _column(self, place: int, cells: Any) -> Column:
        from pyarrow import types

        series = cells.to_pandas(date_as_object=False)
        if types.is_dictionary(cells.type) and cells.type != self.schema.field(place).type:
            words = text_column([*series.cat.categories, None])
            return replace(words, values=words.values[series.cat.codes.to_numpy()])
        return from_timestamps(series, DAYS) if types.is_date(cells.type) else from_series(series)


def read_arrow(path: Path) -> Dataset:
    file = ArrowFile(path)
    return on_demand(path, list(map(legal_name, file.names)), file.row_count, file.columns)

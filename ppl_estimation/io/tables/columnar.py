"""Sources whose columns have names and types already: Parquet files and data frames."""

from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import InputError
from .cells import Notation, tidy
from .header import require_distinct
from .options import ReadOptions
from .source import CHUNK_CELLS, Chunk, Source


class _Columnar(Source):
    def __init__(self, name: str, fields: Sequence[str], options: ReadOptions) -> None:
        self.name = name
        self.columns = tuple(tidy(field) or f"x{i}" for i, field in enumerate(fields, 1))
        require_distinct(self.columns, name)
        self.unnamed = frozenset(self.columns) & {"__index_level_0__", "__null_dask_index__"}
        self.notation = Notation.of((), options, regional=False)


class Parquet(_Columnar):
    """A Parquet file, of which only the wanted columns are read."""

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        self._path = path
        with pa.OSFile(str(path)) as file:
            self._fields = pq.read_schema(file).names
        super().__init__(name, self._fields, options)

    def chunks(self, positions: Sequence[int]) -> Generator[Chunk, None, None]:
        fields, start = [self._fields[i] for i in positions], 1
        with pa.OSFile(str(self._path)) as file:
            # Buffered, so that memory does not follow the size of a row group.
            buffer = max(8 * CHUNK_CELLS // len(fields), 1 << 14)
            reader = pq.ParquetFile(file, pre_buffer=False, buffer_size=buffer)
            step = max(CHUNK_CELLS // len(fields), 1)
            for batch in reader.iter_batches(step, columns=fields, use_threads=False):
                if len(batch):
                    columns = [_decoded(batch[name]) for name in fields]
                    yield Chunk(columns, range(start, start + len(batch)))
                start += len(batch)


class Frame(_Columnar):
    """A data frame, or an array whose columns are then called x1, x2, ..."""

    def __init__(self, data: Any, options: ReadOptions) -> None:
        try:
            if hasattr(data, "to_pandas"):
                data = data.to_pandas()
            self._frame = pd.DataFrame(np.asanyarray(data) if isinstance(data, list) else data)
        except (TypeError, ValueError) as error:
            raise InputError(f"the data are not a table of rows: {error}") from error
        names = self._frame.columns
        fields = [""] * len(names) if isinstance(names, pd.RangeIndex) else list(map(str, names))
        super().__init__("the data", fields, options)

    def chunks(self, positions: Sequence[int]) -> Generator[Chunk, None, None]:
        step = max(CHUNK_CELLS // len(positions), 1)
        for start in range(0, len(self._frame), step):
            part = self._frame.iloc[start : start + step]
            columns = [_as_arrow(part.iloc[:, i]) for i in positions]
            yield Chunk(columns, range(start + 1, start + 1 + len(part)))


def _decoded(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _as_arrow(series: pd.Series) -> pa.Array:
    if series.dtype.kind not in "biuf":
        series = series.astype("string")
    return pa.table({"": series})[0].combine_chunks()

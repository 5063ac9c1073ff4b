"""Sources whose columns have names and types already: Parquet files and data frames."""

import re
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ...columns.frames import as_arrow, is_text
from ...columns.numbers import Notation, holds_text
from ...errors import InputError
from ...names import tidy
from .margins import require_distinct
from .options import ReadOptions
from .source import CHUNK_CELLS, UNNAMED, Chunk, Source

_NAMELESS = re.compile(r"__index_level_\d+__|__null_dask_index__")


def is_parquet(path: Path) -> bool:
    """Tell a Parquet file by its signature."""
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


class _Columnar(Source):
    def __init__(self, name: str, fields: Sequence[str], options: ReadOptions) -> None:
        self.name = name
        self.columns = tuple(tidy(field) or f"x{i}" for i, field in enumerate(fields, 1))
        require_distinct(self.columns, name)
        self.indices = dict.fromkeys(filter(_NAMELESS.fullmatch, self.columns), UNNAMED)
        self.notation = Notation.of((), options, regional=False)


class Parquet(_Columnar):
    """A Parquet file, of which only the wanted columns are read.

    ``partition`` gives further columns, each with one value for the whole file.
    """

    def __init__(
        self,
        path: Path,
        name: str,
        options: ReadOptions,
        partition: Mapping[str, str | None] | None = None,
    ) -> None:
        self.path = path
        with pa.OSFile(str(path)) as file:
            schema = pq.read_schema(file)
        self._partition = {k: v for k, v in (partition or {}).items() if k not in schema.names}
        self._fields = [*schema.names, *self._partition]
        super().__init__(name, self._fields, options)
        index, categorical = _pandas_fields(schema)
        named = [
            own for own, field in zip(self.columns, self._fields, strict=True) if field in index
        ]
        self.indices = {**dict.fromkeys(named, "the data frame's index"), **self.indices}
        self.categories = {
            own: ()
            for own, field in zip(self.columns, schema, strict=False)
            if pa.types.is_dictionary(field.type) or field.name in categorical
        }
        kinds = zip(self.columns, schema.types, strict=False)
        self.texts = {own for own, kind in kinds if holds_text(kind)}

    def chunks(self, positions: Sequence[int]) -> Generator[Chunk, None, None]:
        fields, start = [self._fields[i] for i in positions], 1
        stored = [field for field in fields if field not in self._partition]
        # pandas tells Arrow of all its own types, such as periods, when it first converts one.
        pa.array(pd.array([], "period[D]"))
        with pa.OSFile(str(self.path)) as file:
            # Buffered, so that memory does not follow the size of a row group.
            buffer = max(8 * CHUNK_CELLS // len(fields), 1 << 14)
            reader = pq.ParquetFile(file, pre_buffer=False, buffer_size=buffer)
            step = max(CHUNK_CELLS // len(fields), 1)
            for batch in reader.iter_batches(step, columns=stored, use_threads=False):
                if len(batch):
                    columns = [self._column(batch, field) for field in fields]
                    yield Chunk(columns, range(start, start + len(batch)))
                start += len(batch)

    def _column(self, batch: pa.RecordBatch, field: str) -> pa.Array:
        if field in self._partition:
            return pa.repeat(pa.scalar(self._partition[field], pa.string()), len(batch))
        return _decoded(batch[field])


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
        self.categories = {
            own: list(dict.fromkeys(tidy(str(label)) for label in kind.categories))
            for own, kind in zip(self.columns, self._frame.dtypes, strict=True)
            if isinstance(kind, pd.CategoricalDtype)
        }
        if not isinstance(data, np.ndarray | list):  # An array has one type for all its columns.
            columns = zip(self.columns, self._frame.items(), strict=True)
            self.texts = {own for own, (_, series) in columns if is_text(series)}

    def chunks(self, positions: Sequence[int]) -> Generator[Chunk, None, None]:
        step = max(CHUNK_CELLS // len(positions), 1)
        for start in range(0, len(self._frame), step):
            part = self._frame.iloc[start : start + step]
            columns = [as_arrow(part.iloc[:, i]) for i in positions]
            yield Chunk(columns, range(start + 1, start + 1 + len(part)))


def _pandas_fields(schema: pa.Schema) -> tuple[list[Any], list[Any]]:
    """List a data frame's index and its categorical columns, if the file says so legibly.

    Parquet itself keeps the type category only for text.
    """
    try:
        frame = schema.pandas_metadata
        typed = (each for each in frame["columns"] if each["pandas_type"] == "categorical")
        return list(frame["index_columns"]), [each["field_name"] for each in typed]
    except (TypeError, KeyError, ValueError):
        return [], []


def _decoded(column: pa.Array) -> pa.Array:
    """Give a column the values that pandas shows, where the file holds codes for them."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    of_pandas = getattr(column.type, "extension_name", "").startswith("pandas.")
    is_coded = of_pandas or pa.types.is_duration(column.type)
    return as_arrow(column.to_pandas()) if is_coded else column

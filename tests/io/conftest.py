import numpy as np
import pytest

from ppl_estimation.io.tables.options import ReadOptions
from ppl_estimation.io.tables.table import open_table


@pytest.fixture
def save(tmp_path):
    """Write text or bytes, untouched, to a file in an empty folder."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read():
    """Return the columns, the rows as lists with None for missing, and the labels of a table."""

    def read_all(source, columns=None, label=None, **options):
        with open_table(source, ReadOptions(**options)) as table:
            selection = table.select(columns, label=label)
            batches = list(selection.batches())
        values = np.concatenate([batch.values for batch in batches])
        rows = np.where(np.isnan(values), None, values).tolist()
        labels = label and [name for batch in batches for name in batch.labels]
        return selection.columns, rows, labels

    return read_all


@pytest.fixture
def small_chunks(monkeypatch):
    """Cut every format into many chunks, so that small files cross their boundaries."""
    monkeypatch.setattr("ppl_estimation.io.tables.delimited.BLOCK_BYTES", 256)
    monkeypatch.setattr("ppl_estimation.io.tables.columnar.CHUNK_CELLS", 100)
    monkeypatch.setattr("ppl_estimation.io.tables.workbook.CHUNK_CELLS", 10)
    monkeypatch.setattr("ppl_estimation.io.tables.scan._POOLED_ROWS", 15)

"""A folder of Parquet files as one table, as Spark, Dask and pandas write it."""

import re
from pathlib import Path
from urllib.parse import unquote

from ...errors import InputError
from .cells import listed
from .columnar import Parquet, is_parquet
from .options import ReadOptions
from .source import explained

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def open_folder(folder: Path, options: ReadOptions) -> list[Parquet]:
    """Open every Parquet file below a folder. A subfolder ``key=value`` gives a column."""
    if (folder / "_delta_log").is_dir():
        raise InputError(
            f"{folder} is a Delta table, whose files may hold deleted rows; export it as Parquet"
        )
    files = sorted((path for path in folder.rglob("*") if path.is_file()), key=_natural)
    sources, others = [], []
    for path in files:
        inner = path.relative_to(folder)
        keys = dict(part.split("=", 1) for part in inner.parent.parts if "=" in part)
        if any(part.startswith((".", "_")) and "=" not in part for part in inner.parts):
            continue
        if path.suffix == ".parquet" or is_parquet(path):
            values = {unquote(k): None if v == _NO_VALUE else unquote(v) for k, v in keys.items()}
            with explained(str(path)):
                sources.append(Parquet(path.resolve(), str(path), options, values))
        else:
            others.append(inner)
    if not sources:
        pattern = others and folder.joinpath(*["*"] * len(others[0].parts))
        advice = f"; name its files, as in '{pattern}{others[0].suffix}'" if others else ""
        raise InputError(f"{folder} is a folder with no Parquet file{advice}")
    if others:
        sources[0].notes += (f"Not read in {folder}, as not Parquet: {listed(map(str, others))}.",)
    return sources


def _natural(path: Path) -> list[int | str]:
    """Put part.2 before part.10, so that the rows keep their order."""
    pieces = re.split("([0-9]+)", str(path))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]

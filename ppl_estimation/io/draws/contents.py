"""What every reader of a file of draws returns."""

from typing import NamedTuple

import xarray as xr


class Contents(NamedTuple):
    """The draws in one file.

    Attributes
    ----------
    groups : {name: Dataset}
        ``posterior``, and ``sample_stats`` and the data if the file has any.
    notes : list of str
        What was left out or assumed.
    is_tidy : bool
        Whether it is a table that anyone could have added a column to, and not a sampler's file.
    has_own_density : bool
        False if any approximate density in the file is known not to be that of its draws, or
        not to be on the scale of the model's.
    """

    groups: dict[str, xr.Dataset]
    notes: list[str]
    is_tidy: bool
    has_own_density: bool = True


def warm_up_note(rows: int) -> str:
    """Say how much warm-up was dropped, in the same words for every format."""
    return f"Left out {rows:,} {'row' if rows == 1 else 'rows'} of saved warm-up from each chain."

"""Names for the types that recur in signatures."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Index = NDArray[np.intp]
Mask = NDArray[np.bool_]
Columns = tuple[str, ...]
Seed = int | np.random.Generator | np.random.SeedSequence | None

Values = Mapping[str, Array]
"""Draws by variable. Each array has its axes of draws first, then the variable's own shape."""

Distribution = Any
"""A frozen SciPy distribution, or an object with the same methods. SciPy gives them no type."""

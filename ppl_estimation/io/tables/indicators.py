"""Columns of true and false, as the predictors of a regression."""

from contextlib import closing

import numpy as np

from ...aliases import Array
from .selection import Selection


def redundant(indicators: Selection) -> list[str]:
    """Name the columns that an intercept and the later ones determine.

    Of a full set of dummy variables that is the first, the usual baseline. Rows are read only
    until they show that there is no such column.
    """
    products, found = np.zeros((len(indicators.columns) + 1,) * 2), []
    with closing(indicators.batches()) as batches:
        for values, _ in batches:
            complete = values[~np.isnan(values).any(axis=1)]
            design = np.column_stack([complete, np.ones(len(complete))])
            products += design.T @ design
            if not (found := _dependent(products)):
                break
    return [name for column, name in enumerate(indicators.columns) if column in found]


def _dependent(products: Array) -> list[int]:
    """Sweep out the columns from the last to the first, and list those of which nothing is left."""
    left, found = products.copy(), []
    for column in reversed(range(len(left))):
        if left[column, column] > 1e-11 * products[column, column] + 1e-6:
            left -= np.outer(left[column], left[column] / left[column, column])
        else:
            found.append(column)
    return found

"""What every kind of model provides."""

import re
import zlib
from abc import ABC, abstractmethod

import numpy as np


class Kind(ABC):
    """A model, a generator of data for it, and a sampler of its posterior in plain NumPy.

    The data have the same shapes for every seed, so that one compilation serves all seeds.
    """

    samplers = ("nutpie", "nutpie-long", "nutpie-careful")
    is_well_posed = True

    @property
    def name(self):
        return re.sub(r"\B([A-Z])", r"_\1", type(self).__name__).lower()

    def rng(self, seed, purpose):
        """Give a stream that depends on the kind, the seed and the purpose, and nothing else."""
        return np.random.default_rng([zlib.crc32(f"{self.name} {purpose}".encode()), seed])

    @abstractmethod
    def simulate(self, rng):
        """Give the data, as {name: array}."""

    @abstractmethod
    def define(self, **data):
        """Add the variables to the current ``pm.Model``. The data are arrays or ``pm.Data``."""

    def draw(self, rng, count, **data):
        """Give independent posterior draws of every variable and deterministic, along axis 0."""
        raise NotImplementedError(f"{self.name} has no posterior to draw from")


def standardised(rng, size):
    """Draw normal values, and fix their mean at 0 and their sd at 1."""
    values = rng.normal(size=size)
    return (values - values.mean(axis=0)) / values.std(axis=0)

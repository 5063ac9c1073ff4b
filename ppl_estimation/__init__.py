"""Is this posterior right? Exact posteriors, and a verdict on MCMC draws.

The public interface is the names in ``__all__``. Each is imported on first use, so that PyMC,
scikit-learn and matplotlib load only for the work that needs them.
"""

import lazy_loader as _lazy

__version__ = "0.1.0"

# The names are listed once, in __init__.pyi, where type checkers and editors also find them.
__getattr__, __dir__, __all__ = _lazy.attach_stub(__name__, __file__)

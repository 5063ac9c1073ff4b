"""The report of ``estimate``. It starts in ``page``."""

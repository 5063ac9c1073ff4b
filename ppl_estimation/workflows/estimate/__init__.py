"""The work behind ``estimate``. It starts in ``run``."""

"""The work behind ``mixture``. It starts in ``run``."""

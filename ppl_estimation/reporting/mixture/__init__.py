"""The report of ``mixture``. It starts in ``page``."""

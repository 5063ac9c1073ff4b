"""The report and the terminal text of the ``classify`` command."""

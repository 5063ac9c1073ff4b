"""What a posterior says, and how well its model suits the data: for ``check`` and ``estimate``."""

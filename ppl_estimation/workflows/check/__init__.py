"""The ``check`` command's work: a model file in, a record of who is wrong out."""

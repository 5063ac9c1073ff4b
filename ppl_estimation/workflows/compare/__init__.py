"""The ``compare`` command: which of several models predicts the data best."""

"""The ``estimate`` command."""


def estimate() -> None:
    raise NotImplementedError

"""The ``demo`` command."""


def demo() -> None:
    raise NotImplementedError

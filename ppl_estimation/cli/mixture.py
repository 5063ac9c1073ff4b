"""The ``mixture`` command."""


def mixture() -> None:
    raise NotImplementedError

"""The ``calibrate`` command."""


def calibrate() -> None:
    raise NotImplementedError

"""The exceptions and the warning that the package raises on purpose."""


class InputError(ValueError):
    """An argument, column, class or file cannot be used. The message names it."""


class NoExactPosterior(InputError):
    """No exact posterior can be given for this model. The message says why."""


class EstimationWarning(UserWarning):
    """The result is as defined, but probably not what was wanted."""

"""The work of ``check`` and ``calibrate``.

It is not named ``check``, because importing a subpackage of that name would replace the function.
"""

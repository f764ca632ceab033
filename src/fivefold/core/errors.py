"""The errors and warnings that users meet."""


class InputError(ValueError):
    """Bad input or usage. The message is one line: what, where, and what to do."""


class FivefoldWarning(UserWarning):
    """The work went on, but the user should know something about the result."""

"""The errors that users are meant to read."""


class InputError(ValueError):
    """A mistake in a file, flag or argument. The message names it and says what to do."""


class RecoveryError(RuntimeError):
    """The input was well formed, but the algorithm gave no usable answer."""

"""The errors that a user can act on. The command line prints them without a traceback."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


class TrainingError(RuntimeError):
    """A fit that started but gave no usable model."""

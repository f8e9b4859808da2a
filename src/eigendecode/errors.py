"""The errors that a user can act on. The command line prints them without a traceback."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


class TrainingError(RuntimeError):
    """A fit that started but gave no usable model."""


class MissingExtraError(InputError, ImportError):
    """A network was asked for in an install without PyTorch."""

    def __init__(self, *_: object) -> None:
        super().__init__(
            "Networks (mlp, resnet and the paper recipe) need PyTorch and Numba. Install them "
            'with: pip install "eigendecode[networks]"'
        )

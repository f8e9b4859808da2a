"""The training loop of the networks."""

from importlib.util import find_spec

import eigendecode.nn  # noqa: F401  # names the extra if PyTorch is missing
from eigendecode.errors import MissingExtraError

if find_spec("numba") is None:
    raise MissingExtraError

"""Decode fMRI activation maps in the Fourier basis of a brain graph."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eigendecode.decoder import SpectralDecoder
    from eigendecode.errors import InputError
    from eigendecode.graph import BrainGraph
    from eigendecode.maps.parcellation import parcellate
    from eigendecode.maps.transformer import Parcellator

__version__ = "0.1.0"
__all__ = ["BrainGraph", "InputError", "Parcellator", "SpectralDecoder", "parcellate"]

# Imported on first use, so that `--help` does not wait for PyTorch.
_HOMES = {
    "BrainGraph": "graph",
    "InputError": "errors",
    "Parcellator": "maps.transformer",
    "SpectralDecoder": "decoder",
    "parcellate": "maps.parcellation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'eigendecode' has no attribute {name!r}")
    return getattr(import_module(f"eigendecode.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

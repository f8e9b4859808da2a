"""The paper's layers and models, as ordinary PyTorch modules.

Every tensor of a model may carry leading axes, written `...` in the shapes. `stack_models`
uses them to run many independent models as one.
"""

from eigendecode.errors import MissingExtraError

try:
    import torch  # noqa: F401
except ImportError as error:
    raise MissingExtraError from error

from eigendecode.nn.decay import SelectiveWeightDecay
from eigendecode.nn.gspconv import GSPConv
from eigendecode.nn.mlp import SpectralLinear, SpectralMLP
from eigendecode.nn.model import SpectralModel, stack_models
from eigendecode.nn.resnet import SpectralResNet

__all__ = [
    "GSPConv",
    "SelectiveWeightDecay",
    "SpectralLinear",
    "SpectralMLP",
    "SpectralModel",
    "SpectralResNet",
    "stack_models",
]

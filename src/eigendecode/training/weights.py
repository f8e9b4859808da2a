"""A network to plain arrays and back, so that a model opens without PyTorch."""

import numpy as np
import torch

from eigendecode.io.bundle import Bundle
from eigendecode.nn import SpectralLinear, SpectralMLP, SpectralModel, SpectralResNet


def build_model(
    name: str,
    basis: np.ndarray,
    n_classes: int,
    depth: int,
    width: int,
    dropout: float = 0.0,
    seed: int = 0,
) -> SpectralModel:
    """A fresh float32 model, which leaves PyTorch's global random state alone."""
    generator = torch.Generator().manual_seed(seed)
    vectors = torch.tensor(basis, dtype=torch.float32)
    if name == "resnet":
        return SpectralResNet(vectors, n_classes, depth, width, dropout, generator)
    if name == "mlp":
        return SpectralMLP(vectors, n_classes, depth, width, generator)
    return SpectralLinear(vectors, n_classes, generator)


def to_bundle(name: str, model: SpectralModel) -> Bundle:
    meta = {"name": name, "n_classes": model.n_classes, "depth": model.depth}
    meta |= {"width": model.thetas[0].shape[-1]}
    meta |= {"parameters": sum(tensor.numel() for tensor in model.parameters())}
    return Bundle({key: tensor.numpy() for key, tensor in model.state_dict().items()}, meta)


def logits(network: Bundle, inputs: np.ndarray, device: str, precision: str) -> np.ndarray:
    size = {key: network.meta[key] for key in ("name", "n_classes", "depth", "width")}
    model, dtype = build_model(basis=network.arrays["basis"], **size), getattr(torch, precision)
    model.load_state_dict({k: torch.tensor(a) for k, a in network.arrays.items()}, assign=True)
    given = torch.tensor(inputs, dtype=dtype, device=device)
    return model.to(device, dtype).infer(given).double().cpu().numpy()

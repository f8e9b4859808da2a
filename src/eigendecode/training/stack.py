"""Train a stack of networks through their phases: train, or prune then retrain."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from eigendecode.nn import stack_models
from eigendecode.nn.decay import most_important
from eigendecode.training.backend import Backend
from eigendecode.training.batches import Problem
from eigendecode.training.classifier import Classifier, build_model
from eigendecode.training.loop import LOG_COLUMNS, STEPS, train_phase
from eigendecode.training.recipes import Network, Phase, Setting


@dataclass
class Fit:
    """One classifier in the making, with its training and validation rows."""

    classifier: Classifier
    coefficients: np.ndarray  # (maps, classifier.frequencies)
    labels: np.ndarray
    validation: np.ndarray  # mask
    basis: np.ndarray  # (regions, all frequencies)
    n_classes: int
    seed: int
    history: list[dict[str, Any]] = field(default_factory=list)

    def problem(self) -> Problem:
        inputs, held_out = self.classifier.network_inputs(self.coefficients), self.validation
        training = inputs[~held_out], self.labels[~held_out]
        return Problem(*training, inputs[held_out], self.labels[held_out], self.seed)


def train_networks(
    fits: Sequence[Fit],
    setting: Setting,
    network: Network,
    backend: Backend,
    *,
    restore_best: bool,
    compile: bool,
    on_progress: Callable[[float], None],
    checkpoint_stem: Path | None,
) -> None:
    """Give each fit's classifier its trained network. `on_progress` gets the share done."""
    bases = [fit.basis[:, fit.classifier.frequencies] for fit in fits]
    size = fits[0].n_classes, network.depth, network.width, network.dropout
    model = stack_models(
        [
            build_model(setting.model, basis, *size, fit.seed).to(
                backend.device, backend.master_type
            )
            for basis, fit in zip(bases, fits, strict=True)
        ]
    )
    model.basis = torch.tensor(np.stack(bases)).to(model.basis)

    def run(name: str, phase: Phase, start: float, share: float) -> None:
        pruning = name == "prune"
        log = train_phase(
            model,
            [replace(fit.problem(), seed=2 * fit.seed + pruning) for fit in fits],
            phase,
            backend,
            keep=setting.n_frequencies,
            restore_best=restore_best and not pruning,
            compile=compile,
            on_epoch=lambda done: on_progress(start + share * done / phase.epochs),
            checkpoint_path=checkpoint_stem and Path(f"{checkpoint_stem}-{name}.safetensors"),
        )
        for fit, rows in zip(fits, log, strict=True):
            fit.history += [
                {"phase": name, "epoch": epoch, **dict(zip(LOG_COLUMNS, row, strict=True))}
                for epoch, row in enumerate(rows[np.isfinite(rows[:, STEPS])])
            ]

    if setting.selection != "prune":
        run("train", network.train, 0, 1)
    elif network.prune is None:
        run("retrain", network.retrain, 0, 1)
    else:
        run("prune", network.prune, 0, 0.7)
        with torch.no_grad():
            kept = most_important(model.spectral_weights(), setting.n_frequencies)
        model.keep_frequencies(kept)
        for fit, frequencies in zip(fits, kept.cpu().numpy(), strict=True):
            fit.classifier.frequencies = frequencies
            fit.coefficients = fit.coefficients[:, frequencies]
        run("retrain", network.retrain, 0.7, 0.3)  # LR rewinding: same weights, fresh schedule

    for number, fit in enumerate(fits):
        fit.classifier.network = model.unstack(number).cpu()

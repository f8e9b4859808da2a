"""One training step of a stack of models, in mixed precision."""

from collections.abc import Iterator
from contextlib import nullcontext

import torch
from torch import Tensor

from eigendecode.nn import SpectralModel
from eigendecode.nn.layers import Step, widened
from eigendecode.training.acceleration import CapturedStep, compiled, sizes_free
from eigendecode.training.backend import Backend
from eigendecode.training.batches import Batch
from eigendecode.training.optimizer import Slot, update
from eigendecode.training.recipes import Phase


def batch_loss(model: SpectralModel, batch: Batch) -> Tensor:
    """Each fit's mean cross-entropy; zero for a fit that sits the step out."""
    active = batch.controls[:, 0]
    logits = widened(model.classify(batch.inputs, Step(batch.dropout_keys, active)))
    return -(batch.targets * logits.log_softmax(dim=-1)).sum(dim=-1).mean(dim=-1) * active


class Stepper:
    """Trains `model` in place. Its matrices are in working precision until `release`."""

    def __init__(
        self, model: SpectralModel, phase: Phase, keep: int, backend: Backend, compile: bool
    ) -> None:
        self.model, self.phase = model, phase
        self.parameters = list(model.parameters())
        self.slots = [self._slot(parameter, backend) for parameter in self.parameters]
        self.master_basis, model.basis = model.basis, model.basis.to(backend.working_type)
        self.keep = torch.tensor(keep, device=backend.device) if phase.selective_decay else None
        self.loss_sum = self.master_basis.new_zeros(len(model.basis))
        self._ones = torch.ones_like(self.loss_sum)
        self._loss = compiled(batch_loss) if compile else batch_loss
        self._update = compiled(update) if compile else update
        self._compiling = compile
        self.step = CapturedStep(self._step) if backend.on_gpu else self._step

    def state(self) -> list[Tensor]:
        """Every tensor that a step changes."""
        tensors = [part for slot in self.slots for part in slot if isinstance(part, Tensor)]
        return [*tensors, *self.model.buffers()]

    def release(self) -> None:
        """Give the model its full-precision weights back."""
        for parameter, slot in zip(self.parameters, self.slots, strict=True):
            parameter.data = slot.master
        self.model.basis = self.master_basis
        self.slots = []
        del self.step  # it refers back to this object, which would keep its memory alive

    def _slot(self, parameter: Tensor, backend: Backend) -> Slot:
        master, working = parameter.data, None
        if parameter.ndim > 2 and master.dtype != backend.working_type:
            working = parameter.data = master.to(backend.working_type)
        square = torch.zeros_like(master) if self.phase.optimizer == "adam" else None
        spectral = any(parameter is theta for theta in self.model.spectral_weights())
        return Slot(master, working, torch.zeros_like(parameter), square, spectral)

    def _step(self, batch: Batch) -> None:
        compiling, self._compiling = self._compiling, False
        with sizes_free(self._model_axes(batch)) if compiling else nullcontext():
            loss = self._loss(self.model, batch)
            gradients = list(torch.autograd.grad(loss, self.parameters, self._ones))
        with sizes_free(self._update_axes(gradients)) if compiling else nullcontext():
            self._update(self.slots, gradients, batch.controls, self.keep, self.phase.weight_decay)
        self.loss_sum += loss.detach()

    def _model_axes(self, batch: Batch) -> Iterator[tuple[Tensor, int]]:
        """Where the number of fits and K stand, so that one compilation serves them all."""
        yield from ((t, 0) for t in (*self.model.state_dict(keep_vars=True).values(), *batch))
        yield from ((theta, 1) for theta in self.model.spectral_weights())
        yield from ((self.model.basis, -1), (batch.inputs, -1))

    def _update_axes(self, gradients: list[Tensor]) -> Iterator[tuple[Tensor, int]]:
        for slot, gradient in zip(self.slots, gradients, strict=True):
            for tensor in (*slot, gradient):
                if isinstance(tensor, Tensor):
                    yield from ((tensor, axis) for axis in range(1 + slot.spectral))

"""The state of a long phase on disk, so that a killed run goes on where it was."""

import time
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from eigendecode.io.atomic import atomic_path

SECONDS_BETWEEN_SAVES = 10.0
WORK_PER_SAVE = 30  # train at least this many times as long as saving takes


class Checkpoint:
    """Saves and restores `tensors`, which change in place. Without a path it does nothing."""

    def __init__(self, path: Path | None, tensors: list[Tensor]) -> None:
        self.path, self.tensors = path, tensors
        self._due = time.monotonic() + SECONDS_BETWEEN_SAVES
        self._in_use = path is not None and path.exists()

    @torch.no_grad()
    def restore(self) -> None:
        if self._in_use:
            with safe_open(self.path, framework="pt") as file:
                for number, tensor in enumerate(self.tensors):
                    tensor.copy_(file.get_tensor(str(number)))

    def save_if_due(self, finished: bool) -> None:
        started = time.monotonic()
        if self.path is None or not (started >= self._due or (finished and self._in_use)):
            return
        copies = {
            str(n): tensor.detach().cpu().contiguous() for n, tensor in enumerate(self.tensors)
        }
        with atomic_path(self.path) as partial:
            partial.write_bytes(save(copies))
        now = time.monotonic()
        self._due = now + max(SECONDS_BETWEEN_SAVES, WORK_PER_SAVE * (now - started))
        self._in_use = True

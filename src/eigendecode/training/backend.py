"""Where and how precisely networks train."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from eigendecode.errors import InputError
from eigendecode.machine import free_memory, usable_cores
from eigendecode.recipes import check_device

PRECISIONS = ("bfloat16", "float32", "float64")


@dataclass(frozen=True)
class Backend:
    """Plain values that, with the data and the seed, fix a fit's result."""

    device: str
    precision: str
    compile: bool | str
    threads: int
    memory: int  # bytes

    @property
    def on_gpu(self) -> bool:
        return self.device.startswith("cuda")

    @property
    def gpus(self) -> list[str]:
        """The devices that workers may share out."""
        if self.device == "cuda":
            return [f"cuda:{number}" for number in range(torch.cuda.device_count())]
        return [self.device] * self.on_gpu

    @property
    def working_type(self) -> torch.dtype:
        """Of activations and matrix products."""
        return getattr(torch, self.precision)

    @property
    def master_type(self) -> torch.dtype:
        """Of the weights that the optimizer updates."""
        return torch.promote_types(self.working_type, torch.float32)

    @contextmanager
    def activated(self) -> Iterator[None]:
        before = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        try:
            gpu = torch.cuda.device(self.device if self.on_gpu else -1)
            with gpu, torch.enable_grad():
                yield
        finally:
            torch.set_num_threads(before)


def choose_backend(
    device: str = "auto", precision: str = "auto", compile: bool | str = "auto"
) -> Backend:
    """Resolve "auto" for this machine."""
    if (device := check_device(device)) == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if device != "cpu" and int(device.partition(":")[2] or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch does not see the GPU {device!r}. Use the device cpu.")
    if precision == "auto":
        precision = "bfloat16" if _has_fast_bfloat16(device) else "float32"
    if precision not in PRECISIONS:
        raise InputError(f"Unknown precision {precision!r}. Use auto, {', '.join(PRECISIONS)}.")
    if compile not in (True, False, "auto"):
        raise InputError(f'compile must be True, False or "auto", not {compile!r}.')
    memory = free_memory() if device == "cpu" else _free_gpu_memory(device)
    return Backend(device, precision, compile, usable_cores(), memory)


def _free_gpu_memory(device: str) -> int:
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def _has_fast_bfloat16(device: str) -> bool:
    if device != "cpu":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))

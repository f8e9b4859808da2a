"""Where and how precisely fits run, and how much of the machine they may use."""

import ctypes
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import joblib
import psutil
import torch

from eigendecode.errors import InputError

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
            with gpu, torch.enable_grad(), _reusing_freed_memory():
                yield
        finally:
            torch.set_num_threads(before)


@contextmanager
def _reusing_freed_memory() -> Iterator[None]:
    """glibc hands a step's freed memory back, and faulting it in again can double the step."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc, trim_threshold, mmap_threshold = ctypes.CDLL(None), -1, -3  # from malloc.h
    libc.mallopt(mmap_threshold, 2**25)
    libc.mallopt(trim_threshold, 2**30)
    try:
        yield
    finally:
        libc.mallopt(trim_threshold, 2**26)  # where glibc's own adjustment of both ends up


def choose_backend(
    device: str = "auto", precision: str = "auto", compile: bool | str = "auto", share: int = 1
) -> Backend:
    """Resolve "auto" for this machine, of which the caller gets one of `share` equal parts."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if not (named := re.fullmatch(r"cpu|cuda(?::(\d+))?", str(device))):
        raise InputError(f"Unknown device {device!r}. Use auto, cpu, cuda or cuda:N.")
    device = named[0]
    if device != "cpu" and int(named[1] or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch does not see the GPU {device!r}. Use the device cpu.")
    if precision == "auto":
        precision = "bfloat16" if _has_fast_bfloat16(device) else "float32"
    if precision not in PRECISIONS:
        raise InputError(f"Unknown precision {precision!r}. Use auto, {', '.join(PRECISIONS)}.")
    if compile not in (True, False, "auto"):
        raise InputError(f'compile must be True, False or "auto", not {compile!r}.')
    memory = free_memory() if device == "cpu" else _free_gpu_memory(device)
    return Backend(device, precision, compile, max(usable_cores() // share, 1), memory // share)


def usable_cores() -> int:
    """Physical cores, within the limits of affinity, a container, Slurm and OMP_NUM_THREADS."""
    stated = (os.environ.get(name, "") for name in ("SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS"))
    limits = [int(value) for value in stated if value.isdigit() and int(value) > 0]
    return min([joblib.cpu_count(), psutil.cpu_count(logical=False) or 1_000, *limits])


def free_memory(root: Path = Path("/")) -> int:
    """Bytes that this process may still take, within a container's or a Slurm job's limit."""
    megabytes = int(os.environ.get("SLURM_MEM_PER_NODE") or 0) or (
        int(os.environ.get("SLURM_MEM_PER_CPU") or 0)
        * int(os.environ.get("SLURM_CPUS_ON_NODE") or 1)
    )
    limits = [*_cgroup_limits(root), *([megabytes * 2**20] if megabytes else [])]
    in_use = psutil.Process().memory_info().rss
    return max(min([psutil.virtual_memory().available, *(cap - in_use for cap in limits)]), 0)


def _cgroup_limits(root: Path) -> Iterator[int]:
    """The memory limits of this process's control group and those above it, v2 or v1."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, name = line.split(":", 2)
        if controllers in ("", "memory"):
            group = Path(name.lstrip("/"))
            file = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (group, *group.parents):
                limit = root / "sys/fs/cgroup" / controllers / folder / file
                if limit.exists() and (text := limit.read_text().strip()).isdigit():
                    yield int(text)


def _free_gpu_memory(device: str) -> int:
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def _has_fast_bfloat16(device: str) -> bool:
    if device != "cpu":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))

"""How much of this machine a run may use."""

import ctypes
import os
import platform
from collections.abc import Iterator
from pathlib import Path

import psutil


def usable_cores() -> int:
    """Physical cores, within the limits of affinity, a container, Slurm and OMP_NUM_THREADS."""
    import joblib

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


def keep_freed_memory() -> None:
    """glibc hands a step's freed memory back, and faulting it in again can double the step.

    This cannot be undone, so call it only in a process that eigendecode started.
    """
    if platform.libc_ver()[0] == "glibc":
        libc, trim_threshold, mmap_threshold = ctypes.CDLL(None), -1, -3  # from malloc.h
        libc.mallopt(mmap_threshold, 2**25)
        libc.mallopt(trim_threshold, 2**28)

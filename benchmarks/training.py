"""Time a training step of the paper's recipe against plain_torch.py.

    python benchmarks/training.py [--device cuda] [--precision float32] [--cases NAME...]

The maps are random. On a CPU each contestant runs in a fresh process, ours with no C++ compiler
in reach. Plain PyTorch and ours take turns for `--rounds`, and each keeps its best.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import plain_torch
import psutil
import torch

from eigendecode import BrainGraph
from eigendecode.decoder.fitting import train
from eigendecode.decoder.problem import Problem
from eigendecode.design.design import Design
from eigendecode.machine import keep_freed_memory
from eigendecode.recipes import PAPER, Setting
from eigendecode.training.backend import choose_backend
from eigendecode.training.cost import step_sizes

CASES = plain_torch.CASES
ODD_CASES = {
    "resnet-1024": ("resnet", 1024, 37, 2, 50, None),
    "resnet-100": ("resnet", 100, 100, 3, 33, 7),
    "mlp-1024": ("mlp", 1024, 1024, 2, 777, 13),
    "mlp-64": ("mlp", 64, 11, 4, 200, None),
}
RIVAL_CASES, STACK_CASES = ("resnet-pruned", "resnet-small"), ("resnet-small", "mlp-pruning")


def plain(case, device):
    return plain_torch.seconds_per_step(plain_torch.training_step(*case, device), device)


def rival(case, device, precision):
    """plain_torch.py under torch.compile, with autocast where we use bfloat16."""
    for model in (plain_torch.SpectralResNet, plain_torch.SpectralMLP):
        autocast = torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16")
        model.forward = torch.compile(autocast(model.forward))
    return plain(case, device)


def ours(case, device, precision, compile=True, fits=1):
    kind, regions, frequencies, depth, width, keep = case
    keep_freed_memory()  # as the command line and its workers do
    if device == "cpu":
        os.environ.update(PATH="", CXX="no-compiler")
    networks = PAPER.networks[0]  # the baseline times the MLP with Adam
    networks["mlp"] = replace(networks["mlp"], prune=networks["resnet"].prune)
    random = np.random.default_rng(0)
    graph = BrainGraph.from_maps(random.normal(size=(200, regions)))
    slow = device == "cpu" and kind == "resnet" and regions > 100
    maps = graph.igft(
        random.normal(size=(250 if slow else 2500, regions)) / np.arange(1, regions + 1)
    )
    given = pd.DataFrame(maps), Design.of(np.arange(len(maps)) % 24), graph, "graph", PAPER
    problems = [Problem.of(*given, seed, False) for seed in range(fits)]
    selection = "prune" if keep else "band" if frequencies < regions else "all"
    setting = Setting(kind, selection, keep or frequencies, depth=depth, width=width)
    first, *_ = train(problems, setting, PAPER, 4, choose_backend(device, precision, compile))
    timed = pd.DataFrame(first.history).query("phase != 'retrain' and epoch > 0")
    return statistics.median(timed.seconds / timed.steps)


def peak_flops(device, precision):
    size = 8192 if device == "cuda" else 2048
    matrix = torch.randn(size, size, device=device).to(getattr(torch, precision))
    return 2 * size**3 / plain_torch.seconds_per_step(lambda: matrix @ matrix, device, 0.3)


def floor(case, flops_per_second):
    kind, regions, frequencies, depth, width, _ = case
    setting = Setting(kind, "band", frequencies, depth=depth, width=width)
    sizes = step_sizes(setting, PAPER.network(setting, 0), frequencies, regions, 24)
    return sizes[2] / flops_per_second


def with_memory(function, *arguments):
    """Seconds, and the peak bytes beyond those of the imports."""
    before = psutil.Process().memory_info().rss
    seconds = function(*arguments)
    if torch.cuda.is_initialized():
        return seconds, torch.cuda.max_memory_allocated()
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before


def fresh(function, *arguments):
    if "cuda" in arguments and function is not rival:  # a GPU keeps no state that matters
        torch.cuda.reset_peak_memory_stats()
        return with_memory(function, *arguments)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(with_memory, function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--cases", nargs="+", default=[*CASES, *ODD_CASES])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--brief", action="store_true", help="only plain and compiled")
    arguments = parser.parse_args()
    backend = choose_backend(arguments.device, arguments.precision)
    device, precision = backend.device, backend.precision
    speed, _ = fresh(peak_flops, device, precision)
    print(f"{device}, {precision}, {backend.threads} threads, peak {speed / 1e9:,.0f} GFLOP/s")
    print(f"{'case':16}{'plain ms':>10}{'floor ms':>10}{'ours ms':>10}{'ratio':>8}  others")
    for name in arguments.cases:
        case = (CASES | ODD_CASES)[name]
        turns = [
            (fresh(plain, case, device), fresh(ours, case, device, precision))
            for _ in range(arguments.rounds)
        ]
        (theirs, their_bytes), (seconds, our_bytes) = map(min, zip(*turns, strict=True))
        others = []
        if name == "resnet-full":
            others.append(f"memory {our_bytes / 1e6:,.0f} of plain's {their_bytes / 1e6:,.0f} MB")
        if name in RIVAL_CASES and not arguments.brief:
            uncompiled, _ = fresh(ours, case, device, precision, False)
            compiled, _ = fresh(rival, case, device, precision)
            others.append(f"compile=False {theirs / uncompiled:.1f}×")
            others.append(f"{compiled / seconds:.1f}× compiled plain_torch")
        if name in STACK_CASES and backend.on_gpu:
            stacked, _ = fresh(ours, case, device, precision, True, 32)
            others.append(f"stack of 32 {theirs / stacked:.1f}× per fit")
        times = "".join(f"{1e3 * t:10.3f}" for t in (theirs, floor(case, speed), seconds))
        print(f"{name:16}{times}{theirs / seconds:7.1f}×  {'; '.join(others)}", flush=True)


if __name__ == "__main__":
    main()

"""The GPU path's own logic, on a CPU. The other training tests also run on CUDA if it is there."""

from unittest.mock import MagicMock

import pytest
import torch

from eigendecode.nn import layers
from eigendecode.training import acceleration
from eigendecode.training.batches import Batch
from eigendecode.training.optimizer import Slot, update_slot


def test_a_captured_step_sees_every_batch_once_through_the_same_tensors(monkeypatch):
    cuda, seen, recorded = MagicMock(), [], []

    def step(batch):
        if cuda.graph.called:  # while a graph is recorded, nothing runs
            recorded.append(batch)
        else:
            seen.append(batch.inputs.item())

    cuda.CUDAGraph().replay = lambda: seen.append(recorded[0].inputs.item())
    monkeypatch.setattr(torch, "cuda", cuda)
    captured = acceleration.CapturedStep(step)
    for number in range(4):
        captured(Batch(*torch.full((4, 1), number)))
    assert (seen, len(recorded)) == ([0, 1, 2, 3], 1)


@pytest.fixture
def compile_with(monkeypatch):
    def use(backend):
        real = torch.compile
        monkeypatch.setattr(
            torch, "compile", lambda f, dynamic, options: real(f, dynamic=dynamic, backend=backend)
        )

    acceleration._compiled.cache_clear()
    yield use
    acceleration._compiled.cache_clear()


def test_one_compilation_of_the_update_serves_every_k(compile_with):
    graphs = []
    compile_with(lambda graph, inputs: graphs.append(graph) or graph.forward)
    update = acceleration._compiled(update_slot, dynamic=True)
    for k in (5, 11, 30):
        slot = Slot(torch.ones(2, k, 9), None, torch.zeros(2, k, 9), torch.zeros(2, k, 9))
        update(slot, torch.ones(2, k, 9), torch.zeros(2, k), torch.full((2, 7), 0.5))
        assert (slot.master < 1).all()
    assert len(graphs) == 1


def test_training_goes_on_when_compiling_fails(compile_with, caplog):
    def no_compiler(graph, inputs):
        raise RuntimeError("no compiler")

    compile_with(no_compiler)
    mask = layers.Mask(torch.tensor([2.0, 0, 2]), torch.tensor([0, 1]))
    dropped = acceleration._compiled(layers.drop)(torch.ones(2, 2), mask)
    assert dropped.tolist() == [[2, 0], [0, 2]]
    assert "uncompiled" in caplog.text

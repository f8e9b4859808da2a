"""Our models, decay and optimizers against plain PyTorch, in float64."""

import copy

import numpy as np
import plain_torch
import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from eigendecode import nn
from eigendecode.nn.layers import Dropout, drop
from eigendecode.recipes import Phase
from eigendecode.training.backend import choose_backend
from eigendecode.training.batches import Batches, Problem, mixup
from eigendecode.training.loop import train_phase

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]
EXACT = {"rtol": 1e-9, "atol": 1e-11}


@pytest.fixture
def basis():
    torch.manual_seed(0)
    return torch.linalg.qr(torch.randn(20, 20, dtype=torch.float64)).Q[:, 3:14]


def twins(kind, basis):
    """Both models with the same weights, and their (ours, theirs, transposed) parameters."""
    if kind == "resnet":
        ours = nn.SpectralResNet(basis, 5, 2, 7, dropout=0)
        theirs = plain_torch.SpectralResNet(basis, 5, 2, 7, dropout=0).double()
        matrices = [ours.readout.weight]
    else:
        ours, theirs = (
            nn.SpectralMLP(basis, 5, 3, 7),
            plain_torch.SpectralMLP(basis, 5, 3, 7).double(),
        )
        matrices = [*ours.layers, ours.readout.weight]
    norms = [m for m in theirs.modules() if isinstance(m, torch.nn.BatchNorm1d)]
    linears = [m for m in theirs.modules() if isinstance(m, torch.nn.Linear)]
    pairs = [*zip(ours.spectral_weights(), theirs.spectral_weights(), strict=True)]
    pairs += [(ours.readout.bias, linears[-1].bias)]
    for our_norm, norm in zip(ours.norms, norms, strict=True):
        pairs += [(our_norm.weight, norm.weight), (our_norm.bias, norm.bias)]
    pairs = [(a, b, False) for a, b in pairs]
    pairs += [(a, linear.weight, True) for a, linear in zip(matrices, linears, strict=True)]
    assert len(pairs) == len(list(ours.parameters())) == len(list(theirs.parameters()))
    with torch.no_grad():
        for a, b, transposed in pairs:
            b += 0.1 * torch.randn_like(b)
            a.copy_(b.T if transposed else b)
    return ours, theirs, pairs


@pytest.mark.parametrize("kind", ["resnet", "mlp"])
def test_outputs_gradients_and_decay_equal_plain_pytorch(kind, basis):
    ours, theirs, pairs = twins(kind, basis)
    maps, labels = torch.randn(13, 20, dtype=torch.float64), torch.randint(5, (13,))
    outputs = ours(maps), theirs(maps)
    assert_close(*outputs, **EXACT)
    for output in outputs:
        cross_entropy(output, labels).backward()
    decay = nn.SelectiveWeightDecay(ours.spectral_weights(), keep=4, steps=2, a_min=0.01, a_max=100)
    for strength in (0.01, 1.0, 100.0):
        for a, b, transposed in pairs:
            assert_close(a.grad, b.grad.T if transposed else b.grad, **EXACT)
        decay.step()
        plain_torch.add_selective_decay(theirs.spectral_weights(), 4, strength)
    assert_close(ours.thetas[0].grad, theirs.spectral_weights()[0].grad, **EXACT)
    assert_close(ours.eval()(maps), theirs.eval()(maps), **EXACT)


def test_gspconv_equals_plain_pytorch(basis):
    ours, theirs = nn.GSPConv(basis, 3, 4), plain_torch.GSPConv(basis, 3, 4).double()
    theirs.theta = ours.theta
    x = torch.randn(6, 3, 20, dtype=torch.float64)
    assert_close(ours(x), theirs(x), **EXACT)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize(("kind", "optimizer"), [("resnet", "adam"), ("mlp", "sgd")])
def test_the_loop_trains_as_torch_optim_does(kind, optimizer, compile, device, basis):
    ours, theirs, _ = twins(kind, basis)
    random = np.random.default_rng(0)
    inputs, labels = random.normal(size=(150, 11)), random.integers(5, size=150)
    problems = [Problem(inputs, labels, inputs, labels, seed=1)]
    phase = Phase(2, None, optimizer, 0.01, 5e-4, milestones=(0.5,), selective_decay=(0.01, 10))
    stack = nn.stack_models([ours]).to(device)
    backend = choose_backend(device, "float64")
    train_phase(stack, problems, phase, backend, keep=4, restore_best=False, compile=compile)

    options = {"momentum": 0.9, "nesterov": True} if optimizer == "sgd" else {}
    build = torch.optim.SGD if optimizer == "sgd" else torch.optim.Adam
    reference = build(theirs.parameters(), 0.01, weight_decay=5e-4, **options)
    batches = Batches(problems, phase, 5, 0, choose_backend("cpu", "float64"))
    for step, batch in enumerate(b for e in (0, 1) for b in batches.epoch(e, np.array([True]))):
        reference.param_groups[0]["lr"] = 0.01 if step < 4 else 0.001
        reference.zero_grad()
        cross_entropy(theirs(batch.inputs[0] @ basis.T), batch.targets[0]).backward()
        plain_torch.add_selective_decay(theirs.spectral_weights(), 4, 0.01 * 1000 ** (step / 8))
        reference.step()
    maps = torch.randn(9, 20, dtype=torch.float64)
    assert_close(stack.unstack(0).cpu().eval()(maps), theirs.eval()(maps), rtol=1e-6, atol=1e-7)


def test_mixed_targets_give_the_mixup_loss():
    torch.manual_seed(0)
    output, labels = torch.randn(8, 3), torch.randint(3, (8,))
    targets = mixup(torch.eye(3)[labels], torch.tensor([0.3]))
    expected = 0.3 * cross_entropy(output, labels) + 0.7 * cross_entropy(output, labels.roll(1))
    assert_close(cross_entropy(output, targets), expected)


@pytest.mark.parametrize("rate", [0.5, 0.2])
def test_dropout_masks_have_the_rate_and_no_correlation(rate):
    torch.manual_seed(0)
    dropout, ones = Dropout(rate, regions=30, channels=16), torch.ones(30 * 10, 16)
    masks = torch.stack([drop(ones, mask) for mask in dropout.masks((2000, 10), None)]).flatten(1)
    assert (masks == 0).float().mean() == pytest.approx(rate, abs=0.002)
    assert masks.mean() == pytest.approx(1, abs=0.004)
    between_values = torch.corrcoef(masks[:, ::7].T).fill_diagonal_(0)
    between_steps = torch.corrcoef(masks[:300]).fill_diagonal_(0)
    assert between_values.abs().max() < 6 / 2000**0.5
    assert between_steps.std() < 1.2 / 4800**0.5


def test_pruning_a_model_equals_zeroing_the_other_frequencies(basis):
    model = nn.SpectralResNet(basis, 5, 1, 6).eval()
    kept = nn.SelectiveWeightDecay(model.spectral_weights(), keep=3, steps=1).kept()
    pruned = copy.deepcopy(model).keep_frequencies(kept)
    for theta in model.spectral_weights():
        theta.data[~torch.isin(torch.arange(11), kept)] = 0
    maps = torch.randn(4, 20, dtype=torch.float64)
    assert [len(theta) for theta in pruned.spectral_weights()] == [3, 3, 3]
    assert_close(pruned(maps), model(maps), **EXACT)

"""What a fitted decoder loses on held-out maps when one frequency is taken away."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eigendecode.io.bundle import Bundle

if TYPE_CHECKING:
    from eigendecode.decoder import SpectralDecoder

_BATCH_VALUES = 1_000_000
_VALUES_PER_MAP = 512**2


@dataclass(frozen=True)
class Ablation:
    """Rows follow the held-out maps. They are NaN for a class that the decoder never saw.

    A map's margin is the log-probability of its class less the mean over the classes. Unlike the
    log loss, it does not move on average when a frequency only makes the decoder more or less
    sure of itself, and it does not saturate on maps that are easy.
    """

    frequencies: np.ndarray  # (K,)
    loss_increase: np.ndarray  # (maps, K), log loss
    margin_loss: np.ndarray  # (maps, K)
    probabilities: np.ndarray  # (maps, classes), with nothing removed
    classes: list[str]

    def to_bundle(self) -> Bundle:
        arrays = {name: value for name, value in vars(self).items() if name != "classes"}
        return Bundle(arrays, {"classes": self.classes})

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> "Ablation":
        return cls(**bundle.arrays, classes=bundle.meta["classes"])


def ablate(
    decoder: "SpectralDecoder",
    train_maps: ArrayLike,
    train_labels: ArrayLike,
    test_maps: ArrayLike,
    test_labels: ArrayLike,
) -> Ablation:
    """Replace each kept coefficient in turn by its training mean, with classes weighed equally.

    The work grows at least as K², so past 512 frequencies only those are tried on which the
    training classes differ most.
    """
    train = pd.DataFrame(decoder.coefficients(train_maps))
    class_means = train.groupby(np.asarray(train_labels)).mean()
    coefficients = decoder.coefficients(test_maps)
    n_maps, n_kept = coefficients.shape
    separation = (class_means.var() / train.var()).fillna(0)
    tried = np.sort(separation.nlargest(_VALUES_PER_MAP // n_kept).index)
    neutral = class_means.mean().to_numpy()[tried]
    intact = decoder.log_proba_of(coefficients)

    is_true = np.asarray(test_labels)[:, None] == decoder.classes_
    tested = is_true.any(axis=0)
    compared = tested if tested.sum() > 1 else np.ones_like(tested)
    contrast = is_true - compared / compared.sum()
    loss, margin = np.empty((2, n_maps, len(tried)), dtype=np.float32)
    step = _BATCH_VALUES // (len(tried) * max(n_kept, len(tested))) + 1
    for start in range(0, n_maps, step):
        rows = slice(start, start + step)
        copies = np.repeat(coefficients[rows, None], len(tried), axis=1)
        copies[:, np.arange(len(tried)), tried] = neutral
        removed = decoder.log_proba_of(copies.reshape(-1, n_kept))
        drop = intact[rows, None] - removed.reshape(len(copies), len(tried), -1)
        loss[rows] = np.einsum("mkc,mc->mk", drop, is_true[rows])
        margin[rows] = np.einsum("mkc,mc->mk", drop, contrast[rows])
    unseen = ~is_true.any(axis=1)
    loss[unseen] = margin[unseen] = np.nan
    return Ablation(
        decoder.frequencies_[tried],
        loss,
        margin,
        np.exp(intact).astype(np.float32),
        [str(name) for name in decoder.classes_],
    )

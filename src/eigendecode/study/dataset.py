"""One data set of a study, and the part of it that a fold may learn from."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eigendecode.study.evidence.confounds import ConfoundModel
from eigendecode.study.evidence.folds import independent_units, permute_labels, shuffle_labels

FINAL = -1  # the fold of the final model, which holds nothing out


def derive_seed(*keys: int) -> int:
    return int(np.random.SeedSequence([key - FINAL for key in keys]).generate_state(1)[0] >> 1)


@dataclass(frozen=True)
class FoldData:
    """The maps on both sides of a fold, less what the training maps say of the confounds."""

    train_rows: np.ndarray
    test_rows: np.ndarray
    train: pd.DataFrame
    test: pd.DataFrame
    units: np.ndarray | None  # of the training maps; inner splits keep them whole
    validation: np.ndarray | None
    confound_model: ConfoundModel | None


@dataclass(frozen=True)
class Dataset:
    """Arrays have an entry per map. This is all that a worker needs of the user's files."""

    name: str
    values: np.ndarray  # (maps, regions)
    regions: list[str]
    labels: np.ndarray
    subjects: np.ndarray | None
    groups: np.ndarray | None
    confounds: pd.DataFrame | None
    held_out_in: np.ndarray  # the fold that tests the map; negative if a given split never does
    validation: np.ndarray | None  # of a given split
    rows: np.ndarray  # where the map was in the input
    control_graph: str  # the graph that the controls stand in for
    seed: int

    @property
    def folds(self) -> list[int]:
        return np.unique(self.held_out_in[self.held_out_in >= 0]).tolist()

    @property
    def final_fold(self) -> int:
        """A given split's test maps stay out of the final model too."""
        return 0 if len(self.folds) == 1 else FINAL

    @property
    def classes(self) -> np.ndarray:
        return np.unique(self.labels)

    def test_rows(self, fold: int) -> np.ndarray:
        return np.flatnonzero((self.held_out_in == fold) & (fold != FINAL))

    def train_rows(self, fold: int) -> np.ndarray:
        return np.flatnonzero((self.held_out_in != fold) | (fold == FINAL))

    def maps(self, rows: np.ndarray, confound_model: ConfoundModel | None = None) -> pd.DataFrame:
        maps = pd.DataFrame(self.values[rows], columns=self.regions, copy=False)
        if confound_model is None or self.confounds is None:
            return maps
        return confound_model.remove(maps, self.confounds.iloc[rows])

    def fold(self, fold: int) -> FoldData:
        train, test = self.train_rows(fold), self.test_rows(fold)
        model = None
        if self.confounds is not None:
            model = ConfoundModel.fit(self.maps(train), self.confounds.iloc[train])
        units = self.units()
        return FoldData(
            train,
            test,
            self.maps(train, model),
            self.maps(test, model),
            None if units is None else units[train],
            None if self.validation is None else self.validation[train],
            model,
        )

    def units(self) -> np.ndarray | None:
        """What no split may cut: groups, else subjects, else the user's own folds."""
        units = independent_units(self.subjects, self.groups)
        return self.held_out_in if units is None and len(self.folds) > 2 else units

    def labelled(self, labels: str, permutation: int = 0) -> np.ndarray:
        """The "true" labels, the one "shuffled" set that all folds share, or a "permuted" one."""
        if labels == "true":
            return self.labels
        # Labels stay in their fold, unless that would pin them: a fold of one patient, say.
        mixed = pd.Series(self.labels).groupby(self.held_out_in).nunique().min() > 1
        draw = shuffle_labels if labels == "shuffled" else permute_labels
        seed = derive_seed(self.seed, permutation, int(labels == "shuffled"))
        blocks = self.held_out_in if mixed else None
        return draw(self.labels, self.subjects, self.groups, seed, blocks)

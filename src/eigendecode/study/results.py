"""A results folder: where each thing lies in it, and how to read it back."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph
from eigendecode.io.bundle import Bundle, read_bundle
from eigendecode.io.tables import read_tsv
from eigendecode.study.settings import LEARNED, DataFacts, FinalModel, read_study

if TYPE_CHECKING:
    from eigendecode.maps.atlas import Atlas

MODEL_FILE = "model.safetensors"
SCRATCH = "eigendecode-scratch"  # checkpoints, locks and logs; deleted when the study is done
_TEXT = (
    *("dataset", "graph", "dataset_a", "dataset_b", "graph_a", "graph_b", "against", "error"),
    *("subject", "label", "predicted", "region", "frequencies", "labels", "name", "network"),
)


def data_path(folder: Path, dataset: str, name: str) -> Path:
    return folder / "datasets" / dataset / name


def graph_path(folder: Path, dataset: str, graph: str, fold: int | None) -> Path:
    """Only a learned graph differs between folds."""
    name = graph if graph != LEARNED or fold is None else f"{graph}/fold-{fold}"
    return data_path(folder, dataset, f"graphs/{name}.safetensors")


def read_graph(path: Path) -> BrainGraph:
    return BrainGraph.from_bundle(read_bundle(path, "graph"))


class Results:
    """A finished study.

    Attributes
    ----------
    settings : Study
        Every setting, as in study.toml.
    record : Record
        `versions`, the `backend` that trained the fits, and the checksums in `fixed`.
    datasets : list of str
    simulated : bool
    planted : dict of str to list of int
        The frequencies planted for each class. Empty for real data.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        path = self.folder / "study.toml"
        settings = read_study(path) if path.is_file() else None
        if settings is None or settings.record is None:
            raise InputError(f"{folder} is not a results folder. Give the --out of a study.")
        if not settings.record.complete:
            raise InputError(
                f"The study in {folder} is not finished. Go on with `eigendecode run {path}`."
            )
        self.settings, self.record = settings, settings.record
        self.datasets = list(settings.datasets)
        self.simulated = settings.planted is not None
        self.planted = settings.planted or {}

    def table(self, name: str) -> pd.DataFrame | None:
        """A table such as "fits" or "summary", or None if the study did not make it."""
        return _read_table(self.folder / f"{name}.tsv")

    def facts(self, dataset: str) -> DataFacts:
        """The numbers of `maps`, `subjects` (None without ids) and `regions`, and the `folds`."""
        return self.record.datasets[dataset]

    def notes(self, dataset: str) -> list[str]:
        """What was filled in or left out of the input."""
        return self.facts(dataset).notes

    def final(self, dataset: str) -> FinalModel | None:
        """The graph, setting and kept frequencies of the final model, if there is one."""
        return self.facts(dataset).final

    def model_path(self, dataset: str) -> Path:
        return model_path(self.folder, dataset, self.datasets)

    def graph(self, dataset: str, graph: str, fold: int | None = None) -> BrainGraph:
        """The basis that the fits of `fold` used, or with None that of the final model."""
        return read_graph(graph_path(self.folder, dataset, graph, fold))

    def regions(self, dataset: str) -> pd.DataFrame | None:
        """The regions table of a study without an atlas: name, and any of network, x, y, z."""
        return _read_table(data_path(self.folder, dataset, "regions.tsv"))

    def atlas(self, dataset: str) -> "Atlas | None":
        if (bundle := self._bundle(dataset, "atlas")) is None:
            return None
        from eigendecode.maps.atlas import Atlas

        return Atlas.from_bundle(bundle)

    def mean_image(self, dataset: str) -> Bundle | None:
        return self._bundle(dataset, "mean_image")

    def _bundle(self, dataset: str, kind: str) -> Bundle | None:
        path = data_path(self.folder, dataset, f"{kind}.safetensors")
        return read_bundle(path, kind) if path.exists() else None


def model_path(folder: Path, dataset: str, datasets: list[str]) -> Path:
    return folder / MODEL_FILE if len(datasets) == 1 else data_path(folder, dataset, MODEL_FILE)


def _read_table(path: Path) -> pd.DataFrame | None:
    if not path.is_file():
        return None
    try:
        return read_tsv(path, text=_TEXT)
    except ValueError as error:
        raise InputError(f"{path} is damaged. Run the study again to rewrite it.") from error

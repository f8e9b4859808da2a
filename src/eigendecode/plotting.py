"""The report's plots as functions. Each draws on `ax`, or on a new figure, and returns the axes.

`results` is a results folder. A study of several data sets needs `dataset`; `graph` picks another
graph than the one most folds chose. Where the first argument is `source`, a fitted
`SpectralDecoder` will do as well.
"""

import logging
import os
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from eigendecode.errors import InputError
from eigendecode.maps.atlas import Atlas
from eigendecode.regions import listing
from eigendecode.report import style
from eigendecode.report.anatomy import BY_POSITION, Anatomy, Paths, read_anatomy
from eigendecode.report.charts import CHARTS, WIDTH
from eigendecode.report.dataset import Dataset
from eigendecode.report.overlay import draw_overlay
from eigendecode.report.patterns import CLASS_UNIT, EIGENVECTOR_UNIT
from eigendecode.study.evidence.classes import activation_patterns
from eigendecode.study.results import Results

if TYPE_CHECKING:
    from eigendecode.decoder import SpectralDecoder

logger = logging.getLogger(__name__)
Folder: TypeAlias = str | os.PathLike
Source: TypeAlias = "Folder | SpectralDecoder"


class _FolderPlot(Protocol):
    def __call__(
        self,
        results: Folder,
        *,
        dataset: str | None = None,
        graph: str | None = None,
        ax: Axes | None = None,
    ) -> Axes: ...


def _folder_plot(name: str) -> _FolderPlot:
    def plot(
        results: Folder,
        *,
        dataset: str | None = None,
        graph: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        return _chart(name, _numbers(name, results, dataset, graph), ax)

    plot.__name__ = plot.__qualname__ = f"plot_{name}"
    plot.__doc__ = f"The report's figure “{CHARTS[name].title}”, from a results folder."
    return plot


plot_accuracy = _folder_plot("accuracy")
plot_controls = _folder_plot("controls")
plot_comparisons = _folder_plot("comparisons")
plot_offsets = _folder_plot("offsets")
plot_subjects = _folder_plot("subjects")
plot_importance = _folder_plot("importance")
plot_kept = _folder_plot("kept")
plot_stability = _folder_plot("stability")
plot_reliance = _folder_plot("reliance")


def plot_training(source: Source, *, dataset: str | None = None, ax: Axes | None = None) -> Axes:
    """Loss and validation accuracy by epoch."""
    if isinstance(source, Folder):
        return _chart("training", _numbers("training", source, dataset), ax)
    return _chart("training", _fitted(source).history_, ax)


def plot_spectrum(
    source: Source,
    maps: Any = None,
    *,
    dataset: str | None = None,
    graph: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The eigenvalues, the kept frequencies and the energy, for which a decoder needs `maps`."""
    if isinstance(source, Folder):
        return _chart("spectrum", _numbers("spectrum", source, dataset, graph), ax)
    if _fitted(source).basis != "graph":
        raise InputError(f"A decoder with basis={source.basis!r} has no graph spectrum to draw.")
    numbers = pd.DataFrame({"eigenvalue": source.graph_.eigenvalues})
    numbers = numbers.assign(frequency=numbers.index, kept=numbers.index.isin(source.frequencies_))
    if maps is not None:
        energy = (source.graph_.gft(_z_scored(source, maps)) ** 2).sum(axis=0)
        numbers["energy"] = energy / energy.sum()
    return _chart("spectrum", numbers, ax)


def plot_confusion(
    source: Source,
    maps: Any = None,
    labels: Any = None,
    *,
    dataset: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The confusion matrix. A decoder needs held-out `maps` and their `labels`."""
    if isinstance(source, Folder):
        return _chart("confusion", _numbers("confusion", source, dataset), ax)
    if maps is None or labels is None or len(maps) != len(labels):
        raise InputError("Give the decoder held-out maps and one label for each.")
    names = np.union1d(_fitted(source).classes_, labels)
    counts = pd.crosstab(np.asarray(labels), source.predict(maps))
    counts = counts.reindex(columns=names, fill_value=0)
    counts = counts.rename_axis(index="label", columns="predicted")
    return _chart("confusion", counts.stack().reset_index(name="maps"), ax)


def plot_frequency(
    source: Source,
    frequency: int,
    *,
    atlas: Any = None,
    regions: Any = None,
    mesh: Paths | None = None,
    dataset: str | None = None,
    graph: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One eigenvector on the brain, or by region if there is no atlas.

    `atlas` (with `regions` for its names) and `mesh` (left and right surface files) stand in for
    those of the folder or the decoder.
    """
    data = Dataset(Results(source), dataset, graph) if isinstance(source, Folder) else source
    basis = data.eigenvectors if isinstance(data, Dataset) else _basis(data)
    if frequency not in basis:
        raise InputError(f"There is no frequency {frequency!r}. Choose from {listing(basis)}.")
    anatomy = _anatomy(data, atlas, regions, mesh)
    return _pattern(anatomy, basis[frequency], f"Frequency {frequency}", EIGENVECTOR_UNIT, ax)


def plot_class_pattern(
    source: Source,
    label: Any,
    maps: Any = None,
    *,
    atlas: Any = None,
    regions: Any = None,
    mesh: Paths | None = None,
    dataset: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One class's activation pattern, drawn like `plot_frequency`. A decoder needs `maps`."""
    data = Dataset(Results(source), dataset) if isinstance(source, Folder) else _fitted(source)
    if isinstance(data, Dataset):
        found = data.class_patterns
    elif maps is None:
        raise InputError("An activation pattern is measured on maps. Give held-out ones.")
    else:
        values = activation_patterns(_z_scored(data, maps), data.predict_proba(maps))
        found = dict(pd.DataFrame(values.T, data.regions_, data.classes_.astype(str)).items())
    if str(label) not in found:
        raise InputError(f"There is no pattern of class {label!r}. There are: {listing(found)}.")
    return _pattern(_anatomy(data, atlas, regions, mesh), found[str(label)], label, CLASS_UNIT, ax)


def plot_atlas(results: Folder, *, dataset: str | None = None, ax: Axes | None = None) -> Axes:
    """The atlas over the mean map, for a study of volume images."""
    data = Dataset(Results(results), dataset)
    atlas, mean = data.results.atlas(data.name), data.results.mean_image(data.name)
    if atlas is None or mean is None:
        raise InputError(f"{results} has no mean map. Only a study of volume images stores one.")
    return _draw(lambda ax: draw_overlay(ax, atlas, mean), ax, (WIDTH, 2.1))


def _numbers(name: str, folder: Folder, dataset: str | None, graph: str | None = None) -> Any:
    numbers = CHARTS[name].numbers(Dataset(Results(folder), dataset, graph))
    if numbers.empty:
        raise InputError(
            f"The study in {folder} has no numbers for “{CHARTS[name].title}”. "
            "Its report shows the figures that it does have."
        )
    return numbers


def _chart(name: str, numbers: pd.DataFrame, ax: Axes | None) -> Axes:
    return _draw(lambda ax: CHARTS[name].draw(ax, numbers), ax, CHARTS[name].size(numbers))


def _pattern(anatomy: Anatomy, values: pd.Series, title: Any, unit: str, ax: Axes | None) -> Axes:
    def draw(ax: Axes) -> None:
        anatomy.draw(ax, values, unit)
        ax.set_title(style.literal(title))

    return _draw(draw, ax, (WIDTH, 0.8 + WIDTH * anatomy.view.aspect))


def _draw(draw: Callable[[Axes], object], ax: Axes | None, size: tuple[float, float]) -> Axes:
    """Axes that the caller made keep the caller's style."""
    with style.report_style() if ax is None else nullcontext():
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.figure(figsize=size, layout="compressed").add_subplot()
        draw(ax)
    return ax


def _anatomy(data: "Dataset | SpectralDecoder", atlas: Any, regions: Any, mesh: Any) -> Anatomy:
    atlas, mesh = read_anatomy(atlas, regions, mesh)
    if isinstance(data, Dataset):
        anatomy = Anatomy.of(data, atlas, mesh)
    else:
        if atlas is None and "atlas" in data.attachments_:
            atlas = Atlas.from_bundle(data.attachments_["atlas"])
        anatomy = Anatomy(_basis(data), atlas, mesh)
    if anatomy.by_position:
        logger.warning(BY_POSITION)
    if anatomy.lacks_mesh:
        logger.warning("To draw a surface atlas on the cortex, pass mesh=[left file, right file].")
    return anatomy


def _fitted(decoder: "SpectralDecoder") -> "SpectralDecoder":
    if not hasattr(decoder, "frequencies_"):
        raise InputError("Give a results folder or a fitted SpectralDecoder.")
    return decoder


def _basis(decoder: "SpectralDecoder") -> pd.DataFrame:
    """Every eigenvector, or for a control basis the kept vectors."""
    if _fitted(decoder).basis == "graph":
        return pd.DataFrame(decoder.graph_.eigenvectors, decoder.regions_)
    return pd.DataFrame(decoder.basis_, decoder.regions_, decoder.frequencies_)


def _z_scored(decoder: "SpectralDecoder", maps: Any) -> np.ndarray:
    return np.nan_to_num(
        (decoder.graph_.align(maps) - decoder.region_mean_) / decoder.region_scale_
    )

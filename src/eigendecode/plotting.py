"""The report's plots as functions. Each draws on `ax`, or on a new figure, and returns the axes.

`results` is a `Results` or its folder. A study of several data sets needs `dataset`; `graph` picks
another graph than the one most folds chose. Where the first argument is `source`, a fitted
`SpectralDecoder` or `SpectralRegressor` will do as well.
"""

import logging
import os
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from eigendecode.archive.contents import Archive
from eigendecode.errors import InputError
from eigendecode.evidence.scoring.classes import activation_patterns
from eigendecode.maps.atlas import Atlas
from eigendecode.regions import listing
from eigendecode.report import style, words
from eigendecode.report.brain.anatomy import BY_POSITION, Anatomy, Paths, given_anatomy
from eigendecode.report.brain.overlay import draw_overlay
from eigendecode.report.charts import CHARTS, WIDTH
from eigendecode.report.view import View

if TYPE_CHECKING:
    from eigendecode.decoder.estimator import SpectralDecoder

logger = logging.getLogger(__name__)
Stored: TypeAlias = str | os.PathLike | Archive
Source: TypeAlias = "Stored | SpectralDecoder"


def _results_plot(name: str) -> Callable[..., Axes]:
    def plot(
        results: Stored,
        *,
        dataset: str | None = None,
        graph: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        return _stored_chart(name, _view(results, dataset, graph), ax)

    plot.__name__ = plot.__qualname__ = f"plot_{name}"
    plot.__doc__ = f"The report's figure “{CHARTS[name].title}”."
    return plot


plot_scores = _results_plot("scores")
plot_bands = _results_plot("bands")
plot_bases = _results_plot("bases")
plot_accuracy = _results_plot("accuracy")
plot_controls = _results_plot("controls")
plot_comparisons = _results_plot("comparisons")
plot_offsets = _results_plot("offsets")
plot_predictions = _results_plot("predictions")
plot_roc = _results_plot("roc")
plot_pairs = _results_plot("pairs")
plot_subjects = _results_plot("subjects")
plot_importance = _results_plot("importance")
plot_kept = _results_plot("kept")
plot_stability = _results_plot("stability")
plot_reliance = _results_plot("reliance")


def plot_training(source: Source, *, dataset: str | None = None, ax: Axes | None = None) -> Axes:
    """Loss and validation accuracy by epoch."""
    if isinstance(source, Stored):
        return _stored_chart("training", _view(source, dataset), ax)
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
    if isinstance(source, Stored):
        return _stored_chart("spectrum", _view(source, dataset, graph), ax)
    if _fitted(source).basis != "graph":
        raise InputError(f"A decoder with basis={source.basis!r} has no graph spectrum to draw.")
    numbers = pd.DataFrame({"eigenvalue": source.graph_.eigenvalues})
    numbers = numbers.assign(frequency=numbers.index, kept=numbers.index.isin(source.frequencies_))
    if maps is not None:
        energy = ((source.z_scored(maps) @ source.graph_.eigenvectors) ** 2).sum(axis=0)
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
    if isinstance(source, Stored):
        return _stored_chart("confusion", _view(source, dataset), ax)
    if _fitted(source).is_numeric:
        raise InputError("A number has no confusion matrix. Use `plot_predictions` on its Results.")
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
    data = _view(source, dataset, graph) if isinstance(source, Stored) else source
    basis = data.eigenvectors if isinstance(data, View) else _basis(data)
    if frequency not in basis:
        raise InputError(f"There is no frequency {frequency!r}. Choose from {listing(basis)}.")
    anatomy = _anatomy(data, atlas, regions, mesh)
    label = isinstance(data, View) and data.frequencies["label"][frequency]
    title = f"Frequency {frequency}" + (f": red {data.red_means(label)}" if label else "")
    return _pattern(anatomy, basis[frequency], title, words.EIGENVECTOR_UNIT, ax)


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
    data = _view(source, dataset) if isinstance(source, Stored) else _fitted(source)
    if isinstance(data, View):
        found = data.class_patterns
    elif maps is None:
        raise InputError("An activation pattern is measured on maps. Give held-out ones.")
    else:
        numeric, spread = data.is_numeric, data.predictor_.spread
        outputs = data.predict(maps)[:, None] / spread if numeric else data.predict_proba(maps)
        values = activation_patterns(data.z_scored(maps), outputs)
        found = dict(pd.DataFrame(values.T, data.regions_, data.outputs_.astype(str)).items())
    if str(label) not in found:
        raise InputError(f"There is no pattern of class {label!r}. There are: {listing(found)}.")
    anatomy = _anatomy(data, atlas, regions, mesh)
    return _pattern(anatomy, found[str(label)], label, words.CLASS_UNIT, ax)


def plot_weights(
    results: Stored, label: Any = None, *, dataset: str | None = None, ax: Axes | None = None
) -> Axes:
    """The signature's weights. Two classes or a number have one map, and need no `label`."""
    data = _view(results, dataset)
    table = data.table("weights", **{} if label is None else {"label": str(label)})
    if table.empty or table["label"].nunique() > 1:
        raise InputError("Give a `label` of the table `weights`, which needs a final model.")
    weights, title = table.set_index("region")["weight"], f"Weights of {table['label'].iloc[0]}"
    return _pattern(_anatomy(data, None, None, None), weights, title, data.weight_unit, ax)


def plot_band_pattern(
    results: Stored,
    first: int,
    label: Any,
    *,
    dataset: str | None = None,
    graph: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One class's difference from the others, within the band that starts at frequency `first`."""
    data = _view(results, dataset, graph)
    if str(label) not in (found := data.band_patterns(first)):
        raise InputError(
            f"There is no pattern of class {label!r} in a band from {first!r}. The table "
            "`band_patterns` lists those that there are."
        )
    title, anatomy = f"{label}, band from {first}", _anatomy(data, None, None, None)
    return _pattern(anatomy, found[str(label)], title, words.CLASS_UNIT, ax)


def plot_atlas(results: Stored, *, dataset: str | None = None, ax: Axes | None = None) -> Axes:
    """The atlas over the mean map, for a study of volume images."""
    data = _view(results, dataset)
    atlas, mean = data.results.atlas(data.name), data.results.mean_image(data.name)
    if atlas is None or mean is None:
        raise InputError("There is no mean map. Only a study of volume images stores one.")
    return _draw(lambda ax: draw_overlay(ax, atlas, mean), ax, (WIDTH, 2.1))


def _view(results: Stored, dataset: str | None, graph: str | None = None) -> View:
    return View(results if isinstance(results, Archive) else Archive(results), dataset, graph)


def _stored_chart(name: str, data: View, ax: Axes | None) -> Axes:
    if (numbers := CHARTS[name].numbers(data)).empty:
        raise InputError(
            f"This study has no numbers for “{CHARTS[name].title}”. "
            "Its report shows the figures that it does have."
        )
    return _chart(name, numbers, ax)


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


def _anatomy(data: "View | SpectralDecoder", atlas: Any, regions: Any, mesh: Any) -> Anatomy:
    atlas, mesh = given_anatomy(atlas, regions, mesh)
    if isinstance(data, View):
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
        raise InputError("Give Results, their folder, or a fitted SpectralDecoder.")
    return decoder


def _basis(decoder: "SpectralDecoder") -> pd.DataFrame:
    """Every eigenvector, or for a control basis the kept vectors."""
    if _fitted(decoder).basis == "graph":
        return pd.DataFrame(decoder.graph_.eigenvectors, decoder.regions_)
    return pd.DataFrame(decoder.basis_, decoder.regions_, decoder.frequencies_)

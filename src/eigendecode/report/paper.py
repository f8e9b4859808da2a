"""The tables and figures of El Ouahidi et al. (2022), with shuffled labels beside them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eigendecode.archive.contents import Archive
from eigendecode.report import style, words
from eigendecode.report.brain.anatomy import Anatomy
from eigendecode.report.charts import HEIGHT, curves, selection
from eigendecode.report.files import Exhibit, Files
from eigendecode.report.view import View, rows

FOLDER = "paper"
WIDTH = 5.6  # of a panel, in inches
PAPER_K, PAPER_PATTERNS = 8, 4  # of its Figure 4
_OVER_SUBJECTS = ("test_accuracy_low", "test_accuracy_high")
_SCORES = ["val_accuracy", *curves.OVER_RUNS, *_OVER_SUBJECTS, "fits", "failed"]
_RUNS = "Intervals are 95%, over runs."
_Panel = tuple[View, str, str, pd.DataFrame]  # data set, title, x, curves


def write_paper_figures(folder: str | os.PathLike[str]) -> Path:
    """Write Tables I and II, Figures 2 to 4 and the IoU matrix, as far as the study has them."""
    results = Archive(folder)
    with style.report_style():
        draw_paper([View(results, name) for name in results.datasets], Files(Path(folder)))
    return Path(folder, FOLDER)


def draw_paper(datasets: Sequence[View], files: Files) -> tuple[dict[str, str], list[Exhibit]]:
    """Returns the tables' files by title, and the figures."""
    tables = {
        "Table I": pd.concat(map(_table_one, datasets)),
        "Table II": pd.concat(data.table("gains") for data in datasets),
    }
    links = {
        title: files.table(f"{FOLDER}/table-{number}", numbers)
        for number, (title, numbers) in enumerate(tables.items(), 1)
        if len(numbers)
    }
    figures = (_figure_two, _figure_three, _kept, _figure_four, _iou)
    return links, [exhibit for draw in figures for exhibit in draw(datasets, files)]


def _table_one(data: View) -> pd.DataFrame:
    """Accuracy on all frequencies. Folds that searched their own sizes list them all."""
    table = rows(data.decoders, selection="all")
    sizes = []
    for row in table.itertuples():
        fits = data.table("fits", role="decoder", selection="all", graph=row.graph, model=row.model)
        if pd.notna(row.depth):
            fits = rows(fits, depth=row.depth, width=row.width)
        own = fits[["depth", "width", "parameters"]].drop_duplicates()
        sizes.append({name: " ".join(map("{:.0f}".format, own[name].dropna())) for name in own})
    names = table[["dataset", "graph", "model"]]
    return pd.concat([names, pd.DataFrame(sizes, table.index), table[_SCORES]], axis=1)


def _panels(n_rows: int, n_columns: int, height: float = HEIGHT) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(WIDTH * n_columns, height * n_rows), layout="compressed")
    return figure, figure.subplots(n_rows, n_columns, squeeze=False)


def _curve_figure(panels: list[_Panel]) -> tuple[Figure, pd.DataFrame]:
    """Two panels to a row."""
    figure, axes = _panels(-(-len(panels) // 2), min(2, len(panels)), HEIGHT + 0.4)
    numbers = []
    for ax, (data, title, x, own) in zip(axes.flat, panels, strict=False):
        own = own.sort_values(["graph", "model"], kind="stable")
        models = own["model"].map(words.MODELS)
        varied = own.groupby(["graph", "model"])["series"].transform("nunique") > 1
        graphs = own["graph"].map(data.graph_label)
        own["series"] = graphs + ", " + own["series"].where(varied, models)
        curves.draw_curves(ax, own, x, curves.OVER_RUNS, colour_by="graph")
        ax.set_title(style.literal(f"{data.name}: {title}"))
        numbers.append(own.assign(panel=title))
    for ax in axes.flat[len(panels) :]:
        ax.remove()
    columns = ["dataset", "panel", "graph", "model", "selection", "n_frequencies", "offset"]
    return figure, pd.concat(numbers)[[*columns, *_SCORES]]


def _curves_of(data: View, kind: str) -> pd.DataFrame:
    own = data.decoders[data.decoders["selection"].isin([kind, "all"])]
    return curves.curves(own if kind in set(own["selection"]) else own[:0])


def _figure_two(datasets: Sequence[View], files: Files) -> Iterator[Exhibit]:
    panels = [
        (data, title, x, own)
        for data in datasets
        for title, x, own in (
            ("a band, by offset", "offset", curves.bands(data.decoders)),
            ("a band from 0, by width", "n_frequencies", _curves_of(data, "band")),
        )
        if len(own)
    ]
    if panels:
        yield files.figure(f"{FOLDER}/figure-2", *_curve_figure(panels), "Figure 2: bands", _RUNS)


def _figure_three(datasets: Sequence[View], files: Files) -> Iterator[Exhibit]:
    panels = [(data, "pruning", "n_frequencies", _curves_of(data, "prune")) for data in datasets]
    if not (panels := [panel for panel in panels if len(panel[-1])]):
        return
    figure, numbers = _curve_figure(panels)
    parts = [numbers.assign(labels="true")]
    for ax, (data, *_) in zip(figure.axes, panels, strict=True):
        if len(fits := data.table("shuffled_fits")):
            means = fits.groupby("n_frequencies", as_index=False)["test_accuracy"].mean()
            ax.plot(*means.to_numpy().T, ":x", color=style.MUTED, label="Shuffled labels, mean")
            style.legend_below(ax)
            parts.append(means.assign(dataset=data.name, panel="pruning", labels="shuffled"))
    yield files.figure(f"{FOLDER}/figure-3", figure, pd.concat(parts), "Figure 3: pruning", _RUNS)


def _kept(datasets: Sequence[View], files: Files) -> Iterator[Exhibit]:
    for data in (data for data in datasets if len(data.table("selection_counts"))):
        counts = data.table("selection_counts").assign(n_regions=data.facts.regions)
        graphs, models = (list(counts[column].unique()) for column in ("graph", "model"))
        figure, axes = _panels(len(graphs), len(models))
        for (row, column), ax in np.ndenumerate(axes):
            if (own := rows(counts, graph=graphs[row], model=models[column])).empty:
                ax.remove()
                continue
            selection.draw_kept(ax, own)
            title = f"{data.name}, {data.graph_label(graphs[row])}, {words.MODELS[models[column]]}"
            ax.set_title(style.literal(title, 70))
        title = f"Figure 3: how often each frequency is kept in {data.name}"
        caption = "A bar that reaches the edge of its strip was kept in every fit."
        yield files.figure(f"{FOLDER}/figure-3-kept-{data.name}", figure, counts, title, caption)


def _nearest_k(table: pd.DataFrame) -> pd.DataFrame:
    sizes = table["n_frequencies"]
    return rows(table, n_frequencies=sizes.iloc[np.abs(np.log(sizes / PAPER_K)).argmin()])


def _figure_four(datasets: Sequence[View], files: Files) -> Iterator[Exhibit]:
    for data in (each.on_graph(graph) for each in datasets for graph in each.graphs):
        if (counts := data.table("selection_counts", graph=data.graph_name)).empty:
            continue
        counts, anatomy = _nearest_k(counts), Anatomy.of(data)
        shares = counts.pivot_table("kept", "frequency", ["labels", "model"]).fillna(0)
        sides = [labels for labels in ("true", "shuffled") if labels in shares]
        shown = min(PAPER_PATTERNS, counts["n_frequencies"].iloc[0])
        figure, axes = _panels(shown, len(sides), 0.55 + 0.8 * WIDTH * anatomy.view.aspect)
        for labels, column in zip(sides, axes.T, strict=True):
            order = shares[labels].mean(axis=1).sort_values(ascending=False, kind="stable").index
            for ax, frequency in zip(column, order, strict=False):
                anatomy.draw(ax, data.eigenvectors[frequency], words.EIGENVECTOR_UNIT)
                own = shares.loc[frequency, labels].items()
                kept = ", ".join(f"{words.MODELS[model]} {share:.0%}" for model, share in own)
                ax.set_title(f"Frequency {frequency} ({kept})", fontweight="normal")
            heading = f"{labels.title()} labels keep most: {words.series(order[:PAPER_K])}"
            column[0].annotate(
                heading, (0, 1), (0, 24), "axes fraction", "offset points", fontweight="bold"
            )
        title = f"Figure 4: {data.name}, {data.graph_label(data.graph_name)} graph"
        caption = (
            f"The eigenvectors most often kept at K = {counts['n_frequencies'].iloc[0]}, with the "
            "share of fits that kept each. Ties go to the lower frequency."
        )
        name = f"{FOLDER}/figure-4-{data.name}-{data.graph_name}"
        yield files.figure(name, figure, counts, title, caption)


def _iou(datasets: Sequence[View], files: Files) -> Iterator[Exhibit]:
    """Between settings from the iou table; the diagonal is a setting's IoU between its own fits."""
    own = pd.concat(data.table("stability") for data in datasets)
    names = ["dataset", "graph", "model"]
    own = own.rename(columns={"iou": "true", "iou_shuffled": "shuffled"})
    own = own.melt([*names, "n_frequencies"], ["true", "shuffled"], "labels", "iou")
    twice = [own[names].add_suffix(side) for side in ("_a", "_b")]
    diagonal = pd.concat([*twice, own.drop(columns=names)], axis=1)
    numbers = pd.concat([datasets[0].results.table("iou"), diagonal]).dropna(subset="iou")
    if numbers.empty:
        return
    shown = _nearest_k(numbers)
    graphs, sides = list(shown["graph_a"].unique()), sorted(set(shown["labels"]), reverse=True)
    figure, axes = _panels(len(graphs), len(sides), 3.2)
    for (row, column), ax in np.ndenumerate(axes):
        _draw_iou(ax, rows(shown, graph_a=graphs[row]), sides[column])
        ax.set_title(style.literal(f"{graphs[row]}, {sides[column]} labels"))
    caption = (
        f"Mean IoU of the kept sets at K = {shown['n_frequencies'].iloc[0]}; the TSV has every K. "
        "The diagonal compares a setting's own fits. Cells are empty where two bases differ."
    )
    yield files.figure(f"{FOLDER}/iou", figure, numbers, "IoU across data sets and models", caption)


def _draw_iou(ax: Axes, pairs: pd.DataFrame, labels: str) -> None:
    a, b = (pairs[f"dataset_{s}"] + ", " + pairs[f"model_{s}"].map(words.MODELS) for s in "ab")
    names = sorted({*a, *b})
    matrix = np.full((len(names), len(names)), np.nan)
    for first, second, own, iou in zip(a, b, pairs["labels"], pairs["iou"], strict=True):
        if own == labels:
            row, column = names.index(first), names.index(second)
            matrix[row, column] = matrix[column, row] = iou
    style.share_matrix(ax, matrix, names, 0, "IoU")

"""How the decoder did: against its controls, by class, by subject and while it trained."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from eigendecode.report import style, words
from eigendecode.report.view import View, rows

_PHASES = {"train": "Training", "prune": "Pruning", "retrain": "Retraining"}


def comparison_numbers(data: View) -> pd.DataFrame:
    """The chosen procedure against rivals, and pruning at one K against its alternatives."""
    table = data.table("comparisons")
    pruned = rows(table, graph=data.graph_name, selection="prune", n_frequencies=data.telling_k)
    table = pd.concat([rows(table, comparison="rival"), data.of_model(pruned)])
    names = words.NAMES | {"band": "lowest band"}
    against = [
        data.graph_label(row.against) if row.comparison == "graph" else names[row.against]
        for row in table.itertuples()
    ]
    first = np.where(table["comparison"] == "rival", "Decoder", f"K = {data.telling_k}")
    return table.assign(pair=[f"{a} vs {b}" for a, b in zip(first, against, strict=True)])


def draw_comparisons(ax: Axes, numbers: pd.DataFrame) -> None:
    places = np.arange(len(numbers))
    value, low, high = (100 * numbers[f"difference{end}"] for end in ("", "_low", "_high"))
    clear = numbers["p_value_corrected"] < 0.05
    colours = np.where(value >= 0, style.BLUE, style.RED).tolist()
    ax.axvline(0, color=style.MUTED, linewidth=1)
    ax.hlines(places, low, high, colors=colours)
    ax.scatter(value, places, 32, np.where(clear, colours, "white"), edgecolors=colours, zorder=3)
    ax.set_yticks(places, style.literals(numbers["pair"], 40))
    ax.set(ylim=(len(numbers) - 0.4, -0.6), xlabel="Difference in balanced accuracy (points)")
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="y", color=style.GRID)


def confusion_numbers(data: View) -> pd.DataFrame:
    return data.table("confusion")


def draw_confusion(ax: Axes, numbers: pd.DataFrame) -> None:
    names = list(numbers["predicted"].unique())
    counts = numbers.pivot(index="label", columns="predicted", values="maps").reindex(names)[names]
    shares = counts.div(counts.sum(axis=1), axis=0).to_numpy()
    least = 0.005 if len(names) <= 10 else 0.05
    style.share_matrix(ax, shares, names, least, "Share of the true class's maps")
    ax.set(xlabel="Predicted class", ylabel="True class")


def subject_numbers(data: View) -> pd.DataFrame:
    return data.table("subject_scores").sort_values("accuracy", kind="stable")


def draw_subjects(ax: Axes, numbers: pd.DataFrame) -> None:
    places = np.arange(1, len(numbers) + 1)
    named = len(numbers) <= 32
    size = 5 if named else 2.5
    ax.plot(places, numbers["accuracy"], "o", color=style.BLUE, markersize=size, clip_on=False)
    if named:
        ax.set_xticks(places, style.literals(numbers["subject"], 16), rotation=90, fontsize=8)
        ax.vlines(places, 0, numbers["accuracy"], color=style.GRID, zorder=1)
    ax.set_xlabel("Held-out subjects, from lowest to highest")
    style.percent_axis(ax, "Accuracy")


def training_numbers(data: View) -> pd.DataFrame:
    """The history of each fold's chosen fit, in the first run."""
    keys = ["graph", "role", "model", "selection", "n_frequencies", "offset", "fold", "seed"]
    first = rows(data.choices, seed=data.choices["seed"].min())
    return data.table("histories").merge(first[keys], on=keys).dropna(subset="loss")


def draw_training(ax: Axes, numbers: pd.DataFrame) -> None:
    """A line per fit. Validation accuracy, where it was measured, has its own axis."""
    numbers = numbers if "fold" in numbers else numbers.assign(fold=0)
    if numbers["steps"].any():
        numbers = numbers.assign(x=(numbers["steps"] > 0).groupby(numbers["fold"]).cumsum())
        ax.set_xlabel("Epoch")
    else:
        numbers = numbers.groupby("fold").tail(1).assign(x=lambda own: own["fold"], phase="train")
        ax.set_xlabel("Fold (solved outright, with no epochs)")
    right = ax.twinx() if numbers["val_accuracy"].notna().any() else None
    colours = dict(zip(_PHASES, (style.BLUE, style.RED, style.GREEN), strict=True))
    for (_, phase), own in numbers.groupby(["fold", "phase"], sort=False):
        look: dict[str, Any] = {"marker": "o" if len(own) == 1 else None, "markersize": 5}
        ax.plot(own["x"], own["loss"], color=colours[phase], linewidth=1.2, alpha=0.8, **look)
        if right and len(own := own.dropna(subset="val_accuracy")):
            look |= {"marker": "x" if len(own) == 1 else None, "linestyle": "--"}
            right.plot(own["x"], own["val_accuracy"], color=style.MUTED, linewidth=0.9, **look)
    for phase in numbers["phase"].unique():
        ax.plot([], [], "o-", color=colours[phase], markersize=4, label=f"{_PHASES[phase]} loss")
    if right:
        ax.plot([], [], "x--", color=style.MUTED, markersize=5, label="Validation accuracy")
        style.percent_axis(right, "Validation accuracy")
        right.grid(False)
        right.spines["right"].set_visible(True)
    ax.set(ylabel="Training loss", ylim=(0, 1.5 * numbers["loss"].max() or 1))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    style.legend_below(ax)

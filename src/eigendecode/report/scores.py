"""How the decoder did: against its controls, by class, by subject and while it trained."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from eigendecode.report import style, words
from eigendecode.report.dataset import Dataset, rows

_PHASES = {"train": "Training", "prune": "Pruning", "retrain": "Retraining"}


def comparison_numbers(data: Dataset) -> pd.DataFrame:
    """The chosen procedure against rivals, and pruning at one K against its alternatives."""
    table = data.table("comparisons")
    pruned = rows(table, graph=data.graph_name, selection="prune", n_frequencies=data.telling_k)
    table = pd.concat([rows(table, comparison="rival"), data.of_model(pruned)])
    if table.empty:
        return table
    names = words.NAMES | {"band": "lowest band", "all": "all frequencies"}
    against = [
        f"{data.graph_label(row.against)}" if row.comparison == "graph" else names[row.against]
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


def confusion_numbers(data: Dataset) -> pd.DataFrame:
    return data.table("confusion")


def draw_confusion(ax: Axes, numbers: pd.DataFrame) -> None:
    names = list(numbers["predicted"].unique())
    counts = numbers.pivot(index="label", columns="predicted", values="maps").reindex(names)[names]
    shares = counts.div(counts.sum(axis=1), axis=0).to_numpy()
    least = 0.005 if len(names) <= 10 else 0.05
    style.share_matrix(ax, shares, names, least, "Share of the true class's maps")
    ax.set(xlabel="Predicted class", ylabel="True class")


def subject_numbers(data: Dataset) -> pd.DataFrame:
    table = data.table("subject_scores")
    return table if table.empty else table.sort_values("accuracy", kind="stable")


def draw_subjects(ax: Axes, numbers: pd.DataFrame) -> None:
    places = np.arange(1, len(numbers) + 1)
    named = len(numbers) <= 32
    ax.plot(
        places, numbers["accuracy"], "o", color=style.BLUE, markersize=5 if named else 2.5,
        clip_on=False,
    )  # fmt: skip
    if named:
        ax.set_xticks(places, style.literals(numbers["subject"], 16), rotation=90, fontsize=8)
        ax.vlines(places, 0, numbers["accuracy"], color=style.GRID, zorder=1)
    ax.set_xlabel("Held-out subjects, from lowest to highest")
    style.percent_axis(ax, "Accuracy")


def training_numbers(data: Dataset) -> pd.DataFrame:
    """The history of each fold's chosen fit, in the first run."""
    histories = data.table("histories")
    if histories.empty or data.choices.empty:
        return histories[:0]
    keys = ["graph", "role", "model", "selection", "n_frequencies", "offset", "fold", "seed"]
    first = rows(data.choices, seed=data.choices["seed"].min())
    return histories.merge(first[keys], on=keys).dropna(subset="loss")


def draw_training(ax: Axes, numbers: pd.DataFrame) -> None:
    """A line per fit. Validation accuracy, where it was measured, has its own axis."""
    fits = [own for _, own in numbers.groupby("fold")] if "fold" in numbers else [numbers]
    right = ax.twinx() if numbers["val_accuracy"].notna().any() else None
    colours = dict(zip(_PHASES, (style.BLUE, style.RED, style.GREEN), strict=True))
    for own in fits:
        own = own.assign(step=np.arange(1, len(own) + 1))
        for phase, part in own.groupby("phase", sort=False):
            ax.plot(
                part["step"], part["loss"], color=colours[str(phase)], linewidth=1.2, alpha=0.75,
                marker="o" if len(part) < 3 else None, markersize=4,
            )  # fmt: skip
        if right:
            measured = own.dropna(subset="val_accuracy")
            right.plot(
                measured["step"], measured["val_accuracy"], "--", color=style.MUTED,
                linewidth=0.9, marker="s" if len(measured) < 3 else None, markersize=4,
            )  # fmt: skip
    for phase in numbers["phase"].unique():
        ax.plot([], [], color=colours[phase], label=f"{_PHASES[phase]} loss")
    if right:
        ax.plot([], [], "--", color=style.MUTED, label="Validation accuracy")
        style.percent_axis(right, "Validation accuracy")
        right.grid(False)
        right.spines["right"].set_visible(True)
    ax.set(xlabel="Epoch", ylabel="Training loss", ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    style.legend_below(ax)

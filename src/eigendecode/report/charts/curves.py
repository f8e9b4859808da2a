"""Accuracy by the number of frequencies and by band offset, with controls and rivals."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from eigendecode.report import style, words
from eigendecode.report.view import View, rows

OVER_RUNS = ("test_accuracy", "test_accuracy_seed_low", "test_accuracy_seed_high")
_SETTING = ["role", "graph", "model", "selection", "n_frequencies", "offset", "depth", "width"]
_CONTROL_COLOURS = {"pca": style.ORANGE, "shuffled": style.INK, "variance": style.SKY}
_CONTROL_COLOURS["geometry"] = style.GREEN


def accuracy_numbers(data: View) -> pd.DataFrame:
    """Every decoder on the leading graph, and the rivals."""
    rivals = data.best_rivals(3)  # or the legend would outgrow the chart
    rivals = rivals.assign(series=rivals["model"].map(words.RIVALS).map(words.capital))
    return _tidy(data, curves(rows(data.decoders, graph=data.graph_name)), rivals)


def control_numbers(data: View) -> pd.DataFrame:
    """One model on the graph and on each control."""
    controls = data.of_model(data.table("summary", role="control"))
    if controls.empty:
        return controls
    own = rows(data.decoders, graph=data.graph_name, model=controls["model"].iloc[0])
    own = curves(own[own["selection"].isin([*controls["selection"], "all"])])
    controls = controls[controls["graph"].isin([data.graph_name, *words.CONTROLS])]
    controls = controls[controls["offset"].fillna(0) == 0]
    kind = controls["graph"].where(controls["selection"] != "variance", "variance")
    names = kind.map(words.CONTROLS).map(words.capital)
    if controls.loc[kind != "variance", "selection"].isin(["prune"]).any():
        names += np.where(controls["selection"] == "band", ", band", "")
    return _tidy(data, own, controls.assign(series=names))


def offset_numbers(data: View) -> pd.DataFrame:
    return _tidy(data, bands(rows(data.decoders, graph=data.graph_name)))


def curves(settings: pd.DataFrame) -> pd.DataFrame:
    """Name a series for each model and selection. Each ends in the fit on all frequencies."""
    parts = []
    settings = settings[settings["offset"].fillna(0) == 0]
    for _, own in settings.groupby(["graph", "model"], sort=False):
        whole, few = own[own["selection"] == "all"], own[own["selection"] != "all"]
        for selection in few["selection"].unique() if len(few) else ["all"]:
            ends = whole if len(few) else None
            curve = pd.concat([rows(own, selection=selection), ends])
            parts.append(_named(curve, words.SELECTIONS[selection], "n_frequencies"))
    return pd.concat(parts) if parts else settings


def bands(settings: pd.DataFrame) -> pd.DataFrame:
    """A series for each model and band width that was tried at several offsets."""
    groups = rows(settings, selection="band").groupby(["graph", "model", "n_frequencies"])
    parts = [
        _named(own, f"band of {own['n_frequencies'].iloc[0]:.0f}", "offset")
        for _, own in groups
        if own["offset"].nunique() > 1
    ]
    return pd.concat(parts) if parts else settings[:0]


def _named(curve: pd.DataFrame, kind: str, x: str) -> pd.DataFrame:
    name = f"{words.capital(words.MODELS[curve['model'].iloc[0]])}, {kind}"
    if not curve[x].duplicated().any():
        return curve.assign(series=name)
    sizes = zip(curve["depth"], curve["width"], strict=True)
    return curve.assign(series=[f"{name}, {depth:.0f} × {width:.0f}" for depth, width in sizes])


def _tidy(data: View, *series: pd.DataFrame) -> pd.DataFrame:
    columns = ["series", *_SETTING, *data.metric.columns, "chance", "fits", "failed"]
    return pd.concat(series).reindex(columns=columns).dropna(subset=data.metric.column)


def draw_curves(
    ax: Axes,
    numbers: pd.DataFrame,
    x: str = "n_frequencies",
    score: tuple[str, str, str] | None = None,
    colour_by: str = "model",
) -> None:
    """Lines with their intervals. Rivals use every region, so they stand apart on the right."""
    metric = words.R2 if words.R2.column in numbers and not score else words.ACCURACY
    score = score or metric.columns
    lines, rivals = (numbers[(numbers["role"] == "rival") == side] for side in (False, True))
    groups = list(lines[colour_by].unique())
    alike: list[str] = []
    for name, own in lines.groupby("series", sort=False):
        first, own = own.iloc[0], own.sort_values(x)
        colour = style.COLOURS[groups.index(first[colour_by]) % len(style.COLOURS)]
        if first["role"] == "control":
            colour = _CONTROL_COLOURS.get(first["selection"]) or _CONTROL_COLOURS[first["graph"]]
        dashed = colour in alike
        marker = style.MARKERS[len(alike) % len(style.MARKERS)]
        alike.append(colour)
        value, low, high = (own[column].to_numpy(float) for column in score)
        ax.plot(
            own[x], value, linestyle="--" if dashed else "-", color=colour, marker=marker,
            markersize=4.5, markerfacecolor="white" if dashed else colour,
            label=style.literal(name),
        )  # fmt: skip
        if len(own) > 1:
            ax.fill_between(own[x], low, high, color=colour, alpha=0.13, linewidth=0)
        else:
            ax.vlines(own[x], low, high, color=colour)
    if x == "offset":
        ax.set_xlabel("Lowest frequency of the band")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        k_axis(ax, lines[x])
    if len(rivals):
        _draw_rivals(ax, rivals, score)
    if main := score == metric.columns:
        style.chance_line(ax, numbers["chance"].iloc[0])
    style.score_axis(ax, metric.name if main else "Test accuracy", metric is words.ACCURACY)
    style.legend_below(ax)


def _draw_rivals(ax: Axes, rivals: pd.DataFrame, score: tuple[str, str, str]) -> None:
    low, high = np.log(ax.get_xlim())
    places = np.exp(high + (high - low) * 0.04 * np.arange(1, len(rivals) + 2))
    for place, marker, (_, rival) in zip(places, "hX*p", rivals.iterrows(), strict=False):
        value, bottom, top = rival[list(score)]
        ax.plot(place, value, marker, color=style.INK, markersize=6, label=rival["series"])
        ax.vlines(place, bottom, top, color=style.MUTED, linewidth=1)
    ax.axvspan(np.exp(high), places[-1], color=style.WASH, zorder=0)
    middle, under_axis = np.sqrt(np.exp(high) * places[-1]), ax.get_xaxis_transform()
    ax.text(middle, -0.033, "Rivals", fontsize=9, ha="center", va="top", transform=under_axis)
    ax.set_xlim(np.exp(low), places[-1])


def k_axis(ax: Axes, sizes: pd.Series) -> None:
    """A log axis of K, with ticks at the sizes tried as far as they fit."""
    tried = np.unique(sizes.to_numpy(int)) if len(sizes) else np.array([1])
    span = max(np.log(tried[-1] / tried[0]), 1)
    ticks = [tried[-1]]
    for size in tried[::-1]:
        if np.log(ticks[-1] / size) > span / 12:
            ticks.append(size)
    ax.set_xscale("log")
    ax.set_xticks(ticks, [str(tick) for tick in ticks])
    ax.minorticks_off()
    ax.set_xlim(tried[0] / np.exp(0.06 * span), tried[-1] * np.exp(0.06 * span))
    ax.set_xlabel("Frequencies kept, K")

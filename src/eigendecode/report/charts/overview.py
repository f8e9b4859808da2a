"""The four answers as the panels of one figure."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from eigendecode.report import style, words
from eigendecode.report.view import ALPHA, View, rows

_SCORES = ["score", "score_low", "score_high"]


def _named(data: View, table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    table = table.assign(name=names)[["name", *data.metric.columns]]
    return table.set_axis(["name", *_SCORES], axis=1)


def score_numbers(data: View) -> pd.DataFrame:
    """The decoder, its signature, the best rival, and whatever decodes without the maps."""
    own, rivals = (
        data.table("summary").query("role in ('chosen', 'signature')"),
        data.best_rivals(1),
    )
    names = [words.ROLES[role] for role in own["role"]]
    names += [words.capital(words.RIVALS[model]) for model in rivals["model"]]
    suspects = [
        {"name": f"{row.column} alone", "score": row.score}
        for row in data.suspects[:3].itertuples()
    ]
    table = pd.concat([_named(data, pd.concat([own, rivals]), names), pd.DataFrame(suspects)])
    return table.assign(chance=data.score["chance"], axis=data.metric.name)


def basis_numbers(data: View) -> pd.DataFrame:
    """The trial against smoothness if there was one, or else the controls at one K."""
    if len(trial := data.table("rotations", graph=data.graph_name)):
        scores = trial.groupby("basis")["score"]
        table = scores.quantile([0.5, 0.025, 0.975]).unstack().set_axis(_SCORES, axis=1)
        table = table.sort_index(key=lambda names: names != "graph", kind="stable")
        table = table.rename(words.capital).reset_index(names="name")
        return table.assign(chance=data.score["chance"], axis=f"{data.metric.name} at equal K")
    size = {"selection": "prune", "n_frequencies": data.telling_k}
    controls = data.of_model(data.table("summary", role="control", **size))
    table = pd.concat([rows(data.pruned, **size).head(len(controls) and 1), controls])
    names = ["Graph", *(words.capital(words.CONTROLS[name]) for name in controls["graph"])]
    axis = f"{data.metric.name} at K = {data.telling_k}"
    return _named(data, table, names[: len(table)]).assign(chance=data.score["chance"], axis=axis)


def draw_scores(ax: Axes, numbers: pd.DataFrame) -> None:
    places, numeric = np.arange(len(numbers)), numbers["axis"].iloc[0].startswith(words.R2.name)
    colours = [style.BLUE, *[style.MUTED] * (len(numbers) - 1)]
    ax.axvline(chance := numbers["chance"].iloc[0], color=style.MUTED, linestyle=":")
    ax.annotate(" Chance", (chance, 0.01), xycoords=("data", "axes fraction"), fontsize=8)
    ax.hlines(places, numbers["score_low"], numbers["score_high"], colors=colours)
    ax.scatter(numbers["score"], places, 30, colours, zorder=3, clip_on=False)
    for place, score in enumerate(numbers["score"]):
        place_text = (score, place), (0, 5), "data", "offset points"
        text = words.decimal(score) if numeric else words.percent(score)
        ax.annotate(text, *place_text, ha="center", fontsize=8)
    ax.set_yticks(places, style.literals(numbers["name"], 22))
    ax.set(ylim=(len(numbers) - 0.3, -0.7), xlabel=numbers["axis"].iloc[0])
    if numeric:
        ax.margins(x=0.15)
    else:
        ax.set_xlim(0, 1)
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def band_numbers(data: View) -> pd.DataFrame:
    return data.bands.dropna(subset="share") if len(data.bands) else data.bands


def draw_bands(ax: Axes, numbers: pd.DataFrame) -> None:
    places, passed = np.arange(len(numbers)), numbers["p_value_corrected"] <= ALPHA
    ax.bar(places, numbers["share"], color=np.where(passed, style.BLUE, style.FAINT))
    ax.vlines(places, numbers["share_low"], numbers["share_high"], color=style.INK, linewidth=1)
    names = [words.band(row) for _, row in numbers.iterrows()]
    ax.set_xticks(places, names, fontsize=8, rotation=40, ha="right", rotation_mode="anchor")
    ax.set(xlabel="Graph frequencies", ylabel="Share of the information", ylim=(0, None))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if "wavelength_mm" in numbers:
        top = ax.secondary_xaxis("top")
        top.set_xticks(places, numbers["wavelength_mm"].map("{:.0f}".format), fontsize=8)
        top.set_xlabel("Wavelength (mm)", fontsize=9)

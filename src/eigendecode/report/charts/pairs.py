"""Two classes: the ROC curve, and each person's pair of scores."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import PercentFormatter

from eigendecode.evidence.scores import placements
from eigendecode.evidence.scoring.pairs import paired_scores
from eigendecode.report import style
from eigendecode.report.view import View


def _scores(data: View) -> tuple[pd.DataFrame, list[str]]:
    """The first run's predictions with the second class's `score`; none without two classes."""
    names = [] if data.is_numeric else list(data.table("classes")["label"])
    table = data.table("predictions", seed=data.results.settings.seed) if len(names) == 2 else None
    if table is None or (column := f"score_{names[1]}") not in table:
        return pd.DataFrame(), names
    return table.assign(score=table[column], second=table["label"] == names[1]), names


def roc_numbers(data: View) -> pd.DataFrame:
    """Maps are ranked within their fold, as for the AUC."""
    table, names = _scores(data)
    if table.empty:
        return table
    placed = np.hstack(
        [
            placements(own["score"].to_numpy(), own["second"].to_numpy())[own["second"]]
            for _, own in table.groupby("fold")
        ]
    )
    if not len(passed := np.sort(1 - placed[~np.isnan(placed)])):
        return pd.DataFrame()
    false = np.linspace(0, 1, 501)
    true = np.searchsorted(passed, false + 1e-9) / len(passed)
    rates = {"false_positive_rate": [0, *false], "true_positive_rate": [0, *true]}
    return pd.DataFrame(rates).assign(negative=names[0], positive=names[1])


def draw_roc(ax: Axes, numbers: pd.DataFrame) -> None:
    negative, positive = style.literals(numbers.iloc[0, -2:], 20)
    ax.plot([0, 1], [0, 1], ":", color=style.MUTED)
    ax.plot(*numbers.to_numpy()[:, :2].T, color=style.BLUE, clip_on=False)
    style.score_axis(ax, f"Maps of “{positive}” found")
    ax.set(xlim=(0, 1), xlabel=f"Maps of “{negative}” taken for them", box_aspect=1)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def pair_numbers(data: View) -> pd.DataFrame:
    table, names = _scores(data)
    if table.empty or not data.facts.subjects:
        return pd.DataFrame()
    given = table["score"].to_numpy(), table["second"].to_numpy(int), table["subject"].to_numpy()
    return paired_scores(*given).set_axis([f"score_{name}" for name in names], axis=1).reset_index()


def draw_pairs(ax: Axes, numbers: pd.DataFrame) -> None:
    scores, names = numbers.iloc[:, 1:].to_numpy(), numbers.columns[1:].str.removeprefix("score_")
    lines = np.dstack([np.broadcast_to([0, 1], scores.shape), scores])
    colours = np.where(scores[:, 1] > scores[:, 0], style.BLUE, style.RED)
    many = len(scores) > 500
    ax.add_collection(
        LineCollection(list(lines), colors=colours, lw=0.9, alpha=0.6, rasterized=many)
    )
    ax.axhline(0, color=style.MUTED, linestyle=":")
    ax.autoscale_view()
    ax.set_xticks([0, 1], style.literals(names, 24))
    ax.set(xlim=(-0.3, 1.3), ylabel=f"Log-odds of “{style.literal(names[1], 24)}”")

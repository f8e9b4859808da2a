"""The brain maps to publish: the signature's weights, and the regions that pass their test."""

import pandas as pd

from eigendecode.report import words
from eigendecode.report.brain.anatomy import Anatomy
from eigendecode.report.files import Exhibit, Files, slug
from eigendecode.report.page.cards import distinct, pattern_figure
from eigendecode.report.view import ALPHA, View

MOST_DRAWN = 4  # of the weight maps


def weight_cards(data: View, anatomy: Anatomy, files: Files) -> list[Exhibit]:
    """All are exported, and the first few drawn. A study that does not decode has none."""
    if (table := data.table("weights")).empty or data.is_void:
        return []
    groups = {
        str(label): own.set_index("region") for label, own in table.groupby("label", sort=False)
    }
    numbers = {label: data.numbered[label] for label in groups}
    stems = [f"weights-{slug(label, number)}" for label, number in numbers.items()]
    patterns = [groups[label]["weight"].rename(label) for label in numbers]
    links = [dict[str, str]() for _ in stems]
    for images in anatomy.weigh(patterns, data.results.mean_image(data.name)):
        for own, found in zip(links, files.images("weights", stems, images), strict=True):
            own |= found
    cards = []
    for stem, weights, exported in list(zip(stems, patterns, links, strict=True))[:MOST_DRAWN]:
        own, label = groups[str(weights.name)], str(weights.name)
        figure = pattern_figure(anatomy, weights, data.weight_unit)
        cards.append(card := files.figure(f"figures/{stem}", figure, own.reset_index(), label))
        card.caption = f"Red raises the {'value' if data.is_numeric else 'score'} of “{label}”."
        card.links |= exported
        if own["weight_low"].notna().any():
            sure = (own["weight_low"] * own["weight_high"] > 0).sum()
            card.caption += f" Regions whose uncorrected 95% interval excludes zero: {sure}."
    return cards


def peak_table(data: View, anatomy: Anatomy, files: Files) -> pd.DataFrame:
    """Every region that passes its test, class by class and strongest first."""
    parts = []
    for label in distinct(data.class_patterns):
        if label in data.thresholded:
            own = data.table("class_patterns", label=label).set_index("region")
            tests = {name: anatomy.named(own[name]) for name in ("effect", "p_value_corrected")}
            places = anatomy.table.reindex(columns=list("xyz")).assign(network=anatomy.networks)
            found = places[["network", *"xyz"]].assign(**tests)
            found = found[found["p_value_corrected"] <= ALPHA]
            found = found.sort_values("effect", key=abs, ascending=False, kind="stable")
            parts.append(found.reset_index(names="region").assign(label=label))
    if not parts:
        return pd.DataFrame()
    table = pd.concat(parts)
    files.table("patterns/peaks", table := table[["label", *table.columns[:-1]]])
    return table


def peak_rows(peaks: pd.DataFrame) -> list[dict[str, str]]:
    """The strongest of each class, as the page shows them."""
    count = peaks["label"].nunique() if len(peaks) else 0
    return [
        {
            "Class": row.label * (count > 1),
            "Region": row.region,
            "Network": "" if pd.isna(row.network) else row.network,
            "x, y, z (mm)": _place([row.x, row.y, row.z]),
            "Effect (SD)": words.decimal(row.effect),
            "Corrected": words.p_value(row.p_value_corrected),
        }
        for row in (peaks.groupby("label").head(max(12 // count, 1)).itertuples() if count else ())
    ]


def _place(axes: list[float]) -> str:
    return "" if pd.isna(axes).any() else ", ".join(map(str, map(round, axes))).replace("-", "−")

"""A card for each eigenvector and each class: its picture, its regions and its files."""

from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure

from eigendecode.report import words
from eigendecode.report.anatomy import Anatomy, Bars
from eigendecode.report.charts import WIDTH
from eigendecode.report.dataset import Dataset, rows
from eigendecode.report.files import Files, Picture, slug
from eigendecode.study.evidence.matching import GOOD_MATCH

MOST_CLASSES = 48
CLASS_UNIT, EIGENVECTOR_UNIT = "SD", "Weight"


@dataclass
class Card:
    title: str
    picture: Picture
    facts: dict[str, str]
    tags: list[tuple[str, str]] = field(default_factory=list)  # (tone, text)
    summary: str = ""


def frequency_cards(data: Dataset, anatomy: Anatomy, files: Files, place: str) -> list[Card]:
    cards = []
    for frequency in data.shown:
        row = data.frequencies.loc[frequency]
        name = f"frequency-{frequency:03}"
        card = _card(
            f"Frequency {frequency}",
            data.eigenvectors[frequency],
            anatomy,
            files,
            place,
            name,
            EIGENVECTOR_UNIT,
        )
        card.summary = f"λ = {abs(row['eigenvalue']):.3f}. {_how_often(data, frequency)}"
        if frequency in data.informative:
            card.tags.append(("good", f"informative, {words.p_value(row['p_value'])}"))
        else:
            card.tags.append(("", "not tested" if pd.isna(row["p_value"]) else "not informative"))
        if any(frequency in planted for planted in data.planted.values()):
            card.tags.append(("", "planted"))
        if not row["identifiable"]:
            card.tags.append(("warn", "not identifiable: shares its eigenvalue"))
        elif row["neighbor_cosine"] < GOOD_MATCH:
            card.tags.append(("warn", f"changes with k (|cos| {row['neighbor_cosine']:.2f})"))
        if row["matched"] < 1:
            card.tags.append(("warn", f"in {row['matched']:.0%} of the folds' graphs"))
        cards.append(card)
    return cards


def _how_often(data: Dataset, frequency: int) -> str:
    kept, shuffled = data.frequencies.loc[frequency, ["kept", "kept_shuffled"]]
    fits = "fits"
    if len(data.kept) > len(data.shown) and len(shares := data.kept_shares("true")):
        others = data.kept_shares("shuffled")
        kept, shuffled = shares.get(frequency, 0), others.get(frequency, 0) if len(others) else None
        fits = f"fits at K = {data.telling_k}"
    elif "prune" not in set(data.choices["selection"]):
        return ""
    beside = "" if pd.isna(shuffled) else f" ({shuffled:.0%} with shuffled labels)"
    return f"Kept in {kept:.0%} of {fits}{beside}."


def class_cards(data: Dataset, anatomy: Anatomy, files: Files, place: str) -> list[Card]:
    cards = []
    for number, (label, values) in enumerate(list(data.class_patterns.items())[:MOST_CLASSES], 1):
        card = _card(
            label, values, anatomy, files, place, f"class-{slug(label, number)}", CLASS_UNIT
        )
        score = data.table("class_scores", label=label).iloc[0]
        card.summary = f"Recall {words.estimate(score, 'recall')}."
        lowest = score["recall"] if pd.isna(score["recall_low"]) else score["recall_low"]
        if lowest <= data.score["chance"]:
            card.tags.append(("warn", "not clearly above chance: do not interpret"))
        reliance = rows(data.table("class_frequencies", graph=data.graph_name), label=label)
        if len(reliance):
            clear = reliance["reliance_low"].fillna(reliance["reliance"]) > 0
            first = reliance[clear].sort_values("rank").head(3)
            named = [
                f"Frequency {row['frequency']}: {words.estimate(row, 'reliance', words.decimal)}"
                for _, row in first.iterrows()
            ]
            card.facts = {"Relies on": "\n".join(named) or "No single frequency"} | card.facts
        cards.append(card)
    return cards


def network_shares(regions: pd.DataFrame) -> pd.Series:
    """Each network's part of a pattern's sum of squares, largest first."""
    energy = (regions["value"] ** 2).groupby(regions["network"]).sum()
    return (energy / (energy.sum() or 1)).sort_values(ascending=False)


def _card(
    title: str, values: pd.Series, anatomy: Anatomy, files: Files, place: str, name: str, unit: str
) -> Card:
    # A fixed layout: fitting one for each of dozens of figures would take longer than drawing them.
    left, bottom, width = (0.12, 0.22, 0.87) if isinstance(anatomy.view, Bars) else (0, 0.01, 0.84)
    figure = Figure(figsize=(WIDTH, WIDTH * width * anatomy.view.aspect / (0.97 - bottom)))
    anatomy.draw(figure.add_axes((left, bottom, width, 0.97 - bottom)), values, unit)
    regions = anatomy.describe(values)
    picture = files.figure(f"figures/{place}{name}", figure, regions)
    if anatomy.atlas is not None:
        picture.links |= files.image(f"patterns/{place}{name}", anatomy.paint(values.rename(title)))

    facts = {}
    strong = regions[regions["value"].abs() > regions["value"].abs().max() / 3]
    strong = strong.sort_values("value", key=abs, ascending=False, kind="stable")
    for sign, own in (("Positive", strong["value"] > 0), ("Negative", strong["value"] < 0)):
        if own.any():
            facts[sign] = ", ".join(strong.loc[own, "region"].head(5))
    if "network" in regions:
        shares = network_shares(regions)
        shares = shares[shares >= 0.05].head(4)
        facts["Networks"] = ", ".join(
            f"{name} {share:.0%}".replace(" ", "\u00a0") for name, share in shares.items()
        )
    return Card(title, picture, facts)

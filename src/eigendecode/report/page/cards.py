"""A card for each eigenvector, band and class: its picture, its regions and its files."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from eigendecode.graph.matching import GOOD_MATCH
from eigendecode.report import words
from eigendecode.report.brain.anatomy import Anatomy, Bars
from eigendecode.report.charts import WIDTH
from eigendecode.report.files import Exhibit, Files, slug
from eigendecode.report.view import ALPHA, View

MOST_CLASSES = 48


def frequency_cards(data: View, anatomy: Anatomy, files: Files) -> list[Exhibit]:
    patterns = {
        f"frequency-{number:03}": data.eigenvectors[number].rename(f"Frequency {number}")
        for number in data.shown
    }
    cards = _cards(patterns, "frequencies", words.EIGENVECTOR_UNIT, anatomy, files)
    for frequency, card in zip(data.shown, cards, strict=True):
        row = data.frequencies.loc[frequency]
        card.caption = f"λ = {abs(row['eigenvalue']):.3f}. {_how_often(data, row)}"
        if row["label"] and frequency in data.informative and not data.is_void:
            card.caption += f" Within this pattern, red {data.red_means(row['label'])}"
            card.caption += f" (η² = {row['effect']:.2f})."
        if frequency not in data.interpretable:
            card.facts = {
                "Regions": "Not named: only a stable, informative pattern is interpreted."
            }
        if pd.isna(p := row["p_value_corrected"]):
            card.tags.append(("", "not tested"))
        elif frequency in data.informative and not data.is_void:
            card.tags.append(("good", f"informative, {words.p_value(p)}"))
        else:
            card.tags.append(("", "not informative" if p > ALPHA else "the labels do not decode"))
        if frequency in data.signature:
            card.tags.append(("", "in the signature"))
        if frequency in data.planted_frequencies:
            card.tags.append(("", "planted"))
        if not row["identifiable"]:
            card.tags.append(("warn", "not identifiable: shares its eigenvalue"))
        elif row["neighbor_cosine"] < GOOD_MATCH:
            card.tags.append(("warn", f"changes with k (|cos| {row['neighbor_cosine']:.2f})"))
        if row["matched"] < 1:
            card.tags.append(("warn", f"in {row['matched']:.0%} of the folds' graphs"))
    return cards


def _how_often(data: View, row: pd.Series) -> str:
    if data.signature:
        return f"In {row['in_signature']:.0%} of the folds' signatures."
    shuffled = row["kept_shuffled"]
    beside = "" if pd.isna(shuffled) else f" ({shuffled:.0%} with shuffled labels)"
    return f"Kept in {row['kept']:.0%} of fits{beside}."


def band_cards(data: View, anatomy: Anatomy, files: Files) -> list[Exhibit]:
    """For each band that passes its test, the class that stands out most in it."""
    patterns, captions = {}, []
    for _, band in data.informative_bands.iloc[: 0 if data.is_void else None].iterrows():
        own = distinct(data.band_patterns(band["first"]))
        label = max(own, key=lambda label: np.square(own[label]).sum())
        patterns[f"band-{band['first']:03}"] = own[label].rename(f"Band {words.band(band)}")
        captions.append(
            f"Red {data.red_means(label)}{' than in the other maps' * (not data.is_numeric)}."
        )
    cards = _cards(patterns, "bands", words.CLASS_UNIT, anatomy, files)
    # A filter spreads a peak into ripples, so no region is named.
    return [
        replace(card, caption=text, facts={}) for card, text in zip(cards, captions, strict=True)
    ]


def distinct(patterns: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """The first of two classes only mirrors the second."""
    return dict(list(patterns.items())[len(patterns) == 2 :])


def class_cards(data: View, anatomy: Anatomy, files: Files) -> list[Exhibit]:
    patterns = {
        f"class-{slug(label, data.numbered[label])}": pattern.rename(label)
        for label, pattern in list(distinct(data.class_patterns).items())[:MOST_CLASSES]
    }
    passing = {
        name: data.thresholded[str(pattern.name)]
        for name, pattern in patterns.items()
        if pattern.name in data.thresholded
    }
    cards = _cards(patterns, "classes", words.CLASS_UNIT, anatomy, files, passing)
    for name, card in zip(patterns, cards, strict=True):
        card.tags.append(("good", "thresholded") if name in passing else ("", "not thresholded"))
        decodes, card.caption = True, f"Red {data.red_means(card.title)}."
        for _, score in data.table("class_scores", label=card.title).iterrows():
            lowest = score["recall"] if pd.isna(score["recall_low"]) else score["recall_low"]
            decodes = lowest > data.score["chance"]
            card.caption = f"Recall {words.estimate(score, 'recall')}."
        if len(data.class_patterns) == 2 and not data.is_void:
            card.caption += f" Red is higher than in “{next(iter(data.class_patterns))}”."
        if data.tested and len(data.bands):
            passed = passing.get(name, 0 * patterns[name])
            card.facts = _facts(anatomy.describe(passed))
            card.caption += f" Regions that pass the corrected test: {(passed != 0).sum()}."
        if data.is_void or not decodes:
            card.tags.append(("warn", "not clearly above chance: do not interpret"))
        reliance = data.table("class_frequencies", graph=data.graph_name, label=card.title)
        if len(reliance) and not data.is_void:
            clear = reliance["reliance_low"].fillna(reliance["reliance"]) > 0
            named = [
                f"Frequency {row['frequency']}: {words.estimate(row, 'reliance', words.decimal)}"
                for _, row in reliance[clear].sort_values("rank").head(3).iterrows()
            ]
            card.facts = {"Relies on": "\n".join(named) or "No single frequency"} | card.facts
    return cards


def network_shares(regions: pd.DataFrame) -> pd.Series:
    """Each network's part of a pattern's sum of squares, largest first."""
    energy = (regions["value"] ** 2).groupby(regions["network"]).sum()
    return (energy / (energy.sum() or 1)).sort_values(ascending=False)


def _cards(
    patterns: dict[str, pd.Series],
    kind: str,
    unit: str,
    anatomy: Anatomy,
    files: Files,
    shown: Mapping[str, pd.Series] = {},
) -> list[Exhibit]:
    """Draw and export `patterns`, which are keyed by file name and named by their titles.

    Those in `shown` are drawn in that thresholded form, and exported in both.
    """
    cards = []
    for name, values in patterns.items():
        regions = anatomy.describe(values)
        figure = pattern_figure(anatomy, shown.get(name, values), unit)
        if name in shown:
            regions["thresholded"] = anatomy.named(shown[name]).to_numpy()
        cards.append(card := files.figure(f"figures/{name}", figure, regions, str(values.name)))
        card.facts = _facts(regions)
    by_name = dict(zip(patterns, cards, strict=True))
    for suffix, own in (("", patterns), ("-thresholded", shown)):
        for images in anatomy.paint(list(own.values())):
            links = files.images(kind + suffix, [name + suffix for name in own], images)
            for name, found in zip(own, links, strict=True):
                by_name[name].links |= {
                    key + suffix.replace("-", ", "): path for key, path in found.items()
                }
    return cards


def pattern_figure(anatomy: Anatomy, values: pd.Series, unit: str) -> Figure:
    # A fixed layout: fitting one for each of dozens of figures would take longer than drawing them.
    left, bottom, width = (0.14, 0.22, 0.85) if isinstance(anatomy.view, Bars) else (0, 0.01, 0.76)
    figure = Figure(figsize=(WIDTH, WIDTH * width * anatomy.view.aspect / (0.97 - bottom)))
    anatomy.draw(figure.add_axes((left, bottom, width, 0.97 - bottom)), values, unit)
    return figure


def _facts(regions: pd.DataFrame) -> dict[str, str]:
    """The strongest regions of either sign, and the leading networks."""
    facts = {}
    strong = regions[regions["value"].abs() > regions["value"].abs().max() / 3]
    strong = strong.sort_values("value", key=abs, ascending=False, kind="stable")
    for sign, own in (("Positive", strong["value"] > 0), ("Negative", strong["value"] < 0)):
        if own.any():
            facts[sign] = ", ".join(strong.loc[own, "region"].head(5))
    if "network" in regions and facts:
        shares = network_shares(regions).head(4)
        named = (f"{name} {share:.0%}" for name, share in shares[shares >= 0.05].items())
        facts["Networks"] = ", ".join(text.replace(" ", "\u00a0") for text in named)
    return facts

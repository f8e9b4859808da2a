"""All the statistics of a study, as named tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from eigendecode.regions import listing
from eigendecode.study.evidence import classes, frequencies, gains, stability, summary
from eigendecode.study.evidence.findings import Findings


def evidence_tables(datasets: Sequence[Findings]) -> dict[str, pd.DataFrame]:
    """The tables of every data set, joined. Without a chosen fit there are only the scores."""
    parts: dict[str, list[pd.DataFrame]] = {}
    for findings in datasets:
        for name, table in _tables_of(findings).items():
            named = table.assign(dataset=findings.name)
            parts.setdefault(name, []).append(named[["dataset", *named.columns.drop("dataset")]])
    tables = {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}
    return tables | {"iou": stability.iou_table(datasets)}


def evidence_notes(findings: Findings) -> list[str]:
    """What a reader must know about how these scores were formed."""
    notes = []
    if failed := len(findings.fits) - len(findings.finished(findings.fits)):
        notes.append(
            f"{failed} of {len(findings.fits)} fits failed. Scores cover the fits that finished; "
            "the summary counts the failures of each setting."
        )
    held_out = findings.folds >= 0
    if not held_out.any():
        return notes
    if len(absent := np.setdiff1d(findings.labels, findings.labels[held_out])):
        notes.append(
            f"Classes with no held-out map: {listing(absent, 24)}. Balanced accuracy and the "
            "chance level are over the classes present."
        )
    if len(unseen := np.unique(findings.labels[held_out & ~findings.scored])):
        notes.append(
            "Classes that were absent from training whenever they were held out: "
            f"{listing(unseen, 24)}. Their maps count as errors in accuracy; balanced accuracy and "
            "the chance level are over the other classes."
        )
    if not findings.has_intervals:
        reason = "There are no subject ids"
        if findings.units is not None:
            reason = "Fewer than two subjects or groups are held out"
        notes.append(
            f"{reason}, so there are no intervals over subjects and no frequency is tested."
        )
    kept = findings.kept(findings.chosen)
    ablations = [held.ablation for held in findings.outcomes_of(findings.chosen)]
    if any(
        tried and len(tried.frequencies) < len(own)
        for tried, own in zip(ablations, kept, strict=True)
    ):
        notes.append(
            "Too many frequencies were kept to test them all. Each fold tested those on which its "
            "training classes differ most."
        )
    if kept and (unmatched := np.mean(np.concatenate(kept) < 0)):
        notes.append(
            f"Each fold learned its own graph, and {unmatched:.0%} of the patterns that folds kept "
            "have no good match in the final graph (|cosine| under 0.71). They count as unstable "
            "and cannot be called informative; the class patterns do not depend on the match."
        )
    return notes


def _tables_of(findings: Findings) -> dict[str, pd.DataFrame]:
    tables = {"summary": summary.summary_table(findings), "gains": gains.gain_table(findings)}
    if findings.chosen.empty:
        return tables
    maps = findings.maps
    z_maps = ((maps - maps.mean()) / maps.std(ddof=0).where(maps.max() > maps.min())).fillna(0)
    tables["comparisons"] = summary.comparison_table(findings)
    tables["frequencies"], tables["class_frequencies"] = frequencies.frequency_tables(
        findings, z_maps
    )
    tables["selection_counts"], tables["stability"] = stability.stability_tables(findings)
    tables["confusion"] = classes.confusion_table(findings)
    tables["class_scores"] = classes.class_score_table(findings, tables["confusion"])
    tables["subject_scores"] = classes.subject_score_table(findings)
    tables["class_patterns"] = classes.class_pattern_table(findings, z_maps)
    return tables

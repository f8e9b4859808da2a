"""All the statistics of one data set, as named tables, and what a reader must know of them."""

import numpy as np
import pandas as pd

from eigendecode.evidence import bands
from eigendecode.evidence.findings import Findings
from eigendecode.evidence.permutation.families import contrasts_of
from eigendecode.evidence.permutation.suspects import suspect_table
from eigendecode.evidence.scoring import classes, summary
from eigendecode.evidence.selection import frequencies, gains, stability
from eigendecode.evidence.smoothness import smoothness_tables
from eigendecode.regions import listing


def evidence_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    design, (trials, rotations) = findings.design, smoothness_tables(findings)
    tables = {
        "summary": summary.summary_table(findings),
        "comparisons": pd.concat([summary.comparison_table(findings), trials]),
        "rotations": rotations,
        "other_columns": suspect_table(findings.dataset),
        "predictions": classes.prediction_table(findings),
        "subject_scores": classes.subject_score_table(findings),
        "class_patterns": classes.class_pattern_table(findings),
    }
    if not design.is_numeric:
        sizes = {"label": findings.names, "maps": np.bincount(design.labels)}
        tables |= {"gains": gains.gain_table(findings), "classes": pd.DataFrame(sizes)}
        tables["confusion"] = classes.confusion_table(findings)
        tables["class_scores"] = classes.class_score_table(findings, tables["confusion"])
    tables["selection_counts"], tables["stability"] = stability.stability_tables(findings)
    for graph, basis in findings.graphs.items():
        given = findings, graph, contrasts_of(findings.dataset, basis)
        found = {
            "bands": bands.band_table(*given),
            "band_patterns": bands.band_pattern_table(*given),
        }
        found["frequencies"], found["class_frequencies"] = frequencies.frequency_tables(*given)
        for name, table in found.items():
            table.insert(0, "graph", graph)
            tables[name] = pd.concat([tables.get(name), table], ignore_index=True)
    return tables


def evidence_notes(findings: Findings) -> list[str]:
    notes, held_out, design = [], findings.folds >= 0, findings.design
    labels = np.zeros(len(design), dtype=int) if design.is_numeric else design.labels
    if failed := len(findings.fits) - len(findings.finished(findings.fits)):
        notes.append(
            f"{failed} of {len(findings.fits)} fits failed. Scores cover the fits that finished; "
            "the summary counts the failures of each setting."
        )
    if len(absent := findings.names[np.setdiff1d(labels, labels[held_out])]):
        notes.append(
            f"Classes with no held-out map: {listing(absent, 24)}. Balanced accuracy and the "
            "chance level are over the classes present."
        )
    if len(unseen := findings.names[np.unique(labels[held_out & ~findings.scored])]):
        notes.append(
            "Classes that were absent from training whenever they were held out: "
            f"{listing(unseen, 24)}. Their maps count as errors in accuracy; balanced accuracy and "
            "the chance level are over the other classes."
        )
    if not findings.has_intervals:
        reason = "There are no subject ids"
        if findings.design.units is not None:
            reason = "Fewer than two subjects or groups are held out"
        notes.append(f"{reason}, so the scores have no intervals.")
    kept = findings.kept(findings.chosen)
    if any(
        len(findings.outcomes[index].get("frequencies", own)) < len(own)
        for index, own in zip(findings.chosen.index, kept, strict=True)
    ):
        notes.append(
            "Too many frequencies were kept to remove each in turn. Each fold tried those on "
            "which its training classes differ most."
        )
    if unmatched := np.mean(np.concatenate(kept) < 0):
        notes.append(
            f"Each fold learned its own graph, and {unmatched:.0%} of the patterns that folds kept "
            "have no good match in the final graph (|cosine| under 0.71). They count as unstable. "
            "The tests, the bands and the class patterns do not depend on the match."
        )
    return notes

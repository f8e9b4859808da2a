"""The few scores of a study that fit on a terminal."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from eigendecode.study.results import Results

_CONTROLS = {"pca": "on a PCA basis", "shuffled": "on a shuffled graph"}
_SELECTIONS = {"prune": "pruned", "band": "band", "all": "all", "variance": "highest variance"}


@dataclass(frozen=True)
class Headline:
    title: str
    table: pd.DataFrame  # of text
    remarks: list[str]


def headline(results: Results, dataset: str) -> Headline:
    """The whole procedure, the models at the K most chosen, the leader's controls, the rivals."""
    summary, fits = (_rows(results, name, dataset) for name in ("summary", "fits"))
    choices = fits[fits["chosen"]].value_counts(["model", "n_frequencies", "offset"], sort=False)
    model, count, offset = choices.sort_index().idxmax()
    alike = (summary["model"] == model) & summary["offset"].isin([0, offset])
    decoders, at_count = summary["role"] == "decoder", summary["n_frequencies"] == count
    shown = summary[
        summary["role"].isin(["chosen", "rival"])
        | at_count & (alike | decoders & (summary["offset"] == offset))
        | alike & decoders & (summary["selection"] == "all")
    ]
    several_graphs = len(results.settings.datasets[dataset].graphs) > 1
    table = pd.DataFrame(
        {
            "": _describe(row, several_graphs),
            "K": ""
            if pd.isna(row.n_frequencies) or row.role == "rival"
            else f"{row.n_frequencies:.0f}",
            "accuracy": _percent(row.test_accuracy),
            "balanced": _percent(row.test_balanced_accuracy),
            "95% interval": _interval(
                row.test_balanced_accuracy_low, row.test_balanced_accuracy_high
            ),
        }
        for row in shown.itertuples()
    )
    facts, procedure = results.facts(dataset), summary[summary["chosen"]].iloc[0]
    remarks = [f"Chance is {_percent(procedure['chance'])} balanced accuracy."]
    if pd.notna(procedure["test_auc"]):
        remarks[0] += f" The AUC is {procedure['test_auc']:.2f}."
    curve = summary[alike & decoders & (summary["selection"] == "prune")]
    if len(curve) > 1 and not several_graphs:
        points = zip(curve["n_frequencies"], curve["test_balanced_accuracy"], strict=True)
        by_count = ", ".join(f"{k:.0f}: {_percent(score)}" for k, score in points)
        remarks.append(f"Pruned {model} by K: {by_count}")
    if pd.notna(procedure["p_value"]):
        remarks.append(f"Permutation test: p = {procedure['p_value']:.3g}.")
    if final := facts.final:
        kept = f"all {final.n_frequencies} frequencies"
        if final.selection != "all":
            numbers = " ".join(map(str, final.frequencies[:32])) + " ..." * (
                final.n_frequencies > 32
            )
            kept = f"{final.n_frequencies} of {facts.regions} frequencies: {numbers}"
        remarks.append(f"The final model is {final.model} on {kept}")
    if results.planted:
        remarks += _planted_and_found(results, fits)
    people = f" from {facts.subjects:,} subjects" if facts.subjects else ""
    kind = "simulated maps" if results.simulated else "maps"
    title = f"{dataset}: {facts.maps:,} {kind}{people}, scored on held-out "
    return Headline(
        title + ("subjects" if people else "maps"), table.loc[:, (table != "").any()], remarks
    )


def _planted_and_found(results: Results, fits: pd.DataFrame) -> list[str]:
    planted = sorted({frequency for own in results.planted.values() for frequency in own})
    kept = [set(map(int, text.split())) for text in fits.loc[fits["chosen"], "frequencies"]]
    return [
        "These subjects are simulated, so the frequencies that carry the classes are known:"
    ] + [
        f"  planted frequency {frequency:>2}: kept in "
        f"{sum(frequency in own for own in kept)} of {len(kept)} folds"
        for frequency in planted
    ]


def _rows(results: Results, name: str, dataset: str) -> pd.DataFrame:
    table = results.table(name)
    assert table is not None  # every finished study has both
    return table[table["dataset"] == dataset]


def _describe(row: Any, several_graphs: bool) -> str:
    failed = f" ({row.failed} failed)" * bool(row.failed)
    if row.role == "chosen":
        return f"each fold's own choice{failed}"
    if row.role == "rival":
        return f"rival: {row.model}{failed}"
    selection = _SELECTIONS[row.selection] + f" from {row.offset:.0f}" * bool(row.offset)
    graph = _CONTROLS.get(row.graph, f"on {row.graph}" * several_graphs)
    name = "  control:" if row.role == "control" else f"{row.model},"
    return f"{name} {selection} {graph}".rstrip() + failed


def _percent(share: float) -> str:
    return "" if pd.isna(share) else f"{round(share, 9):.1%}"  # equal scores print alike


def _interval(low: float, high: float) -> str:
    return "" if pd.isna(low) else f"{100 * low:.1f} to {100 * high:.1f}"

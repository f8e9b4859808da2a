"""The opening of the report: what the tables say, in plain sentences."""

from dataclasses import dataclass

import pandas as pd

from eigendecode.report import words
from eigendecode.report.view import View, rows
from eigendecode.settings import LEARNED

SCORE = "test_balanced_accuracy"
ALPHA = 0.05
CLEAR_IOU_GAP = 0.15  # under this, kept sets count as hardly more stable than with shuffled labels


@dataclass
class Finding:
    claim: str
    detail: str = ""


def scope(data: View) -> str:
    """The size of the study, in one line."""
    facts = data.facts
    parts = [
        words.count(facts.maps, "simulated map" if data.results.simulated else "map"),
        words.count(facts.subjects, "subject") if facts.subjects else "no subject ids",
        words.count(len(data.table("classes")), "class", "classes"),
        words.count(facts.regions, "region"),
        words.count(len(facts.folds), "fold") if len(facts.folds) > 1 else "one test split",
        words.count(data.results.settings.runs, "run"),
    ]
    return " · ".join(part.replace(" ", "\u00a0") for part in parts)


def answer(data: View) -> list[Finding]:
    parts = (verdict, _planted, _size, _informative, _stability, _controls, _rivals, _confounds)
    return [finding for part in parts if (finding := part(data))]


def decodes(data: View) -> bool | None:
    """Whether the score is above chance by every test at hand; None if there is no test."""
    score, verdicts = data.score, []
    if not score[SCORE] > score["chance"]:
        return False
    if pd.notna(score[f"{SCORE}_low"]):
        verdicts.append(score[f"{SCORE}_low"] > score["chance"])
    if pd.notna(score["p_value"]) and 1 / (data.results.settings.permutations + 1) <= ALPHA:
        verdicts.append(score["p_value"] <= ALPHA)
    return all(verdicts) if verdicts else None


def verdict(data: View) -> Finding:
    score = data.score
    where = "unseen subjects" if data.facts.subjects else "held-out maps"
    claim = {
        True: f"The labels decode above chance in {where}.",
        False: f"The labels do not decode clearly above chance in {where}.",
        None: f"The decoder scores {words.percent(score[SCORE])} in {where}, which could not be "
        "tested against chance.",
    }[decodes(data)]
    bounds = words.interval(score, SCORE)
    detail = f"Balanced accuracy is {words.percent(score[SCORE])}{_in_brackets(bounds)}"
    detail += f", where guessing gives {words.percent(score['chance'])}."
    if pd.notna(score["test_auc"]):
        detail += f" The AUC is {words.estimate(score, 'test_auc', words.decimal)}."
    if pd.notna(score["p_value"]):
        tried = words.count(data.results.settings.permutations, "permutation")
        detail += f" A test with {tried} gives {words.p_value(score['p_value'])}."
    if not bounds:
        detail += " An interval needs subject ids and at least two held-out subjects."
    if decodes(data) is False:
        detail += " Do not interpret the frequencies and patterns below."
    return Finding(claim, detail)


def _in_brackets(bounds: str) -> str:
    return f" (95% interval {bounds})" if bounds else ""


def _planted(data: View) -> Finding | None:
    if not (planted := data.planted_frequencies):
        return None
    # Keeping every frequency finds none of them.
    pruned = len(data.kept) < data.facts.regions
    found = data.kept if pruned else data.informative
    missed = [frequency for frequency in planted if frequency not in found]
    hits = len(planted) - len(missed)
    detail = f"The simulation planted {words.series(planted)}."
    if missed:
        detail += f" Missed: {words.series(missed)}."
    if pruned and len(found) > hits:
        detail += f" The decoder also kept {words.count(len(found) - hits, 'other')}."
    if false := [frequency for frequency in data.informative if frequency not in planted]:
        detail += f" Called informative but not planted: {words.series(false)}."
    how = "kept" if pruned else "found informative"
    return Finding(f"{hits} of {len(planted)} planted frequencies were {how}.", detail)


def size_range(data: View) -> str:
    low, high = data.choices["n_frequencies"].agg(["min", "max"]).astype(int)
    return f"{low}" if low == high else f"{low} to {high}"


def _size(data: View) -> Finding:
    total, tried = data.facts.regions, data.table("fits", candidate=True)["n_frequencies"].nunique()
    models = words.series((words.MODELS[m] for m in data.choices["model"].unique()), last="or")
    if data.choices["n_frequencies"].min() == total:
        claim = f"The decoder uses all {total} frequencies."
        detail = f"No smaller set came within a point of the best in validation, for the {models}."
    else:
        claim = f"The decoder uses {size_range(data)} of the {total} frequencies."
        detail = f"K was chosen in validation, for the {models}."
    if tried == 1:
        detail = f"No other K was tried. The scores are those of the {models}."
    if len(data.graphs) > 1:
        detail += f" The rest describes the {data.graph_name} graph, the one chosen most."
    few = rows(data.pruned, n_frequencies=data.telling_k)
    model = few["model"].iloc[0] if len(few) else data.model
    whole = rows(data.decoders, graph=data.graph_name, model=model, selection="all")
    if len(few) == len(whole) == 1 and pd.notna([*few[SCORE], *whole[SCORE]]).all():
        detail += (
            f" Pruned to {data.telling_k} frequencies, the {words.MODELS[model]} scores "
            f"{words.percent(few[SCORE].item())}, against {words.percent(whole[SCORE].item())} "
            "with all."
        )
    return Finding(claim, detail)


def _informative(data: View) -> Finding:
    if not data.tested:
        if not data.results.settings.ablation:
            reason = "The study switched that test off."
        elif pd.isna(data.score[f"{SCORE}_low"]):
            reason = "The test needs subject ids and at least two held-out subjects."
        else:
            reason = "No pattern that a fold kept is in the final learned graph. Give a connectome."
        return Finding("No frequency was tested for being informative.", reason)
    test = "hurts decoding in unseen subjects, corrected for the number tested"
    if not data.informative:
        spare = " The information may be spread over many." if decodes(data) else ""
        return Finding("No single frequency is informative.", f"No removal clearly {test}.{spare}")
    found = data.informative
    claim = words.count(len(found), "frequency is", "frequencies are") + " informative"
    if len(found) == 1:
        return Finding(f"{claim}: number {found[0]}.", f"Removing it {test}.")
    strongest = words.series(found, 10)
    return Finding(f"{claim}.", f"Strongest first: {strongest}. Removing each {test}.")


def _stability(data: View) -> Finding | None:
    table = data.of_model(data.table("stability", graph=data.graph_name))
    table = rows(table, n_frequencies=data.telling_k)
    if table.empty or pd.isna((row := table.iloc[0])["iou"]):
        needs = "It takes several folds or runs."
        return None if data.pruned.empty else Finding("Stability was not measured.", needs)
    detail = f"At K = {data.telling_k}, kept sets overlap between fits with IoU {row['iou']:.2f}"
    chance = f"{row['iou_chance']:.2f} for random sets."
    if pd.isna(row["iou_shuffled"]):
        claim = "Stability was not compared with shuffled labels."
        return Finding(claim, f"{detail}, against {chance}")
    detail += f", against {row['iou_shuffled']:.2f} with shuffled labels and {chance}"
    if data.graph_name == LEARNED:
        detail += " Each fold learned its own graph, so only patterns that recur can overlap."
    gap = row["iou"] - row["iou_shuffled"]
    if decodes(data) is False:
        return Finding("Stability means little while the labels do not decode.", detail)
    if gap >= CLEAR_IOU_GAP:
        return Finding("The selection is more stable than with shuffled labels.", detail)
    how = "hardly" if gap > 0 else "no"
    claim = f"The selection is {how} more stable than with shuffled labels."
    return Finding(claim, f"{detail} Being kept is weak evidence by itself.")


def _controls(data: View) -> Finding:
    table = data.of_model(data.table("comparisons", comparison="control", graph=data.graph_name))
    if table.empty:
        unknown = "This study cannot say whether it matters."
        return Finding("The graph was not compared with controls.", unknown)
    pruned = rows(table, selection="prune")
    table = (pruned if len(pruned) else table).sort_values("n_frequencies")
    details = (
        f"Against {words.CONTROL_PHRASES[str(against)]}: {_gaps(own)}."
        for against, own in table.groupby("against")
    )
    return Finding(_graph_claim(table), " ".join(details))


def _graph_claim(table: pd.DataFrame) -> str:
    if table["p_value_corrected"].isna().all():
        return "The graph could not be tested against the controls."
    bases = table[table["against"].isin(list(words.BASES))]
    lost, won = (sorted(set(own["against"].map(words.BASES))) for own in _clear(bases).values())
    if lost:
        when = " at some K" * (table["n_frequencies"].nunique() > 1)
        return f"The graph loses to {words.series(lost)}{when}."
    if not won:
        return "The graph does not clearly beat the controls."
    when = "" if (bases["p_value_corrected"] < ALPHA).all() else " at some K"
    unbeaten = [name for name in bases["against"].map(words.BASES) if name not in won]
    but = f", but not {unbeaten[0]}" if unbeaten else ""
    return f"The graph beats {words.series(won)}{when}{but}."


def _clear(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The clear losses, then the clear wins."""
    clear = table[table["p_value_corrected"] < ALPHA]
    return {"worse": clear[clear["difference"] < 0], "better": clear[clear["difference"] > 0]}


def _gaps(table: pd.DataFrame) -> str:
    """The clear differences from one control, or else the range of all."""
    parts = [
        f"{word} at K = {words.series(own['n_frequencies'].astype(int).unique())}, "
        f"by {'up to ' * (len(own) > 1)}{100 * own['difference'].abs().max():.1f} points"
        for word, own in _clear(table).items()
        if len(own)
    ]
    bounds = " to ".join(table["difference"].agg(["min", "max"]).map(words.points).unique())
    unclear = ", no clear difference" if table["p_value_corrected"].notna().any() else ""
    return "; ".join(parts) or f"{bounds} points{' across K' * (len(table) > 1)}{unclear}"


def _rivals(data: View) -> Finding | None:
    table = data.table("comparisons", comparison="rival").query("against != 'confounds'")
    if table.empty:
        return None
    row, best = table.sort_values("difference").iloc[0], "the best standard classifier"
    if row["p_value_corrected"] < ALPHA:
        claim = f"The decoder {'beats' if row['difference'] > 0 else 'loses to'} {best}."
    elif pd.isna(row["p_value_corrected"]):
        claim = "The decoder could not be tested against standard classifiers."
    elif row["difference_low"] * row["difference_high"] > 0:
        side = "above" if row["difference"] > 0 else "below"
        claim = f"The decoder scores {side} {best}, though not clearly after correction."
    else:
        claim = f"The decoder is not clearly different from {best}."
    score = data.table("summary", role="rival", model=row["against"])[SCORE].iloc[0]
    bounds = _in_brackets(words.interval(row, "difference", words.points))
    return Finding(
        claim,
        f"The best, {words.RIVALS[row['against']]} on all regions, scores {words.percent(score)}. "
        f"The decoder's difference from it is {words.points(row['difference'])} points{bounds}.",
    )


def _confounds(data: View) -> Finding | None:
    table = data.table("summary", role="rival", model="confounds")
    if table.empty or pd.isna((row := table.iloc[0])[SCORE]):
        return None
    above = row[f"{SCORE}_low"] > row["chance"]
    return Finding(
        "The confounds alone decode above chance." if above else "Confounds were removed.",
        f"Decoding from {words.series(data.source.confounds)} alone scores "
        f"{words.estimate(row, SCORE)}. Their linear effects were regressed out of the maps.",
    )

"""A methods paragraph to paste, from the settings that a study really used."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from eigendecode.evidence.smoothness import ROTATIONS, trial_sizes
from eigendecode.recipes import RECIPES
from eigendecode.report import words
from eigendecode.report.view import View, rows
from eigendecode.settings import GEOMETRY, LEARNED

# Listed if the paragraph cites them.
REFERENCES = {
    "Wagner and Dray, 2015": "Wagner and Dray (2015). Methods in Ecology and Evolution 6, "
    "1169–1178. doi:10.1111/2041-210X.12407.",
    "El Ouahidi et al., 2022": "El Ouahidi, Tessier, Lioi, Farrugia, Pasdeloup and Gripon (2022). "
    "Pruning graph convolutional networks to select meaningful graph frequencies for fMRI "
    "decoding. arXiv:2203.04455.",
    "Haufe et al., 2014": "Haufe, Meinecke, Görgen, Dähne, Haynes, Blankertz and Bießmann (2014). "
    "On the interpretation of weight vectors of linear models in multivariate neuroimaging. "
    "NeuroImage 87, 96–110.",
    "Holm, 1979": "Holm (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics 6, 65–70.",
    "Tessier et al., 2022": "Tessier, Gripon, Léonardon, Arzel, Hannagan and Bertrand (2022). "
    "Rethinking weight decay for efficient neural network pruning. Journal of Imaging 8, 64.",
}

# By recipe: how it trains every model, what it adds for networks, and how it prunes.
_TRAINING = {
    "default": "The kept coefficients of each map were divided by their regularised length and "
    "given to a shrinkage linear discriminant, refitted after validation on all training maps.",
    "number": "The kept coefficients were given to ridge regressions of five strengths, which were "
    "weighed on validation maps and then refitted on all training maps.",
    "paper": "Models were trained with mixup and kept at the epoch of best validation score.",
}
_NETWORKS = {
    "default": "Networks were trained {}, on the whitened coefficients with mixup and input noise; "
    "their logits were added to the discriminant's, with weights set on validation maps.",
    "number": "Networks were trained {}, with mixup and input noise, and weighed with the ridges.",
    "paper": "Networks were trained {}.",
}
_PRUNING = {
    "default": "by pruning, which removed in turn those that least separated the classes for the "
    "linear discriminant",
    "number": "by pruning, which removed in turn those that a shrunken linear model missed least",
    "paper": "by pruning with selective weight decay (Tessier et al., 2022), then retraining",
}
_NONLINEAR = {
    "mixture": "A mixture model described each class by clusters of its whitened training maps; "
    "its log-likelihood was added to the discriminant's, with weights set on validation maps.",
    "kernel": "A kernel model added ridge regressions on the arcsinh of each region, on its square "
    "and on Gaussian kernels, with weights set on validation maps.",
}
_BLEND = (
    "The blend summed those models{} and linear ones pruned to K = 1, 2, 4 and so on, with "
    "non-negative weights set on each training set's validation maps."
)


@dataclass
class Methods:
    text: str
    references: list[str]


def write_methods(data: View) -> Methods:
    parts = (_maps, _graph, _selection, _models, _folds, _comparisons, _statistics, _evidence)
    text = " ".join(sentence for part in parts for sentence in part(data) if sentence)
    return Methods(text, [entry for cited, entry in REFERENCES.items() if cited in text])


def _recipe(data: View) -> str:
    recipe = data.results.settings.recipe
    return "number" if data.is_numeric and recipe == "default" else recipe


def _maps(data: View) -> Iterator[str]:
    facts, source, results = data.facts, data.source, data.results
    maps = f"{facts.maps:,} {'simulated maps' if results.simulated else 'maps'}"
    maps += f" of {facts.subjects:,} subjects" if facts.subjects else ""
    version = results.record.versions["eigendecode"]
    what = "the value" if data.is_numeric else f"{len(data.table('classes'))} classes"
    yield f"We decoded {what} of “{source.outcome}” from {maps},"
    yield f"each with {facts.regions:,} regions, using eigendecode {version}."
    if source.where:
        kept = (f"{name} was {words.series(own, last='or')}" for name, own in source.where.items())
        yield f"We used the maps whose {words.series(kept)}."
    if (atlas := results.atlas(data.name)) and atlas.is_parcels:
        yield from (note for note in atlas.notes if "--" not in note)
    elif atlas and source.atlas:
        yield f"The regions came from the atlas “{atlas.source}”."
    if source.confounds:
        effects = f"The linear effects of {words.series(source.confounds)}"
        yield f"{effects} were estimated on each fold's training maps and removed."
    if names := words.series(data.suspects["column"]):
        yield f"The labels could also be predicted from {names}, whose effects were not removed."
    if source.standardize:
        yield "Each subject's maps were z-scored among themselves, by region, without labels."
    yield "Each region was z-scored with the mean and deviation of the training maps."


def _graph(data: View) -> Iterator[str]:
    origins, sources = [], data.source.graphs
    if given := [data.graph_label(name) for name in data.graphs if sources[name].connectome]:
        named = f"a connectome ({words.series(given, last='or')})"
        origins.append(named if len(data.graphs) > 1 else "a given connectome")
    if GEOMETRY in data.graphs and not sources[GEOMETRY].connectome:
        origins.append("space, by the distance between their centres")
    if LEARNED in data.graphs:
        origins.append("the correlations between regions over each fold's training maps")
    k = data.results.graph(data.name, data.graph_name).k
    yield f"Each region was linked to its {k} strongest neighbours in {', or in '.join(origins)}."
    yield (
        "Maps were projected on the eigenvectors of that graph's normalised Laplacian, the graph "
        "frequencies, numbered from 0 by rising eigenvalue (El Ouahidi et al., 2022)."
    )


def _models(data: View) -> Iterator[str]:
    settings, backend = data.results.settings, data.results.record.backend
    described = []
    for model, fits in data.table("fits", role="decoder").groupby("model", sort=False):
        sizes = [f"{name} {own}" for name in ("depth", "width") if (own := _any_of(fits[name], 12))]
        name = f"a {'spectral ' * (model in ('mlp', 'resnet'))}{words.MODELS[str(model)]}"
        described.append(name + (f" ({'; '.join(sizes)})" if sizes else ""))
    epochs = settings.epochs
    cap = f", with at most {words.count(epochs, 'epoch')} a phase" if epochs else ""
    yield f"We fitted {words.series(described)} by the “{settings.recipe}” recipe{cap}."
    yield _TRAINING[_recipe(data)]
    models, nonlinear = set(data.decoders["model"]), "kernel" if data.is_numeric else "mixture"
    if models & {nonlinear, "blend"}:
        yield _NONLINEAR[nonlinear]
    if "blend" in models:
        scalings = ", the same on maps that were each z-scored, a more strongly shrunk "
        scalings += "discriminant, one with shrunken class means,"
        yield _BLEND.format("" if data.is_numeric else scalings)
    if any(map(RECIPES[settings.recipe].is_network, data.decoders["model"])):
        device = "a CPU" if backend["device"] == "cpu" else "a GPU"
        yield _NETWORKS[_recipe(data)].format(f"in {backend['precision']} on {device}")
    if settings.search:
        yield "Depth and width were searched on validation data."


def _any_of(numbers: pd.Series, most: int = 20) -> str:
    """2, 4 or 8."""
    return words.series(sorted(numbers.dropna().astype(int).unique()), most, "or")


def _selection(data: View) -> Iterator[str]:
    for kind, how in (("prune", _PRUNING[_recipe(data)]), ("band", "as a band")):
        if len(own := rows(data.decoders, selection=kind)):
            start = f" from frequency {_any_of(own['offset'])}" if kind == "band" else ""
            yield f"K = {_any_of(own['n_frequencies'])} frequencies were kept {how}{start}."
    if "all" in (kinds := set(data.decoders["selection"])):
        yield f"All frequencies were used{' as well' if len(kinds) > 1 else ''}."


def _group(data: View) -> object:
    """Given folds that go with the labels count as groups."""
    return data.source.group or (data.facts.groups and data.source.folds)


def _folds(data: View) -> Iterator[str]:
    source, settings, n_folds = data.source, data.results.settings, len(data.facts.folds)
    how = f"{n_folds}-fold cross-validation" if n_folds > 1 else "a given test split"
    if _group(data) or source.subject:
        how += f" that kept each {_group(data) or 'subject'} on one side"
    runs = f", over {settings.runs} runs with different seeds" if settings.runs > 1 else ""
    yield f"Scores come from {how}{runs}."
    if data.kinds:
        yield "Each fold trained on {} and was scored on {}.".format(*data.kinds)
        yield (
            "The p-value is the larger of two tests, which permuted both kinds together and the "
            "training kind alone. Frequencies, bands and regions were tested in the training kind."
        ) * bool(settings.permutations)
    if pd.notna(data.score.get("test_forced_choice")):
        yield "Forced choice compared each subject's mean held-out score in the two classes."
    if data.table("fits", candidate=True).duplicated(["fold", "seed"]).any():
        yield (
            "The setting was chosen within each training set alone: the smallest K within one "
            "point of the best validation score."
        )


def _comparisons(data: View) -> Iterator[str]:
    if len(controls := data.table("summary", role="control")):
        used = {*controls["graph"], *controls["selection"]}
        names = words.series(text for key, text in words.CONTROL_PHRASES.items() if key in used)
        models = words.series(words.MODELS[model] for model in controls["model"].unique())
        yield f"As controls, we fitted the {models} on {names}."
    rivals = data.table("summary", role="rival")["model"]
    if names := words.series(words.RIVALS[name] for name in rivals if name != "confounds"):
        yield f"On the same folds we tuned and tested {names} on all regions."
    if len(controls) or names:
        yield "Paired differences were corrected within each kind (Holm, 1979)."
    if len(data.table("shuffled_fits")):
        yield (
            "Stability is the mean intersection over union of the kept sets, with true and with "
            "shuffled labels."
        )


def _statistics(data: View) -> Iterator[str]:
    if pd.notna(data.score[data.metric.columns[1]]):
        units = f"values of “{_group(data)}”" if _group(data) else "subjects"
        doubled = ", with the variance doubled for cross-validation" * (len(data.facts.folds) > 1)
        yield f"95% intervals treat {units} as the independent units{doubled}."
    if data.is_numeric:
        yield "R² pools the held-out predictions of all folds, which were stratified on the value."
    if (permutations := data.results.settings.permutations) and data.is_numeric:
        yield (
            f"The p-value is from {words.count(permutations, 'permutation')} of the values, within "
            "folds where the design allowed: within subjects, between them, or both, wherever a "
            "fifth of the variance lay. Its statistic was the cross-validated correlation of the "
            "better of a fixed ridge and a fixed sparse regression, both refitted each time."
        )
    elif permutations:
        tried = words.count(permutations, "permutation")
        yield (
            f"The whole procedure was rerun on {tried} of the labels."
            if data.facts.permutation_score is None
            else f"The p-value is from {tried} of the labels, within folds where the design "
            "allowed, with each subject's maps of one class moving together. Its statistic was "
            "the cross-validated balanced accuracy of the better of two fixed decoders, ridge "
            "regression and a sparse nearest class mean, both refitted on each permutation "
            f"({words.percent(data.facts.permutation_score)} with the true labels)."
        )
    if data.tested and data.results.record.format_version == 1:
        yield (
            "A frequency was called informative if replacing its coefficient by the mean of the "
            "training classes' means raised the held-out log loss and lowered the true class's "
            "log-probability margin (one-sided p < 0.05, corrected by Holm's method; Holm, 1979)."
        )


def _evidence(data: View) -> Iterator[str]:
    between = "that the value explains" if data.is_numeric else "between classes"
    effect = "slope" if data.is_numeric else "difference of each class from the others"
    if len(data.bands):
        if data.tested:
            yield (
                f"On the same permutations, the {effect} in each frequency, each octave band and "
                "each region was tested on subjects' mean maps, "
                "corrected by the largest statistic in its family (p ≤ 0.05)."
            )
        yield (
            f"A band's share of the information is its part of the variance {between}, less "
            "that expected from noise."
        )
        yield (
            "The signature is the fewest pruned frequencies that kept 90% of the decoder's lead "
            "over chance in validation, found within each training set."
        )
    if len(trial := data.table("rotations", graph=data.graph_name)):
        sizes = words.series(trial_sizes(data.facts.regions))
        sphere = " and on the sphere" * ("sphere rotations" in set(trial["basis"]))
        yield (
            f"To test the graph against smoothness, a linear model on the K = {sizes} frequencies "
            "that were most informative in training had to outscore a graph of spatial "
            f"neighbours, and was ranked among {ROTATIONS} Moran spectral randomisations of the "
            f"graph's basis in the volume{sphere} (Wagner and Dray, 2015)."
        )
    if data.table("weights").reindex(columns=["weight_low"]).notna().any(axis=None):
        yield (
            "Intervals of the signature's weights come from resampling subjects, with new pruning "
            "in each draw."
        )
    if data.class_patterns:
        if data.thresholded:
            yield f"Thresholded patterns show the {effect}, in the regions that passed."
        yield (
            f"{'Unthresholded' if data.thresholded else 'Activation'} patterns are the regression "
            "of each z-scored region on the held-out "
            f"{'prediction' if data.is_numeric else 'probability of a class'} (Haufe et al., 2014)."
        )

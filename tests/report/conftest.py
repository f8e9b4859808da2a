"""Results folders of every kind. The statistics are the study's own, but a nearest-mean classifier
stands in for the networks, so that a folder takes a moment to make."""

from itertools import product

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax

from eigendecode.datasets.simulate import simulate
from eigendecode.datasets.toy_brain import toy_labels, toy_regions
from eigendecode.graph import BrainGraph
from eigendecode.io.bundle import Bundle, write_bundle
from eigendecode.io.tables import write_tsv
from eigendecode.maps.atlas import load_atlas
from eigendecode.study.evidence.ablation import ablate
from eigendecode.study.evidence.findings import SETTING, Findings, Outcome
from eigendecode.study.evidence.tables import evidence_notes, evidence_tables
from eigendecode.study.results import data_path, graph_path
from eigendecode.study.settings import parse_study, write_study


class NearestMean:
    def __init__(self, basis, selection, count, offset, maps, labels):
        self.classes_, spectra = np.unique(labels), maps @ basis
        means = np.array([spectra[labels == name].mean(axis=0) for name in self.classes_])
        worth = {"prune": means.var(axis=0), "variance": spectra.var(axis=0)}.get(selection)
        kept = np.arange(offset, offset + count) if worth is None else np.argsort(-worth)[:count]
        self.frequencies_ = np.sort(kept)
        self.basis, self.means = basis[:, self.frequencies_], means[:, self.frequencies_]

    def coefficients(self, maps):
        return maps @ self.basis

    def log_proba_of(self, coefficients):
        return log_softmax(coefficients @ self.means.T - (self.means**2).sum(axis=1) / 2, axis=1)


def toy_atlas(n_regions):
    regions = toy_regions(n_regions)
    table = regions.reset_index().assign(index=np.arange(1, n_regions + 1))
    return load_atlas(nibabel.Nifti1Image(*toy_labels(regions)), table)


def decode(name, data, labels, graphs, settings, chosen, subjects, seeds, fails):
    maps, rng = data.maps[list(data.graph.regions)], np.random.default_rng(0)
    values, folds = maps.to_numpy(), pd.factorize(data.subjects)[0] % 3
    fold_graphs = {
        ("learned", fold): BrainGraph.from_maps(maps[folds != fold])
        for fold in range(3 * ("learned" in graphs))
    }
    other = {"none": np.eye(maps.shape[1]), "pca": np.linalg.svd(values, full_matrices=False)[2].T}
    other["shuffled"] = rng.permutation(data.graph.eigenvectors)
    fits, shuffled, outcomes, mixed = [], [], {}, rng.permutation(labels)
    for setting, fold, seed in product(settings, range(3), range(seeds)):
        graph, role, _, selection, count, offset = setting
        own = fold_graphs.get((graph, fold)) or graphs.get(graph)
        basis = other[graph] if own is None else own.eigenvectors
        test = folds == fold
        train = ~test & (np.arange(len(test)) % 7 != seed)
        model = NearestMean(basis, selection, count, offset, values[train], labels[train])
        log_proba = model.log_proba_of(model.coefficients(values[test]))
        predicted = model.classes_[log_proba.argmax(axis=1)]
        accuracy = np.mean(predicted == labels[test])
        row = dict(zip(SETTING, (name, *setting, None, None), strict=True)) | {
            "fold": fold, "seed": seed, "val_accuracy": accuracy, "test_accuracy": accuracy,
            "frequencies": " ".join(map(str, model.frequencies_)), "parameters": 10 * count,
            "candidate": role == "decoder", "chosen": setting == chosen, "error": "",
        }  # fmt: skip
        if fails(row):
            fits.append(
                row | {"error": "The loss is <not> finite.", "chosen": False, "frequencies": ""}
            )
            continue
        seen = values[train], labels[train], values[test], labels[test]
        ablation = ablate(model, *seen) if row["chosen"] else None
        score = log_proba[:, 1] - log_proba[:, 0]
        outcomes[len(fits)] = Outcome(np.flatnonzero(test), predicted, score, ablation)
        fits.append(row)
        if (role, selection) == ("decoder", "prune"):
            kept = NearestMean(basis, selection, count, 0, values[train], mixed[train]).frequencies_
            row = row | {"test_accuracy": 1 / len(model.classes_)}
            shuffled.append(row | {"frequencies": " ".join(map(str, kept))})
    return Findings(
        name, maps, labels, data.subjects if subjects else None, None, pd.DataFrame(fits), outcomes,
        graphs, fold_graphs, pd.DataFrame(shuffled) if shuffled else None,
    )  # fmt: skip


def write_results(
    folder, *, names=("a", "b", "c"), n_regions=32, effect=3.0, planted=None, keep=(3, 8, 32),
    chosen=3, models=("linear",), offsets=(0,), selections=("prune", "band"), datasets=("maps",),
    graphs=("graph",), controls=True, subjects=True, atlas=True, seeds=1, fails=lambda fit: False,
):  # fmt: skip
    settings = {
        (graph, "decoder", model, *((kind, k, offset) if k < n_regions else ("all", k, 0))): None
        for graph, model, kind, k in product(graphs, models, selections, keep)
        for offset in (offsets if kind == "band" else [0])
    }
    first = next(setting for setting in settings if setting[4] == chosen)
    for graph, _, model, kind, k, _ in list(settings) * controls:
        if kind != "band":
            settings |= {(base, "control", model, kind, k, 0): None for base in ("pca", "shuffled")}
        if kind == "prune":
            settings[graph, "control", model, "variance", k, 0] = None
        settings["none", "rival", "lda", "all", n_regions, 0] = None
    findings, facts = [], {}
    for seed, name in enumerate(datasets):
        data = simulate(12, len(names), n_regions, 2, planted, effect, seed=seed)
        rename = dict(zip(data.planted_by_class, names, strict=True))
        labels = np.array([rename[label] for label in data.labels])
        others = {
            "learned": BrainGraph.from_maps(data.maps[list(data.graph.regions)]),
            "sparse": BrainGraph.from_connectome(data.connectome, k=4),
        }
        own = {graph: others.get(graph, data.graph) for graph in graphs}
        findings.append(decode(name, data, labels, own, settings, first, subjects, seeds, fails))
        for graph, basis in own.items():
            write_bundle(graph_path(folder, name, graph, None), basis.to_bundle(), "graph")
        if atlas:
            toy = toy_atlas(n_regions)
            mean = toy.paint(data.maps.mean())
            mean = Bundle({"data": mean.get_fdata(), "affine": mean.affine})
            for kind, bundle in (("atlas", toy.to_bundle()), ("mean_image", mean)):
                write_bundle(data_path(folder, name, f"{kind}.safetensors"), bundle, kind)
        facts[name] = {
            "maps": len(labels), "subjects": 12 if subjects else None, "regions": n_regions,
            "folds": [0, 1, 2], "notes": evidence_notes(findings[-1]),
        }  # fmt: skip

    fits = pd.concat(found.fits for found in findings)
    epochs = pd.DataFrame(
        {"phase": "train", "steps": 9, "loss": [1.0, 0.5, 0.4], "val_accuracy": [0.4, 0.7, 0.8]}
    )
    histories = fits.loc[fits["chosen"], [*SETTING, "fold", "seed"]].merge(epochs, how="cross")
    tables = evidence_tables(findings) | {"fits": fits, "histories": histories}
    tables["classes"] = pd.DataFrame(product(datasets, names), columns=["dataset", "label"])
    if findings[0].shuffled_fits is not None:
        tables["shuffled_fits"] = pd.concat(found.shuffled_fits for found in findings)
    for name, table in tables.items():
        write_tsv(table, folder / f"{name}.tsv")
    source = {"maps": "maps.tsv", "label": "condition", "folds": "fold"}
    source["graphs"] = {graph: {} if graph == "learned" else "graph.tsv" for graph in graphs}
    study = {
        "datasets": dict.fromkeys(datasets, source | {"subject": "subject" if subjects else None}),
        "planted": {rename[label]: own for label, own in data.planted_by_class.items()},
        "runs": seeds, "controls": controls, "rivals": controls,
        "record": {
            "complete": True, "versions": {"eigendecode": "0.1.0"}, "datasets": facts,
            "backend": {"device": "cpu", "precision": "float32"},
            "fixed": {"maps: maps": "5e" * 32},
        },
    }  # fmt: skip
    write_study(parse_study(study), folder)
    return folder


@pytest.fixture(scope="session")
def make_results(tmp_path_factory):
    return lambda **options: write_results(tmp_path_factory.mktemp("results"), **options)


@pytest.fixture(scope="session")
def hostile_names():
    return ["<b>W&M</b>", "$_$", "a/b", "=1+1", "../a b", "NA", "顔\\$"]


@pytest.fixture(scope="session")
def report(make_results, hostile_names):
    """A folder with an atlas, controls, band offsets and awkward labels, and its built report."""
    from eigendecode.report.build import build_report

    folder = make_results(names=hostile_names, keep=(3, 7, 32), chosen=7, offsets=(0, 10), effect=4)
    build_report(folder)
    return folder


@pytest.fixture(scope="session")
def atlas():
    return toy_atlas(32)

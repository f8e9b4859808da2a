"""Results folders of every kind, from small simulated studies."""

from unittest import mock

import nibabel
import numpy as np
import pandas as pd
import pytest

from eigendecode.analysis import procedure
from eigendecode.analysis.compute.workspace import Workspace
from eigendecode.analysis.inputs import checked_dataset
from eigendecode.datasets.simulate import simulate
from eigendecode.datasets.toy_brain import toy_labels, toy_regions
from eigendecode.io.bundle import Bundle
from eigendecode.maps.atlas import load_atlas
from eigendecode.maps.table import MapTable
from eigendecode.settings import parse_study


def toy_atlas(n_regions):
    regions = toy_regions(n_regions)
    table = regions.reset_index().assign(index=np.arange(1, n_regions + 1))
    return load_atlas(nibabel.Nifti1Image(*toy_labels(regions)), table)


def write_results(
    folder, *, names=("a", "b", "c"), n_regions=32, effect=3.0, keep=(3, 8, 32), chosen=3,
    models=("linear",), offsets=(0,), selections=("prune", "band"), datasets=("maps",),
    graphs=("graph",), controls=True, subjects=True, atlas=True, seeds=1, fails=lambda key: False,
    **settings,
):  # fmt: skip
    """Every fold is made to choose K = `chosen`, and the fits whose key `fails` to fail."""
    simulations = [simulate(12, len(names), n_regions, 2, None, effect, seed=s) for s in range(2)]
    rename = dict(zip(simulations[0].planted_by_class, names, strict=True))
    source = {"label": "condition", "folds": "fold", "subject": "subject" if subjects else None}
    source["graphs"] = {graph: {} if graph == "learned" else "graph.tsv" for graph in graphs}
    grid = {"models": models, "select": selections, "depth": 1, "width": 4}
    grids = [grid | {"keep": keep}]
    if len(offsets) > 1:
        grids.append(grid | {"keep": keep[:-1], "select": "band", "offsets": offsets})
    planted = {rename[label]: own for label, own in simulations[0].planted_by_class.items()}
    study = parse_study(
        {"datasets": dict.fromkeys(datasets, source), "grids": grids, "planted": planted}
        | {"runs": seeds, "controls": controls, "rivals": controls, "epochs": 1}
        | {"permutations": 99, "execution": {"jobs": 1, "compile": False}}
        | settings
    )
    checked = {}
    for name, data in zip(datasets, simulations, strict=False):
        info = pd.DataFrame({"condition": [rename[label] for label in data.labels]})
        info["fold"] = pd.factorize(data.subjects)[0] % 3
        table = MapTable(data.maps, info.assign(subject=data.subjects) if subjects else info)
        if atlas:
            table.atlas = toy_atlas(n_regions)
            mean = table.atlas.paint(data.maps.mean())
            table.mean_image = Bundle({"data": mean.get_fdata(), "affine": mean.affine})
        given = {graph: data.graph for graph in graphs if graph != "learned"}
        checked[name] = checked_dataset(study, name, table, given)

    class Failing(Workspace):
        def run(self, jobs, title):
            super().run(jobs, title)
            for key in filter(fails, self.outcomes):
                self.outcomes[key] = Bundle(meta={"error": "The loss is <not> finite."})

    def pick(scores):
        return next(fit for fit in scores if fit.setting.n_frequencies == chosen)

    with mock.patch.object(procedure, "pick", pick):
        return procedure.analyse(study, checked, Failing(study.execution)).save(folder)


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

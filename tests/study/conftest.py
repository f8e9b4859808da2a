import pandas as pd
import pytest
import tomli_w

from eigendecode.datasets.simulate import simulate
from eigendecode.io.tables import write_tsv
from eigendecode.study.runner import run_study
from eigendecode.study.settings import read_study

BARE = dict.fromkeys(("controls", "rivals", "stability", "ablation", "final_model"), False)


class Lab:
    """A folder with simulated maps and a graph, in which small studies are written and run."""

    def __init__(self, folder):
        self.folder = folder
        self.simulation = simulate(n_subjects=9, n_classes=3, n_regions=16, planted=(3, 9, 14))
        subjects = self.simulation.subjects
        rows = {"subject": subjects, "condition": self.simulation.labels}
        rows["fold"] = pd.factorize(subjects)[0] % 3
        self.table = pd.DataFrame(rows).join(self.simulation.maps)
        self.save(self.table)
        write_tsv(self.simulation.connectome.reset_index(names="region"), folder / "graph.tsv")

    def save(self, table, name="maps.tsv"):
        write_tsv(table, self.folder / name)
        return self.folder / name

    def write(self, out="out", source=None, **settings):
        """A study file with only the main fits, unless `settings` ask for more."""
        data = {"maps": "maps.tsv", "label": "condition", "subject": "subject", "folds": "fold"}
        data |= {"graphs": {"toy": "graph.tsv"}} | (source or {})
        study = BARE | {
            "out": out,
            "epochs": 3,
            "permutations": 0,
            "grids": {"models": "linear", "select": "prune", "keep": 3},
            "execution": {"jobs": 1, "device": "cpu", "compile": False},
            "datasets": {"sim": {key: value for key, value in data.items() if value is not None}},
        }
        path = self.folder / f"{out}.toml"
        given = {key: value for key, value in (study | settings).items() if value is not None}
        path.write_text(tomli_w.dumps(given), encoding="utf-8")
        return path

    def run(self, *arguments, **settings):
        return run_study(read_study(self.write(*arguments, **settings)))

    def decode(self, **changed):
        """The arguments of a small `decode`."""
        options = {
            "label": "condition",
            "subject": "subject",
            "graph": self.folder / "graph.tsv",
            "folds": "fold",
            "model": "linear",
            "keep": 3,
            "jobs": 1,
            "out": self.folder / "out",
        } | changed
        maps = options.pop("maps", self.folder / "maps.tsv")
        pairs = [(f"--{name}", value) for name, value in options.items() if value is not None]
        return ["decode", maps, *(part for pair in pairs for part in pair), "--no-report"]

    @staticmethod
    def fits(results, name="fits"):
        return results.table(name).drop(columns="seconds")


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("lab"))


@pytest.fixture
def trained(monkeypatch):
    """The fits of every job in this process, a list per job."""
    from eigendecode.analysis.compute.work import Work

    calls = []
    for name in ("solve", "train"):

        def spy(self, fits, *others, real=getattr(Work, name)):  # noqa: B008
            calls.append(fits)
            return real(self, fits, *others)

        monkeypatch.setattr(Work, name, spy)
    return calls

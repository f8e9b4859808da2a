"""Take a results folder for one study, without mixing with or overwriting other results."""

import hashlib
import logging
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from eigendecode import __version__
from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph
from eigendecode.io.atomic import atomic_path
from eigendecode.io.bundle import write_bundle
from eigendecode.io.tables import write_tsv
from eigendecode.study.inputs import Inputs
from eigendecode.study.plan import Plan, expand
from eigendecode.study.results import SCRATCH, data_path, graph_path
from eigendecode.study.settings import LEARNED, Study, read_study
from eigendecode.study.shorthand import DEMO_INPUTS
from eigendecode.training.recipes import RECIPES

logger = logging.getLogger(__name__)
_LIBRARIES = ("torch", "numpy", "scipy", "pandas", "scikit-learn")
_FINISHED = Path(SCRATCH, "finished.toml")
_ELSEWHERE = "Nothing was changed. Choose another --out, or delete that folder."


def earlier_study(folder: Path) -> Study | None:
    """The study that `folder` holds, or None if it is free. Anything else is refused."""
    path = folder / "study.toml"
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --out the name of a new folder.")
    if path.is_file() and (study := read_study(path)).record:
        return study
    entries = [entry.name for entry in folder.glob("*") if not entry.name.startswith(".")]
    if others := sorted(set(entries) - {DEMO_INPUTS, SCRATCH}):
        raise InputError(
            f"{folder} already holds other files, such as {others[0]}. Nothing was changed. "
            "Give --out a new or empty folder."
        )
    return None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another process is running the study in {folder}. Wait, or choose another --out."
        ) from None
    with lock:
        yield


def fixed_settings(study: Study, inputs: Mapping[str, Inputs]) -> dict[str, str]:
    """All that a stored fit rests on, beyond the fields that name it."""
    recipe = hashlib.sha256(repr(RECIPES[study.recipe]).encode()).hexdigest()[:12]
    fixed = {
        "recipe": f"{study.recipe} ({recipe})",
        "eigendecode version": __version__,
        "epochs": str(study.epochs),
        "neighbors": str(study.neighbors),
        "seed": str(study.seed),
    }
    for name, found in inputs.items():
        fixed[f"{name}: first graph"] = found.dataset.control_graph
        fixed |= {f"{name}: {part}": digest for part, digest in found.checksums.items()}
    return fixed


def differences(recorded: Mapping[str, str], fixed: Mapping[str, str]) -> list[str]:
    return [key for key, now in fixed.items() if recorded.get(key, now) != now]


def versions() -> dict[str, str]:
    found = {name: version(name) for name in _LIBRARIES}
    return {"eigendecode": __version__, "python": platform.python_version(), **found}


def check_extends(study: Study, earlier: Study, inputs: Mapping[str, Inputs], plan: Plan) -> None:
    """Refuse unless `study` is the folder's own, perhaps with more fits."""
    assert earlier.record is not None
    folder, fixed, backend = Path(str(study.out)), earlier.record.fixed, earlier.record.backend
    changed = differences(fixed, fixed_settings(study, inputs))
    for name in ("device", "precision", "compile", "threads"):
        asked = getattr(study.execution, name)
        changed += [name] * (asked not in ("auto", backend[name]))
    if changed:
        raise InputError(
            f"{folder} holds a study that differs in {', '.join(changed)}, and results are never "
            f"mixed. {_ELSEWHERE}"
        )
    datasets = {name: found.dataset for name, found in inputs.items()}
    extending = not earlier.record.complete and (folder / _FINISHED).is_file()
    written = read_study(folder / _FINISHED) if extending else earlier
    if (folder / "fits.tsv").exists() and not (
        written.datasets.keys() <= datasets.keys()
        and all(
            data.graphs.keys() <= study.datasets[name].graphs.keys()
            for name, data in written.datasets.items()
        )
        and written.search == study.search
        and written.ablation <= study.ablation
        and expand(written, {name: datasets[name] for name in written.datasets}, {}).fits.keys()
        <= plan.fits.keys()
    ):
        raise InputError(
            f"{folder} holds results that this study does not ask for, and they would be lost. "
            "To extend them, ask for the old settings as well. Else choose another --out."
        )
    if newer := [name for name, now in versions().items() if earlier.record.versions[name] != now]:
        logger.warning(
            "The version of %s has changed since this study began. New fits may round differently.",
            ", ".join(newer),
        )


def remember_finished(folder: Path) -> None:
    """Keep the settings behind the folder's tables, so that an extension can be given up."""
    with atomic_path(folder / _FINISHED) as partial:
        partial.write_bytes((folder / "study.toml").read_bytes())


def store_inputs(study: Study, inputs: Inputs) -> None:
    """Write the graphs once, so that every worker and every later run uses the same basis."""
    folder, dataset = Path(str(study.out)), inputs.dataset
    for name in study.datasets[dataset.name].graphs:
        for fold in [None, *dataset.folds] if name == LEARNED else [None]:
            if (path := graph_path(folder, dataset.name, name, fold)).exists():
                continue
            if name == LEARNED:
                maps = dataset.fold(dataset.final_fold if fold is None else fold).train
                with threadpool_limits(study.execution.threads):
                    graph = BrainGraph.from_maps(maps, study.neighbors)
            else:
                graph = inputs.graphs[name]
            write_bundle(path, graph.to_bundle(), "graph")
    for kind, bundle in inputs.anatomy.items():
        write_bundle(data_path(folder, dataset.name, f"{kind}.safetensors"), bundle, kind)
    if inputs.regions is not None:
        write_tsv(inputs.regions, data_path(folder, dataset.name, "regions.tsv"))

"""The names that stand for fetched files, and where in the cache those files lie."""

import difflib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from eigendecode.errors import InputError
from eigendecode.io.cache import cache_dir
from eigendecode.io.opening import is_pattern
from eigendecode.regions import region_key

if TYPE_CHECKING:
    import pandas as pd

    from eigendecode.io.bundle import Bundle
    from eigendecode.maps.atlas import Atlas

Kind = Literal["graph", "atlas", "maps"]


class Published(NamedTuple):
    """A file made from the release of El Ouahidi et al. (2022), or from ENIGMA's toolbox."""

    kind: Kind
    regions: str  # the atlas that names its regions
    credits: tuple[str, ...]
    sources: dict[str, str]  # the part each released file plays -> its path in the release
    release: str = "paper"


def _graph(regions: str, stem: str, *credits: str) -> Published:
    return Published("graph", regions, credits, {"graph": f"dataset/{stem}.pt"})


def _maps(cohort: str, regions: str, **splits: str) -> Published:
    """`splits` says which released split each of ours holds; by default its namesake."""
    sources, ending = {}, "_difumo" if regions == "difumo" else ""
    for ours, theirs in (splits or {name: name for name in ("train", "val", "test")}).items():
        sources[f"{ours} maps"] = f"dataset/X_{theirs}_{cohort.upper()}{ending}.pt"
        sources[f"{ours} labels"] = f"dataset/Y_{theirs}_{cohort.upper()}.pt"
    return Published("maps", regions, (cohort,), sources)


def _enigma(regions: str, kind: str) -> Published:
    ending = "" if regions == "desikan" else regions.replace("schaefer", "_schaefer_")
    stem = f"{'struc' if kind == 'structural' else 'func'}Matrix_ctx{ending}"
    path = f"enigmatoolbox/datasets/matrices/hcp_connectivity/{stem}.csv"
    return Published("graph", regions, ("hcp",), {"graph": path}, "enigma")


OF_THE_PAPER = {
    "glasser": Published(
        "atlas", "glasser", ("hcp",), {"atlas": "prepare_dataset/Glasser_masker.nii.gz"}
    ),
    "glasser-functional": _graph("glasser", "functional_graph", "hcp"),
    "glasser-structural": _graph("glasser", "anatomic_graph", "hcp", "structural"),
    "difumo-functional": _graph("difumo", "functional_graph_difumo", "hcp"),
    "difumo-tangent": _graph("difumo", "functional_graph_difumo_tangent", "hcp"),
    "ibc-glasser": _maps("ibc", "glasser"),
    "ibc-glasser-reduced": _maps("ibc", "glasser", train="val", test="test"),
    "ibc-difumo": _maps("ibc", "difumo"),
    "hcp-glasser": _maps("hcp", "glasser"),
    "hcp-difumo": _maps("hcp", "difumo"),
}
PUBLISHED = OF_THE_PAPER | {
    f"{regions}-{kind}": _enigma(regions, kind)
    for regions in ("desikan", "schaefer100", "schaefer200", "schaefer300", "schaefer400")
    for kind in ("structural", "functional")
}
PRESETS = {"ibc": 6618, "hcp": 4337}  # NeuroVault collections, selected as in the paper


def graphs_for(regions: Sequence[str]) -> list[str]:
    """The names of the connectomes that have just these regions."""
    from eigendecode.datasets.facts import region_names

    keys = set(map(region_key, regions))
    graphs = {name: own.regions for name, own in PUBLISHED.items() if own.kind == "graph"}
    atlases = {atlas: region_names(atlas) for atlas in set(graphs.values())}
    alike = {atlas for atlas, own in atlases.items() if len(own) == len(keys)}
    alike = {atlas for atlas in alike if set(map(region_key, atlases[atlas])) == keys}
    return [name for name, atlas in graphs.items() if atlas in alike]


def collection_number(name: str) -> int | None:
    """The NeuroVault collection that a preset or `neurovault-NUMBER` stands for."""
    numbered = re.fullmatch(r"neurovault-([0-9]{1,12})", name)
    return int(numbered[1]) if numbered else PRESETS.get(name)


def cached_path(name: str) -> Path:
    """Where the file of a known name lies once it is fetched, whole."""
    if name in PUBLISHED:
        ending = ".nii.gz" if PUBLISHED[name].kind == "atlas" else ".tsv"
        return cache_dir() / "published" / f"{name}{ending}"
    table = f"{name}.tsv" if name in PRESETS else "maps.tsv"
    return cache_dir() / "neurovault" / str(collection_number(name)) / table


def is_fetched(name: str) -> bool:
    return cached_path(name).is_file()


def resolve(name_or_path: str | os.PathLike[str], kind: Kind) -> Path:
    """An existing path as it is, else the fetched file of that name. Nothing is downloaded."""
    name, path = os.fspath(name_or_path), Path(name_or_path)
    names = [known for known, entry in PUBLISHED.items() if entry.kind == kind]
    if kind == "maps":
        names += [*PRESETS, name] if collection_number(name) is not None else PRESETS
    # A results folder called glasser is no atlas, so it does not hide the name.
    hides_nothing = kind != "maps" and name in names and path.is_dir()
    if (os.path.lexists(path) and not hides_nothing) or (kind == "maps" and is_pattern(path)):
        return path
    if name not in names:
        raise InputError(
            f"There is no file {name}.{suggestion(name, names)} Give the path of the {kind}, "
            f"or a name that `eigendecode fetch` downloads: {', '.join(names)}."
        )
    if not is_fetched(name):
        raise InputError(f"{name} is not in {cache_dir()}. Run: eigendecode fetch {name}")
    return cached_path(name)


def read_atlas(given: Any, regions: Any = None) -> "Atlas":
    """An atlas from what a user gave: a fetched name, one or two files, or an image."""
    from eigendecode.maps.atlas import load_atlas

    parts = given if isinstance(given, list | tuple) else [given]
    parts = [resolve(own, "atlas") if isinstance(own, str | os.PathLike) else own for own in parts]
    return load_atlas(parts if len(parts) > 1 else parts[0], regions)


def read_anatomy(
    atlas: Any, regions: Any, mesh: Any
) -> "tuple[Atlas | None, pd.DataFrame | None, Bundle | None]":
    """The atlas, the regions table if there is no atlas for it to name, and the mesh."""
    from eigendecode.io.names import named_regions

    if mesh is not None:
        from eigendecode.maps.atlas.mesh import load_mesh

        mesh = load_mesh(mesh)
    if atlas is not None:
        return read_atlas(atlas, regions), None, mesh
    return None, None if regions is None else named_regions(regions), mesh


def is_built_in(graph: Any) -> bool:
    return isinstance(graph, str) and graph in ("geometry", "learned") and not Path(graph).is_file()


def suggestion(name: str, names: list[str]) -> str:
    close = difflib.get_close_matches(name.lower(), names, n=1)
    return f" Did you mean {close[0]}?" if close else ""

"""Give a data set's maps and its graphs one set of region names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph
from eigendecode.io.bundle import Bundle
from eigendecode.regions import (
    AXES,
    SPHERE,
    is_numbering,
    join,
    listing,
    match_regions,
    region_key,
    spare_regions,
)

if TYPE_CHECKING:
    from eigendecode.maps.atlas import Atlas


def join_regions(
    maps: pd.DataFrame,
    graphs: dict[str, BrainGraph],
    atlas: "Atlas | None",
    listed: Sequence[str] | None,
) -> tuple[list[str], dict[str, BrainGraph], "Atlas | None", list[str]]:
    """The names of the maps' columns, graphs and an atlas that join them, and notes on guesses.

    `listed` are the names of a regions file that came without an atlas.
    """
    notes: list[str] = []
    names = own = [str(name) for name in maps.columns]
    offers = {"the regions file": listed} | {
        f"graph {name}": g.regions for name, g in graphs.items()
    }
    offers["the atlas"] = atlas.names if atlas else None
    for source, offer in offers.items():
        if is_numbering(names) and offer and _has_names(offer) and len(offer) == len(names):
            names, maps = list(offer), maps.set_axis(list(offer), axis=1)
            notes.append(_by_position("The maps", source))

    joined = {}
    for name, graph in graphs.items():
        guessed = names != own
        if listed and not _has_names(graph.regions) and len(listed) == graph.n_regions:
            graph, guessed = replace(graph, regions=tuple(listed)), True
            notes.append(_by_position(f"Graph {name}", "the regions file"))
        graph, left_out = graph.restricted_to(names)
        notes += left_out
        if not graph.join(maps).by_name:
            graph, guessed = replace(graph, regions=tuple(names)), True
            notes.append(_by_position("The maps", f"graph {name}"))
        if guessed:
            graph.check_order(graph.align(maps))
        joined[name] = graph
    if listed and not (graphs and spare_regions(listed, names)):
        match_regions(names, listed, have_from="the maps", want_from="the regions file")
    if atlas:  # this refuses other regions, and left and right swapped by a join by position
        atlas.positions_in(names, "the maps" if names == own else "the graph")
        if names == own and _has_names(names) and not _has_names(atlas.names):
            # Else the pictures would follow the graph's order, which need not be the maps'.
            atlas = replace(atlas, table=atlas.table.assign(name=names))
            notes.append(_by_position("The maps", "the atlas"))
    return names, joined, atlas, notes


def positions_of(
    regions: Sequence[str], atlas: "Atlas | None", listed: pd.DataFrame | None, mesh: Bundle | None
) -> pd.DataFrame | None:
    """Where the regions lie, if that is known of all. A regions table outranks a mesh."""
    table = atlas.table if atlas else listed
    if mesh is not None:
        from eigendecode.maps.atlas.mesh import centres_on

        centres = pd.DataFrame(centres_on(mesh, atlas).round(2), columns=AXES)
        table = centres.assign(**dict(pd.DataFrame(table).items()))
    if table is None or table.reindex(columns=AXES).isna().any(axis=None):
        return None
    if len(table[AXES].drop_duplicates()) <= max(len(table) / 2, 1):  # zeros in place of gaps
        return None
    table = table[~table["name"].isin(spare_regions(list(table["name"]), regions))]
    found = join(list(table["name"]), regions, have_from="the atlas", want_from="the maps")
    return table.filter([*AXES, *SPHERE]).iloc[found.positions].set_axis(regions).astype(float)


def _by_position(first: str, second: str) -> str:
    return (
        f"{first} and {second} were joined by position, since one of them does not name its "
        "regions. Check that both list them in the same order, hemispheres included."
    )


def swap_hemispheres(graph: BrainGraph) -> BrainGraph:
    """Join each node to its mirror region, as El Ouahidi et al. did with their structural graph."""
    names = graph.names_at(range(graph.n_regions))
    by_key = {region_key(name): name for name in names}
    other_side = {"L": "R", "R": "L"}
    mirrors = [
        by_key.get((other_side.get(side, "?"), area)) for side, area in map(region_key, names)
    ]
    if lone := [name for name, mirror in zip(names, mirrors, strict=True) if mirror is None]:
        raise InputError(
            f"Hemispheres cannot be swapped: {listing(lone)} have no mirror region. "
            "Leave out swap_hemispheres."
        )
    return replace(graph, regions=tuple(map(str, mirrors)))


def _has_names(regions: Sequence[str] | None) -> bool:
    return regions is not None and not is_numbering(regions)

"""Give a data set's maps and its graphs one set of region names."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph
from eigendecode.regions import is_numbering, listing, match_regions, region_key


def join_regions(
    maps: pd.DataFrame,
    graphs: dict[str, BrainGraph],
    atlas_names: Sequence[str] | None,
    listed_names: Sequence[str] | None,
) -> tuple[list[str], dict[str, BrainGraph], list[str]]:
    """The names of the maps' columns, graphs that join them by name, and notes on guesses.

    `listed_names` are those of a regions file that came without an atlas.
    """
    notes: list[str] = []

    def by_position(name: str, graph: BrainGraph) -> None:
        graph.check_order(graph.align(maps))
        notes.append(
            f"The maps and graph {name} were joined by position, since one of them does not name "
            "its regions. Check that both list them in the same order, hemispheres included. To "
            "name a connectome's: eigendecode graph FILE --regions NAMES --out graph.tsv"
        )

    names = [str(name) for name in maps.columns]
    if is_numbering(names):
        named = [name for name, graph in graphs.items() if _has_names(graph.regions)]
        if listed_names and len(listed_names) == len(names):
            names = list(listed_names)
            notes.append("The maps' columns took their names from the regions file, in its order.")
            for graph in (graphs[name] for name in named):
                graph.check_order(graph.align(maps.set_axis(names, axis=1)))
        elif named:
            by_position(named[0], graphs[named[0]])
            names = list(graphs[named[0]].regions or ())
        elif atlas_names and _has_names(atlas_names) and len(atlas_names) == len(names):
            names = list(atlas_names)
            notes.append("The maps' columns took their names from the atlas, in label order.")
        maps = maps.set_axis(names, axis=1)

    joined = {}
    for name, graph in graphs.items():
        if listed_names and not _has_names(graph.regions) and len(listed_names) == graph.n_regions:
            graph = replace(graph, regions=tuple(listed_names))
            graph.check_order(graph.align(maps))
            notes.append(
                f"Graph {name} took its names from the regions file. Check that this lists them in "
                "the connectome's order, hemispheres included."
            )
        if graph.joins_by_name(maps):
            match_regions(names, graph.regions or (), have_from="the maps", want_from="the graph")
        else:
            by_position(name, graph)
            graph = replace(graph, regions=tuple(names))
        joined[name] = graph
    if listed_names:
        match_regions(names, listed_names, have_from="the maps", want_from="the regions file")
    return names, joined, notes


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

"""Studies from files, from command lines, and for the demo."""

import re
from pathlib import Path
from typing import Any

from eigendecode.archive.study_file import DEMO_INPUTS, as_given, earlier_study, read_study
from eigendecode.datasets.named import is_built_in
from eigendecode.errors import InputError
from eigendecode.io.opening import is_pattern
from eigendecode.settings import GEOMETRY, RESERVED_GRAPHS, Study, parse_study

__all__ = ["demo_study", "one_dataset_study", "overridden", "read_study"]


def overridden(study: Study, out: Path | None = None, **execution: Any) -> Study:
    """`study` with the options of a command line in place of its own."""
    given = as_given(study)
    given["execution"] |= {name: value for name, value in execution.items() if value is not None}
    return parse_study(given | ({"out": str(out)} if out else {}))


def one_dataset_study(source: dict[str, Any], graph: str | None, **settings: Any) -> Study:
    """A study of one data set and one graph, each named after its file."""
    if is_built_in(graph):
        source = source | {"graphs": {graph: {}}}
    elif graph is not None:
        name = _name_of(graph)
        name += "-graph" * (name in (*RESERVED_GRAPHS, GEOMETRY))
        source = source | {"graphs": {name: graph}}
    return parse_study({"datasets": {_name_of(source["maps"]): source}, **settings})


def demo_study(out: Path) -> Study:
    """Write simulated subjects into `out`, and return the study that decodes them."""
    from eigendecode.datasets.example import write_example

    if (earlier := earlier_study(out)) and earlier.planted is None:
        raise InputError(f"{out} holds other results. Nothing was changed. Choose another --out.")
    inputs = out / DEMO_INPUTS
    simulation = write_example(inputs, images=False)
    return one_dataset_study(
        {
            "maps": str(inputs / "maps.tsv"),
            "label": "condition",
            "subject": "subject",
            "atlas": str(inputs / "atlas.nii.gz"),
        },
        str(inputs / "graph.tsv"),
        out=str(out),
        planted=simulation.planted_by_class,
    )


def _name_of(path: str) -> str:
    stem = "images" if is_pattern(path) else Path(path).absolute().name.partition(".")[0]
    return re.sub(r"[^\w+-]+", "_", stem).lstrip("+-")[:48] or "data"

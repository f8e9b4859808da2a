"""Every setting of an analysis. Study files, command lines and `decode` all fill this in."""

import difflib
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from eigendecode.errors import InputError
from eigendecode.io.bundle import FORMAT_VERSION
from eigendecode.limits import MAX_PERMUTATIONS, check_limit
from eigendecode.recipes import RECIPES, Model, check_device

LEARNED, GEOMETRY = "learned", "geometry"  # the graphs that need no connectome
RESERVED_GRAPHS = (LEARNED, "pca", "shuffled", "none")

T = TypeVar("T")
OneOrMore = Annotated[
    list[T],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    Field(min_length=1),
]
Name = Annotated[str, Field(pattern=r"^\w[\w.+-]{0,63}$")]  # it becomes a file name
Inside = Annotated[
    str, Field(pattern=r"^(\w[\w.+-]*/)*\w[\w.+-]*$")
]  # a path that stays in its folder


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(choices)}."


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggestion(key, cls.model_fields)}")
        return given


class GraphSource(Section):
    connectome: str | None = None  # None for LEARNED and GEOMETRY
    regions: str | None = None  # names for a connectome that has none
    swap_hemispheres: bool = False  # a wrong join on purpose; such a graph is never chosen

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, given: Any) -> Any:
        return {"connectome": given} if isinstance(given, str) else given


class DataSource(Section):
    maps: str | None = None  # None for maps that were given in memory
    label: str | None = None
    target: str | None = None  # a number, in place of the classes of `label`
    subject: str | None = None
    group: str | None = None
    folds: Annotated[int | str | None, Field(union_mode="left_to_right")] = None
    split: str | None = None
    atlas: OneOrMore[str] | None = None
    regions: str | None = None
    mesh: tuple[str, str] | None = None
    mask: str | None = None
    analyze: Literal["radiological", "neurological"] | None = None
    participants: str | None = None
    where: dict[str, OneOrMore[str]] = {}
    train: dict[str, OneOrMore[str]] = {}  # with `test`, the kinds of map in cross-decoding
    test: dict[str, OneOrMore[str]] = {}
    confounds: list[str] = []
    zeros: Literal["auto", "missing", "real"] = "auto"
    standardize: Literal["subject"] | None = None
    graphs: Annotated[dict[Name, GraphSource], Field(min_length=1)] = {LEARNED: GraphSource()}

    @property
    def outcome(self) -> str:
        return self.label or self.target or ""

    @property
    def columns(self) -> list[str]:
        """All that play a part."""
        named = self.outcome, self.subject, self.group, self.folds, self.split, *self.confounds
        every = dict.fromkeys([*named, *self.train, *self.test])
        return [name for name in every if isinstance(name, str)]

    @property
    def first_graph(self) -> str:
        """The graph that the controls stand in for."""
        return next(name for name, graph in self.graphs.items() if not graph.swap_hemispheres)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.label) == bool(self.target):
            raise ValueError("give one of --label, for classes, and --target, for a number.")
        if self.folds is not None and self.split:
            raise ValueError("give --folds or --split, not both.")
        if isinstance(self.folds, int) and self.folds < 2:
            raise ValueError("--folds must be at least 2, or the name of a column.")
        if not (self.subject or self.split or isinstance(self.folds, str)):
            raise ValueError(
                "maps of one person must not be both trained and tested on. Name the column of "
                "people with --subject, or a column of train and test with --split."
            )
        if self.outcome in (self.subject, self.group, self.split, self.folds, *self.confounds):
            raise ValueError(f"{self.outcome!r} is decoded, so it can play no other part.")
        for name, graph in self.graphs.items():
            if graph.connectome is None and (
                name not in (LEARNED, GEOMETRY) or graph != GraphSource()
            ):
                raise ValueError(f"graph {name!r} needs a connectome. `learned = {{}}` learns one.")
            if graph.connectome is not None and name in RESERVED_GRAPHS:
                raise ValueError(f"the graph name {name!r} is reserved. Choose another.")
        if all(graph.swap_hemispheres for graph in self.graphs.values()):
            raise ValueError("a graph with swapped hemispheres needs a true one beside it.")
        return self


class Grid(Section):
    """Every combination of these is fitted. What is left out comes from the recipe."""

    models: OneOrMore[Model] = ["auto"]
    select: OneOrMore[Literal["prune", "band"]] | None = None  # None: prune, beside a band curve
    keep: OneOrMore[PositiveInt | Literal["auto", "all"]] = ["auto"]
    offsets: OneOrMore[NonNegativeInt] = [0]  # of bands
    depth: PositiveInt | None = None
    width: PositiveInt | None = None
    datasets: OneOrMore[str] | None = None
    graphs: OneOrMore[str] | None = None
    runs: PositiveInt | None = None
    stability: bool | None = None

    @field_validator("keep", mode="wrap")
    @classmethod
    def _say_what_k_is(cls, given: Any, check: Callable[[Any], Any]) -> Any:
        try:
            return check(given)
        except ValidationError:
            shown = " ".join(map(str, given if isinstance(given, list) else [given]))
            raise ValueError(
                f"--keep takes whole numbers from 1, or all, as in --keep 8 16 all, not {shown!r}."
            ) from None


class Search(Section):
    """Coordinate steps over depth and log2 width, on validation data and all frequencies."""

    depths: tuple[PositiveInt, PositiveInt] = (1, 8)
    widths: tuple[PositiveInt, PositiveInt] = (16, 2048)
    runs: PositiveInt = 1

    @field_validator("depths", "widths")
    @classmethod
    def _ascending(cls, bounds: tuple[int, int]) -> tuple[int, int]:
        if bounds[0] > bounds[1]:
            raise ValueError("give the smallest, then the largest.")
        return bounds


class Execution(Section):
    executor: Literal["local", "slurm"] = "local"
    jobs: PositiveInt | None = None
    threads: PositiveInt = 1  # of each job
    device: Annotated[str, AfterValidator(check_device)] = "auto"
    precision: Literal["auto", "bfloat16", "float32", "float64"] = "auto"
    compile: bool | Literal["auto"] = "auto"
    slurm: dict[str, Any] = {}  # submitit's Slurm parameters

    @field_validator("jobs", mode="before")
    @classmethod
    def _as_in_scikit_learn(cls, jobs: Any) -> Any:
        return None if jobs == -1 else jobs


class FinalModel(Section):
    graph: str
    model: str
    selection: str
    n_frequencies: int
    frequencies: list[int]


class DataFacts(Section):
    maps: int
    subjects: int | None = None
    groups: int | None = None
    regions: int
    folds: list[int]
    notes: list[str] = []
    final: FinalModel | None = None
    signature: FinalModel | None = None
    permutation_score: float | None = None  # the test's statistic for the true labels
    smallest_p: float | None = None  # that the design and the number of permutations allow


class Record(Section):
    """What a run adds to the copy of the study in its results folder."""

    format_version: int = FORMAT_VERSION
    complete: bool = False
    versions: dict[str, str]
    backend: dict[str, Any]
    fixed: dict[str, str]  # the settings and input checksums that every stored fit rests on
    datasets: dict[str, DataFacts]
    files: dict[Inside, str] = {}  # what the study wrote, with the checksum of each table


class Study(Section):
    out: str | None = None
    recipe: str = "default"
    epochs: PositiveInt | None = None
    neighbors: PositiveInt = 8
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    runs: PositiveInt = 1
    controls: bool = True
    rivals: bool = True
    stability: bool = True
    ablation: bool = True
    final_model: bool = True
    permutations: NonNegativeInt = 999
    planted: dict[str, list[int]] | None = None  # marks simulated data: each class's frequencies
    datasets: Annotated[dict[Name, DataSource], Field(min_length=1)]
    grids: OneOrMore[Grid] = [Grid()]
    search: Search | None = None
    execution: Execution = Execution()
    record: Record | None = None

    def on_geometry(self, name: str) -> Self:
        """With the geometry graph for this data set, unless it names its graphs."""
        if "graphs" in (source := self.datasets[name]).model_fields_set:
            return self
        source = source.model_copy(update={"graphs": {GEOMETRY: GraphSource()}})
        return self.model_copy(update={"datasets": self.datasets | {name: source}})

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_limit(self.permutations, MAX_PERMUTATIONS, "permutations", "Ask for fewer.")
        if self.recipe not in RECIPES:
            raise ValueError(
                f"there is no recipe {self.recipe!r}. {suggestion(self.recipe, RECIPES)}"
            )
        graphs = {name: None for data in self.datasets.values() for name in data.graphs}
        for grid in self.grids:
            for names, known in ((grid.datasets, self.datasets), (grid.graphs, graphs)):
                if unknown := [name for name in names or () if name not in known]:
                    raise ValueError(
                        f"a grid names {unknown[0]!r}. {suggestion(unknown[0], known)}"
                    )
        return self


def parse_study(given: Mapping[str, Any], source: str | None = None) -> Study:
    """Check the settings of the file `source`, or of a command line."""
    try:
        return Study.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[-1]
        keys = [str(key) for key in problem["loc"] if isinstance(key, str) and "[" not in key]
        text = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "value_error":
            keys = keys if source else []
        else:
            keys = keys if source else [f"--{key}" for key in keys[-1:]]
            text += "." if problem["type"] == "missing" else f", not {problem['input']!r}."
        where = ", ".join(filter(None, [source, ".".join(keys)]))
        raise InputError(f"{where}: {text}" if where else text[0].upper() + text[1:]) from None

"""One data set of a study, and which of its settings the report leads with."""

from functools import cached_property

import numpy as np
import pandas as pd

from eigendecode.archive.contents import Archive
from eigendecode.errors import InputError
from eigendecode.regions import listing
from eigendecode.settings import LEARNED

MOST_PATTERNS = 32  # drawn in full; of a larger set, only the leading ones
LEADING_PATTERNS = 16


def rows(table: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    """The rows that hold these values."""
    for column, value in wanted.items():
        table = table[table[column].isin([value])]
    return table


class View:
    """The tables of one data set. It picks and filters; the statistics are the study's."""

    def __init__(
        self,
        results: Archive,
        name: str | None = None,
        graph: str | None = None,
        tables: dict[str, pd.DataFrame] | None = None,  # those already read
    ) -> None:
        name = results.only(name)
        self.results, self.name = results, name
        self.source, self.facts = results.settings.datasets[name], results.facts(name)
        self._tables = {} if tables is None else tables
        self.score = rows(self.table("summary"), role="chosen").iloc[0]
        self.decoders = rows(self.table("summary"), role="decoder")
        self.graphs = list(self.decoders["graph"].unique())
        self.choices = rows(self.table("fits"), chosen=True)
        if graph is not None and graph not in self.graphs:
            raise InputError(f"There is no graph {graph!r}. Choose from {listing(self.graphs)}.")
        self.graph_name = graph or self._usual("graph")
        self.model = self._usual("model", graph=self.graph_name)

    def on_graph(self, graph: str) -> "View":
        return View(self.results, self.name, graph, self._tables)

    def table(self, name: str, **wanted: object) -> pd.DataFrame:
        """Every study has every table, perhaps with no rows. Only `shuffled_fits` may be absent."""
        if name not in self._tables:
            table = self.results.table(name)
            self._tables[name] = pd.DataFrame() if table is None else rows(table, dataset=self.name)
        return rows(self._tables[name], **wanted)

    def _usual(self, column: str, **wanted: object) -> str:
        """What most folds chose."""
        choices = rows(self.choices, **wanted)
        return (rows(self.decoders, **wanted) if choices.empty else choices)[column].mode()[0]

    def graph_label(self, name: str) -> str:
        source = self.source.graphs.get(name)
        unsaid = source and source.swap_hemispheres and "swap" not in name.lower()
        return f"{name} (hemispheres swapped)" if unsaid else name

    @cached_property
    def eigenvectors(self) -> pd.DataFrame:
        """(regions, frequencies) of the leading graph."""
        graph = self.results.graph(self.name, self.graph_name)
        return pd.DataFrame(graph.eigenvectors, index=graph.regions)

    @cached_property
    def frequencies(self) -> pd.DataFrame:
        """The leading graph's rows of the frequencies table, indexed by frequency."""
        return self.table("frequencies", graph=self.graph_name).set_index("frequency")

    @property
    def planted(self) -> dict[str, list[int]]:
        """A learned graph numbers its frequencies otherwise than the simulation did."""
        return {} if self.graph_name == LEARNED else self.results.planted

    @property
    def planted_frequencies(self) -> list[int]:
        return sorted({frequency for own in self.planted.values() for frequency in own})

    @property
    def tested(self) -> bool:
        """Whether any frequency was tested for being informative."""
        return bool(self.frequencies["p_value"].notna().any())

    @property
    def ranked(self) -> bool:
        """Whether the study measured what each frequency is worth."""
        return bool(self.frequencies["margin_loss"].notna().any())

    @cached_property
    def informative(self) -> list[int]:
        """Strongest first."""
        found = rows(self.frequencies, informative=True)
        return list(found["margin_loss"].sort_values().index[::-1])

    def of_model(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of the leading model, or else of the first model that has any."""
        own = rows(table, model=self.model)
        return own if len(own) or table.empty else rows(table, model=table["model"].iloc[0])

    @cached_property
    def pruned(self) -> pd.DataFrame:
        return self.of_model(rows(self.decoders, graph=self.graph_name, selection="prune"))

    @cached_property
    def telling_k(self) -> int | None:
        """The pruned K to quote: nearest the usual choice, but small enough for a kept set to mean
        something, since two sets that hold most frequencies overlap whatever they are."""
        if self.pruned.empty:
            return None
        compared = self.table("selection_counts", graph=self.graph_name, labels="shuffled")
        sizes = (compared if len(compared) else self.pruned)["n_frequencies"].unique()
        aim = float(self._usual("n_frequencies"))
        if self.choices["n_frequencies"].max() > self.facts.regions / 2:
            aim = min(aim, self.facts.regions / 8)
        return int(sizes[np.abs(np.log(sizes / aim)).argmin()])

    def kept_shares(self, labels: str) -> pd.Series:
        """How often pruning to `telling_k` kept each frequency, most often first."""
        counts = self.of_model(self.table("selection_counts", graph=self.graph_name))
        counts = rows(counts, n_frequencies=self.telling_k, labels=labels)
        return counts.set_index("frequency")["kept"].sort_values(ascending=False, kind="stable")

    @cached_property
    def kept(self) -> list[int]:
        """Frequencies that the final model or most folds keep, or that are informative."""
        table, final = self.frequencies, self.results.final(self.name)
        own = final.frequencies if final and final.graph == self.graph_name else []
        kept = (table["kept"] >= 0.5) | table.index.isin([*own, *self.informative])
        table = table[kept if kept.any() else table["kept"] > 0]
        table = table.assign(found=table.index.isin(self.informative))
        return list(table.sort_values(["found", "margin_loss", "kept"], ascending=False).index)

    @cached_property
    def shown(self) -> list[int]:
        """The frequencies to draw: all kept, or the most informative and the most often kept."""
        if len(self.kept) <= min(MOST_PATTERNS, max(LEADING_PATTERNS, self.facts.regions - 1)):
            return self.kept
        half = LEADING_PATTERNS // 2
        often, needed = list(self.kept_shares("true").index), self.kept * self.ranked
        leading = [*needed[:half], *often[:half], *needed, *often, *self.kept]
        return list(dict.fromkeys(leading))[:LEADING_PATTERNS]

    @cached_property
    def class_patterns(self) -> dict[str, pd.Series]:
        groups = self.table("class_patterns").groupby("label", sort=False)
        return {str(label): own.set_index("region")["value"] for label, own in groups}

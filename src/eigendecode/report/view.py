"""One data set of a study, and which of its settings the report leads with."""

from functools import cached_property

import numpy as np
import pandas as pd

from eigendecode.archive import version1
from eigendecode.archive.contents import Archive
from eigendecode.errors import InputError
from eigendecode.regions import listing
from eigendecode.report import words
from eigendecode.settings import LEARNED

ALPHA = 0.05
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
        self.is_numeric = bool(self.source.target)
        self.metric = words.R2 if self.is_numeric else words.ACCURACY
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
        """A table that the study did not make has no rows."""
        if name not in self._tables:
            table = self.results.table(name)
            if table is not None and self.results.record.format_version == 1:
                table = version1.completed(name, table)
            self._tables[name] = pd.DataFrame() if table is None else rows(table, dataset=self.name)
        return rows(self._tables[name], **wanted if self._tables[name].shape[1] else {})

    @property
    def smallest_p(self) -> float:
        return self.facts.smallest_p or 1 / (self.results.settings.permutations + 1)

    @property
    def beats_chance(self) -> bool | None:
        """By the score's interval. None if there is none, and the score lies above chance."""
        score, low, _, chance = self.score[[*self.metric.columns, "chance"]]
        return None if pd.isna(low) and score > chance else bool(low > chance)

    @property
    def passes_permutations(self) -> bool | None:
        """None if there are too few for any result to pass."""
        return bool(self.score["p_value"] <= ALPHA) if self.smallest_p <= ALPHA else None

    @property
    def is_void(self) -> bool:
        """Whether the labels failed their test, so that nothing else may be claimed."""
        passed = self.passes_permutations
        return (self.beats_chance if passed is None else passed) is False

    @property
    def suspects(self) -> pd.DataFrame:
        """The other columns that predict the labels, strongest first."""
        return self.table("other_columns", suspect=True).reindex(columns=["column", "score"])

    def best_rivals(self, count: int) -> pd.DataFrame:
        """Their rows of the summary, then that of the confounds alone."""
        rivals = self.table("summary", role="rival")
        alone = rivals["model"] == "confounds"
        return pd.concat([rivals[~alone].nlargest(count, self.metric.column), rivals[alone]])

    @property
    def bands(self) -> pd.DataFrame:
        bands = self.table("bands", graph=self.graph_name)
        unplaced = "wavelength_mm" in bands and bands["wavelength_mm"].isna().all()
        return bands.drop(columns="wavelength_mm") if unplaced else bands

    @property
    def informative_bands(self) -> pd.DataFrame:
        return self.bands.query(f"p_value_corrected <= {ALPHA}") if len(self.bands) else self.bands

    @property
    def trial(self) -> pd.DataFrame:
        return self.table("comparisons", comparison="smoothness", graph=self.graph_name)

    def _usual(self, column: str, **wanted: object) -> str:
        """What most folds chose."""
        choices = rows(self.choices, **wanted)
        return (rows(self.decoders, **wanted) if choices.empty else choices)[column].mode()[0]

    @cached_property
    def numbered(self) -> dict[str, int]:
        """Each class's number in file names."""
        names = [self.source.outcome] if self.is_numeric else self.table("classes")["label"]
        return {name: number for number, name in enumerate(names, 1)}

    @property
    def kinds(self) -> list[str]:
        """In cross-decoding, the training and the test maps in words."""
        source, found = self.source, []
        for side, own in (("training", source.train), ("test", source.test)):
            parts = (f"{name} = {words.series(values, 4, 'or')}" for name, values in own.items())
            given = f"the {side} maps" if source.maps is None else words.series(parts)
            found.append(given or "the other maps")
        return found if source.train or source.test else []

    @property
    def weight_unit(self) -> str:
        unit = "SD" if self.source.standardize else "unit"
        return f"{'Value' if self.is_numeric else 'Log-odds'} / {unit}"

    def red_means(self, label: str) -> str:
        return f"rises with “{label}”" if self.is_numeric else f"is higher in “{label}”"

    def graph_label(self, name: str) -> str:
        source = self.source.graphs.get(name)
        unsaid = source and source.swap_hemispheres and "swap" not in name.lower()
        return f"{name} (hemispheres swapped)" if unsaid else name

    @cached_property
    def eigenvectors(self) -> pd.DataFrame:
        """(regions, frequencies) of the leading graph, positive where their `label` is higher."""
        graph = self.results.graph(self.name, self.graph_name)
        return pd.DataFrame(
            graph.eigenvectors * self.frequencies["sign"].to_numpy(), index=graph.regions
        )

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
        return bool(self.frequencies["p_value_corrected"].notna().any())

    @cached_property
    def informative(self) -> list[int]:
        """Strongest first."""
        found = rows(self.frequencies, informative=True)
        return list(found["effect"].sort_values().index[::-1])

    @cached_property
    def interpretable(self) -> list[int]:
        """The informative frequencies whose patterns survive small changes of the graph."""
        stable = self.frequencies["stable"]
        return [
            frequency for frequency in self.informative if stable[frequency] and not self.is_void
        ]

    @cached_property
    def signature(self) -> list[int]:
        """The final signature's frequencies, or else those in most folds' signatures."""
        if self.is_void:
            return []
        if (final := self.facts.signature) and final.graph == self.graph_name:
            return final.frequencies
        return list(self.frequencies.query("in_signature >= 0.5").index)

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
            aim = min([aim, self.facts.regions / 8, *filter(None, [len(self.signature)])])
        return int(sizes[np.abs(np.log(sizes / aim)).argmin()])

    @cached_property
    def kept(self) -> list[int]:
        """Frequencies that the final model or most folds keep, or that are informative."""
        table, final = self.frequencies, self.results.final(self.name)
        own = final.frequencies if final and final.graph == self.graph_name else []
        kept = (table["kept"] >= 0.5) | table.index.isin([*own, *self.informative])
        table = table[kept if kept.any() else table["kept"] > 0]
        table = table.assign(found=table.index.isin(self.informative))
        return list(table.sort_values(["found", "effect", "kept"], ascending=False).index)

    @cached_property
    def shown(self) -> list[int]:
        """The frequencies to draw: the signature's, and the decoder's if it keeps few."""
        few = len(self.kept) <= min(MOST_PATTERNS, self.facts.regions - 1) or not self.signature
        table = self.frequencies.loc[list({*self.signature, *self.kept * few})].sort_index()
        order = {
            "first": table.index.isin(self.signature),
            "firm": table.index.isin(self.interpretable),
        }
        table = table.assign(**order).sort_values([*order, "effect", "kept"], ascending=False)
        return list(
            table.index[: MOST_PATTERNS if len(table) <= MOST_PATTERNS else LEADING_PATTERNS]
        )

    @cached_property
    def class_patterns(self) -> dict[str, pd.Series]:
        groups = self.table("class_patterns").groupby("label", sort=False)
        return {str(label): own.set_index("region")["value"] for label, own in groups}

    @cached_property
    def thresholded(self) -> dict[str, pd.Series]:
        """The effects that pass their test, among zeros, of each class that has any."""
        found = {}
        for label, tests in self.table("class_patterns").groupby("label", sort=False):
            tests = tests.set_index("region")
            if (passed := tests["p_value_corrected"] <= ALPHA).any() and not self.is_void:
                found[str(label)] = tests["effect"].where(passed, 0).rename(str(label))
        return found

    def band_patterns(self, first: int) -> dict[str, pd.Series]:
        table = self.table("band_patterns", graph=self.graph_name, first=first)
        groups = table.groupby("label", sort=False) if len(table) else ()
        return {str(label): own.set_index("region")["value"] for label, own in groups}

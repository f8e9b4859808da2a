"""What is known about each map: the columns asked for, its participant, and `--where`."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.opening import PathLike
from eigendecode.io.tables import find_column, read_table, require_column
from eigendecode.regions import listing

Where = Mapping[str, Sequence[str]]  # values by column
_SUBJECT_COLUMNS = (
    *("participant_id", "subject", "sub", "subject_id", "participant"),
    *("subj", "subj_id", "sub_id", "patient_id"),
)


class RowPicker:
    """Filters and completes the `info` of successive chunks of one table."""

    def __init__(
        self,
        source: str,
        columns: Sequence[str],
        where: Where,
        participants: PathLike | None,
        subject: str | None,
        header: Sequence[str],
    ) -> None:
        self.source, self.participants = source, participants
        self.people = None if participants is None else _read_participants(participants)
        joined = [] if self.people is None else list(self.people.columns)
        self.added = [name for name in joined if find_column(header, name) is None]
        offered, people = [*header, *self.added], subject_column(header)
        # A folder calls its people `sub`, which serves for --subject subject too.
        aliased = subject in _SUBJECT_COLUMNS and people and not find_column(offered, subject)
        self.names = {
            name: require_column(
                offered, str(people) if aliased and name == subject else name, source
            )
            for name in [*columns, *where, *([subject] if subject else [])]
        }
        self.subject = self.names[subject] if subject else people
        if self.people is not None and self.subject is None:
            raise InputError(f"Give --subject, so that {participants} can be joined to the maps.")
        self.where = {
            name: [values] if isinstance(values, str) else list(map(str, values))
            for name, values in where.items()
        }
        self.seen: dict[str, set[str]] = {name: set() for name in where}
        self.n_read = self.n_kept = 0

    @property
    def reserved(self) -> set[str]:
        return set(self.names.values())

    def pick(self, info: pd.DataFrame) -> pd.DataFrame:
        """The rows of `info` to keep, with their index, and with the columns asked for."""
        self.n_read += len(info)
        own = [name for name in self.where if self.names[name] not in self.added]
        info = self._filter(info, own)
        if self.people is not None:
            info = self._join(info, self.people)
            info = self._filter(info, [name for name in self.where if name not in own])
        self.n_kept += len(info)
        asked = {name: info[found] for name, found in self.names.items() if name != found}
        return info.assign(**asked)

    def finish(self) -> list[str]:
        """Refuse a filter that matched nothing, and return notes on what was left out."""
        for name, values in self.where.items():
            if unmatched := [value for value in values if value not in self.seen[name]]:
                raise InputError(
                    f"No map in {self.source} has {name}={unmatched[0]}. "
                    f"Choose from: {listing(sorted(self.seen[name]), 12)}."
                )
        picked = " and ".join(f"{name}={'|'.join(values)}" for name, values in self.where.items())
        if not self.n_kept:
            raise InputError(f"No map in {self.source} has {picked}. Loosen --where.")
        return [f"Kept the {self.n_kept:,} of {self.n_read:,} rows with {picked}."] * bool(picked)

    def _filter(self, info: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        keep = np.ones(len(info), dtype=bool)
        for name in names:
            cells = info[self.names[name]].fillna("")
            self.seen[name].update(cells.unique())
            keep &= cells.isin(self.where[name]).to_numpy()
        return info[keep]

    def _join(self, info: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
        ids = _bare_ids(info[self.subject])
        if len(absent := info[self.subject][~ids.isin(people.index)].unique()):
            raise InputError(
                f"These subjects of {self.source} are not in {self.participants}: "
                f"{listing(absent)}. Add them there, spelt alike, or leave them out with --where."
            )
        theirs = people.loc[ids].set_axis(info.index)
        for name in self.reserved & set(info.columns) - {self.subject}:
            twin = find_column(people.columns, name)
            if twin and ((theirs[twin] != info[name]) & (theirs[twin] != "")).any():
                raise InputError(
                    f"{self.source} and {self.participants} disagree on column {name!r}. "
                    "Rename or remove it in one of them."
                )
        return pd.concat([info, theirs[self.added]], axis=1)


def _read_participants(path: PathLike) -> pd.DataFrame:
    people = read_table(path)
    key = subject_column(people.columns)
    if key is None:
        raise InputError(f"{path} has no column `participant_id`. Give its subjects that header.")
    for name in people.columns[people.columns.duplicated()]:
        require_column(list(people.columns), name, str(path))
    people = people.replace("n/a", "").drop_duplicates()  # BIDS writes n/a for a missing value
    people.index = pd.Index(_bare_ids(people[key]))
    if len(repeated := people[key][people.index.duplicated()]):
        raise InputError(f"{path} lists {listing(repeated)} twice. Keep one row per participant.")
    return people


def subject_column(columns: Sequence[str]) -> str | None:
    """The column whose name says that it holds people."""
    return next(filter(None, (find_column(columns, name) for name in _SUBJECT_COLUMNS)), None)


def _bare_ids(ids: pd.Series) -> pd.Series:
    return ids.str.removeprefix("sub-")

"""NeuroVault's image records as a table to decode: a path, a subject and a label for each map."""

import logging
import re

import pandas as pd
import pydantic

from eigendecode.datasets.facts import read_facts
from eigendecode.datasets.named import PRESETS
from eigendecode.errors import InputError

_PAPER_COUNTS = {"ibc": 3_848, "hcp": 18_052}
_SUBJECT_FIELDS = ("subject", "subject_id", "participant_id")
_LABEL_FIELDS = (
    "label",
    "contrast_definition",
    "cognitive_contrast_cogatlas",
    "task",
    "cognitive_paradigm_cogatlas",
)

logger = logging.getLogger(__name__)


class Image(pydantic.BaseModel, extra="allow"):
    """One record. Uploaders add fields of their own, such as `task` and `subject_id`."""

    id: pydantic.NonNegativeInt
    file: str | None = None
    file_size: pydantic.NonNegativeInt | None = None

    @property
    def size(self) -> int:
        return self.file_size or 0

    @property
    def local_path(self) -> str:
        """Made from the number alone, so no name from the server reaches the file system."""
        return f"images/{self.id}.nii" + ("" if (self.file or "").endswith(".nii") else ".gz")

    @property
    def fields(self) -> dict[str, str]:
        """What describes the map, as text, without the links to its other forms."""
        return {
            key: text
            for key, value in (self.model_extra or {}).items()
            if isinstance(value, str | int | float)
            and (text := " ".join(str(value).splitlines()).strip())
            and not text.startswith(("http://", "https://"))
        }


def collection_table(images: list[Image], name: str) -> pd.DataFrame:
    """A row for each image that the preset `name` keeps, or for each image of any other name."""
    if not images:
        raise InputError(f"{name} has no images. Check the collection's number.")
    fields = pd.DataFrame([image.fields for image in images], dtype=object).fillna("")
    ours = pd.DataFrame({"path": [image.local_path for image in images]})
    if name in PRESETS:
        needed = ["name", "task", "contrast_definition", *(["subject_id"] if name == "ibc" else [])]
        given = fields.reindex(columns=needed, fill_value="")
        kept = _kept_by_ibc(given) if name == "ibc" else pd.Series(True, given.index)
        _check_preset(given[kept], name)
        ours["subject"] = given.subject_id if name == "ibc" else given.name.str.split("_").str[0]
        ours["label"] = given.task
    else:
        kept = pd.Series(True, fields.index)
        ours = ours.assign(**_subject_and_label(fields))
    # Under this name, a mixture of z, t and variance maps is noticed when they are decoded.
    if "map_type" in fields:
        ours["stat"] = fields.map_type.str.lower().str.removesuffix(" map")
    ours["id"] = [image.id for image in images]
    theirs = fields.rename(columns={column: f"neurovault_{column}" for column in ours})
    return ours.join(theirs)[kept]


def _kept_by_ibc(given: pd.DataFrame) -> pd.Series:
    """Single runs of single conditions: no fixed-effects map, no contrast between conditions."""
    words = given.contrast_definition.str.split().map(set)
    elementary = words.map(lambda has: "fixation" in has or not has & {"vs", "vs.", "versus"})
    excluded = given.contrast_definition.isin(read_facts("ibc_excluded").contrast_definition)
    return elementary & ~excluded & ~given.name.str.contains("ffx")


def _check_preset(kept: pd.DataFrame, name: str) -> None:
    blank = [column for column in kept if (kept[column] == "").any()]
    if blank or kept.empty:
        raise InputError(
            f"The records of {name} no longer fit the paper's selection"
            f"{f': some have no {blank[0]}' if blank else ''}. "
            f"Fetch neurovault-{PRESETS[name]} and choose the maps yourself."
        )
    if len(kept) != _PAPER_COUNTS[name]:
        logger.warning(
            f"The paper's selection now gives {len(kept)} maps of {name}; its authors had "
            f"{_PAPER_COUNTS[name]}."
        )


def _subject_and_label(fields: pd.DataFrame) -> dict[str, pd.Series]:
    """Only from fields that every image has: a guessed subject would leak into the test set."""
    complete = {name.lower(): column for name, column in fields.items() if (column != "").all()}
    subjects = {f"the field {key}": complete[key] for key in _SUBJECT_FIELDS if key in complete}
    if "name" in complete:
        named = complete["name"].str.extract(r"(?<![a-z])(sub-[a-z0-9]+)", re.I, expand=False)
        if named.notna().all():
            subjects["sub-… in the names"] = named
    labels = {
        f"the field {key}": complete[key]
        for key in _LABEL_FIELDS
        if key in complete and complete[key].nunique() > 1
    }
    found = {}
    for column, candidates in {"subject": subjects, "label": labels}.items():
        if candidates:
            origin, found[column] = next(iter(candidates.items()))
            logger.info("The %s column comes from %s.", column, origin)
        else:
            logger.warning(
                f"The records name no {column} for every image. Give --{column} another column of "
                "the table, or add one to a copy of it in the same folder."
            )
    return found

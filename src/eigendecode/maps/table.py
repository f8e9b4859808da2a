"""Maps as the rest of the package sees them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from eigendecode.io.bundle import Bundle

if TYPE_CHECKING:
    from eigendecode.maps.atlas import Atlas


@dataclass(eq=False)
class MapTable:
    """A row per map. `values` and `info` share their index."""

    values: pd.DataFrame  # (maps, regions); NaN where a region was not measured
    info: pd.DataFrame  # every other column, as text; "" where a cell is empty
    atlas: Atlas | None = None
    mean_image: Bundle | None = None
    notes: list[str] = field(default_factory=list)  # what was filled in or left out

    @property
    def is_of_parcels(self) -> bool:
        """Whether its regions were made from the images, for want of an atlas."""
        return self.atlas is not None and self.atlas.is_parcels

"""The experiments of El Ouahidi et al. (2022), as study files."""

import logging
import tomllib
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from eigendecode.datasets.named import is_fetched
from eigendecode.datasets.published import fetch_published
from eigendecode.errors import InputError
from eigendecode.settings import Study, parse_study

logger = logging.getLogger(__name__)
_STAND_INS = {"ibc-glasser": "ibc-glasser-reduced"}


def paper_study(
    quick: bool,
    local_copy: Path | None = None,
    on_progress: Callable[[float, float], None] | None = None,
) -> Study:
    """Fetch the published data and return their study, less what a partial `local_copy` lacks."""
    text = (files(__name__) / ("quick.toml" if quick else "full.toml")).read_text("utf-8")
    given = tomllib.loads(text)
    needs = {
        name: [
            str(data.maps),
            *(data.atlas or ()),
            *(str(g.connectome) for g in data.graphs.values()),
        ]
        for name, data in parse_study(given).datasets.items()
    }
    names = list(dict.fromkeys(name for needed in needs.values() for name in needed))
    fetch_published(local_copy, None if local_copy else names, on_progress)

    datasets = {}
    for name, (maps, *others) in needs.items():
        at_hand = maps if is_fetched(maps) else _STAND_INS.get(maps, maps)
        if missing := [part for part in (at_hand, *others) if not is_fetched(part)]:
            logger.warning("Data set %s is left out: there is no %s.", name, ", ".join(missing))
            continue
        if at_hand != maps:
            logger.warning(
                "The training maps of %s are missing, so %s stands in: it trains on the released "
                "validation maps and validates on the same people. Its scores are not the paper's.",
                maps,
                at_hand,
            )
        datasets[at_hand] = given["datasets"][name] | {"maps": at_hand}
    if not datasets:
        raise InputError(
            f"{local_copy} holds too little for any experiment. Leave out --local-copy."
        )
    return parse_study(given | {"datasets": datasets})

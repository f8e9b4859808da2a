"""Where downloads and parcellated values are kept between runs."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_dir() -> Path:
    """EIGENDECODE_CACHE if set, else the platform's user cache. It may not exist yet."""
    chosen = os.environ.get("EIGENDECODE_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path("eigendecode")

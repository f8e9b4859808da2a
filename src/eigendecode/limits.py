"""The largest inputs that are accepted, checked before memory is spent on them."""

from eigendecode.errors import InputError

MAX_REGIONS = 8_192
MAX_MAPS = 2_000_000
MAX_VALUES = 1_000_000_000  # maps × regions
MAX_CLASSES = 1_000
MAX_VOXELS = 512**3  # in one volume
MAX_PERMUTATIONS = 100_000
MAX_FITS = 1_000_000  # in one study


def check_limit(count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse `count` of `what` (a plural, such as "regions in maps.tsv") above `limit`."""
    if count > limit:
        raise InputError(f"{count:,} {what} is past the limit of {limit:,}. {remedy}")

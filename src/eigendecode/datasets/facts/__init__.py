"""Names and checksums that the downloads lack. CREDITS.txt says whose they are."""

from pathlib import Path

import pandas as pd


def read_facts(name: str) -> pd.DataFrame:
    path = Path(__file__).with_name(f"{name}.tsv")
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


def region_names(atlas: str) -> list[str]:
    """In the order of the released files. For Glasser, the right hemisphere comes first."""
    if atlas in ("glasser", "difumo"):
        return read_facts(f"{atlas}_regions")["name"].tolist()
    return str(read_facts("enigma_regions").set_index("atlas")["names"][atlas]).split(",")

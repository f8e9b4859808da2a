"""Names and checksums that the downloads lack. CREDITS.txt says whose they are."""

from pathlib import Path

import pandas as pd


def read_facts(name: str) -> pd.DataFrame:
    path = Path(__file__).with_name(f"{name}.tsv")
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)

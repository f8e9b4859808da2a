import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigendecode.errors import InputError
from eigendecode.regions import canonical_order, joins_by_name, match_regions

AREAS = ["V1", "4", "44", "5L", "p9-46v", "9-46d", "946d", "RI", "LO1", "OP2-3", "10r", "H"]
SPELLINGS = [
    lambda side, area: f"{side}_{area}",
    lambda side, area: f"{side}_{area}_ROI",
    lambda side, area: f"{side.lower()}h.{area}",
    lambda side, area: f"{area}_{side}",
    lambda side, area: f"ctx-{side.lower()}h-{area}".lower(),
    lambda side, area: f"{side.lower()}h.{side}_{area}_ROI",
    lambda side, area: f"{'Left' if side == 'L' else 'Right'} {area}",
    lambda side, area: f"{side}_{area}".replace("-", "."),
]
REGIONS = [(side, area) for side in "LR" for area in AREAS]
NAMES = [f"{side}_{area}" for side, area in REGIONS]


def match(have, want):
    return match_regions(have, want, have_from="the maps", want_from="the graph")


@given(st.permutations(range(len(REGIONS))), st.randoms(use_true_random=False))
def test_regions_match_in_any_order_and_spelling(order, random):
    have = [random.choice(SPELLINGS)(*REGIONS[i]) for i in order]
    assert np.array(order)[match(have, NAMES)].tolist() == list(range(len(NAMES)))
    assert np.array(order)[canonical_order(have)].tolist() == canonical_order(NAMES).tolist()


def test_schaefer_prefixes_and_leading_zeros_do_not_matter():
    have = ["roi_2", "7Networks_RH_Vis_1", "7Networks_LH_Vis_1"]
    assert match(have, ["LH_Vis_1", "RH_Vis_1", "ROI_002"]).tolist() == [2, 1, 0]


def test_names_that_differ_only_in_case_match_exactly():
    assert match(["CM", "cm"], ["cm", "CM"]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("have", "message"),
    [
        (["L_V1"], "Missing from the maps: 'R_V1'"),
        (["L_V1", "R_V1", "R_V2"], "Not in the graph: 'R_V2'"),
        (["L_V1", "L_V1", "R_V1"], "Repeated region names in the maps: 'L_V1'"),
        (["L_V1", "lh.V1", "R_V1"], "Ambiguous.*'L_V1', 'lh.V1'"),
        (["V1", "R_V1"], "Missing from the maps: 'L_V1'"),
    ],
)
def test_a_mismatch_lists_the_names(have, message):
    with pytest.raises(InputError, match=message):
        match(have, ["L_V1", "R_V1"])


def test_a_mere_numbering_is_no_name():
    assert not joins_by_name(["0", "1", "2"], ["L_V1", "L_V2", "L_V3"])
    assert not joins_by_name(["V1", "V2", "V3"], ["0", "1", "2"])
    assert not joins_by_name(["0", "1", "2"], ["1", "2", "3"])
    assert joins_by_name(["3", "1", "2"], ["1", "2", "3"])
    assert joins_by_name(["V1", "V2", "V3"], ["V1", "V2", "MT"])

"""One file of region names means the same with an atlas and without one."""

import numpy as np
import pandas as pd
import pytest

from eigendecode import InputError
from eigendecode.io.names import named_regions, read_region_names, read_regions_table
from eigendecode.maps.atlas import load_atlas

NAMES = ["L back 1", "L front 2", "R back 1", "R front 2"]
TABLE = pd.DataFrame({"index": [1, 2, 3, 4], "name": NAMES, "network": list("abab")})
HEADERS = ["name", "Names", "region_name", "Region Name", "label", "labels", "region", "regions"]
HEADERS += ["ROI", "parcel", "Difumo_names"]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "regions.txt").write_text(text, encoding="utf-8")
        return tmp_path / "regions.txt"

    return save


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("delimiter", "\t, ")
def test_every_header_gives_names_and_networks_in_label_order(brain, saved, header, delimiter):
    table = TABLE[::-1].rename(columns={"name": header})
    path = saved(table.to_csv(sep=delimiter, index=False))
    expected = {"name": NAMES, "network": list("abab")}
    assert named_regions(path).to_dict("list") == expected
    assert load_atlas(brain.atlas, path).table[["name", "network"]].to_dict("list") == expected


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(NAMES),
        ",".join(NAMES),
        "\n".join(["roi", *NAMES]),
        "\n".join(["Background", *NAMES]),
        TABLE[["name", "network"]].to_csv(index=False),
    ],
)
def test_names_without_labels_are_taken_in_order_and_that_is_said(brain, saved, text):
    atlas = load_atlas(brain.volume("tens.nii", 10 * brain.labels), saved(text))
    assert list(atlas.names) == list(read_region_names(saved(text))) == NAMES
    assert atlas.table["index"].tolist() == [10, 20, 30, 40]
    assert "taken in label order" in atlas.notes[0]


@pytest.mark.parametrize(
    ("names", "message"),
    [(NAMES[1:], "3 names.*4 regions"), (NAMES[::-1], "Left and right are swapped")],
)
def test_a_list_that_cannot_be_in_label_order_is_refused(brain, saved, names, message):
    with pytest.raises(InputError, match=message):
        load_atlas(brain.atlas, saved("\n".join(names)))


def test_a_list_never_renames_an_atlas_that_has_names(brain, saved):
    atlas = brain.cifti("a.dlabel.nii", [1, 2] * 3, brain.cortex("left"), {1: "a", 2: "b"})
    assert load_atlas(atlas, saved("b\na")).names == ("a", "b")
    with pytest.raises(InputError, match="no `index` column"):
        load_atlas(atlas, saved("c\nd"))


@pytest.mark.parametrize("names", [["Region 1", "Region 2"], ["Broca region", "Area 4", "Area 6"]])
def test_names_that_hold_the_word_of_a_header_stay_whole(saved, names):
    assert list(read_region_names(saved("\n".join(names)))) == names


@pytest.mark.parametrize(("fine", "coarse"), [("label", "region"), ("region", "label")])
def test_of_two_columns_of_names_the_finer_is_taken(fine, coarse):
    table = pd.DataFrame({coarse: list("aabb"), fine: NAMES})
    assert read_regions_table(table)["name"].tolist() == NAMES


def test_named_regions_drop_the_background_and_keep_only_what_describes_a_region(saved):
    text = "index;label;Yeo7;X;Y;Z;voxels\n7;b;Vis;1,5;2;3;9\n0;Unknown;;;;;0\n3;a;DMN;-4;5;6;8\n"
    regions = named_regions(saved(text))
    assert list(regions) == ["name", "network", "x", "y", "z"]
    assert regions.to_numpy().tolist() == [["a", "DMN", -4, 5, 6], ["b", "Vis", 1.5, 2, 3]]
    np.testing.assert_array_equal(regions.index, [0, 1])


def test_a_frame_indexed_by_label_is_joined_by_label(brain):
    assert list(load_atlas(brain.atlas, TABLE.set_index("index")[::-1]).names) == NAMES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\nb\na\n", "Repeated region names.*'a'"),
        ("11\n12\n11\n", "Repeated region names.*'11'"),
        ("name\n", "names are missing"),
        ("index,name\n1,a\n2,n/a\n", "names are missing"),
        ("index,name\n1,a\n1,b\n", "its own whole number"),
        ("name,Name\na,b\n", "repeats the header 'name'"),
        ("2 L_V1\n1 R_V1\nR_V2\n", "start with a label, but not 'R_V2'"),
        ("colour,size\nred,1\nblue,2\n", "no `name` column"),
    ],
)
def test_a_file_that_names_no_region_clearly_is_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        named_regions(saved(text))

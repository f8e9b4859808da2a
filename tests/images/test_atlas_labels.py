import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from eigendecode import InputError, parcellate
from eigendecode.io.bundle import read_bundle, write_bundle
from eigendecode.maps.atlas import Atlas, load_atlas


def named_values(brain, atlas, regions=None):
    return parcellate(nib.Nifti1Image(brain.steps, brain.affine), atlas, regions).iloc[0].to_dict()


def test_labels_near_integers_are_rounded_and_joined_by_id(brain):
    stored = np.array([1e-9, 0.9999999998, 53999.99998, 300.00001, 7])[brain.labels]
    atlas = brain.volume("odd.nii", stored)
    names = ["L_front", "Background", "R_front", "L_back", "R_back"]
    brain.table("odd.tsv", index=[54000, 0, 7, 1, 300], name=names)
    values = named_values(brain, atlas)
    assert list(values.items()) == [
        ("L_back", 10),
        ("R_front", 40),
        ("R_back", 30),
        ("L_front", 20),
    ]


def test_labels_far_from_integers_are_refused(brain):
    with pytest.raises(InputError, match=r"1\.4.*nearest-neighbour"):
        load_atlas(brain.volume("smooth.nii", brain.labels * 1.4))


def test_regions_outrank_the_table_of_the_same_stem(brain):
    other = brain.table("other.tsv", index=[4, 3, 2, 1], name=["NA", "01", "=1+1", "null"])
    assert named_values(brain, brain.atlas, other) == {"null": 10, "=1+1": 20, "01": 30, "NA": 40}


def test_an_atlas_without_names_uses_its_labels_and_says_so(brain, caplog):
    assert load_atlas(brain.volume("bare.nii", brain.labels * 5)).names == ("5", "10", "15", "20")
    assert "--regions" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffIndex;Name\r\n1;L_back\r\n2;L_front\r\n\r\n3;R_back\r\n4;R_front\r\n",
        "index,label\n1.0,L_back\n2.0,L_front\n3.0,R_back\n4.0,R_front\n9,unused\n",
        "index;name\n1,0;L_back\n2,0;L_front\n3,0;R_back\n4,0;R_front\n",
        "row\tvalue\tname\n0\t1\tL_back\n1\t2\tL_front\n2\t3\tR_back\n3\t4\tR_front\n",
        "index,name,hemisphere\n1,back,left\n2,front,left\n3,back,right\n4,front,right\n",
        "index,name\n1,back\n2,front\n3,back\n4,front\n",
    ],
)
def test_tables_as_people_save_them_give_the_same_names(brain, tmp_path, text):
    (tmp_path / "names.csv").write_text(text, encoding="utf-8", newline="")
    assert list(load_atlas(brain.atlas, tmp_path / "names.csv").names) == brain.names


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"index": [0, 1, 2, 3], "name": list("abcd")}, "no row for the atlas's labels '4'"),
        ({"index": [1, 2, 3, 4, 5], "name": ["Background", *"abcd"]}, "calls them background"),
        ({"index": [1, 2, 3, 4, 4], "name": list("abcde")}, "repeats the labels"),
        ({"index": [1, 2, 3, 4.5], "name": list("abcd")}, "whole-number"),
        ({"index": [1, 2, 3, 4], "name": list("aabc")}, "Repeated region names"),
        ({"index": [1, 2, 3, 4], "colour": list("abcd")}, "no `name` column"),
        ({"name": list("abc")}, "no `index` column"),
        ({"a": [1, 2, 3, 4], "b": [2, 1, 3, 4], "name": list("abcd")}, "no `index` column"),
        ({"index": [3, 4, 1, 2], "name": ["L_a", "L_b", "R_a", "R_b"]}, "Left and right are swap"),
    ],
)
def test_a_table_that_would_misname_regions_is_refused(brain, columns, message):
    with pytest.raises(InputError, match=message):
        load_atlas(brain.atlas, brain.table("bad.tsv", **columns))


@pytest.mark.parametrize("first", [0, 1])
def test_the_maps_of_a_probabilistic_atlas_count_from_zero_or_one(brain, first):
    weights = np.stack([brain.labels == label for label in range(1, 5)], axis=-1) * 0.5
    table = pd.DataFrame({"index": np.arange(4) + first, "name": brain.names})[::-1]
    values = named_values(brain, brain.volume("maps.nii", weights), table)
    assert values == pytest.approx(dict(zip(brain.names, [20, 40, 60, 80], strict=True)))


def test_the_table_has_networks_and_centres(brain):
    table = load_atlas(brain.atlas).table
    assert table.iloc[0].tolist() == [1, "L_back", "a", -3, -4, 0]


def test_painting_joins_by_name(brain):
    pattern = pd.Series({"rh.front": 4, "lh.back": 1, "rh.back": 3, "lh.front": 2})
    image = load_atlas(brain.atlas).paint(pattern)
    assert_allclose(image.get_fdata(), brain.labels)
    assert_allclose(image.affine, brain.affine)
    with pytest.raises(InputError, match="R_front"):
        load_atlas(brain.atlas).paint(pattern[1:])


def test_an_atlas_without_names_never_paints_left_on_the_right(brain):
    bare = load_atlas(brain.volume("bare.nii", brain.labels))
    assert_allclose(bare.paint(pd.Series([1, 2, 3, 4], brain.names)).get_fdata(), brain.labels)
    with pytest.raises(InputError, match="Left and right are swapped"):
        bare.paint(pd.Series([1, 2, 3, 4], np.roll(brain.names, 2)))


@pytest.mark.parametrize("probabilistic", [False, True])
def test_a_stored_atlas_keeps_its_mask_and_values(brain, tmp_path, probabilistic):
    path = brain.volume("maps.nii", brain.noise(3)) if probabilistic else brain.atlas
    atlas = load_atlas(path).masked(brain.volume("mask.nii", 1.0 * (brain.noise() > 0)))
    write_bundle(tmp_path / "stored", atlas.to_bundle(), "atlas")
    stored = Atlas.from_bundle(read_bundle(tmp_path / "stored", "atlas"))
    image = nib.Nifti1Image(brain.noise(), brain.affine)
    assert parcellate(image, stored).equals(parcellate(image, atlas))
    assert not parcellate(image, stored).equals(parcellate(image, path))
    assert stored.table.equals(atlas.table)
    assert (stored.kind, stored.checksum) == (atlas.kind, atlas.checksum)

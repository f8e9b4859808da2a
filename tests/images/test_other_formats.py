"""FreeSurfer's and AFNI's images, and files whose content was never downloaded."""

import gzip
from contextlib import suppress

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from eigendecode import InputError, parcellate
from eigendecode.maps.atlas import load_atlas
from eigendecode.maps.load import load_maps

BRICKS = {"Full_Fstat": 9, "faces#0_Coef": 1, "faces#0_Tstat": 5, "houses#0_Coef": 2}


def bucket(brain, path, bricks=BRICKS):
    """Short integers with a factor for each sub-brick. AFNI's x runs left, and its y back."""
    attributes = {
        "DATASET_RANK": [3, len(bricks)],
        "DATASET_DIMENSIONS": list(brain.labels.shape),
        "BRICK_TYPES": [1] * len(bricks),
        "DELTA": [-2.0, -2.0, 2.0],
        "IJK_TO_DICOM_REAL": (np.diag([-1, -1, 1]) @ brain.affine[:3]).ravel().tolist(),
        "BRICK_FLOAT_FACS": list(map(float, bricks.values())),
        "BRICK_LABS": "~".join(bricks),
        "BYTEORDER_STRING": "LSB_FIRST",
    }
    parts = []
    for name, value in attributes.items():
        kind = {str: "string", int: "integer", float: "float"}[type(value[0])]
        body = f"'{value}~" if kind == "string" else " ".join(map(str, value))
        parts.append(f"type = {kind}-attribute\nname = {name}\ncount = {len(value)}\n{body}")
    path.write_text("\n" + "\n\n".join(parts) + "\n")
    stored = brain.steps.astype("<i2").tobytes("F") * len(bricks)
    path.with_suffix(".BRIK.gz").write_bytes(gzip.compress(stored))
    return path


def annotations(folder, names=("unknown", "back", "front")):
    colours = np.array([[25 + row, 5, 25, 0] for row in range(3)])
    for side in ("lh", "rh"):
        nib.freesurfer.write_annot(folder / f"{side}.x.annot", np.arange(6) // 2, colours, names)
    return folder / "lh.x.annot"


def overlays(brain):
    for side, gain in (("lh", 1), ("rh", 10)):
        values = gain * np.float32([9, 9, 1, 3, 4, 6]).reshape(6, 1, 1)
        path = brain.save(nib.MGHImage(values, np.eye(4)), f"maps/{side}.thickness.mgh")
    return path.parent


def test_mgz_reads_like_nifti_in_any_voxel_order(brain):
    turned = nib.Nifti1Image(brain.steps, brain.affine).as_reoriented([[0, -1], [2, 1], [1, -1]])
    path = brain.save(nib.MGHImage(np.asarray(turned.dataobj), turned.affine), "lh.map.mgz")
    assert_allclose(parcellate(path, brain.atlas), [[10, 20, 30, 40]])


def test_mgh_without_an_orientation_is_refused(brain):
    path = brain.save(nib.MGHImage(brain.steps, brain.affine), "map.mgh")
    path.write_bytes(path.read_bytes()[:28] + bytes(2) + path.read_bytes()[30:])
    with pytest.raises(InputError, match="left and right are unknown"):
        parcellate(path, brain.atlas)


def test_overlays_are_averaged_within_an_annotation(brain, tmp_path):
    values = parcellate(overlays(brain), annotations(tmp_path))
    assert values.iloc[0].to_dict() == {"L_back": 2, "L_front": 5, "R_back": 20, "R_front": 50}


def test_the_first_label_of_an_annotation_counts_unless_it_is_the_background(tmp_path):
    assert load_atlas(annotations(tmp_path, "abc")).names[:3] == ("L_a", "L_b", "L_c")


def test_afni_buckets_give_one_statistic_of_each_contrast_and_person(brain, tmp_path):
    (folder := tmp_path / "afni").mkdir()
    for person in ("s01", "s02"):
        bucket(brain, folder / f"stats.{person}+tlrc.HEAD")
    table = load_maps(folder, atlas=load_atlas(brain.atlas))
    assert table.info[["sub", "contrast"]].sum(axis=1).tolist() == [
        *("s01faces", "s01houses", "s02faces", "s02houses")
    ]
    assert_allclose(table.values["R_back"], [30, 60, 30, 60])
    picked = load_maps(folder, atlas=load_atlas(brain.atlas), where={"stat": ["Tstat"]})
    assert_allclose(picked.values["R_back"], [150, 150])


def test_a_table_never_pools_the_statistics_of_a_bucket(brain, tmp_path):
    pd.DataFrame({"path": [bucket(brain, tmp_path / "a+tlrc.HEAD")]}).to_csv(tmp_path / "m.csv")
    with pytest.raises(InputError, match=r"mix statistics.*`volume` column"):
        load_maps(tmp_path / "m.csv", atlas=load_atlas(brain.atlas))


def test_the_labels_of_a_real_bucket_are_read_from_nifti(real_data):
    atlas = load_atlas(real_data / "atlases/Schaefer200_space-MNI152NLin6_res-2x2x2.nii.gz")
    with pytest.raises(InputError, match="mix statistics: 'Tstat', 'mean'"):
        load_maps(real_data / "images/saccade.I_C.MNI.nii.gz", atlas=atlas)


def test_afnis_original_view_is_a_native_space(brain, tmp_path):
    with pytest.raises(InputError, match="space-orig"):
        load_maps(bucket(brain, tmp_path / "a+orig.HEAD"), atlas=load_atlas(brain.atlas))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["x.mgz", "x.mgh", "x.HEAD", "x.BRIK.gz", "lh.x.annot"])
def test_a_damaged_file_gets_a_message_that_names_it(brain, tmp_path, name):
    for volume in ("x.mgz", "x.mgh"):
        brain.save(nib.MGHImage(brain.labels, brain.affine), volume)
    bucket(brain, tmp_path / "x.HEAD", {"labels": 1})
    annotations(tmp_path)
    load_atlas(path := tmp_path / name)
    clean, random = path.read_bytes(), np.random.default_rng(0)
    for length in (0, 9, len(clean) // 2):
        path.write_bytes(clean[:length])
        with pytest.raises(InputError, match=r"x\..*(cut off|damaged)"):
            load_atlas(path)
    for _ in range(40):  # any error but ours fails the test
        content = bytearray(clean)
        content[random.integers(min(len(clean), 400))] = random.choice([0, 57, 127, 255])
        path.write_bytes(content)
        with suppress(InputError):
            load_atlas(path)


@pytest.mark.parametrize("name", ["map.nii.gz", "names.txt"])
@pytest.mark.parametrize("kind", ["lfs", "link", "unlocked"])
def test_content_that_was_never_downloaded_gets_its_remedy(brain, tmp_path, name, kind):
    path, key = tmp_path / name, "/annex/objects/MD5E-s9--5e.nii.gz"
    if kind == "link":
        path.symlink_to(f".git{key}")
    else:
        path.write_text("version https://git-lfs.github.com/spec/v1\n" if kind == "lfs" else key)
    with pytest.raises(InputError, match="git lfs pull" if kind == "lfs" else "datalad get"):
        load_atlas(*[brain.atlas] * name.endswith("txt"), path)

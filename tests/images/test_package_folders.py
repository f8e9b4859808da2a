"""Folders as SPM, FEAT and people keep them."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from eigendecode import InputError
from eigendecode.io.images.folders import list_images
from eigendecode.maps.atlas import load_atlas
from eigendecode.maps.load import load_maps


@pytest.fixture
def put(brain, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, description="", text=None):
        image = nib.Nifti1Image(brain.steps, brain.affine)
        image.header["descrip"] = description
        if text is None:
            return brain.save(image, name)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        return (tmp_path / name).write_text(text)

    return write


def listed(images, *columns, picked=()):
    return list_images(images, picked)[list(columns)].agg(" ".join, axis=1).tolist()


def test_spm_gives_each_persons_contrasts_by_name_whatever_their_numbers(put):
    for person, names in (("anna", ["faces", "houses"]), ("ben", ["houses", "faces"])):
        for number, name in enumerate(names, 1):
            put(f"spm/{person}/glm/con_000{number}.nii", f"Contrast {number}: {name}")
            put(f"spm/{person}/glm/spmT_000{number}.nii", f"SPM{{T_[9]}} - contrast 1: {name}")
        for other in ("glm/beta_0001", "glm/ResMS", "glm/mask", "anat/T1"):
            put(f"spm/{person}/{other}.nii")
    expected = ["anna faces con", "anna houses con", "ben houses con", "ben faces con"]
    assert listed("spm", "sub", "contrast", "stat") == expected
    assert "ben faces spmT" in listed("spm", "sub", "contrast", "stat", picked=["stat"])


def test_spm_mat_names_what_the_header_does_not(put):
    long = "faces " * 14 + "only"
    put("spm/con_0001.nii", f"Contrast 1: {long}"[:80])
    put("spm/con_0002.nii")
    assert listed("spm/con_0002.nii", "contrast") == ["2"]
    contrasts = np.array([(long,), ("houses",)], [("name", object)])
    regressors = np.array(["Sn(2) faces*bf(1)", "Sn(2) constant"], object)
    savemat("spm/SPM.mat", {"SPM": {"xCon": contrasts, "xX": {"name": regressors}}})
    assert listed("spm", "contrast") == [long, "houses"]
    assert listed([put("spm/beta_0001.nii"), put("spm/beta_0002.nii")], "run", "contrast") == [
        *("2 faces", "2 ")
    ]
    put("spm/SPM.mat", text="MATLAB" * 40)
    with pytest.raises(InputError, match=r"SPM\.mat cannot be read"):
        list_images("spm")


def test_warped_copies_are_never_passed_over(put, brain):
    put("spm/con_0001.nii")
    put("spm/wcon_0001.nii")
    with pytest.raises(InputError, match="mix statistics: 'con', 'wcon'"):
        load_maps("spm", atlas=load_atlas(brain.atlas))


def test_feat_gives_the_copes_in_standard_space(put, brain):
    for run in ("s01/run1", "s01/run2", "s02/run1", "s03/run1"):
        put(f"fsl/{run}.feat/design.con", text="/ContrastName1\tleft hand \n/NumWaves\t2\n")
        put(f"fsl/{run}.feat/reg/example_func2standard.mat", text="1 0 0 9\n" * 4)
        for name in ("stats/cope1", "stats/varcope1", "stats/zstat1", "thresh_zstat1", "mask"):
            put(f"fsl/{run}.feat/{name}.nii.gz")
    with pytest.raises(InputError, match=r"each subject's own.*featregapply"):
        load_maps("fsl", atlas=load_atlas(brain.atlas))
    for run in ("s01/run1", "s01/run2", "s02/run1", "s03/run1"):
        put(f"fsl/{run}.feat/reg_standard/stats/cope1.nii.gz")
    info = load_maps("fsl", atlas=load_atlas(brain.atlas), subject="subject").info
    assert info["path"].str.endswith("reg_standard/stats/cope1.nii.gz").all()
    assert info["subject"].tolist() == ["s01", "s01", "s02", "s03"]
    assert set(info["contrast"]) == {"left hand"}


def test_a_higher_level_of_feat_keeps_the_names_of_the_level_below(put):
    for person in ("anna", "ben"):
        for number, name in enumerate(["faces", "houses"], 1):
            put(f"fsl/{person}.gfeat/cope{number}.feat/stats/cope1.nii.gz")
            put(f"fsl/{person}.gfeat/cope{number}.feat/design.lev", text=f"{name}\n")
    assert listed("fsl", "sub", "contrast") == [
        "anna faces",
        "anna houses",
        "ben faces",
        "ben houses",
    ]


def test_sessions_are_not_taken_for_people(put):
    for folder in ("anna/s1", "anna/s2", "ben/s1", "ben/s2"):
        put(f"spm/{folder}/con_0001.nii")
    assert list(list_images("spm")) == ["path", "contrast", "stat", "folder1", "folder2"]


def test_a_pattern_gives_the_columns(put):
    for name in ("left_hand_sub_01", "foot_sub_01", "foot_sub_1", "readme"):
        put(f"con [1]/{name}.nii")
    found = listed("con [1]/{condition}_sub_{subject}.nii", "condition", "subject")
    assert found == ["foot 01", "foot 1", "left_hand 01"]
    with pytest.raises(InputError, match="in two ways"):
        list_images("con [1]/{condition}_{subject}.nii")
    with pytest.raises(InputError, match="No image fits"):
        list_images("con [1]/{condition}.img")


def test_a_column_that_a_pattern_repeats_must_agree(put):
    for name in ("a/a_x_1", "a/b_x_1", "b/b_y_2"):
        put(f"{name}.nii")
    assert listed("{who}/{who}_{task}_*.nii", "who", "task") == ["a x", "b y"]


@pytest.mark.parametrize(
    ("names", "atlas", "message"),
    [
        (["a_stat-z_statmap", "a_stat-variance_statmap"], "x", "--where stat=z"),
        (["con_0001", "ResMS"], "x", "mix statistics"),
        (["sub-1_space-MNI152NLin6Asym"], "sub-1_space-T1w_dseg", "atlas in space-T1w"),
        (["sub-1_space-Talairach"], "tpl-MNI152NLin6Asym_dseg", "atlas in space-MNI"),
    ],
)
def test_a_table_of_paths_is_held_to_one_kind_too(put, brain, names, atlas, message):
    pd.DataFrame({"path": [put(f"{name}.nii") for name in names]}).to_csv("maps.csv")
    with pytest.raises(InputError, match=message):
        load_maps("maps.csv", atlas=load_atlas(brain.volume(f"{atlas}.nii", brain.labels)))


def test_bold_runs_get_the_missing_step(put, brain):
    put("raw/sub-01_task-x_events.tsv", text="onset\tduration\ttrial_type\n0\t1\tfaces\n")
    for source in ("raw", "raw/sub-01_task-x_events.tsv"):
        with pytest.raises(InputError, match="Fit a first-level model"):
            load_maps(source, columns=["trial_type"])
    run = brain.volume("raw/sub-01_task-x_desc-preproc_bold.nii.gz", brain.noise(5))
    with pytest.raises(InputError, match="Fit a first-level model"):
        load_maps("raw", columns=["trial_type"])
    pd.DataFrame({"path": run, "volume": [1, 3], "label": ["a", "b"]}).to_csv("volumes.csv")
    assert len(load_maps("volumes.csv", columns=["label"]).values) == 2

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from eigendecode import InputError, parcellate
from eigendecode.io.images.folders import list_images
from eigendecode.io.tables import read_tsv
from eigendecode.maps.atlas import load_atlas
from eigendecode.maps.image_table import parcellate_rows
from eigendecode.maps.load import load_maps


@pytest.fixture
def first_level(brain, tmp_path):
    for gain, subject in enumerate(["01", "1"], start=1):
        stem = f"glm/node-run/sub-{subject}/sub-{subject}_task-x"
        brain.volume(f"{stem}_mask.nii.gz", brain.labels)
        for stat in ("z", "variance"):
            name = f"{stem}_contrast-left_hand_stat-{stat}_statmap.nii.gz"
            brain.volume(name, gain * brain.steps if stat == "z" else brain.noise())
    (tmp_path / "glm" / "._sub-01_stat-z_statmap.nii.gz").write_bytes(b"left by macOS")
    return tmp_path / "glm"


def test_entities_become_text_columns(first_level):
    rows = list_images(first_level).drop(columns="path")
    assert rows["sub"].tolist() == ["01", "01", "1", "1"]
    assert rows.iloc[1].to_dict() == {
        "node": "run",
        "sub": "01",
        "task": "x",
        "contrast": "left_hand",
        "stat": "z",
        "suffix": "statmap",
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sub-01_faces_zmap.nii.gz", {"sub": "01", "suffix": "faces_zmap"}),
        ("sub-01_contrast-left_hand.nii", {"sub": "01", "contrast": "left_hand"}),
        ("/data/study-2/sub-01/faces.img", {"sub": "01"}),
    ],
)
def test_underscores_neither_split_a_subject_nor_merge_conditions(name, expected):
    assert list_images([name]).drop(columns="path").to_dict("records") == [expected]


def test_mixed_statistics_are_refused_with_the_way_to_pick(brain, first_level):
    with pytest.raises(InputError, match=r"'variance', 'z'.*--where stat=z"):
        parcellate(first_level, brain.atlas)
    table = load_maps(first_level, atlas=load_atlas(brain.atlas), where={"stat": ["z"]})
    assert_allclose(table.values, [[10, 20, 30, 40], [20, 40, 60, 80]])
    assert_allclose(table.mean_image.arrays["data"], 1.5 * brain.steps)
    assert any("cover 100.0%" in note for note in table.notes)


@pytest.mark.parametrize(
    ("entities", "message"),
    [
        (["space-T1w", "space-fsaverage"], "--where space=fsaverage"),
        (["space-MNI", "run-1"], "--where space=MNI"),
        (["space-T1w_run-1", "space-T1w_run-2"], "each subject's own"),
        (["node-run", "node-subject"], "levels of analysis"),
    ],
)
def test_mixed_or_native_spaces_and_levels_are_refused(brain, entities, message):
    paths = [brain.volume(f"sub-01_{entity}_statmap.nii", brain.steps) for entity in entities]
    with pytest.raises(InputError, match=message):
        load_maps(paths, atlas=load_atlas(brain.atlas))


def test_a_subjects_own_atlas_reads_their_native_images(brain, tmp_path):
    brain.volume("own/sub-01_space-T1w_statmap.nii", brain.steps)
    atlas = brain.volume("sub-01_space-T1w_dseg.nii", brain.labels)
    assert_allclose(parcellate(tmp_path / "own", atlas), [[10, 20, 30, 40]])


def test_the_command_writes_values_and_coverage_that_read_back(
    brain, first_level, tmp_path, cli, monkeypatch
):
    monkeypatch.setattr("eigendecode.maps.image_export._CELLS_WRITTEN", 4)
    brain.steps[1] = np.nan
    brain.volume("glm/node-run/sub-2_run-7_stat-z_statmap.nii", brain.steps)
    out = tmp_path / "maps.tsv"
    code, _, said = cli("parcellate", first_level, "--atlas", brain.atlas, "--out", out)
    assert (code, out.exists()) == (1, False)
    assert "--where stat=z" in said
    code, *_ = cli(
        "parcellate", first_level, "--atlas", brain.atlas, "--where", "stat=z", "--out", out
    )
    assert code == 0
    table = load_maps(out)
    assert list(table.values) == brain.names
    assert table.info["sub"].tolist() == ["01", "1", "2"]
    assert_allclose(table.values["R_front"], [40, 80, 40])
    assert_allclose(read_tsv(tmp_path / "maps_coverage.tsv")["L_back"], [1, 1, 2 / 3], atol=1e-4)


@pytest.mark.parametrize("name", ["atlas.tsv", "atlas.nii.gz"])
def test_the_command_never_overwrites_its_inputs(brain, tmp_path, cli, name):
    before = (tmp_path / name).read_bytes()
    code, *_ = cli("parcellate", brain.atlas, "--atlas", brain.atlas, "--out", tmp_path / name)
    assert code == 1
    assert (tmp_path / name).read_bytes() == before


def test_the_command_replaces_its_own_table_unless_columns_were_added(brain, tmp_path, cli):
    arguments = "parcellate", brain.atlas, "--atlas", brain.atlas, "--out", tmp_path / "m.tsv"
    assert cli(*arguments)[0] == cli(*arguments)[0] == 0
    labelled = (tmp_path / "m.tsv").read_text().replace("\n", "\tlabel\n")
    (tmp_path / "m.tsv").write_text(labelled)
    assert (cli(*arguments)[0], (tmp_path / "m.tsv").read_text()) == (1, labelled)


def test_the_command_imports_no_heavy_library(brain, tmp_path):
    script = (
        "import sys; from eigendecode.cli import main; main(sys.argv[1:]);"
        "print({'nilearn', 'sklearn', 'torch', 'scipy.sparse'} & set(sys.modules))"
    )
    arguments = ["parcellate", brain.atlas, "--atlas", brain.atlas, "--out", tmp_path / "m.tsv"]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert done.stdout.strip() == "set()", done.stderr


def test_rows_of_a_series_expand_or_pick_their_volume(brain):
    atlas = load_atlas(brain.atlas)
    path = str(brain.volume("series.nii", brain.steps[..., None] * [1, 2, 3]))
    whole = parcellate_rows(pd.DataFrame({"file": [path], "label": "a"}), "file", atlas)
    assert whole.info[["label", "volume"]].to_numpy().tolist() == [["a", v] for v in "012"]
    rows = pd.DataFrame({"file": path, "label": ["a", "b"]})
    picked = parcellate_rows(rows.assign(volume=["2", "0"]), "file", atlas)
    assert picked.values["L_back"].tolist() == [30, 10]
    with pytest.raises(InputError, match="Add a `volume` column"):
        parcellate_rows(rows, "file", atlas)
    with pytest.raises(InputError, match="no volume '3'"):
        parcellate_rows(rows.assign(volume=["1", "3"]), "file", atlas)


def test_the_two_files_of_a_gifti_pair_are_one_row(brain, tmp_path):
    for side, value in (("L", 1), ("R", 2)):
        atlas = brain.surface(f"hemi-{side}_dseg.label.gii", np.ones(3), names={1: "a"})
        for subject in (1, 2):
            name = f"maps/sub-{subject}_hemi-{side}_statmap.func.gii"
            brain.surface(name, np.full(3, subject * value))
    rows, atlas = list_images(tmp_path / "maps"), load_atlas(atlas)
    table = parcellate_rows(rows, "path", atlas)
    assert table.values.to_dict("list") == {"L_a": [1, 2], "R_a": [2, 4]}
    assert table.info["sub"].tolist() == ["1", "2"]
    assert "hemi" not in table.info
    with pytest.raises(InputError, match="differ in 'label'"):
        parcellate_rows(rows.assign(label=list("abcc")), "path", atlas)

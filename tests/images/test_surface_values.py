import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel import cifti2
from numpy.testing import assert_allclose

from eigendecode import InputError, parcellate
from eigendecode.io.images import cifti
from eigendecode.maps.atlas import load_atlas

LABELS = np.array([0, 1, 1, 2, 2, 2])
LEFT, RIGHT = np.array([9.0, 1, 3, 4, 5, 6]), np.array([9.0, 10, 30, 40, 50, 60])
EXPECTED = {"L_a": 2, "L_b": 5, "R_a": 20, "R_b": 50}


@pytest.fixture
def atlases(brain):
    """One parcellation as a GIFTI pair numbered alike, and as two CIFTIs numbered oppositely."""
    names = {0: "???", 1: "a", 2: "b"}
    brain.surface("atlas.R.label.gii", LABELS, "CortexRight", names)
    both, shifted = brain.cortex("left") + brain.cortex("right"), LABELS + 2 * (LABELS > 0)
    return [
        brain.surface("atlas.L.label.gii", LABELS, "CortexLeft", names),
        brain.cifti("lr.dlabel.nii", np.r_[LABELS, shifted], both, dict(enumerate(EXPECTED, 1))),
        brain.cifti(
            "rl.dlabel.nii",
            np.r_[shifted, LABELS],
            both,
            {1: "R_a", 2: "R_b", 3: "L_a", 4: "L_b"},
        ),
    ]


def test_hemispheres_join_by_name_in_every_format_and_order(brain, atlases):
    left = brain.surface("x_hemi-L.func.gii", LEFT)
    right = brain.surface("x_hemi-R.func.gii", RIGHT)
    right_first = brain.cortex("right") + brain.cortex("left", range(1, 6))
    dense = brain.cifti("x.dscalar.nii", np.r_[RIGHT, LEFT[1:]], right_first)
    by_metadata = (
        brain.surface("one.func.gii", RIGHT, "CortexRight"),
        brain.surface("two.func.gii", LEFT, "CortexLeft"),
    )
    parcels = cifti2.ParcelsAxis.from_brain_models(
        [
            (f"{area}_{side[0]}", brain.cortex(side, vertices))
            for area, vertices in (("b", [3, 4, 5]), ("a", [1, 2]))
            for side in ("right", "left")
        ]
    )
    parcellated = brain.cifti("x.pscalar.nii", [50, 5, 20, 2], parcels)
    forms = [[right, left], dense, nib.load(dense), by_metadata, [by_metadata], parcellated]
    for images in forms:
        for atlas in atlases:
            assert parcellate(images, atlas).to_dict("records") == [EXPECTED]
        assert parcellate(images, parcellated).to_numpy().tolist() == [[50, 5, 20, 2]]


def test_a_table_numbered_oppositely_joins_by_the_names_in_the_file(brain, atlases):
    table = pd.DataFrame({"index": [1, 2, 3, 4], "name": list(EXPECTED), "network": list("wxyz")})
    for atlas in atlases:
        joined = load_atlas(atlas, table).table.set_index("name")["network"]
        assert joined.to_dict() == dict(zip(EXPECTED, "wxyz", strict=True))
    with pytest.raises(InputError, match="Left and right are swapped"):
        load_atlas(atlases[2], table.assign(name=["L_c", "L_d", "R_c", "R_d"]))


@pytest.mark.parametrize(
    ("names", "structures", "message"),
    [
        (("a.gii", "b.gii"), (None, None), "names no hemisphere"),
        (("a_contrast-left.gii", "a_contrast-right.gii"), (None, None), "names no hemisphere"),
        (("lh.a.gii", "rh.a.gii"), ("CortexRight", "CortexLeft"), "both left and right"),
        (("lh.a.gii", "lh.b.gii"), (None, None), "repeat a hemisphere"),
        (("lh.a.gii",), (None,), "lacks the atlas's surface cortex_right"),
    ],
)
def test_a_hemisphere_is_never_guessed(brain, atlases, names, structures, message):
    files = tuple(brain.surface(n, LEFT, s) for n, s in zip(names, structures, strict=True))
    with pytest.raises(InputError, match=message):
        parcellate(files, atlases[0])


def test_conditions_called_left_and_right_are_not_hemispheres(brain, atlases):
    files = [
        brain.surface(f"contrast-{hand}_hemi-{side}.func.gii", gain * values)
        for side, values in (("R", RIGHT), ("L", LEFT))
        for hand, gain in (("left", 1), ("right", 2))
    ]
    assert parcellate(files, atlases[0])["L_a"].tolist() == [2, 4]


def test_cifti_with_zero_voxel_sizes_is_read(brain, atlases):
    both = brain.cortex("left") + brain.cortex("right")
    path = brain.cifti("x.dscalar.nii", np.r_[LEFT, RIGHT], both)
    for file in (path, atlases[1]):
        content = file.read_bytes()
        header = nib.Nifti2Header(content[:540], check=False)
        header["pixdim"] = 0
        file.write_bytes(header.binaryblock + content[540:])
    assert parcellate(path, atlases[1]).to_dict("records") == [EXPECTED]


def test_a_cifti_series_read_in_several_passes_keeps_its_order(brain, atlases, monkeypatch):
    monkeypatch.setattr(cifti, "_VALUES_HELD", 36)
    monkeypatch.setattr(cifti, "_VALUES_READ", 35)
    gains = np.arange(1, 8)[:, None]
    both = brain.cortex("left") + brain.cortex("right")
    path = brain.cifti("x.dtseries.nii", gains * np.r_[LEFT, RIGHT], both)
    assert_allclose(parcellate(path, atlases[1]), gains * list(EXPECTED.values()))


def test_cifti_voxels_join_by_position_in_the_brain(brain):
    def thalamus(voxels, affine):
        return cifti2.BrainModelAxis(
            "thalamus_left", voxels, affine=affine, volume_shape=brain.labels.shape
        )

    cortex = brain.cortex("left")
    columns = cortex + thalamus([[1, 2, 3], [2, 2, 3]], brain.affine)
    atlas = brain.cifti("a.dlabel.nii", np.r_[LABELS, 3, 4], columns, dict(enumerate("abcd", 1)))
    flipped = nib.Nifti1Image(brain.steps, brain.affine).slicer[::-1].affine
    columns = thalamus([[5, 2, 3], [6, 2, 3]], flipped) + cortex
    values = parcellate(brain.cifti("x.dscalar.nii", np.r_[8, 7, LEFT], columns), atlas)
    assert values.to_dict("records") == [{"a": 2, "b": 5, "c": 7, "d": 8}]
    assert_allclose(parcellate(load_atlas(atlas).paint(values), atlas), values)


def test_a_surface_mask_leaves_vertices_out(brain, atlases):
    both = brain.cortex("left") + brain.cortex("right")
    mask = brain.cifti("mask.dscalar.nii", np.arange(12) != 1, both)
    values = parcellate(
        brain.cifti("x.dscalar.nii", np.r_[LEFT, RIGHT], both), atlases[0], mask=mask
    )
    assert values.to_dict("records") == [EXPECTED | {"L_a": 3}]


def test_a_left_pattern_is_painted_on_the_left(atlases):
    pattern = pd.Series({"b_R": 0, "a_L": 7, "a_R": 0, "b_L": 0})
    for atlas in map(load_atlas, atlases):
        sides = atlas.paint_hemispheres(pattern)
        assert_allclose(sides["left"], [np.nan, 7, 7, 0, 0, 0])
        assert np.nansum(sides["right"]) == 0
        image = atlas.paint(pattern)
        painted = image.header.get_axis(1)[image.get_fdata()[0] == 7]
        assert set(painted.name) == {"CIFTI_STRUCTURE_CORTEX_LEFT"}
        assert list(painted.vertex) == [1, 2]


def test_gifti_with_its_values_in_another_file_is_refused(brain, atlases):
    path = brain.surface("lh.x.func.gii", LEFT)
    LEFT.astype(np.float32).tofile(path.with_name("x.dat"))
    text = path.read_text().replace("GZipBase64Binary", "ExternalFileBinary")
    path.write_text(text.replace('ExternalFileName=""', 'ExternalFileName="x.dat"'))
    with pytest.raises(InputError, match="another file"):
        parcellate(path, atlases[0])


def test_other_meshes_and_volumes_are_refused(brain, atlases):
    finer = brain.cortex("left", count=7) + brain.cortex("right", count=7)
    dense = brain.cifti("x.dscalar.nii", np.r_[LEFT, RIGHT], finer)
    for image, atlas, message in [
        (dense, atlases[1], "same mesh"),
        (dense, brain.atlas, "Use a CIFTI or GIFTI atlas"),
        (brain.atlas, atlases[1], "Use a NIfTI atlas"),
    ]:
        with pytest.raises(InputError, match=message):
            parcellate(image, atlas)

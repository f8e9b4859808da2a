import nibabel as nib
import numpy as np
import pytest
from numpy.testing import assert_allclose

from eigendecode import InputError, parcellate
from eigendecode.maps.atlas import load_atlas
from eigendecode.regions import match_regions

LEFT_FIRST = "atlases/HCP-MMP1_onMNI152_2mm_Glasser360.nii.gz"
SCHAEFER = "atlases/Schaefer200_space-MNI152NLin6_res-2x2x2.nii.gz"


def one(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


@pytest.fixture(scope="module")
def glasser(real_data):
    names = real_data / "atlases/glasser360_regions.tsv"
    return load_atlas(real_data / "published/Glasser_masker.nii.gz", names)


def test_both_glasser_volumes_have_their_360_labels(real_data, glasser):
    assert glasser.table["index"].iloc[[0, 179, 180, 359]].tolist() == [1, 180, 300, 54000]
    assert_allclose(glasser.regions.centroids, glasser.table[["x", "y", "z"]], atol=0.01)
    assert load_atlas(real_data / LEFT_FIRST).table["index"].tolist() == list(range(1, 361))


def test_right_first_names_on_the_left_first_volume_are_refused(real_data, glasser):
    with pytest.raises(InputError, match="Left and right are swapped"):
        load_atlas(real_data / LEFT_FIRST, glasser.table.assign(index=range(1, 361)))


def test_the_two_glasser_volumes_agree_and_find_the_lips(real_data, glasser):
    image = real_data / "images/motor_lips.nii.gz"
    table = glasser.table.assign(index=np.roll(np.arange(1, 361), 180))
    fine, coarse = parcellate(image, glasser), parcellate(image, real_data / LEFT_FIRST, table)
    assert fine.iloc[0].corr(coarse.iloc[0]) > 0.9
    assert (fine[["L_4", "R_4", "L_3b", "R_3b"]] > fine.iloc[0].median()).all(axis=None)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", ["beta_0001.nii.gz", "con_00810001.img", "motor_lips.nii.gz", "saccade.I_C.MNI.nii.gz"]
)
def test_volumes_give_the_mean_of_their_measured_voxels(real_data, name):
    from nilearn.image import resample_img

    image = nib.load(real_data / "images" / name)
    labels = resample_img(
        real_data / SCHAEFER, image.affine, image.shape[:3], "nearest"
    ).get_fdata()
    data = image.get_fdata().reshape(*labels.shape, -1)
    data[data == 0] = np.nan
    expected = np.array([np.nanmean(data[labels == label], axis=0) for label in range(1, 201)])
    names = one(real_data, "atlases/atlas-Schaefer*.tsv")
    values = parcellate(
        real_data / "images" / name, real_data / SCHAEFER, names, None, "radiological"
    )
    assert values.columns[0] == "LH_Vis_1"
    assert_allclose(values, expected.T, atol=1e-5)


def test_one_slice_is_refused(real_data):
    with pytest.raises(InputError, match="covers only"):
        parcellate(real_data / "images/haxby_run1_one_slice.nii.gz", real_data / SCHAEFER)


@pytest.mark.parametrize("pattern", ["S1200.sulc*", "Conte69.Myelin*.dscalar.nii"])
def test_three_glasser_surface_atlases_agree_by_name(real_data, pattern):
    image = one(real_data / "images", pattern)
    atlases = ["*Parcellation210*", "*Validation210*", "Glasser_2016.32k.L.label.gii"]
    first, *others = (parcellate(image, one(real_data / "atlases", a)).iloc[0] for a in atlases)
    for other in others:
        order = match_regions(other.index, first.index, have_from="one", want_from="the other")
        same, mirrored = other.to_numpy()[order], other.to_numpy()[np.roll(order, 180)]
        assert np.abs(first - same).mean() < 0.5 * np.abs(first - mirrored).mean()
    assert_allclose(others[1][first.index], first)


def test_dense_data_matches_the_file_that_workbench_parcellated(real_data):
    images = real_data / "images"
    atlas = load_atlas(one(images, "*VGD11b*"))
    dense, theirs = (parcellate(one(images, f"Conte69.M*.{k}.nii"), atlas) for k in ("ds*", "pt*"))
    assert "MEDIAL.WALL" not in dense
    assert_allclose(dense, theirs, atol=1e-5)


def test_a_mesh_is_no_atlas(real_data):
    with pytest.raises(InputError, match="holds a mesh"):
        load_atlas(one(real_data, "atlases/S1200.L.*.surf.gii"))


def test_the_difumo_table_names_64_maps(real_data, brain):
    names = real_data / "atlases/atlas-DiFuMo_scale-64_dseg.tsv"
    atlas = load_atlas(brain.volume("simulated.nii", brain.noise(64)), names)
    assert (atlas.kind, atlas.names[1]) == ("probabilistic", "Fusiform gyrus")

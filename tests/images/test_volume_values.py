import nibabel as nib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from eigendecode import InputError, parcellate
from eigendecode.maps.atlas import load_atlas
from eigendecode.maps.parcellation import measure

STEPS = [[10, 20, 30, 40]]


def blobs(brain):
    grid = np.indices(brain.labels.shape).transpose(1, 2, 3, 0)
    centres = [(2, 2, 2), (2, 7, 3), (5, 2, 3), (5, 7, 2)]
    weights = np.stack([np.exp(-((grid - c) ** 2).sum(-1) / 6) for c in centres], axis=-1)
    return np.where(weights > 0.05, weights, 0).astype(np.float32)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("kind", ["labels", "sparse maps", "dense maps"])
def test_values_match_nilearn(brain, kind, masked):
    from nilearn.maskers import NiftiLabelsMasker, NiftiMapsMasker

    series = brain.volume("series.nii.gz", brain.noise(5))
    mask = brain.volume("mask.nii", (brain.noise() > 0).astype(np.uint8)) if masked else None
    atlas, masker = brain.atlas, NiftiLabelsMasker
    if kind != "labels":
        weights = blobs(brain) if kind == "sparse maps" else brain.noise(4)
        if kind == "sparse maps":
            weights[weights < 0.5] = 0
        atlas, masker = brain.volume("maps.nii.gz", weights), NiftiMapsMasker
    expected = masker(atlas, mask_img=mask, standardize=None).fit_transform(series)
    assert_allclose(parcellate(series, atlas, mask=mask), expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore")
def test_labels_on_an_oblique_grid_match_nilearn(brain):
    from nilearn.maskers import NiftiLabelsMasker

    turn = nib.eulerangles.euler2mat(0.2, 0.1, -0.15) * 1.3
    data = np.random.default_rng(1).normal(size=(18, 20, 16, 1))
    image = brain.volume("oblique.nii", data, nib.affines.from_matvec(turn, [-8, -14, -8]))
    expected = NiftiLabelsMasker(brain.atlas, standardize=None).fit_transform(image)
    assert_allclose(parcellate(image, brain.atlas), expected, atol=1e-5)


@pytest.mark.parametrize("hole", [0, np.nan, np.inf])
def test_unmeasured_voxels_are_left_out_and_counted(brain, hole):
    data = brain.steps.copy()
    data[1] = hole
    result = measure([(brain.volume("map.nii", data),)], load_atlas(brain.atlas))
    assert_allclose(result.values, STEPS)
    assert_allclose(result.coverage, [[2 / 3, 2 / 3, 1, 1]])
    assert_allclose(result.maps["coverage"], 5 / 6)


def test_a_probabilistic_atlas_is_fitted_to_the_measured_voxels(brain):
    weights = blobs(brain)
    whole = weights @ np.array([1, -2, 3, 4], np.float32)
    holed, cut = whole.copy(), whole.copy()
    holed[:, :, 2] = np.nan
    cut[weights[..., 0] > 0] = 0
    series = brain.volume("series.nii", np.stack([whole, holed, cut, whole], axis=-1))
    values = parcellate(series, brain.volume("maps.nii", weights)).to_numpy()
    assert_allclose(values[[0, 1, 3]], [[1, -2, 3, 4]] * 3, atol=1e-5)
    assert_allclose(values[2], [np.nan, -2, 3, 4], atol=1e-4)


def test_the_background_of_scaled_integers_is_not_averaged_in(brain):
    data = brain.steps.copy()
    data[1], data[0, 0, 0] = 0, -13.7
    image = nib.Nifti1Image(data, brain.affine, dtype=np.int16)
    path = brain.save(image, "scaled.nii")
    assert nib.load(path).get_fdata()[1, 2, 2] != 0
    assert_allclose(parcellate(path, brain.atlas), STEPS, atol=1e-2)
    assert_allclose(parcellate(nib.load(path), brain.atlas), STEPS, atol=1e-2)


def test_a_region_outside_the_field_of_view_is_missing_and_columns_stay(brain, caplog):
    brain.labels[1:4, 3:5], brain.labels[4:7, 1:5] = 2 * (brain.labels[1:4, 3:5] > 0), 0
    brain.labels[4:7, 3:5, 1:5] = 3
    atlas = brain.volume("atlas.nii.gz", brain.labels)
    image = nib.Nifti1Image(10.0 * brain.labels, brain.affine).slicer[:, 3:]
    values = parcellate(image, atlas)
    assert list(values) == brain.names
    assert_allclose(values, [[np.nan, 20, 30, 40]])
    assert "'L_back'" in caplog.text


def test_a_map_that_misses_most_of_the_atlas_is_refused_unless_masked(brain):
    slab = nib.Nifti1Image(brain.steps, brain.affine).slicer[:, :, 2:3]
    with pytest.raises(InputError, match=r"covers only 25%.*--mask"):
        parcellate(slab, brain.atlas)
    mask = nib.Nifti1Image(np.ones(slab.shape), slab.affine)
    assert_allclose(parcellate(slab, brain.atlas, mask=mask), STEPS)


def test_each_image_is_read_on_its_own_grid(brain):
    plain = nib.Nifti1Image(brain.steps, brain.affine)
    fine = brain.steps.repeat(2, 0).repeat(2, 1).repeat(2, 2)
    grids = [
        plain,
        plain.slicer[::-1],
        plain.as_reoriented([[2, -1], [0, 1], [1, -1]]),
        plain.slicer[::2, ::2, ::2],
        nib.Nifti1Image(fine, nib.affines.from_matvec(np.eye(3), [-7.5, -9.5, -5.5])),
        nib.Nifti2Image(brain.steps, brain.affine, nib.Nifti2Header(endianness=">")),
    ]
    paths = [brain.save(image, f"{number}.nii.gz") for number, image in enumerate(grids)]
    assert_allclose(parcellate(paths + grids, brain.atlas), STEPS * 12)


@pytest.mark.parametrize("extra", [(3,), (1, 3), (3, 1)])
def test_a_row_per_volume_on_the_fourth_or_fifth_axis(brain, extra):
    data = brain.noise(3)
    path = brain.volume("series.nii.gz", data.reshape(*data.shape[:3], *extra))
    expected = [brain.means(data[..., volume]) for volume in range(3)]
    assert_allclose(parcellate([path, nib.load(path)], brain.atlas), expected * 2)


def analyze(brain):
    """An Analyze pair without a .mat, on whose first voxels SPM's default puts the right."""
    image = nib.Spm2AnalyzeImage(brain.steps, None)
    image.header.set_zooms((2, 2, 2))
    return brain.save(image, "con.img")


def test_analyze_without_a_mat_file_needs_the_users_word(brain, caplog):
    path = analyze(brain)
    both = [path.with_suffix(".hdr"), path]
    for images in (both, nib.load(path)):
        with pytest.raises(InputError, match=r"left and right are unknown.*--analyze radiological"):
            parcellate(images, brain.atlas)
        assert_allclose(parcellate(images, brain.atlas, analyze="radiological"), [[30, 40, 10, 20]])
        assert_allclose(parcellate(images, brain.atlas, analyze="neurological"), STEPS)
    assert "'con.img': left and right were taken to be neurological" in caplog.text
    with pytest.raises(InputError, match="not 'left'"):
        parcellate(path, brain.atlas, analyze="left")


def test_analyze_takes_left_and_right_from_a_mat_file_whatever_the_user_says(brain, caplog):
    path = analyze(brain)
    from_one = nib.affines.from_matvec(np.eye(3), [-1, -1, -1])
    savemat(path.with_suffix(".mat"), {"mat": brain.affine @ from_one})
    for said in (None, "radiological"):
        assert_allclose(parcellate(path, brain.atlas, analyze=said), STEPS)
    assert not caplog.text


def test_two_file_nifti_needs_no_convention(brain, caplog):
    path = brain.save(nib.Nifti1Pair(brain.steps, brain.affine), "beta.img")
    assert_allclose(parcellate(path, brain.atlas), STEPS)
    assert not caplog.text


def test_nifti_with_unknown_or_contradictory_sides_is_refused(brain):
    with pytest.raises(InputError, match="left and right are unknown"):
        parcellate(brain.volume("none.nii", brain.steps, None), brain.atlas)
    image = nib.Nifti1Image(brain.steps, brain.affine)
    image.header.set_qform(np.diag([-1, 1, 1, 1]) @ brain.affine, 1)
    with pytest.raises(InputError, match="disagree on left and right"):
        parcellate(brain.save(image, "both.nii"), brain.atlas)


def test_a_mask_applies_from_its_own_grid_and_must_be_binary(brain):
    data, keep = brain.noise(), np.ones(brain.labels.shape)
    keep[1] = 0
    image = brain.volume("map.nii", data)
    mask = nib.Nifti1Image(keep, brain.affine).slicer[::-1]
    brain.labels[1] = 0
    assert_allclose(parcellate(image, brain.atlas, mask=mask), [brain.means(data)])
    with pytest.raises(InputError, match="Threshold it"):
        parcellate(image, brain.atlas, mask=image)
    with pytest.raises(InputError, match="misses the whole atlas"):
        parcellate(image, brain.atlas, mask=brain.volume("empty.nii", 0 * keep))


def test_the_transformer_names_its_output_and_inverts(brain):
    from sklearn.base import clone
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline

    from eigendecode import Parcellator

    signs = [1, -1] * 4
    paths = [brain.volume(f"{n}.nii", sign * brain.steps) for n, sign in enumerate(signs)]
    pipeline = make_pipeline(Parcellator(brain.atlas), LogisticRegression())
    assert cross_val_score(pipeline, np.array(paths), signs, cv=2).min() == 1
    fitted = clone(Parcellator(brain.atlas)).fit()
    values = fitted.transform(paths)
    assert list(values) == list(fitted.get_feature_names_out()) == brain.names
    assert (fitted.coverage(paths) == 1).all(axis=None)
    for same in (values, values.to_numpy(), values.iloc[:, ::-1]):
        assert_allclose(fitted.transform(fitted.inverse_transform(same)), values)

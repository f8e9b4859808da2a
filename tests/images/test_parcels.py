"""Images with no atlas."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.datasets import load_fsaverage, load_mni152_brain_mask
from numpy.testing import assert_allclose
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from eigendecode import InputError, Results, decode, parcellate
from eigendecode.io.bundle import Bundle
from eigendecode.io.tables import read_tsv
from eigendecode.maps.atlas import parcels

AFFINE = nib.affines.from_matvec(4.0 * np.eye(3), [-38, -38, -38])
PLACES = nib.affines.apply_affine(AFFINE, np.indices((20, 20, 20)).transpose(1, 2, 3, 0))
BALL, SPOT = (np.linalg.norm(PLACES - at, axis=-1) < mm for at, mm in ((0, 36), ([-20, 8, 4], 9)))
QUICK = {"model": "linear", "keep": "all", "folds": 3, "rivals": False, "permutations": 39}


@pytest.fixture(autouse=True)
def few(monkeypatch):
    monkeypatch.setattr(parcels, "N_PARCELS", 40)
    monkeypatch.setattr(parcels, "MOST_SINGLE", 60)


def volumes(count=24):
    """Every second map is higher in one spot on the left."""
    noise = np.random.default_rng(0).normal(size=(count, *BALL.shape))
    return [
        nib.Nifti1Image(np.float32(BALL * (own + 2 * SPOT * (row % 2))), AFFINE)
        for row, own in enumerate(noise)
    ]


def made(images, mask=None, mesh=None):
    return parcels.make_parcels([(image,) for image in images], mask, mesh)


def test_the_command_finds_the_spot_and_its_model_reads_new_images(tmp_path, cli):
    for row, image in enumerate(images := volumes()):
        image.to_filename(tmp_path / f"{'ab'[row % 2]}_sub_{row // 2}.nii")
    pattern, out = tmp_path / "{condition}_sub_{subject}.nii", tmp_path / "out"
    options = "--label condition --subject subject --model linear --keep all --folds 3 --jobs 1"
    code, _, said = cli("decode", pattern, *options.split(), "--out", out)
    assert code == 0, said
    results = Results(out)
    assert results.score > 0.9 and results.final().graph == "geometry"
    peak = read_tsv(out / "patterns/peaks.tsv").iloc[0]
    assert np.linalg.norm(peak[list("xyz")].to_numpy(float) - [-20, 8, 4]) < 12
    assert "divided into 40 compact parcels" in (out / "report.html").read_text()
    assert "already stored" in cli("run", out / "study.toml")[2]

    turned = images[1].as_reoriented([[0, -1], [1, 1], [2, 1]])
    turned.to_filename(tmp_path / "new.nii")
    header, row = (
        line.split("\t") for line in cli("predict", out, tmp_path / "new.nii")[1].splitlines()
    )
    assert row[header.index("predicted")] == "b"


def test_the_call_takes_nibabel_images_and_a_small_mask_keeps_its_voxels():
    rows, mask = np.arange(24), nib.Nifti1Image(SPOT.astype(np.uint8), AFFINE)
    results = decode(images := volumes(), rows % 2, subjects=rows // 2, mask=mask, **QUICK)
    assert results.score > 0.9 and results.facts().regions == SPOT.sum()
    (weights,) = results.model.weight_images()
    values = parcellate(images[0], results.atlas("maps"))
    assert_allclose(
        np.sum(weights.dataobj * images[0].dataobj), results.model.expression(values).item(), 1e-4
    )
    with pytest.raises(InputError, match="regions of its own"):
        decode(images, rows % 2, subjects=rows // 2, graph=np.ones((40, 40)))


def test_parcels_are_compact_keep_to_one_side_and_ignore_values_and_order():
    atlas = made(images := volumes(3))
    labels = atlas.paint(pd.Series(np.arange(1, 41), atlas.names)).get_fdata()
    assert ((labels > 0) == BALL).all()
    for label, centre in enumerate(atlas.table[list("xyz")].to_numpy(), 1):
        own = PLACES[labels == label]
        assert np.linalg.norm(own - centre, axis=1).max() < 18
        assert (np.sign(own[:, 0]) == (-1 if atlas.names[label - 1][0] == "L" else 1)).all()
    assert made(volumes(7)[::-1]).checksum == atlas.checksum
    assert made([*images, images[0].slicer[1:, :, 1:]]).checksum == atlas.checksum


def test_voxels_that_one_class_lacks_are_left_out():
    images = volumes(8)
    for image in images[::2]:
        image.dataobj[SPOT] = np.nan
    assert len(made(images).regions.points) == (BALL & ~SPOT).sum()


def test_maps_that_were_never_masked_keep_to_the_brain():
    mask = load_mni152_brain_mask(resolution=6)
    whole = np.ones(mask.shape)
    share = len(made([nib.Nifti1Image(whole, mask.affine)]).regions.points) / mask.get_fdata().sum()
    assert share == pytest.approx(1, abs=0.05)
    elsewhere = made([nib.Nifti1Image(whole, np.diag([6, 6, 6, 1]))])
    assert len(elsewhere.regions.points) == whole.size and "not in MNI space" in elsewhere.notes[0]


def test_maps_that_share_no_brain_are_refused():
    tilt = nib.affines.from_matvec(nib.eulerangles.euler2mat(0.1))
    with pytest.raises(InputError, match="tilted"):
        made([*volumes(2), nib.Nifti1Image(1.0 * BALL, tilt @ AFFINE)])
    with pytest.raises(InputError, match="unthresholded"):
        made([nib.Nifti1Image(1.0 * own, AFFINE) for own in (SPOT, BALL & ~SPOT)])


def test_surface_parcels_are_whole_pieces_of_the_mesh(brain):
    halves = load_fsaverage()["pial"].parts
    arrays = {f"{side}_points": own.coordinates for side, own in halves.items()}
    mesh = Bundle(arrays | {f"{side}_faces": own.faces for side, own in halves.items()})
    pair = tuple(brain.surface(f"{side}.x.func.gii", np.ones(10242)) for side in ("lh", "rh"))
    with pytest.raises(InputError, match="--mesh"):
        parcels.make_parcels([pair], None, None)
    atlas = parcels.make_parcels([pair], None, mesh)
    left = atlas.paint_hemispheres(pd.Series(np.arange(40), atlas.names))["left"]
    starts, ends = halves["left"].faces.ravel(), np.roll(halves["left"].faces, 1, 1).ravel()
    same = left[starts] == left[ends]
    links = coo_array((same[same], (starts[same], ends[same])), (10242, 10242))
    assert connected_components(links)[0] == len(set(left)) == 20
    assert list(atlas.regions.sides) == [name[0] for name in atlas.names]


def test_haxbys_slice_keeps_single_voxels(real_data, monkeypatch):
    monkeypatch.undo()
    assert (
        made([real_data / "images/haxby_run1_one_slice.nii.gz"]).regions.sizes.tolist() == [1] * 530
    )

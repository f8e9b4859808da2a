import nibabel
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from nibabel.affines import apply_affine
from nibabel.gifti import GiftiDataArray, GiftiImage, GiftiLabel, GiftiMetaData
from scipy.spatial import ConvexHull

from eigendecode import Results, decode
from eigendecode.analysis.joining import positions_of
from eigendecode.datasets.toy_brain import toy_labels, toy_regions
from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph
from eigendecode.maps.atlas import load_atlas
from eigendecode.maps.atlas.mesh import load_mesh
from eigendecode.report.brain.anatomy import Anatomy
from eigendecode.report.page.cards import network_shares

REGIONS = toy_regions(32)
TABLE = REGIONS.reset_index().assign(index=np.arange(1, 33))


def red_pixels(anatomy, values):
    """Where the drawn picture is strongly red: (across, up), from 0 to 1 within the axes."""
    figure = Figure(figsize=(5, 4 * anatomy.view.aspect))
    anatomy.draw(figure.add_axes((0, 0, 0.8, 1)), values)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :400].astype(int)
    up, across = np.nonzero(pixels[..., 0] - pixels[..., 2] > 40)
    assert len(up) > 20
    return across / 400, up / len(pixels)


def planted(region, names):
    return pd.Series([float(name == region) for name in names], names)


def volume_atlas(storage):
    labels, affine = toy_labels(REGIONS)
    image = nibabel.Nifti1Image(labels, affine)
    if storage == "probabilistic":
        layers = (labels[..., None] == np.arange(1, 33)).astype(np.float32) * 0.7
        return load_atlas(nibabel.Nifti1Image(layers, affine), TABLE)
    turn = {"RAS": [[0, 1], [1, 1], [2, 1]], "LAS": [[0, -1], [1, 1], [2, 1]]}
    return load_atlas(
        image.as_reoriented(turn.get(storage, [[2, -1], [0, -1], [1, 1]])), TABLE[::-1]
    )


@pytest.mark.parametrize("storage", ["RAS", "LAS", "permuted", "probabilistic"])
def test_a_left_pattern_is_drawn_and_exported_on_the_left(storage):
    names = [f"lh.{name[2:]}" if name[0] == "L" else f"{name[2:]}_R" for name in REGIONS.index][
        ::-1
    ]
    anatomy = Anatomy(pd.DataFrame(index=names), volume_atlas(storage))
    values = planted("lh.Occipital1", names).sample(frac=1, random_state=0)

    across, up = red_pixels(anatomy, values)
    assert across.max() < 0.505
    from_the_side = across < 0.36
    assert across[from_the_side].min() > 0.2  # the nose points left
    assert up[~from_the_side].max() < 0.5  # and from above, up

    ((image,),) = anatomy.paint([values])
    x, y, _ = apply_affine(image.affine, np.argwhere(image.get_fdata())).T
    assert x.max() < 0 and y.max() < -30


def test_without_an_atlas_centres_are_drawn_on_their_side():
    names = list(REGIONS.index[::-1])
    anatomy = Anatomy(pd.DataFrame(index=names), table=TABLE)
    assert red_pixels(anatomy, planted("L_Temporal1", names))[0].max() < 0.5
    assert red_pixels(anatomy, planted("R_Temporal1", names))[0].min() > 0.5


def test_an_atlas_with_other_regions_is_refused(atlas):
    with pytest.raises(InputError, match="Missing from the atlas: 'L_Insula'"):
        Anatomy(pd.DataFrame(index=[*REGIONS.index[1:], "L_Insula"]), atlas)


def test_an_atlas_without_names_is_not_joined_with_its_sides_swapped():
    unnamed = load_atlas(nibabel.Nifti1Image(*toy_labels(REGIONS)))
    assert Anatomy(pd.DataFrame(index=REGIONS.index), unnamed).by_position
    with pytest.raises(InputError, match=r"left|right"):
        Anatomy(pd.DataFrame(index=np.roll(REGIONS.index, 16)), unnamed)


def test_regions_that_the_maps_lack_stay_blank(atlas):
    names = list(REGIONS.index[REGIONS.x > 0])
    anatomy = Anatomy(pd.DataFrame(index=names), atlas)
    assert red_pixels(anatomy, pd.Series(1.0, names))[0].min() > 0.495


def test_network_shares_are_parts_of_the_sum_of_squares():
    regions = pd.DataFrame({"value": [1, -2, 2, 1], "network": ["a", "b", "b", "c"]})
    assert network_shares(regions).to_dict() == {"b": 0.8, "a": 0.1, "c": 0.1}


@pytest.fixture
def surfaces(tmp_path):
    """Two egg-shaped hemispheres, each cut into a lateral and a medial back and a front."""
    points = np.random.default_rng(0).normal(size=(300, 3))
    points = points / np.linalg.norm(points, axis=1, keepdims=True) * (30, 70, 45)
    meshes, labels = [], []
    for side, sign in (("Left", -1), ("Right", 1)):
        meta = GiftiMetaData(AnatomicalStructurePrimary=f"Cortex{side}")
        faces = GiftiDataArray(ConvexHull(points).simplices.astype(np.int32), "triangle")
        vertices = GiftiDataArray(points.astype(np.float32), "pointset", meta=meta)
        meshes.append(tmp_path / f"{len(meshes)}.surf.gii")
        GiftiImage(darrays=[vertices, faces]).to_filename(meshes[-1])
        keys = np.where(points[:, 1] > -25, 1, np.where(sign * points[:, 0] > 0, 2, 3))
        image = GiftiImage(meta=meta, darrays=[GiftiDataArray(keys.astype(np.int32), "label")])
        for key, name in enumerate(["front", "lateral", "medial"], 1):
            image.labeltable.labels.append(GiftiLabel(key))
            image.labeltable.labels[-1].label = f"{side[0]}_{name}"
        labels.append(tmp_path / f"{len(labels)}.label.gii")
        image.to_filename(labels[-1])
    return load_atlas(labels), meshes


@pytest.mark.parametrize("order", [1, -1])
def test_a_left_pattern_is_on_the_left_cortex_in_any_order_of_meshes(surfaces, order):
    atlas, meshes = surfaces
    names = list(atlas.names[::order])
    anatomy = Anatomy(pd.DataFrame(index=names), atlas, load_mesh(meshes[::order]))
    across, up = red_pixels(anatomy, planted("L_lateral", names))
    assert across.max() < 0.5
    assert np.median(up) > 0.5 and np.median(across) > 0.25  # the top row, the back of the head

    patterns = [planted(name, names).rename(name) for name in ("L_lateral", "R_front")]
    ((image,),) = anatomy.paint(patterns)
    assert list(image.header.get_axis(0).name) == ["L_lateral", "R_front"]
    for values, side in zip(image.get_fdata(), ("LEFT", "RIGHT"), strict=True):
        assert set(image.header.get_axis(1).name[values > 0]) == {f"CIFTI_STRUCTURE_CORTEX_{side}"}


def test_a_later_surface_atlas_adds_to_the_volume_files_and_keeps_the_networks(
    surfaces, cli, tmp_path
):
    (surface, _), labels = surfaces, np.zeros((12, 12, 2))
    labels[:6], labels[6:] = np.arange(12)[:, None] // 4 + 1, np.arange(12)[:, None] // 4 + 4
    affine = nibabel.affines.from_matvec(4 * np.eye(3), [-22, -22, 0])
    table = pd.DataFrame({"index": range(1, 7), "name": surface.names, "network": "Somewhere"})
    maps = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 6)), columns=surface.names)
    maps["L_front"] += 4 * (classes := np.arange(40) % 2)
    given = {"atlas": nibabel.Nifti1Image(labels, affine), "regions": table, "neighbors": 2}
    lean = {"model": "linear", "keep": "all", "controls": False, "rivals": False, "folds": 2}
    out = decode(maps, classes, subjects=np.arange(40) // 2, **given, **lean).save(tmp_path / "out")
    assert cli("report", out, "--atlas", *sorted(tmp_path.glob("*.label.gii")))[0] == 0
    peaks = pd.read_csv(out / "patterns/peaks.tsv", sep="\t")
    assert peaks[["region", "network"]].to_numpy().tolist() == [["L_front", "Somewhere"]]
    assert peaks.x.item() < 0 < peaks.effect.item() and peaks.p_value_corrected.item() <= 0.05
    shown = nibabel.load(out / "patterns/class-02-1-thresholded.nii.gz").get_fdata()
    assert shown == pytest.approx(peaks.effect.item() * (labels == 1))
    weight = Results(out).table("weights").set_index("region").weight["L_front"]
    volume = nibabel.load(out / "patterns/weights-02-1.nii.gz").get_fdata()
    cortex = nibabel.load(out / "patterns/weights.dscalar.nii").get_fdata()
    assert volume[labels == 1].sum() == pytest.approx(weight, rel=1e-5)
    assert cortex.sum() == pytest.approx(volume.sum(), rel=1e-4)


def test_only_regions_that_fit_the_template_get_its_outline():
    labels, affine = toy_labels(REGIONS)
    for shift, outlined in ((0, True), (40, False)):
        moved = affine + np.outer([0, shift, shift, 0], [0, 0, 0, 1])
        anatomy = Anatomy(
            pd.DataFrame(index=range(len(REGIONS))), load_atlas(nibabel.Nifti1Image(labels, moved))
        )
        anatomy.draw(ax := Figure().add_subplot(), pd.Series(np.ones(len(REGIONS))))
        assert bool(ax.patches) == outlined and len(ax.images) == 3


def test_regions_that_an_unnamed_atlas_numbered_are_not_said_to_join_by_position():
    atlas = load_atlas(nibabel.Nifti1Image(*toy_labels(REGIONS)))
    assert not Anatomy(pd.DataFrame(index=atlas.names), atlas).by_position
    assert Anatomy(pd.DataFrame(index=REGIONS.index), atlas).by_position


def test_meshes_that_do_not_fit_are_refused(surfaces, tmp_path):
    atlas, meshes = surfaces
    (tmp_path / "cut.surf.gii").write_bytes(meshes[0].read_bytes()[:500])
    for paths, message in (
        (meshes[:1], "two surface files"),
        (meshes[:1] * 2, "same hemisphere"),
        ([tmp_path / "cut.surf.gii", meshes[1]], "not a readable surface mesh"),
        ([tmp_path / "0.label.gii", meshes[1]], "not a readable surface mesh"),
    ):
        with pytest.raises(InputError, match=message):
            load_mesh(paths)
    mesh = load_mesh(meshes)
    mesh.arrays["left_points"] = mesh.arrays["left_points"][:100]
    with pytest.raises(InputError, match="100 vertices but the atlas or the images have 300"):
        Anatomy(pd.DataFrame(index=list(atlas.names)), atlas, mesh)


def test_the_published_graph_shows_the_patterns_that_the_paper_describes(real_data):
    table = pd.read_csv(real_data / "atlases/glasser360_regions.tsv", sep="\t")
    table = table.rename(columns={"masker_value": "index", "yeo7_majority": "network"})
    atlas = load_atlas(
        real_data / "published/Glasser_masker.nii.gz", table[["index", "name", "network"]]
    )
    graph = BrainGraph.from_connectome(real_data / "hcp30/functional_graph.tsv")
    basis = pd.DataFrame(graph.eigenvectors, graph.regions).sort_index()
    anatomy = Anatomy(basis, atlas)

    def strongest(frequency):
        """|x|, y and z of the voxels near the pattern's peak, whichever its sign."""
        ((image,),) = anatomy.paint([basis[frequency]])
        volume = image.get_fdata(dtype=np.float32)
        peak = volume.flat[np.abs(volume).argmax()]
        x, y, z = apply_affine(image.affine, np.argwhere(volume / peak > 0.8)).T
        return np.median(np.abs(x)), np.median(y), np.median(z)

    assert strongest(1)[1] < -70  # occipital
    x, y, z = strongest(3)
    assert x > 45 and -35 < y < -5 and 0 < z < 15  # superior temporal
    x, y, z = strongest(4)
    assert -35 < y < -10 and z > 45  # the central sulcus
    ninth = anatomy.describe(basis[9]).set_index("region")
    assert network_shares(ninth).index[0] == "Default"
    medial = ninth.join(table.set_index("name")["x"]).query("network == 'Default' and abs(x) < 15")
    assert medial["value"].abs().max() > ninth["value"].abs().max() / 3


def test_a_mesh_gives_regions_their_positions_and_keeps_the_hemispheres_apart(surfaces):
    atlas, meshes = surfaces
    mesh = load_mesh(meshes)
    for side in ("left", "right"):  # as inflated surfaces are saved
        mesh.arrays[f"{side}_points"] -= mesh.arrays[f"{side}_points"].mean(axis=0)
    positions = positions_of(list(atlas.names[::-1]), atlas, None, mesh)
    assert list(positions["x"] < 0) == [name.startswith("L_") for name in positions.index]
    assert positions.loc["R_front", "y"] > positions.loc["R_lateral", "y"]
    with pytest.raises(InputError, match="an atlas on a surface"):
        positions_of(["a"], None, None, mesh)

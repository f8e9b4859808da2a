"""Connectomes, series and tables of maps as other packages write them."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from eigendecode import BrainGraph, InputError, SpectralDecoder, decode
from eigendecode.datasets.facts import region_names
from eigendecode.maps.group_connectome import group_connectome
from eigendecode.maps.load import load_maps
from eigendecode.regions import match_regions

AREAS = ["bankssts", "cuneus", "G&S_subcentral", "S_intrapariet&P_trans", "insula", "lingual"]
NAMES = [f"{side}_{area}".replace("&", "_and_") for side in "LR" for area in AREAS]
SERIES = np.random.default_rng(0).normal(size=(40, 12)).round(4)
WEIGHTS = (np.corrcoef(SERIES.T) - np.eye(12)).round(4)
FRAME = pd.DataFrame(WEIGHTS, NAMES, NAMES)
LINKS = FRAME.where(np.tri(12, k=-1) > 0).stack().dropna().rename_axis(["source", "target"])


def netcc(path):
    top = "# 12  # Number of network ROIs\n# 2  # Number of netcc matrices\n# WITH_ROI_LABELS\n"
    top += " \t".join(NAMES) + "\n" + " \t".join(map(str, range(1, 13))) + "\n"
    body = FRAME.to_csv(sep="\t", header=False, index=False)
    path.write_text(f"{top}# CC\n{body}# FZ\n{body.replace('0.', '1.')}")


def conn(path, subjects=()):
    z = np.hstack([WEIGHTS, np.ones((12, 2))]) + np.where(np.eye(12, 14), np.nan, 0)
    names = {"names": np.array(NAMES, object), "names2": np.array([*NAMES, "WM", "CSF"], object)}
    savemat(path, {"Z": np.add.outer(z, subjects) if subjects else z, "SE": np.ones(14), **names})


def dsi_studio(path):
    name = np.frombuffer("\n".join([*NAMES, ""]).encode(), np.uint8)
    savemat(path, {"number of tracts r2r": WEIGHTS, "qa r2r": WEIGHTS**2, "name": name}, format="4")


def pconn(path):
    places = (nib.cifti2.BrainModelAxis.from_surface([at], 12, "cortex_left") for at in range(12))
    parcels = nib.cifti2.ParcelsAxis.from_brain_models(list(zip(NAMES, places, strict=True)))
    nib.Cifti2Image(WEIGHTS, (parcels, parcels)).to_filename(path)


WRITERS = {
    "rest.netcc": netcc,
    "conn.mat": conn,
    "conn_subjects.mat": lambda path: conn(path, (-0.1, 0.1)),
    "dsi.mat": dsi_studio,
    "chars.mat": lambda path: savemat(path, {"W": WEIGHTS, "rois": NAMES}),
    "group.pconn.nii": pconn,
    "links.csv": LINKS.rename("weight").to_csv,
    "reversed.csv": LINKS.reset_index(name="r").iloc[:, ::-1].to_csv,
    "links.txt": lambda path: LINKS.to_csv(path, sep=" ", header=False),
    "both_ways.csv": lambda path: (
        FRAME.stack().reset_index(name="w").set_axis(["from", "to", "w"], axis=1).to_csv(path)
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_weights_and_names_arrive_and_a_cut_file_is_refused(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    graph = BrainGraph.from_connectome(path, 3, regions=NAMES[::-1])
    found = pd.DataFrame(graph.connectome, graph.regions, graph.regions)
    assert_allclose(found.loc[NAMES, NAMES], WEIGHTS, atol=1e-9)
    assert_allclose(group_connectome([path]).loc[NAMES, NAMES], WEIGHTS, atol=1e-9)
    if not name.endswith(("csv", "txt")):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
        with pytest.raises(InputError, match=r"cut off"):
            BrainGraph.from_connectome(path, 3)


@pytest.mark.parametrize("first", [0, 1])
def test_numbered_links_need_no_header(tmp_path, first):
    rows = [(i + first, j + first, 3 + i + j) for i in range(4) for j in range(i + 1, 4)]
    np.savetxt(tmp_path / "links.csv", rows, "%d", ",")
    expected = (3 + np.add.outer(range(4), range(4))) * (1 - np.eye(4))
    assert_allclose(group_connectome([tmp_path / "links.csv"]), expected)


def test_the_axis_of_time_comes_from_evidence_or_from_the_user(tmp_path):
    series, path = np.random.default_rng(1).normal(size=(40, 60)), tmp_path / "rest.npy"
    expected = np.corrcoef(series.T) - np.eye(60)
    for own in (series - series.mean(axis=0), series + 100 * np.arange(60)):
        for saved in (own, own.T):
            np.save(path, saved)
            assert_allclose(group_connectome([path]), expected, atol=1e-9)
    np.save(path, series.T)
    with pytest.raises(InputError, match="nothing shows whether its 60 rows"):
        group_connectome([path])
    assert_allclose(group_connectome([path], kind="region-by-time"), expected, atol=1e-9)


def test_a_square_series_is_never_taken_for_a_matrix(tmp_path):
    pd.DataFrame(SERIES[:12], columns=NAMES).to_csv(path := tmp_path / "rest.csv", index=False)
    with pytest.raises(InputError, match="If it is a time series"):
        group_connectome([path])
    found = group_connectome([path], kind="time-by-region")
    assert_allclose(found + np.eye(12), np.corrcoef(SERIES[:12].T))


@pytest.mark.parametrize("labels", [0, 1])
def test_afnis_series_may_start_each_row_with_its_label(tmp_path, labels):
    rows = np.column_stack([10 * np.arange(1, 13), SERIES[:12].T])[:, 1 - labels :]
    np.savetxt(tmp_path / "rest.netts", rows, delimiter="\t")
    found = group_connectome([tmp_path / "rest.netts"])
    assert_allclose(found + np.eye(12), np.corrcoef(SERIES[:12].T))


def test_a_parcel_that_one_matrix_lacks_comes_from_the_others(tmp_path):
    lacking = (2 * FRAME).mask(np.add.outer(*[np.arange(12) == 0] * 2))
    for name, own in (("a.csv", lacking), ("b.csv", 4 * FRAME)):
        (10 * own).to_csv(tmp_path / name, na_rep="n/a")
    found = group_connectome(sorted(tmp_path.glob("*.csv"))).to_numpy()
    assert_allclose(found[0], 40 * WEIGHTS[0])
    assert_allclose(found[1:, 1:], 30 * WEIGHTS[1:, 1:])


@pytest.mark.parametrize("measure", ["thickness", "area", "volume", "thickavg"])
@pytest.mark.parametrize("regions", [None, NAMES])
def test_freesurfer_columns_match_their_graph_and_summaries_stay_out(tmp_path, measure, regions):
    names = [f"{side}_{area}_{measure}" for side in ("lh", "rh") for area in AREAS]
    summaries = [f"lh_MeanThickness_{measure}", f"rh_WhiteSurfArea_{measure}", "LSurfArea"]
    summaries += [f"lh_Medial_wall_{measure}", "BrainSegVolNotVent", "lhCortexVol", "eTIV"]
    values = np.hstack([SERIES, SERIES[:, :7]])
    table = pd.DataFrame(np.rint(99 * values + 900) if measure == "area" else values)
    table.set_axis([*names, *summaries], axis=1).to_csv(tmp_path / "maps.csv", index=False)
    assert list(load_maps(tmp_path / "maps.csv", regions=regions).values) == names


def test_two_measures_of_a_region_are_never_mixed(tmp_path):
    thickness, area = ([f"{name}_{own}" for name in NAMES] for own in ("thickness", "area"))
    with pytest.raises(InputError, match="Give the same measure"):
        match_regions(area, thickness, have_from="the maps", want_from="the model")
    pd.DataFrame(np.tile(SERIES, 2), columns=thickness + area).to_csv(path := tmp_path / "m.csv")
    assert list(load_maps(path, regions=area).values) == area
    with pytest.raises(InputError, match="Ambiguous"):
        load_maps(path, regions=NAMES, spare=True)
    with pytest.raises(InputError, match=r"thickness.*--regions"):
        load_maps(path)


def test_whole_scores_with_a_side_are_no_regions(tmp_path):
    table = pd.DataFrame(SERIES, columns=NAMES).assign(
        L_hand=np.arange(40) % 5, R_hand=np.arange(40) % 3
    )
    table.to_csv(tmp_path / "maps.csv")
    assert list(load_maps(tmp_path / "maps.csv").values) == NAMES


def test_a_graph_is_restricted_to_the_maps_regions_and_says_so(tmp_path, caplog):
    maps, graph = pd.DataFrame(SERIES, columns=NAMES), BrainGraph.from_connectome(FRAME, 3)
    fitted = SpectralDecoder(graph, model="linear").fit(maps[NAMES[:6]], np.arange(40) % 2)
    expected = BrainGraph.from_connectome(FRAME.iloc[:6, :6], 3)
    assert_allclose(fitted.graph_.eigenvectors, expected.eigenvectors)
    assert "left out: 'R_bankssts'" in caplog.text
    maps[NAMES[:6]].to_csv(tmp_path / "left.csv")
    assert list(load_maps(tmp_path / "left.csv", regions=NAMES, spare=True).values) == NAMES[:6]
    maps.rename(columns={"R_insula": "R_insla"}).to_csv(tmp_path / "slip.csv")
    with pytest.raises(InputError, match="'R_insla'"):
        load_maps(tmp_path / "slip.csv", regions=NAMES, spare=True)


def test_a_finer_atlas_with_the_same_names_is_not_restricted():
    coarse, fine = ([f"LH_Vis_{n}" for n in range(1, count)] for count in (7, 13))
    graph = BrainGraph.from_connectome(WEIGHTS, 3, fine)
    with pytest.raises(InputError, match="do not match"):
        SpectralDecoder(graph).fit(pd.DataFrame(SERIES[:, :6], columns=coarse), np.arange(40) % 2)


def test_regions_with_a_public_connectome_are_told_which_to_fetch():
    names = [f"{name}_thickavg" for name in region_names("desikan")]
    maps = pd.DataFrame(np.random.default_rng(0).normal(size=(24, 68)), columns=names)
    quick = {"model": "linear", "keep": 4, "controls": False, "rivals": False, "permutations": 0}
    results = decode(maps, np.arange(24) % 2, subjects=np.arange(24) // 2, folds=2, **quick)
    assert "eigendecode fetch desikan-structural" in " ".join(results.notes())

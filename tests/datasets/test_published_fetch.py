import hashlib
import io
import pickle
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
import torch

from eigendecode.datasets import published
from eigendecode.datasets.download import DownloadError
from eigendecode.datasets.facts import read_facts
from eigendecode.datasets.named import PUBLISHED, is_fetched, resolve
from eigendecode.datasets.published import fetch_published
from eigendecode.errors import InputError

DIFUMO = "dataset/functional_graph_difumo.pt"


def saved(value):
    buffer = io.BytesIO()
    torch.save(torch.from_numpy(value) if isinstance(value, np.ndarray) else value, buffer)
    return buffer.getvalue()


def graph(name):
    return pd.read_csv(resolve(name, "graph"), sep="\t", index_col=0)


@pytest.fixture
def release(host, monkeypatch):
    """Serve made-up files, and pin their checksums in place of the real ones."""

    def serve(files, sha256=True):
        host.files |= {f"/{path}": content for path, content in files.items()}
        pinned = pd.DataFrame(
            {
                "path": path,
                "git_blob_sha1": hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest(),
                "sha256": hashlib.sha256(content).hexdigest() if sha256 else "",
            }
            for path, content in files.items()
        )
        monkeypatch.setattr(
            published,
            "read_facts",
            lambda name: pinned if name == "checksums" else read_facts(name),
        )

    return serve


def test_every_source_has_a_pinned_checksum():
    pinned = read_facts("checksums")
    assert {path for entry in PUBLISHED.values() for path in entry.sources.values()} == {
        *pinned.path
    }
    assert (pinned.git_blob_sha1 + pinned.sha256).str.fullmatch("[0-9a-f]{40,104}").all()


@pytest.mark.parametrize("sha256", [True, False])
def test_a_wrong_checksum_is_never_used(host, release, sha256):
    release({DIFUMO: saved(np.eye(64))}, sha256)
    host.faults[f"/{DIFUMO}"] = ["flip"] * 99
    with pytest.raises(DownloadError, match="checksum"):
        fetch_published(names=["difumo-functional"])
    assert not is_fetched("difumo-functional")
    host.faults[f"/{DIFUMO}"] = [429, 500, "flip", "cut"]
    fetch_published(names=["difumo-functional"])
    assert np.array_equal(graph("difumo-functional"), np.eye(64))
    host.requests.clear()
    fetch_published(names=["difumo-functional"])
    assert not host.requests


def test_loading_runs_no_code(release, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    release({DIFUMO: saved(Trap())})
    with pytest.raises(pickle.UnpicklingError):
        fetch_published(names=["difumo-functional"])
    assert not (tmp_path / "ran").exists()


def test_the_structural_graph_alone_is_read_left_first(release):
    weights = np.zeros((360, 360))
    weights[0, 1] = weights[1, 0] = 1
    release({f"dataset/{stem}_graph.pt": saved(weights) for stem in ("anatomic", "functional")})
    sides = {"glasser-structural": "L", "glasser-functional": "R"}
    fetch_published(names=list(sides))
    for name, side in sides.items():
        assert graph(name).loc[f"{side}_V1", f"{side}_MST"] == 1
        assert graph(name).index[0] == "R_V1"


def test_tables_name_splits_tasks_and_regions(release, cli):
    files = {}
    for number, split in enumerate(["train", "val", "test"]):
        files[f"dataset/X_{split}_HCP.pt"] = saved(np.arange(720.0).reshape(2, 1, 360) + number)
        files[f"dataset/Y_{split}_HCP.pt"] = saved(np.array([number, 6]))
    release(files)
    code, out, err = cli("fetch", "hcp-glasser")
    assert code == 0 and out.strip() == str(resolve("hcp-glasser", "maps"))
    assert "Data Use Terms" in err and "El Ouahidi" in err and "Pinho" not in err
    table = pd.read_csv(out.strip(), sep="\t")
    assert table[["split", "task", "R_V1", "L_V1"]][::2].to_numpy().tolist() == [
        ["train", "EMOTION", 0, 180],
        ["val", "GAMBLING", 1, 181],
        ["test", "LANGUAGE", 2, 182],
    ]


def test_atlas_labels_are_rounded_and_renumbered(release, tmp_path):
    labels = np.array([0, 0.9999999998, 180, 299.9999999, 53999.99998]).reshape(5, 1, 1)
    nibabel.Nifti1Image(labels, np.eye(4)).to_filename(tmp_path / "masker.nii.gz")
    release({PUBLISHED["glasser"].sources["atlas"]: (tmp_path / "masker.nii.gz").read_bytes()})
    folder = fetch_published(names=["glasser"])
    names = pd.read_csv(folder / "glasser.tsv", sep="\t", index_col="index")["name"]
    found = nibabel.load(resolve("glasser", "atlas")).get_fdata().ravel()
    assert found[0] == 0 and list(names[found[1:]]) == ["R_V1", "R_p24", "L_V1", "L_p24"]


def test_a_partial_copy_makes_what_it_can_and_says_what_is_missing(host, release, tmp_path, cli):
    release({DIFUMO: saved(np.eye(64))})
    assert "none of the published files" in cli("fetch", "published", "--local-copy", tmp_path)[2]
    (tmp_path / "dataset").mkdir()
    (tmp_path / DIFUMO).write_bytes(saved(np.ones((64, 64))))
    assert "wrong checksum" in cli("fetch", "published", "--local-copy", tmp_path)[2]
    (tmp_path / DIFUMO).write_bytes(saved(np.eye(64)))
    code, out, err = cli("fetch", "published", "--local-copy", tmp_path)
    assert code == 0 and out.split() == [str(resolve("difumo-functional", "graph"))]
    assert "glasser-structural needs anatomic_graph.pt" in err
    assert cli("fetch", "ibc-glasser", "--local-copy", tmp_path)[0] == 1
    assert not host.requests


def test_names_resolve_only_to_their_own_kind_and_files_come_first(cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="Run: eigendecode fetch glasser"):
        resolve("glasser", "atlas")
    (cache / "published").mkdir(parents=True)
    (cache / "published/glasser.nii.gz").touch()
    with pytest.raises(InputError, match=r"no file glasser\..*glasser-functional"):
        resolve("glasser", "graph")
    Path("glasser").mkdir()
    assert resolve("glasser", "atlas") == cache / "published/glasser.nii.gz"
    Path("glasser-functional").touch()
    assert resolve("glasser-functional", "graph") == Path("glasser-functional")


def asymmetry_match(first, second):
    """Positive if two arrays over right-first regions agree on which side is which."""
    left_minus_right = [
        (values - np.roll(values, 180, axis=tuple(range(values.ndim)))).ravel()
        for values in (np.asarray(first), np.asarray(second))
    ]
    return np.corrcoef(*left_minus_right)[0, 1]


def test_real_hemispheres_agree_with_independent_sources(real_data):
    names = ["glasser", "glasser-functional", "glasser-structural", "ibc-glasser-reduced"]
    fetch_published(real_data / "published", names)
    functional, structural = graph("glasser-functional"), graph("glasser-structural")
    regions = list(functional.index)

    def enigma(kind):
        folder = real_data / "connectomes"
        labels = (folder / f"{kind}Labels_ctx_glasser_360.csv").read_text().strip().split(",")
        matrix = np.loadtxt(folder / f"{kind}Matrix_ctx_glasser_360.csv", delimiter=",")
        return pd.DataFrame(matrix, labels, labels).loc[regions, regions]

    named = pd.read_csv(real_data / "hcp30/functional_graph.tsv", sep="\t", index_col=0)
    np.testing.assert_allclose(functional, named.loc[regions, regions], atol=1e-6)
    assert asymmetry_match(functional, enigma("func")) > 0.5
    assert asymmetry_match(np.log1p(1000 * structural), enigma("struc")) > 0.03

    atlas = nibabel.load(resolve("glasser", "atlas"))
    labels = np.asarray(atlas.dataobj)
    voxels = np.nonzero(labels)
    points = pd.DataFrame(nibabel.affines.apply_affine(atlas.affine, np.transpose(voxels)))
    centres = points.groupby(labels[voxels]).mean().set_axis(regions)
    assert list(centres[0] < 0) == [name.startswith("L_") for name in regions]
    assert centres.loc["L_V1", 1] < -70 and centres.loc["R_4", 2] > 40
    sizes = np.log(np.bincount(labels[voxels])[1:])
    assert asymmetry_match((structural > 0).sum(), sizes) > 0.2  # the larger twin has more links

    maps = pd.read_csv(resolve("ibc-glasser-reduced", "maps"), sep="\t")
    assert maps.split.value_counts().to_dict() == {"train": 940, "test": 412}
    reading = maps[maps.task == "rsvp_language"][regions].mean()
    assert all(reading[f"L_{area}"] > reading[f"R_{area}"] for area in ("44", "45", "55b"))


def test_real_difumo_files_equal_the_reference_tables(real_data):
    fetch_published(real_data / "published", ["ibc-difumo", "difumo-functional"])
    ours = pd.read_csv(resolve("ibc-difumo", "maps"), sep="\t")
    reference = pd.read_csv(real_data / "ibc64/maps.tsv", sep="\t")
    assert ours[["split", "task"]].equals(reference[["split", "task"]])
    np.testing.assert_allclose(ours.iloc[:, 2:], reference.iloc[:, 2:], rtol=1e-4)
    assert (
        graph("difumo-functional")["Heschl’s gyrus"].drop("Heschl’s gyrus").idxmax()
        == "Planum temporale"
    )


def test_an_enigma_connectome_is_downloaded_and_named(release, host, monkeypatch):
    weights = np.add.outer(np.arange(68.0), np.arange(68))
    np.savetxt(content := io.BytesIO(), weights, delimiter=",")
    release({PUBLISHED["desikan-structural"].sources["graph"]: content.getvalue()})
    monkeypatch.setenv("EIGENDECODE_ENIGMA_URL", host.address)
    fetch_published(names=["desikan-structural"])
    assert graph("desikan-structural").loc["L_bankssts", "R_insula"] == 67


@pytest.mark.parametrize("kind", ["structural", "functional"])
def test_the_real_enigma_files_match_their_checksums_and_names(real_data, host, kind):
    folder, stem = real_data / "connectomes", "struc" if kind == "structural" else "func"
    fetch_published(folder, [f"schaefer200-{kind}"])
    names = (folder / f"{stem}Labels_ctx_schaefer_200.csv").read_text().strip().split(",")
    assert list(graph(f"schaefer200-{kind}")) == names
    pinned = set(pd.read_csv(folder / "enigma_checksums.tsv", sep="\t").sha256)
    for names in read_facts("enigma_regions").names:  # each is ENIGMA's file of labels
        assert hashlib.sha256(f"{names}\n".encode()).hexdigest() in pinned

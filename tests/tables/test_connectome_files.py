import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from eigendecode import BrainGraph, InputError
from eigendecode.io.names import read_region_names

NAMES = ("L_V1", "L_4", "L_p9-46v", "R_V1", "R_4", "R_p9-46v")
WEIGHTS = np.corrcoef(np.random.default_rng(0).normal(size=(6, 20))).round(4) - np.eye(6)
FRAME = pd.DataFrame(WEIGHTS, NAMES, NAMES)


def save_mat73(path, **variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, options in variables.items():
            file.create_dataset(name, **options).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


WITH_NAMES = {
    "both.tsv": lambda p: FRAME.to_csv(p, sep="\t", index_label="region"),
    "corner.csv": FRAME.to_csv,
    "above.csv": lambda p: FRAME.to_csv(p, index=False),
    "beside.csv": lambda p: FRAME.to_csv(p, header=False),
    "german.csv": lambda p: FRAME.to_csv(p, sep=";", decimal=",", encoding="utf-8-sig"),
    "from_r.txt": lambda p: FRAME.to_csv(p, sep=" ", index_label=False, quoting=2),
    "index.csv": lambda p: FRAME.reset_index().to_csv(p),
    "last.csv": lambda p: FRAME.assign(network="a", name=NAMES).to_csv(p, index=False),
    "sorted_rows.csv": lambda p: FRAME.sort_index().to_csv(p),
    "triangle.csv": lambda p: FRAME.where(np.tri(6, k=-1) > 0).to_csv(p),
    "title.csv": lambda p: p.write_text("Group mean\n\n" + FRAME.to_csv()),
    "numpy.txt": lambda p: np.savetxt(p, WEIGHTS, header=" ".join(NAMES)),
    "book.xlsx": FRAME.to_excel,
    "frame.parquet": FRAME.to_parquet,
    "names.mat": lambda p: scipy.io.savemat(p, {"W": WEIGHTS, "rois": np.array(NAMES, object)}),
}
WITHOUT_NAMES = {
    "bare.csv": lambda p: np.savetxt(p, WEIGHTS, delimiter=","),
    "padded.txt": lambda p: np.savetxt(p, WEIGHTS, fmt="%10.4f", header="group mean"),
    "numbered.csv": pd.DataFrame(WEIGHTS).to_csv,
    "german.csv": lambda p: FRAME.to_csv(p, sep=";", decimal=",", header=False, index=False),
    "zipped.csv.gz": lambda p: np.savetxt(p, WEIGHTS, delimiter=","),
    "array.npy": lambda p: np.save(p, WEIGHTS),
    "v5.mat": lambda p: scipy.io.savemat(p, {"W": WEIGHTS, "n": 6, "xyz": np.ones((6, 30))}),
    "sparse.mat": lambda p: scipy.io.savemat(p, {"W": scipy.sparse.csc_array(WEIGHTS)}),
    "v73.mat": lambda p: save_mat73(p, W={"data": WEIGHTS}, xyz={"data": np.ones((6, 30))}),
}


@pytest.mark.parametrize("name", WITH_NAMES)
def test_a_connectome_keeps_its_names_however_it_is_saved(tmp_path, name):
    WITH_NAMES[name](tmp_path / name)
    graph = BrainGraph.from_connectome(tmp_path / name, k=2)
    assert graph.regions == NAMES
    np.testing.assert_allclose(graph.connectome, WEIGHTS)


@pytest.mark.parametrize("name", WITHOUT_NAMES)
def test_a_connectome_without_names_takes_them_from_a_list(tmp_path, name):
    WITHOUT_NAMES[name](tmp_path / name)
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    assert not BrainGraph.from_connectome(tmp_path / name, k=2).join(FRAME).by_name
    graph = BrainGraph.from_connectome(tmp_path / name, k=2, regions=tmp_path / "names.txt")
    assert graph.regions == NAMES
    np.testing.assert_allclose(graph.connectome, WEIGHTS)


@pytest.mark.parametrize(
    ("text", "regions"),
    [
        ("0,1,2\n1,0,3\n2,3,0\n", None),
        ("a,0,1,2\nb,1,0,3\nc,2,3,0\n", ("a", "b", "c")),
        (",11,12,17\n11,0,1,2\n12,1,0,3\n17,2,3,0\n", ("11", "12", "17")),
        ("id,11,12,17\n11,0,1,2\n12,1,0,3\n17,2,3,0\n", ("11", "12", "17")),
    ],
)
def test_fibre_counts_are_told_from_label_ids(tmp_path, text, regions):
    (tmp_path / "counts.csv").write_text(text)
    graph = BrainGraph.from_connectome(tmp_path / "counts.csv", k=1)
    assert graph.regions == regions
    assert graph.connectome.tolist() == [[0, 1, 2], [1, 0, 3], [2, 3, 0]]


def test_a_list_never_renames_a_named_connectome():
    assert BrainGraph.from_connectome(FRAME, k=2, regions=NAMES[::-1]).regions == NAMES
    with pytest.raises(InputError, match="do not match"):
        BrainGraph.from_connectome(FRAME, k=2, regions=list("abcdef"))


@pytest.mark.parametrize(
    "text",
    [
        "Area 1\nArea 2\nNA area\n",
        "Area 1,Area 2,NA area",
        "name\r\nArea 1\r\nArea 2\r\n\r\nNA area\r\n",
        "Index\tName\n0\tBackground\n40\tNA area\n3\tArea 1\n7\tArea 2\n",
    ],
)
def test_names_come_from_a_row_a_column_or_a_table_in_label_order(tmp_path, text):
    (tmp_path / "names.txt").write_bytes(text.encode())
    assert read_region_names(tmp_path / "names.txt") == ("Area 1", "Area 2", "NA area")


def test_a_v73_mat_file_gives_a_sparse_matrix_and_its_cell_array_of_names(tmp_path):
    save_mat73(tmp_path / "v73.mat")
    sparse = scipy.sparse.csc_array(WEIGHTS)
    with h5py.File(tmp_path / "v73.mat", "r+") as file:
        matrix = file.create_group("W")
        matrix.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(6))
        matrix.update(data=sparse.data, ir=np.uint64(sparse.indices), jc=np.uint64(sparse.indptr))
        cells = file.create_dataset("rois", (6, 1), h5py.ref_dtype)
        cells.attrs["MATLAB_class"] = np.bytes_("cell")
        for row, name in enumerate(NAMES):
            text = file.create_dataset(f"#refs#/{row}", data=np.uint16([[ord(c)] for c in name]))
            text.attrs.update(MATLAB_class=np.bytes_("char"), MATLAB_int_decode=2)
            cells[row, 0] = text.ref
    graph = BrainGraph.from_connectome(tmp_path / "v73.mat", k=2)
    assert graph.regions == NAMES
    np.testing.assert_allclose(graph.connectome, WEIGHTS)


def test_a_mat_file_with_two_square_matrices_lists_them(tmp_path):
    scipy.io.savemat(tmp_path / "two.mat", {"counts": np.ones((9, 9)), "lengths": WEIGHTS})
    with pytest.raises(InputError, match=r"counts \(9×9 double\), lengths \(6×6 double\)"):
        BrainGraph.from_connectome(tmp_path / "two.mat")


def test_a_small_file_that_claims_a_huge_matrix_is_refused(tmp_path):
    huge = (200_000, 200_000)
    with (tmp_path / "huge.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": huge}
        np.lib.format.write_array_header_1_0(file, header)
    scipy.io.savemat(tmp_path / "v5.mat", {"W": scipy.sparse.csc_array(huge)}, do_compression=True)
    save_mat73(tmp_path / "v73.mat", W={"shape": huge, "dtype": "f8", "chunks": (64, 64)})
    for name, message in [("huge.npy", "cut off"), ("v5.mat", "limit"), ("v73.mat", "limit")]:
        with pytest.raises(InputError, match=message):
            BrainGraph.from_connectome(tmp_path / name)


def test_a_pickle_in_a_numpy_file_is_never_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.save(tmp_path / "objects.npy", np.array([[Touch()]]))
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps(Touch()))
    for name in ("objects.npy", "pickle.npy"):
        with pytest.raises(InputError, match="no NumPy array of numbers"):
            BrainGraph.from_connectome(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", ["func", "struc"])
@pytest.mark.parametrize("atlas", ["glasser_360", "schaefer_200"])
def test_the_enigma_connectomes_load(real_data, kind, atlas):
    matrix, names = (
        real_data / "connectomes" / f"{kind}{part}_ctx_{atlas}.csv" for part in ("Matrix", "Labels")
    )
    graph = BrainGraph.from_connectome(matrix, regions=names)
    assert graph.regions == tuple(names.read_text().strip().split(","))
    assert np.loadtxt(matrix, delimiter=",")[graph.adjacency > 0].all()


def test_a_real_mat_file_loads(real_data):
    graph = BrainGraph.from_connectome(real_data / "connectomes" / "SC_avg56.mat")
    assert (graph.n_regions, len(graph.components)) == (360, 1)

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigendecode import BrainGraph, InputError
from eigendecode.io.bundle import read_bundle, write_bundle

seeds = st.integers(0, 2**32 - 1)


def connectome(n=24, seed=0):
    return np.corrcoef(np.random.default_rng(seed).normal(size=(n, 50)))


def named(matrix):
    names = [f"{'LR'[i % 2]}_area{i // 2}" for i in range(len(matrix))]
    return pd.DataFrame(matrix, names, names)


def assert_is_the_papers_basis(graph, weights):
    strength = np.where(np.eye(len(weights), dtype=bool), -np.inf, weights)
    links = np.zeros_like(strength)
    np.put_along_axis(links, np.argsort(strength, axis=1)[:, -graph.k :], 1, axis=1)
    links = np.maximum(links, links.T)
    scale = np.diag(links.sum(axis=0) ** -0.5)
    values, vectors = np.linalg.eigh(np.eye(len(links)) - scale @ links @ scale)
    np.testing.assert_array_equal(graph.adjacency, links)
    np.testing.assert_allclose(graph.eigenvalues, values, atol=1e-12)
    cosines = np.abs((graph.eigenvectors * vectors).sum(axis=0))
    np.testing.assert_allclose(np.delete(cosines, graph.unidentifiable), 1, atol=1e-9)


@given(seeds, st.integers(1, 10))
def test_the_basis_is_that_of_the_normalised_laplacian(seed, k):
    weights = connectome(seed=seed)
    assert_is_the_papers_basis(BrainGraph.from_connectome(weights, k), weights)


@pytest.mark.parametrize("name", ["hcp30", "ibc64"])
def test_the_published_connectomes_give_the_papers_basis(real_data, name):
    path = real_data / name / "functional_graph.tsv"
    weights = pd.read_csv(path, sep="\t", index_col=0).to_numpy()
    assert_is_the_papers_basis(BrainGraph.from_connectome(path), weights)


@given(seeds, st.integers(2, 30), st.integers(1, 8))
def test_parseval_and_the_inverse_transform(seed, n, k):
    graph = BrainGraph.from_connectome(connectome(n, seed), min(k, n - 1))
    maps = np.random.default_rng(seed).normal(size=(3, n))
    spectra = graph.gft(maps)
    np.testing.assert_allclose((spectra**2).sum(axis=1), (maps**2).sum(axis=1))
    np.testing.assert_allclose(graph.igft(spectra), maps, atol=1e-12)


@given(seeds, st.permutations(range(24)), st.sampled_from([1, 12]))
def test_region_order_changes_no_bit_even_with_ties(seed, order, decimals):
    frame = named(connectome(seed=seed).round(decimals))
    maps = pd.DataFrame(np.random.default_rng(seed).normal(size=(9, 24)), columns=frame.columns)
    for build, whole, shuffled in [
        (BrainGraph.from_connectome, frame, frame.iloc[order, order]),
        (BrainGraph.from_connectome, frame.to_numpy(), frame.iloc[order, order].to_numpy()),
        (BrainGraph.from_maps, maps, maps.iloc[:, order]),
        (BrainGraph.from_maps, maps.to_numpy(), maps.to_numpy()[:, order]),
    ]:
        np.testing.assert_array_equal(
            build(whole).eigenvectors[order], build(shuffled).eigenvectors
        )


def test_maps_join_by_name():
    graph = BrainGraph.from_connectome(named(connectome()))
    maps = pd.DataFrame(np.random.default_rng(0).normal(size=(2, 24)), columns=graph.regions)
    other = maps.iloc[:, ::-1].rename(columns=lambda name: f"{name[0].lower()}h.{name[2:]}")
    np.testing.assert_array_equal(graph.gft(other), graph.gft(maps.to_numpy()))
    np.testing.assert_array_equal(graph.align(other.iloc[0]), maps.iloc[0])
    with pytest.raises(InputError, match="Missing from the maps: 'L_area0'"):
        graph.gft(maps.iloc[:, 1:])
    with pytest.raises(InputError, match=r"23 regions in the maps and 24"):
        graph.gft(np.ones((2, 23)))


def test_the_largest_entry_of_each_eigenvector_is_positive():
    vectors = BrainGraph.from_connectome(connectome()).eigenvectors
    assert (vectors.max(axis=0) >= -vectors.min(axis=0)).all()


@pytest.mark.parametrize(
    "save",
    [
        np.triu,
        np.tril,
        lambda m: np.where(np.triu(m) == 0, np.nan, m),
        lambda m: m + np.diag(np.full(len(m), np.inf)),
        lambda m: m + np.triu(np.full(m.shape, 1e-7)),
        lambda m: m - 5,
        lambda m: named(m).iloc[::-1],
        lambda m: named(m).reset_index(),
    ],
)
def test_triangles_diagonals_rounding_and_negative_weights_give_the_same_links(save):
    expected = BrainGraph.from_connectome(connectome()).adjacency
    np.testing.assert_array_equal(
        BrainGraph.from_connectome(save(connectome())).adjacency, expected
    )


def test_a_zero_is_never_a_link_but_a_negative_weight_is():
    path = np.diag([3.0, -1.0, 2.0, 1.0], 1)
    np.testing.assert_array_equal(BrainGraph.from_connectome(path, 3).adjacency, path + path.T != 0)


def test_components_are_named_and_repeated_eigenvalues_flagged(caplog):
    weights = np.zeros((24, 24))
    weights[:14, :14], weights[14:23, 14:23] = connectome(14), connectome(9)
    graph = BrainGraph.from_connectome(named(weights), k=4)
    assert [len(part) for part in graph.components] == [14, 9, 1]
    assert {0, 1} <= set(graph.unidentifiable)
    assert not graph.eigenvectors[14:, 0].any()
    assert "3 components" in caplog.text and "'R_area11'" in caplog.text


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        (np.ones((20, 30)), {}, "must be square.*20 rows and 30 columns"),
        (np.ones(20), {}, "Expected a matrix"),
        (np.arange(400).reshape(20, 20), {}, "not symmetric.*--symmetrize"),
        (np.eye(20), {}, "are 0"),
        (np.where(connectome() > 0.3, np.nan, 1), {}, "missing or infinite"),
        (connectome() * 1j, {}, "real numbers"),
        (connectome(), {"k": 24}, "below 24"),
        (connectome(), {"k": 0}, "at least 1"),
        (connectome(), {"regions": ["a", "b"]}, "24 regions.*2 names"),
        (connectome(), {"regions": ["a"] * 24}, "Repeated"),
        (np.broadcast_to(np.int8(1), (10**5, 10**5)), {}, "past the limit"),
    ],
)
def test_an_unusable_connectome_is_refused(weights, options, message):
    with pytest.raises(InputError, match=message):
        BrainGraph.from_connectome(weights, **options)


@pytest.mark.parametrize("shape", [(1, 1), (5, 1), (1, 4), (2, 2), (3, 20)])
def test_a_graph_is_learned_from_any_maps(shape):
    maps = np.random.default_rng(0).normal(size=shape)
    maps[:, 0], maps[0, -1] = 0.1, np.nan
    graph = BrainGraph.from_maps(maps)
    assert not graph.adjacency[0].any()
    np.testing.assert_allclose(graph.gft(graph.eigenvectors.T), np.eye(shape[1]), atol=1e-12)


def test_a_saved_or_copied_graph_is_exact_and_read_only(tmp_path):
    graph = BrainGraph.from_connectome(named(connectome()), k=5)
    write_bundle(tmp_path / "graph", graph.to_bundle(), "graph")
    saved = BrainGraph.from_bundle(read_bundle(tmp_path / "graph", "graph"))
    for again in (saved, pickle.loads(pickle.dumps(graph)), copy.deepcopy(graph)):
        assert (again.regions, again.k) == (graph.regions, 5)
        np.testing.assert_array_equal(again.eigenvectors, graph.eigenvectors)
        assert not again.eigenvectors.flags.writeable


def test_only_a_clear_mismatch_of_order_is_refused():
    random = np.random.default_rng(0)
    places = random.random((80, 2))
    graph = BrainGraph.from_connectome(-np.linalg.norm(places[:, None] - places, axis=2))
    noise = random.normal(size=(300, 80))
    smooth = graph.igft(noise * np.exp(-2 * graph.eigenvalues))
    planted_high = graph.igft(noise * np.where(np.arange(80) % 9 == 7, 6, 1))
    for right in (smooth, noise, planted_high):
        graph.check_order(right)
    with pytest.raises(InputError, match=r"different orders.*Name the regions"):
        graph.check_order(smooth[:, random.permutation(80)])


def test_real_maps_pass_in_the_right_order_only(real_data):
    graph = BrainGraph.from_connectome(real_data / "hcp30" / "functional_graph.tsv")
    maps = pd.read_csv(real_data / "hcp30" / "maps.tsv", sep="\t").iloc[:, 4:]
    graph.check_order(graph.align(maps))
    with pytest.raises(InputError, match="hemispheres in opposite orders"):
        graph.check_order(maps.to_numpy())
    with pytest.raises(InputError, match="different orders"):
        graph.check_order(maps.sort_index(axis=1).to_numpy())

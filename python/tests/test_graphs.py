import itertools

import numpy as np
import pytest

import crfine


@pytest.fixture
def graph():
    rng = np.random.default_rng(0)
    return {
        "unary": rng.random((8, 2), np.float32),
        "edges": np.array([(i, i + 1) for i in range(7)] + [(0, 7)]),
        "weights": rng.random(8, np.float32) / 4,
        "superpixels": np.arange(8).repeat(3).reshape(4, 6),
    }


def energy(graph, labels):
    ends = np.asarray(labels)[graph["edges"]]
    return graph["unary"][range(8), labels].sum() + graph["weights"] @ (ends[:, 0] != ends[:, 1])


def test_map_has_the_least_energy(graph):
    result = crfine.predict(graph, "map")
    best = min(itertools.product((0, 1), repeat=8), key=lambda labels: energy(graph, labels))
    assert tuple(result.labels) == best
    assert result.energy == pytest.approx(energy(graph, best))
    assert (result.mask == result.labels[graph["superpixels"]]).all()
    assert (result.expected, result.chosen, result.candidates) == (None, None, ())


def test_files_and_array_forms_give_one_result(graph, tmp_path, monkeypatch):
    settings = {"predictor": "c3rf-enum", "radius": 0.3, "candidates": 5}
    want = crfine.predict(graph, **settings)
    assert sum(c.weight for c in want.candidates) == pytest.approx(1)
    assert (want.candidates[want.chosen].labels == want.labels).all()

    monkeypatch.chdir(tmp_path)
    other = {name: np.asfortranarray(array.astype(">f8")) for name, array in graph.items()}
    np.savez("plain.npz", **graph, version=1, note="made by hand")
    np.savez_compressed("other.npz", **other)
    lists = {name: array.tolist() for name, array in graph.items()}
    with np.load("plain.npz") as loaded:
        for form in ("plain.npz", tmp_path / "other.npz", other, lists, loaded):
            got = crfine.predict(form, **settings)
            assert (got.labels == want.labels).all()
            assert got.expected == want.expected


def test_own_candidates_on_a_graph_without_edges():
    candidates = [[1, 0, 0], [1, 1, 0], [1, 1, 1]]
    graph = {"unary": np.zeros((3, 2)), "edges": [], "weights": [], "candidates": candidates}
    result = crfine.predict(graph)
    assert result.chosen == 1
    assert result.expected == pytest.approx((1 / 2 + 1 + 2 / 3) / 3)


def test_faults_are_named(graph):
    with pytest.raises(ValueError, match="edges holds 8"):
        crfine.predict({**graph, "edges": graph["edges"] + 1})
    with pytest.raises(ValueError, match="not enough memory"):
        crfine.predict(graph, memory="1MiB")
    with pytest.raises(ValueError, match="unknown predictor"):
        crfine.predict(graph, "best")

"""standardize="subject": what it gains, where it is refused, and what the model carries."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from eigendecode import InputError, SpectralDecoder, decode
from eigendecode.datasets.simulate import simulate
from eigendecode.design.within import standardized
from eigendecode.io.tables import write_tsv

DATA = simulate(n_subjects=12, n_classes=4, maps_per_class=2, n_regions=16)
PERSON = pd.factorize(DATA.subjects)[0]
MAPS = DATA.maps + 5 * np.random.default_rng(0).normal(size=(12, 16))[PERSON]
QUICK = {"model": "linear", "keep": "all", "folds": 3, "controls": False, "permutations": 19}


@pytest.fixture(scope="module")
def results():
    return decode(MAPS, DATA.labels, subjects=DATA.subjects, standardize="subject", **QUICK)


def test_each_region_is_z_scored_over_each_persons_maps():
    maps = MAPS.assign(flat=1.0 * PERSON).mask(np.eye(96, 17, dtype=bool))
    people = maps.groupby(PERSON)
    expected = (maps - people.transform("mean")) / people.transform("std", ddof=0).replace(0, 1)
    assert_allclose(standardized(maps.to_numpy(), DATA.subjects), expected, atol=1e-12)


def test_it_removes_peoples_offsets_for_the_rivals_too_and_the_methods_say_so(results, tmp_path):
    plain = decode(MAPS, DATA.labels, subjects=DATA.subjects, rivals=False, **QUICK)
    assert plain.score < 0.5 < 0.7 < results.score
    assert results.table("summary").query("role == 'rival'").test_accuracy.min() > 0.65
    page = results.report(tmp_path / "report.html").read_text()
    assert "z-scored among themselves" in page
    assert "raw image is not the expression" in page and "image gives the same" not in page


def test_the_stored_model_standardises_new_people_and_needs_their_whole_sets(
    results, cli, tmp_path
):
    results.model.save(path := tmp_path / "model.safetensors")
    model, moved = SpectralDecoder.load(path), MAPS * (1 + PERSON[:, None]) + 100
    predicted = model.predict(MAPS, DATA.subjects)
    assert (model.predict(moved, DATA.subjects) == predicted).all()
    assert model.score(MAPS, DATA.labels, groups=DATA.subjects) > 0.75
    with pytest.raises(InputError, match="Give every map's person"):
        model.predict(MAPS)
    with pytest.raises(InputError, match="at least 6 of each"):
        model.predict(MAPS[:10], DATA.subjects[:10])
    write_tsv(moved.assign(subject=DATA.subjects), tmp_path / "new.tsv")
    out = cli("predict", path, tmp_path / "new.tsv")[1]
    assert [line.split("\t")[1] for line in out.splitlines()[1:]] == list(predicted)


@pytest.mark.parametrize(
    ("labels", "subjects", "message"),
    [
        (PERSON % 2, PERSON, "erases differences between people"),
        (np.arange(96) % 2 + 2 * (PERSON % 2), PERSON, "a like set of maps"),
        (np.where(PERSON == 3, "class1", DATA.labels), PERSON, "subjects '3' have one label"),
        (np.arange(96) % 4 == 0, PERSON, "stand out by being rare"),
        (DATA.labels, None, "needs each map's person"),
    ],
)
def test_designs_that_it_would_spoil_are_refused(labels, subjects, message):
    with pytest.raises(InputError, match=message):
        SpectralDecoder(standardize="subject").fit(MAPS, labels, subjects)
    with pytest.raises(InputError, match=message):
        decode(DATA.maps, labels, subjects=subjects, folds=PERSON // 4, standardize="subject")

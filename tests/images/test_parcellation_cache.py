import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import nibabel as nib
import numpy as np
import pytest
from numpy.testing import assert_allclose

from eigendecode import InputError, parcellate
from eigendecode.maps import parcellation


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EIGENDECODE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def opened(monkeypatch):
    """The images that were really read."""
    paths, open_image = [], parcellation.open_image
    monkeypatch.setattr(parcellation, "open_image", lambda s: paths.append(s[0]) or open_image(s))
    return paths


def test_one_unreadable_image_is_named_and_the_rest_is_kept(brain, tmp_path, opened):
    good = brain.volume("good.nii.gz", brain.steps)
    paths = [tmp_path / f"{number}.nii.gz" for number in range(300)]
    for path in paths:
        shutil.copy(good, path)
    paths[0].write_bytes(good.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"/0\.nii\.gz cannot be read(.|\n)*other 299"):
        parcellate(paths, brain.atlas)
    shutil.copy(good, paths[0])
    opened.clear()
    assert_allclose(parcellate(paths, brain.atlas), [[10, 20, 30, 40]] * 300)
    assert opened == [paths[0]]


@pytest.mark.parametrize("clock", ["too coarse to notice", "long settled"])
def test_an_image_changed_with_the_same_size_and_date_is_read_again(brain, monkeypatch, clock):
    if clock == "long settled":
        monkeypatch.setattr(parcellation.cache, "_SETTLED_NANOSECONDS", 0)
    else:
        stamps = [[time.time_ns()]]
        monkeypatch.setattr(parcellation.cache, "_stamps", lambda files: stamps)
    path = brain.volume("map.nii", brain.steps)
    before = path.stat()
    parcellate(path, brain.atlas)
    time.sleep(0.02)
    brain.volume("map.nii", 2 * brain.steps)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_allclose(parcellate(path, brain.atlas), [[20, 40, 60, 80]])


def test_a_changed_atlas_or_mask_is_never_served_stale(brain):
    data = brain.noise()
    path, in_memory = brain.volume("map.nii", data), nib.Nifti1Image(data, brain.affine)
    seen = set()
    for step in range(4):
        brain.labels[1, 1, 1 : 1 + step // 2] = 0
        atlas = brain.volume("atlas.nii.gz", brain.labels)
        mask = brain.volume("mask.nii", 1.0 * (np.indices(data.shape)[0] != 2 + step % 2))
        values = parcellate(path, atlas, mask=mask)
        assert values.equals(parcellate(in_memory, atlas, mask=mask))
        seen.add(values.iloc[0, 0])
    assert len(seen) == 4


def test_a_damaged_entry_is_computed_again(brain, cache):
    path = brain.volume("map.nii", brain.steps)
    parcellate(path, brain.atlas)
    (entry,) = [file for file in cache.rglob("*") if file.is_file()]
    entry.write_bytes(entry.read_bytes()[:-3] + b"abc")
    assert_allclose(parcellate(path, brain.atlas), [[10, 20, 30, 40]])


def test_an_unwritable_cache_only_warns(brain, cache, caplog):
    cache.write_text("a file where the folder should be")
    assert_allclose(parcellate(brain.atlas, brain.atlas), [[1, 2, 3, 4]])
    assert "EIGENDECODE_CACHE" in caplog.text


def test_runs_that_share_a_cache_agree(brain, cache):
    maps = [brain.noise() for _ in range(20)]
    paths = [brain.volume(f"{number}.nii", data) for number, data in enumerate(maps)]
    with ThreadPoolExecutor(4) as pool:
        for values in pool.map(lambda _: parcellate(paths, brain.atlas), range(4)):
            assert_allclose(values, [brain.means(data) for data in maps])
    assert sum(file.is_file() for file in cache.rglob("*")) == 20

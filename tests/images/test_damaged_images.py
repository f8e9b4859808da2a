import gzip
import os
import tracemalloc
from contextlib import suppress

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from eigendecode import InputError, parcellate
from eigendecode.io.images.folders import list_images
from eigendecode.maps.atlas import load_atlas

ROUNDS = int(os.environ.get("EIGENDECODE_FUZZ_ROUNDS", 40))
fuzzed = settings(max_examples=ROUNDS, suppress_health_check=list(HealthCheck))


def peak_while_refused(action, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", [(30000,) * 3, (500,) * 3, (91, 109, 91, 30000)])
@pytest.mark.parametrize("name", ["huge.nii", "huge.nii.gz", "huge.hdr"])
def test_a_header_that_claims_a_huge_array_is_refused_unread(brain, tmp_path, shape, name):
    header = nib.Nifti1Pair.header_class() if name.endswith("hdr") else nib.Nifti1Header()
    header.set_data_shape(shape)
    header.set_sform(brain.affine)
    content = header.binaryblock + bytes(1000)
    path = tmp_path / name
    path.write_bytes(gzip.compress(content) if name.endswith("gz") else content[:352])
    path.with_suffix(".img").write_bytes(bytes(100))
    for action in (lambda: parcellate(path, brain.atlas), lambda: load_atlas(path)):
        assert peak_while_refused(action, "huge.* too small") < 2**23


def test_cifti_and_gifti_that_claim_huge_arrays_are_refused(brain):
    cifti = brain.cifti("x.dlabel.nii", np.ones(6), brain.cortex("left", count=10**9), {1: "a"})
    assert peak_while_refused(lambda: load_atlas(cifti), "past the limit") < 2**23
    gifti = brain.surface("lh.func.gii", np.ones(6))
    gifti.write_text(gifti.read_text().replace('Dim0="6"', 'Dim0="9000000000"'))
    assert peak_while_refused(lambda: load_atlas(gifti), "cannot be read") < 2**27


@pytest.mark.parametrize("attribute", [b'IndexCount="6"', b'SurfaceNumberOfVertices="6"'])
def test_cifti_that_lacks_a_count_is_refused(brain, attribute):
    path = brain.cifti("x.dlabel.nii", np.ones(6), brain.cortex("left"), {1: "a"})
    path.write_bytes(path.read_bytes().replace(attribute, b" " * len(attribute)))
    with pytest.raises(InputError, match=r"x\.dlabel\.nii.*damaged"):
        load_atlas(path)


def test_a_grid_far_finer_than_the_atlas_is_refused_unread(brain):
    image = brain.volume("metres.nii", brain.steps, np.diag([1e-3] * 3 + [1]) @ brain.affine)
    assert peak_while_refused(lambda: parcellate(image, brain.atlas), "millimetres") < 2**23


def test_one_changed_value_in_a_gzip_file_is_noticed(brain, tmp_path):
    content = bytearray(gzip.compress(brain.volume("a.nii", brain.steps).read_bytes(), 0))
    content[-500] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(content)
    with pytest.raises(InputError, match="cannot be read"):
        parcellate(tmp_path / "a.nii.gz", brain.atlas)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([], "No images"),
        ("gone.nii", "no image at"),
        (__file__, "not an image"),
        (3, "not an image"),
    ],
)
def test_what_is_no_image_is_refused(brain, images, message):
    with pytest.raises(InputError, match=message):
        parcellate(images, brain.atlas)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["nifti", "series", "analyze", "cifti", "gifti"])
def test_damaged_files_raise_input_errors_only(brain, tmp_path, kind):
    names = {1: "a", 2: "b"}
    path = {
        "nifti": lambda: brain.volume("x.nii", brain.labels),
        "series": lambda: brain.volume("x.nii", brain.noise(2)),
        "analyze": lambda: brain.save(nib.Spm2AnalyzeImage(brain.labels, brain.affine), "x.hdr"),
        "cifti": lambda: brain.cifti("x.dlabel.nii", [1, 2] * 3, brain.cortex("left"), names),
        "gifti": lambda: brain.surface("lh.x.gii", np.array([1, 2] * 3), names=names),
    }[kind]()
    atlas, clean, rng = load_atlas(path), path.read_bytes(), np.random.default_rng(0)
    reach, refused = len(clean) if kind in ("cifti", "gifti") else 348, 0
    for _ in range(ROUNDS):
        content = bytearray(clean)
        for place in rng.integers(reach, size=rng.integers(1, 6)):
            content[place] = rng.choice([0, 255, 127, 57, 45, rng.integers(256)])
        path.write_bytes(content[: rng.integers(len(content))] if rng.random() < 0.1 else content)
        for use in (
            lambda: parcellate(path, atlas),
            lambda: parcellate(path, path),
            lambda: atlas.masked(path),
        ):
            try:
                use()
            except InputError:
                refused += 1
    assert refused


HEADERS = st.sampled_from(["index", "Index", "name", "label", "network", "x", "y", "z", "hemi", ""])
CELLS = st.sampled_from(["1", "2", "3", "4", "0", "-1", "1e99", "nan", "inf", "L", "R_a", "n/a"])


@fuzzed
@given(
    st.lists(HEADERS, max_size=6), st.lists(CELLS | st.text(max_size=3), min_size=1), st.booleans()
)
def test_any_regions_table_names_every_region_or_is_refused(brain, headers, cells, valid):
    table = pd.DataFrame(np.resize(np.array(cells, object), (4, len(headers))), columns=headers)
    if valid:
        table = table.loc[:, table.columns != "index"].assign(index=[1, 2, 3, 4])
    with suppress(InputError):
        assert len(set(load_atlas(brain.atlas, table).names)) == 4


@fuzzed
@given(
    st.lists(st.sampled_from([*"-_.aL", "sub", "path", "suffix", ".gii", ".nii", "é"]), min_size=1)
)
def test_any_file_name_keeps_its_path(parts):
    name = "x" + "".join(parts)
    assert list_images([name])["path"].tolist() == [name]

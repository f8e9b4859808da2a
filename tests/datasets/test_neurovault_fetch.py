import gzip
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest

from eigendecode.datasets.download import DownloadError
from eigendecode.datasets.example import write_example
from eigendecode.datasets.fetch import fetch
from eigendecode.datasets.named import resolve
from eigendecode.errors import InputError

LISTING = "/api/collections/7/images/"
THIRD = "/media/images/7/3.nii.gz"


def records(count=6):
    return [
        {
            "id": number,
            "name": f"sub-0{number % 3}_run",
            "contrast_definition": ["NA", "=left"][number % 2],
            "map_type": "Z map",
        }
        for number in range(1, count + 1)
    ]


def read(path):
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


def assert_whole(host, count=6):
    path = resolve("neurovault-7", "maps")
    table = read(path)
    assert list(table.id) == [str(number) for number in range(1, count + 1)]
    for row in table.itertuples():
        assert (path.parent / row.path).read_bytes() == host.files[
            f"/media/images/7/{row.id}.nii.gz"
        ]
    assert len(list((path.parent / "images").iterdir())) == count


def assert_not_offered(cache):
    assert not list(cache.rglob("*.tsv"))
    with pytest.raises(InputError, match="eigendecode fetch neurovault-7"):
        resolve("neurovault-7", "maps")


def start_fetch():
    command = [sys.executable, "-m", "eigendecode", "fetch", "7"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def collection(host):
    host.publish(7, records())
    return host


def test_command_prints_the_table_and_the_terms(collection, cli):
    code, out, err = cli("fetch", "https://neurovault.org/collections/7/")
    assert code == 0
    assert out.strip() == str(resolve("neurovault-7", "maps"))
    assert "CC0" in err and "Gorgolewski" in err and "10.0/x" in err and "\x1b[2J" not in err
    table = read(out.strip())
    assert list(table.subject[:3]) == ["sub-01", "sub-02", "sub-00"]
    assert list(table.label[:2]) == ["'=left", "NA"]
    assert set(table.stat) == {"z"}
    assert_whole(collection)


def test_pages_are_joined_when_the_server_caps_them(collection):
    collection.max_limit = 4
    fetch("7")
    assert len(collection.asked(LISTING)) == 2
    assert_whole(collection)


def test_pages_that_overlap_are_read_again(collection):
    def repeat_one(page, limit, offset):
        if offset and limit == 1000:
            page["results"][0] = collection.collections[7][0]
        return page

    collection.max_limit, collection.edit_page = 4, repeat_one
    fetch("7")
    assert_whole(collection)


def test_an_image_deleted_during_the_listing_does_not_hide_another(host):
    def delete_one(page, limit, offset):
        host.collections[7] = [record for record in host.collections[7] if record["id"] != 99]
        return page

    host.publish(7, [{"id": 99}, *records()])
    host.max_limit, host.edit_page = 4, delete_one
    fetch("7")
    assert_whole(host)


def test_a_short_listing_is_an_error(collection, cache):
    collection.edit_page = lambda page, limit, offset: page | {"count": 7}
    with pytest.raises(DownloadError, match=r"counts 7 images .* lists 6"):
        fetch("7")
    assert_not_offered(cache)


@pytest.mark.parametrize("path", ["/api/collections/7/", LISTING, THIRD])
def test_passing_faults_are_survived(collection, path):
    collection.faults[path] = [429, 500, 503, "hang up", "cut", "html"]
    fetch("7")
    assert not collection.faults[path]
    assert_whole(collection)


def test_retry_after_is_obeyed(collection, monkeypatch):
    waits = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=waits.append))
    collection.faults[THIRD] = ["slow down"]
    fetch("7")
    assert waits == [1]


@pytest.mark.parametrize("honours_range", [True, False])
def test_a_cut_image_goes_on_from_its_last_byte(collection, honours_range):
    collection.honours_range, collection.faults[THIRD] = honours_range, ["cut"]
    fetch("7")
    assert collection.asked(THIRD) == [None, f"bytes={len(collection.files[THIRD]) // 2}-"]
    assert_whole(collection)


def test_a_line_that_often_breaks_still_finishes(collection):
    collection.faults[THIRD] = ["cut"] * 8
    fetch("7")
    assert_whole(collection)


def test_a_flipped_bit_is_noticed_though_the_size_is_right(collection):
    collection.faults[THIRD] = ["flip"]
    fetch("7")
    assert len(collection.asked(THIRD)) == 2
    assert_whole(collection)


@pytest.mark.parametrize("fault", [404, 429, 500, "cut", "flip", "html"])
def test_a_lasting_fault_is_an_error_and_only_that_image_is_fetched_again(
    collection, cache, cli, fault
):
    collection.faults[THIRD] = [fault] * 99
    code, out, err = cli("fetch", "7")
    assert code == 1 and not out
    assert "1 of 6 images are missing (ids 3)" in err
    assert_not_offered(cache)
    collection.faults.clear()
    collection.requests.clear()
    fetch("7")
    assert [path for path, _ in collection.requests if "media" in path] == [THIRD]
    assert_whole(collection)


def test_an_outage_does_not_try_every_image(host, cache):
    host.publish(7, records(200))
    for path in host.files:
        host.faults[path] = [503] * 99
    with pytest.raises(DownloadError, match="200 of 200"):
        fetch("7")
    assert len({path for path, _ in host.requests}) < 100
    assert_not_offered(cache)


def test_skipping_an_image_gives_a_table_named_partial(collection):
    del collection.files[THIRD]
    (path,) = fetch("7", skip=[3])
    assert path.name == "maps-partial.tsv" and list(read(path).id) == list("12456")
    with pytest.raises(InputError):
        resolve("neurovault-7", "maps")


def test_a_killed_fetch_resumes_and_a_second_process_waits_its_turn(collection, cache):
    collection.faults[THIRD] = ["stall"]
    half, partial = len(collection.files[THIRD]) // 2, cache / "neurovault/7/images/.3.nii.gz.part"
    with start_fetch() as first:
        try:
            assert collection.stalled.wait(60)
            with start_fetch() as second:
                try:
                    assert any("Waiting for another fetch" in line for line in second.stderr)
                    assert partial.stat().st_size == half
                    assert_not_offered(cache)
                finally:
                    first.kill()
                second.communicate(timeout=60)
        finally:
            first.kill()
    assert second.returncode == 0
    assert collection.asked(THIRD) == [None, f"bytes={half}-"]
    assert len(collection.asked("/media/images/7/1.nii.gz")) == 1
    assert_whole(collection)


@pytest.mark.parametrize("leftover", ["all of it", "other bytes", "too much"])
def test_any_leftover_from_a_kill_is_handled(collection, cache, leftover):
    right = collection.files[THIRD]
    (cache / "neurovault/7/images").mkdir(parents=True)
    (cache / "neurovault/7/images/.3.nii.gz.part").write_bytes(
        {"all of it": right, "other bytes": b"x" * 99, "too much": right * 2}[leftover]
    )
    fetch("7")
    assert_whole(collection)


def test_an_image_damaged_in_the_cache_is_fetched_again(collection, cache):
    fetch("7")
    os.truncate(cache / "neurovault/7/images/3.nii.gz", 10)
    fetch("7")
    assert_whole(collection)


def test_names_from_the_server_never_leave_the_cache(host, cache, tmp_path):
    names = ["..%2F..%2F..%2F..%2Fescaped.nii.gz", "..%5C..%5Cescaped.nii.gz", "CON", "x" * 400]
    hostile = [
        {"id": number, "file": f"{host.address}/media/{name}", "name": "../a", "path": "../../a"}
        for number, name in enumerate(names)
    ]
    host.publish(7, hostile)
    (path,) = fetch("7")
    images = [f"images/{number}.nii.gz" for number in range(4)]
    assert list(read(path).path) == images
    written = {file for file in tmp_path.rglob("*") if file.is_file() and file.name != ".lock"}
    assert written == {cache / "neurovault/7" / name for name in [*images, "maps.tsv"]}


def test_an_id_that_is_a_path_is_refused(collection, tmp_path):
    collection.collections[7][0]["id"] = "../../../escaped"
    with pytest.raises(DownloadError, match=r"results\.0\.id"):
        fetch("7")
    assert not list(tmp_path.iterdir())


def test_a_collection_larger_than_the_disk_is_refused_at_once(collection):
    collection.collections[7][0]["file_size"] = 10**18
    with pytest.raises(InputError, match="EIGENDECODE_CACHE"):
        fetch("7")
    assert not collection.asked(THIRD)


@pytest.mark.parametrize(
    ("name", "message"),
    [("8", "missing or not public"), ("9", "no images"), ("glaser", "Did you mean glasser?")],
)
def test_wrong_names_get_a_short_message(host, cli, name, message):
    host.publish(9, [])
    code, _, err = cli("fetch", name)
    assert code == 1 and message in err


def test_subjects_are_never_guessed(host, caplog):
    host.publish(7, [*records(), {"id": 7, "name": "group mean"}])
    assert not {"subject", "label"} & set(read(fetch("7")[0]))
    assert "no subject for every image" in caplog.text


def test_ibc_keeps_single_runs_of_single_conditions(host, caplog):
    cases = [
        ("a_dir-ap_x", "Saccades versus fixation", True),
        ("a_dir-ap_x", "Object grasping", True),
        ("a_dir-ap_x", "vstm response", True),
        ("a_ffx_x", "Object grasping", False),
        ("a_dir-ap_x", "faces vs. houses", False),
        ("a_dir-ap_x", "faces versus houses", False),
        ("a_dir-ap_x", "Mental subtraction", False),
    ]
    common = {"task": "archi", "subject_id": "sub-01", "is_valid": False}
    host.publish(
        6618,
        [
            {"id": number, "name": name, "contrast_definition": contrast, **common}
            for number, (name, contrast, _) in enumerate(cases)
        ],
    )
    fetch("ibc")
    table = read(resolve("ibc", "maps"))
    assert list(table.contrast_definition) == [contrast for _, contrast, kept in cases if kept]
    assert set(zip(table.subject, table.label, strict=True)) == {("sub-01", "archi")}
    assert not host.asked("/media/images/6618/3.nii.gz")
    assert "its authors had 3848" in caplog.text
    with pytest.raises(InputError):
        resolve("neurovault-6618", "maps")


def test_hcp_subjects_come_from_the_names(host, cli):
    record = {"id": 1, "name": "100307_WM_0BK_BODY", "task": "WM", "contrast_definition": "0BK"}
    host.publish(4337, [record])
    _, out, err = cli("fetch", "hcp")
    assert read(out.strip())[["subject", "label"]].to_numpy().tolist() == [["100307", "WM"]]
    assert "1U54MH091657" in err
    del record["task"]
    assert "some have no task" in cli("fetch", "hcp")[2]


def test_a_fetched_collection_loads_as_labelled_maps(host, tmp_path):
    from eigendecode.maps.atlas import load_atlas
    from eigendecode.maps.load import load_maps

    truth = write_example(tmp_path / "example")
    files = sorted((tmp_path / "example/first_level").iterdir())[:8]
    host.publish(
        7,
        [
            {"id": n, "name": file.name, "task": truth.labels[4 * n], "content": file.read_bytes()}
            for n, file in enumerate(files)
        ],
    )
    atlas = load_atlas(tmp_path / "example/atlas.nii.gz")
    loaded = load_maps(fetch("7")[0], atlas=atlas, columns=["subject", "label"])
    assert list(loaded.info.subject) == list(truth.subjects[:32:4])
    assert list(loaded.info.label) == list(truth.labels[:32:4])
    assert loaded.values.to_numpy() == pytest.approx(truth.maps[:32:4].to_numpy(), abs=1e-5)


def test_recorded_replies_are_understood(host, real_data):
    folder = real_data / "neurovault"
    page = json.loads((folder / "reply_get_collection_images.json").read_text())
    host.publish(1615, page["results"])
    host.files["/api/collections/1615/"] = (folder / "reply_read_collection.json").read_bytes()
    host.files["/api/collections/1615/images/"] = json.dumps(page).encode()
    assert len(read(fetch("1615")[0])) == page["count"]


def test_real_ibc_records_give_the_papers_counts_through_every_fault(host, real_data):
    packed = (real_data / "neurovault/collection_6618_images_subset.json.gz").read_bytes()
    real = json.loads(gzip.decompress(packed))
    host.publish(6618, real)
    host.faults["/api/collections/6618/images/"] = [429, None, 500, "cut"]
    host.faults["/media/images/6618/saccades.nii.gz"] = [429, 500, "cut", "flip"]
    table = read(fetch("ibc")[0])
    assert not any(host.faults.values())
    assert len(table) == len(real) == 1718 and table.subject.nunique() == 13
    paper = pd.read_csv(real_data / "published/IBC_labels.tsv", sep="\t", index_col="task")
    counts = table.label.value_counts()
    assert (
        counts.to_dict() == paper.loc[counts.index, ["train", "val", "test"]].sum(axis=1).to_dict()
    )

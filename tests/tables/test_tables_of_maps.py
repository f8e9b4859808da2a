import nibabel as nib
import numpy as np
import openpyxl
import pandas as pd
import pytest

from eigendecode import BrainGraph, InputError
from eigendecode.io.tables import sheets
from eigendecode.maps import load
from eigendecode.maps.atlas import load_atlas
from eigendecode.maps.load import iter_maps, load_maps

NAMES = ["L_V1", "L_4", "L_ACC", "R_V1", "R_4", "R_ACC"]
VALUES = (np.random.default_rng(0).normal(size=(8, 6)) * [1, 1, 3000, 1, 1, 1]).round(4)
INFO = pd.DataFrame(
    {"subject": np.repeat(["01", "1", "02", "03"], 2), "label": ["NA", "né, 2"] * 4}
)
TABLE = pd.concat(
    [INFO.assign(age=np.arange(8) + 20.5), pd.DataFrame(VALUES, columns=NAMES)], axis=1
)
TEXT = TABLE.to_csv(index=False, lineterminator="\n")


@pytest.fixture
def read(tmp_path):
    def run(table, **options):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / "maps.csv").write_bytes(text.encode())
        return load_maps(tmp_path / "maps.csv", **{"columns": ["subject", "label"]} | options)

    return run


def csv(**options):
    return lambda path: TABLE.to_csv(path, **{"index": False} | options)


def text(changed):
    return lambda path: path.write_bytes(changed.encode())


SAVED = {
    "plain.tsv": csv(sep="\t"),
    "german.csv": csv(sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n"),
    "quoted_commas.csv": csv(decimal=","),
    "thousands.csv": csv(float_format="{:,.4f}".format),
    "unicode.txt": csv(sep="\t", encoding="utf-16"),
    "spaces.txt": csv(sep=" "),
    "index.csv": csv(index=True),
    "from_r.txt": csv(index=True, index_label=False, sep=" ", quoting=2),
    "zipped.csv.gz": csv(),
    "capitals.csv": csv(header=["Subject", "LABEL", "Age", *NAMES]),
    "title.csv": text("Betas, March 3\nby lab" + "," * 8 + "\n\n" + TEXT),
    "hint.csv": text("sep=,\n# exported\n" + TEXT + "# end\n"),
    "empty_rows.csv": text(TEXT.replace("\n", "\n,,,,,,,,\n \n")),
    "trailing.csv": text(TEXT.replace("\n", ",\n")),
    "minus.csv": text(TEXT.replace("-", "−")),
    "macos.csv": text(TEXT.replace("é", "e\u0301", 1).replace("\n", "\r")),
    "book.xlsx": lambda path: TABLE.to_excel(path, startrow=2, startcol=1),
    "merged.xlsx": TABLE.set_index(["subject", "label"]).to_excel,
    "frame.parquet": lambda path: TABLE.set_index("subject").to_parquet(path),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("regions", [None, NAMES[::-1]])
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, name, regions):
    SAVED[name](tmp_path / name)
    table = load_maps(tmp_path / name, columns=["subject", "label"], regions=regions)
    assert list(table.values) == NAMES
    np.testing.assert_array_equal(table.values, VALUES)
    assert table.info[["subject", "label"]].to_dict("list") == INFO.to_dict("list")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "is empty"),
        (TEXT.partition("\n")[0], "no rows"),
        (TEXT[:-30], "cut off"),
        (TEXT.replace("label", "lable"), "no column 'label'.*Did you mean 'lable'"),
        (TEXT.replace("age", "label"), "Several columns"),
        (TEXT.replace("R_4", "L_4"), "Repeated region names.*'L_4'"),
        (TEXT.replace("0.1257", "#DIV/0!"), "'#DIV/0!' in data row 1, column 'L_V1'"),
        (TEXT.replace("0.1257", "inf"), "row 1, column 'L_V1'.*infinite"),
        (TEXT.replace("0.1257", '"0,1257"'), "is not a number like"),
        (TABLE.assign(L_4="(0.5)", R_4="0.5-"), r"'\(0.5\)' in data row 1, column 'L_4'"),
        (TEXT + "04,x,1,,,,,,\n", "no value in data row 9"),
        (TEXT + "Total,,1,2,3,4,5,6,7\n", "'Total', is no map"),
        ("subject;label;L_V1;R_V1\na;b;1,234;2,345\n", "decimals or thousands"),
        ("subject,label,path\n1,a,a.nii.gz\n", "no image at .*a.nii.gz"),
    ],
)
def test_a_faulty_table_gets_a_message_with_the_cause(read, table, message):
    with pytest.raises(InputError, match=message):
        read(table)


def test_text_in_another_encoding_is_not_guessed(tmp_path):
    TABLE.to_csv(tmp_path / "maps.csv", encoding="cp1252")
    with pytest.raises(InputError, match="CSV UTF-8"):
        load_maps(tmp_path / "maps.csv")


def test_missing_values_and_constant_regions_are_kept_and_counted(read):
    table = read(TABLE.assign(L_4=["n/a", "", *VALUES[2:, 1]], R_4=0, R_V1=np.nan))
    assert list(table.values) == NAMES
    assert table.values.isna().sum().tolist() == [0, 2, 0, 8, 0, 0]
    assert "10, in regions 'L_4', 'R_V1'" in table.notes[1]
    assert "carry nothing: 'R_V1', 'R_4'" in table.notes[2]


def with_regions(names, **other):
    values = np.random.default_rng(0).normal(size=(8, len(names)))
    return pd.concat([INFO.assign(**other), pd.DataFrame(values, columns=names)], axis=1)


@pytest.mark.parametrize(
    "names",
    [
        [*NAMES, "Brain-Stem"],
        [f"voxel_{i}" for i in range(12)],
        [f"{x}_{y}_0" for x in range(-2, 2) for y in range(3)],
        [str(i) for i in range(12)],
        ["Fusiform gyrus", "Calcarine cortex", "Putamen"],
        ["lFFA", "PPA", "vmPFC", "Left-VentralDC"],
    ],
)
def test_no_other_numeric_column_becomes_a_region(read, names):
    other = {"age": VALUES[:, 0], "meanFD": VALUES[:, 1], "run": 1, "lure": [0, 1] * 4}
    table = read(with_regions(names, **other))
    assert list(table.values) == names
    assert "'age', 'meanFD', 'run', 'lure'" in table.notes[0]


def test_unnamed_columns_are_numbered_and_join_by_position(read):
    table = read(with_regions([""] * 6), regions=NAMES)
    np.testing.assert_array_equal(table.values, with_regions(NAMES)[NAMES])
    assert list(table.values) == list("012345")
    with pytest.raises(InputError, match=r"7 regions in .* and 6 in the graph"):
        read(with_regions(list("0123456")), regions=NAMES)


@pytest.mark.parametrize("names", [NAMES, ["FFA", "PPA", "EBA"]])
@pytest.mark.parametrize("stray", ["anxiety", "R_squared", "L_dopa"])
def test_a_doubtful_column_is_an_error_that_a_list_of_regions_mends(read, names, stray):
    table = with_regions(names, **{stray: VALUES[:, 0]})
    with pytest.raises(InputError, match=f"'{stray}'.*--regions FILE"):
        read(table)
    assert list(read(table, regions=names).values) == names


def test_a_measure_of_anatomy_is_no_region(read):
    assert list(read(with_regions(NAMES, hippocampal_volume=VALUES[:, 0])).values) == NAMES
    with pytest.raises(InputError, match="cortical_thickness"):
        read(with_regions(NAMES, cortical_thickness=VALUES[:, 0]))


def test_the_size_of_an_unnamed_graph_settles_doubtful_columns(read):
    names = [*(f"BA{number}" for number in range(4, 16)), "BA3a"]
    assert list(read(with_regions(names), n_regions=13).values) == names
    for count in (None, 12):
        with pytest.raises(InputError, match="'BA3a'"):
            read(with_regions(names), n_regions=count)


def test_the_regions_that_parcellate_wrote_are_known_whatever_their_names(read):
    table = with_regions(["FFA", "Age area", "PPA"], coverage=0.9)
    table = table.assign(lowest_coverage=0.5, anxiety=VALUES[:, 0])
    assert list(read(table).values) == ["FFA", "Age area", "PPA"]


def test_a_region_on_one_side_only_is_listed(read):
    with pytest.raises(InputError, match=r"Missing from .*'R_MT'"):
        read(TABLE, regions=[*NAMES, "R_MT"])
    with pytest.raises(InputError, match=r"Not in the graph.*'R_ACC'"):
        read(TABLE, regions=NAMES[:-1])


def test_images_come_from_a_folder_or_from_paths_relative_to_a_table(read, tmp_path):
    def image(values):
        return nib.Nifti1Image(np.reshape(values, (1, 2, 3)), np.eye(4))

    image(np.arange(1.0, 7)).to_filename(tmp_path / "atlas.nii")
    atlas = load_atlas(tmp_path / "atlas.nii", pd.DataFrame({"index": range(1, 7), "name": NAMES}))
    (tmp_path / "betas").mkdir()
    files = [f"betas/sub-0{number}_contrast-a_statmap.nii" for number in range(8)]
    for values, file in zip(VALUES, files, strict=True):
        image(values).to_filename(tmp_path / file)
    listed = read(INFO.assign(file=files, score=0.5), atlas=atlas, where={"label": ["NA"]})
    np.testing.assert_allclose(listed.values[NAMES], VALUES[::2], rtol=1e-6)
    found = load_maps(tmp_path / "betas", atlas=atlas, where={"sub": ["03"]})
    np.testing.assert_allclose(found.values[NAMES], VALUES[[3]], rtol=1e-6)
    np.testing.assert_array_equal(read(TABLE.assign(file=files), atlas=atlas).values, VALUES)


def test_where_compares_text(read):
    table = read(TABLE, where={"Subject": ["01", "03"], "label": ["NA"]})
    np.testing.assert_array_equal(table.values, VALUES[[0, 6]])
    assert table.values.index.tolist() == table.info.index.tolist() == [0, 6]
    with pytest.raises(InputError, match=r"has subject=2\. Choose from: '01', '02', '03', '1'"):
        read(TABLE, where={"subject": ["01", "2"]})


def test_participants_join_by_subject(read, tmp_path):
    people = tmp_path / "participants.tsv"
    people.write_text("participant_id\tgroup\nsub-03\ta\nsub-1\tn/a\nsub-01\tb\nsub-02\ta\n")
    options = {"participants": people, "subject": "subject", "columns": ["Group"]}
    assert read(TABLE, **options).info["Group"].tolist()[::2] == ["b", "", "a", "a"]
    np.testing.assert_array_equal(read(TABLE, **options, where={"group": ["a"]}).values, VALUES[4:])
    with pytest.raises(InputError, match=r"not in .*participants\.tsv: '04'"):
        read(TABLE.replace("03", "04"), **options)
    with pytest.raises(InputError, match="disagree on column 'group'"):
        read(TABLE.assign(group="a"), **options)


@pytest.mark.parametrize("name", ["maps.csv", "maps.parquet"])
def test_chunks_are_small_and_add_up_to_the_table(tmp_path, monkeypatch, name):
    monkeypatch.setattr(sheets, "_BLOCK_BYTES", 2000)
    monkeypatch.setattr(sheets, "_BLOCK_CELLS", 50)
    monkeypatch.setattr(load, "_CHUNK_VALUES", 100)
    long = pd.concat([TABLE] * 50, ignore_index=True)
    (long.to_csv if name.endswith("csv") else long.to_parquet)(tmp_path / name, index=False)
    chunks = [chunk.values for chunk in iter_maps(tmp_path / name, where={"label": ["NA"]})]
    assert max(map(len, chunks)) < 40
    pd.testing.assert_frame_equal(pd.concat(chunks), long[NAMES].reset_index(drop=True)[::2])


def test_a_workbook_must_hold_one_visible_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        TABLE[:4].to_excel(book, sheet_name="pilot")
        TABLE.to_excel(book, sheet_name="study")
    with pytest.raises(InputError, match="'pilot', 'study'"):
        load_maps(tmp_path / "book.xlsx")
    book = openpyxl.load_workbook(tmp_path / "book.xlsx")
    book["pilot"].sheet_state = "hidden"
    book.save(tmp_path / "book.xlsx")
    assert len(load_maps(tmp_path / "book.xlsx").values) == 8


def test_a_small_file_of_a_huge_table_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    pd.DataFrame({"L_V1": np.zeros(2_000_001, np.int8)}).to_parquet(tmp_path / "long.parquet")
    (tmp_path / "wide.csv").write_text((",".join(["0.5"] * 30_000) + "\n") * 2)
    for name in ("far.xlsx", "long.parquet", "wide.csv"):
        with pytest.raises(InputError, match="past the limit"):
            load_maps(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "columns"), [("hcp30", ["condition", "subject"]), ("ibc64", ["task", "split"])]
)
def test_real_tables_load_with_and_without_their_graph(real_data, name, columns):
    graph = BrainGraph.from_connectome(real_data / name / "functional_graph.tsv")
    expected = pd.read_csv(real_data / name / "maps.tsv", sep="\t").iloc[:, -graph.n_regions :]
    for regions in (None, graph.regions):
        table = load_maps(real_data / name / "maps.tsv", regions=regions, columns=columns)
        pd.testing.assert_frame_equal(table.values, expected)

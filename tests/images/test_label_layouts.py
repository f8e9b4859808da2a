"""Each package's list of labels gives the same names, for an atlas and for a connectome."""

import numpy as np
import pytest

from eigendecode import BrainGraph, InputError, parcellate
from eigendecode.maps.atlas import load_atlas

NAMES = ["L_back", "L_front", "R_back", "R_front"]
ROWS = [*enumerate(NAMES, 1)][::-1]
WEIGHTS = np.add.outer(np.arange(1.0, 5), np.arange(1, 5)) * (1 - np.eye(4))


def lines(form, *before):
    return "\n".join([*before, *(form.format(i=i, name=name, below=i - 1) for i, name in ROWS)])


def xml(kind, form):
    return f"<atlas><header><type>{kind}</type></header><data>{lines(form)}</data></atlas>"


LAYOUTS = {
    "freesurfer": lines("{i}  {name}\t 25 5  0 0 # new", "#No. Label Name:", "0 Unknown 0 0 0 0"),
    "schaefer": lines("{i}\t{name}\t120\t18\t131\t0"),
    "mrtrix": lines(
        "{i} X{i} {name} 9 9 9 255\n{i} X{i} {name}-Proper 9 9 9 255", "0 ??? Unknown 0 0 0 0"
    ),
    "itk-snap": lines('{i} 255 0 9 0.5 1 1 "{name}"', "# ITK-SnAP", '0 0 0 0 0 0 0 "Clear Label"'),
    "aal": lines("X{i}G\t{name}\t{i}"),
    "mricron": lines("{i} {name} 200{i}\r"),
    "jhu": lines("{i}\t{name}", "0\tUnclassified"),
    "workbench": lines("{name}\n{i} 120 18 9 255"),
    "neuroparc": lines('{i},"{name}"'),
    "name first": lines("{name};{i}"),
    "numpy": lines("{i} {name} visual", "# index name network"),
    "fsl maxprob": xml("Probabalistic", '<label index="{below}" x="1">{name}</label>'),
    "fsl labels": xml("Label", '<label index="{i}">{name}</label>'),
    "aal xml": xml("Label", "<label><index>{i}</index><name>{name}</name></label>"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_names_join_by_label(brain, tmp_path, layout, encoding):
    (path := tmp_path / "labels").write_text(LAYOUTS[layout], encoding)
    assert list(load_atlas(brain.atlas, path).names) == NAMES
    assert list(BrainGraph.from_connectome(WEIGHTS, 2, path).regions) == NAMES


@pytest.mark.parametrize(
    "form", ["{i} {name} area", "{i}   {name} area  25 5 0 0", "{i},{name} area"]
)
def test_names_with_spaces_stay_whole(brain, tmp_path, form):
    (tmp_path / "labels").write_text(lines(form) + "\n" + form.format(i=9, name="one more"))
    assert load_atlas(brain.atlas, tmp_path / "labels").names[0] == "L_back area"


@pytest.mark.parametrize(
    ("text", "message"), [(LAYOUTS["aal xml"][:-20], "cut off"), ("<html/>", "lists no labels")]
)
def test_damaged_xml_is_refused(brain, tmp_path, text, message):
    (tmp_path / "labels.xml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_atlas(brain.atlas, tmp_path / "labels.xml")


def test_a_list_from_the_background_on_counts_labels_from_zero(brain):
    gap = brain.volume("gap.nii", np.where(brain.labels == 2, 0, brain.labels))
    values = parcellate(brain.volume("map.nii", brain.steps), gap, ["Background", *NAMES])
    assert values.iloc[0].to_dict() == {"L_back": 10, "R_back": 30, "R_front": 40}


def test_a_bids_table_is_inherited_by_its_own_atlas_alone(brain, tmp_path):
    (tmp_path / "dataset_description.json").write_text("{}")
    brain.table("atlas-A_dseg.tsv", index=[1, 2, 3, 4], name=NAMES)
    ours, other = (brain.volume(f"tpl-X/tpl-X_atlas-{n}_dseg.nii", brain.labels) for n in "AB")
    assert list(load_atlas(ours).names) == NAMES
    assert load_atlas(other).names == ("1", "2", "3", "4")


def test_the_medial_wall_is_no_region_of_an_atlas(brain):
    names = {1: "a", 2: "Medial_wall", 3: "unknown", 4: "b"}
    pair = [
        brain.surface(f"{side}.x.label.gii", np.arange(5), names=names) for side in ("lh", "rh")
    ]
    assert load_atlas(pair).names == ("L_a", "L_b", "R_a", "R_b")


def test_the_walls_of_a_list_leave_the_matrix_unless_they_are_out_of_place():
    walled = np.insert(np.insert(WEIGHTS, [0, 2], 0, axis=0), [0, 2], 0, axis=1)
    names = ["medial_wall", *NAMES[:2], "medial_wall", *NAMES[2:]]
    for matrix in (walled, WEIGHTS):
        graph = BrainGraph.from_connectome(matrix, 2, names)
        assert (list(graph.regions), graph.connectome.tolist()) == (NAMES, WEIGHTS.tolist())
    with pytest.raises(InputError, match="medial wall or background at a row"):
        BrainGraph.from_connectome(walled, 2, ["medial_wall", "medial_wall", *NAMES])


def test_stacked_label_volumes_are_told_from_percentages(brain):
    stack = brain.volume("stack.nii", np.stack([brain.labels, (brain.labels + 1) // 2], axis=-1))
    with pytest.raises(InputError, match="stack of 2 label volumes"):
        load_atlas(stack)
    percent = brain.volume("percent.nii", np.rint(20 * np.abs(brain.noise(3))))
    assert load_atlas(percent).kind == "probabilistic"

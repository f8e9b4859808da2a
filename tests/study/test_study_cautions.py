"""What a study tells its user about the inputs that it accepts."""

import numpy as np
import pandas as pd

from eigendecode.datasets.example import write_example
from eigendecode.io.tables import read_table
from eigendecode.report.brain.anatomy import Anatomy
from eigendecode.report.view import View
from eigendecode.study.runner import load_dataset
from eigendecode.study.settings import read_study


def notes(lab, table, **source):
    lab.save(table)
    return " ".join(load_dataset(read_study(lab.write(source=source)), "sim").notes)


def test_clean_maps_need_no_note(lab):
    assert notes(lab, lab.table) == ""


def test_how_confounds_were_modelled_and_where_they_stay(lab):
    site = np.where(lab.table.subject == "sub-01", 12, 10 + lab.table.index % 2)
    told = notes(
        lab, lab.table.assign(age=20 + lab.table.index % 7, site=site), confounds=["age", "site"]
    )
    assert "age as a straight line, site as categories" in told
    assert "site is missing, or of a category that training never saw, for 12 " in told
    assert "Confound age" not in told


def test_an_unused_subject_column_serves_as_subjects_unless_it_is_the_label(lab):
    assert "'subject' holds people" in notes(lab, lab.table, subject=None)
    by_run = lab.table.assign(fold=lab.table.index % 3)
    assert notes(lab, by_run, subject=None, label="subject") == ""


def test_a_measurement_that_shows_in_the_maps_is_not_taken_for_people(lab):
    table = lab.table.rename(columns={"subject": "age"}).assign(fold=lab.table.index % 2)
    assert "people" not in notes(
        lab, table.assign(age=20 + pd.factorize(table.age)[0]), subject=None
    )


def test_an_unscored_class_is_told_on_the_terminal(lab, cli):
    lab.save(lab.table.assign(condition=lab.table.condition.mask(lab.table.index == 0, "n/a")))
    code, _, told = cli(*lab.decode(select="prune", jobs=-1))
    assert code == 0
    assert "'n/a' is decoded as a class" in told
    assert "absent from training" in told


def test_predictions_name_the_rows_of_the_input_whatever_was_left_out(lab):
    results = lab.run(source={"where": {"condition": ["class2", "class3"]}})
    found = results.table("predictions")
    assert found.label.tolist() == lab.table.condition[found.row].tolist()
    assert found.subject.tolist() == lab.table.subject[found.row].tolist()


def test_an_atlas_without_names_follows_the_maps_and_not_the_graph(lab):
    simulation = write_example(lab.folder, images=False)
    labels = read_table(lab.folder / "atlas.tsv")
    (lab.folder / "atlas.tsv").unlink()
    names = list(labels.name)
    lab.save(read_table(lab.folder / "maps.tsv")[["subject", "condition", *names]])
    other = [names[1], names[0], *names[2:]]
    lab.save(simulation.connectome.loc[other, other].reset_index(names="region"), "graph.tsv")
    results = lab.run(source={"atlas": "atlas.nii.gz", "folds": 2})
    assert "by position" in " ".join(results.notes("sim"))
    drawn = Anatomy.of(View(results)).table["index"]
    assert drawn[names].tolist() == labels["index"].astype(int).tolist()

import pytest

from eigendecode import Results
from eigendecode.report.answer import answer
from eigendecode.report.page import tables
from eigendecode.report.page.methods import write_methods
from eigendecode.report.view import View


def opening(folder):
    return " ".join(f"{found.claim} {found.detail}" for found in answer(View(Results(folder))))


def edit(folder, name, where, **values):
    results = Results(folder)
    tables = {file: results.table(file[:-4]) for file in results.record.files if ".tsv" in file}
    table = tables[f"{name}.tsv"]
    table.loc[table.eval(where), list(values)] = list(values.values())
    Results.of(results.settings, results.record, tables).write(folder)


def test_the_opening_quotes_the_tables(report):
    text, results = opening(report), Results(report)
    score = results.table("summary").query("chosen").iloc[0]
    assert text.startswith("The labels decode above chance in unseen subjects.")
    assert f"is {score['test_balanced_accuracy']:.1%} " in text
    assert f" to {score['test_balanced_accuracy_high']:.1%})" in text and "gives 14.3%" in text
    assert "7 of 7 planted" in text and "7 of the 32 frequencies" in text
    stability = results.table("stability").query("n_frequencies == 7").iloc[0]
    assert f"IoU {stability['iou']:.2f}, against {stability['iou_shuffled']:.2f} with shuf" in text
    assert "The graph beats a PCA basis and a shuffled graph" in text


def test_each_class_relies_first_on_its_planted_frequency(report):
    rows = tables.planted(View(Results(report)))
    assert len(rows) == 7 and all(row["Relies most on"] == row["Planted"] for row in rows)


def test_maps_without_signal_get_no_claim(make_results):
    text = opening(make_results(effect=0))
    assert text.startswith("The labels do not decode") and "Do not interpret" in text
    assert "No single frequency is informative" in text
    assert "more stable" not in text and "beats" not in text


@pytest.mark.parametrize(
    ("table", "where", "values", "expected"),
    [
        ("comparisons", "against == 'pca' and n_frequencies == 3",
         {"difference": -0.091, "p_value_corrected": 0.01},
         ["The graph loses to a PCA basis", "worse at K = 3, by 9.1 points"]),
        ("comparisons", "against == 'pca'", {"p_value_corrected": 0.2}, ["but not a PCA basis"]),
        ("comparisons", "comparison == 'control'", {"p_value_corrected": 0.2},
         ["The graph does not clearly beat"]),
        ("comparisons", "comparison == 'rival'", {"difference": -0.2, "p_value_corrected": 0.01},
         ["loses to the best standard classifier", "−20.0 points"]),
        ("comparisons", "comparison == 'rival'",
         {"difference": -0.2, "difference_low": -0.3, "difference_high": -0.1,
          "p_value_corrected": 0.1}, ["scores below the best standard classifier"]),
        ("stability", "n_frequencies == 3", {"iou": 0.6, "iou_shuffled": 0.57},
         ["hardly more stable"]),
        ("summary", "chosen", {"p_value": 0.2}, ["do not decode clearly"]),
        ("summary", "chosen", {"test_balanced_accuracy_low": 0.3}, ["do not decode clearly"]),
    ],
)  # fmt: skip
def test_bad_news_is_said_plainly(make_results, table, where, values, expected):
    folder = make_results(effect=5, atlas=False)
    edit(folder, "comparisons", "comparison == 'control'", p_value_corrected=0.01)
    assert not any(words in opening(folder) for words in expected)
    edit(folder, table, where, **values)
    assert all(words in opening(folder) for words in expected), opening(folder)


def test_without_subjects_nothing_is_claimed_of_subjects_or_of_tests(make_results):
    folder = make_results(names=("patient", "control"), subjects=False, permutations=0)
    text = opening(folder)
    assert "could not be tested" in text and "No frequency was tested" in text and "AUC" in text
    assert not any(words in text for words in ("unseen subjects", "95%", "beats", "loses"))


def test_learned_patterns_that_never_recur_are_not_blamed_on_the_subject_ids(make_results):
    folder = make_results(graphs=("learned",), atlas=False)
    edit(folder, "frequencies", "frequency >= 0", p_value=float("nan"))
    assert "final learned graph" in opening(folder) and "subject ids" not in opening(folder)


def test_keeping_every_frequency_does_not_count_as_finding_the_planted(make_results):
    text = opening(make_results(chosen=32, effect=0.01))
    assert "0 of 3 planted" in text and "uses all 32 frequencies" in text


def test_the_methods_hold_only_what_was_done(report, make_results):
    full = write_methods(View(Results(report)))
    bare = make_results(
        keep=(3,),
        selections=("band",),
        graphs=("learned",),
        controls=False,
        subjects=False,
        permutations=0,
    )
    bare = write_methods(View(Results(bare)))
    for words in (
        "K = 3 or 7",
        "pruning",
        "PCA",
        "LDA",
        "Holm",
        "subject",
        "smallest K",
        "shuffled",
    ):
        assert words in full.text and words not in bare.text
    assert "correlations" in bare.text and "correlations" not in full.text
    assert len(full.references) == len(bare.references) + 1

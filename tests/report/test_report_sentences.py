import pytest

from eigendecode import Results
from eigendecode.report.answer.details import details
from eigendecode.report.answer.opening import answer
from eigendecode.report.page import tables
from eigendecode.report.page.methods import write_methods
from eigendecode.report.view import View


def opening(folder):
    data = View(Results(folder))
    return " ".join(f"{found.claim} {found.detail}" for found in answer(data) + details(data))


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
    trial = results.table("comparisons").query("comparison == 'smoothness'").iloc[0]
    assert f" smoothness alone (p = {trial.p_value_corrected:.3f})" in text
    assert "p = 0.010, the smallest that it can give" in text
    band = results.table("bands").nlargest(1, "share").iloc[0]
    assert f"Band {band['first']}–{band['last']} has the largest share, {band.share:.1%}" in text
    signature = results.table("summary").query("signature").test_balanced_accuracy.item()
    assert f"of the 32 frequencies scores {signature:.1%}." in text


def test_each_class_relies_first_on_its_planted_frequency(report):
    rows = tables.planted(View(Results(report)))
    assert len(rows) == 7 and all(row["Relies most on"] == row["Planted"] for row in rows)


def test_maps_without_signal_get_no_claim(make_results):
    text = opening(make_results(effect=0))
    assert text.startswith("The labels do not decode") and "Do not interpret" in text
    assert not any(words in text for words in ("more stable", "beats", "lies in", "signature of"))


@pytest.mark.parametrize(
    ("table", "where", "values", "expected"),
    [
        ("comparisons", "against == 'pca' and n_frequencies == 3",
         {"difference": -0.091, "p_value_corrected": 0.01},
         ["The graph loses to a PCA basis", "worse at K = 3, by 9.1 points"]),
        ("comparisons", "against == 'pca'", {"p_value_corrected": 0.2}, ["but not a PCA basis"]),
        ("comparisons", "comparison == 'control'", {"p_value_corrected": 0.2},
         ["The graph does not clearly beat the controls"]),
        ("comparisons", "comparison == 'rival'", {"difference": -0.2, "p_value_corrected": 0.01},
         ["loses to the best standard classifier", "−20.0 points"]),
        ("comparisons", "comparison == 'rival'",
         {"difference": -0.2, "difference_low": -0.3, "difference_high": -0.1,
          "p_value_corrected": 0.1}, ["scores below the best standard classifier"]),
        ("stability", "n_frequencies == 3", {"iou": 0.6, "iou_shuffled": 0.57},
         ["hardly more stable"]),
        ("summary", "chosen", {"p_value": 0.2}, ["do not decode clearly"]),
        ("summary", "chosen", {"test_balanced_accuracy_low": 0.3},
         ["The maps carry the labels, but the score in unseen subjects is not clearly above"]),
        ("bands", "share >= 0",
         {"share_low": 0, "share_high": 1, "cumulative_low": 0, "cumulative_high": 1},
         ["scale of the information is uncertain"]),
        ("bands", "share >= 0", {"p_value_corrected": 0.2}, ["No band of frequencies is clearly"]),
    ],
)  # fmt: skip
def test_bad_news_is_said_plainly(make_results, table, where, values, expected):
    folder = make_results(effect=5, atlas=False)
    edit(folder, "comparisons", "comparison == 'control'", p_value_corrected=0.01)
    assert not any(words in opening(folder) for words in expected)
    edit(folder, table, where, **values)
    assert all(words in opening(folder) for words in expected), opening(folder)


def test_without_subjects_nothing_is_claimed_of_subjects_or_of_tests(make_results):
    folder = make_results(names=("patient", "control"), subjects=False, permutations=0, atlas=False)
    text = opening(folder)
    assert (
        "could not be tested" in text
        and "No single frequency could be tested" in text
        and "AUC" in text
    )
    assert not any(words in text for words in ("unseen subjects", "95%", "beats", "loses"))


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
        "Moran",
        "Thresholded patterns show the difference",
        "largest statistic",
        "subject",
        "smallest K",
        "shuffled",
    ):
        assert words in full.text and words not in bare.text
    assert "Activation patterns are the regression" in bare.text
    assert "correlations" in bare.text and "correlations" not in full.text
    assert len(full.references) == len(bare.references) + 2

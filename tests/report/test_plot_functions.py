from functools import partial

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.base import clone

from eigendecode import SpectralRegressor, plotting
from eigendecode.datasets.simulate import simulate
from eigendecode.errors import InputError
from eigendecode.io.tables import read_tsv
from eigendecode.report.charts import CHARTS


def axes():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def fitted():
    from eigendecode import SpectralDecoder

    data = simulate(n_subjects=12, n_classes=3, n_regions=32, effect=4)
    decoder = SpectralDecoder(data.graph, model="linear", n_frequencies=3)
    return decoder.fit(data.maps, data.labels, groups=data.subjects), data


@pytest.mark.parametrize("name", sorted({*CHARTS, "atlas"} - {"predictions", "roc", "pairs"}))
def test_each_figure_of_the_report_draws_on_the_callers_axes(report, name):
    ax, before = axes(), dict(matplotlib.rcParams)
    assert getattr(plotting, f"plot_{name}")(report, ax=ax) is ax
    assert ax.has_data() and dict(matplotlib.rcParams) == before


def test_the_curve_that_is_drawn_is_the_one_in_the_table(report):
    numbers = read_tsv(report / "figures/accuracy.tsv").query("series == 'Linear model, pruned'")
    line = plotting.plot_accuracy(report, ax=axes()).lines[0]
    expected = numbers[["n_frequencies", "test_balanced_accuracy"]]
    np.testing.assert_array_equal(line.get_xydata(), expected)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_label_is_never_read_as_mathematics_under_the_callers_style(report):
    ax = plotting.plot_class_pattern(report, "$_$", ax=axes())
    ax.figure.draw_without_rendering()  # a lone subscript would not parse
    assert ax.get_title().replace("\\", "") == "$_$"


def test_a_fitted_decoder_draws_its_patterns_whatever_the_order_of_the_maps(fitted, atlas):
    decoder, data = fitted
    frequency = data.planted_by_class["class1"][0]
    vector = plotting.plot_frequency(decoder, frequency, atlas=atlas, ax=axes())
    maps = data.maps.iloc[:, ::-1]
    pattern = plotting.plot_class_pattern(decoder, "class1", maps, atlas=atlas, ax=axes())
    pictures = [ax.images[0].get_array().filled(0).ravel() for ax in (vector, pattern)]
    assert np.corrcoef(pictures)[0, 1] > 0.7

    confusion = plotting.plot_confusion(decoder, maps, data.labels, ax=axes()).images[0]
    assert np.diag(confusion.get_array()).mean() == pytest.approx(decoder.score(maps, data.labels))
    kept = plotting.plot_spectrum(decoder, ax=axes()).lines[0].get_xdata()
    assert list(kept) == list(decoder.frequencies_)
    energy = plotting.plot_spectrum(decoder, maps, ax=axes()).patches
    assert sum(part.get_data().values.sum() for part in energy) == pytest.approx(1)
    losses = plotting.plot_training(decoder, ax=axes()).lines[0].get_ydata()
    assert losses[-1] == decoder.history_["loss"].iloc[-1]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_an_array_is_drawn_in_the_order_that_the_decoder_was_fitted_in(fitted):
    _, data = fitted
    maps = data.maps.iloc[:, np.random.default_rng(0).permutation(32)]
    decoder = clone(fitted[0]).fit(maps, data.labels, data.subjects)
    for plot in (
        partial(plotting.plot_class_pattern, decoder, "class1"),
        partial(plotting.plot_spectrum, decoder),
    ):
        named, bare = (
            plot(own, ax=axes()).patches[0].get_data().values for own in (maps, maps.to_numpy())
        )
        np.testing.assert_allclose(bare, named)


def test_what_cannot_be_drawn_is_refused_with_the_choices(make_results):
    folder = make_results(datasets=("one", "two"), controls=False, atlas=False)
    for call, message in (
        (lambda: plotting.plot_accuracy(folder), "'one', 'two'"),
        (lambda: plotting.plot_accuracy(folder, dataset="one", graph="other"), "from 'graph'"),
        (lambda: plotting.plot_controls(folder, dataset="one"), "has no numbers"),
        (lambda: plotting.plot_frequency(folder, 99, dataset="one"), "no frequency 99"),
        (lambda: plotting.plot_class_pattern(folder, "z", dataset="one"), "'a', 'b', 'c'"),
        (lambda: plotting.plot_atlas(folder, dataset="one"), "no mean map"),
        (lambda: plotting.plot_training(object()), "fitted SpectralDecoder"),
    ):
        with pytest.raises(InputError, match=message):
            call()


def test_a_regressor_has_one_pattern_under_the_name_of_its_number(fitted):
    maps = fitted[1].maps
    regressor = SpectralRegressor(model="linear", n_frequencies=None).fit(maps, maps.iloc[:, 0])
    drawn = plotting.plot_class_pattern(regressor, "target", maps, ax=axes())
    assert regressor.regions_[drawn.patches[0].get_data().values.argmax()] == maps.columns[0]
    with pytest.raises(InputError, match="There are: 'target'"):
        plotting.plot_class_pattern(regressor, "class1", maps)

from types import SimpleNamespace

from matplotlib.figure import Figure

import empirical


def test_a_validation_draws_and_displays_its_shapes(tmp_path):
    settings = empirical.Settings(width=4, context=6, steps=1)
    validation = empirical.validate([0.9, 0.45, -0.5], settings, shapes=[(1, 1), 2], seeds=1, out=tmp_path)
    axes = Figure().add_subplot()
    assert validation.plot(axes) is axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["2", "1+1"]
    assert list(axes.lines[0].get_ydata()) == [run.kl for run in validation.runs]
    shown = []
    validation._repr_pretty_(SimpleNamespace(text=shown.append), False)
    assert "1+1 over 2" in shown[0]
    assert "<table" in validation._repr_html_()
    assert validation.verdict in repr(validation)
    assert len(repr(validation)) < 200


def test_a_head_count_is_a_shape_of_one_layer(tmp_path, no_figures):
    settings = empirical.Settings(width=4, context=4, steps=1)
    by_heads, by_shapes = (
        empirical.validate([0.7, -0.5], settings, seeds=1, out=tmp_path, **sweep)
        for sweep in ({"heads": [1, 2, 3]}, {"shapes": ["3", "1", "2"]})
    )
    assert by_heads.to_json() == by_shapes.to_json()
    assert [forecast.suffices for forecast in by_heads.prediction.forecasts] == [False, True, True]

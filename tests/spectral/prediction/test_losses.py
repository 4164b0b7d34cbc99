import itertools

import numpy as np
import pytest

from spectral import FactoredProcess, Process, mess3, predictor_losses
from spectral._prediction import losses as _predictors


@pytest.mark.parametrize(
    ("zeta", "bayes", "context_free", "constrained", "best_linear"),
    [
        (("0.7", "0.4"), 2.177051777, 2.01728e-2, 1.81673e-3, 4.148e-4),
        (("0.7", "0.7"), 2.164957646, 3.22669e-2, 3.51974e-3, 7.803e-4),
        (("0.5", "-0.5"), 2.183226676, 1.39979e-2, 4.82156e-4, 2.695e-4),
        (("0.7", "-0.5"), 2.173818336, 2.34062e-2, 2.05806e-3, 5.947e-4),
        (("-0.5", "-0.5"), 2.182679026, 1.45456e-2, 5.96387e-4, 4.091e-4),
    ],
)
def test_the_losses_of_table_1s_processes(zeta, bayes, context_free, constrained, best_linear):
    losses = predictor_losses(FactoredProcess(mess3(zeta=z) for z in zeta))
    assert losses.bayes_cross_entropy == pytest.approx(bayes, abs=1e-9)
    assert (losses.context_free_kl, losses.constrained_kl) == pytest.approx((context_free, constrained), rel=1e-5)
    assert losses.best_linear_kl == pytest.approx(best_linear, rel=3e-4)
    assert losses.enumerated
    assert not losses.predicts_badly


def test_the_wiener_predictor_is_the_least_squares_fit_over_all_words():
    process = Process([[["1/2", "1/8"], ["1/8", "1/8"]], [["1/8", "1/4"], ["1/4", "1/2"]]]).numeric()
    marginal, rows, targets = process.marginal, [], []
    for length in range(4):
        for word in itertools.product(range(2), repeat=length):
            predictions = process.predictions(np.array(word, dtype=int))
            weight = np.sqrt(np.prod([predictions[d, x] for d, x in enumerate(word)]))
            features = np.zeros((3, 2))
            features[:length] = np.eye(2)[list(word[::-1])] - marginal
            rows.append(weight * features.ravel())
            targets.append(weight * (predictions[-1] - marginal))
    fitted = rows @ np.linalg.lstsq(rows, targets)[0]
    np.testing.assert_allclose(rows @ _predictors.wiener_effects(process, 4).reshape(6, 2), fitted, atol=1e-12)


def test_sampled_losses_are_close_to_enumerated_ones(monkeypatch):
    exact = predictor_losses(mess3(zeta="0.7"))
    monkeypatch.setattr(_predictors, "_MAX_ENTRIES", 20_000)
    monkeypatch.setattr(_predictors, "_factor_losses", _predictors._factor_losses.__wrapped__)  # Without the cache.
    sampled = predictor_losses(mess3(zeta="0.7"))
    assert not sampled.enumerated
    assert sampled.best_linear_kl == pytest.approx(exact.best_linear_kl, rel=0.05)

"""The measurements on models whose answer is known, because they were compiled from a cover."""

import io
import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

import conic
from empirical import Transformer, as_model, compile_cover, load_model, measure
from empirical._data.sampling import held_out
from empirical._data.source import ProcessSource
from empirical._model.compiler import compile_layers
from empirical._model.transformer import Architecture, untrained
from empirical._training.scoring import held_out_kl
from empirical.measure._interventions import LagAblation, _shuffled_within_lag
from spectral import FactoredProcess, InputError, even_ones, mess3, noisy_cycle, predictor_losses, wiener_weights
from spectral._input.spectrum import read_factors

SPECTRA = [(0.7, 0.4), (0.7, 0.7), (0.5, -0.5), (0.7, -0.5), (-0.5, -0.5), (-0.5, -0.25)]
LAGS = np.arange(1, 9)


def compile_heads(process, rays, attention):
    """Return one layer whose heads write `rays` with the weights `attention`, of shape (lags from 1, heads)."""
    return compile_layers(process, rays, [attention.T])


@cache
def compiled(*zeta):
    return compile_cover(conic.solve(zeta, first_lag=1, max_lag=8))


def specialised():
    return compile_heads(read_factors([0.7, 0.4]), np.eye(2), np.array([0.7, 0.4]) ** LAGS[:, None])


@pytest.mark.parametrize("zeta", [*SPECTRA, (0.3, -0.5), (0.85, 0.5, -0.5), (-0.5,)])
def test_a_compiled_model_has_the_theorys_alpha(zeta):
    model, process = compiled(*zeta), read_factors(zeta)
    assert model.architecture.heads == conic.solve(zeta, first_lag=1, max_lag=8).h_min
    tokens = held_out(process, 10, 50).tokens
    subwords = process.split(tokens[:, 1:].numpy())
    beliefs = np.dstack([f.numeric().constrained_beliefs(z) for f, z in zip(process.factors, subwords, strict=True)])
    np.testing.assert_allclose(model.resid_mid(tokens).detach()[..., : 6 * len(zeta) : 2], beliefs, atol=1e-4)

    attention = measure.effective_attention(model, zeta)
    np.testing.assert_allclose(attention.theory[:, 1:], np.array(zeta)[:, None] ** LAGS, atol=1e-12)
    np.testing.assert_allclose(attention.alpha[:, 1:], attention.theory[:, 1:], atol=0.01)
    np.testing.assert_allclose(attention.alpha[:, 0] + attention.skip, 1, atol=0.01)
    assert attention.r2().min() > 0.999
    assert attention.update_error.max() < 1e-3


def test_a_compiled_model_predicts_about_as_well_as_eq_3():
    process = read_factors([0.5, -0.5])
    assert (
        held_out_kl(compiled(0.5, -0.5), ProcessSource(process), 2048)[0] < 2 * predictor_losses(process).constrained_kl
    )


def test_compiling_follows_the_process_and_refuses_another():
    process = FactoredProcess([mess3(zeta=0.7, q=0.9), mess3(0.2, "1/3"), mess3(zeta=-0.5)], "simplexity")
    cover = conic.solve(process)
    attention = measure.effective_attention(compile_cover(cover, process, context=6), process)
    np.testing.assert_allclose(attention.alpha[[0, 2], 1], [0.7, -0.5], atol=0.01)
    assert np.isnan(attention.alpha[1]).all()
    with pytest.raises(InputError, match="lag curves differ"):
        compile_cover(cover, [0.7, 0.5])
    with pytest.raises(InputError, match="not covered"):
        compile_cover(conic.solve([0.7], max_lag=4))


def test_alpha_of_a_rotation_beside_a_smaller_factor():
    process = FactoredProcess([noisy_cycle(3, noise="0.2"), even_ones()])
    model = compile_cover(conic.solve(process, first_lag=1, max_lag=8), process)
    attention = measure.effective_attention(model, process)
    expected = [0.8**LAGS * np.cos(2 * np.pi * LAGS / 3), (-0.5) ** LAGS]
    np.testing.assert_allclose(attention.theory[:, 1:], expected, atol=1e-12)
    np.testing.assert_allclose(attention.alpha[:, 1:], expected, atol=0.01)
    assert attention.update_error.max() < 1e-3


def test_specialised_and_evenly_mixed_heads():
    apart = measure.coupling(measure.effective_attention(specialised(), [0.7, 0.4]))
    assert max(apart.polysemy, apart.collaboration) < 0.01
    np.testing.assert_allclose(np.diag(apart.matrix), [np.mean(z ** (2 * LAGS)) for z in (0.7, 0.4)], rtol=0.01)

    thirds = compile_heads(read_factors([0.7, 0.7]), np.ones((3, 2)), np.tile(0.7 ** LAGS[:, None] / 3, 3))
    mixed = measure.coupling(measure.effective_attention(thirds, [0.7, 0.7]))
    assert (mixed.polysemy, mixed.collaboration, mixed.mean_effective_heads) == pytest.approx((1, 1, 3), abs=0.01)


def test_a_dead_head_counts_for_nothing():
    model = compile_heads(read_factors([0.7]), np.array([[1.0], [0]]), np.tile(0.7 ** LAGS[:, None], 2))
    result = measure.coupling(measure.effective_attention(model, [0.7]))
    assert (result.polysemy, result.collaboration, result.mean_effective_heads) == pytest.approx((0, 0, 1))


def test_permuting_heads_and_changing_an_ov_basis_leave_the_totals():
    model = compiled(-0.5, -0.25)
    w = {name: weight.detach().clone() for name, weight in model.weights.items()}
    w |= {name: w[name][[2, 0, 1]] for name in ("W_Q", "W_K", "W_V", "W_O", "b_Q", "b_K", "b_V")}
    change = torch.eye(10) + 0.2 * torch.randn(10, 10, generator=torch.Generator().manual_seed(0))
    w["W_V"][0], w["b_V"][0], w["W_O"][0] = w["W_V"][0] @ change, w["b_V"][0] @ change, change.inverse() @ w["W_O"][0]
    before, after = (measure.effective_attention(m, [-0.5, -0.25]) for m in (model, Transformer(model.architecture, w)))
    np.testing.assert_allclose(after.per_head, before.per_head[[2, 0, 1]], atol=1e-4)
    first, second = measure.coupling(before), measure.coupling(after)
    assert (first.polysemy, first.collaboration) == pytest.approx((second.polysemy, second.collaboration), abs=1e-4)


def test_r2_has_no_fitted_scale_and_needs_three_lags():
    weak = compile_heads(read_factors([0.7]), np.ones((1, 1)), 0.5 * 0.7 ** LAGS[:, None])
    attention = measure.effective_attention(weak, [0.7])
    assert np.corrcoef(attention.alpha[0, 1:], attention.theory[0, 1:])[0, 1] > 0.999
    assert attention.r2()[0] < 0.9
    assert np.isnan(attention.r2([2])).all()


def test_odd_and_even_heads_write_with_opposite_signs_into_the_negative_factor():
    model, zeta = compiled(0.5, -0.5), [0.5, -0.5]
    raw, subspaces = measure.raw_attention(model, zeta), measure.factor_subspaces(model, zeta)
    assert raw.best_pattern == [["even", "even"], ["odd", "odd"]]
    assert raw.r2.min() > 0.999 > 0.9 > raw.r2_all_lags.max()
    np.testing.assert_allclose(raw.bos[:, -1] + raw.profiles.sum(1), 1, atol=1e-5)
    assert [basis.shape[1] for basis in subspaces.bases] == [2, 2]
    assert subspaces.overlap < 1e-6 < 0.999 < subspaces.explained_together
    np.testing.assert_allclose(measure.ov_writes(model, zeta).cosines[:, 0, 1], [1, -1], atol=1e-4)


def test_specialised_heads_write_into_one_subspace_each():
    writes = measure.ov_writes(specialised(), [0.7, 0.4])
    np.testing.assert_allclose(writes.realised, np.eye(2, 3), atol=1e-4)
    np.testing.assert_allclose(writes.from_weights, np.eye(2, 3) * [2 / 3, 2 / 3, 0] + [0, 0, 1 / 3], atol=1e-4)
    first, second, both = (result.r2 for result in measure.belief_geometry(specialised(), [0.7, 0.4]))
    assert min(first[0], second[1], *both) > 0.999 > 0.9 > max(first[1], second[0])


def test_only_shuffled_positions_hurt_attention_that_depends_on_lag():
    result = measure.qk_interventions(compiled(0.5, -0.5), [0.5, -0.5])
    assert max(abs(result.tokens), abs(result.within_lag)) < 1e-7 < 1e-3 < result.positions


def test_the_ablation_finds_the_last_lag_that_a_model_uses():
    attention = np.array([0.7, 0.4]) ** LAGS[:, None] * (LAGS[:, None] <= [2, 1])
    ablation = measure.lag_ablation(compile_heads(read_factors([0.7, 0.4]), np.eye(2), attention), [0.7, 0.4])
    assert ablation.last_relevant == [2, 1]
    np.testing.assert_allclose(ablation.rise[:, 2:], 0, atol=1e-9)


@pytest.mark.parametrize("rises", [[1e-3, 1e-9, -1e-9], [0.0, -1e-9, 0.0]])
def test_the_ablations_figure_draws_no_false_plateau(rises):
    axes = LagAblation(np.array([rises]), [1]).plot(Figure().add_subplot())
    axes.figure.savefig(io.BytesIO())
    assert axes.lines[0].get_ydata().tolist() == rises
    assert axes.get_yscale() == "log"


def token_dependent(bos=True):
    """A random model whose attention depends strongly on the tokens."""
    model = untrained(Architecture(3 + bos, 5, 8, (2,), 4, 6), init="default")
    return Transformer(model.architecture, {name: 2 * w.detach() for name, w in model.weights.items()})


def loss(model, pattern, ids=None):
    """The KL on the sequences that the interventions use, with the attention that `pattern` makes of the tokens."""
    sequences = held_out(read_factors([0.7]), 5, 1024)
    logits = model.unembed(model.resid_post(model.resid_mid(sequences.tokens, pattern(sequences.tokens))))
    exact = sequences.predictions
    return (exact * (exact.log() - logits[..., :ids].double().log_softmax(-1)[..., :3])).sum(-1).mean().item()


def test_each_qk_shuffle_costs_what_it_does_on_average():
    """The measurement draws a shuffle for each sequence. Here all sequences get the same, and each is taken in turn."""
    model = token_dependent()
    result, intact = measure.qk_interventions(model, [0.7]), loss(model, model.pattern)
    other_tokens = [loss(model, lambda tokens, k=k: model.pattern(tokens.roll(k, 0))) for k in range(2, 8)]
    orders = torch.tensor([[0, *order] for order in itertools.permutations(range(1, 5))])
    other_positions = [loss(model, lambda tokens, o=o: model.pattern(tokens, o[None])) for o in orders]
    assert result.tokens == pytest.approx(np.mean(other_tokens) - intact, rel=0.3)
    assert result.positions == pytest.approx(np.mean(other_positions) - intact, rel=0.3)
    assert min(abs(result.tokens), abs(result.positions), abs(result.within_lag)) > 1e-3


def test_a_shuffle_within_lags_moves_weights_along_their_diagonal_only():
    pattern = torch.tensor([[1, 0, 0], [0.5, 0.5, 0], [0.25, 0.5, 0.25]]).expand(400, 1, 3, 3)
    generator = torch.Generator().manual_seed(0)
    outcomes = _shuffled_within_lag(pattern, 1, generator)[:, 0].unique(dim=0)
    swapped = torch.tensor([[1, 0, 0], [2 / 3, 1 / 3, 0], [0.2, 0.4, 0.4]])
    torch.testing.assert_close(outcomes, torch.stack([pattern[0, 0], swapped]))


def test_the_ablation_of_all_lags_from_1_costs_what_a_model_without_them_loses():
    without = compile_heads(read_factors([0.7]), np.ones((1, 1)), np.zeros((8, 1)))
    gap = (
        held_out_kl(without, ProcessSource(read_factors([0.7])), 1024)[0]
        - held_out_kl(compiled(0.7), ProcessSource(read_factors([0.7])), 1024)[0]
    )
    assert measure.lag_ablation(compiled(0.7), [0.7]).rise[0, 0] == pytest.approx(gap, rel=0.02)


@pytest.mark.parametrize(("renormalise", "mask_bos"), list(itertools.product([False, True], repeat=2)))
def test_the_ablation_masks_attention_from_a_lag_on(renormalise, mask_bos):
    model = token_dependent()
    lags = torch.arange(5)[:, None] - torch.arange(5)

    def masked(tokens):
        pattern = model.pattern(tokens) * ((lags < 2) | ((torch.arange(5) == 0) & (not mask_bos)))
        return pattern / pattern.sum(-1, keepdim=True) if renormalise else pattern

    rise = measure.lag_ablation(model, [0.7], renormalise=renormalise, mask_bos=mask_bos).rise[0, 1]
    assert rise == pytest.approx(loss(model, masked, ids=3) - loss(model, model.pattern, ids=3), rel=1e-4)


def test_the_errors_of_alpha_have_their_closed_forms():
    theory = np.array([[9.0, 3, 4, 0, 0, 0, 0, 9]])
    alpha = np.array([[0.0, 4, 3, 0, 0, 0, 0, 0]])
    attention = replace(
        measure.effective_attention(compiled(0.7), [0.7]), per_head=alpha[None], theory=theory, wiener=-2 * alpha
    )
    np.testing.assert_allclose(attention.shape_errors(), [[7 / 25, 0]], atol=1e-7)
    assert attention.largest_error() == [1]
    assert attention.r2() == pytest.approx(1 - 2 / (25 - 49 / 6))
    assert attention.r2([3]) == pytest.approx(1 - 2 / (25 - 49 / 3))
    assert np.isnan(replace(attention, per_head=0 * alpha[None]).shape_errors()).all()


def test_a_model_that_reads_no_earlier_token_has_the_read_out_of_the_current_one():
    """Eq. 3 is then regressed on the current token, whose share of its variance follows from the autocorrelation."""
    zeta, first_mode = 0.7, 0.16  # Tokens k steps apart have the correlation 0.16 * 0.7^k.
    explained = total = 0
    for length in range(1, 10):
        lags = np.arange(length)
        apart = abs(lags[:, None] - lags)
        correlation = np.where(apart, first_mode * zeta**apart, 1)
        explained += correlation[0] @ zeta**lags
        total += zeta**lags @ correlation @ zeta**lags
    attention = measure.effective_attention(
        compile_heads(read_factors([0.7]), np.ones((1, 1)), np.zeros((8, 1))), [0.7]
    )
    assert attention.skip == pytest.approx(explained / 9, abs=0.02)
    assert attention.readout_r2 == pytest.approx(explained**2 / 9 / total, abs=0.02)
    assert attention.update_error == pytest.approx(1)
    np.testing.assert_allclose(attention.wiener[0], (weights := wiener_weights(mess3(zeta=0.7))) / weights[0])


def test_two_factors_that_share_a_plane_overlap_wholly():
    model = specialised()
    embedding = model.weights["W_E"].detach().clone()
    embedding[:, :6] += embedding[:, 6:12]
    embedding[:, 6:] = 0
    shared = Transformer(model.architecture, dict(model.weights) | {"W_E": embedding, "W_O": 0 * model.weights["W_O"]})
    subspaces = measure.factor_subspaces(shared, [0.7, 0.4])
    np.testing.assert_allclose([subspaces.overlap, *subspaces.explained, subspaces.explained_together], 1, atol=1e-4)


def test_without_bos_the_first_position_is_a_token_like_any_other():
    sizes = replace(token_dependent(bos=False).architecture, lag_only=True)
    model = Transformer(sizes, dict(token_dependent(bos=False).weights))
    attention, raw = measure.effective_attention(model, [0.7]), measure.raw_attention(model, [0.7])
    pattern = model.pattern(torch.zeros(1, 5, dtype=torch.long))[0].detach()
    np.testing.assert_allclose(raw.profiles.T, [pattern.diagonal(-k, 1, 2).mean(1) for k in range(5)], atol=1e-6)
    assert not raw.bos.any()
    np.testing.assert_allclose(attention.per_head, measure.lag_kernels(model, [0.7]).head[0], atol=0.02)
    assert measure.lag_ablation(model, [0.7]).rise.shape == (1, 4)
    assert measure.qk_interventions(model, [0.7]).tokens == 0


@pytest.mark.parametrize(
    "name", sorted(set(measure.__all__) - {"coupling", "lag_ablation", "lag_kernels", "training_dynamics"})
)
def test_a_second_layer_is_refused_because_its_values_mix_tokens(name):
    with pytest.raises(InputError, match="values that depend on one token, and the model has 2 layers"):
        getattr(measure, name)(untrained(Architecture(4, 5, 8, (1, 1), 4, 0)), [0.7])


@pytest.mark.parametrize("name", ["effective_attention", "raw_attention", "ov_writes"])
def test_a_model_with_bos_at_another_id_gives_the_same(name):
    usual = compile_cover(conic.solve([0.7], first_lag=1), context=5)
    weights, order = dict(usual.weights), [3, 0, 1, 2]
    weights |= {"W_E": weights["W_E"][order], "W_U": weights["W_U"][:, order], "b_U": weights["b_U"][order]}
    moved = as_model(Transformer(usual.architecture, weights))
    assert getattr(measure, name)(moved, [0.7]).to_json() == getattr(measure, name)(usual, [0.7]).to_json()


def test_an_untrained_last_position_does_not_hide_what_the_long_lags_are_worth():
    model = load_model("tests/data/transformer_lens/trained.pt")
    process = FactoredProcess(read_factors([0.7, -0.5]).factors, "simplexity")
    weights = dict(model.weights)
    weights["W_pos"] = torch.cat([weights["W_pos"], 10 * weights["W_pos"][:1].flip(1)])
    longer = Transformer(replace(model.architecture, context=11), weights)
    rises = [measure.lag_ablation(either, process).rise for either in (longer, model)]
    np.testing.assert_allclose(*rises, atol=1e-8)

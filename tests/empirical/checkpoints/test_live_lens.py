"""Against whichever version of TransformerLens is installed. CI runs these with versions 3 and 4."""

from pathlib import Path

import numpy as np
import pytest
import torch

import empirical
from empirical._checkpoints.opening import open_model
from empirical._model.transformer import Architecture, untrained
from spectral import InputError

pytestmark = pytest.mark.slow
RECORDED = torch.load(Path(__file__).parents[2] / "data" / "transformer_lens" / "settings-v2.pt")


@pytest.mark.parametrize("name", RECORDED)
def test_a_saved_model_has_the_librarys_logits(lens, tmp_path, name):
    if lens["MAJOR"] == 4 and name == "gelu-fast":
        pytest.skip("version 4 has no gelu_fast")
    model = lens["perturbed"](**RECORDED[name]["config"])
    torch.save({"model": model.state_dict(), "cfg": model.cfg}, tmp_path / "model.pt")  # With all its settings.
    tokens = RECORDED[name]["tokens"]
    for source in (tmp_path / "model.pt", model):
        torch.testing.assert_close(open_model(source).model.run(tokens).logits, model(tokens))


def test_an_export_with_uneven_layers_has_the_same_logits(lens):
    model = untrained(Architecture(4, 6, 8, (1, 3, 2), 3, 5, activation="gelu"), init="default")
    config, state = empirical.to_transformer_lens(model, lens["MAJOR"])
    peer = lens["build"](**config)
    peer.load_state_dict(state)
    torch.testing.assert_close(peer(RECORDED["plain"]["tokens"]), model(RECORDED["plain"]["tokens"]))


def test_a_live_model_measures_as_its_file_does_and_is_left_as_it_was(lens, tmp_path):
    model = lens["perturbed"](**lens["DEEP"], seed=5)
    torch.save(model.state_dict(), tmp_path / "model.pt")
    state = torch.get_rng_state()
    live = empirical.analyze(model.train(), [0.7], sequences=128)
    assert model.training
    assert torch.equal(state, torch.get_rng_state())
    stored = empirical.analyze(tmp_path / "model.pt", [0.7], heads=2, sequences=128)
    for key in ("kl_by_position", "head_kernel", "stream_kernel", "output_kernel"):
        np.testing.assert_allclose(live.to_json()[key], stored.to_json()[key], atol=1e-3)
    np.testing.assert_allclose(live.probes.belief_r2, stored.probes.belief_r2, atol=1e-3)
    np.testing.assert_allclose(live.causal.written, stored.causal.written, atol=1e-3)
    assert abs(live.causal.written[-1] - live.causal.unchanged) > 3e-3


def test_a_live_model_of_one_layer_keeps_the_papers_measurements_if_it_has_the_papers_block(lens):
    sizes = lens["DEEP"] | {"n_layers": 1}
    assert empirical.analyze(lens["perturbed"](**sizes), [0.7], sequences=64).attention.alpha.shape == (1, 6)
    rotary = empirical.analyze(lens["perturbed"](**sizes, positional_embedding_type="rotary"), [0.7], sequences=64)
    assert (rotary.attention, "learned positions" in rotary.left_out) == (None, True)
    with pytest.raises(InputError, match="later tokens"):
        empirical.analyze(lens["perturbed"](**sizes, attention_dir="bidirectional"), [0.7])

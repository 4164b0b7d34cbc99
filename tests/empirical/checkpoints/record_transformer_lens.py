"""Record what real TransformerLens computes, for tests that run without it.

Run with each of 2.16, 3.9 and 4.x: python tests/empirical/checkpoints/record_transformer_lens.py
"""

from importlib.metadata import version
from pathlib import Path

import torch

MAJOR = int(version("transformer-lens").split(".")[0])
SIZES = {"n_layers": 1, "d_model": 24, "n_heads": 3, "d_head": 8, "d_mlp": 96, "n_ctx": 10, "d_vocab": 10}
FOLDER = Path(__file__).parents[2] / "data" / "transformer_lens"
DEEP = {"n_layers": 2, "d_model": 8, "n_heads": 2, "d_head": 4, "d_mlp": 6, "n_ctx": 6, "d_vocab": 3}

# The settings that our own transformer honours in a HookedTransformer's file.
HONOURED = {
    "plain": {},
    "attention-only": {"attn_only": True},
    "unscaled": {"use_attn_scale": False},
    "scaled": {"attn_scale": 0.7},
    "scaled-by-layer": {"scale_attn_by_inverse_layer_idx": True},
    "unscaled-by-layer": {"use_attn_scale": False, "scale_attn_by_inverse_layer_idx": True},
    "gelu-fast": {"act_fn": "gelu_fast"},
    "no-norm": {"normalization_type": None},
    "folded": {"normalization_type": "LNPre"},
    "epsilon": {"eps": 0.1},
}
# Those that only TransformerLens runs.
BEYOND = {
    "shortformer": {"positional_embedding_type": "shortformer"},
    "rotary": {"positional_embedding_type": "rotary", "rotary_dim": 2, "rotary_base": 7},
    "score-cap": {"attn_scores_soft_cap": 0.5},
    "logit-cap": {"output_logits_soft_cap": 0.5},
    "parallel": {"parallel_attn_mlp": True},
    "solu": {"act_fn": "solu"},
    "solu-ln": {"act_fn": "solu_ln"},
    "rms": {"normalization_type": "RMS"},
    "rms-folded": {"normalization_type": "RMSPre"},
    "final-rms": {"final_rms": True},
    "gated": {"gated_mlp": True, "act_fn": "silu"},
    "grouped": {"n_key_value_heads": 1},
    "local": {"use_local_attn": True, "window_size": 2, "attn_types": ["local", "global"]},
    "fewer-outputs": {"d_vocab_out": 2},
}


def build(**changes):
    config = SIZES | {"act_fn": "relu", "normalization_type": "LN"} | changes
    if MAJOR < 4:
        from transformer_lens import HookedTransformer, HookedTransformerConfig

        return HookedTransformer(HookedTransformerConfig(**config, device="cpu"))
    from transformer_lens.config import TransformerBridgeConfig
    from transformer_lens.model_bridge import TransformerBridge

    return TransformerBridge.boot_native(TransformerBridgeConfig(**config), device="cpu")


def perturbed(**changes):
    """A model in which no bias is 0 and no gain is 1."""
    torch.manual_seed(0)
    model = build(**changes)
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.2 * torch.randn_like(weight)
    return model


def deep_case(settings):
    """A two-layer model's state dict, with the config that made it and its logits."""
    config = DEEP | {"act_fn": "relu"} | settings
    model, tokens = perturbed(**config), torch.randint(0, 3, (4, 6))
    return {"state_dict": model.state_dict(), "config": config, "tokens": tokens, "logits": model(tokens).detach()}


def pack(cases):
    """The cases with all their weights in one storage, which makes the file a fraction of the size."""
    tensors = [(case["state_dict"], key) for case in cases.values() for key in case["state_dict"]]
    floats = [(state, key) for state, key in tensors if state[key].is_floating_point()]
    together = torch.cat([state[key].flatten() for state, key in floats])
    for (state, key), part in zip(floats, together.split([state[key].numel() for state, key in floats]), strict=True):
        state[key] = part.view(state[key].shape)
    return cases


def record(name, fold=False, **changes):
    model = perturbed(**changes)
    if fold:
        unfolded, model = model, build(normalization_type="LNPre", **changes)
        model.load_and_process_state_dict(unfolded.state_dict(), center_unembed=False)
    following = torch.randint(0, 9, (16, 10))
    tokens = torch.cat([torch.full((16, 1), 9), following[:, :-1]], 1)
    logits = model(tokens)
    torch.nn.functional.cross_entropy(logits.flatten(0, 1), following.flatten()).backward()
    document = {"state_dict": model.state_dict(), "tokens": tokens, "following": following, "logits": logits.detach()}
    if not changes and not fold and MAJOR < 4:
        document["gradients"] = {key: weight.grad for key, weight in model.named_parameters()}
    torch.save(document, FOLDER / f"v{MAJOR}-{name}.pt")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    if MAJOR == 2:  # It is the last that stores the mask of local attention.
        cases = {name: deep_case(settings) for name, settings in (HONOURED | BEYOND).items()}
        torch.save(pack(cases), FOLDER / "settings-v2.pt")
    else:
        record("plain")
        record("attention-only", attn_only=True)
        record("gelu", act_fn="gelu", n_heads=2, d_head=5, d_mlp=7)
    if MAJOR == 3:
        record("folded", fold=True)

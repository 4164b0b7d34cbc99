"""Record what real TransformerLens computes, for tests that run without it.

Run once with release 3.9 and once with 4.x: python tests/empirical/record_transformer_lens.py
"""

from importlib.metadata import version
from pathlib import Path

import torch

MAJOR = int(version("transformer-lens").split(".")[0])
SIZES = {"n_layers": 1, "d_model": 24, "n_heads": 3, "d_head": 8, "d_mlp": 96, "n_ctx": 10, "d_vocab": 10}
FOLDER = Path(__file__).parents[2] / "data" / "transformer_lens"


def build(**changes):
    config = SIZES | {"act_fn": "relu", "normalization_type": "LN"} | changes
    if MAJOR < 4:
        from transformer_lens import HookedTransformer, HookedTransformerConfig

        return HookedTransformer(HookedTransformerConfig(**config, device="cpu"))
    from transformer_lens.config import TransformerBridgeConfig
    from transformer_lens.model_bridge import TransformerBridge

    return TransformerBridge.boot_native(TransformerBridgeConfig(**config), device="cpu")


def record(name, fold=False, **changes):
    torch.manual_seed(0)
    model = build(**changes)
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.2 * torch.randn_like(weight)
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
    record("plain")
    record("attention-only", attn_only=True)
    record("gelu", act_fn="gelu", n_heads=2, d_head=5, d_mlp=7)
    if MAJOR < 4:
        record("folded", fold=True)

"""The units of toy models and of GPT-2. It writes units_*.csv and units_*.png beside itself.

python docs/figures/units.py toys
python docs/figures/units.py text FILE
python docs/figures/units.py picture FILE
"""

import sys
from pathlib import Path

import torch
from matplotlib.figure import Figure
from torch import nn

import empirical
from empirical._units.figures import draw_curve, draw_shares, layers_figure
from spectral import Table

HERE, RUNS = Path(__file__).parent, Path("runs/units")
OVERSIZED = {(0.7, -0.5): 6, (0.7, 0.4): 4, (0.7, 0.7): 4, (0.5, -0.5): 4, (-0.5, -0.5): 4}
LANGUAGE_MODELS = ("distilbert/distilgpt2", "openai-community/gpt2")


class Plain(nn.Module):
    """One layer of PyTorch's own, with 6 heads."""

    def __init__(self):
        super().__init__()
        self.tokens, self.positions, self.out = nn.Embedding(10, 48), nn.Embedding(10, 48), nn.Linear(48, 9)
        self.layer = nn.TransformerEncoderLayer(48, 6, 192, 0.0, batch_first=True, norm_first=True)

    def forward(self, ids):
        mask = nn.Transformer.generate_square_subsequent_mask(ids.shape[1])
        return self.out(self.layer(self.tokens(ids) + self.positions.weight[: ids.shape[1]], mask))


def plainly_trained(pair, steps=6000):
    """Return a model that Adam trained on sampled tokens, with PyTorch's own initialisation."""
    torch.manual_seed(0)
    model = Plain()
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _, batch in zip(range(steps), empirical.batches(pair, size=128, context=10, seed=0), strict=False):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(batch.tokens).transpose(1, 2), batch.targets).backward()
        optimiser.step()
        schedule.step()
    return model


def bare_weights(pair, heads):
    """Return a file with the weights of a `fast` model, and no record of its process."""
    folder = RUNS / "_".join(map(str, pair))
    if not (trained := folder / f"models/model-h{heads}-s0.safetensors").exists():
        empirical.validate(list(pair), heads=[heads], seeds=1, out=folder)
    torch.save(empirical.to_transformer_lens(empirical.load_model(trained), version=3)[1], folder / "bare.pt")
    return folder / "bare.pt"


def toys():
    models = [("fast", pair, bare_weights(pair, heads)) for pair, heads in OVERSIZED.items()]
    models.append(("plain", (0.7, -0.5), plainly_trained([0.7, -0.5])))
    rows = []
    for training, pair, model in models:
        units = empirical.find_units(model, context=10)
        (layer,) = units.layers
        rates = " ".join(f"{mode.rate.real:.3f}" for mode in units.modes)
        kl = empirical.kl_to_bayes(empirical.as_model(model), list(pair), context=10)
        rows.append([training, *pair, kl, rates, units.h_min, layer.heads, layer.units, layer.pruned_heads])
        if len(rows) == 1:
            layers_figure([layer]).savefig(HERE / "units_toy.png", dpi=90)
    columns = ["training", "zeta_1", "zeta_2", "kl_to_bayes", "rates", "h_min", "heads", "units", "pruned_heads"]
    save("toys", columns, rows)


def text(path):
    rows = []
    for name in LANGUAGE_MODELS:
        units = empirical.find_units(f"hf:{name}", path, count=6)
        rows.append([name, "all", units.kl, units.kl_error, units.pruned_kl, units.pruned_kl_error, *[None] * 4])
        for layer in units.layers:
            six = layer.curve[6]
            others = (layer.worth, layer.units_90, layer.units_99, layer.pruned_heads)
            rows.append([name, layer.layer, six.kl, six.kl_error, six.pruned_kl, six.pruned_kl_error, *others])
    costs = ["kl_of_6_units", "error", "kl_of_6_heads", "its_error"]
    save("text", ["model", "layer", *costs, "worth", "units_90", "units_99", "pruned_heads"], rows)


def picture(path):
    (middle,) = empirical.find_units(f"hf:{LANGUAGE_MODELS[-1]}", path, count=6, layers=[6]).layers
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    curve, shares = figure.subplots(1, 2)
    draw_curve(curve, middle)
    draw_shares(shares, middle)
    curve.set_title(f"GPT-2, layer {middle.layer}")
    figure.savefig(HERE / "units_gpt2.png", dpi=100)


def save(name, columns, rows):
    table = Table("", columns, rows)
    (HERE / f"units_{name}.csv").write_text(f"{table.to_csv()}\n", "utf-8")
    print(table)


if __name__ == "__main__":
    {"toys": toys, "text": text, "picture": picture}[sys.argv[1]](*sys.argv[2:])

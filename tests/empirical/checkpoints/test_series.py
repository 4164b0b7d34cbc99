import json

import pytest
import torch

import empirical
from empirical._checkpoints.files import steps_in
from empirical._command.analyze import main
from empirical._model.transformer import Architecture, untrained


@pytest.mark.parametrize(
    ("names", "steps"),
    [
        ("6400 64000 700", [6400, 64000, 700]),
        ("step_1000000 step_20 final", [1000000, 20, None]),
        ("mess3_seed1_step5 mess3_seed1_step10 mess3_final", [5, 10, None]),
        ("mess3_100 mess3_20 mess3_best", [100, 20, None]),
        ("epoch=0-step=50 epoch=0-step=100 epoch=1-step=150", [50, 100, 150]),
        ("ckpt-2_loss0.91 ckpt-10_loss0.53", [2, 10]),
        ("model_500 model_2k model_1.5M", [500, 2000, 1500000]),
        ("tokens_1e6 tokens_5e5", [1000000, 500000]),
        ("step_9_000 step_10_000", [9000, 10000]),
        ("epoch_1_500 epoch_2_1000 epoch_3_1500", [500, 1000, 1500]),
        ("epoch_1_500 epoch_2_100", [None, None]),
        ("step_100_512d step_20_512d", [100, 20]),
        ("0 6400 mess3_final best_val0.81", [0, 6400, None, None]),
        ("model_1000 model_2000 best_step_1500 last_step_2000", [1000, 2000, None, None]),
        ("tokens_1.5B tokens_900M", [1500000000, 900000000]),
        ("seed0_step1 seed1_step2", [None, None]),
        ("seed0 seed1", [None, None]),
        ("l1_d8 l2_d16", [None, None]),
        ("first second", [None, None]),
    ],
)
def test_the_step_is_read_from_each_name(names, steps):
    assert [steps_in(names.split()).get(name) for name in names.split()] == steps


def save(path, seed, width=8):
    model = untrained(Architecture(3, 5, width, (1, 1), 4, 0), seed, "default")
    torch.save(empirical.to_transformer_lens(model, 2)[1], path)


@pytest.mark.slow
def test_a_folder_gives_each_checkpoint_in_the_order_of_training(command, tmp_path):
    for step in (0, 900, 10000):
        save(tmp_path / f"{step}.pt", step)
    save(tmp_path / "best.pt", 1)
    save(tmp_path / "50.pt", 1, width=6)
    torch.save({"state": {}}, tmp_path / "optimizer_900.pt")
    (tmp_path / "20000.pt").write_bytes(b"PK")
    result = command(main, tmp_path, "--zeta", 0.7, "--sequences", 64, "--json", "--out", tmp_path / "report")
    answer = json.loads(result.out)
    assert [point["step"] for point in answer["checkpoints"]] == [0, 900, 10000]
    alone = empirical.analyze(tmp_path / "900.pt", [0.7], sequences=64).to_json()
    assert all(answer["checkpoints"][1][key] == alone[key] for key in ("kl", "probes", "head_kernel"))
    assert answer["kl"] == answer["checkpoints"][-1]["kl"] != alone["kl"]
    assert "best.pt" in answer["notes"][-1]
    assert [warning.split()[0] for warning in answer["warnings"][-2:]] == ["50.pt", "20000.pt"]
    assert (tmp_path / "report" / "figures" / "checkpoints.pdf").exists()


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([], "holds neither checkpoints"),
        (["a.pt", "b.pt"], "do not show one step each"),
        (["step1.pt", "step2.pt", "step2.pth"], "both at step 2"),
        (["1.pt", "2.pt"], "the process needs 10"),
    ],
)
def test_what_is_wrong_with_a_folder_is_named(refusal, tmp_path, names, cause):
    for name in names:
        save(tmp_path / name, 0)
    assert cause in refusal(main, tmp_path, "--zeta", 0.7, 0.5)

"""The rule on simulated losses with a known truth. tests/data/seed_losses.json has real KLs, a row a head count."""

import json
import runpy
from pathlib import Path

from empirical import Settings

TESTS = Path(__file__).parents[2]
SIMULATION = runpy.run_path(str(TESTS / "benchmarks" / "verdict_simulation.py"))
SWEEPS = [(Settings(), kls) for kls in json.loads((TESTS / "data" / "seed_losses.json").read_bytes()).values()]


def test_clear_cases_are_mostly_resolved_and_seldom_wrongly():
    shares = SIMULATION["shares"](SWEEPS, SIMULATION["CLEAR"], seeds=5, cases=300)
    assert shares["right"] >= 0.8
    assert shares["wrong"] <= 0.05


def test_close_cases_are_left_open_rather_than_judged_wrongly():
    assert SIMULATION["shares"](SWEEPS, SIMULATION["CLOSE"], seeds=3, cases=300)["wrong"] <= 0.05

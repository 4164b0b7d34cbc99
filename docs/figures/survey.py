"""Draw docs/figures/survey.png and print the table of docs/survey.md. It trains whatever the run folder lacks.

python docs/figures/survey.py runs/survey
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import empirical

if __name__ == "__main__":
    study = empirical.run_study("survey", seeds=4, out=sys.argv[1])
    figure = Figure(figsize=(6.4, 5.2), layout="constrained")
    study.plot(figure.add_subplot())
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=130)
    print(study.table().to_markdown())

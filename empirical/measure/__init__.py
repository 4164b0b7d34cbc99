"""The measurements of the paper, for any number of heads and factors. Each returns data and prints nothing.

`process` is one or more processes, or the eigenvalues of Mess3 factors with q = 0.6. Measurements use held-out
sequences and fixed seeds, so they repeat exactly. docs/measurements.md gives each definition.
"""

from empirical.measure._attention import effective_attention, raw_attention
from empirical.measure._coupling import coupling
from empirical.measure._dynamics import training_dynamics
from empirical.measure._geometry import belief_geometry
from empirical.measure._interventions import lag_ablation, qk_interventions
from empirical.measure._subspaces import factor_subspaces, ov_writes

__all__ = [
    "belief_geometry",
    "coupling",
    "effective_attention",
    "factor_subspaces",
    "lag_ablation",
    "ov_writes",
    "qk_interventions",
    "raw_attention",
    "training_dynamics",
]

"""Single measurements of our `Transformer`. Each returns data and prints nothing.

`lag_kernels` takes any number of layers. The others are the paper's, for one layer with any number of heads and
factors. Measurements use held-out sequences and fixed seeds, so they repeat exactly. docs/measurements.md gives each
definition, and `empirical.analyze` takes them all, also of other people's models.
"""

from empirical.measure._attention import effective_attention
from empirical.measure._coupling import coupling
from empirical.measure._dynamics import training_dynamics
from empirical.measure._geometry import belief_geometry
from empirical.measure._interventions import lag_ablation, qk_interventions
from empirical.measure._patterns import raw_attention
from empirical.measure._subspaces import factor_subspaces, ov_writes
from empirical.measure._survey import lag_kernels

__all__ = [
    "belief_geometry",
    "coupling",
    "effective_attention",
    "factor_subspaces",
    "lag_ablation",
    "lag_kernels",
    "ov_writes",
    "qk_interventions",
    "raw_attention",
    "training_dynamics",
]

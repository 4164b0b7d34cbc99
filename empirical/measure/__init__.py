"""Single measurements. Each returns data and prints nothing, and `empirical.analyze` takes them all.

`lag_ablation` takes any model, and `lag_kernels` any that shows its heads' outputs. The others take the paper's model
of one layer, with any number of heads. A `process` is one or more processes, or the eigenvalues of Mess3 factors with
q = 0.6. A model that does not fit raises `spectral.InputError`. Sequences are held out, and seeds are fixed.
"""

from empirical.measure._attention import effective_attention
from empirical.measure._coupling import coupling
from empirical.measure._dynamics import training_dynamics
from empirical.measure._geometry import belief_geometry
from empirical.measure._interventions import lag_ablation, qk_interventions
from empirical.measure._kernels import lag_kernels
from empirical.measure._patterns import raw_attention
from empirical.measure._subspaces import factor_subspaces, ov_writes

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

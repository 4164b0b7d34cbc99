"""What an attention layer must compute: processes, spectral projectors and belief updates.

Equation numbers refer to "When Is an Attention Head a Computational Unit? Shared Circuits Despite
Orthogonal Representations". Vectors are rows, and exact results are plain sympy objects.

>>> import sympy as sp, spectral
>>> p, q = sp.symbols("p q", positive=True)
>>> list(spectral.mess3(p, q).projectors())
[1, 1 - 3*p]
"""

from spectral import _startup
from spectral._input.process_files import load_process
from spectral._input.spectrum import ProcessLike, SpectrumLike
from spectral._numeric.arrays import NumericProcess
from spectral._prediction.losses import PredictorLosses, predictor_losses
from spectral._prediction.wiener import wiener_weights
from spectral._process.combinations import chain, joint, mixture, noisy
from spectral._process.factored import FactoredProcess
from spectral._process.families import (
    coin,
    days_of_week,
    even_ones,
    fanizza,
    leaky_rrxor,
    matching_parens,
    mess3,
    mr_name,
    no_consecutive_ones,
    noisy_cycle,
    post_quantum,
    rrxor,
    sns,
    tom_quantum,
    zero_one_random,
)
from spectral._process.lag_curve import LagCurve
from spectral._process.process import Process, from_hmm
from spectral._process.words import mixed_state_tree, myopic_entropy
from spectral._support.errors import ImpossibleWordError, InputError
from spectral._support.table import Table
from spectral._tokens.options import Tokens

__all__ = [
    "FactoredProcess",
    "ImpossibleWordError",
    "InputError",
    "LagCurve",
    "NumericProcess",
    "PredictorLosses",
    "Process",
    "ProcessLike",
    "SpectrumLike",
    "Table",
    "Tokens",
    "chain",
    "coin",
    "days_of_week",
    "even_ones",
    "fanizza",
    "from_hmm",
    "joint",
    "leaky_rrxor",
    "load_process",
    "matching_parens",
    "mess3",
    "mixed_state_tree",
    "mixture",
    "mr_name",
    "myopic_entropy",
    "no_consecutive_ones",
    "noisy",
    "noisy_cycle",
    "post_quantum",
    "predictor_losses",
    "rrxor",
    "sns",
    "tom_quantum",
    "wiener_weights",
    "zero_one_random",
]

"""What an attention layer must compute: processes, spectral projectors and belief updates.

Equation numbers refer to "When Is an Attention Head a Computational Unit? Shared Circuits Despite
Orthogonal Representations". Vectors are rows, and exact results are plain sympy objects.

>>> import sympy as sp, spectral
>>> p, q = sp.symbols("p q", positive=True)
>>> list(spectral.mess3(p, q).projectors())
[1, 1 - 3*p]
"""

from spectral._errors import ImpossibleWordError, InputError
from spectral._factored import FactoredProcess
from spectral._families import mess3
from spectral._lag_curve import LagCurve
from spectral._numeric import NumericProcess
from spectral._predictors import PredictorLosses, predictor_losses
from spectral._process import Process

__all__ = [
    "FactoredProcess",
    "ImpossibleWordError",
    "InputError",
    "LagCurve",
    "NumericProcess",
    "PredictorLosses",
    "Process",
    "mess3",
    "predictor_losses",
]

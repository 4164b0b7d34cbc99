"""The measurements of an analysis, in the order in which they are taken and reported."""

from collections.abc import Sequence
from typing import Any

from empirical.measure._attention import ATTENTION, CONTROL
from empirical.measure._belief_mse import BELIEF_MSE
from empirical.measure._coupling import COUPLING
from empirical.measure._diagnosis import DIAGNOSIS
from empirical.measure._dynamics import DYNAMICS
from empirical.measure._evidence import CAUSAL, EVIDENCE
from empirical.measure._geometry import GEOMETRY
from empirical.measure._heads import LAGS, REMOVAL
from empirical.measure._interventions import ABLATION, QK
from empirical.measure._kernels import KERNELS
from empirical.measure._loss import LOSS
from empirical.measure._measurement import Measurement
from empirical.measure._patterns import RAW
from empirical.measure._prediction import PREDICTION
from empirical.measure._probes import PROBES
from empirical.measure._shape import SHAPE
from empirical.measure._subspaces import OV, SUBSPACES

MEASUREMENTS: Sequence[Measurement[Any]] = (
    PREDICTION,
    DIAGNOSIS,
    LOSS,
    LAGS,
    REMOVAL,
    PROBES,
    BELIEF_MSE,
    EVIDENCE,
    CAUSAL,
    KERNELS,
    SHAPE,
    ATTENTION,
    CONTROL,
    RAW,
    COUPLING,
    SUBSPACES,
    OV,
    QK,
    ABLATION,
    GEOMETRY,
    DYNAMICS,
)

"""What the results of the measurements share: their way into numpy and JSON."""

from typing import Any

import numpy as np
from torch import Tensor

from spectral._support import Floats


def to_numpy(tensor: Tensor) -> Floats:
    """Return a tensor as a float64 array."""
    return tensor.detach().double().cpu().numpy()


def r_squared(estimate: Floats, truth: Floats) -> float:
    """Return 1 - SSE/SST along the first axis, with no fitted scale. It is NaN if the truth does not vary."""
    spread = ((truth - truth.mean(0)) ** 2).sum()
    return float(1 - ((estimate - truth) ** 2).sum() / spread) if spread > 1e-20 else np.nan


def plain(value: Any) -> Any:
    """Return a value with arrays as lists and NaN as None, for JSON."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if np.isfinite(value) else None
    return value

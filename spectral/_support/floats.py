"""The type of most numerical results."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

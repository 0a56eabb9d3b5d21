"""Array type aliases. In a batch of rolls, the last axis indexes the rolls."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Ints = NDArray[np.intp]

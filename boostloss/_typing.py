"""Type aliases for all layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
"""A NumPy array of float32 or float64."""

type Namespace = Any
"""``numpy``, or an object that has its elementwise functions under the same names."""

type Array = Any
"""An array of the namespace in use: NumPy's, PyTorch's, or a tracer."""

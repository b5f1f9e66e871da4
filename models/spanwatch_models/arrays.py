"""Array types. Each function's docstring gives the shapes."""

from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]
    Mask: TypeAlias = NDArray[np.bool_]
else:  # so that reading a site file does not load numpy
    Array = Mask = Any

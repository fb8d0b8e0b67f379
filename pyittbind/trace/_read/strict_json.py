"""Values as strict JSON can hold them."""

import math
from typing import Any


def plain(value: Any) -> Any:
    """NaN and the infinities become the strings that `float` reads back; bytes become hex."""
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value

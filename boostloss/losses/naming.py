"""Build loss names that the three frameworks and MLflow all accept as metric names."""

import re
import zlib

_MAX_NAME_BYTES = 160
"""MLflow allows 250 characters, including the data set's name, and may use them as a file name."""
_INVALID_CHARACTERS = re.compile(r"[^\w.-]+")


def format_name(prefix: str, /, **params: object) -> str:
    """Join ``prefix`` and each parameter's name and value with underscores.

    >>> format_name("pinball", quantile=0.9, scale=1e16)
    'pinball_quantile_0.9_scale_1e16'
    """
    pairs = [f"{name}_{format_value(value)}" for name, value in params.items()]
    return sanitize_name("_".join([prefix, *pairs]))


def format_value(value: object) -> str:
    """Return ``str(value)``, without the plus sign of a float's exponent."""
    return str(value).replace("e+", "e") if isinstance(value, float) else str(value)


def sanitize_name(name: str, max_bytes: int = _MAX_NAME_BYTES) -> str:
    """Return a valid ``name`` unchanged. Otherwise replace invalid characters and truncate it.

    A checksum of the original is then appended, so that different names stay different.

    >>> sanitize_name("cost(eur)")
    'cost_eur_37d7d4ee'
    """
    valid_name = _INVALID_CHARACTERS.sub("_", name).strip(".")
    if valid_name == name and len(name.encode()) <= max_bytes:
        return name
    suffix = f"_{zlib.crc32(name.encode()):08x}"
    prefix = valid_name.encode()[: max_bytes - len(suffix)].decode(errors="ignore")
    return prefix.rstrip("_") + suffix

"""The format of a trace of comparisons: float32 rows of a site and its two operands."""

import zlib
from types import CodeType

ENTRY_WIDTH = 3
MARKER = -1  # as a site: the entries that follow belong to the position in the next column
_SITE_MASK = (1 << 24) - 1  # float32 holds these integers exactly


def compute_site(name: str, index: int) -> int:
    """Return a number for probe `index` of the code called `name`, equal in every process."""
    return zlib.crc32(f"{name}:{index}".encode(errors="backslashreplace")) & _SITE_MASK


def name_code(code: CodeType) -> str:
    """Return a name that a function shares with its unchanged copy in the other runtime."""
    return f"{code.co_qualname}:{zlib.crc32(code.co_code)}"

"""RPython's integer types. In eggress each is an `i64` that holds the same number."""

from rpython.rlib.rarithmetic import intmask
from rpython.rtyper.lltypesystem import lltype, rffi

MYPY = False
if MYPY:
    from typing import Any, Optional, Tuple


def width(TYPE):
    # type: (Any) -> Optional[Tuple[int, bool]]
    """The bits of TYPE and whether it is signed, if it is an integer that fits in an `i64`."""
    if TYPE is lltype.Signed:
        return 64, True
    if TYPE is lltype.Char:
        return 8, False
    if TYPE is lltype.UniChar:
        return 32, True
    if isinstance(TYPE, lltype.Number) and getattr(TYPE._type, "BITS", 128) <= 64:
        return TYPE._type.BITS, TYPE._type.SIGNED
    return None


def number(value):
    # type: (Any) -> int
    """The `i64` for a constant of such a type."""
    is_character = hasattr(value, "encode")
    return int(ord(value) if is_character else intmask(value))


def constant(TYPE, value):
    # type: (Any, int) -> Any
    """The low bits of `value`, as a TYPE."""
    if TYPE is lltype.Signed:
        return intmask(value)
    if TYPE is lltype.Char:
        return chr(value & 255)
    return rffi.cast(TYPE, value)

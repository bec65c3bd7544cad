"""Turns eggress's scalar operators into RPython's."""

from rpython.flowspace.model import Constant
from rpython.rtyper.lltypesystem import rffi
from rpython.rtyper.lltypesystem.lltype import Bool, Float, Signed, Unsigned

from .errors import Failure

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Tuple

    from .builder import Builder  # noqa: F401


def _direct():
    # type: () -> Dict[str, Tuple[str, Any, Any]]
    """The operation for each operator, with the type of its operands and of its result."""
    table = {
        "div": ("int_floordiv", Signed, Signed),
        "rem": ("int_mod", Signed, Signed),
        "div_u": ("uint_floordiv", Unsigned, Unsigned),
        "rem_u": ("uint_mod", Unsigned, Unsigned),
        "not": ("int_invert", Signed, Signed),
        "fdiv": ("float_truediv", Float, Float),
        "to_f64": ("cast_int_to_float", Signed, Float),
    }
    # Signed overflow is undefined in C. Without a `try`, a checked operator never overflows.
    for name in "add", "sub", "mul":
        table[name] = table[name + "_ovf"] = "uint_" + name, Unsigned, Unsigned
    for name in "and", "or", "xor":
        table[name] = "int_" + name, Signed, Signed
    for name in "eq", "ne", "lt", "le", "gt", "ge":
        table[name] = "int_" + name, Signed, Bool
        table[name + "_u"] = "uint_" + name, Unsigned, Bool
        table["f" + name] = "float_" + name, Float, Bool
    for name in "add", "sub", "mul", "neg", "abs":
        table["f" + name] = "float_" + name, Float, Float
    return table


DIRECT = _direct()
SHIFTS = {
    "shl": ("uint_lshift", Unsigned),
    "shr": ("int_rshift", Signed),
    "shr_u": ("uint_rshift", Unsigned),
}
EXTENSIONS = {"extend8": rffi.SIGNEDCHAR, "extend16": rffi.SHORT, "extend32": rffi.INT}


def compute(code, word, args):
    # type: (Builder, str, List[Any]) -> Any
    """The result of the operator `word`, in whichever integer type comes cheapest."""
    is_logical = args[0].concretetype is Bool
    if word == "not" and is_logical:
        return code.emit("bool_not", args, Bool)
    if word in DIRECT:
        opname, OPERAND, RESULT = DIRECT[word]
        result = code.emit(opname, [code.convert(it, OPERAND) for it in args], RESULT)
        return (
            code.emit("int_is_true", [result], Bool)
            if is_logical and RESULT is not Bool
            else result
        )
    if word in SHIFTS:
        opname, TYPE = SHIFTS[word]
        return code.emit(opname, [code.convert(args[0], TYPE), _count(code, args[1])], TYPE)
    if word in EXTENSIONS:
        return code.convert(code.convert(args[0], EXTENSIONS[word]), Signed)
    if word in ("rotl", "rotr"):
        forth, back = ("shl", "shr_u") if word == "rotl" else ("shr_u", "shl")
        rest = compute(code, back, [args[0], compute(code, "neg", args[1:])])
        return compute(code, "or", [compute(code, forth, args), rest])
    if word == "neg":
        return compute(code, "sub", [Constant(0, Signed), args[0]])
    if word == "abs":
        sign = compute(code, "shr", [args[0], Constant(63, Signed)])
        return compute(code, "sub", [compute(code, "xor", [args[0], sign]), sign])
    if word == "check_index":
        return args[0]
    raise Failure("RPython has no counterpart for the operator `%s`" % word)


def _count(code, count):
    # type: (Builder, Any) -> Any
    """eggress masks a shift count, and C does not."""
    if isinstance(count, Constant) and isinstance(count.value, int):
        return Constant(count.value & 63, Signed)
    return compute(code, "and", [count, Constant(63, Signed)])

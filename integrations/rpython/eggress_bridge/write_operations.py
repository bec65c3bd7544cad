"""Writes single operations as `.eir`."""

from rpython.flowspace.model import Constant
from rpython.rtyper.lltypesystem import llmemory, lltype

from . import effects
from .errors import Uncarried
from .graphs import called_by, graph_of, is_gc
from .integers import width
from .layouts import array_in, has_inlined
from .stock import keeps_assertions
from .symbols import MAY_RAISE, Template, function_type

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional

    from .symbols import Symbols  # noqa: F401


def _formulas():
    # type: () -> Dict[str, List[str]]
    """The steps for each scalar operation. `{0}` is an operand, and `{it}` the step before."""
    steps = {
        "bool_not": ["not {0}"],
        "cast_int_to_float": ["to_f64 {0}"],
        # Unlike any other cast of a `wchar_t`, `ord` does not extend its sign.
        "cast_unichar_to_int": ["and {0}, 0xffffffff"],
        "float_is_true": ["fne {0}, 0.0"],
        "float_truediv": ["fdiv {0}, {1}"],
        "gc_identityhash": ["identity_hash {0}"],
        "int_between": ["le {0}, {1}", "lt {1}, {2}", "and {first}, {it}"],
        "int_force_ge_zero": ["lt {0}, 0", "select {it}, 0, {0}"],
        "jit_is_virtual": ["const false"],
    }
    for name in "add sub mul eq ne lt le gt ge".split():
        steps["float_" + name] = ["f%s {0}, {1}" % name]
    for name in "neg", "abs":
        steps["float_" + name] = ["f%s {0}" % name]
    for kind in "int uint llong ullong char unichar".split():
        sign = "_u" if kind in ("uint", "ullong") else ""
        binary = dict((it, it) for it in "add sub mul and or xor eq ne".split())
        binary.update((it, it + sign) for it in "lt le gt ge".split())
        binary.update(floordiv="div" + sign, mod="rem" + sign, lshift="shl", rshift="shr" + sign)
        steps.update((kind + "_" + old, [new + " {0}, {1}"]) for old, new in binary.items())
        unary = {"neg": "neg {0}", "abs": "abs {0}", "invert": "not {0}", "is_true": "ne {0}, 0"}
        steps.update((kind + "_" + old, [new]) for old, new in unary.items())
    return steps


FORMULAS = _formulas()
COMPARISONS = {
    "ptr_eq": ["ptr_eq {0}, {1}"],
    "ptr_ne": ["ptr_eq {0}, {1}", "not {it}"],
    "ptr_iszero": ["ptr_eq {0}, null"],
    "ptr_nonzero": ["ptr_eq {0}, null", "not {it}"],
}
CONVERSIONS = frozenset(
    """cast_bool_to_int cast_bool_to_uint cast_char_to_int cast_int_to_char cast_int_to_longlong
    cast_int_to_uint cast_int_to_unichar cast_primitive cast_uint_to_int force_cast
    truncate_longlong_to_int""".split()
)
COPIES = frozenset("same_as hint likely unlikely jit_force_virtual".split())
FOR_THE_JIT = frozenset(
    """jit_enter_portal_frame jit_ffi_save_result jit_force_quasi_immutable jit_force_virtualizable
    jit_leave_portal_frame jit_marker jit_record_exact_class""".split()
)
ASSERTIONS = ("debug_assert", "debug_assert_not_none")
# A program may count on a MemoryError for an array of this length, and on its place among stores.
LARGE_ARRAY = 4096


class OperationWriter(object):
    def __init__(self, symbols):
        # type: (Symbols) -> None
        self.symbols = symbols
        self.layouts = symbols.layouts
        self.lines = []  # type: List[str]
        self.values = {}  # type: Dict[Any, str]
        self._count = 0
        # Where the operation that is being written goes if it raises, unless that is the caller.
        self.handler = None  # type: Optional[str]
        # The array that was made by the operation before.
        self._just_made = None  # type: Any
        self._keeps_assertions = keeps_assertions(symbols.translator)

    def fresh(self, prefix):
        # type: (str) -> str
        self._count += 1
        return "%s%d" % (prefix, self._count)

    def define(self, text):
        # type: (str) -> str
        name = self.fresh("v")
        self.lines.append("  %s = %s" % (name, text))
        return name

    def parameter(self, variable):
        # type: (Any) -> str
        self._check(variable)
        self.values[variable] = self.fresh("v")
        return "%s: %s" % (self.values[variable], self.layouts.text(variable.concretetype))

    def value(self, operand):
        # type: (Any) -> str
        if not isinstance(operand, Constant):
            return self.values[operand]
        if isinstance(operand.value, llmemory.AddressOffset):
            raise Uncarried("raw address")
        TYPE = operand.concretetype
        text = self.symbols.literal(TYPE, operand.value)
        if text is not None:
            return "%s %s" % (self.layouts.text(TYPE), text)
        template = Template("same_as", (operand,), TYPE)
        return self.define(self.symbols.operator(template, "effects none"))

    def operands(self, args):
        # type: (List[Any]) -> str
        return ", ".join(self.value(it) for it in args if it.concretetype is not lltype.Void)

    def _check(self, variable):
        # type: (Any) -> None
        # It may point into an object, and then no allocation may move in between.
        if variable.concretetype is llmemory.Address:
            raise Uncarried("raw address")

    def attempt(self, text, RESULT, handler):
        # type: (str, Any, Optional[str]) -> Optional[str]
        """Writes an operation that may raise, to `handler` if there is one."""
        if handler is None and RESULT is not lltype.Void:
            return self.define(text)
        if handler is None:
            self.lines.append("  " + text)
            return None
        label, result = self.fresh("ok"), self.fresh("v")
        self.lines.append("  try %s, %s, %s" % (text, label, handler))
        if RESULT is lltype.Void:
            self.lines.append(label + ":")
            return None
        self.lines.append("%s(%s: %s):" % (label, result, self.layouts.text(RESULT)))
        return result

    def class_test(self, subject, STRUCT, may_be_null):
        # type: (str, Any, bool) -> str
        """A test that lets null pass tells the reader that there is no null to look out for."""
        return "is_instance %s, %s%s" % (
            subject,
            "nonnull " * may_be_null,
            self.layouts.name(STRUCT),
        )

    def write(self, op):
        # type: (Any) -> None
        self._check(op.result)
        result = self._translate(op)
        if result is not None:
            self.values[op.result] = result

    def write_hidden(self, op):
        # type: (Any) -> None
        """Writes a call or an allocation as an operator, so that it stays where it is."""
        self._check(op.result)
        for graph in called_by(op):
            self.symbols.export(graph)
        result = self._opaque(op)
        if result is not None:
            self.values[op.result] = result

    def _translate(self, op):
        # type: (Any) -> Optional[str]
        name, args = op.opname, op.args
        just_made, self._just_made = self._just_made, None
        if name in FOR_THE_JIT or name in ASSERTIONS and not self._keeps_assertions:
            return None
        if name in COPIES:
            return None if op.result.concretetype is lltype.Void else self.value(args[0])
        if name == "setfield" and args[0] is just_made and args[2] == Constant(0):
            return None  # The reader clears the fields before a trailing array.
        if name in FORMULAS:
            return self._formula(FORMULAS[name], args)
        if name in COMPARISONS and self.layouts.is_reference(args[0].concretetype):
            return self._formula(COMPARISONS[name], args)
        if name in CONVERSIONS:
            return self._conversion(op)
        return getattr(self, "_op_" + name, self._opaque)(op)

    def _formula(self, steps, args):
        # type: (List[str], List[Any]) -> str
        operands = [self.value(it) for it in args]
        first = it = self.define(steps[0].format(*operands))
        for step in steps[1:]:
            it = self.define(step.format(*operands, first=first, it=it))
        return it

    def _opaque(self, op):
        # type: (Any) -> Optional[str]
        """Constants stay out of sight, since the C back end wants some arguments to be ones."""
        args, operands = [], []  # type: List[Any], List[Any]
        for arg in op.args:
            if isinstance(arg, Constant):
                args.append(arg)
            elif arg.concretetype is lltype.Void:
                args.append(Constant(None, lltype.Void))
            else:
                args.append((len(operands), arg.concretetype))
                operands.append(arg)
        known, RESULT = effects.of_operation(op, self.layouts), op.result.concretetype
        name = self.symbols.operator(Template(op.opname, tuple(args), RESULT), "effects " + known)
        handler = self.handler if known == effects.ALL or "throws" in known else None
        return self.attempt("%s(%s)" % (name, self.operands(operands)), RESULT, handler)

    def _conversion(self, op):
        # type: (Any) -> Optional[str]
        SOURCE, TARGET = op.args[0].concretetype, op.result.concretetype
        if SOURCE == TARGET:
            return self.value(op.args[0])
        if SOURCE is lltype.Bool and width(TARGET):
            return self._formula(["select {0}, 1, 0"], op.args)
        source, target = width(SOURCE), width(TARGET)
        if source and TARGET is lltype.Bool:
            return self._formula(["ne {0}, 0"], op.args)
        if not source or not target:
            return self._opaque(op)
        bits, signed = target
        if bits == 64:
            return self.value(op.args[0])
        step = "extend%d {0}" % bits if signed else "and {0}, %d" % (2**bits - 1)
        return self._formula([step], op.args)

    def _op_cast_pointer(self, op):
        # type: (Any) -> Optional[str]
        SOURCE, TARGET = op.args[0].concretetype, op.result.concretetype
        is_related = op.opname != "cast_opaque_ptr" and self.layouts.is_reference(SOURCE)
        if not (is_related or is_gc(SOURCE) and is_gc(TARGET)):
            return self._opaque(op)
        if op.opname != "cast_opaque_ptr" and SOURCE != TARGET and SOURCE.TO._is_varsize():
            raise Uncarried("inlined struct")
        target = self.layouts.name(TARGET.TO)
        return self.define("cast_pointer %s, %s" % (self.value(op.args[0]), target))

    _op_cast_opaque_ptr = _op_cast_pointer

    def _op_getsubstruct(self, op):
        # type: (Any) -> Optional[str]
        is_parent = op.args[0].concretetype.TO._first_struct()[0] == op.args[1].value
        return self._op_cast_pointer(op) if is_parent else self._opaque(op)

    def _op_keepalive(self, op):
        # type: (Any) -> None
        if is_gc(op.args[0].concretetype):
            self.lines.append("  keepalive " + self.value(op.args[0]))

    def _op_malloc(self, op):
        # type: (Any) -> Optional[str]
        TYPE, flags = op.args[0].value, op.args[1].value
        is_plain = flags["flavor"] == "gc" and not any(flags[it] for it in flags if it != "flavor")
        if not is_plain:
            return self._opaque(op)
        if has_inlined(TYPE):
            raise Uncarried("inlined struct")
        name = self.layouts.name(TYPE)
        if op.opname == "malloc":
            return self.define("malloc " + name)
        length = self.value(op.args[2])
        if not (length.startswith("i64") and 0 <= op.args[2].value < LARGE_ARRAY):
            self.lines.append("  " + MAY_RAISE)
        self._just_made = op.result
        return self.define("malloc_array %s, %s" % (name, length))

    _op_malloc_varsize = _op_malloc

    def _op_getfield(self, op):
        # type: (Any) -> Optional[str]
        STRUCT, name = op.args[0].concretetype.TO, op.args[1].value
        if STRUCT._flds[name] is lltype.Void:
            return None
        if not self.layouts.has_field(STRUCT, name):
            return self._opaque(op)
        field = "%s.%s" % (self.layouts.name(STRUCT), self.layouts.field(STRUCT, name))
        place = "%s %s, %s" % (op.opname, self.value(op.args[0]), field)
        if op.opname == "setfield":
            place += ", " + self.value(op.args[2])
        return self.attempt(place, op.result.concretetype, None)

    _op_setfield = _op_getfield

    def _op_getarrayitem(self, op):
        # type: (Any) -> Optional[str]
        POINTER, is_load = op.args[0].concretetype, op.opname.startswith("get")
        if (op.result if is_load else op.args[-1]).concretetype is lltype.Void:
            return None
        if is_gc(POINTER) and has_inlined(POINTER.TO):
            raise Uncarried("inlined struct")
        if not (is_gc(POINTER) and array_in(POINTER.TO) and self.layouts.element(POINTER.TO)):
            return self._opaque(op)
        word = "getitem " if is_load else "setitem "
        return self.attempt(word + self.operands(op.args), op.result.concretetype, None)

    _op_setarrayitem = _op_getinteriorfield = _op_setinteriorfield = _op_getarrayitem

    def _op_getarraysize(self, op):
        # type: (Any) -> Optional[str]
        POINTER = op.args[0].concretetype
        if is_gc(POINTER) and array_in(POINTER.TO):
            return self.define("length " + self.value(op.args[0]))
        return self._opaque(op)

    _op_getinteriorarraysize = _op_getarraysize

    def _op_direct_call(self, op):
        # type: (Any) -> Optional[str]
        graph, args = graph_of(op.args[0]), op.args[1:]
        if graph is None or function_type(graph) != op.args[0].concretetype.TO:
            return self._opaque(op)
        self.symbols.pointers.setdefault(graph, op.args[0])
        test = self.symbols.class_tests.get(getattr(graph, "func", None))
        if test and is_gc(args[0].concretetype):
            return self.define(self.class_test(self.value(args[0]), *test))
        if effects.is_bulk_copy(graph, self.layouts):
            order = [1, 3, 0, 2, 4]
            slots = tuple((order.index(at), it.concretetype) for at, it in enumerate(args))
            template = Template("direct_call", (self.symbols.pointers[graph],) + slots, lltype.Void)
            copy = self.symbols.operator(template, "copies")
            self.lines.append("  %s %s" % (copy, self.operands([args[at] for at in order])))
            return None
        text = "call %s(%s)" % (self.symbols.function(graph), self.operands(args))
        return self.attempt(text, op.result.concretetype, self.handler)

    def _op_indirect_call(self, op):
        # type: (Any) -> Optional[str]
        text = "call_indirect %s(%s)" % (self.value(op.args[0]), self.operands(op.args[1:-1]))
        if op.args[-1].value:
            text += " as " + self.symbols.targets(op.args[0].concretetype.TO, op.args[-1].value)
        return self.attempt(text, op.result.concretetype, self.handler)

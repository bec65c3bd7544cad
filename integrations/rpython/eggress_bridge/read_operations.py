"""Turns the statements of `.eir` that stay in their block into RPython's operations."""

import struct

from rpython.flowspace.model import Block, Constant
from rpython.rtyper import rclass
from rpython.rtyper.lltypesystem import lltype
from rpython.rtyper.lltypesystem.lltype import Bool, Ptr, Signed, Void

from . import read_scalars
from .builder import Builder, blank, variable, void
from .errors import Failure
from .graphs import is_gc
from .symbols import MAY_RAISE

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Tuple

    from .read_module import ModuleReader  # noqa: F401
    from .syntax import Statement, Term  # noqa: F401


def _float(text):
    # type: (str) -> float
    if "nan" not in text:
        return float(text)
    payload = int(text.split(":")[1], 16) if ":" in text else 1 << 51
    bits = text.startswith("-") << 63 | 0x7FF << 52 | payload
    return float(struct.unpack("<d", struct.pack("<Q", bits))[0])


class OperationReader(object):
    """A copy or a cast makes no operation. Its value is converted where a use needs that."""

    def __init__(self, module, entry):
        # type: (ModuleReader, Any) -> None
        self.module = module
        self.symbols = module.symbols
        self.layouts = module.symbols.layouts
        self.code = Builder(entry)
        self._values = {}  # type: Dict[str, Any]
        self._types = {}  # type: Dict[str, str]

    def bind(self, names, values):
        # type: (List[Tuple[str, str]], List[Any]) -> None
        for (name, ty), value in zip(names, values):
            if name in self._values:
                raise Failure("the output of eggress is not in SSA form")
            self._values[name], self._types[name] = value, ty

    def type_of(self, term):
        # type: (Term) -> str
        return str(term.type or self._types[term.text])

    def value(self, term, TYPE=None):
        # type: (Term, Any) -> Any
        value = self._literal(term) if term.type else self._values[term.text]
        return value if TYPE is None else self.code.convert(value, TYPE)

    def _literal(self, term):
        # type: (Term) -> Any
        text = term.text
        if text in ("null", "undef"):
            return blank(self.layouts.lowlevel(term.type))
        if text.startswith("$"):
            target = self.symbols.objects[text]
            return Constant(target._as_ptr(), Ptr(target._TYPE))
        if text.startswith("@"):
            return self.module.pointer(text)
        if term.type == "bool":
            return Constant(text == "true", Bool)
        if term.type == "f64":
            return Constant(_float(text), lltype.Float)
        if term.type != "i64":
            raise Failure("RPython has no counterpart for the type `%s`" % term.type)
        return Constant(int(text), Signed)

    def run(self, statement):
        # type: (Statement) -> Any
        """Emits `statement`, with what may raise last, and returns its first result."""
        word, terms = statement.word, statement.terms
        if word in self.symbols.operators:
            return self._operator(self.symbols.operators[word], terms)
        if word in ("same_as", "const", "cast_pointer"):
            return self.value(terms[0])
        if word == MAY_RAISE:
            return None
        if hasattr(self, "_op_" + word):
            return getattr(self, "_op_" + word)(statement)
        return read_scalars.compute(self.code, word, [self.value(it) for it in terms])

    def _operator(self, template, terms):
        # type: (Any, List[Term]) -> Any
        if template.opname == "same_as":
            return template.args[0]
        args = [
            it if isinstance(it, Constant) else self.value(terms[it[0]], it[1])
            for it in template.args
        ]
        if template.opname == "indirect_call":
            args[0] = self.code.in_variable(args[0])
        return self.code.emit(template.opname, args, template.RESULT)

    def _call(self, opname, callee, terms, extra):
        # type: (str, Any, List[Term], List[Any]) -> Any
        FUNCTION, given = callee.concretetype.TO, iter(terms)
        args = [void(None) if it is Void else self.value(next(given), it) for it in FUNCTION.ARGS]
        return self.code.emit(opname, [callee] + args + extra, FUNCTION.RESULT)

    def _op_call(self, statement):
        # type: (Statement) -> Any
        (callee,) = statement.terms
        return self._call("direct_call", self.module.pointer(callee.text), callee.args, [])

    def _op_call_indirect(self, statement):
        # type: (Statement) -> Any
        (callee,) = statement.terms
        pointer = self.value(callee, self.layouts.lowlevel(self.type_of(callee)))
        targets = void(self.symbols.call_targets.get(statement.stated))
        return self._call("indirect_call", self.code.in_variable(pointer), callee.args, [targets])

    def _op_select(self, statement):
        # type: (Statement) -> Any
        condition, yes, no = [self.value(it) for it in statement.terms]
        if [(it.type, it.text) for it in statement.terms[1:]] == [("i64", "1"), ("i64", "0")]:
            return self.code.emit("cast_bool_to_int", [condition], Signed)
        return self.code.select(condition, yes, no, self.layouts.lowlevel(statement.results[0][1]))

    def _op_ptr_eq(self, statement):
        # type: (Statement) -> Any
        first, second = [self.value(it) for it in statement.terms]
        for one, other in (first, second), (second, first):
            if isinstance(other, Constant) and not other.value:
                return self.code.emit("ptr_iszero", [one], Bool)
        TYPE = self.layouts.lowlevel(self.type_of(statement.terms[0]))
        return self.code.emit(
            "ptr_eq", [self.code.convert(it, TYPE) for it in (first, second)], Bool
        )

    def _op_is_instance(self, statement):
        # type: (Statement) -> Any
        subject, wanted = statement.terms
        # The writer lets null pass only where there is none.
        if wanted.type != "nonnull" or self.type_of(subject).startswith("nonnull"):
            return self._has_class(subject, wanted.text)
        value, no = self.value(subject), Constant(False, Bool)
        test, join = Block([]), Block([variable(Bool)])
        cases = [(False, self.code.link([no], join)), (True, self.code.link([], test))]
        self.code.switch(self.code.emit("ptr_nonzero", [value], Bool), cases)
        self.code.move_to(test)
        self.code.jump([self._has_class(subject, wanted.text)], join)
        self.code.move_to(join)
        return join.inputargs[0]

    def _has_class(self, subject, name):
        # type: (Term, str) -> Any
        if self.type_of(subject).split()[-1] == name:
            return Constant(True, Bool)
        vtable = self.layouts.vtables.get(self.layouts.named(name))
        if vtable is None:
            raise Failure("RPython cannot test for the type `%s`" % name)
        instance = self.value(subject, rclass.OBJECTPTR)
        own = self.code.emit("getfield", [instance, void("typeptr")], rclass.CLASSTYPE)
        if not vtable.subclassrange_min.number_with_subclasses():
            return self.code.emit("ptr_eq", [own, Constant(vtable, rclass.CLASSTYPE)], Bool)
        number = self.code.emit("getfield", [own, void("subclassrange_min")], Signed)
        low, high = [
            Constant(it, Signed) for it in (vtable.subclassrange_min, vtable.subclassrange_max)
        ]
        return self.code.emit("int_between", [low, number, high], Bool)

    def _op_identity_hash(self, statement):
        # type: (Statement) -> Any
        return self.code.emit("gc_identityhash", [self.value(statement.terms[0])], Signed)

    def _op_keepalive(self, statement):
        # type: (Statement) -> None
        self.code.emit("keepalive", [self.value(statement.terms[0])])

    def _op_malloc(self, statement):
        # type: (Statement) -> Any
        (made,) = statement.terms
        STRUCT = self.layouts.named(made.text)
        pointer = self.code.emit("malloc", [void(STRUCT), void({"flavor": "gc"})], Ptr(STRUCT))
        for (OWNER, name), term in zip(self.layouts.fields(STRUCT), made.args):
            if self._needs_store(term, OWNER._flds[name]):
                self._store(pointer, OWNER, name, term)
        return pointer

    _op_new = _op_malloc

    def _needs_store(self, term, TYPE):
        # type: (Term, Any) -> bool
        """Whether a new object does not hold `term` yet. The collector clears its own pointers."""
        value = self.value(term)
        is_null = is_gc(TYPE) and isinstance(value, Constant) and not value.value
        return term.text != "undef" and not is_null

    def _field(self, term):
        # type: (Term) -> Tuple[Any, str]
        owner, field = term.text.split(".")
        STRUCT = self.layouts.named(owner)
        return STRUCT, next(it for it in STRUCT._names if self.layouts.field(STRUCT, it) == field)

    def _store(self, pointer, STRUCT, name, term):
        # type: (Any, Any, str, Term) -> None
        pointer = self.code.convert(pointer, Ptr(STRUCT))
        self.code.emit("setfield", [pointer, void(name), self.value(term, STRUCT._flds[name])])

    def _op_getfield(self, statement):
        # type: (Statement) -> Any
        STRUCT, name = self._field(statement.terms[1])
        pointer = self.value(statement.terms[0], Ptr(STRUCT))
        return self.code.emit("getfield", [pointer, void(name)], STRUCT._flds[name])

    def _op_setfield(self, statement):
        # type: (Statement) -> None
        pointer, field, value = statement.terms
        STRUCT, name = self._field(field)
        self._store(self.value(pointer), STRUCT, name, value)

    def _allocate(self, TYPE, length):
        # type: (Any, Any) -> Any
        """An array with any fields before it cleared, such as the hash of a string."""
        args = [void(TYPE), void({"flavor": "gc"}), self.code.convert(length, Signed)]
        array = self.code.emit("malloc_varsize", args, Ptr(TYPE))
        for name in TYPE._names[:-1] if isinstance(TYPE, lltype.Struct) else []:
            if TYPE._flds[name] is not Void:
                self.code.emit("setfield", [array, void(name), blank(TYPE._flds[name])])
        return array

    def _op_malloc_array(self, statement):
        # type: (Statement) -> Any
        made, length = statement.terms
        return self._allocate(self.layouts.named(made.text), self.value(length))

    def _op_new_array(self, statement):
        # type: (Statement) -> Any
        (made,) = statement.terms
        TYPE = self.layouts.named(made.text)
        array = self._allocate(TYPE, Constant(len(made.args), Signed))
        ITEM = self.layouts.element(TYPE)
        for index, term in enumerate(made.args if ITEM else []):
            if self._needs_store(term, ITEM):
                self._access("set", array, [Constant(index, Signed), self.value(term, ITEM)], Void)
        return array

    def _access(self, verb, array, args, RESULT):
        # type: (str, Any, List[Any], Any) -> Any
        TYPE = array.concretetype.TO
        if isinstance(TYPE, lltype.Array):
            return self.code.emit(
                verb + ("arrayitem" if args else "arraysize"), [array] + args, RESULT
            )
        opname = verb + ("interiorfield" if args else "interiorarraysize")
        return self.code.emit(opname, [array, void(TYPE._arrayfld)] + args, RESULT)

    def _op_getitem(self, statement):
        # type: (Statement) -> Any
        TYPE, terms = self.layouts.named(statement.stated), statement.terms
        array, index = self.value(terms[0], Ptr(TYPE)), self.value(terms[1], Signed)
        ITEM = self.layouts.element(TYPE)
        if statement.word == "getitem":
            return self._access("get", array, [index], ITEM)
        return self._access("set", array, [index, self.value(terms[2], ITEM)], Void)

    _op_setitem = _op_getitem

    def _op_length(self, statement):
        # type: (Statement) -> Any
        (array,) = statement.terms
        if "none" in self.type_of(array).split():
            return blank(Signed)  # It can only be null, so this never runs.
        return self._access(
            "get", self.value(array, self.layouts.lowlevel(self.type_of(array))), [], Signed
        )

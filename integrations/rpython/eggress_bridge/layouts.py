"""The eggress type for each low-level type, and the way back.

| RPython                                  | eggress                                          |
| a GC struct of fixed size                | a struct                                         |
| a GC array, or a struct that ends in one | an array; operators reach what is not an element |
| a vtable or another constant raw struct  | a struct under a root of its own                 |
| a function                               | a function type that is its own root             |
| any other raw pointer or wide number     | an opaque value                                  |
"""

import re

from rpython.rtyper import rclass
from rpython.rtyper.lltypesystem import llmemory, lltype, rstr

from .integers import width
from .survey import destructor, topmost

MYPY = False
if MYPY:
    from typing import Any, Dict, Iterable, List, Optional, Set, Tuple

    from .survey import Survey  # noqa: F401

SCALARS = {"i64": lltype.Signed, "bool": lltype.Bool, "f64": lltype.Float}
RESERVED = "any as bool char f32 f64 func generator i32 i64 none nonnull opaque ptr ref"


def identifier(text):
    # type: (str) -> str
    return re.sub(r"^(?=\d|$)|\W", "_", text)


def array_in(TYPE):
    # type: (Any) -> Any
    """The array that a container is or ends in, if any."""
    while isinstance(TYPE, lltype.Struct) and TYPE._arrayfld:
        TYPE = TYPE._flds[TYPE._arrayfld]
    return TYPE if isinstance(TYPE, lltype.Array) else None


def has_inlined(TYPE):
    # type: (Any) -> bool
    """Whether a struct holds a container that is neither its parent nor its trailing array."""
    if not isinstance(TYPE, lltype.Struct):
        return False
    own = set(TYPE._names) - set([TYPE._first_struct()[0], TYPE._arrayfld])
    return any(isinstance(TYPE._flds[it], lltype.ContainerType) for it in own)


def _title(TYPE):
    # type: (Any) -> str
    """A name that depends on TYPE alone, so that a rule file can use it."""
    prefix = ""
    # A list may hold itself.
    for _ in range(4):
        TYPE = getattr(TYPE, "TO", TYPE)
        if isinstance(TYPE, lltype.Array):
            prefix, TYPE = prefix + "array_of_", TYPE.OF
        elif isinstance(TYPE, lltype.GcStruct) and TYPE._hints.get("list"):
            prefix, TYPE = prefix + "list_of_", TYPE.items.TO.OF
    if isinstance(TYPE, lltype.FuncType):
        return prefix + "function"
    name = getattr(TYPE, "_name", None) or getattr(TYPE, "tag", "value")
    return prefix + str(name).split(".")[-1]


class Layouts(object):
    def __init__(self, rtyper, survey):
        # type: (Any, Survey) -> None
        self.survey = survey
        self._names = {llmemory.GCREF.TO: "any"}  # type: Dict[Any, str]
        self._types = {"any": llmemory.GCREF.TO}  # type: Dict[str, Any]
        self._taken = set(RESERVED.split())  # type: Set[str]
        self._texts = {}  # type: Dict[Any, str]
        self._undeclared = []  # type: List[Tuple[Any, bool]]
        # The library's types get their plain names, whatever the program calls its classes.
        for TYPE in rstr.STR, rstr.UNICODE, rclass.OBJECT:
            self.name(TYPE)
        # The vtable of each class by its struct, and the struct by the identity of the vtable.
        self.vtables = {}  # type: Dict[Any, Any]
        self._structs = {}  # type: Dict[int, Any]
        classes = [
            it for it in rtyper.instance_reprs.values() if it.classdef and it.gcflavor == "gc"
        ]
        for instances in sorted(classes, key=lambda it: it.classdef.name):
            # eggress has to know every subtype, also one that only left graphs make.
            self.name(instances.object_type)
            if instances.rclass.vtable is not None:
                vtable = instances.rclass.getvtable()
                self.vtables[instances.object_type] = vtable
                self._structs[id(vtable._obj)] = instances.object_type

    def struct_of_class(self, vtable):
        # type: (Any) -> Any
        return self._structs.get(id(vtable._obj))

    def fresh(self, title):
        # type: (str) -> str
        name, count = identifier(title), 1
        while name in self._taken:
            count += 1
            name = "%s_%d" % (identifier(title), count)
        self._taken.add(name)
        return name

    def name(self, TYPE, is_opaque=False):
        # type: (Any, bool) -> str
        """The declared name of a container, or of the type of an opaque value."""
        if TYPE not in self._names:
            self._names[TYPE] = self.fresh("raw_" * is_opaque + _title(TYPE))
            self._types[self._names[TYPE]] = TYPE
            self._undeclared.append((TYPE, is_opaque))
        return self._names[TYPE]

    def named(self, name):
        # type: (str) -> Any
        return self._types[name]

    def text(self, TYPE):
        # type: (Any) -> str
        """The type of a value."""
        if TYPE not in self._texts:
            if width(TYPE):
                self._texts[TYPE] = "i64"
            elif TYPE in (lltype.Bool, lltype.Float):
                self._texts[TYPE] = "bool" if TYPE is lltype.Bool else "f64"
            elif self.is_reference(TYPE):
                self._texts[TYPE] = "ref " + self.name(TYPE.TO)
            else:
                self._texts[TYPE] = "opaque " + self.name(TYPE, is_opaque=True)
        return self._texts[TYPE]

    def lowlevel(self, text):
        # type: (str) -> Any
        """The type of a variable that holds what eggress calls a `text`."""
        if text in SCALARS:
            return SCALARS[text]
        words = text.split()
        if words[0] == "opaque":
            return self._types[words[1]]
        return lltype.Ptr(self._types["any" if words[-1] == "none" else words[-1]])

    def signature(self, ARGS, RESULT):
        # type: (Iterable[Any], Any) -> str
        params = ", ".join(self.text(it) for it in ARGS if it is not lltype.Void)
        return "(%s)%s" % (params, "" if RESULT is lltype.Void else " -> " + self.text(RESULT))

    def is_reference(self, TYPE):
        # type: (Any) -> bool
        if not isinstance(TYPE, lltype.Ptr):
            return False
        TO = TYPE.TO
        if TO._gckind == "gc" or isinstance(TO, lltype.FuncType):
            return True
        if type(TO) not in (lltype.Struct, lltype.RttiStruct) or TO._is_varsize():
            return False
        top = topmost(TO)
        is_constant = top._hints.get("immutable") and top not in self.survey.written_roots
        return bool(is_constant) and "external" not in top._hints

    def is_struct(self, TYPE):
        # type: (Any) -> bool
        is_fixed = isinstance(TYPE, lltype.Struct) and not TYPE._is_varsize()
        return is_fixed and self.is_reference(lltype.Ptr(TYPE))

    def is_immutable(self, STRUCT, name):
        # type: (Any, str) -> bool
        """A hint alone is not enough: `_immutable_fields_` may be stored to more than once."""
        is_hinted = STRUCT is rclass.OBJECT or STRUCT._immutable_field(name)
        return bool(is_hinted) and (STRUCT, name) not in self.survey.reassigned

    def has_field(self, STRUCT, name):
        # type: (Any, str) -> bool
        """Whether eggress sees this field, or only operators reach it."""
        FIELD = STRUCT._flds[name]
        if FIELD is lltype.Void or isinstance(FIELD, lltype.ContainerType):
            return False
        is_volatile = (STRUCT, name) in self.survey.volatile or STRUCT in self.survey.traced
        return self.is_struct(STRUCT) and (self.is_immutable(STRUCT, name) or not is_volatile)

    def fields(self, STRUCT):
        # type: (Any) -> List[Tuple[Any, str]]
        """The fields that eggress sees, each with its owner, the inherited ones first."""
        found = []  # type: List[Tuple[Any, str]]
        while STRUCT is not None:
            found[:0] = [(STRUCT, it) for it in STRUCT._names if self.has_field(STRUCT, it)]
            STRUCT = STRUCT._first_struct()[1]
        return found

    def field(self, STRUCT, name):
        # type: (Any, str) -> str
        """A field's name, with its depth if a parent has one of that name too."""
        parent, depth = STRUCT._first_struct()[1], 0
        while parent is not None:
            parent, depth = parent._first_struct()[1], depth + (name in parent._flds)
        return identifier(name) + ("__%d" % depth if depth else "")

    def is_volatile_array(self, TYPE):
        # type: (Any) -> bool
        is_used = (TYPE, None) in self.survey.volatile and not array_in(TYPE)._hints.get(
            "immutable"
        )
        return is_used or TYPE in self.survey.traced

    def element(self, TYPE):
        # type: (Any) -> Any
        """The type of the elements of a GC container, if eggress sees them."""
        ITEM = array_in(TYPE).OF
        if ITEM is lltype.Void or isinstance(ITEM, lltype.ContainerType):
            return None
        return None if self.is_volatile_array(TYPE) else ITEM

    def declarations(self):
        # type: () -> List[str]
        lines = []
        while self._undeclared:
            lines.append(self._declaration(*self._undeclared.pop()))
        return lines

    def _storage(self, TYPE):
        # type: (Any) -> str
        bits, signed = width(TYPE) or (64, True)
        return "%s%d" % ("i" if signed else "u", bits) if bits <= 16 else self.text(TYPE)

    def _declaration(self, TYPE, is_opaque):
        # type: (Any, bool) -> str
        name = self._names[TYPE]
        if is_opaque:
            return "root abstract " + name
        if isinstance(TYPE, lltype.FuncType):
            return "root type %s = func%s" % (name, self.signature(TYPE.ARGS, TYPE.RESULT))
        # The collector must meet an object whose hook finds references for it.
        prefix = "finalized " if destructor(TYPE) or TYPE in self.survey.traced else ""
        if array_in(TYPE):
            ITEM = self.element(TYPE)
            return "%sarray %s [%s]" % (prefix, name, self._storage(ITEM) if ITEM else "u8")
        if not isinstance(TYPE, lltype.Struct):
            return "abstract " + name
        parent = TYPE._first_struct()[1]  # type: Optional[Any]
        if parent is not None:
            name += " : " + self.name(parent)
        elif TYPE._gckind == "raw":
            prefix += "root "
        own = [
            "immutable " * self.is_immutable(TYPE, it)
            + "%s: %s" % (self.field(TYPE, it), self._storage(TYPE._flds[it]))
            for it in TYPE._names
            if self.has_field(TYPE, it)
        ]
        return "%sstruct %s { %s }" % (prefix, name, ", ".join(own))

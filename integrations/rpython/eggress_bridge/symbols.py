"""Names for the functions, prebuilt objects and operators of a module, and their declarations."""

import collections
import math
import re
import struct

from rpython.flowspace.model import Constant
from rpython.rlib.objectmodel import Symbolic
from rpython.rtyper.lltypesystem import lltype

from . import effects
from .graphs import container, graph_of
from .integers import number, width
from .layouts import Layouts, array_in

MYPY = False
if MYPY:
    from typing import Any, Deque, Dict, Iterator, List, Optional, Set, Tuple

    from .survey import Survey  # noqa: F401

# What a declared operator stands for. An argument is a Constant, or else the place of an operand
# and the type to give it.
Template = collections.namedtuple("Template", "opname args RESULT")

# Stands for the exceptions that no operation of eggress raises: MemoryError from an array that is
# too large, and StackOverflow from the checks that RPython inserts later. It makes no code.
MAY_RAISE = "may_raise"

PRELUDE = [
    "target uninitialized, unchecked",
    # Left graphs and the collector can reach every object.
    "operator outside(ref any) effects all",
    "operator %s() effects throws" % MAY_RAISE,
]


def function_type(graph):
    # type: (Any) -> Any
    ARGS = [it.concretetype for it in graph.getargs()]
    return lltype.FuncType(ARGS, graph.getreturnvar().concretetype)


def _float(value):
    # type: (float) -> str
    if not math.isnan(value):
        return repr(value)
    bits = struct.unpack("<Q", struct.pack("<d", value))[0]
    return "%snan:0x%x" % ("-" * (bits >> 63), bits & (2**52 - 1))


class Symbols(object):
    def __init__(self, translator, survey):
        # type: (Any, Survey) -> None
        self.translator = translator
        self.survey = survey
        self.layouts = Layouts(translator.rtyper, survey)
        # What each name stands for.
        self.graphs = collections.OrderedDict()  # type: Dict[str, Any]
        self.objects = {}  # type: Dict[str, Any]
        self.operators = {}  # type: Dict[str, Template]
        self.call_targets = {}  # type: Dict[str, List[Any]]
        # A pointer to each graph, and those that are used other than to call them.
        self.pointers = {}  # type: Dict[Any, Any]
        self.addressed = set()  # type: Set[Any]
        self.exported = set()  # type: Set[Any]
        self._names = {}  # type: Dict[Any, str]
        self._lines = list(PRELUDE)
        self._unwritten = collections.deque()  # type: Deque[Any]
        self._unfilled = []  # type: List[Tuple[str, Any]]
        # The class that each of the rtyper's `isinstance` helpers tests for, and if it takes None.
        self.class_tests = {}  # type: Dict[Any, Tuple[Any, bool]]
        for vtable, helpers in translator.rtyper.isinstance_helpers.items():
            STRUCT = self.layouts.struct_of_class(vtable._as_ptr())
            if STRUCT is not None:
                self.class_tests.update(zip(helpers, [(STRUCT, True), (STRUCT, False)]))

    def function(self, graph):
        # type: (Any) -> str
        """`@"rstr.ll_lower(rpy_string) -> rpy_string"`, with `:` for `.` outside the library."""
        if graph not in self._names:
            module = getattr(getattr(graph, "func", None), "__module__", None) or ""
            place = module.split(".")[-1] + "." if module.startswith("rpython.") else module + ":"
            title = re.sub(r"[^\w.:]", "_", place + re.sub(r"(?<=[^_.])__[^_].*", "", graph.name))
            # With its types in its name, a function cannot disagree with a rule file about them.
            FUNCTION = function_type(graph)
            signature = self.layouts.signature(FUNCTION.ARGS, FUNCTION.RESULT)
            title += re.sub(r"\b(ref|opaque) ", "", signature)
            name = '@"%s"' % title
            if name in self.graphs:
                name = '@"%s#%d"' % (title, len(self.graphs))
            self._names[graph], self.graphs[name] = name, graph
            self._unwritten.append(graph)
        return self._names[graph]

    def address(self, graph):
        # type: (Any) -> str
        self.addressed.add(graph)
        return self.export(graph)

    def targets(self, FUNCTION, graphs):
        # type: (Any, List[Any]) -> str
        """The type for an indirect call that reaches only `graphs`."""
        if any(function_type(graph) != FUNCTION for graph in graphs):
            return self.layouts.name(FUNCTION)
        key = FUNCTION, frozenset(graphs)
        if key not in self._names:
            name = self._names[key] = self.layouts.fresh("targets%d" % len(self.call_targets))
            self.call_targets[name] = graphs
            signature = self.layouts.signature(FUNCTION.ARGS, FUNCTION.RESULT)
            listed = ", ".join(sorted(self.address(graph) for graph in set(graphs)))
            parent = self.layouts.name(FUNCTION)
            self._lines.append(
                "type %s : %s = func%s among (%s)" % (name, parent, signature, listed)
            )
        return self._names[key]

    def operator(self, template, clause):
        # type: (Template, str) -> str
        """Declares an operator, where `clause` follows the signature."""
        # Constants of different types may be equal.
        key = template, clause, tuple(getattr(it, "concretetype", None) for it in template.args)
        if key not in self._names:
            name = self._names[key] = "%s_%d" % (template.opname, len(self.operators))
            self.operators[name] = template
            operands = sorted(it for it in template.args if not isinstance(it, Constant))
            signature = self.layouts.signature([TYPE for _, TYPE in operands], template.RESULT)
            self._lines.append("operator %s%s %s" % (name, signature, clause))
        return self._names[key]

    def literal(self, TYPE, value):
        # type: (Any, Any) -> Optional[str]
        """How `value` is written, unless only the C compiler will know it."""
        if isinstance(value, (Symbolic, lltype._uninitialized)):
            return None
        if TYPE is lltype.Bool:
            return "true" if value else "false"
        if TYPE is lltype.Float:
            return _float(float(value))
        if width(TYPE):
            return str(number(value))
        if not self.layouts.is_reference(TYPE):
            return None
        if not value:
            return "null"
        if isinstance(TYPE.TO, lltype.FuncType):
            graph = graph_of(Constant(value, TYPE))
            if graph is None or function_type(graph) != TYPE.TO:
                return None
            self.pointers.setdefault(graph, Constant(value, TYPE))
            return self.address(graph)
        return self._object(container(value), TYPE.TO)

    def _object(self, target, TYPE):
        # type: (Any, Any) -> Optional[str]
        if isinstance(TYPE, lltype.OpaqueType):
            is_erased = self.layouts.name(TYPE) == "any"
            target = getattr(target, "container", None) if is_erased else None
        if not isinstance(target, (lltype._struct, lltype._array)):
            return None
        target = target._normalizedcontainer()
        if id(target) not in self._names:
            name = self._names[id(target)] = "$k%d" % len(self.objects)
            self.objects[name] = target
            self._unfilled.append((name, target))
        return self._names[id(target)]

    def _contents(self, target):
        # type: (Any) -> str
        """Only what cannot change is given: any function may be the first to run."""
        TYPE = target._TYPE
        if array_in(TYPE):
            while isinstance(target, lltype._struct):
                target = getattr(target, target._TYPE._arrayfld)
            return ", ".join(["undef"] * target.getlength())
        parts = {}
        while target is not None:
            parts[target._TYPE] = target
            parent = target._TYPE._first_struct()[0]
            target = getattr(target, parent) if parent else None
        fields = []
        for OWNER, name in self.layouts.fields(TYPE):
            text = None
            if self.layouts.is_immutable(OWNER, name):
                text = self.literal(OWNER._flds[name], getattr(parts[OWNER], name))
            fields.append("%s: %s" % (self.layouts.field(OWNER, name), text or "undef"))
        return ", ".join(fields)

    def named_graphs(self):
        # type: () -> Iterator[Any]
        """Each graph that has been given a name, or gets one while the others are written."""
        while self._unwritten or self._unfilled:
            if self._unwritten:
                yield self._unwritten.popleft()
                continue
            name, target = self._unfilled.pop()
            ty = self.layouts.name(target._TYPE)
            self._lines.append("object %s: %s { %s }" % (name, ty, self._contents(target)))

    def export(self, graph):
        # type: (Any) -> str
        """Keeps the graph, for callers that eggress does not see."""
        self.exported.add(graph)
        return self.function(graph)

    def module(self, bodies):
        # type: (Dict[Any, str]) -> str
        """The whole text. A graph that is not among the `bodies` is external."""
        functions = [self._function(name, it, bodies.get(it)) for name, it in self.graphs.items()]
        return "\n".join(self._lines + self.layouts.declarations() + functions) + "\n"

    def _function(self, name, graph, body):
        # type: (str, Any, Optional[str]) -> str
        FUNCTION = function_type(graph)
        stated = " as " + self.layouts.name(FUNCTION) if graph in self.addressed else ""
        if body is None:
            known = effects.of_left_graph(graph, self.layouts) or effects.ALL
            signature = self.layouts.signature(FUNCTION.ARGS, FUNCTION.RESULT)
            return "extern func %s%s%s effects %s" % (name, signature, stated, known)
        prefix = "export " * (graph in self.exported)
        if getattr(getattr(graph, "func", None), "_dont_inline_", False):
            prefix += "noinline "
        signature, code = body.split("\n", 1)
        return "\n%sfunc %s%s%s {\n%s\n}" % (prefix, name, signature, stated, code)

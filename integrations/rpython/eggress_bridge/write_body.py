"""Writes the blocks, links and handlers of a flow graph as `.eir`."""

from rpython.flowspace.model import Constant, Variable
from rpython.rlib.objectmodel import Symbolic
from rpython.rtyper import rclass
from rpython.rtyper.lltypesystem import lltype

from .errors import Uncarried
from .integers import number, width
from .symbols import MAY_RAISE
from .write_operations import OperationWriter

MYPY = False
if MYPY:
    from typing import Any, Dict, List

    from .symbols import Symbols  # noqa: F401

CHECKED = {
    "int_add_ovf": "add_ovf",
    "int_add_nonneg_ovf": "add_ovf",
    "int_sub_ovf": "sub_ovf",
    "int_mul_ovf": "mul_ovf",
}
# A `switch` lists every value in its range. Cases that are further apart are compared one by one.
LONGEST_SWITCH = 512


def write_body(symbols, graph):
    # type: (Symbols, Any) -> str
    """The signature of `graph` on one line, and then its code. May raise `Uncarried`."""
    return BodyWriter(symbols, graph).text()


def _present(values):
    # type: (List[Any]) -> List[Any]
    return [it for it in values if it.concretetype is not lltype.Void]


class BodyWriter(OperationWriter):
    def __init__(self, symbols, graph):
        # type: (Symbols, Any) -> None
        OperationWriter.__init__(self, symbols)
        self.graph = graph
        self.exceptions = symbols.translator.rtyper.exceptiondata
        self._labels = {}  # type: Dict[Any, str]

    def text(self):
        # type: () -> str
        graph, RESULT = self.graph, self.graph.getreturnvar().concretetype
        header = "(%s)" % ", ".join(self.parameter(it) for it in _present(graph.getargs()))
        if RESULT is not lltype.Void:
            header += " -> " + self.layouts.text(RESULT)
        self.lines += [header, "entry:"]
        if graph in self.symbols.survey.recursive:
            self.lines.append("  " + MAY_RAISE)
        blocks = [block for block in graph.iterblocks() if block.exits]
        self._labels = dict((block, self.fresh("b")) for block in blocks)
        self._jump(graph.startblock, graph.getargs())
        for block in blocks:
            params = ", ".join(self.parameter(it) for it in _present(block.inputargs))
            self.lines.append("%s(%s):" % (self._labels[block], params))
            self._block(block)
        return "\n".join(self.lines)

    def _block(self, block):
        # type: (Any) -> None
        operations = block.operations[:-1] if block.canraise else block.operations
        for op in operations:
            if op.opname in CHECKED:
                self._checked(op, [])
            else:
                self.write(op)
        if block.canraise:
            self._guarded(block.raising_op, block.exits)
        elif len(block.exits) == 1:
            self._follow(block.exits[0])
        else:
            self._choose(block)

    def _follow(self, link):
        # type: (Any) -> None
        self._jump(link.target, link.args)

    def _jump(self, target, args):
        # type: (Any, List[Any]) -> None
        survey = self.symbols.survey
        if target is self.graph.exceptblock:
            self.lines.append("  throw " + self.value(args[1]))
            return
        passed = self.operands([it for it, to in zip(args, target.inputargs) if _present([to])])
        if target is not self.graph.returnblock:
            self.lines.append("  jump %s(%s)" % (self._labels[target], passed))
            return
        # As a loop, an endless recursion would never get to its handler.
        if survey.catches_stack_overflow and self.graph in survey.recursive:
            self.lines.append("  " + MAY_RAISE)
        self.lines.append("  return " + passed)

    def _follow_if(self, condition, link):
        # type: (str, Any) -> None
        taken, other = self.fresh("b"), self.fresh("b")
        self.lines += ["  branch %s, %s, %s" % (condition, taken, other), taken + ":"]
        self._follow(link)
        self.lines.append(other + ":")

    def _choose(self, block):
        # type: (Any) -> None
        TYPE, subject = block.exitswitch.concretetype, self.value(block.exitswitch)
        if TYPE is lltype.Bool:
            no, yes = sorted(block.exits, key=lambda link: bool(link.exitcase))
            self._follow_if(subject, yes)
            self._follow(no)
            return
        # Without a default, no other value occurs.
        links = block.exits[:-1]
        if not width(TYPE) or any(isinstance(link.llexitcase, Symbolic) for link in links):
            raise Uncarried("symbolic switch")
        cases = [number(link.llexitcase) for link in links]
        if max(cases) - min(cases) >= LONGEST_SWITCH:
            for case, link in zip(cases, links):
                self._follow_if(self.define("eq %s, %d" % (subject, case)), link)
            self._follow(block.exits[-1])
            return
        labels = [self.fresh("b") for _ in block.exits]
        table = dict(zip(cases, labels))
        edges = [table.get(case, labels[-1]) for case in range(min(cases), max(cases) + 1)]
        index = self.define("sub %s, %d" % (subject, min(cases)))
        self.lines.append("  switch %s, %s, %s" % (index, ", ".join(edges), labels[-1]))
        for label, link in zip(labels, block.exits):
            self.lines.append(label + ":")
            self._follow(link)

    def _checked(self, op, handlers):
        # type: (Any, List[Any]) -> None
        ok, overflowed = self.fresh("ok"), self.fresh("overflowed")
        text = "%s(%s)" % (CHECKED[op.opname], self.operands(op.args))
        self.lines += ["  try %s, %s, %s" % (text, ok, overflowed), overflowed + ":"]
        error = self.exceptions.get_standard_ll_exc_instance_by_class(OverflowError)
        exception = self.value(Constant(error, rclass.OBJECTPTR))
        if handlers:
            self._dispatch(exception, handlers)
        else:
            self.lines.append("  throw " + exception)
        self.lines.append("%s(%s):" % (ok, self.parameter(op.result)))

    def _guarded(self, op, exits):
        # type: (Any, List[Any]) -> None
        if op.opname in CHECKED:
            self._checked(op, exits[1:])
            self._follow(exits[0])
            return
        start = len(self.lines)
        handler = self.handler = self.fresh("raised")
        # To eggress no allocation fails, so it would drop this handler, or move code out of it.
        if self._takes_memory_error(exits[1:]) and self.symbols.survey.may_allocate(op):
            self.write_hidden(op)
        else:
            self.write(op)
        self.handler = None
        can_raise = any(line.endswith(", " + handler) for line in self.lines[start:])
        self._follow(exits[0])
        if can_raise:
            caught, root = self.fresh("v"), self.layouts.name(rclass.OBJECT)
            self.lines.append("%s(%s: ref any):" % (handler, caught))
            self._dispatch(self.define("cast_pointer %s, nonnull %s" % (caught, root)), exits[1:])

    def _takes_memory_error(self, handlers):
        # type: (List[Any]) -> bool
        links = [link for link in handlers if issubclass(MemoryError, link.exitcase)]
        if not links:
            return False
        link = links[0]
        return not (link.target is self.graph.exceptblock and link.args[1] is link.last_exc_value)

    def _dispatch(self, exception, handlers):
        # type: (str, List[Any]) -> None
        """As in RPython's exception transformer, the last link takes whatever is left."""
        root = self.layouts.name(rclass.OBJECT)
        vtable = self.define("getfield %s, %s.typeptr" % (exception, root))
        for link in handlers:
            for variable, text in (link.last_exception, vtable), (link.last_exc_value, exception):
                if isinstance(variable, Variable):
                    self.values[variable] = text
            if link is handlers[-1]:
                self._follow(link)
            else:
                self._follow_if(self.define(self._match(exception, vtable, link.llexitcase)), link)

    def _match(self, exception, vtable, wanted):
        # type: (str, str, Any) -> str
        STRUCT = self.layouts.struct_of_class(wanted)
        if STRUCT is not None:
            return self.class_test(exception, STRUCT, may_be_null=False)
        match = self.symbols.function(self.exceptions.fn_exception_match._obj.graph)
        return "call %s(%s, %s)" % (match, vtable, self.value(Constant(wanted, rclass.CLASSTYPE)))

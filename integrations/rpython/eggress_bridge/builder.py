"""Builds the blocks of a flow graph from code in SSA form."""

from rpython.flowspace.model import Block, Constant, Link, SpaceOperation, Variable
from rpython.rtyper.lltypesystem import llmemory, lltype
from rpython.rtyper.lltypesystem.lloperation import LL_OPERATIONS

from . import integers
from .graphs import is_gc

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional, Tuple

WORDS = (lltype.Signed, lltype.Unsigned)


def variable(TYPE, name="v"):
    # type: (Any, str) -> Any
    made = Variable(name)
    made.concretetype = TYPE
    return made


def void(value):
    # type: (Any) -> Any
    return Constant(value, lltype.Void)


def blank(TYPE):
    # type: (Any) -> Any
    return Constant(TYPE._defl(), TYPE)


class Builder(object):
    def __init__(self, block):
        # type: (Any) -> None
        self.block = block
        self._converted = {}  # type: Dict[Tuple[Any, Any], Any]

    def move_to(self, block):
        # type: (Any) -> None
        self.block = block
        self._converted = {}

    def emit(self, opname, args, RESULT=lltype.Void):
        # type: (str, List[Any], Any) -> Any
        result = variable(RESULT)
        self.block.operations.append(SpaceOperation(opname, args, result))
        # Each variable that lives across a collection costs a root, so casts are made anew.
        if LL_OPERATIONS[opname].canraise:
            self._converted = {}
        return result

    def convert(self, value, TYPE):
        # type: (Any, Any) -> Any
        """The same number or object as a TYPE."""
        if value.concretetype is TYPE or value.concretetype == TYPE:
            return value
        if isinstance(value, Constant):
            known = _convert_constant(value, TYPE)
            if known is not None:
                return known
        if (value, TYPE) not in self._converted:
            self._converted[value, TYPE] = self._cast(value, TYPE)
        return self._converted[value, TYPE]

    def _cast(self, value, TYPE):
        # type: (Any, Any) -> Any
        SOURCE = value.concretetype
        if not isinstance(TYPE, lltype.Ptr):
            # Both are one cast in C. `cast_primitive` can be folded, but the number must fit.
            may_cut = isinstance(TYPE, lltype.Number) and TYPE not in WORDS
            return self.emit("force_cast" if may_cut else "cast_primitive", [value], TYPE)
        if _are_related(SOURCE, TYPE):
            return self.emit("cast_pointer", [value], TYPE)
        if not is_gc(TYPE):
            return self.emit("force_cast", [value], TYPE)
        if llmemory.GCREF not in (SOURCE, TYPE):
            value = self.emit("cast_opaque_ptr", [value], llmemory.GCREF)
        return self.emit("cast_opaque_ptr", [value], TYPE)

    def in_variable(self, value):
        # type: (Any) -> Any
        is_constant = isinstance(value, Constant)
        return self.emit("same_as", [value], value.concretetype) if is_constant else value

    def link(self, values, target):
        # type: (List[Any], Any) -> Any
        pairs = zip(values, target.inputargs)
        return Link([self.convert(value, it.concretetype) for value, it in pairs], target)

    def jump(self, values, target):
        # type: (List[Any], Any) -> None
        self.block.closeblock(self.link(values, target))

    def switch(self, subject, cases):
        # type: (Any, List[Tuple[Any, Any]]) -> None
        """Ends the block with a link for each case. False must come before True."""
        for case, link in cases:
            link.exitcase, link.llexitcase = case, None if case == "default" else case
        self.block.exitswitch = self.in_variable(subject)
        self.block.closeblock(*[link for _, link in cases])

    def select(self, condition, yes, no, TYPE):
        # type: (Any, Any, Any, Any) -> Any
        join = Block([variable(TYPE)])
        self.switch(condition, [(False, self.link([no], join)), (True, self.link([yes], join))])
        self.move_to(join)
        return join.inputargs[0]


def _are_related(SOURCE, TARGET):
    # type: (Any, Any) -> bool
    try:
        lltype.castable(TARGET, SOURCE)
    except TypeError:
        return False
    return True


def _convert_constant(constant, TYPE):
    # type: (Any, Any) -> Optional[Any]
    SOURCE, value = constant.concretetype, constant.value
    if not isinstance(TYPE, lltype.Ptr):
        # Python has no character for some of the numbers that C has one for.
        if SOURCE is lltype.Signed and isinstance(value, int) and TYPE is not lltype.UniChar:
            return Constant(integers.constant(TYPE, value), TYPE)
        return None
    if not value:
        return blank(TYPE)
    if _are_related(SOURCE, TYPE) and lltype.castable(TYPE, SOURCE) > 0:
        return Constant(lltype.cast_pointer(TYPE, value), TYPE)
    return None


def pass_along_links(entry):
    # type: (Any) -> None
    """Makes each block take all the variables that it uses as its inputs, as RPython wants."""
    blocks, incoming = [entry], {entry: []}  # type: List[Any], Dict[Any, List[Any]]
    for block in blocks:
        for link in block.exits:
            if link.target not in incoming:
                blocks.append(link.target)
            incoming.setdefault(link.target, []).append(link)
    local = {}  # type: Dict[Any, Dict[Any, Any]]
    for block in blocks:
        own = block.inputargs + [op.result for op in block.operations]
        own += [it for link in block.exits for it in link.getextravars()]
        local[block] = dict(zip(own, own))
    # The inputs that have been added to a block, and that its links do not pass yet.
    unpassed = []  # type: List[Tuple[Any, Any]]

    def inside(block, value):
        # type: (Any, Any) -> Any
        if not isinstance(value, Variable):
            return value
        if value not in local[block]:
            assert block is not entry, "%r is used where it has no value" % value
            local[block][value] = variable(value.concretetype)
            block.inputargs.append(local[block][value])
            unpassed.append((block, value))
        return local[block][value]

    for block in blocks:
        for op in block.operations:
            op.args = [inside(block, it) for it in op.args]
        block.exitswitch = inside(block, block.exitswitch)
        for link in block.exits:
            link.args = [inside(block, it) for it in link.args]
    for block, value in unpassed:
        for link in incoming[block]:
            link.args.append(inside(link.prevblock, value))

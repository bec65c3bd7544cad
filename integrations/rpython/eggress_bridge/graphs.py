"""Questions about flow graphs."""

from rpython.flowspace.model import Constant
from rpython.rtyper.lltypesystem import lltype

MYPY = False
if MYPY:
    from typing import Any, Iterator, List


def operations(graph):
    # type: (Any) -> Iterator[Any]
    return (op for block in graph.iterblocks() for op in block.operations)


def is_gc(TYPE):
    # type: (Any) -> bool
    return isinstance(TYPE, lltype.Ptr) and TYPE.TO._gckind == "gc"


def container(pointer):
    # type: (Any) -> Any
    """What a constant points at, or None if it is null or will only be known later."""
    try:
        return pointer._obj
    except lltype.DelayedPointer:
        return None


def graph_of(value):
    # type: (Any) -> Any
    """The graph that runs when `value` is called, if it is a constant that has one."""
    if not isinstance(value, Constant) or not isinstance(value.value, lltype._ptr):
        return None
    function = container(value.value)
    if not isinstance(function, lltype._func) or getattr(function, "external", None):
        return None
    return getattr(function, "graph", None)


def called_by(op):
    # type: (Any) -> List[Any]
    """The graphs that `op` is known to call, or to choose from."""
    if op.opname == "indirect_call":
        return list(op.args[-1].value or [])
    graph = graph_of(op.args[0]) if op.opname == "direct_call" else None
    return [graph] if graph else []


def callees(graph):
    # type: (Any) -> Iterator[Any]
    """The graphs that `graph` calls directly."""
    for op in operations(graph):
        if op.opname == "direct_call" and graph_of(op.args[0]):
            yield graph_of(op.args[0])


def referenced(graph):
    # type: (Any) -> Iterator[Any]
    """The graphs that `graph` calls, may call indirectly or takes the address of."""
    for block in graph.iterblocks():
        values = [arg for link in block.exits for arg in link.args]
        for op in block.operations:
            values += op.args
            if op.opname == "indirect_call":
                for target in called_by(op):
                    yield target
        for value in values:
            if graph_of(value):
                yield graph_of(value)

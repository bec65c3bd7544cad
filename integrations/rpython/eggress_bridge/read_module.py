"""Turns the functions that eggress wrote into flow graphs of the translator."""

import re

from rpython.flowspace.model import Block, Constant, FunctionGraph, Link
from rpython.rtyper import rclass
from rpython.rtyper.lltypesystem import llmemory, lltype

from . import syntax
from .builder import variable, void
from .graphs import is_gc
from .read_body import BodyReader
from .symbols import function_type

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Tuple

    from .builder import Builder  # noqa: F401
    from .symbols import Symbols  # noqa: F401


def read_module(symbols, text):
    # type: (Symbols, str) -> List[Any]
    """Installs the functions in `text`, and returns their graphs."""
    module = ModuleReader(symbols)
    functions = [(it, module.declare(it)) for it in syntax.functions(text)]
    for function, graph in functions:
        # The rtyper gives these a type only if the old code led there.
        for raised, TYPE in zip(graph.exceptblock.inputargs, (rclass.CLASSTYPE, rclass.OBJECTPTR)):
            raised.concretetype = TYPE
        entry = BodyReader(module, function, graph).read()
        # The annotator still looks at a graph's arguments and result when later code calls it.
        graph.startblock.operations, graph.startblock.exitswitch = [], None
        graph.startblock.recloseblock(Link(graph.getargs(), entry))
    return [graph for _, graph in functions]


class ModuleReader(object):
    def __init__(self, symbols):
        # type: (Symbols) -> None
        self.symbols = symbols
        self._graphs = dict(symbols.graphs)
        self._extra_results = {}  # type: Dict[str, List[Any]]
        self._cells = {}  # type: Dict[Tuple[int, Any], Any]

    def declare(self, function):
        # type: (syntax.Function) -> Any
        """An exported function keeps its graph. Others suit only the calls that eggress saw."""
        original = self.symbols.graphs[function.original]
        if function.name == function.original and original in self.symbols.exported:
            return original
        lowlevel = self.symbols.layouts.lowlevel
        RESULTS = [lowlevel(it) for it in function.results] or [lltype.Void]
        start = Block([variable(lowlevel(ty)) for _, ty in function.params])
        graph = FunctionGraph(re.sub(r"\W", "_", original.name), start, variable(RESULTS[0]))
        if hasattr(original, "func"):
            graph.func = original.func
        self.symbols.translator.graphs.append(graph)
        self._graphs[function.name], self._extra_results[function.name] = graph, RESULTS[1:]
        return graph

    def pointer(self, name):
        # type: (str) -> Any
        graph, pointers = self._graphs[name], self.symbols.pointers
        if graph not in pointers:
            pointer = lltype.functionptr(function_type(graph), graph.name, graph=graph)
            pointers[graph] = Constant(pointer, lltype.typeOf(pointer))
        return pointers[graph]

    def _cell(self, place, TYPE):
        # type: (int, Any) -> Tuple[Any, Any]
        """A graph has one result, so the others go through static cells, as exceptions do.

        Nothing collects or switches threads between the store and the load. So an object can go as
        a bare address, which needs no write barrier and keeps nothing alive.
        """
        HELD = llmemory.Address if is_gc(TYPE) else TYPE
        if (place, HELD) not in self._cells:
            CELL = lltype.Struct("result", ("value", HELD))
            cell = lltype.malloc(CELL, immortal=True, zero=True)
            self._cells[place, HELD] = Constant(cell, lltype.Ptr(CELL))
        return self._cells[place, HELD], HELD

    def store_extra_results(self, code, name, values):
        # type: (Builder, str, List[Any]) -> None
        for place, (TYPE, value) in enumerate(zip(self._extra_results.get(name, []), values)):
            cell, HELD = self._cell(place, TYPE)
            value = code.convert(value, TYPE)
            if is_gc(TYPE):
                value = code.emit("cast_ptr_to_adr", [value], HELD)
            code.emit("setfield", [cell, void("value"), value])

    def load_extra_results(self, code, name):
        # type: (Builder, str) -> List[Any]
        values = []
        for place, TYPE in enumerate(self._extra_results.get(name, [])):
            cell, HELD = self._cell(place, TYPE)
            value = code.emit("getfield", [cell, void("value")], HELD)
            values.append(code.emit("cast_adr_to_ptr", [value], TYPE) if is_gc(TYPE) else value)
        return values

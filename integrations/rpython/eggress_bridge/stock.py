"""What PyPy's own passes still do."""

from rpython.flowspace.model import Constant
from rpython.rlib.objectmodel import malloc_zero_filled
from rpython.rtyper.lltypesystem import lltype
from rpython.translator import simplify
from rpython.translator.backendopt import constfold, inline
from rpython.translator.backendopt.all import backend_optimizations, get_function
from rpython.translator.backendopt.removeassert import remove_asserts

MYPY = False
if MYPY:
    from typing import Any, List

# PyPy's own function, from before the bridge takes its place.
optimize = backend_optimizations


def is_open(graph):
    # type: (Any) -> bool
    """Whether the C back end has not begun on `graph`."""
    return not hasattr(graph, "exceptiontransformed") and not hasattr(graph, "_seen_by_the_backend")


def prepare(translator):
    # type: (Any) -> None
    """Settles the questions that a graph asks about the translation."""
    for graph in translator.graphs:
        constfold.replace_we_are_jitted(graph)
        # Code that clears its own memory is right under every collector.
        if constfold.replace_symbolic(graph, malloc_zero_filled, Constant(0, lltype.Signed)):
            constfold.constant_fold_graph(graph)
            simplify.join_blocks(graph)
    if translator.config.translation.backendopt.remove_asserts:
        for graph in translator.graphs:
            constfold.constant_fold_graph(graph)
        remove_asserts(translator, translator.graphs)


def finish(translator, rebuilt, left):
    # type: (Any, List[Any], List[Any]) -> None
    """Optimizes the graphs that were `left`, and inlines the small ones into the `rebuilt` ones."""
    options = translator.config.translation.backendopt
    optimize(translator, left, inline_graph_from_anywhere=True)
    if options.inline and options.inline_threshold:
        calls = inline.inlinable_static_callers(rebuilt, ok_to_call=set(left))
        heuristic = get_function(options.inline_heuristic)
        inline.auto_inlining(translator, options.inline_threshold, calls, heuristic=heuristic)
    optimize(
        translator,
        rebuilt,
        secondary=True,
        inline=False,
        mallocs=False,
        clever_malloc_removal=False,
        storesink=False,
        remove_asserts=False,
    )

"""The round trip: survey the graphs, write them, run eggress, read them back and install them."""

import collections
import time

from rpython.tool.udir import udir

from . import stock
from .errors import Uncarried
from .graphs import callees, referenced
from .read_module import read_module
from .survey import Survey, check_hints, is_sealed
from .symbols import Symbols
from .write_body import write_body

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Set, Tuple

    from .command import Command  # noqa: F401


class Bridge(object):
    def __init__(self, command):
        # type: (Command) -> None
        self.command = command
        self.summary = "did not run, since the translation had no back-end optimizations"
        # The graphs that nothing calls any more, since carried code has new ones in their place.
        # If RPython's later stages call one after all, it gets PyPy's passes then.
        self.dormant = set()  # type: Set[Any]

    def backend_optimizations(self, translator, graphs=None, **options):
        # type: (Any, Any, **Any) -> None
        """Stands in for PyPy's function of this name."""
        if graphs is None:
            self.optimize(translator)
        else:
            stock.optimize(translator, graphs + self._wake(graphs), **options)

    def optimize(self, translator):
        # type: (Any) -> None
        started = time.time()
        graphs = list(translator.graphs)
        roots = _roots(translator)
        stock.prepare(translator)
        survey = Survey(translator)
        symbols = Symbols(translator, survey)
        bodies, reasons = _write(symbols, roots)
        # The rules declare that the helpers which they name raise no MemoryError.
        with_rules = not survey.catches_memory_error
        text, stats = self.command.optimize(symbols.module(bodies), str(udir), with_rules)
        rebuilt = read_module(symbols, text)
        left = [graph for graph in reasons if stock.is_open(graph)]
        self.dormant = set(graphs).difference(rebuilt, reasons)
        stock.finish(translator, rebuilt, left + self._wake(left + rebuilt))
        self.summary = _summary(len(bodies), list(reasons.values()), stats, time.time() - started)

    def _wake(self, graphs):
        # type: (List[Any]) -> List[Any]
        """The dormant graphs that `graphs` lead to."""
        woken = []
        pending = list(graphs)
        while pending:
            for graph in referenced(pending.pop()):
                if graph in self.dormant and stock.is_open(graph):
                    self.dormant.remove(graph)
                    woken.append(graph)
                    pending.append(graph)
        return woken


def _roots(translator):
    # type: (Any) -> List[Any]
    """The entry point, and every graph that no other calls directly."""
    graphs = translator.graphs
    called = set(it for graph in graphs for it in callees(graph) if it is not graph)
    called.discard(getattr(translator, "entry_point_graph", graphs[0]))
    return [graph for graph in graphs if graph not in called]


def _write(symbols, roots):
    # type: (Symbols, List[Any]) -> Tuple[Dict[Any, str], Dict[Any, str]]
    """The code of each graph that can be carried, and for each other the reason."""
    bodies = {}  # type: Dict[Any, str]
    reasons = collections.OrderedDict()  # type: Dict[Any, str]
    for graph in roots:
        symbols.export(graph)
    for graph in symbols.named_graphs():
        try:
            check_hints(graph, symbols.survey)
            bodies[graph] = write_body(symbols, graph)
        except Uncarried as reason:
            reasons[graph] = str(reason)
            if not is_sealed(graph, symbols.survey):
                for callee in referenced(graph):
                    symbols.export(callee)
    return bodies, reasons


def _summary(carried, reasons, stats, seconds):
    # type: (int, List[str], Any, float) -> str
    text = "%d of %d graphs optimized in %.1f s" % (carried, carried + len(reasons), seconds)
    text += "; operations: %d -> %d" % (stats["ops_before"], stats["ops_after"])
    fates = collections.Counter(
        remark["fate"]
        for remark in stats["remarks"]
        if remark["fate"] == "removed" or not remark["in_removed_function"]
    )
    text += "; allocations: " + ", ".join(
        "%d %s" % (fates[fate], fate) for fate in ("removed", "delayed", "kept")
    )
    if reasons:
        counts = sorted(collections.Counter(reasons).items(), key=lambda it: (-it[1], it[0]))
        text += "; left to PyPy: " + ", ".join("%s (%d)" % it for it in counts)
    return text

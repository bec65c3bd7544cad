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
    from typing import Any, Dict, List, Set

    from .command import Command


class Bridge(object):
    def __init__(self, command):
        # type: (Command) -> None
        self.command = command
        self.summary = "did not run, since the translation had no back-end optimizations"
        # A graph that only carried code calls gets a new graph in its place, and stays as it was.
        # RPython's later stages may yet call it, and then it gets PyPy's passes.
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
        stock.prepare(translator)
        symbols = Symbols(translator, Survey(translator))
        bodies = collections.OrderedDict()  # type: Dict[Any, str]
        reasons = collections.OrderedDict()  # type: Dict[Any, str]
        for graph in graphs:
            try:
                check_hints(graph, symbols.survey)
                bodies[graph] = write_body(symbols, graph)
            except Uncarried as reason:
                reasons[graph] = str(reason)
        left = list(reasons)
        entries = _entries(graphs, left, symbols.survey)
        text, stats = self.command.optimize(symbols.module(bodies, entries), str(udir))
        rebuilt = read_module(symbols, text)
        self.dormant = set(bodies).difference(rebuilt)
        stock.finish(translator, rebuilt, left + self._wake(left + rebuilt))
        self.summary = _summary(len(graphs), list(reasons.values()), stats, time.time() - started)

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


def _entries(graphs, left, survey):
    # type: (List[Any], List[Any], Survey) -> Set[Any]
    """The graphs that something other than carried code is expected to call."""
    called = set(it for graph in graphs for it in callees(graph) if it is not graph)
    entries = set(graphs).difference(called)
    entries.add(getattr(survey.translator, "entry_point_graph", graphs[0]))
    for graph in left:
        if not is_sealed(graph, survey):
            entries.update(referenced(graph))
    return entries


def _summary(total, reasons, stats, seconds):
    # type: (int, List[str], Any, float) -> str
    text = "%d of %d graphs optimized in %.1f s" % (total - len(reasons), total, seconds)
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

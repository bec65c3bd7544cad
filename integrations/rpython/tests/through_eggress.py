"""A pytest plugin that puts the bridge between RPython's rtyper and its low-level interpreter."""

import sys

from rpython.rtyper.test import test_llinterp

from eggress_bridge.bridge import Bridge
from eggress_bridge.command import Command

MYPY = False
if MYPY:
    from typing import Any, List

summaries = []  # type: List[str]
stock_gengraph = test_llinterp.gengraph


def gengraph(*args, **options):
    # type: (*Any, **Any) -> Any
    translator, rtyper, graph = stock_gengraph(*args, **options)
    # Other callers want to look at the graph.
    if sys._getframe(1).f_code.co_name == "get_interpreter":
        translator.entry_point_graph = graph
        bridge = Bridge(Command.from_environment())
        bridge.optimize(translator)
        summaries.append(bridge.summary)
    return translator, rtyper, graph


def pytest_configure():
    # type: () -> None
    test_llinterp.gengraph = gengraph


def pytest_terminal_summary(terminalreporter):
    # type: (Any) -> None
    terminalreporter.write_line("programs through eggress: %d" % len(summaries))

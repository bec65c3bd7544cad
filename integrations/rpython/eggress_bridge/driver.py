"""Runs RPython's own command with the bridge hooked in."""

import sys

from rpython.rlib.rarithmetic import LONG_BIT
from rpython.translator.backendopt import all as backendopt
from rpython.translator.goal import translate

from .bridge import Bridge
from .command import Command
from .errors import Failure

MYPY = False
if MYPY:
    from typing import Any, Optional


def obstacle(options):
    # type: (Any) -> Optional[str]
    """Why a translation with these options cannot go through eggress."""
    if options.jit:
        return "the JIT is not supported: its machine code uses objects where eggress cannot see"
    if options.gctransformer == "ref":
        return "--gc=ref is not supported: it would not count the extra results of a function"
    if options.taggedpointers:
        return "tagged pointers are not supported: eggress takes each reference for an object"
    if LONG_BIT != 64:
        return "only 64-bit platforms are supported"
    return None


def main():
    # type: () -> None
    try:
        bridge = Bridge(Command.from_environment())
    except Failure as failure:
        sys.exit("eggress: %s" % failure)
    parse_options = translate.parse_options_and_load_target

    def parse_and_check():
        # type: () -> Any
        parsed = parse_options()
        try:
            reason = obstacle(parsed[2].translation)
            if reason:
                raise Failure(reason)
            bridge.command.check()
        except Failure as failure:
            sys.exit("eggress: %s" % failure)
        return parsed

    translate.parse_options_and_load_target = parse_and_check
    # Every caller imports this name just before it calls it.
    backendopt.backend_optimizations = bridge.backend_optimizations
    translate.main()
    sys.stderr.write("eggress: %s\n" % bridge.summary)

"""Runs RPython's own command with the bridge hooked in."""

import sys

from rpython.tool.udir import udir
from rpython.translator.goal import translate

from .command import Command
from .errors import Failure

MYPY = False
if MYPY:
    from typing import Any, List, Optional

HELP = """
eggress takes the place of inlining, malloc removal and storesink. From the environment:
  EGGRESS        the eggress program; by default the one on the PATH
  EGGRESS_FLAGS  more flags for `eggress opt`, quoted as in a shell
"""


def obstacle(options):
    # type: (Any) -> Optional[str]
    """Why a translation with these options cannot go through eggress."""
    if options.jit:
        return "the JIT is not supported: its machine code uses objects where eggress cannot see"
    if options.gctransformer == "ref":
        return "--gc=ref is not supported: it would not count the extra results of a function"
    if options.taggedpointers:
        return "tagged pointers are not supported: eggress takes each reference for an object"
    if sys.maxsize != 2**63 - 1:
        return "only 64-bit platforms are supported"
    return None


def refuse_obstacles(config):
    # type: (Any) -> None
    reason = obstacle(config.translation)
    if reason:
        sys.exit("eggress: " + reason)


def checked_command(sample):
    # type: (str) -> Command
    try:
        command = Command.from_environment()
        command.check(sample, str(udir))
    except Failure as failure:
        sys.exit("eggress: %s" % failure)
    return command


def main():
    # type: () -> None
    parse_options = translate.parse_options_and_load_target
    bridges = []  # type: List[Any]

    def optimize(translator, *args, **options):
        # type: (Any, *Any, **Any) -> None
        # The target's own code may have changed the options since they were read.
        refuse_obstacles(translator.config)
        try:
            bridges[0].backend_optimizations(translator, *args, **options)
        except Failure as failure:
            sys.exit("eggress: %s" % failure)

    def parse_and_hook():
        # type: () -> Any
        try:
            parsed = parse_options()
        except SystemExit as ending:
            if ending.code == 0:
                sys.stdout.write(HELP)
            raise
        refuse_obstacles(parsed[2])
        # Importing these asks the C compiler about its types, and the options choose the compiler.
        from rpython.translator.backendopt import all as backendopt

        from .bridge import Bridge
        from .symbols import PRELUDE

        bridges.append(Bridge(checked_command("\n".join(PRELUDE))))
        # Every caller imports this name just before it calls it.
        backendopt.backend_optimizations = optimize
        return parsed

    translate.parse_options_and_load_target = parse_and_hook
    translate.main()
    sys.stderr.write("eggress: %s\n" % bridges[0].summary)

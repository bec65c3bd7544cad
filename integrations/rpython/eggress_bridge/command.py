"""Finds and runs the `eggress` program."""

import json
import os
import shlex
import subprocess

from .errors import Failure

MYPY = False
if MYPY:
    from typing import Any, List, Tuple

RULES = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "helpers.rules")


class Command(object):
    def __init__(self, program, flags):
        # type: (str, List[str]) -> None
        self.program = program
        self.flags = flags

    @classmethod
    def from_environment(cls):
        # type: () -> Command
        try:
            flags = shlex.split(os.environ.get("EGGRESS_FLAGS", ""))
        except ValueError as error:
            raise Failure("cannot read EGGRESS_FLAGS: %s" % error)
        return cls(os.environ.get("EGGRESS") or "eggress", flags)

    def check(self, sample, folder):
        # type: (str, str) -> None
        """Fails now, and not after minutes of annotation, if the program or a flag is wrong."""
        if "--closed-world" in self.flags:
            raise Failure("--closed-world cannot be promised: RPython adds code after eggress")
        self.optimize(sample, folder, with_rules=True)

    def optimize(self, text, folder, with_rules):
        # type: (str, str, bool) -> Tuple[str, Any]
        """The optimized `text` and the statistics. All three stay in `folder`."""
        source, result, stats = [
            os.path.join(folder, "eggress" + suffix) for suffix in (".in.eir", ".out.eir", ".json")
        ]
        # An earlier run's result must not pass for this one's.
        for path in filter(os.path.exists, [result, stats]):
            os.remove(path)
        with open(source, "w") as file:
            file.write(text)
        self._opt([source, "-o", result, "--stats", stats] + ["--rules", RULES] * with_rules)
        try:
            with open(result) as code, open(stats) as figures:
                return code.read(), json.load(figures)
        except IOError as error:
            raise Failure("`%s` did not write %s" % (self.program, error.filename))

    def _opt(self, arguments):
        # type: (List[str]) -> None
        line = [self.program, "opt", "--explicit", "--emit", "ssa"] + arguments + self.flags
        try:
            with open(os.devnull, "w") as nowhere:
                status = subprocess.call(line, stdout=nowhere)
        except OSError as error:
            hint = "set EGGRESS, or put it on the PATH"
            raise Failure("cannot run `%s`: %s; %s" % (self.program, error.strerror, hint))
        if status != 0:
            raise Failure("`%s` failed with status %d" % (" ".join(line), status))

"""What the command says when it cannot work, and when it has."""

import os
import re

from .support import InFolder

MYPY = False
if MYPY:
    from typing import List

TARGET = """
class Box(object):
    def __init__(self, value):
        self.value = value

def triple(n):
    return 3 * n
triple._dont_inline_ = True

def main(argv):
    return triple(Box(len(argv)).value)

def target(driver, args):
    return main
"""
RULE = """
extern func @"small:triple(i64) -> i64"(i64) -> i64 effects none
rule mine: (@"small:triple(i64) -> i64" ?n) => (mul ?n 3)
"""


class Command(InFolder):
    def setUp(self):
        # type: () -> None
        InFolder.setUp(self)
        for name, text in ("small.py", TARGET), ("my own.rules", RULE):
            with open(os.path.join(self.folder, name), "w") as file:
                file.write(text)

    def refuses(self, arguments, message, **variables):
        # type: (List[str], str, **str) -> None
        status, log = self.translate(arguments + ["small.py"], **variables)
        self.assertEqual(status, 1, log)
        self.assertIn(message, log.splitlines()[-1])
        self.assertNotIn("Annotating", log)

    def test_what_cannot_work_is_refused_at_the_start(self):
        # type: () -> None
        self.refuses(["-Ojit"], "the JIT is not supported")
        self.refuses(["--gc=ref"], "--gc=ref is not supported")
        self.refuses([], "set EGGRESS, or put it on the PATH", EGGRESS="./absent")
        self.refuses([], "failed with status 2", EGGRESS_FLAGS="--no-such-flag")
        self.refuses([], "failed with status 2", EGGRESS_FLAGS="--stats mine.json")
        self.refuses([], "`true` did not write", EGGRESS="true")
        self.refuses([], "cannot be promised", EGGRESS_FLAGS="--closed-world")
        self.refuses([], "cannot read EGGRESS_FLAGS", EGGRESS_FLAGS="--rules 'open")

    def test_a_rule_that_does_not_fit_the_program_ends_in_one_line(self):
        # type: () -> None
        unfit = RULE.replace("(i64) -> i64 effects", "(f64) -> f64 effects").replace("mul", "fmul")
        with open(os.path.join(self.folder, "unfit.rules"), "w") as file:
            file.write(unfit.replace("?n 3", "?n 3.0"))
        flags = "--rules unfit.rules"
        status, log = self.translate(["--backendopt", "small.py"], EGGRESS_FLAGS=flags)
        self.assertEqual(status, 1, log)
        self.assertTrue(re.match("eggress: .* failed with status 1$", log.splitlines()[-1]), log)

    def test_the_help_names_the_variables(self):
        # type: () -> None
        status, log = self.translate(["--help"])
        self.assertEqual(status, 0, log)
        self.assertIn("--backendopt", log)
        self.assertIn("EGGRESS_FLAGS", log)

    def test_an_option_that_the_target_sets_is_refused_too(self):
        # type: () -> None
        setting = "    driver.config.translation.taggedpointers = True\n    return main"
        with open(os.path.join(self.folder, "tagged.py"), "w") as file:
            file.write(TARGET.replace("    return main", setting))
        status, log = self.translate(["tagged.py"])
        self.assertEqual(status, 1, log)
        self.assertIn("tagged pointers are not supported", log.splitlines()[-1])

    def test_flags_are_passed_on_and_the_last_line_has_the_gain(self):
        # type: () -> None
        flags = "--rules 'my own.rules' --print-after sink"
        status, log = self.translate(["--backendopt", "small.py"], EGGRESS_FLAGS=flags)
        self.assertEqual(status, 0, log)
        self.assertIn('func @"small:main', log)
        self.assertNotIn('call @"small:triple', log)
        gain = r"eggress: \d+ of \d+ graphs optimized .* allocations: [1-9]\d* removed"
        self.assertTrue(re.match(gain, log.splitlines()[-1]), log)

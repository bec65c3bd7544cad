"""Runs tests of RPython's own, with each graph taken through eggress before it is interpreted.

`EGGRESS_UPSTREAM` may name others, as in `rtyper/test/test_rlist.py rtyper/test/test_rstr.py`.
"""

import os
import sys

import rpython

from .support import HERE, InFolder

USUAL = "rtyper/test/test_exception.py rtyper/test/test_generator.py rtyper/test/test_rweakref.py"


class Upstream(InFolder):
    def test_rtyper_tests_pass(self):
        # type: () -> None
        root = os.path.dirname(rpython.__file__)
        files = [os.path.join(root, it) for it in os.environ.get("EGGRESS_UPSTREAM", USUAL).split()]
        options = ["-q", "--assert=plain", "-p", "no:cacheprovider", "-p", "tests.through_eggress"]
        line = [sys.executable, "-B", "-m", "pytest"] + options + files
        status, log = self.execute(line, PYTHONPATH=os.path.dirname(HERE))
        self.assertEqual(status, 0, log)
        self.assertNotIn("through eggress: 0", log)

"""Translates one target all the way to an executable."""

import os

from .support import HERE, InFolder


class Translation(InFolder):
    def test_hazards_print_what_stock_prints(self):
        # type: () -> None
        status, log = self.translate([os.path.join(HERE, "hazards.py")])
        self.assertEqual(status, 0, log)
        self.assertIn("finalizer (3)", log.splitlines()[-1])
        with open(os.path.join(HERE, "hazards.txt")) as file:
            expected = file.read()
        for nursery in "256KB", "1":
            ended = self.execute(["./hazards-c", "10"], PYPY_GC_NURSERY=nursery)
            self.assertEqual(ended, (0, expected))

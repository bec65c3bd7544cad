"""Runs the command in a folder of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest

MYPY = False
if MYPY:
    from typing import List, Tuple

HERE = os.path.dirname(os.path.abspath(__file__))


class InFolder(unittest.TestCase):
    def setUp(self):
        # type: () -> None
        self.folder = tempfile.mkdtemp()
        self.addCleanup(shutil.rmtree, self.folder)

    def execute(self, line, **variables):
        # type: (List[str], **str) -> Tuple[int, str]
        """The exit status, and all that was printed."""
        process = subprocess.Popen(
            line,
            cwd=self.folder,
            env=dict(os.environ, **variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            universal_newlines=True,
        )
        printed = process.communicate()[0]
        return process.returncode, printed

    def translate(self, arguments, **variables):
        # type: (List[str], **str) -> Tuple[int, str]
        command = [sys.executable, "-B", os.path.join(HERE, "..", "translate.py"), "--batch"]
        return self.execute(command + arguments, **variables)

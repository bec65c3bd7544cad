"""Counts the machine instructions of each loop in `idioms.py`, without and with its rule.

python2 measure_rules.py FOLDER
"""

import os
import sys

from idioms import IDIOMS
from measure import HERE, enter, instructions, output, translate

ROUNDS = 100000


def main(folder):
    # type: (str) -> None
    enter(folder)
    target = os.path.join(HERE, "idioms.py")
    without = os.path.abspath("idioms-without-rules")
    flags = os.environ.get("EGGRESS_FLAGS", "")
    os.environ["EGGRESS_FLAGS"] = flags + "".join(" --disable-rule " + it for it in IDIOMS)
    os.rename(translate(target, "eggress", []), without)
    os.environ["EGGRESS_FLAGS"] = flags
    programs = [without, translate(target, "eggress", [])]
    print("| Rule | Without | With |")
    for name in sorted(IDIOMS):
        lines = [[it, name, str(ROUNDS)] for it in programs]
        if output(lines[0], "4MB") != output(lines[1], "4MB"):
            sys.exit("%s changes what is printed" % name)
        counts = [instructions(it) - instructions(it[:2] + ["0"]) for it in lines]
        print("| `%s` | %d | %d |" % (name, counts[0] // ROUNDS, counts[1] // ROUNDS))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])

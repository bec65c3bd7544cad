"""Translates each target both ways, compares what they print and counts machine instructions.

python2 measure.py FOLDER [NAME...]

It needs valgrind. FOLDER gets the inputs and executables, and stock ones that are there are reused.
"""

import json
import math
import os
import random
import re
import subprocess
import sys

import rpython
from rpython.jit.tl import tlopcode

MYPY = False
if MYPY:
    from typing import Any, List

HERE = os.path.dirname(os.path.abspath(__file__))
LIBRARY = os.path.dirname(rpython.__file__)
COMMANDS = {"stock": ["-m", "rpython"], "eggress": [os.path.join(HERE, "..", "translate.py")]}

TINY2 = "{ #2 #1 #1 MUL ADD 3 SUB ->#2 #1 1 SUB ->#1 #1 } #2"
# The name, the target and the arguments. Two may share a target.
RUNS = [
    ("pystone", LIBRARY + "/translator/goal/targetrpystonedalone.py", ["pystone", "100000"]),
    ("richards", LIBRARY + "/translator/goal/targetrpystonedalone.py", ["richards", "10"]),
    ("gcbench", LIBRARY + "/translator/goal/targetgcbench.py", ["--depths=4,8"]),
    ("bpnn", LIBRARY + "/translator/goal/bpnn.py", ["5"]),
    ("sha1sum", LIBRARY + "/translator/goal/targetsha1sum.py", ["feed.txt"]),
    ("rsre", LIBRARY + "/rlib/rsre/test/targetrsre.py", ["feed.txt"]),
    ("tlc", LIBRARY + "/jit/tl/targettlc.py", ["sum.tlc", "30000"]),
    ("tiny2", LIBRARY + "/jit/tl/targettiny2.py", [TINY2, "30000", "0"]),
    ("bigints", HERE + "/bigints.py", ["600"]),
    ("patterns", HERE + "/patterns.py", ["feed.txt"]),
    ("grammar", HERE + "/grammar.py", ["values.json"]),
    ("words", HERE + "/words.py", ["feed.txt"]),
]
# The shipped targets also print how long they took.
TIMES = re.compile(
    r"[\d.]+(?= (?:ms|secs|seconds|milliseconds|pystones))"
    r"|(?<=passes = )[\d.]+|^[\d.]+\.\d+$(?=\n\Z)",
    re.M,
)

SUM = """
    PUSH 0
    PUSHARG
again:
    SWAP
    PICK 1
    PICK 0
    MUL
    ADD
    SWAP
    PUSH 1
    SUB
    PICK 0
    BR_COND again
    POP
    RETURN
"""


def write_inputs():
    # type: () -> None
    rng = random.Random(1)
    vocabulary = "alpha beta gamma reading the of tree never parsing queue list 7 42 1999".split()
    vocabulary += ["".join(rng.sample("abcdefghiklmnoprstu", 6)) for _ in range(300)]

    def phrase():
        # type: () -> str
        return " ".join(vocabulary[int(rng.random() ** 3 * len(vocabulary))] for _ in range(8))

    def value(depth):
        # type: (int) -> Any
        if depth == 0:
            return rng.choice([None, rng.randrange(1000), rng.choice(vocabulary[:8])])
        parts = [value(rng.randrange(depth)) for _ in range(4)]
        return parts if rng.random() < 0.5 else dict(zip(vocabulary, parts))

    item = "<item>\n  <title>%s</title>\n  <text>%s</text>\n</item>\n"
    inputs = {
        "feed.txt": "".join(item % (phrase(), phrase()) for _ in range(3000)),
        "values.json": "".join(json.dumps(value(4), sort_keys=True) + "\n" for _ in range(150)),
        "sum.tlc": "\n\n" + tlopcode.compile(SUM),
    }
    for name, text in inputs.items():
        with open(name, "w") as file:
            file.write(text)


def translate(target, way, done):
    # type: (str, str, List[str]) -> str
    """The executable. The processor time of its translation, with gcc's, is in a file beside it."""
    name = os.path.abspath("%s-%s" % (os.path.basename(target)[:-3], way))
    if name in done or way == "stock" and os.path.exists(name + ".seconds"):
        return name
    started = sum(os.times()[2:4])
    with open(name + ".log", "w") as log:
        line = [sys.executable] + COMMANDS[way] + ["--batch", "--make-jobs=1", "--output", name]
        subprocess.check_call(line + [target], stdout=log, stderr=log)
    with open(name + ".seconds", "w") as file:
        file.write(str(sum(os.times()[2:4]) - started))
    done.append(name)
    return name


def output(line, nursery):
    # type: (List[str], str) -> str
    variables = dict(os.environ, PYPY_GC_NURSERY=nursery)
    return TIMES.sub("", subprocess.check_output(line, env=variables, universal_newlines=True))


def instructions(line):
    # type: (List[str]) -> int
    """RPython sizes the nursery by the processor's cache, unless it is told a size."""
    counts = line[0] + ".cachegrind"
    with open(os.devnull, "w") as nowhere:
        subprocess.check_call(
            ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=" + counts]
            + line,
            env=dict(os.environ, PYPY_GC_NURSERY="4MB"),
            stdout=nowhere,
            stderr=nowhere,
        )
    with open(counts) as file:
        return next(int(it.split()[1]) for it in file if it.startswith("summary:"))


def main(folder, names):
    # type: (str, List[str]) -> None
    if not os.path.isdir(folder):
        os.makedirs(folder)
    os.chdir(folder)
    write_inputs()
    done = []  # type: List[str]
    ratios = []
    print("| Target | Stock | eggress | Ratio | Stock, s | eggress, s | Ratio |")
    for name, target, arguments in RUNS:
        if names and name not in names:
            continue
        programs = [translate(target, way, done) for way in ("stock", "eggress")]
        for nursery in "4MB", "1":
            expected, printed = [output([it] + arguments, nursery) for it in programs]
            if printed != expected:
                sys.exit("%s prints something else with PYPY_GC_NURSERY=%s" % (name, nursery))
        before, after = [instructions([it] + arguments) for it in programs]
        old, new = [float(open(it + ".seconds").read()) for it in programs]
        ratios.append((float(after) / before, new / old))
        row = "| `{}` | {:,} | {:,} | {:.2f} | {:.1f} | {:.1f} | {:.2f} |"
        print(row.format(name, before, after, ratios[-1][0], old, new, ratios[-1][1]))
        sys.stdout.flush()
    means = [math.exp(sum(map(math.log, column)) / len(column)) for column in zip(*ratios)]
    print("| geometric mean | | | %.2f | | | %.2f |" % tuple(means))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])

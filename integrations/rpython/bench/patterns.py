"""Several regular expressions over a file, with `rsre`."""

from rpython.rlib.rsre import rsre_core
from rpython.rlib.rsre.rpy import get_code
from rpython.rlib.streamio import open_file_as_stream

PATTERNS = [
    get_code(pattern)
    for pattern in (
        r"[a-z]+ing\b",
        r"(\w+)\s+\1",
        r"<(\w+)>(?:\w+ )*\w+</\1>",
        r"(?i)(?:alpha|beta|gamma)+?\s(\d{1,3})",
        r"\b(?=\w*e)(?!\w*a)\w{4,}",
    )
]


def main(argv):
    text = open_file_as_stream(argv[1]).readall()
    for code in PATTERNS:
        position = count = length = 0
        while True:
            match = rsre_core.search(code, text, position)
            if match is None:
                break
            start, position = match.span(0)
            count += 1
            length += position - start
        print("%d matches of %d characters" % (count, length))
    return 0


def target(driver, args):
    return main

"""Counts and sorts the words of a file, with dicts, tuples, generators and `listsort`."""

from rpython.rlib.listsort import make_timsort_class
from rpython.rlib.rstring import StringBuilder
from rpython.rlib.streamio import open_file_as_stream

ByCount = make_timsort_class(lt=lambda a, b: a[1] > b[1] or a[1] == b[1] and a[0] < b[0])


def words(text):
    start = 0
    for end in range(len(text)):
        if not text[end].isalnum():
            if end > start:
                yield text[start:end].lower()
            start = end + 1


def main(argv):
    singles = {}
    pairs = {}
    last = ""
    for word in words(open_file_as_stream(argv[1]).readall()):
        singles[word] = singles.get(word, 0) + 1
        pairs[last, word] = pairs.get((last, word), 0) + 1
        last = word
    counts = singles.items() + [(a + " " + b, n) for (a, b), n in pairs.items()]
    ByCount(counts).sort()
    out = StringBuilder()
    for rank, (word, count) in enumerate(counts):
        out.append("%d %s %d\n" % (rank, word, count))
    print(out.build())
    return 0


def target(driver, args):
    return main

"""One small loop for each rule in `helpers.rules`. The first argument picks it."""

from rpython.rlib.objectmodel import dont_inline
from rpython.rlib.rbigint import rbigint


def length_of_concat(text, numbers, i):
    return len(text + text)


def length_of_slice(text, numbers, i):
    return len(text[i & 31 : i & 15 | 32])


def length_of_tail(text, numbers, i):
    return len(text[i & 63 :])


def length_of_case(text, numbers, i):
    return len(text.lower()) + len(text.upper())


def length_of_list_concat(text, numbers, i):
    return len(numbers + numbers)


def length_of_chars(text, numbers, i):
    return len(list(text))


def int_of_bigint(text, numbers, i):
    return rbigint.fromint(i - 5).toint()


def truth_of_bigint(text, numbers, i):
    return int(rbigint.fromint(i - 5).tobool())


def order_of_bigints(text, numbers, i):
    one, other = rbigint.fromint(i - 5), rbigint.fromint(len(text) - i)
    return one.lt(other) + 2 * one.eq(other)


IDIOMS = dict(
    (idiom.__name__.replace("_", "-"), dont_inline(idiom))
    for idiom in (
        length_of_concat,
        length_of_slice,
        length_of_tail,
        length_of_case,
        length_of_list_concat,
        length_of_chars,
        int_of_bigint,
        truth_of_bigint,
        order_of_bigints,
    )
)


def main(argv):
    idiom, count = IDIOMS[argv[1]], int(argv[2])
    text, numbers = "The quick brown fox jumps over " + argv[2], [count] * (count % 7 + 10)
    total = 0
    for i in range(count):
        total += idiom(text, numbers, i)
    print(total)
    return 0


def target(driver, args):
    return main

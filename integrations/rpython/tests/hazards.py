"""A target with what an optimizer could get wrong. Stock RPython prints `hazards.txt` for it."""

import weakref

from rpython.rlib import rerased, rgc, rstackovf
from rpython.rlib.objectmodel import (
    compute_identity_hash,
    compute_unique_id,
    dont_inline,
    keepalive_until_here,
)
from rpython.rlib.rarithmetic import intmask, ovfcheck, r_uint
from rpython.rlib.rbigint import rbigint
from rpython.rlib.rstring import StringBuilder
from rpython.rtyper.lltypesystem import lltype, rffi


class Box(object):
    def __init__(self, value):
        self.value = value


class Pair(object):
    def __init__(self, first, second):
        self.first = first
        self.second = second


class State(object):
    destroyed = 0
    finalized = 0
    cleaned = 0
    released = 0
    kept = None
    last = None


state = State()


@dont_inline
def litter(count):
    """Fills the nursery with ones, which new objects then start with."""
    for _ in range(count):
        state.kept = [-1] * 20


class Destroyed(object):
    def __del__(self):
        state.destroyed += 1


class Queue(rgc.FinalizerQueue):
    Class = Box

    @dont_inline
    def finalizer_trigger(self):
        while True:
            box = self.next_dead()
            if box is None:
                return
            state.finalized += box.value


queue = Queue()


def finalizers(n):
    for i in range(n):
        Destroyed()
        queue.register_finalizer(Box(i))
    rgc.collect()
    rgc.collect()
    return "%d %d" % (state.destroyed, state.finalized)


def finalizer_ends_a_loop(n):
    before = state.destroyed
    Destroyed()
    while state.destroyed == before:
        state.last = Box(n)
    return str(state.destroyed - before)


class Resource(object):
    def __init__(self, sizes):
        self.sizes = sizes

    def weight(self):
        return self.sizes[0]

    def __del__(self):
        state.released += self.weight()


class HeavyResource(Resource):
    def weight(self):
        return self.sizes[0] * self.sizes[1]


def finalizer_reads_its_object(n):
    Resource((n, 2))
    HeavyResource((n, 3))
    rgc.collect()
    rgc.collect()
    return str(state.released)


def weak_references(n):
    held, dropped = Box(n), weakref.ref(Box(n + 1))
    reference = weakref.ref(held)
    holder = Pair(None, held)
    rgc.collect()
    found = reference()
    keepalive_until_here(holder)
    return "%d %d" % (-1 if found is None else found.value, dropped() is None)


def raw_memory(n):
    cells = lltype.malloc(rffi.INTP.TO, n, flavor="raw")
    alias = rffi.cast(rffi.UCHARP, cells)
    cells[0] = rffi.cast(rffi.INT, -1)
    for i in range(4):
        alias[i] = rffi.cast(rffi.UCHAR, n + 256)
    total = intmask(cells[0])
    lltype.free(cells, flavor="raw")
    with rffi.scoped_alloc_buffer(n) as buffer:
        for i in range(3):
            buffer.raw[i] = chr(ord("a") + i)
        return "%d %s" % (total, buffer.str(n - 7 & 7))


@dont_inline
def boxes(n):
    return Box(n), Box(2 * n), n * 0.5


def write_barrier(n):
    old = [Box(0) for _ in range(300)]
    rgc.collect()
    for i in range(300):
        first, second, half = boxes(i)
        old[i] = first if half < n else second
        old[:2] = [old[i], second]
        litter(1)
    copy = old[:] + old
    litter(50)
    total = 0
    for box in copy:
        total += box.value
    return str(total)


prebuilt = Box(7)
BY_IDENTITY = {prebuilt: 70}


def identities(n):
    one, other = Box(n), Box(n)
    hashed, number = compute_identity_hash(one), compute_unique_id(one)
    seen = {one: 1, other: 2}
    rgc.collect()
    is_stable = hashed == compute_identity_hash(one) and number == compute_unique_id(one)
    return "%d %d %d" % (is_stable, seen[one] + seen[other], BY_IDENTITY[[prebuilt, one][n & 1]])


@dont_inline
def fresh_counters(n):
    counters = [0, 0, 0]
    box = Box(0)
    for _ in range(n):
        box.value = 0
        counters[1] = 0
    return counters, box


def new_memory(n):
    total = 0
    for i in range(200):
        litter(3)
        counters, box = fresh_counters(i & 1)
        state.kept = counters
        total += counters[0] + counters[1] + counters[2] + box.value + ([0] * n)[i % n]
        total += {"ab": 0}[chr(87 + n) + "b"]
    return str(total)


def helper_exceptions(n):
    caught = []
    for text in ["12", "x", "", "13"]:
        try:
            caught.append(str([1, 2][{12: n}[int(text)]]))
        except ValueError:
            caught.append("value")
        except IndexError:
            caught.append("index")
        except KeyError:
            caught.append("key")
    try:
        caught.append(str(ovfcheck(n * (1 << 62))))
    except OverflowError:
        caught.append("overflow")
    return " ".join(caught)


def huge(n):
    try:
        state.cleaned = 1
        state.kept = [0] * (n << 56)
        state.cleaned = 2
    finally:
        state.cleaned += 10


def out_of_memory(n):
    try:
        huge(n)
    except MemoryError:
        return "caught %d" % state.cleaned
    return "allocated"


class Link(object):
    def __init__(self, rest):
        self.rest = rest


def fill(head):
    while True:
        head.rest = Link(head.rest)


def fill_and_clean(head):
    try:
        fill(head)
    finally:
        head.rest = None


def full_heap(n):
    head = Link(None)
    rgc.set_max_heap_size(n << 18)
    try:
        fill_and_clean(head)
    except MemoryError:
        rgc.set_max_heap_size(0)
    return "caught %d" % (head.rest is None)


def descend(n):
    return 0 if n < 0 else descend(n + 1) + 1


def stack_overflow(n):
    try:
        return str(descend(n))
    except rstackovf.StackOverflow:
        rstackovf.check_stack_overflow()
        return "caught"


def wrapping(n):
    top = r_uint((1 << 63) - 11 + n)
    is_below = intmask(top + 1) < intmask(top)
    narrow = intmask(rffi.cast(rffi.SHORT, n * 4000)), intmask(rffi.cast(rffi.UINT, -n))
    return "%d %d %d %d %d" % (is_below, narrow[0], narrow[1], -n // 3, intmask(top << n))


@dont_inline
def wide_character(n):
    return rffi.cast(lltype.UniChar, n)


def wide_characters(n):
    near, far = rffi.cast(lltype.UniChar, -n), wide_character(-n)
    return "%d %d %d" % (ord(near), ord(far), rffi.cast(lltype.Signed, far))


class Shape(object):
    def area(self):
        return 0


class Square(Shape):
    def area(self):
        return 4


class Cube(Square):
    def area(self):
        return 24


erase_shape, unerase_shape = rerased.new_erasing_pair("shape")
erase_text, unerase_text = rerased.new_erasing_pair("text")


@dont_inline
def count_squares(storage, is_shape):
    total = 0
    for i in range(len(is_shape)):
        if is_shape[i] and isinstance(unerase_shape(storage), Square):
            total += unerase_shape(storage).area()
    return total


def erased_classes(n):
    total = count_squares(erase_text("x" * n), [False] * n)
    for shape in [Shape(), Square(), Cube(), None]:
        total += count_squares(erase_shape(shape), [True] * n)
    return str(total)


def texts_and_big_numbers(n):
    builder = StringBuilder(100)
    builder.append(rbigint.fromint(3).pow(rbigint.fromint(n * 9)).str())
    return "%s %d" % (builder.build(), len(builder.build()))


CASES = [
    (case.__name__, case)
    for case in (
        finalizers,
        finalizer_ends_a_loop,
        finalizer_reads_its_object,
        weak_references,
        raw_memory,
        write_barrier,
        identities,
        new_memory,
        helper_exceptions,
        out_of_memory,
        full_heap,
        stack_overflow,
        wrapping,
        wide_characters,
        erased_classes,
        texts_and_big_numbers,
    )
]


def main(argv):
    for name, case in CASES:
        print("%s: %s" % (name, case(int(argv[1]))))
    return 0


def target(driver, args):
    return main

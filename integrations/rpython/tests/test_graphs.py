"""Takes small functions through eggress, looks at their graphs and interprets them."""

import collections
import json
import math
import sys
import unittest

from rpython.rlib import rgc
from rpython.rlib.objectmodel import dont_inline
from rpython.rlib.rarithmetic import intmask, r_uint
from rpython.rtyper.llinterp import LLInterpreter
from rpython.rtyper.lltypesystem import lltype
from rpython.rtyper.test.test_llinterp import gengraph
from rpython.tool.udir import udir

from bench import idioms
from eggress_bridge.bridge import Bridge
from eggress_bridge.command import RULES, Command
from eggress_bridge.graphs import operations, referenced


class Box(object):
    def __init__(self, value):
        self.value = value


class Pair(Box):
    def __init__(self, value, other):
        self.value = value
        self.other = other


class Graphs(unittest.TestCase):
    def check(self, function, *arguments):
        """The operations in the optimized `function`, once it has given what Python gives."""
        translator, rtyper, graph = gengraph(function, [type(arguments[0])])
        self.bridge = Bridge(Command.from_environment())
        self.bridge.optimize(translator)
        for argument in arguments:
            found = LLInterpreter(rtyper).eval_graph(graph, [argument])
            self.assertEqual(repr(found), repr(function(argument)))
        graphs = [graph]
        for caller in graphs:
            graphs.extend(set(referenced(caller)).difference(graphs))
        return collections.Counter(op.opname for it in graphs for op in operations(it))

    def test_objects_go_round_loops_and_through_class_tests(self):
        def total(n):
            box = Box(0)
            for i in range(n):
                box = Box(box.value + (box.other if isinstance(box, Pair) else i))
            return box.value + Pair(n, n).other

        self.assertEqual(self.check(total, 0, 5)["malloc"], 0)

    def test_several_results_need_no_tuple(self):
        held = Box(3)

        @dont_inline
        def three(n):
            return n + 1, held if n else None, n * 0.5

        def total(n):
            first, box, half = three(n)
            return first + (box.value if box else 0) + half

        found = self.check(total, 0, 5)
        self.assertEqual((found["malloc"], found["direct_call"]), (0, 1))

    def test_a_short_copy_needs_no_array(self):
        def middle(n):
            return ([n, 2] + [3 * n, 4])[2]

        self.assertEqual(self.check(middle, 7)["malloc_varsize"], 0)

    def test_unsigned_sums_are_not_signed_in_c(self):
        def mix(n):
            word = r_uint(n) * 31 + 7
            return intmask(word << 13 | word >> 51) - (-n)

        found = self.check(mix, 5, sys.maxsize >> 1)
        self.assertEqual(found["int_add"] + found["int_mul"] + found["int_lshift"], 0)

    def test_float_constants_keep_their_bits(self):
        def check(value):
            self.check(lambda n: value if n else 1.5, 1)
            self.check(lambda n: math.copysign(2.0, value if n else 1.5), 1)

        for value in -0.0, 5e-324, 1e22, 0.1, -float("inf"), float("nan"), -float("nan"):
            check(value)

    def test_a_field_that_is_called_immutable_may_be_stored_twice(self):
        class Sized(object):
            _immutable_fields_ = ("size",)

            @dont_inline
            def shrink(self):
                self.size -= 1

        keep = []

        def size(n):
            it = Sized()
            it.size = n
            keep.append(it)
            it.shrink()
            return it.size

        self.check(size, 5)

    def test_an_inlined_array_is_not_the_trailing_one(self):
        FIXED, TRAILING = lltype.FixedSizeArray(lltype.Signed, 3), lltype.Array(lltype.Signed)
        held = lltype.malloc(lltype.GcStruct("Both", ("fixed", FIXED), ("rest", TRAILING)), 3)

        def both(n):
            held.rest[n] = 1
            held.fixed[n] = 2
            return held.rest[n]

        self.check(both, 1)
        self.assertIn("inlined struct (1)", self.bridge.summary)

    def test_classes_that_look_alike_stay_apart(self):
        def make_class():
            class Twin(Box):
                pass

            return Twin

        One, Other = make_class(), make_class()

        def which(n):
            it = One(n) if n else Other(n)
            return isinstance(it, One) + 2 * isinstance(it, Other)

        self.check(which, 0, 1)

    def test_a_call_that_allocates_keeps_its_catch_all_handler(self):
        held = Pair(0, None)

        def fill(n):
            held.other = Box(n)

        def refill(n):
            held.other = Box(-n)

        def guarded(n):
            try:
                fill(n)
                (fill if n else refill)(n)
            finally:
                held.value = n
            return held.other.value

        found = self.check(guarded, 0, 5)
        self.assertEqual((found["direct_call"], found["indirect_call"]), (1, 1))

    def test_a_list_may_hold_itself(self):
        def nested(n):
            items = []
            for _ in range(n):
                items.append(items)
            return len(items[0][0])

        self.check(nested, 3)

    def test_a_hinted_graph_is_left_and_counted(self):
        @rgc.no_collect
        def careful(n):
            return sum_to(n)

        def sum_to(n):
            total = 0
            for i in range(n):
                total += i
            return total

        self.assertEqual(self.check(lambda n: careful(n), 4)["malloc"], 0)
        self.assertIn("left to PyPy: GC, GIL or stack hint (1)", self.bridge.summary)

    def test_every_shipped_rule_fires_and_keeps_the_result(self):
        def check(idiom):
            self.check(lambda i: idiom("Ab" * (i & 31), [i] * (i & 3), i), 0, 5, 9, 31, 60)

        for name, idiom in sorted(idioms.IDIOMS.items()):
            check(idiom)
            self.assertIn(name, json.loads(udir.join("eggress.json").read())["rules"])
        with open(RULES) as file:
            rules = [it.split()[1].rstrip(":") for it in file if it.startswith("rule ")]
        self.assertEqual(sorted(rules), sorted(idioms.IDIOMS))

"""The graphs that eggress must not inline. It may still call copies of them.

Some of RPython's later stages take time with the square of a graph's size, and an allocation, which
is one operation to eggress, becomes dozens there.
"""

from rpython.translator.backendopt.support import find_backedges

from .graphs import operations

MYPY = False
if MYPY:
    from typing import Any

# The library's rare paths, on which a list, a dict or a string builder grows.
SLOW_PATHS = ("_ll_list_resize_hint_really", "ll_dict_grow", "ll_dict_resize", "ll_grow_")
# A helper's loop with up to this many operations may be over an array that can then vanish.
SHORT_LOOP = 30


def is_forbidden(graph):
    # type: (Any) -> bool
    function = getattr(graph, "func", None)
    if getattr(function, "_dont_inline_", False):
        return True
    is_helper = (getattr(function, "__module__", None) or "").startswith("rpython.rtyper.")
    if is_helper and graph.name.startswith(SLOW_PATHS):
        return True
    # Only inlining dissolves the frame of a generator.
    if hasattr(function, "_generator_next_method_of_") or not find_backedges(graph):
        return False
    # The call costs little beside the loop, which gets better code in a function of its own.
    return not is_helper or sum(1 for _ in operations(graph)) > SHORT_LOOP

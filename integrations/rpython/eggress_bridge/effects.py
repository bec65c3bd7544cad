"""What eggress may assume of the operations and helpers that it has no counterpart for."""

from rpython.rtyper.lltypesystem import lltype
from rpython.rtyper.lltypesystem.lloperation import LL_OPERATIONS

from .errors import Uncarried
from .graphs import container, is_gc
from .layouts import array_in

MYPY = False
if MYPY:
    from typing import Any, Optional

    from .layouts import Layouts  # noqa: F401

ALL = "all"
WORLD = "reads_world, writes_world"
# An operator that may trap is not run ahead of the test that guards it.
GUARDED = "traps"

LOADS = ("getfield", "getarrayitem", "getinteriorfield", "raw_load", "gc_load_indexed")
STORES = ("setfield", "setarrayitem", "setinteriorfield", "raw_store", "gc_store_indexed")
LENGTHS = ("getarraysize", "getinteriorarraysize", "length_of_simple_gcarray_from_opaque")
# These change nothing in the heap.
OBSERVERS = frozenset(
    """debug_assert debug_assert_not_none debug_fatalerror debug_flush debug_offset debug_print
    debug_print_traceback debug_start debug_stop free gc_add_memory_pressure gc_can_move
    gc_writebarrier have_debug_prints have_debug_prints_for ll_read_timestamp threadlocalref_get
    track_alloc_start track_alloc_stop weakref_deref""".split()
)
# These may do anything, but ask nothing of the code around them. Any other operation may.
SELF_CONTAINED = frozenset(
    """gc__collect gc_fq_next_dead gc_fq_register gc_id gc_ignore_finalizer gc_set_max_heap_size
    indirect_call weakref_create""".split()
)


def of_operation(op, layouts):
    # type: (Any, Layouts) -> str
    """The `effects` of the operator that stands for `op`."""
    name = op.opname
    if name in LOADS or name in STORES:
        return _of_access(op, layouts)
    if name in LENGTHS:
        return GUARDED
    if name in ("malloc", "malloc_varsize"):
        return "allocates, throws, writes_world"
    if name == "direct_call":
        return _of_external_call(op)
    if name in OBSERVERS:
        return "reads, " + WORLD
    if name in SELF_CONTAINED:
        return ALL
    known = LL_OPERATIONS.get(name)
    if known and known.canfold or name in ("force_cast", "cast_opaque_ptr"):
        # The collector may move the object, and eggress may move an allocation.
        if any(is_gc(it.concretetype) for it in op.args + [op.result]):
            raise Uncarried("raw address")
        # In C, even the value of a pointer may not be used once its memory is freed.
        if any(isinstance(it.concretetype, lltype.Ptr) for it in op.args):
            return "reads_world"
        return GUARDED if name.endswith(("_floordiv", "_mod")) else "none"
    raise Uncarried("operation " + name)


def _of_access(op, layouts):
    # type: (Any, Layouts) -> str
    is_load = op.opname in LOADS
    TYPE = getattr(op.args[0].concretetype, "TO", None)
    if is_gc(op.args[0].concretetype) and not op.opname.endswith("_indexed"):
        if "interior" in op.opname and not array_in(TYPE):
            raise Uncarried("inlined struct")
        if op.opname.endswith(("getfield", "setfield")) or layouts.is_volatile_array(TYPE):
            # No other access can meet this place, and a finalizer's may come at any time.
            return WORLD if is_load else WORLD + ", escapes"
        return ("reads on (%s)" if is_load else "writes, escapes on (%s)") % layouts.name(TYPE)
    if is_load and getattr(TYPE, "_hints", {}).get("static_immutable"):
        return GUARDED
    # A raw pointer may lead into a pinned string or list.
    return "reads, reads_world" if is_load else "reads, writes, escapes, " + WORLD


def _of_external_call(op):
    # type: (Any) -> str
    function = container(op.args[0].value)
    is_arithmetic = op.args[1:] and all(it.concretetype is lltype.Float for it in op.args[1:])
    is_plain = not getattr(function, "random_effects_on_gcobjs", True)
    return WORLD if is_arithmetic and is_plain and not getattr(function, "canraise", True) else ALL


def of_left_graph(graph, layouts):
    # type: (Any, Layouts) -> Optional[str]
    """The `effects` of a helper that works on raw addresses, if less than all."""
    function = getattr(graph, "func", None)
    if getattr(function, "__module__", None) != "rpython.rlib.rgc":
        return None
    if graph.name.startswith(("ll_arrayclear", "ll_shrink_array", "ll_arraycopy")):
        TYPE = graph.getargs()[0].concretetype.TO
        extra = ", allocates, throws" if graph.name.startswith("ll_shrink") else ""
        if extra or layouts.is_volatile_array(TYPE):
            extra += ", " + WORLD
        return "reads, writes, escapes%s on (%s)" % (extra, layouts.name(TYPE))
    return None


def is_bulk_copy(graph, layouts):
    # type: (Any, Layouts) -> bool
    """Whether `graph` takes (source, target, from, to, count), and copies what eggress can see."""
    spec = getattr(getattr(graph, "func", None), "oopspec", "")
    if not spec.startswith(("list.ll_arraycopy(", "stroruni.copy_contents(")):
        return False
    source, target = graph.getargs()[:2]
    return source.concretetype == target.concretetype and bool(
        layouts.element(source.concretetype.TO)
    )

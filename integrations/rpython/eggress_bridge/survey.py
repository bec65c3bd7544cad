"""What has to be known of the whole program before any graph is written."""

from rpython.rlib.rstackovf import _StackOverflow
from rpython.rtyper.lltypesystem import lltype
from rpython.tool.algo import graphlib
from rpython.translator.backendopt.collectanalyze import CollectAnalyzer

from .errors import Uncarried
from .graphs import operations, referenced
from .stock import is_open

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Set, Tuple

# Later stages look for these marks on a function, and some then check all the code below it.
SEALS = (
    "_dont_insert_stackcheck_",
    "_gc_no_collect_",
    "_gctransformer_hint_cannot_collect_",
    "_gctransformer_hint_close_stack_",
    "_must_be_light_finalizer_",
    "_no_release_gil_",
    "_transaction_break_",
    "insert_stack_check_here",
)
ITEM_ACCESSES = ("getarrayitem", "setarrayitem", "getinteriorfield", "setinteriorfield")


def destructor(STRUCT):
    # type: (Any) -> Any
    """The function that runs when a STRUCT dies, if there is one."""
    if not isinstance(STRUCT, lltype.RttiStruct) or STRUCT._runtime_type_info is None:
        return None
    return getattr(STRUCT._runtime_type_info, "destructor_funcptr", None)


def topmost(STRUCT):
    # type: (Any) -> Any
    while STRUCT._first_struct()[1] is not None:
        STRUCT = STRUCT._first_struct()[1]
    return STRUCT


class Survey(object):
    def __init__(self, translator):
        # type: (Any) -> None
        self.translator = translator
        self.may_allocate = CollectAnalyzer(translator).analyze
        self.allocated = set()  # type: Set[Any]
        # The fields, as (struct, name), that get a store other than the first to a new object.
        self.reassigned = set()  # type: Set[Tuple[Any, str]]
        self.finalizers = set()  # type: Set[Any]
        # The exceptions that handlers name.
        self.caught = set()  # type: Set[Any]
        for graph in translator.graphs:
            for block in graph.iterblocks():
                self._scan(block)
        self.finalizers.update(destructor(it)._obj.graph for it in self.allocated if destructor(it))
        self.catches_stack_overflow = not self.caught.isdisjoint([_StackOverflow, RuntimeError])
        self.catches_memory_error = MemoryError in self.caught
        self.traced = set(TYPE for TYPE, _ in translator.rtyper.custom_trace_funcs)
        references = dict((graph, list(referenced(graph))) for graph in translator.graphs)
        self.recursive = _recursive(references)
        # A finalizer may run in any allocation. These are the fields that one uses, and with no
        # name the arrays.
        self.volatile = set()  # type: Set[Tuple[Any, Any]]
        self.finalizers_are_known = True
        self._follow_finalizers(references)
        written = self.allocated.union(STRUCT for STRUCT, _ in self.reassigned)
        self.written_roots = set(topmost(it) for it in written if isinstance(it, lltype.Struct))

    def _scan(self, block):
        # type: (Any) -> None
        stored = {}  # type: Dict[Any, Set[Tuple[Any, str]]]
        for op in block.operations:
            if op.opname in ("malloc", "malloc_varsize"):
                self.allocated.add(op.args[0].value)
                stored[op.result] = set()
            elif op.opname == "cast_pointer" and op.args[0] in stored:
                stored[op.result] = stored[op.args[0]]
            elif op.opname in ("setfield", "bare_setfield"):
                field = op.args[0].concretetype.TO, op.args[1].value
                if op.args[0] in stored and field not in stored[op.args[0]]:
                    stored[op.args[0]].add(field)
                else:
                    self.reassigned.add(field)
            elif op.opname == "gc_fq_register":
                trigger = op.args[0].value.default.finalizer_trigger
                self.finalizers.add(self.translator._graphof(trigger.__func__))
        if block.canraise:
            self.caught.update(link.exitcase for link in block.exits[1:])

    def _follow_finalizers(self, references):
        # type: (Dict[Any, List[Any]]) -> None
        seen = set(self.finalizers)
        pending = list(seen)
        while pending:
            graph = pending.pop()
            for op in operations(graph):
                if op.opname in ("getfield", "setfield"):
                    self.volatile.add((op.args[0].concretetype.TO, op.args[1].value))
                elif op.opname in ITEM_ACCESSES:
                    self.volatile.add((op.args[0].concretetype.TO, None))
                elif op.opname == "indirect_call" and op.args[-1].value is None:
                    self.finalizers_are_known = False
            new = set(references.get(graph, [])) - seen
            seen.update(new)
            pending.extend(new)


def _recursive(references):
    # type: (Dict[Any, List[Any]]) -> Set[Any]
    """The graphs on a cycle of calls, where RPython may later put a stack check."""
    edges = dict(
        (graph, [graphlib.Edge(graph, it) for it in targets if it in references])
        for graph, targets in references.items()
    )
    return set(
        graph
        for component in graphlib.strong_components(edges, edges)
        for graph in component
        if len(component) > 1 or graph in references[graph]
    )


def is_sealed(graph, survey):
    # type: (Any, Survey) -> bool
    """Whether `graph` and what it calls must stay as PyPy's passes make them."""
    function = getattr(graph, "func", None)
    return graph in survey.finalizers or any(getattr(function, it, False) for it in SEALS)


def check_hints(graph, survey):
    # type: (Any, Survey) -> None
    """Raises `Uncarried` if `graph` must be left whatever its code is."""
    if not survey.finalizers_are_known:
        raise Uncarried("a finalizer calls unknown code")
    if graph in survey.finalizers:
        raise Uncarried("finalizer")
    if is_sealed(graph, survey) or not is_open(graph):
        raise Uncarried("GC, GIL or stack hint")

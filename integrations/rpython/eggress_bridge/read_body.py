"""Turns the blocks of a function into those of a flow graph."""

from rpython.flowspace.model import Block, Constant, Link, c_last_exception
from rpython.rtyper import rclass
from rpython.rtyper.lltypesystem.lltype import Signed, Void

from .builder import pass_along_links, variable, void
from .read_operations import OperationReader
from .symbols import MAY_RAISE

MYPY = False
if MYPY:
    from typing import Any, Dict, List

    from .read_module import ModuleReader  # noqa: F401
    from .syntax import Function, Statement, Term  # noqa: F401


class BodyReader(OperationReader):
    def __init__(self, module, function, graph):
        # type: (ModuleReader, Function, Any) -> None
        self.entry = Block([variable(it.concretetype) for it in graph.getargs()])
        OperationReader.__init__(self, module, self.entry)
        self.function = function
        self.graph = graph
        self.rtyper = module.symbols.translator.rtyper
        self._blocks = {}  # type: Dict[str, Any]
        self._pending = []  # type: List[str]

    def read(self):
        # type: () -> Any
        """The first block of new code that ends in the graph's own return and except blocks."""
        self.bind(
            self.function.params, [it for it in self.entry.inputargs if it.concretetype is not Void]
        )
        self.code.jump([], self._block(next(iter(self.function.blocks))))
        # A block is only found from one that was read, so it comes after all that dominate it.
        while self._pending:
            label = self._pending.pop()
            self.code.move_to(self._blocks[label])
            statements = self.function.blocks[label].statements
            for statement in statements[:-1]:
                self.bind(statement.results, self._results(statement, self.run(statement)))
            self._end(statements[-1])
        pass_along_links(self.entry)
        return self.entry

    def _block(self, label):
        # type: (str) -> Any
        if label not in self._blocks:
            params = self.function.blocks[label].params
            self._blocks[label] = Block([variable(self.layouts.lowlevel(ty)) for _, ty in params])
            self.bind(params, self._blocks[label].inputargs)
            self._pending.append(label)
        return self._blocks[label]

    def _link(self, edge):
        # type: (Term) -> Any
        return self.code.link([self.value(it) for it in edge.args], self._block(edge.text))

    def _results(self, statement, first):
        # type: (Statement, Any) -> List[Any]
        if statement.word != "call":
            return [first]
        return [first] + self.module.load_extra_results(self.code, statement.terms[0].text)

    def _end(self, statement):
        # type: (Statement) -> None
        code, word, terms = self.code, statement.word, statement.terms
        if statement.landings:
            self._try(statement)
        elif word == "jump":
            if self._spins(terms[0].text):
                code.emit("keepalive", [void(None)])  # RPython refuses a loop with no operation.
            code.block.closeblock(self._link(terms[0]))
        elif word == "branch":
            code.switch(
                self.value(terms[0]), [(False, self._link(terms[2])), (True, self._link(terms[1]))]
            )
        elif word == "switch":
            cases = [(at, self._link(it)) for at, it in enumerate(terms[1:-1]) if it != terms[-1]]  # type: List[Any]
            code.switch(self.value(terms[0], Signed), cases + [("default", self._link(terms[-1]))])
        elif word == "return":
            values = [self.value(it) for it in terms]
            self.module.store_extra_results(code, self.function.name, values[1:])
            code.jump(values[:1] or [void(None)], self.graph.returnblock)
        elif word == "throw":
            self._raise(self.value(terms[0], rclass.OBJECTPTR))
        else:
            assert word == "unreachable", "unexpected ending `%s`" % word
            error = self.rtyper.exceptiondata.get_standard_ll_exc_instance_by_class(AssertionError)
            self._raise(Constant(error, rclass.OBJECTPTR))

    def _spins(self, label):
        # type: (str) -> bool
        """Whether jumps alone lead from `label` round a loop."""
        seen = set()
        while label not in seen:
            seen.add(label)
            ending = self.function.blocks[label].statements[-1]
            if ending.word != "jump":
                return False
            label = ending.terms[0].text
        return True

    def _raise(self, exception):
        # type: (Any) -> None
        vtable = self.code.emit("getfield", [exception, void("typeptr")], rclass.CLASSTYPE)
        self.code.block.closeblock(Link([vtable, exception], self.graph.exceptblock))

    def _try(self, statement):
        # type: (Statement) -> None
        word, terms, (ok, failed) = statement.word, statement.terms, statement.landings
        if word == MAY_RAISE:
            self.code.jump([], self._block(ok))
        elif word.endswith("_ovf"):
            result = self.code.emit("int_" + word, [self.value(it, Signed) for it in terms], Signed)
            self._land([self._catch(result, OverflowError, failed)], ok)
        else:
            result = self._catch(self.run(statement), Exception, failed)
            self._land(self._results(statement, result), ok)

    def _land(self, results, label):
        # type: (List[Any], str) -> None
        """A landing has one way in, so its parameters are just names for the results."""
        self.bind(self.function.blocks[label].params, results)
        self._blocks[label] = Block([])
        self._pending.append(label)
        self.code.jump([], self._blocks[label])

    def _catch(self, result, kind, label):
        # type: (Any, Any, str) -> Any
        """Gives the last operation a handler, and goes on where it has succeeded with `result`."""
        vtable = variable(rclass.CLASSTYPE, "last_exception")
        exception = variable(rclass.OBJECTPTR, "last_exc_value")
        success, failure = (
            Block([variable(result.concretetype)]),
            Block([variable(rclass.OBJECTPTR)]),
        )
        link = Link([exception], failure, kind)
        link.llexitcase = rclass.get_type_repr(self.rtyper).convert_const(kind)
        link.extravars(vtable, exception)
        self.code.block.exitswitch = c_last_exception
        self.code.block.closeblock(Link([result], success), link)
        self.code.move_to(failure)
        self._land(failure.inputargs[:], label)
        self.code.move_to(success)
        return success.inputargs[0]

"""Parses the functions in the output of `eggress opt --explicit`."""

import collections
import re

MYPY = False
if MYPY:
    from typing import Iterator, List, Optional, Tuple

# A name or a literal. `type` is what stands before it, and `args` are in parentheses after it.
Term = collections.namedtuple("Term", "text type args")
# `results` and `params` are pairs of a name and a type. `stated` is the type after `as`, and
# `landings` are the two labels of a `try`.
Statement = collections.namedtuple("Statement", "results word terms stated landings")
Block = collections.namedtuple("Block", "params statements")
Function = collections.namedtuple("Function", "name params results original blocks")

TOKEN = re.compile(r'[@$]?"[^"]*"|->|-?nan:0x\w+|[@$]?[\w.+-]+|\S')
HEADER = re.compile(r"(?:\w+ )*func .*\{$")
DELIMITERS = frozenset([",", "(", ")", "=", "as", "from", "{", ""])


class _Line(object):
    def __init__(self, text):
        # type: (str) -> None
        self._tokens = [""] + TOKEN.findall(text)[::-1]

    def peek(self, ahead=0):
        # type: (int) -> str
        return self._tokens[-1 - ahead] if ahead < len(self._tokens) else ""

    def take(self):
        # type: () -> str
        return self._tokens.pop()

    def eat(self, token):
        # type: (str) -> bool
        return self.peek() == token and bool(self.take())

    def words(self):
        # type: () -> List[str]
        words = [self.take()]
        while self.peek() not in DELIMITERS:
            words.append(self.take())
        return words

    def typed_names(self):
        # type: () -> List[Tuple[str, str]]
        found = []
        while self.peek(1) == ":" and self.peek() != ")":
            name, _ = self.take(), self.take()
            found.append((name, " ".join(self.words())))
            self.eat(",")
        return found

    def params(self):
        # type: () -> List[Tuple[str, str]]
        found = self.typed_names() if self.eat("(") else []
        self.eat(")")
        return found

    def terms(self):
        # type: () -> List[Term]
        found = []
        while self.peek() not in ("", ")", "as"):
            words, args = self.words(), []
            if self.eat("("):
                args = self.terms()
                self.eat(")")
            found.append(Term(words[-1], " ".join(words[:-1]), args))
            self.eat(",")
        return found


def _statement(line):
    # type: (_Line) -> Statement
    results = line.typed_names()
    line.eat("=")
    is_tried = line.eat("try")
    word = line.take()
    line.eat("(")
    terms = line.terms()
    line.eat(")")
    stated = line.take() if line.eat("as") else None
    line.eat(",")
    terms += line.terms()
    if is_tried:
        return Statement(results, word, terms[:-2], stated, [it.text for it in terms[-2:]])
    return Statement(results, word, terms, stated, None)


def _header(line):
    # type: (_Line) -> Function
    while line.take() != "func":
        pass
    name, params, results = line.take(), line.params(), []
    if line.eat("->"):
        line.eat("(")
        results.append(" ".join(line.words()))
        while line.eat(","):
            results.append(" ".join(line.words()))
        line.eat(")")
    if line.eat("as"):
        line.take()
    original = line.take() if line.eat("from") else name
    return Function(name, params, results, original, collections.OrderedDict())


def functions(text):
    # type: (str) -> Iterator[Function]
    function = None  # type: Optional[Function]
    for line in text.splitlines():
        if function is None:
            function = _header(_Line(line)) if HEADER.match(line) else None
        elif line == "}":
            yield function
            function = None
        elif not line.startswith(" "):
            heading = _Line(line)
            label = heading.take()
            block = function.blocks[label] = Block(heading.params(), [])
        else:
            block.statements.append(_statement(_Line(line)))

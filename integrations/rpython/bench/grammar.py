"""Parses JSON with the lexer and the packrat parser of `rlib.parsing`."""

from rpython.rlib.parsing.ebnfparse import make_parse_function, parse_ebnf
from rpython.rlib.parsing.tree import Nonterminal
from rpython.rlib.streamio import open_file_as_stream

TOKENS, RULES, ToAST = parse_ebnf(
    r"""
IGNORE: " |\n";
STRING: "\"[a-z ]*\"";
NUMBER: "0|[1-9][0-9]*";
value: <STRING> | <NUMBER> | <object> | <array> | <"null">;
object: ["{"] (entry [","])* entry ["}"];
array: ["["] (value [","])* value ["]"];
entry: STRING [":"] value;
"""
)
parse = make_parse_function(TOKENS, RULES, eof=True)


def size(node):
    total = 1
    if isinstance(node, Nonterminal):
        for child in node.children:
            total += size(child)
    return total


def main(argv):
    total = 0
    for line in open_file_as_stream(argv[1]).readall().split("\n"):
        if line:
            total += size(ToAST().transform(parse(line)))
    print(total)
    return 0


def target(driver, args):
    return main

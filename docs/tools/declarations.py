"""Extracts the public declarations of a C++ header.

This is not a C++ parser: it relies on the headers' clang-format layout, and only matches brackets.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

TOKEN = re.compile(
    r"""
    (?P<skip>^[ ]*\#(?:\\\n|.)*|/\*[\s\S]*?\*/)
    | //.*
    | R"(?P<delimiter>\w*)\([\s\S]*?\)(?P=delimiter)"
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | \d[\w']*
    | operator(?:\(\)|[^\w\s(]+) | \w+ | :: | -> | [<>=!]= | \S
    """,
    re.VERBOSE | re.MULTILINE,
)
CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}"}
PRIVATE_NAMESPACES = {"detail", "messages", "process"}
# A comment that starts with this hides the rest of its class's public section.
INTERNAL_MARKER = "// Internal interface"


@dataclass
class Token:
    """A word, a symbol, a comment, or a bracketed group whose `text` is its opening bracket."""

    text: str
    start: int
    end: int
    children: list["Token"] = field(default_factory=list)


@dataclass
class Declaration:
    kind: str  # namespace, class, type, function or variable
    name: str
    signature: str
    comment: list[str]
    trailing_comment: str = ""
    is_private: bool = False  # whether it is in one of PRIVATE_NAMESPACES
    members: list["Declaration"] = field(default_factory=list)


def group_tokens(matches: Iterator[re.Match[str]], parent: Token) -> None:
    """Appends tokens to `parent.children` until the bracket that closes `parent`."""
    for match in matches:
        if match["skip"]:
            continue
        if match[0] == CLOSING_BRACKETS.get(parent.text):
            parent.end = match.end()
            return
        token = Token(match[0], match.start(), match.end())
        parent.children.append(token)
        if token.text in CLOSING_BRACKETS:
            group_tokens(matches, token)
    if parent.text:
        raise ValueError(f"unmatched '{parent.text}' at offset {parent.start}")


def remove_template_arguments(tokens: list[Token]) -> list[Token]:
    """Returns `tokens` without comments, and without anything between angle brackets."""
    result = []
    depth = 0
    for token in tokens:
        depth += token.text == "<"
        if depth == 0 and not token.text.startswith("//"):
            result.append(token)
        depth -= token.text == ">" and depth > 0
    return result


def classify(head: list[Token]) -> tuple[str, str]:
    """Returns the kind and the name of the declaration that starts with `head`."""
    words = [token.text for token in remove_template_arguments(head)]
    if "namespace" in words:
        return "namespace", " ".join(words[1:])
    for keyword in ("enum", "concept", "using"):
        if keyword in words:
            return "type", next(
                word for word in words[words.index(keyword) + 1 :] if word != "class"
            )
    for keyword in ("struct", "class"):
        if keyword in words:
            return "class", words[words.index(keyword) + 1]
    for index, word in enumerate(words[1:], start=1):
        previous = words[index - 1]
        if word == "=" or (word == "{" and previous not in ("requires", "(")):
            return "variable", previous
        if word == "(" and previous not in ("requires", "decltype", "&", "|"):
            is_qualified = index >= 2 and words[index - 2] in ("::", "~")
            return "function", "" if is_qualified else previous
    return "variable", words[-1] if words else ""


def find_initializer_list(head: list[Token]) -> Token | None:
    return next((token for token in head if token.text == ":"), None)


def is_body(head: list[Token]) -> bool:
    """Whether a brace after `head` opens a body, as opposed to an initializer or a constraint."""
    kind, _ = classify(head)
    words = [token.text for token in head]
    if kind != "function":
        return kind in ("namespace", "class")
    if words[-1] == "requires" or words[-3:] == ["requires", "requires", "("]:
        return False
    return find_initializer_list(head) is None or words[-1] in ("(", "{", ".")


def get_signature(source: str, head: list[Token], kind: str) -> str:
    initializer_list = find_initializer_list(head) if kind == "function" else None
    limit = initializer_list.start if initializer_list else head[-1].end
    end = max(token.end for token in head if token.end <= limit and not token.text.startswith("//"))
    line_start = source.rfind("\n", 0, head[0].start) + 1
    indent = " " * (head[0].start - line_start)
    return textwrap.dedent(indent + source[head[0].start : end]).rstrip()


def parse_scope(source: str, tokens: list[Token], is_public: bool = True) -> list[Declaration]:
    """Returns the public declarations among the `tokens` of one namespace or class."""
    declarations: list[Declaration] = []
    head: list[Token] = []
    comment: list[str] = []
    previous_end = 0
    for token in tokens:
        if not head and token.text.startswith("//"):
            if token.text.startswith(INTERNAL_MARKER):
                is_public = False
            elif "\n" not in source[previous_end : token.start]:
                if is_public and declarations and not token.text.startswith("// namespace"):
                    declarations[-1].trailing_comment = token.text
            elif token.text.startswith("///"):
                comment.append(token.text[4:])
        elif token.text == ":" and head and head[0].text in ("public", "protected", "private"):
            is_public = head[0].text == "public"
            head = []
        elif token.text == ";" or (token.text == "{" and head and is_body(head)):
            if head and is_public:
                kind, name = classify(head)
                declaration = Declaration(kind, name, get_signature(source, head, kind), comment)
                if kind == "namespace":
                    declarations += parse_namespace(source, token.children, name)
                elif kind == "class" and token.text == "{":
                    is_struct = any(word.text == "struct" for word in head)
                    declaration.members = parse_scope(source, token.children, is_struct)
                    declarations.append(declaration)
                elif kind not in ("namespace", "class") and name:
                    declarations.append(declaration)
            head, comment = [], []
        else:
            head.append(token)
        previous_end = token.end
    return declarations


def parse_namespace(source: str, tokens: list[Token], name: str) -> list[Declaration]:
    declarations = parse_scope(source, tokens)
    for declaration in declarations:
        declaration.is_private |= not PRIVATE_NAMESPACES.isdisjoint(
            [*name.split(), declaration.name]
        )
        if not declaration.is_private and not name.startswith("layerwise"):
            declaration.name = f"{name}::{declaration.name}"
    return declarations


def parse_header(source: str) -> list[Declaration]:
    """Returns the namespace-scope declarations in the text of a header, in their order."""
    root = Token("", 0, len(source))
    group_tokens(TOKEN.finditer(source), root)
    return parse_scope(source, root.children)

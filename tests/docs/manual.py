"""Reads the manual: its commands, flags, headings and links."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PATHS = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/*.md"))]

_MARKDOWN = MarkdownIt("commonmark").enable("table")
_OTHER_LANGUAGES = {"c", "python", "json", "toml", "cmake", "ini"}
# The program's name with a word after it, unless it is in its own output or is a package there.
_CALL = re.compile(
    r"(?:(?<![\w./-])|(?<=/bin/))(?<!from )(?<!import )(?<!install )slicerun +(?=-*[a-z])"
)
_OUTPUT = re.compile(r"\s*(\[w[\d.,-]+\] )?slicerun:")
FLAG = re.compile(r"(?<![\w-])--[a-zA-Z][\w-]*\*?")


@dataclass(frozen=True)
class Command:
    place: str
    words: tuple  # after "slicerun"
    is_example: bool  # a line to type, and not a mention in a sentence or a table

    def __str__(self):
        return f"{self.place}: slicerun {shlex.join(self.words)}"


def _words_at(line, start):
    """Up to the end of the command: an operator, a comment, or the quote that it stands in."""
    rest = line[start:]
    if line[:start].count("'") % 2:
        rest = rest.partition("'")[0]
    if "$(" in line[:start]:
        rest = rest.partition(")")[0]
    lexer = shlex.shlex(re.sub(r" \d>", " >", rest), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = []
    for word in lexer:
        if set(word) <= set(lexer.punctuation_chars):
            break
        words.append(word)
    return tuple(words)


def commands_in(code, place, is_example):
    for text in code.replace("\\\n", " ").splitlines():
        if _OUTPUT.match(text):
            continue
        # Drops a comment, and what a synopsis has in brackets.
        line = re.sub(r"(^|\s)# .*| \[[^\]]*\]", "", text)
        for call in _CALL.finditer(line):
            yield Command(place, _words_at(line, call.end()), is_example)


class Page:
    def __init__(self, path):
        self.path = path
        self.blocks, self.spans, self.prose, self.links = [], [], [], []  # (place, text)
        self.anchors = set()
        tokens = _MARKDOWN.parse(path.read_text())
        line = 0
        for before, token in zip([None, *tokens], tokens, strict=False):
            line = token.map[0] + 1 if token.map else line
            place = f"{path.parent.name}/{path.name}:{line}"
            if token.type in ("code_block", "fence") and token.info not in _OTHER_LANGUAGES:
                self.blocks.append((place, token.content))
            elif token.type == "inline":
                self._read_inline(place, token.children)
                if before.type == "heading_open":
                    self._add_anchor("".join(child.content for child in token.children))

    def _read_inline(self, place, children):
        for child in children:
            if child.type == "code_inline":
                self.spans.append((place, child.content))
            elif child.type == "text":
                self.prose.append((place, child.content))
            elif child.type in ("link_open", "image"):
                self.links.append((place, child.attrs.get("href", child.attrs.get("src"))))

    def _add_anchor(self, heading):
        """As GitHub makes them."""
        name = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        numbered = (f"{name}-{number}" if number else name for number in range(100))
        self.anchors.add(next(anchor for anchor in numbered if anchor not in self.anchors))

    def commands(self):
        for place, code in self.blocks:
            yield from commands_in(code, place, is_example=True)
        for place, code in self.spans:
            yield from commands_in(code, place, is_example=False)


PAGES = {path: Page(path) for path in PATHS}

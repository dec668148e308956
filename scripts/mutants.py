# SPDX-License-Identifier: GPL-2.0
"""Make mutants of kernel-style C: each has one small change inside a function."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

# Kernel style has spaces around a binary operator and none around a unary one.
SWAPS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "&&": "||",
         "||": "&&", "+": "-", "-": "+", "+=": "-=", "-=": "+=", "*": "+", "/": "*",
         "<<": ">>", ">>": "<<", "|=": "&=", "&": "|"}
RULES = [
    *((rf"(?<= ){re.escape(old)}(?=\s)", new) for old, new in SWAPS.items()),
    # A loop that runs backwards is too easy to catch, so its step is left alone.
    (r"\+\+(?!\)(?: \{)?$)", "--"), (r"--(?!\)(?: \{)?$)", "++"),
    (r"!(?!=)", ""),
    (r"\btrue\b", "false"), (r"\bfalse\b", "true"),
    (r"\b0\b", "1"), (r"\b1\b", "0"),
    (r"\bmin\b", "max"), (r"\bmax\b", "min"),
    (r"\bbreak\b", "continue"), (r"\bcontinue\b", "break"),
    # Drop a statement of one line: a call, an assignment or an early return.
    (r"(?<=\t)(?:[\w.>*\[\]-]+(?:\(.*\)| [-+|&]?= .*|\+\+|--)|return)(?=;$)", "(void)0"),
]
# Comments, literals and preprocessor lines are not code to mutate. Nor are assertions and
# log messages, which a correct caller cannot observe.
IGNORED = re.compile(r"""/\*.*?\*/ | //[^\n]* | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'
                         | ^\#(?:\\\n|[^\n])*
                         | (?<=\t)(?:WARN|BUILD_BUG|\w+_assert|pr_|trace_)\w*\([^;]*;""",
                     re.DOTALL | re.MULTILINE | re.VERBOSE)
FUNCTION_BODY = re.compile(r"^\{$.*?^\}$", re.DOTALL | re.MULTILINE)

# Each makes one bound a byte too tight, and only where the figure is not exact: the least
# that can be wrong. It is a statement, which goes in front of another in TALLY.
TALLY = "core/tally.c"
IN_LINES = "figure->min += sign * least;"
IN_TRAFFIC = "u64 count = least, guess;"
LINES_IN_DOUBT = "(least < min(monr->sum.lines, node->occupancy))"
SABOTAGES = {
    "llc_occupancy_min": (f"figure->min += sign * {LINES_IN_DOUBT};", IN_LINES),
    "llc_occupancy_max": (f"figure->max -= sign * {LINES_IN_DOUBT};", IN_LINES),
    "total_bytes_min": ("least += event == CQM_TOTAL && least < most;", IN_TRAFFIC),
    "total_bytes_max": ("most -= event == CQM_TOTAL && least < most;", IN_TRAFFIC),
    "local_bytes_min": ("least += event == CQM_LOCAL && least < most;", IN_TRAFFIC),
    "local_bytes_max": ("most -= event == CQM_LOCAL && least < most;", IN_TRAFFIC),
}


@dataclass(frozen=True)
class Mutant:
    """A file, with its text from `start` to `end` replaced by `new`."""

    name: str
    original: str
    start: int
    end: int
    new: str

    @property
    def text(self) -> str:
        return self.original[:self.start] + self.new + self.original[self.end:]

    @property
    def line(self) -> int:
        return self.original.count("\n", 0, self.start) + 1

    @property
    def change(self) -> str:
        old, new = (text.split("\n")[self.line - 1].strip() for text in (self.original, self.text))
        return f"{old}  =>  {new}"

    def rank(self, seed: int) -> bytes:
        """A place in a random order that edits to other lines do not disturb."""
        lines = [line.strip() for line in self.original.split("\n")[:self.line]]
        repeats = lines.count(lines[-1])
        return hashlib.sha256(f"{seed} {self.name} {repeats} {self.change}".encode()).digest()

    def __str__(self) -> str:
        return f"{self.name}:{self.line}: {self.change}"


def mutants(name: str, text: str) -> Iterator[Mutant]:
    code = IGNORED.sub(lambda match: re.sub(r"[^\n]", "_", match[0]), text)
    for body in FUNCTION_BODY.finditer(code):
        for pattern, new in RULES:
            for match in re.compile(pattern, re.MULTILINE).finditer(code, *body.span()):
                yield Mutant(name, text, *match.span(), new)


def sabotages(tally: str) -> dict[str, Mutant]:
    """A mutant of TALLY's text for each event that is a bound."""
    made = {}
    for event, (statement, place) in SABOTAGES.items():
        if tally.count(place) != 1:
            raise ValueError(f"to sabotage {event}, {TALLY} must have '{place}' once")
        made[event] = Mutant(TALLY, tally, tally.index(place), tally.index(place), f"{statement} ")
    return made

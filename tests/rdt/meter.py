# SPDX-License-Identifier: GPL-2.0
"""Count what the guest's kernel spends on an actor's verbs, with the model's counters."""

from __future__ import annotations

import bisect
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from rdt.actor import Actor, Verb, model
from rdt.hardware import ANY, Cost, Op

IPI_HANDLERS = ("asm_sysvec_call_function", "asm_sysvec_call_function_single",
                "asm_sysvec_reschedule_ipi")
# Roughly what a counter read takes on silicon. Every instruction is taken for one cycle.
CYCLES_PER_READ = 1100
PROFILED_BLOCKS = 300
PROFILED_FUNCTIONS = 12


@dataclass(frozen=True, order=True)
class Bill:
    """What one piece of work cost. The smallest is the one with the fewest instructions."""

    instructions: float
    reads: float = 0
    assoc_writes: float = 0
    interrupts: float = 0
    ipis: float = 0

    @property
    def cycles(self) -> float:
        return self.instructions + CYCLES_PER_READ * self.reads

    def __sub__(self, other: Bill) -> Bill:
        return Bill(*(a - b for a, b in zip(astuple(self), astuple(other))))

    def __truediv__(self, times: int) -> Bill:
        return Bill(*(total / times for total in astuple(self)))


class Meter:
    """For one kernel image, which must boot where it was linked."""

    def __init__(self, image: Path, profile: bool) -> None:
        system_map = next(folder / "System.map" for folder in image.parents
                          if (folder / "System.map").exists())
        rows = (line.split() for line in system_map.read_text().splitlines())
        self._symbols = sorted((int(address, 16), name) for address, kind, name in rows
                               if kind in "tTwW")
        self._profile = profile

    def _look(self, cpu: int) -> list[Verb]:
        costs = Cost.INSTRUCTIONS, Cost.COUNTER_READS, Cost.ASSOC_WRITES
        handlers = [address for address, name in self._symbols if name in IPI_HANDLERS]
        return [*(model(Op.COST, cost) for cost in costs),
                *(model(Op.INTERRUPTS, handler, cpu) for handler in (ANY, *handlers))]

    def bills(self, label: str, actor: Actor, steps: Sequence[Sequence[Verb]],
              cpu: int = ANY) -> list[Bill]:
        """Run the steps back to back, and return what each cost. `cpu` selects interrupts."""
        look = self._look(cpu)
        verbs, starts = [model(Op.WATCH, int(self._profile))], []
        for step in [*steps, []]:
            starts.append(len(verbs))
            verbs += [*look, *step]
        results = actor.do(*verbs, model(Op.WATCH, 0))
        if self._profile:
            self._print_profile(label, actor)

        marks = [[value for value, in results[start:start + len(look)]] for start in starts]
        spent = [[end - start for start, end in zip(*pair)] for pair in zip(marks, marks[1:])]
        return [Bill(instructions, reads, writes, interrupts, sum(ipis))
                for instructions, reads, writes, interrupts, *ipis in spent]

    def irqs_off(self, actor: Actor, verbs: Sequence[Verb]) -> Bill:
        """The most instructions, and the most reads, of any CPU's stretch with interrupts off."""
        *_, [instructions], [reads] = actor.do(
            model(Op.WATCH, 1), *verbs, model(Op.WATCH, 0), model(Op.COST, Cost.IRQS_OFF),
            model(Op.COST, Cost.READS_IRQS_OFF))
        return Bill(instructions, reads)

    def within(self, pattern: str, actor: Actor, verbs: Sequence[Verb],
               lead_in: Sequence[Verb] = ()) -> Bill:
        """All reads, but only the instructions of functions whose names contain `pattern`."""
        count = model(Op.COST, Cost.COUNTER_READS)
        [before], *_, [after] = actor.do(*lead_in, count, model(Op.WATCH, 1), *verbs,
                                         model(Op.WATCH, 0), count)[len(lead_in):]
        return Bill(self.watched(pattern, actor), after - before)

    def watched(self, pattern: str, actor: Actor) -> int:
        """The instructions of such functions in the last measurement."""
        runs = [(match, next(run)[0]) for match, run in itertools.groupby(
            self._symbols, lambda symbol: bool(re.search(pattern, symbol[1])))]
        asks = (model(Op.WATCHED, start, end - 1)
                for (match, start), (_, end) in zip(runs, runs[1:]) if match)
        return sum(count for count, in actor.do_many(asks))

    def _print_profile(self, label: str, actor: Actor) -> None:
        # Kernel addresses are negative, which do() would take for failures.
        asks = [model(op, rank) for rank in range(PROFILED_BLOCKS)
                for op in (Op.HOT_BLOCK, Op.HOT_COUNT)]
        values = [value for value, in actor.attempt(*asks)]
        functions: Counter[str] = Counter()
        for address, count in zip(values[::2], values[1::2]):
            if address < 0:
                place = bisect.bisect(self._symbols, (address + (1 << 64), "~"))
                functions[self._symbols[place - 1][1]] += count
        print(f"profile of {label}:", ", ".join(
            f"{name} {count / functions.total():.0%}"
            for name, count in functions.most_common(PROFILED_FUNCTIONS)), flush=True)

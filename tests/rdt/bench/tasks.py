# SPDX-License-Identifier: GPL-2.0
"""What monitoring adds to the forks, exits and moves of tasks, and how long it holds them up."""

from dataclasses import replace

from rdt.actor import EVENTS, TOTAL, Attr, Flag, model
from rdt.bench.rig import DRAIN, HARDWARE, OUR_CODE, REPEATS, SOFTWARE, TASK_CLOCK, Bench, Lab
from rdt.bench.table import LINEAR, Row, Rows, growth
from rdt.hardware import ANY, MIB, Op
from rdt.machine import CGROUPS, DEFAULT_PERIOD_MS, LIMBO_MS
from rdt.meter import Bill

CHILDREN = 50
TRIES = 3
# The series' hooks are in these, or inlined in them.
PERF_HOOKS = r"^perf_event_(init_task|fork|exec|exit_task|free_task|delayed_put)\b"
STALL_MS = 1500
# A preempted reader waits for 80 ms and more. Emulated CPUs take turns, which delays them a little.
STALL_SLACK_MS = 5


def forks(lab: Lab) -> Rows:
    def cost(attr: Attr) -> Bill:
        bench.reset()
        task = bench.spawn()
        bench.collector.call("open", attr, task.pid, ANY, ANY)
        brood = [("brood", CHILDREN, bench.workload(), 0), DRAIN]
        return min(bench.meter.bills("forks", task, [brood] * REPEATS)) / CHILDREN

    bench = lab.series()
    ours = cost(Attr(bench.pmu_type, TOTAL, Flag.INHERIT))
    software = cost(Attr(SOFTWARE, TASK_CLOCK, Flag.INHERIT))
    yield Row("Fork and exit under an inherited event", [ours],
              f"`task-clock` {software.cycles:,.0f}", "1.1 times",
              ours.cycles <= 1.1 * software.cycles)


def unused(lab: Lab) -> Rows:
    def cost(bench: Bench, count: int) -> tuple[Bill, int]:
        """What perf's hooks and the series' functions run for each child, and the latter's sum."""
        bench.run(f"actor model {Op.WATCH:d} 1 0 0 0; for i in $(seq {count}); do actor sleep 0; "
                  f"done; actor model {Op.WATCH:d} 0 0 0 0")
        # seq and the ends of the two switches add about two more.
        return (Bill(bench.meter.watched(f"{PERF_HOOKS}|{OUR_CODE}", bench.root)) / (count + 2),
                bench.meter.watched(OUR_CODE, bench.root))

    stock, _ = cost(lab.stock(), 100)
    bench = lab.series()
    bench.open(TOTAL, bench.spawn(), Flag.INHERIT)
    bench.reset()
    bench.sleep(LIMBO_MS)
    bills, ours = zip(*(cost(bench, count) for count in (10, 100)))
    yield Row("perf's hooks in a fork, exec and exit with no event open, of 10 and 100", bills,
              f"stock {stock.cycles:,.0f}; {sum(ours)} in the series' functions",
              "none in those, at most 10 more",
              not any(ours) and bills[-1].cycles <= stock.cycles + 10)


def exits(lab: Lab) -> Rows:
    def cost(count: int) -> Bill:
        bench = lab.series()
        threads = bench.threads(bench.spawn(), count, EVENTS)
        traffic = model(Op.STREAM, bench.workload(), MIB // 16)
        bench.root.do_many(thread.posting(traffic) for thread in threads)
        bench.sleep(2 * DEFAULT_PERIOD_MS)
        bills = bench.meter.bills(f"an exit among {count}", bench.root, [
            [thread.posting(traffic, ("exit",)), DRAIN] for thread in threads[:REPEATS]])
        return sorted(bills)[REPEATS // 2]

    bills = [cost(10), cost(100)]
    own = len(EVENTS) * len(HARDWARE.package_cpus)
    yield Row("A thread's exit under `-p`, among 10 and 100", bills, "", f"its own {own} reads",
              max(bill.reads for bill in bills) <= own)


def moves(lab: Lab) -> Rows:
    def costs(count: int) -> tuple[Bill, Bill]:
        bench = lab.series()
        homes = [bench.cgroup("a"), bench.cgroup("b")]
        bench.monitor_all(homes)
        process = bench.spawn(homes[0])
        bench.threads(process, count)
        kept, *others = (bench.open(TOTAL, bench.spawn()) for _ in range(1 + TRIES))
        bench.sleep(LIMBO_MS)
        move = min(bench.once(f"moving {count}", bench.root,
                              ("write", homes[1 - i % 2] / "cgroup.procs", process.pid))
                   for i in range(TRIES))
        bench.sleep(LIMBO_MS)
        # The driver's next wake-ups are in the window, in case a close leaves work for them.
        # Sweeps come each second after a read, so each window has two, far from its ends.
        lead_in, wait = [("skim", *kept.fds), ("sleep", 1300)], ("sleep", 2 * DEFAULT_PERIOD_MS)
        idle = min(bench.meter.within(OUR_CODE, bench.collector, [wait], lead_in)
                   for _ in range(TRIES))
        close = min(bench.meter.within(OUR_CODE, bench.collector, [("close", *other.fds), wait],
                                       lead_in) for other in others)
        return move, close - idle

    moving, closing = zip(*map(costs, (100, 1000)))
    yield growth("A cgroup move of 100 and 1,000 threads that each have a target", moving, LINEAR)
    yield Row("The series' own code in an unrelated close among those", closing, "",
              "under 10 more for each further thread",
              closing[1].cycles - closing[0].cycles < 10 * (1000 - 100))


def stalls(lab: Lab) -> Rows:
    """guest/stall.c times these while a niced reader, or none, shares its CPU with a busy loop."""
    def worst_ms(count: int, reader: bool) -> list[float]:
        bench = lab.series(replace(HARDWARE, costs=False))
        bench.crowd(range(count), bench.attr())
        bench.visit(count)
        output = bench.run(f"stall {STALL_MS} {bench.pmu_type} {reader:d} "
                           f"{CGROUPS}/c0/cgroup.procs {CGROUPS}/c1/cgroup.procs")
        return [int(ns) / 1e6 for ns in output.split()]

    works = ("An unmonitored fork", "A monitored fork and exit", "The exit of a target's last task",
             "A monitored task's move")
    columns = worst_ms(10, False), worst_ms(10, True), worst_ms(100, True)
    for work, alone, *beside in zip(works, *columns, strict=True):
        yield Row(f"{work}, at worst, beside a preempted reader of 10 and 100 cgroups",
                  "; ".join(f"{ms:.1f} ms" for ms in beside), f"no reader {alone:.1f} ms",
                  f"at most {STALL_SLACK_MS} ms more", max(beside) <= alone + STALL_SLACK_MS)

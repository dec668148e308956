# SPDX-License-Identifier: GPL-2.0
"""What reading costs: beside resctrl, on the largest parts, and with nobody reading."""

from collections.abc import Sequence
from dataclasses import replace

from rdt import crowd, setups
from rdt.actor import EVENTS, Verb, each, model
from rdt.bench.rig import ISOLATED_CPU, PACKAGE_CPUS, REPEATS, Bench, Lab
from rdt.bench.table import Row, Rows, listed
from rdt.hardware import ANY, MIB, Hardware, Op
from rdt.machine import CGROUPS, DEFAULT_PERIOD_MS, RESCTRL, RESCTRL_FILES, STALE_MS
from rdt.meter import Bill

GROUPS = 100
MOST_READS_IRQS_OFF = 24
PAUSE: Verb = ("sleep", 2 * STALE_MS)


def tour(bench: Bench, count: int, cpus: Sequence[int]) -> list[Verb]:
    """Verbs that make traffic in each of the numbered cgroups, on each of the CPUs."""
    bench.visit(count, cpus)
    step = model(Op.STREAM, bench.workload(), MIB // 64)
    return [*(verb for cpu in cpus for i in range(count) for verb in (
        ("pin", cpu), ("write", CGROUPS / f"c{i}/cgroup.procs", 0), step)),
        ("write", CGROUPS / "cgroup.procs", 0), ("pin", 0)]


def sweep(bench: Bench, label: str, verbs: Sequence[Verb], before: Sequence[Verb] = ()
          ) -> tuple[Bill, Bill]:
    """The median cost of reading everything when it is all stale, and the longest stretch."""
    bench.collector.pin(0)
    bills = []
    for _ in range(REPEATS):
        bench.collector.do_many(before)
        bills.append(bench.meter.bills(label, bench.collector, [[PAUSE], verbs])[1])
    bench.collector.do_many(before)
    return sorted(bills)[REPEATS // 2], bench.meter.irqs_off(bench.collector, [PAUSE, *verbs])


def stretch(work: str, bills: Sequence[Bill], beside: str = "") -> Row:
    return Row(f"Longest stretch with interrupts off, {work}", bills, beside,
               f"{MOST_READS_IRQS_OFF} reads",
               max(bill.reads for bill in bills) <= MOST_READS_IRQS_OFF)


def beside_resctrl(lab: Lab) -> Rows:
    bench = lab.stock()
    interrupts = bench.interrupts()
    bench.mount_resctrl()
    group = RESCTRL / "mon_groups/c%"
    bench.root.do(each(range(GROUPS), "mkdir", group))
    bench.visit(GROUPS, PACKAGE_CPUS, group / "tasks")
    fds = bench.open_many([each(range(GROUPS), "file", group / f"mon_data/mon_L3_0{domain}" / name)
                           for domain in range(2) for name in RESCTRL_FILES.values()], GROUPS)
    resctrl, resctrl_stretch = sweep(bench, "reading resctrl", [each(fds, "reread", "%")])

    bench = lab.series()
    bench.crowd(range(GROUPS))
    fds = bench.open_many([each(range(GROUPS), "open", bench.attr(event), CGROUPS / "c%", cpu, ANY)
                           for cpu in PACKAGE_CPUS for event in EVENTS], GROUPS)
    bill, irqs_off = sweep(bench, "reading intel_cqm", [each(fds, "skim", "%")],
                           tour(bench, GROUPS, PACKAGE_CPUS))
    yield Row("Reading three events of 100 busy cgroups on both sockets", [bill],
              f"{bill.cycles / resctrl.cycles:.2f} of resctrl's open files: {resctrl.cycles:,.0f} "
              f"with {resctrl.reads:,.0f} reads; {bill.ipis:.0f} IPIs to {resctrl.ipis:.0f}",
              "a quarter", 4 * bill.cycles < resctrl.cycles)
    yield stretch("in that read", [irqs_off], f"resctrl {resctrl_stretch.cycles:,.0f}")

    yield Row("Wake-ups of the driver in 10 idle seconds, with those open", f"{bench.wakeups()}")
    yield Row("All interrupts in that time", f"{bench.interrupts():.0f}", f"stock {interrupts:.0f}")
    isolated = bench.interrupts(ISOLATED_CPU)
    yield Row("Of those, on an isolated CPU", f"{isolated:.0f}", "", "none", not isolated)
    bench.reset()
    wakeups = bench.wakeups()
    yield Row("Wake-ups of the driver once they are closed", f"{wakeups}", "", "none", not wakeups)


def large_part(lab: Lab, name: str, hardware: Hardware, sizes: Sequence[int]) -> Rows:
    """A sweep should read three counters of each RMID in use. Twice that is the target."""
    bench = lab.series(replace(hardware, costs=True))
    cpus = hardware.package_cpus

    def opening(target: object) -> list[Verb]:
        return [("open", bench.attr(event), target, cpu, ANY) for event in EVENTS for cpu in cpus]

    def in_use(work: str, bills: Sequence[Bill], rmids: Sequence[int]) -> Row:
        most = [2 * len(EVENTS) * count for count in rmids]
        return Row(f"{name}: {work}", bills, f"{listed(rmids)} of {hardware.rmids * len(cpus):,} "
                   "RMIDs in use", f"{listed(most)} reads",
                   all(bill.reads <= limit for bill, limit in zip(bills, most)))

    fds = bench.open_many(opening(ANY), 1)
    system, _ = sweep(bench, f"-a on {name}", [each(fds, "skim", "%")])
    bench.reset()
    opened = bench.once(f"opening -a on {name}", bench.collector, *opening(ANY))
    yield Row(f"{name}: opening three events of the system on each die", [opened])
    yield in_use("reading them", [system], [len(cpus)])

    bills, stretches = [], []
    for count in sizes:
        bench.reset()
        pods = crowd.containers(bench, (f"c{i}" for i in range(count)), cpus)
        events = crowd.open_all(bench, EVENTS, [pod.cgroup for pod in pods])
        crowd.run(bench, ((pod, [crowd.Load(Op.STREAM, MIB // 16, 500)]) for pod in pods))
        bench.sleep(2 * DEFAULT_PERIOD_MS)
        # The first descriptor's read makes the sweep.
        [fd, *_] = next(iter(events.values())).fds
        bill, longest = sweep(bench, f"{count} cgroups on {name}", [("skim", fd)], [("sleep", 500)])
        bills.append(bill)
        stretches.append(longest)
    yield in_use(f"a sweep, with {' and '.join(map(str, sizes))} cgroups that each run on one die",
                 bills, [count + len(cpus) for count in sizes])
    yield stretch("in those", stretches)


def turin(lab: Lab) -> Rows:
    return large_part(lab, "Turin", setups.TURIN.hardware, (10, 100))


def emerald(lab: Lab) -> Rows:
    return large_part(lab, "Emerald Rapids", setups.EMERALD.hardware, (24, 240))

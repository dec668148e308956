# SPDX-License-Identifier: GPL-2.0
"""make demo: perf watches a pod whose noisy child evicts its quiet one, beside the truth."""

from rdt import perf, setups
from rdt.actor import EVENTS, OCCUPANCY, TOTAL, Verb, model
from rdt.hardware import ANY, MIB, Op
from rdt.machine import CGROUPS, TRUTH, Machine, series_kernel

OPTIONS = (f"-a -e {perf.NAMES[OCCUPANCY]},{perf.NAMES[TOTAL]} "
           "--for-each-cgroup pod,pod/web,pod/batch -I 1000")
WEB, BATCH = 1, 2
MEMBERS = {"pod": (WEB, BATCH), "pod/web": (WEB,), "pod/batch": (BATCH,)}
SHOWN = EVENTS[:2]

# Each second: what the web server reads of its working set, and what the batch job streams.
SECONDS = ((12 * MIB, 2 * MIB), (12 * MIB, 27 * MIB), (12 * MIB, 400 * MIB))


def script() -> list[Verb]:
    """Act out both workloads in the middle of each of perf's intervals, and note the truth."""
    verbs: list[Verb] = [("pin", 1)]
    for touched, streamed in SECONDS:
        verbs += [("sleep", 300),
                  ("write", CGROUPS / "pod/web/cgroup.procs", 0), model(Op.TOUCH, WEB, touched),
                  ("write", CGROUPS / "pod/batch/cgroup.procs", 0),
                  model(Op.STREAM, BATCH, streamed),
                  *(model(TRUTH[event], load, ANY) for event in SHOWN for load in (WEB, BATCH)),
                  ("sleep", 700)]
    return verbs


def main() -> None:
    with Machine(series_kernel("x86"), setups.STANDARD.hardware, tools=["perf"]) as machine:
        for name in MEMBERS:
            machine.cgroup(name)
        verbs = script()
        table, results = perf.stat(machine, OPTIONS, *verbs)
        machine.check_log()

    def noted(event: int, load: int) -> list[int]:
        question = model(TRUTH[event], load, ANY)
        return [0] + [result for verb, result in zip(verbs, results) if verb == question]

    print(f"# perf stat {OPTIONS}")
    print(f"{'':17}{'occupancy, bytes':>24}{'traffic, bytes':>26}")
    print(f"{'second':8}{'cgroup':9}{'perf':>12}{'truth':>12}{'perf':>14}{'truth':>12}")
    for second in range(1, len(SECONDS) + 1):
        for name, loads in MEMBERS.items():
            held, moved, *_ = (f"{row.size:,}" if row.size is not None else "not counted"
                               for row in table if row.cgroup == name and row.interval >= second)
            true_held = sum(noted(OCCUPANCY, load)[second] for load in loads)
            true_moved = sum(noted(TOTAL, load)[second] - noted(TOTAL, load)[second - 1]
                             for load in loads)
            print(f"{second:<8}{name:9}{held:>12}{true_held:>12,}{moved:>14}{true_moved:>12,}")


if __name__ == "__main__":
    main()

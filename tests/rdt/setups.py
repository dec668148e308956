# SPDX-License-Identifier: GPL-2.0
"""The machines that tests ask for with pytest.mark.on(). Tests that ask alike share a boot."""

from dataclasses import dataclass, replace
from typing import Any

import vm
from rdt.hardware import (BROADWELL, EMERALD_RAPIDS, EPYC, EPYC_ROME, EPYC_TURIN, MIB, Hardware,
                          WriteBacks)
from rdt.machine import CONFIG, DEBUG_INSN_NS, INSN_NS, Machine, guest_program, series_kernel

# Lines this long make the model 64 times cheaper. Use sizes that are multiples of it.
COARSE = 4096


@dataclass(frozen=True)
class Setup:
    """Hardware, and what to boot on it."""

    hardware: Hardware = Hardware()
    append: str = ""
    tools: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    stock: bool = False
    shared: bool = True
    host_time: bool = False

    def boot(self) -> Machine:
        image = vm.kernel("stock", "x86") if self.stock else series_kernel()
        debug = CONFIG == "x86-debug" and not self.stock
        return Machine(image, self.hardware, append=self.append, tools=self.tools,
                       programs=[guest_program(name) for name in self.programs],
                       insn_ns=0 if self.host_time else DEBUG_INSN_NS if debug else INSN_NS)

    def on_stock(self) -> "Setup":
        return replace(self, stock=True, tools=())

    def but(self, **fields: Any) -> "Setup":
        """The same, with these fields of the hardware changed."""
        return replace(self, hardware=replace(self.hardware, **fields))


# Two sockets: CPUs 0 and 1 are domain 0, CPUs 2 and 3 domain 1.
STANDARD = Setup(tools=("perf", "pqos"))
FEW_RMIDS = Setup(Hardware(rmids=8), tools=("perf",))
NEVER_MOUNTED = Setup(shared=False)
# With -icount, QEMU's other CPUs run wild in real mode after a wake-up, and starve the first until
# Linux starts them. And it wakes from a second suspend before that can be seen.
SLEEPER = Setup(shared=False, host_time=True)
LEGACY = Setup(append="intel_cqm.legacy_sysfs=1", tools=("perf", "pqos"))

# One socket of four domains, one to a CPU. A factor of 1 lets tests use any number of bytes.
AMD = Setup(Hardware(cpu=EPYC, sockets=1, caches_per_die=4, cpus_per_cache=1, rmids=256,
                     width=44, factor=1, lazy=True))
ABMC = Setup(replace(AMD.hardware, rmids=4096, factor=64, abmc=True))

# Two domains of two CPUs, with fewer bandwidth counters than RMIDs. Rome's 16 are for 15 groups
# and the default one.
MILAN = Setup(Hardware(cpu=EPYC, sockets=1, caches_per_die=2, line_bytes=COARSE, rmids=256,
                       width=44, lazy=True, counters=64, write_backs=WriteBacks.UNCOUNTED),
              tools=("perf",))
ROME = MILAN.but(cpu=EPYC_ROME, counters=16, flags_restart=False)
# 32 domains of one CPU, each a die.
TURIN = MILAN.but(cpu=EPYC_TURIN, sockets=2, dies=16, caches_per_die=1, cpus_per_cache=1,
                  rmids=4096, abmc=True, write_backs=WriteBacks.LINE, local_write_backs=False)
EMERALD = Setup(Hardware(cpu=EMERALD_RAPIDS, cache_bytes=320 * MIB, line_bytes=COARSE, rmids=480),
                tools=("perf",))
# For crowds, by the leases that perf gets by default.
NODES = {rmids // 2: Setup(Hardware(line_bytes=COARSE, rmids=rmids), tools=("perf", "pqos"))
         for rmids in (32, 176, 480)}

# Two sockets of two nodes, one to a CPU.
SNC = Setup(Hardware(snc=2, rmids=288, factor=73728))
# By the nodes in a socket, each with one CPU, 12 MiB of cache and 64 RMIDs.
SNCS = {nodes: Setup(Hardware(snc=nodes, cpus_per_cache=nodes, cache_bytes=nodes * 12 * MIB,
                              line_bytes=COARSE, rmids=nodes * 64, factor=nodes * COARSE))
        for nodes in (2, 3, 4)}
TWO_DIES = Setup(Hardware(sockets=1, dies=2), tools=("perf",))

WRAP_FACTOR = 57344
WIDTHS = {width: Setup(Hardware(rmids=8, width=width, factor=WRAP_FACTOR))
          for width in (24, 32, 44)}

# The erratum: on this part, bandwidth above RMID 15 must be multiplied by 0.96965.
SKEWED = Setup(Hardware(cpu=BROADWELL, rmids=24, width=24, skew_above=15, skew_ppm=969650))

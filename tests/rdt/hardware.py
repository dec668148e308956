# SPDX-License-Identifier: GPL-2.0
"""The parts that the model can be, and the options that make QEMU one of them."""

import enum
import os
from dataclasses import dataclass
from pathlib import Path

import vm

MIB = 1 << 20
ANY = -1
MEMORY_MIB = 1024

PLUGIN = Path(__file__).parent / "plugin"

# The model answers CPUID leaves that QEMU's CPUs would otherwise be too old to be asked for.
# Leaf 31 must not be the last: unknown leaves repeat the last, and QEMU aborts on its subleaves.
INTEL = "Nehalem,level=32,family=6"
ICELAKE = f"{INTEL},model=106"
BROADWELL = f"{INTEL},model=79"
EARLY_SKYLAKE = f"{INTEL},model=85,stepping=4"
EMERALD_RAPIDS = f"{INTEL},model=207"
AMD = "Nehalem,vendor=AuthenticAMD,level=16,topoext=on,x-force-features=on,check=off"
EPYC_ROME = f"{AMD},family=23,model=49,xlevel=0x80000020"
EPYC = f"{AMD},family=25,model=1,xlevel=0x80000020"
EPYC_TURIN = f"{AMD},family=26,model=2,xlevel=0x80000026"


class Op(enum.IntEnum):
    """enum marker_op in plugin/marker.h."""

    TOUCH = 0
    STREAM = enum.auto()
    BYPASS = enum.auto()
    REMOTE = enum.auto()
    WRITE = enum.auto()
    WRITE_STREAM = enum.auto()
    RESIDENT = enum.auto()
    TOTAL = enum.auto()
    LOCAL = enum.auto()
    LOG = enum.auto()
    LOG_TRUTH = enum.auto()
    ASSOC = enum.auto()
    FLUSH = enum.auto()
    PRESET = enum.auto()
    FAULT = enum.auto()
    COST = enum.auto()
    INTERRUPTS = enum.auto()
    WATCH = enum.auto()
    HOT_BLOCK = enum.auto()
    HOT_COUNT = enum.auto()
    WATCHED = enum.auto()


class Cost(enum.IntEnum):
    """enum cost in plugin/marker.h."""

    INSTRUCTIONS = 0
    ASSOC_WRITES = 1
    COUNTER_MSRS = 2
    IRQS_OFF = 3
    COUNTER_READS = 4
    READS_IRQS_OFF = 5
    COUNTERS_LOST = 6


class Fault(enum.IntEnum):
    """enum fault in plugin/marker.h."""

    NONE = 0
    UNAVAILABLE = 1
    ERROR = 2
    RESTARTED = 3


class Eviction(enum.IntEnum):
    """enum eviction in plugin/model.h: which line a fill replaces."""

    LRU = 0
    RANDOM = 1
    BIMODAL = 2


class WriteBacks(enum.IntEnum):
    """enum write_backs in plugin/model.h: whose RMID a write-back counts for."""

    LINE = 0
    EVICTOR = 1
    UNCOUNTED = 2


class Loser(enum.IntEnum):
    """enum loser in plugin/model.h: which RMID gives up its counter when the pool is full."""

    IDLEST = 0
    OLDEST = 1
    RANDOM = 2


@dataclass(frozen=True)
class Hardware:
    """A machine. docs/model.md describes the fields."""

    cpu: str = ICELAKE
    sockets: int = 2
    dies: int = 1
    caches_per_die: int = 1
    cpus_per_cache: int = 2
    snc: int = 1
    snc_by_cpu: bool = False
    cache_bytes: int = 32 * MIB
    line_bytes: int = 64
    eviction: Eviction = Eviction.LRU
    write_backs: WriteBacks = WriteBacks.LINE
    local_write_backs: bool = True
    rmids: int = 64
    width: int = 32
    factor: int = 64
    lazy: bool = False
    flags_restart: bool = True
    counters: int = 0
    loser: Loser = Loser.IDLEST
    seed: int = 1
    abmc: bool = False
    bmec: bool = False
    skew_above: int = 0
    skew_ppm: int = 0
    loads: bool = False
    costs: bool = False
    rdt: bool = True

    @property
    def cpus_per_die(self) -> int:
        return self.caches_per_die * self.cpus_per_cache

    @property
    def cpus_per_socket(self) -> int:
        return self.dies * self.cpus_per_die

    @property
    def cpus(self) -> int:
        return self.sockets * self.cpus_per_socket

    @property
    def amd(self) -> bool:
        return self.cpu.startswith(AMD)

    @property
    def nodes(self) -> int:
        return self.sockets * self.snc

    @property
    def node_bytes(self) -> int:
        return MEMORY_MIB // self.nodes * MIB

    @property
    def package_cpus(self) -> range:
        """One CPU of each socket and die, which is what perf calls a package."""
        return range(0, self.cpus, self.cpus_per_die)

    def _numa_options(self) -> list[str]:
        cpus = self.cpus // self.nodes
        options = []
        for node in range(self.nodes):
            options += [
                "-object", f"memory-backend-ram,id=ram{node},size={self.node_bytes}",
                "-numa", f"node,memdev=ram{node},cpus={node * cpus}-{(node + 1) * cpus - 1}"]
        return options

    def _plugin_option(self, log: str) -> str:
        names = ("amd", "cpus_per_cache", "cpus_per_die", "cpus_per_socket", "snc", "snc_by_cpu",
                 "node_bytes", "cache_bytes", "line_bytes", "eviction", "write_backs",
                 "local_write_backs", "rmids", "width", "factor", "lazy", "flags_restart",
                 "counters", "loser", "seed", "abmc", "bmec", "skew_above", "skew_ppm", "loads",
                 "costs")
        plugin = vm.plugin(*sorted(PLUGIN.glob("*.c"), key=lambda path: (path.stem != "rdt", path)))
        return ",".join([str(plugin), f"log={log.replace(',', ',,')}",
                         *(f"{name}={getattr(self, name):d}" for name in names)])

    def qemu_options(self, log: str = os.devnull) -> list[str]:
        # The model describes AMD's dies itself.
        dies = 1 if self.amd else self.dies
        return ["-cpu", self.cpu, "-m", f"{self.nodes * self.node_bytes // MIB}M",
                "-smp", f"sockets={self.sockets},dies={dies},cores={self.cpus_per_socket // dies}",
                *self._numa_options(),
                *(["-plugin", self._plugin_option(log)] if self.rdt else [])]

# SPDX-License-Identifier: GPL-2.0
"""Sabotage each bound for the oracle to catch, then run the KUnit suites on mutants.

mutate.sh builds the core and its suites, and prepares the arguments.
"""

import argparse
import collections
import contextlib
import enum
import os
import re
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mutants import TALLY, Mutant, mutants, sabotages

REQUIRED_PERCENT = 90
# A mutant hangs if it needs this many times the processor time of the original, plus
# some seconds. Unlike the clock, that does not depend on the host's load.
HANG_FACTOR = 3
HANG_SECONDS = 2
# This only ends a mutant that sleeps for ever.
WALL_SECONDS = 300
SPLAT = re.compile(Path(__file__).with_name("complaint.regex").read_text().splitlines()[-1])
FAILURE = re.compile(r"^\s*(not ok|Expected) ")
# Given loops_per_jiffy, the kernel does not spend most of its boot on measuring it.
BOOT = ["mem=128M", "console=tty", "lpj=1000000", "kunit.enable=1", "kunit_shutdown=halt"]


class Outcome(enum.Enum):
    """What became of a mutant. The last two are not counted."""

    FAILED = "failed a test"
    CRASHED = "crashed, hung or warned"
    SURVIVED = "SURVIVED"
    INVALID = "does not compile"
    SAME = "compiles to the same code"


COUNTED = (Outcome.FAILED, Outcome.CRASHED, Outcome.SURVIVED)


def saved_command(target: Path) -> list[str]:
    """What kbuild ran to make a file. Running it again is quicker than running make."""
    saved = target.with_name(f".{target.name}.cmd").read_text()
    return shlex.split(saved.splitlines()[0].partition(" := ")[2].partition(";")[0])


class Toolchain:
    """Compiles and links as kbuild did, but reads the headers only once."""

    def __init__(self, folder: Path, sources: list[str]) -> None:
        self.folder = folder
        self.linker = saved_command(folder / "linux")
        command = shlex.join(saved_command((folder / sources[0]).with_suffix(".o")))
        command = re.sub(r" -Wp,-MMD,\S+| -c -o .*", "", command)
        headers = [*re.findall(r" -include (\S+)", command), "core/internal.h"]
        self.compiler = shlex.split(re.sub(r" -include \S+", "", command))
        (folder / "all.h").write_text("".join(f'#include "{name}"\n' for name in headers))
        subprocess.run([*self.compiler, "-xc-header", "all.h"], cwd=folder, check=True)

    def compile(self, text: str, output: Path) -> bool:
        # No two mutants are alike, so they would only fill ccache.
        return not subprocess.run(
            [*self.compiler, "-pipe", "-w", "-include", "all.h", "-Icore", "-xc", "-c", "-",
             "-o", output], cwd=self.folder, env=os.environ | {"CCACHE_DISABLE": "1"},
            input=text.encode(), stderr=subprocess.DEVNULL, check=False).returncode

    def link(self, source: str, code: Path, output: Path) -> None:
        """Make a kernel that has `code` in the place of one source's."""
        swaps = {"linux": str(output), source.removesuffix(".c") + ".o": str(code)}
        subprocess.run([swaps.get(word, word) for word in self.linker], cwd=self.folder, check=True)


def verdict(lines: Iterable[str]) -> tuple[Outcome, str]:
    """Read a kernel's log as far as it takes to judge it. Also give the line that decided."""
    planned = passed = 0
    for line in lines:
        if FAILURE.search(line):
            return Outcome.FAILED, line.strip()
        if SPLAT.search(line):
            return Outcome.CRASHED, line.strip()
        if match := re.match(r"1\.\.(\d+)", line):
            planned = int(match[1])
        passed += line.startswith("ok ")
    if planned and passed == planned:
        return Outcome.SURVIVED, "every suite passed"
    return Outcome.CRASHED, f"the kernel ended after {passed} of {planned} suites"


def boot(kernel: Path, seconds: int | str, suites: str = "*") -> tuple[Outcome, str]:
    command = ["prlimit", "--core=0", f"--cpu={seconds}", str(kernel), *BOOT,
               f"uml_dir={kernel.parent}", f"kunit.filter_glob={suites}"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace",
                          start_new_session=True) as uml:
        def end() -> None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(uml.pid, signal.SIGKILL)

        timer = threading.Timer(WALL_SECONDS, end)
        timer.start()
        try:
            assert uml.stdout
            return verdict(uml.stdout)
        finally:
            timer.cancel()
            end()


class Bench:
    """Builds and runs mutants, any number at a time."""

    def __init__(self, folder: Path, sources: list[str]) -> None:
        self.folder = folder
        self.tools = Toolchain(folder, sources)
        self.originals: dict[str, bytes] = {}
        for name in sources:
            if not self.tools.compile((folder / name).read_text(), folder / "original.o"):
                sys.exit(f"error: {name} does not compile outside kbuild")
            self.originals[name] = (folder / "original.o").read_bytes()

        # As a mutant is linked, so that a fault of the bench cannot pass for a catch.
        self.tools.link(sources[-1], folder / "original.o", folder / "original")
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        outcome, reason = boot(folder / "original", "unlimited")
        if outcome != Outcome.SURVIVED:
            sys.exit(f"error: the suites fail on the original: {reason}")
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(f"The original passes in {seconds:.1f} s of processor time", flush=True)
        self.seconds = int(HANG_FACTOR * seconds + HANG_SECONDS)

    def judge(self, mutant: Mutant, suites: str = "*") -> tuple[Outcome, str]:
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            code, kernel = Path(scratch, "mutant.o"), Path(scratch, "linux")
            if not self.tools.compile(mutant.text, code):
                return Outcome.INVALID, Outcome.INVALID.value
            if code.read_bytes() == self.originals[mutant.name]:
                return Outcome.SAME, Outcome.SAME.value
            self.tools.link(mutant.name, code, kernel)
            return boot(kernel, self.seconds, suites)


class Campaign:
    """Hands mutants to the workers until enough of them count."""

    def __init__(self, queue: Iterator[Mutant], wanted: int) -> None:
        self.queue = queue
        self.wanted = wanted
        self.results: dict[Mutant, Outcome] = {}
        self.lock = threading.Lock()

    def take(self) -> Mutant | None:
        with self.lock:
            if self.wanted <= 0:
                return None
            self.wanted -= 1
            return next(self.queue, None)

    def work(self, bench: Bench) -> None:
        while mutant := self.take():
            outcome, _ = bench.judge(mutant)
            with self.lock:
                self.results[mutant] = outcome
                self.wanted += outcome not in COUNTED
                print(f"{outcome.value}: {mutant}", flush=True)


def check_oracle(bench: Bench) -> bool:
    """Only a comparison with the truth counts, not a crash or one figure against another."""
    missed = 0
    for name, mutant in sabotages((bench.folder / TALLY).read_text()).items():
        outcome, reason = bench.judge(mutant, "intel_cqm_oracle")
        caught = outcome == Outcome.FAILED and "truth" in reason
        print(f"{name} one byte too tight: {'caught' if caught else 'MISSED'}: {reason}",
              flush=True)
        missed += not caught
    return not missed


def report(results: dict[Mutant, Outcome], possible: int) -> bool:
    counts = collections.Counter(results.values())
    counted = sum(counts[outcome] for outcome in COUNTED)
    caught = counted - counts[Outcome.SURVIVED]
    print("\nSurvivors:")
    for mutant in sorted(results, key=lambda each: (each.name, each.start)):
        if results[mutant] == Outcome.SURVIVED:
            print(f"  {mutant}")
    print(f"\nTried {len(results)} of {possible} possible mutants:")
    for outcome in Outcome:
        print(f"{counts[outcome]:6} {outcome.value}")
    print(f"Caught {caught} of {counted} ({100 * caught / max(counted, 1):.1f}%); "
          f"{REQUIRED_PERCENT}% are required")
    return counted > 0 and 100 * caught >= REQUIRED_PERCENT * counted


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=sys.maxsize,
                        help="try a sample of this many, or with 0 only the bounds")
    parser.add_argument("--seed", type=int, default=1, help="chooses the sample")
    parser.add_argument("--only", default="", metavar="REGEX",
                        help="only mutants whose 'file:line: change' matches")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("folder", type=Path, help="a copy of the core, built with core.Kbuild")
    parser.add_argument("sources", nargs="+", help="the files in it to mutate")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    possible = [mutant for name in args.sources
                for mutant in mutants(name, (args.folder / name).read_text())
                if re.search(args.only, str(mutant))]
    possible.sort(key=lambda mutant: mutant.rank(args.seed))

    bench = Bench(args.folder, args.sources)
    if not check_oracle(bench):
        sys.exit("error: the oracle does not notice every bound that is wrong")
    if not args.count:
        return 0

    campaign = Campaign(iter(possible), args.count)
    with ThreadPoolExecutor(args.jobs) as pool:
        try:
            list(pool.map(campaign.work, [bench] * args.jobs))
        finally:
            # After Ctrl-C, let the other workers stop too.
            campaign.queue = iter(())
    return 0 if report(campaign.results, len(possible)) else 1


if __name__ == "__main__":
    sys.exit(main())

# SPDX-License-Identifier: GPL-2.0
"""Boot a kernel under QEMU's TCG, with a hardware model, and run commands in it.

    with Guest(kernel("series", "x86"), ["-smp", "2"], tools=["perf"]) as guest:
        assert "software" in guest.run("ls /sys/bus/event_source/devices")
        guest.check_log()
"""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import select
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

TESTS = Path(__file__).resolve().parent
PROJECT = TESTS.parent
CACHE = Path(os.environ.get("CACHE") or
             Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cqm-series"))
PACKAGES = CACHE / "root/amd64"

# Host seconds. They only catch a hang, so they are generous enough for a loaded host.
BOOT_TIMEOUT = 600
COMMAND_TIMEOUT = 900

CFLAGS = ("-O2", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE")
END_OF_COMMAND = re.compile(rb"\n@@status (\d+)\n")
KERNEL_COMPLAINT = re.compile((PROJECT / "scripts/complaint.regex").read_text().splitlines()[-1])


@dataclass(frozen=True)
class Arch:
    """How to build for one architecture and boot it."""

    compiler: str
    qemu: str
    machine: tuple[str, ...]
    console: str
    shell_port: str
    cmdline: str = ""


# On a busy host, the clocksource watchdog can wait for ever for a CPU that is in stop_machine().
X86 = Arch("gcc", "qemu-system-x86_64", ("-M", "q35"), "ttyS0", "ttyS1", "tsc=nowatchdog")
POWERPC = Arch("powerpc64le-linux-gnu-gcc", "qemu-system-ppc64",
               ("-M", "pseries,x-vof=on", "-cpu", "power10"), "hvc0", "hvc1")


class GuestError(Exception):
    """A command failed, or the guest hung, died or logged a complaint."""


@dataclass(frozen=True)
class Result:
    """A command's exit status, and its output and errors in one text."""

    status: int
    output: str


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def source_tree(image: Path) -> Path:
    """The kernel tree that an image was built in."""
    return next(folder for folder in image.parents if (folder / "Kbuild").exists())


@functools.cache
def kernel(tree: str, config: str) -> Path:
    """Build "stock", "series" or the tree at a path, and return the image.

    The variable SERIES_TREE puts another tree in the place of "series".
    """
    if tree == "series":
        tree = os.environ.get("SERIES_TREE") or tree
    return Path(_output(PROJECT / "scripts/build.sh", tree, config).strip())


def _compile(command: Sequence[str], sources: Sequence[Path], name: str) -> Path:
    """Compile into a folder named for the inputs, so that a stale result is never used."""
    digest = hashlib.sha256((shlex.join(command) + _output(*command, "-E", *sources)).encode())
    target = CACHE / "programs" / digest.hexdigest()[:16] / name
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f"{name}.{os.getpid()}")
        _output(*command, "-o", partial, *sources)
        partial.rename(target)
    return target


def plugin(*sources: Path) -> Path:
    """Compile a TCG plugin. QEMU takes it as "-plugin PATH,name=value"."""
    glib = _output("pkg-config", "--cflags", "glib-2.0").split()
    command = ["gcc", *CFLAGS, "-Wno-unused-parameter", "-shared", "-fPIC",
               "-fvisibility=hidden", "-isystem", str(CACHE / "include"), *glib]
    return _compile(command, sources, f"{sources[0].stem}.so")


def program(*sources: Path, arch: Arch = X86, flags: Sequence[str] = ()) -> Path:
    """Compile a static guest program, named after its first source."""
    return _compile([arch.compiler, *CFLAGS, "-static", *flags], sources, sources[0].stem)


def _tool_files(name: str) -> dict[str, Path]:
    """Map guest paths to a packaged x86 program, its libraries and their loader."""
    libraries = PACKAGES / "usr/lib/x86_64-linux-gnu"
    loader = libraries / "ld-linux-x86-64.so.2"
    binary = next(PACKAGES.glob(f"usr/*bin/{name}"))
    listing = _output(loader, "--library-path", f"{libraries}:{libraries.parent}",
                      "--list", binary)
    files = {f"usr/lib/{soname}": Path(path)
             for soname, path in re.findall(r"^\s(lib\S+) => (\S+)", listing, re.MULTILINE)}
    return {**files, f"bin/{name}": binary, f"lib64/{loader.name}": loader}


def _pack_initramfs(files: Mapping[str, Path], archive: Path) -> None:
    with tempfile.TemporaryDirectory() as staging:
        for name, source in files.items():
            link = Path(staging, name)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(source)
        names = sorted(str(path.relative_to(staging)) for path in Path(staging).rglob("*"))
        subprocess.run(["cpio", "--create", "--quiet", "--format=newc", "--dereference",
                        "--owner=0:0", "--file", archive],
                       input="\n".join(names), text=True, cwd=staging, check=True)


class Guest:
    """A running machine with no network and no disk.

    `options` follow the architecture's own on QEMU's command line, so they can override them.
    `programs` are host files and `tools` are packaged programs ("perf", "pqos"); both land in
    /bin beside busybox. proc, sysfs, debugfs, tracefs and cgroup2 are mounted.

    busybox is x86's. Any other guest brings its own `init`, which reads each command as one
    line from the port SHELL_PORT, and prints "\\n@@status N\\n" after it and once at boot.
    """

    def __init__(self, image: Path, options: Sequence[str] = (), *, arch: Arch = X86,
                 append: str = "", programs: Sequence[Path] = (), tools: Sequence[str] = (),
                 memory: str = "1G", init: Path | None = None) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="guest-"))
        self._console = self._folder / "console"
        self._console.touch()
        self._checked = 0
        self._failure = ""
        self._has_shell = init is None

        files = {"init": init or TESTS / "init.sh"}
        if self._has_shell:
            files["bin/busybox"] = PACKAGES / "usr/bin/busybox"
        files.update({f"bin/{path.name}": path for path in programs})
        for tool in tools:
            files.update(_tool_files(tool))
        initramfs = self._folder / "initramfs"
        _pack_initramfs(files, initramfs)

        self._shell, shell_end = socket.socketpair()
        self._qmp, qmp_end = socket.socketpair()
        self._qmp.settimeout(COMMAND_TIMEOUT)
        self._qmp_replies = self._qmp.makefile()
        cmdline = (f"console={arch.console} loglevel=5 panic=-1 printk.time=1 "
                   f"SHELL_PORT={arch.shell_port} {arch.cmdline} {append}")
        with shell_end, qmp_end:
            self._qemu = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL",
                 CACHE / "bin" / arch.qemu, "-accel", "tcg", "-nodefaults", "-nic", "none",
                 "-display", "none", "-no-reboot", "-m", memory, *arch.machine,
                 "-kernel", image, "-initrd", initramfs, "-append", cmdline,
                 "-chardev", f"socket,id=shell,fd={shell_end.fileno()}",
                 "-chardev", f"socket,id=qmp,fd={qmp_end.fileno()}",
                 "-serial", f"file:{self._console}", "-serial", "chardev:shell",
                 "-qmp", "chardev:qmp", *options],
                stdin=subprocess.DEVNULL, pass_fds=[shell_end.fileno(), qmp_end.fileno()])
        try:
            self.wait(BOOT_TIMEOUT)
            self.qmp("qmp_capabilities")
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Switch the machine off and remove its files."""
        self._qemu.kill()
        self._qemu.wait()
        self._shell.close()
        self._qmp_replies.close()
        self._qmp.close()
        shutil.rmtree(self._folder)

    @property
    def alive(self) -> bool:
        """False once the guest has hung or died."""
        return not self._failure

    def start(self, command: str) -> None:
        """Send a command without waiting, so as to use the monitor meanwhile. wait() ends it."""
        if self._failure:
            raise GuestError(f"the guest is unusable: {self._failure}")
        if self._has_shell:
            command = (f"command eval {shlex.quote(command)} </dev/null 2>&1; "
                       "printf '\\n@@status %d\\n' $?")
        self._shell.sendall(f"{command}\n".encode())

    def answers_within(self, seconds: float) -> bool:
        """Whether the command that start() sent prints or ends in that time."""
        return bool(select.select([self._shell], [], [], seconds)[0])

    def wait(self, timeout: float = COMMAND_TIMEOUT) -> Result:
        """Wait for the command that start() sent."""
        deadline = time.monotonic() + timeout
        received = b""
        while not (end := END_OF_COMMAND.search(received)):
            self._shell.settimeout(max(deadline - time.monotonic(), 0.001))
            try:
                chunk = self._shell.recv(65536)
            except TimeoutError:
                raise self._lost(f"no answer in {timeout} s", received) from None
            if not chunk:
                raise self._lost("QEMU exited", received)
            received += chunk
        return Result(int(end[1]), received[:end.start()].decode(errors="replace").strip())

    def _lost(self, reason: str, received: bytes) -> GuestError:
        self._failure = reason
        return GuestError(f"{reason}\n--- output\n{received.decode(errors='replace')}\n"
                          f"--- console\n{self.console()}")

    def attempt(self, command: str, timeout: float = COMMAND_TIMEOUT) -> Result:
        """Run a command that may fail.

        One shell runs them all, so variables and background jobs last, and "exit" belongs in
        a subshell.
        """
        self.start(command)
        return self.wait(timeout)

    def run(self, command: str, timeout: float = COMMAND_TIMEOUT) -> str:
        """Run a command that must succeed, and return its output, stripped."""
        result = self.attempt(command, timeout)
        if result.status:
            raise GuestError(f"status {result.status} from: {command}\n{result.output}")
        return result.output

    def qmp(self, command: str, arguments: Mapping[str, object] | None = None) -> object:
        """Run a command of QEMU's machine protocol, and return its result."""
        self._qmp.sendall(json.dumps({"execute": command, "arguments": arguments or {}}).encode())
        for line in self._qmp_replies:
            reply = json.loads(line)
            if "error" in reply:
                raise GuestError(f"{command}: {reply['error']['desc']}")
            if "return" in reply:
                return reply["return"]
        raise self._lost("QEMU exited", b"")

    def monitor(self, command: str) -> str:
        """Run a command of QEMU's human monitor, and return its output."""
        return str(self.qmp("human-monitor-command", {"command-line": command})).strip()

    def console(self) -> str:
        """All that the kernel has logged at warning level or worse. dmesg has the rest."""
        return self._console.read_text(errors="replace")

    def check_log(self) -> None:
        """Fail if the kernel has complained since the last check."""
        console = self.console()
        news, self._checked = console[self._checked:], len(console)
        if KERNEL_COMPLAINT.search(news):
            raise GuestError(f"the kernel log is not clean:\n{news}")

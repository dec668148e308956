# SPDX-License-Identifier: GPL-2.0
"""Where the base kernel comes from, and that a damaged one is never used."""

import http.server
import shutil
import threading

import pytest

from sandbox import KERNEL, MAIN, write


class Mirror(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(self.server.length))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(empty):
    with http.server.HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.body = empty.tarball.read_bytes()
        server.status, server.length, server.paths = 200, len(server.body), []
        write(empty.root / "apt.conf", 'Acquire::Retries "0";\n'
              'Acquire::http::Proxy::127.0.0.1 "DIRECT";\n')
        del empty.env["TARBALL"]
        empty.env.update(MIRROR=f"http://127.0.0.1:{server.server_port}/debian/",
                         APT_CONFIG=str(empty.root / "apt.conf"))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def base_files(box):
    return set(box.git(box.work, "ls-tree", "-r", "--name-only", "base").splitlines())


@pytest.mark.parametrize("fault", ["cut short", "wrong bytes", "not found"])
def test_bad_download_then_good(empty, mirror, fault):
    good = mirror.body
    mirror.body = {"cut short": good[:100], "wrong bytes": good[::-1]}.get(fault, good)
    mirror.status = 404 if fault == "not found" else 200
    assert "no intact copy" in empty.refusal("make", "work")
    assert not (empty.cache / "dl" / empty.tarball.name).exists() and not empty.work.exists()

    mirror.body, mirror.status = good, 200
    empty.run("make", "work")
    assert base_files(empty) == set(KERNEL)
    assert mirror.paths[-1] == f"/debian/pool/main/l/linux/{empty.tarball.name}"


def test_damaged_copy_in_the_cache_is_replaced(empty, mirror):
    write(empty.cache / "dl" / empty.tarball.name, "damaged")
    empty.run("make", "work")
    assert (empty.cache / "dl" / empty.tarball.name).read_bytes() == mirror.body


def test_wrong_tarball_is_refused_and_kept(empty):
    empty.tarball.write_text("something else")
    assert "wrong SHA-256" in empty.refusal("make", "work")
    assert empty.tarball.read_text() == "something else"
    assert "not a file" in empty.refusal("make", "work", "TARBALL=absent")


def test_own_tree_as_the_base(box):
    del box.env["TARBALL"]
    tree = box.user_tree()
    before = box.state(tree)
    for folder in tree, box.source:
        shutil.rmtree(box.cache)
        box.run("make", "work", f"KDIR={folder}")
        assert base_files(box) == set(KERNEL)
        assert (box.work / "core.c").read_text() == MAIN[-1][2]
    assert box.state(tree) == before


def test_tree_that_has_the_series_is_not_kept_as_the_base(box):
    tree = box.user_tree()
    box.run("make", "apply", f"KDIR={tree}")
    shutil.rmtree(box.cache)
    assert "does not apply" in box.refusal("make", "work", f"KDIR={tree}")
    box.run("make", "work")
    assert base_files(box) == set(KERNEL)


def test_cache_with_a_space_is_refused_for_builds(box):
    assert "no space" in box.refusal("scripts/build.sh", "series", "x86")


def test_unknown_configuration(empty):
    assert "no configuration 'arm'" in empty.refusal("scripts/build.sh", "stock", "arm")

# SPDX-License-Identifier: GPL-2.0
"""make apply commits the series to the user's tree, or names the cause and changes nothing."""

import pytest

from sandbox import EXTRA, MAIN, write

SUBJECTS = [subject for subject, _, _ in MAIN]


def assert_refused(box, tree, cause, *variables):
    before = box.state(tree)
    assert cause in box.refusal("make", "apply", f"KDIR={tree}", *variables)
    assert box.state(tree) == before


def test_main_series_then_follow_up(box):
    tree = box.user_tree("it's $(my) `linux`")
    write(tree / "notes", "untracked, and in nobody's way")

    box.run("make", "apply", f"KDIR={tree}")
    assert box.subjects(tree) == SUBJECTS
    assert_refused(box, tree, "already applied")

    box.run("make", "apply", f"KDIR=~/{tree.name}", "EXTRA=1")
    assert box.subjects(tree) == [*SUBJECTS, EXTRA[0]]
    assert box.git(tree, "write-tree") == box.git(box.work, "write-tree")
    assert box.git(tree, "status", "--short", "--branch") == "## mine\n?? notes"
    assert_refused(box, tree, "already applied", "EXTRA=1")


def test_each_part_alone(box):
    for part, indices in {"hv-gpci": [0], "uncore": [1], "cqm": [2, 4]}.items():
        tree = box.user_tree(part)
        box.run("make", "apply", f"KDIR={tree}", f"PART={part}")
        assert box.subjects(tree) == [SUBJECTS[index] for index in indices]
        assert_refused(box, tree, "is already applied")
    assert_refused(box, tree, "no part 'other'", "PART=other")


def test_changes_staged_or_not(box):
    tree = box.user_tree()
    write(tree / "Kbuild", "mine\n")
    assert_refused(box, tree, "uncommitted changes")
    box.git(tree, "add", "Kbuild")
    assert_refused(box, tree, "uncommitted changes")


def test_conflict_in_the_last_patch_and_half_done_am(box):
    tree = box.user_tree()
    box.commit(tree, "Mine", "core.c", "long core;\n")
    assert_refused(box, tree, "0005-perf-x86-intel-cqm-Change-the-core.patch conflicts")

    box.refusal("git", "-C", tree, "am", *sorted(box.project.glob("patches/*.patch")))
    assert_refused(box, tree, "'git am' is half done")


@pytest.mark.parametrize("name", ["include/linux/perf/shared.h", EXTRA[1]],
                         ids=["untracked", "ignored"])
def test_users_file_in_the_way(box, name):
    tree = box.user_tree()
    write(tree / name, "mine\n")
    assert_refused(box, tree, name, "EXTRA=1")


def test_no_identity(box):
    tree = box.user_tree()
    write(box.root / ".gitconfig", "[user]\nuseConfigOnly = true\n")
    assert_refused(box, tree, "set user.name and user.email")


def test_wrong_folder(box):
    for folder, cause in {"": "name your kernel tree", box.root / "absent": "not a folder",
                          box.project: "not the top of a kernel tree",
                          box.source: "not a git tree"}.items():
        assert cause in box.refusal("make", "apply", f"KDIR={folder}")


def test_series_names_a_missing_patch(box):
    next(box.project.glob("patches/0002-*")).unlink()
    assert_refused(box, box.user_tree(), "names 0002-")

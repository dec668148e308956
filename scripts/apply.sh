#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: [EXTRA=1] apply.sh KDIR
#
# Commit the series to the user's own kernel tree, or leave that tree as it was.
# With EXTRA=1, the follow-up series too.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/series.sh
. "$SCRIPTS/series.sh"

refuse()
{
	die "$@" "The tree is left as it was."
}

subject()
{
	git mailinfo /dev/null /dev/null <"$1" | sed -n 's/^Subject: //p'
}

check_tree()
{
	local state

	[[ -e .git ]] || refuse "$PWD is not the top of a git tree. Use quilt on a plain folder."
	[[ -f Kbuild && -f MAINTAINERS ]] || refuse "$PWD is not a kernel tree."
	git rev-parse --verify --quiet HEAD >/dev/null || refuse "$PWD has no commit."
	[[ ! -e $(git rev-parse --git-path rebase-apply/applying) ]] ||
		refuse "a 'git am' is half done in $PWD: finish it, or run 'git am --abort'."
	for state in rebase-apply rebase-merge MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD; do
		[[ ! -e $(git rev-parse --git-path "$state") ]] ||
			refuse "a rebase, merge, cherry-pick or revert is half done in $PWD."
	done
	[[ ! $(git status --porcelain --untracked-files=no) ]] ||
		refuse "$PWD has uncommitted changes: commit or stash them."
	git var GIT_COMMITTER_IDENT &>/dev/null ||
		refuse "git does not know who you are: set user.name and user.email."
}

# is_applied PATCH...: is each one's subject among the latest commits?
is_applied()
{
	local patch recent

	recent=$(git log --format=%s --max-count=1000)
	for patch; do
		grep -qxF -- "$(subject "$patch")" <<<"$recent" || return 1
	done
}

# Apply to a second worktree, which has no files, so that a failure touches nothing.
rehearse()
{
	local patch head

	head=$(git rev-parse HEAD)
	STAGE=$(mktemp -d)
	git worktree add --quiet --detach --no-checkout "$STAGE" "$head"
	trap 'git worktree remove --force "$STAGE"' EXIT
	git -C "$STAGE" read-tree HEAD
	for patch; do
		git -C "$STAGE" am --quiet --no-3way --whitespace=error "$patch" &>"$STAGE/.log" &&
			continue
		grep -E '^(error|fatal)' "$STAGE/.log" >&2 || cat "$STAGE/.log" >&2
		! is_applied "$patch" || refuse "part of the series is already applied: ${patch##*/}."
		refuse "${patch##*/} conflicts with this tree; its base is Linux $BASE_VERSION."
	done
}

[[ ${1:-} ]] || die "name your kernel tree: make apply KDIR=/path/to/linux"
[[ -d $1 ]] || die "KDIR=$1 is not a folder"
read_series
((${#MAIN_PATCHES[@]})) || die "$TOP/series names no patch"
cd -- "$1" || exit
check_tree

patches=()
is_applied "${MAIN_PATCHES[@]}" || patches+=("${MAIN_PATCHES[@]}")
[[ ! ${EXTRA:-} ]] || is_applied "${EXTRA_PATCHES[@]}" || patches+=("${EXTRA_PATCHES[@]}")
((${#patches[@]})) || refuse "the series is already applied to $PWD."

say "Applying ${#patches[@]} patches to $PWD"
rehearse "${patches[@]}"
git merge --quiet --ff-only --no-overwrite-ignore "$(git -C "$STAGE" rev-parse HEAD)" ||
	refuse "git cannot move $PWD to the result, for the reason above."
say "Done. To undo it: git reset --keep ORIG_HEAD"

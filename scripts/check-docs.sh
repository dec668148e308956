#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: check-docs.sh COMMIT...
#
# Fail if a commit adds a Sphinx or ABI warning. The whole manual is slow to build,
# so Sphinx gets only the pages that the commit touches and the indexes beside them.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/series.sh
. "$SCRIPTS/series.sh"

# gather FILE...: make the small manual, in $MANUAL.
gather()
{
	local file indexes=()

	rm -rf "$MANUAL" "$SCRATCH/ABI"
	mkdir -p "$MANUAL" "$SCRATCH/ABI/testing"
	for file; do
		[[ -f $file ]] || continue
		if [[ $file == ABI/* ]]; then
			cp "$file" "$SCRATCH/ABI/testing/"
		else
			cp --parents "$file" "$MANUAL"
			indexes+=("$(dirname "$file")/index.rst")
		fi
	done
	printf 'Manual\n======\n\n.. toctree::\n\n   abi\n' >"$MANUAL/top.rst"
	for file in $(printf '%s\n' "${indexes[@]}" | sort -u); do
		cp --parents --update "$file" "$MANUAL"
		echo "   ${file%.rst}" >>"$MANUAL/top.rst"
	done
	printf 'ABI\n===\n\n' >"$MANUAL/abi.rst"
	../tools/docs/get_abi.py --dir "$SCRATCH/ABI" rest >>"$MANUAL/abi.rst"
}

# is_left_out WARNING: is it about a page or label that the whole manual does have?
is_left_out()
{
	local page="(nonexisting document|unknown document:) '?/?([^' ]+)"
	local label="undefined label: '?([^' ]+)" source=${1%%:*}

	if [[ $1 =~ $page ]]; then
		[[ -f ${BASH_REMATCH[2]}.rst || -f $(dirname "$source")/${BASH_REMATCH[2]}.rst ]]
	else
		[[ $1 =~ $label ]] && plain_git grep -qiF -- ".. _${BASH_REMATCH[1]}:"
	fi
}

# warnings COMMIT FILE...
warnings()
{
	local warning

	checkout check "$1" >/dev/null
	gather "${@:2}"
	{
		../tools/docs/get_abi.py --dir ABI validate &&
			srctree=$KERNEL sphinx-build -q -N -E -b dummy -c . -D root_doc=top \
				"$MANUAL" "$SCRATCH/out"
	} >"$SCRATCH/log" 2>&1 || die "Sphinx fails: $(cat "$SCRATCH/log")"
	{ grep -E 'WARNING|ERROR|CRITICAL' "$SCRATCH/log" || true; } | while read -r warning; do
		warning=${warning#"$MANUAL"/}
		is_left_out "$warning" || echo "$warning"
	done | sed -E 's/:[0-9]+//g' | sort
}

make_scratch
MANUAL=$SCRATCH/Documentation
export PYTHONDONTWRITEBYTECODE=1
KERNEL=$(checkout check "$1")
# One of the kernel's Sphinx extensions looks for this beside the manual.
ln -s "$KERNEL/MAINTAINERS" "$SCRATCH/"
cd "$KERNEL/Documentation" || exit
status=0
for commit; do
	mapfile -t files < <(plain_git diff --name-only --relative "$commit^" "$commit" -- '*.rst' ABI)
	((${#files[@]})) || continue
	say "docs: $(repo log -1 --format=%s "$commit")"
	warnings "$commit" "${files[@]}" >"$SCRATCH/after"
	[[ -s $SCRATCH/after ]] || continue
	warnings "$commit^" "${files[@]}" >"$SCRATCH/before"
	! comm -13 "$SCRATCH/before" "$SCRATCH/after" | grep . >&2 || status=1
done
exit "$status"

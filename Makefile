# SPDX-License-Identifier: GPL-2.0
#
# "make help" lists the targets. docs/workflow.md describes them and the variables.

CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cqm-series
CONFIG = x86
TREE = series

# The scripts take these from the environment, so neither make nor a shell expands them.
$(foreach name,KDIR KEYRING TARBALL TREE CONFIG FILTER PART FROM TO,\
	$(eval override export $(name) := $$(value $(name))))
override export CACHE := $(CACHE)

ifneq ($(TREE),series)
$(foreach goal,$(filter test test-full demo bench stress,$(MAKECMDGOALS)),\
	$(error "make $(goal)" takes no TREE: export your work, or see SERIES_TREE in docs/model.md))
endif

RUN := scripts/run.sh
PYTEST := $(RUN) python3 -m pytest

.NOTPARALLEL:
MAKEFLAGS += --no-builtin-rules --no-print-directory
.SILENT:
.PHONY: $(shell sed -n 's/^\([a-z0-9-]*\):.*/\1/p' Makefile)

kunit: ## (default) fetch Linux, apply the series and run its KUnit suites [CONFIG= FILTER=]
	scripts/setup.sh build qemu $(if $(filter powerpc%,$(CONFIG)),powerpc trixie)
	scripts/kunit.sh "$$TREE" "$$CONFIG" "$$FILTER"

test: setup lint ## the quick gate: linters, patch checks, KUnit and short runs on the models
	scripts/work.sh verify
	scripts/check.sh tip
	scripts/kunit.sh series x86
	scripts/kunit.sh series powerpc
	RDT_CONFIG=x86 $(PYTEST) -m 'not slow'

test-full: test check-patches check-configs coverage mutate ## that and every slow check
	scripts/kunit.sh series x86-debug
	scripts/kunit.sh series powerpc-be
	$(PYTEST) -m slow --ignore=tests/rdt
	RDT_CONFIG=x86-debug $(PYTEST) tests/rdt

demo: setup-model ## perf's figures beside the truth, on modelled hardware
	$(RUN) python3 -m rdt.demo

bench: setup-model ## count what monitoring costs, on modelled hardware
	$(RUN) python3 -m rdt.bench $(ARGS)

stress: export STRESS_SECONDS ?= 1200
stress: setup ## a long seeded run on each model [STRESS_SECONDS=]
	$(RUN) python3 -m rdt.stress --seconds "$$STRESS_SECONDS" $(ARGS)
	$(PYTEST) -s tests/gpci/test_stress.py

apply: setup-git ## commit the series to your own tree: KDIR= [EXTRA=1] [PART=]
	scripts/apply.sh

work: setup-git ## make or update the kernel branch in which to change the patches
	scripts/work.sh checkout

export: setup-git ## rewrite patches/, series and kernel-tree/ from that branch
	scripts/work.sh export

b4: setup-b4 ## make or update a "b4 prep" branch with cover letter and recipients [KDIR=] [PART=]
	scripts/b4.sh

signoff: setup-b4 ## the same, with your sign-off, and you for the placeholder author: KDIR= [PART=]
	SIGNOFF=1 scripts/b4.sh

trailers: setup-b4 ## copy what "b4 trailers" added to that branch into patches/: KDIR=
	scripts/trailers.sh

lint: ## shellcheck, flake8 and mypy on this repository's own code
	scripts/setup.sh lint
	scripts/lint.sh

check-patches: setup-full ## W=1, sparse, kernel-doc and Sphinx after each patch [FROM= TO=]
	scripts/check.sh patches "$$FROM" "$$TO"

check-configs: setup-full ## build with clang, for i386, without cgroups, resctrl or SMP
	scripts/check.sh configs $(ARGS)

coverage: setup-full ## line coverage of the new code
	scripts/coverage.sh "$$TREE" $(ARGS)

mutate: setup-build ## check that the suites catch mutants of the monr tree and rotation
	scripts/mutate.sh "$$TREE" $(ARGS)

dist: ## write dist/cqm-series.tar.gz from the last commit
	git --git-dir=.git rev-parse --quiet --verify HEAD >/dev/null 2>&1 || \
		{ echo 'error: "make dist" packs the last commit, and this is no git checkout' >&2; exit 1; }
	mkdir -p dist
	git archive --prefix=cqm-series/ --output=dist/cqm-series.tar.gz HEAD
	echo dist/cqm-series.tar.gz

help: ## this list
	awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' Makefile
	printf '\nTrees, builds and tools are kept in CACHE=%s\n' "$$CACHE"

setup: ## install what "make test" needs, and run nothing
	scripts/setup.sh

setup-git:
	scripts/setup.sh git

setup-build:
	scripts/setup.sh build

setup-b4:
	scripts/setup.sh b4

setup-model:
	scripts/setup.sh build model

setup-full: setup ## the same for "make test-full"
	scripts/setup.sh full

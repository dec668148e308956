/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An uncore box whose registers are plain memory.
 *
 * A fixture works on a copy of a box type and registers no PMU, so it does
 * not disturb a driver that runs on real hardware. PCI and MMIO boxes use the
 * type's own accessors. MSRs cannot be redirected: there, only the type's
 * event configuration and constraints are kept.
 */
#ifndef _INTEL_UNCORE_FIXTURE_H
#define _INTEL_UNCORE_FIXTURE_H

#include <kunit/test.h>

#include "../uncore.h"

#define UNCORE_FIXTURE_CPU	0
/* What the stand-in MSR accessors add to the control of a started event. */
#define UNCORE_FIXTURE_ENABLE	BIT(22)

enum uncore_fixture_bus {
	UNCORE_FIXTURE_MSR,
	UNCORE_FIXTURE_PCI,
	UNCORE_FIXTURE_MMIO,
};

struct uncore_fixture {
	struct kunit *test;
	enum uncore_fixture_bus bus;
	struct intel_uncore_type type;
	struct intel_uncore_ops ops;
	struct intel_uncore_pmu pmu;
	struct intel_uncore_box *box;
	struct perf_event_context ctx;
	struct pci_bus pci_bus;
	struct pci_dev pci_dev;
	void *regs;
	/* Register accesses so far. MMIO cannot be counted. */
	unsigned int accesses;
};

struct uncore_fixture *uncore_fixture_new(struct kunit *test, enum uncore_fixture_bus bus,
					  const struct intel_uncore_type *type, int pmu_idx);

u64 uncore_fixture_get(struct uncore_fixture *f, unsigned int reg);
void uncore_fixture_set(struct uncore_fixture *f, unsigned int reg, u64 value);

/* Returns what ->event_init() says as an ERR_PTR(). @leader may be NULL. */
struct perf_event *uncore_fixture_try_open(struct uncore_fixture *f, struct perf_event *leader,
					   const struct perf_event_attr *attr);
int uncore_fixture_open_error(struct uncore_fixture *f, struct perf_event *leader,
			      u64 config, u64 config1);
struct perf_event *uncore_fixture_open(struct uncore_fixture *f, u64 config, u64 config1);
/* Open an event and add it. */
struct perf_event *uncore_fixture_start(struct uncore_fixture *f, u64 config, u64 config1);

int uncore_fixture_add(struct perf_event *event);
void uncore_fixture_del(struct perf_event *event);
u64 uncore_fixture_read(struct perf_event *event);

/* config, config1 and config2 */
#define UNCORE_CONFIG_WORDS	3

/* A box type, and where its masks are known to be wider than its formats. */
struct uncore_format_param {
	const char *name;
	const struct intel_uncore_type *type;
	u64 unnamed[UNCORE_CONFIG_WORDS];	/* kept, but in no format */
};

#define UNCORE_FORMAT_PARAM(_type, ...)	{ #_type, &(_type), __VA_ARGS__ }

void uncore_fixture_check_formats(struct kunit *test, const struct uncore_format_param *param);

#endif /* _INTEL_UNCORE_FIXTURE_H */

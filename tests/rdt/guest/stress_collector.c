// SPDX-License-Identifier: GPL-2.0
/* A collector that opens, reads, resets and closes events of every kind, at random. */

#include "stress.h"

#define NR_SLOTS	12
#define CONFIG_PROCESS	0x100

struct slot {
	int leader, sibling;	/* 0 if there is none */
	struct perf_event_attr attr;
	uint64_t last_value;
};

static struct perf_event_attr random_attr(void)
{
	return (struct perf_event_attr){
		.type = shared->pmu_type,
		.config = QM_OCCUPANCY + pick(3),
		.config1 = pick(4) ? 0 : 1 << pick(NR_DOMAINS),
		.read_format = pick(12) ? WITH_TIMES : 0,
		.pinned = !pick(12),
		.disabled = !pick(4),
	};
}

static void note_refusal(long error)
{
	switch (-error) {
	case ENOSPC:
		tally(REFUSED_OPENS);
		break;
	case ENOMEM:
		tally(FAILED_ALLOCATIONS);
		break;
	case ENOENT:	/* the cgroup has gone */
	case ESRCH:	/* the task has */
	case ENODEV:	/* the CPU is offline */
	case EINVAL:	/* the mask names no domain of that package */
		break;
	default:
		wrong("an open failed with %s", strerrorname_np(-error));
	}
}

static void open_slot(struct slot *slot)
{
	enum { SYSTEM, TASK, FAMILY, PROCESS, NR_OTHER_KINDS };
	int kind = pick(2 * NR_OTHER_KINDS), cpu = pick(GUEST_CPUS);
	const char *target = kind == SYSTEM ? "-1" : random_cgroup("");
	struct perf_event_attr sibling;
	long fd;

	*slot = (struct slot){ .attr = random_attr() };
	if (kind == TASK || kind == FAMILY || kind == PROCESS) {
		target = random_victim();
		cpu = pick(4) ? ANY : cpu;
		slot->attr.inherit = kind == FAMILY;
		slot->attr.enable_on_exec = slot->attr.disabled;
		slot->attr.config |= kind == PROCESS ? CONFIG_PROCESS : 0;
	}
	fd = open_event(&slot->attr, target, cpu, -1);
	if (fd < 0) {
		note_refusal(fd);
		return;
	}
	tally(OPENS);
	slot->leader = fd;

	if (pick(5))
		return;
	sibling = slot->attr;
	sibling.pinned = false;
	sibling.config = (sibling.config & CONFIG_PROCESS) | (QM_OCCUPANCY + pick(3));
	fd = open_event(&sibling, target, cpu, slot->leader);
	if (fd < 0)
		note_refusal(fd);
	else
		slot->sibling = fd;
}

static void read_slot(struct slot *slot)
{
	bool gauge = (slot->attr.config & ~CONFIG_PROCESS) == QM_OCCUPANCY;
	struct reading now = {};

	if (read(slot->leader, &now, sizeof(now)) <= 0)
		return;
	tally(READS);
	if (now.running > now.enabled || (gauge && now.running && now.running != now.enabled))
		wrong("config %#llx ran for %lu of %lu", slot->attr.config, now.running,
		      now.enabled);
	if (!gauge && now.value < slot->last_value)
		wrong("config %#llx fell from %lu to %lu", slot->attr.config, slot->last_value,
		      now.value);
	slot->last_value = now.value;
}

static void close_slot(struct slot *slot)
{
	close(slot->leader);
	if (slot->sibling)
		close(slot->sibling);
	*slot = (struct slot){};
}

static void use_slot(struct slot *slot)
{
	enum { CLOSE, ENABLE, DISABLE, RESET, NR_CHANGES };

	switch (pick(2 * NR_CHANGES)) {
	case CLOSE:
		close_slot(slot);
		break;
	case ENABLE:
		ioctl(slot->leader, PERF_EVENT_IOC_ENABLE, pick(2));
		break;
	case DISABLE:
		ioctl(slot->leader, PERF_EVENT_IOC_DISABLE, pick(2));
		break;
	case RESET:
		ioctl(slot->leader, PERF_EVENT_IOC_RESET, pick(2));
		slot->last_value = 0;
		break;
	default:
		read_slot(slot);
	}
}

void run_collector(void)
{
	struct slot slots[NR_SLOTS] = {};

	for (; !stopping(); sleep_ms(pick(60))) {
		struct slot *slot = &slots[pick(NR_SLOTS)];
		bool failing = !pick(4);

		if (failing)
			fail_allocations(true);
		if (slot->leader)
			use_slot(slot);
		else
			open_slot(slot);
		if (failing)
			fail_allocations(false);
	}
}

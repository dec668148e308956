// SPDX-License-Identifier: GPL-2.0
/*
 * What resctrl tells us and asks of us, whether or not there is a core
 */

#include <linux/bitmap.h>
#include <linux/resctrl.h>

#include "machine.h"

/* The RMIDs of resctrl's groups, and others that may tag lines. */
static unsigned long *cqm_groups;
static unsigned long *cqm_dirty;

/* Those but 0 that have been in use since boot, and so may have a counter. */
static unsigned long *cqm_used;

/* No counter changes hands until all have been taken. */
void cqm_lessee_use(u32 rmid)
{
	struct resctrl_mon_limits limits = resctrl_arch_mon_limits();

	if (rmid != RESCTRL_RESERVED_RMID)
		__set_bit(rmid, cqm_used);
	cqm_core.config.silent = limits.silent &&
		bitmap_weight(cqm_used, resctrl_arch_system_num_rmid_idx()) >= limits.counters;
}

static void cqm_lessee_tell_core(u32 rmid)
{
	if (cqm_group_set(&cqm_core, rmid, test_bit(rmid, cqm_groups)))
		cqm_incomplete = true;
}

static void cqm_lessee_group(u32 rmid, bool exists)
{
	if (rmid == RESCTRL_RESERVED_RMID)
		return;

	guard(cqm)();
	__assign_bit(rmid, cqm_groups, exists);
	__set_bit(rmid, cqm_dirty);
	cqm_lessee_use(rmid);
	if (cqm_running)
		cqm_lessee_tell_core(rmid);
}

static void cqm_lessee_task_moved(struct task_struct *task)
{
	guard(cqm)();
	cqm_task_expect(task);
}

static void cqm_lessee_recall(bool all)
{
	guard(cqm)();
	if (cqm_running)
		cqm_recall(&cqm_core, all ? UINT_MAX : 1);
}

static u64 *cqm_lent(unsigned int domain, u32 group, enum cqm_event_id event)
{
	unsigned int index = group * cqm_nr_nodes + domain % cqm_nr_nodes;

	return &cqm_cache(domain / cqm_nr_nodes)->lent[index * CQM_NR_COUNTERS + event];
}

void cqm_lessee_lent(struct cqm_core *core, unsigned int domain, u32 group,
		     enum cqm_event_id event, u64 bytes)
{
	*cqm_lent(domain, group, event) += bytes;
}

static u64 cqm_lessee_collect(int domain_id, u32 group, enum resctrl_event_id evtid)
{
	enum cqm_event_id event = cqm_core_event(evtid);
	unsigned int domain = 0;
	u64 bytes = 0;

	guard(cqm)();

	while (cqm_domain_id(domain) != domain_id) {
		if (cqm_domain_id(domain++) < 0)
			return 0;
	}

	if (cqm_running && domain / cqm_nr_nodes < cqm_core.config.nr_pools)
		bytes = cqm_group_read(&cqm_core, domain, group);
	if (event != CQM_OCCUPANCY) {
		bytes = *cqm_lent(domain, group, event);
		*cqm_lent(domain, group, event) = 0;
	}
	return bytes;
}

static const struct resctrl_lessee cqm_lessee = {
	.name		= "perf (intel_cqm)",
	.group		= cqm_lessee_group,
	.task_moved	= cqm_lessee_task_moved,
	.recall		= cqm_lessee_recall,
	.collect	= cqm_lessee_collect,
};

int cqm_lessee_register(void)
{
	unsigned int nr = resctrl_arch_system_num_rmid_idx();

	cqm_groups = cqm_groups ?: bitmap_zalloc(nr, GFP_KERNEL);
	cqm_dirty = cqm_dirty ?: bitmap_zalloc(nr, GFP_KERNEL);
	cqm_used = cqm_used ?: bitmap_zalloc(nr, GFP_KERNEL);
	if (!cqm_groups || !cqm_dirty || !cqm_used)
		return -ENOMEM;

	return resctrl_lessee_register(&cqm_lessee);
}

/* A new core need not read the RMIDs that nobody has used. */
void cqm_lessee_start(void)
{
	u32 rmid;

	cqm_lessee_use(RESCTRL_RESERVED_RMID);
	for_each_set_bit(rmid, cqm_dirty, cqm_core.config.nr_rmids)
		cqm_lessee_tell_core(rmid);
}

/* Nor those that the last one found empty. Returns false if groups still need this one. */
bool cqm_lessee_stop(void)
{
	struct cqm_rmid *rmid;
	u64 lines = 0;

	bitmap_copy(cqm_dirty, cqm_groups, cqm_core.config.nr_rmids);
	for (unsigned int pool = 0; pool < cqm_core.config.nr_pools && cqm_cache(pool); pool++) {
		list_for_each_entry(rmid, &cqm_core.pools[pool].rmids, entry) {
			if (rmid->id != RESCTRL_RESERVED_RMID)
				__set_bit(rmid->id, cqm_dirty);
			if (!rmid->pool->online || rmid->group == rmid->id)
				continue;
			for (int n = 0; rmid->group != CQM_NO_GROUP && n < cqm_nr_nodes; n++)
				lines += rmid->nodes[n].occupancy;
		}
	}
	return lines <= cqm_core.config.threshold || cqm_incomplete;
}

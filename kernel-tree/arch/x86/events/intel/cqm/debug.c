// SPDX-License-Identifier: GPL-2.0
/*
 * Showing why a target is not counted: tracepoints, and the pools in debugfs
 */

#include <linux/debugfs.h>
#include <linux/pid.h>
#include <linux/seq_file.h>

#include "driver.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

static const char * const cqm_rmid_states[] = {
	[CQM_RMID_FOREIGN]	= "foreign",
	[CQM_RMID_FREE]		= "free",
	[CQM_RMID_HELD]		= "held",
	[CQM_RMID_LEAVING]	= "leaving",
	[CQM_RMID_DRAINING]	= "draining",
};

static const char * const cqm_monr_states[] = {
	[CQM_IDLE]	= "idle",
	[CQM_WAITING]	= "waiting",
	[CQM_WARMING]	= "warming",
	[CQM_ACTIVE]	= "active",
	[CQM_DRAINING]	= "draining",
};

/* A cell goes by the task that its newest target was opened on. Others have none. */
static pid_t cqm_monr_task(const struct cqm_monr *monr)
{
	struct cqm_family *family = NULL;
	struct cqm_link *link;

	cqm_for_each_target(link, monr)
		family = link->target->data;
	return family ? pid_nr(family->origin) : 0;
}

static u64 cqm_monr_cgroup(const struct cqm_monr *monr)
{
	return monr->id || !monr->parent ? monr->id : monr->parent->id;
}

void cqm_trace(struct cqm_core *core, enum cqm_change change, const struct cqm_rmid *rmid)
{
	const struct cqm_monr *monr = rmid->holder ?: rmid->owner;
	struct cqm_domain *domain = cqm_domain(rmid->domain);
	u64 cgroup = cqm_monr_cgroup(monr);
	pid_t task = cqm_monr_task(monr);

	if (!domain)
		return;

	switch (change) {
	case CQM_GRANT:
		trace_intel_cqm_grant(domain->id, rmid->id, cgroup, task, rmid->occupancy);
		break;
	case CQM_REVOKE:
		trace_intel_cqm_revoke(domain->id, rmid->id, cgroup, task, rmid->occupancy);
		break;
	case CQM_RECYCLE:
		trace_intel_cqm_recycle(domain->id, rmid->id, cgroup, task, rmid->occupancy);
		break;
	}
}

static void cqm_show_monr(struct seq_file *m, const char *label, const struct cqm_monr *monr)
{
	seq_printf(m, " %s=%llu:%d", label, cqm_monr_cgroup(monr), cqm_monr_task(monr));
}

static void cqm_show_rmid(struct seq_file *m, int domain_id, const struct cqm_rmid *rmid)
{
	const struct cqm_monr *holder = rmid->holder;

	seq_printf(m, "domain=%d rmid=%u state=%s", domain_id, rmid->id,
		   cqm_rmid_states[rmid->state]);
	if (rmid->unknown)
		seq_puts(m, " occupancy=unknown");
	else
		seq_printf(m, " occupancy=%llu", rmid->occupancy);

	cqm_show_monr(m, "owner", rmid->owner);
	if (holder) {
		cqm_show_monr(m, "holder", holder);
		seq_printf(m, " %s%s%s", cqm_monr_states[cqm_monr_state(holder, rmid->domain)],
			   holder->pinned ? " pinned" : "", holder->kept ? " parent" : "");
	}
	seq_putc(m, '\n');
}

static void cqm_show_waiting(struct seq_file *m, const struct cqm_monr *monr)
{
	for (unsigned int d = 0; d < cqm_core.config.nr_domains; d++) {
		if (!monr->slots[d].waiting)
			continue;

		seq_printf(m, "domain=%d", cqm_domain(d)->id);
		cqm_show_monr(m, "queued", monr);
		seq_printf(m, " %s\n", cqm_monr_states[cqm_monr_state(monr, d)]);
	}
}

static int cqm_pools_show(struct seq_file *m, void *unused)
{
	struct cqm_core *core = &cqm_core;
	struct cqm_target *target;
	struct cqm_link *link;
	u32 id;

	guard(mutex)(&cqm_mutex);

	if (!cqm_running) {
		seq_puts(m, "leased=0\n");
		return 0;
	}

	seq_printf(m, "leased=%u limit=%u pinned=%u parents=%u threshold=%llu forced=%llu\n",
		   core->nr_leased, core->config.limit, core->nr_pinned, core->nr_kept,
		   core->config.threshold, core->nr_forced);

	for (unsigned int d = 0; d < core->config.nr_domains && cqm_domain(d); d++) {
		for_each_set_bit(id, core->leased, core->config.nr_rmids)
			cqm_show_rmid(m, cqm_domain(d)->id, cqm_rmid(core, d, id));
	}

	list_for_each_entry(target, &core->tree.queue, queue) {
		cqm_for_each_monr(link, target)
			cqm_show_waiting(m, link->monr);
	}
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(cqm_pools);

void __init cqm_debug_init(void)
{
	debugfs_create_file("pools", 0400, debugfs_create_dir("intel_cqm", NULL), NULL,
			    &cqm_pools_fops);
}

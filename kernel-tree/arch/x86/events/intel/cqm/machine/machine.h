/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What ties the core to the CPUs, to cgroups and to resctrl. Each file calls
 * only those that are listed above it.
 */
#ifndef _INTEL_CQM_MACHINE_H
#define _INTEL_CQM_MACHINE_H

#include <linux/cleanup.h>
#include <linux/cpumask.h>
#include <linux/perf_event.h>
#include <linux/resctrl_types.h>
#include <linux/rtmutex.h>
#include <linux/sched/isolation.h>
#include <linux/tick.h>

#include "../core/core.h"

#define CQM_NO_POOL	UINT_MAX

/**
 * struct cqm_cache - an L3 cache that is or has been online
 * @first_id:	resctrl's number for its first domain; the others follow
 * @die:	the logical die that it is on
 * @lent:	traffic that resctrl has yet to collect, by group, node and event
 * @cpus:	its online CPUs
 */
struct cqm_cache {
	int			first_id;
	u32			die;
	u64			*lent;
	struct cpumask		cpus;
};

/**
 * struct perf_task_tag - what the switch path sees of a task in a task target
 * @monr:	its cell
 */
struct perf_task_tag {
	struct cqm_monr		*monr;
};

static inline enum resctrl_event_id cqm_resctrl_event(enum cqm_event_id event)
{
	switch (event) {
	case CQM_TOTAL:
		return QOS_L3_MBM_TOTAL_EVENT_ID;
	case CQM_LOCAL:
		return QOS_L3_MBM_LOCAL_EVENT_ID;
	default:
		return QOS_L3_OCCUP_EVENT_ID;
	}
}

static inline enum cqm_event_id cqm_core_event(enum resctrl_event_id event)
{
	switch (event) {
	case QOS_L3_MBM_TOTAL_EVENT_ID:
		return CQM_TOTAL;
	case QOS_L3_MBM_LOCAL_EVENT_ID:
		return CQM_LOCAL;
	default:
		return CQM_OCCUPANCY;
	}
}

static inline bool cqm_cpu_isolated(unsigned int cpu)
{
	guard(rcu)();
	return cpu_is_isolated(cpu) || tick_nohz_full_cpu(cpu);
}

/* worker.c */
extern struct rt_mutex cqm_mutex;
extern struct cqm_core cqm_core;
/* There is a core while an event is open or leases have left lines, and a moment longer. */
extern bool cqm_running;
/* Some RMID or cache is not followed, so no figure is complete until the core restarts. */
extern bool cqm_incomplete;
void cqm_lock(void);
void cqm_unlock(void);
DEFINE_LOCK_GUARD_0(cqm, cqm_lock(), cqm_unlock())
void cqm_worker_init(void (*idle)(void));
void cqm_worker_kick(void);

/* cgroup.c */
#ifdef CONFIG_CGROUP_PERF
struct cqm_monr *__cqm_cgroup_monr(struct perf_cgroup *cgrp);
struct cqm_monr *cqm_cgroup_get(struct perf_event *event);
bool cqm_cgroup_populated(struct cqm_monr *monr);
bool cqm_cgroup_revoked(struct cqm_monr *monr);
bool cqm_cgroup_alive(struct cqm_core *core, struct cqm_monr *monr);
void cqm_cgroup_forget(struct cqm_core *core, struct cqm_monr *monr);
void cqm_cgroup_tasks(struct cqm_monr *monr, void (*fn)(struct task_struct *task));
void cqm_cgroup_path(struct cqm_monr *monr, char *buf, size_t size);

/* The lowest monr that contains @task, apart from cells. Needs RCU. */
static inline struct cqm_monr *cqm_cgroup_monr(struct task_struct *task)
{
	struct perf_cgroup *cgrp = perf_cgroup_from_task(task, NULL);

	return READ_ONCE(cgrp->tag) ?: __cqm_cgroup_monr(cgrp);
}
#else
static inline struct cqm_monr *cqm_cgroup_monr(struct task_struct *task)
{
	return cqm_core.root;
}

static inline struct cqm_monr *cqm_cgroup_get(struct perf_event *event)
{
	return cqm_monr_get(cqm_core.root);
}

static inline bool cqm_cgroup_populated(struct cqm_monr *monr) { return true; }
static inline bool cqm_cgroup_revoked(struct cqm_monr *monr) { return false; }
static inline bool cqm_cgroup_alive(struct cqm_core *core, struct cqm_monr *monr) { return false; }
static inline void cqm_cgroup_forget(struct cqm_core *core, struct cqm_monr *monr) { }
static inline void cqm_cgroup_tasks(struct cqm_monr *monr,
				    void (*fn)(struct task_struct *task)) { }
static inline void cqm_cgroup_path(struct cqm_monr *monr, char *buf, size_t size)
{
	strscpy(buf, "/", size);
}
#endif /* CONFIG_CGROUP_PERF */

/* switch.c */
void cqm_switch_set_pool(unsigned int pool);
void cqm_switch_enable(void);
void cqm_switch_disable(void);
void cqm_switch_refresh(void);
void cqm_switch_mark(const struct cpumask *cpus);
void cqm_switch_sync(const struct cpumask *cpus);
void cqm_task_expect(struct task_struct *task);

/* cache.c */
extern unsigned int cqm_nr_nodes;
int cqm_caches_init(void);
void cqm_caches_describe(struct cqm_config *config);
void cqm_caches_start(void);
struct cqm_cache *cqm_cache(unsigned int pool);
int cqm_cpu_domain(unsigned int cpu);
int cqm_domain_id(unsigned int domain);
void cqm_cache_read(struct cqm_core *core, unsigned int pool, struct cqm_reading *readings,
		    unsigned int nr);

/* lessee.c */
void cqm_lessee_use(u32 rmid);
int cqm_lessee_register(void);
void cqm_lessee_start(void);
bool cqm_lessee_stop(void);
void cqm_lessee_lent(struct cqm_core *core, unsigned int domain, u32 group,
		     enum cqm_event_id event, u64 bytes);

/* debug.c */
void cqm_debug_init(void);
void cqm_trace(struct cqm_core *core, enum cqm_change change, struct cqm_rmid *rmid);

/* driver.c */
int cqm_driver_init(const struct perf_passive_ops *ops);
int cqm_driver_get(void);
void cqm_driver_put(void);
unsigned int cqm_driver_period_ms(void);
int cqm_driver_set_period_ms(unsigned int ms);
unsigned int cqm_driver_max_rmids(void);
int cqm_driver_set_max_rmids(unsigned int nr);

#endif /* _INTEL_CQM_MACHINE_H */

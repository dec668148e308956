// SPDX-License-Identifier: GPL-2.0
/*
 * intel_cqm: cache occupancy and memory bandwidth of cgroups and tasks
 *
 *   perf stat -a -e intel_cqm/llc_occupancy/,intel_cqm/total_bytes/ \
 *             --for-each-cgroup pod,pod/a,pod/b -I 1000
 *
 * Sampling, exclusion of privilege levels and reads from BPF are not supported.
 * Documentation/admin-guide/perf/intel-cqm.rst says what the figures mean, and
 * core/core.h how they are made. This file checks events.
 */

#define pr_fmt(fmt) "intel_cqm: " fmt

#include <linux/device/faux.h>
#include <linux/init.h>
#include <linux/moduleparam.h>
#include <linux/ratelimit.h>
#include <linux/resctrl.h>

#include "task.h"

#undef MODULE_PARAM_PREFIX
#define MODULE_PARAM_PREFIX "intel_cqm."

/*
 * Two users of the PMU that had this name until Linux 4.14 look for it under
 * /sys/devices. libvirt works if it finds it there. pqos would prefer it to
 * resctrl, and then add up a whole package's figure for each core.
 */
static bool legacy_sysfs;
module_param(legacy_sysfs, bool, 0444);

/* perf explains most errors by what they would mean for the CPU's own PMU. */
static int cqm_refuse(int err, const char *why)
{
	/* One line, although a tool tries each CPU and several fallbacks. */
	static struct ratelimit_state limit =
		RATELIMIT_STATE_INIT_FLAGS(limit, HZ, 1, RATELIMIT_MSG_ON_RELEASE);

	if (__ratelimit(&limit))
		pr_info("%s[%d]: %s\n", current->comm, task_tgid_nr(current), why);
	return err;
}

static bool cqm_domains_exist(u64 mask)
{
	int id;

	for (unsigned int d = 0; (id = cqm_domain_id(d)) >= 0; d++) {
		if (id < BITS_PER_TYPE(mask))
			mask &= ~BIT_ULL(id);
	}
	return !mask;
}

static int cqm_pmu_event_init(struct perf_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	unsigned int bound = cqm_attr_bound(attr);
	unsigned int id = cqm_attr_id(attr);
	int ret;

	if (attr->type != event->pmu->type)
		return -ENOENT;

	/* Even an event on one's own task takes RMIDs, and shows others' evictions. */
	ret = perf_allow_cpu();
	if (ret)
		return ret;

	if (is_sampling_event(event))
		return -EOPNOTSUPP;
	if (id < QOS_L3_OCCUP_EVENT_ID || id > QOS_L3_MBM_LOCAL_EVENT_ID || bound > CQM_MAX ||
	    (attr->config & ~CQM_CONFIG_MASK) || attr->config2 || attr->config3 || attr->config4)
		return -EINVAL;
	if (!resctrl_is_mon_event_enabled(id))
		return -EOPNOTSUPP;
	if (attr->remove_on_exec)
		return cqm_refuse(-EINVAL, "remove_on_exec is not supported");
	if (ATTR_CFG_GET_FLD(attr, process) && !event->hw.target)
		return cqm_refuse(-EINVAL, "process=1 needs a task");
	if (!cqm_domains_exist(ATTR_CFG_GET_FLD(attr, domain_mask)))
		return cqm_refuse(-EINVAL, "domain_mask names an L3 domain that does not exist");

	/* That is how pqos opens them: let it fail rather than be wrong. */
	if (legacy_sysfs && event->cpu >= 0 &&
	    !(attr->read_format & PERF_FORMAT_TOTAL_TIME_RUNNING))
		return cqm_refuse(-EINVAL, "with legacy_sysfs, events on CPUs must read times");
	return 0;
}

static void *cqm_event_cgroup(struct perf_event *event)
{
#ifdef CONFIG_CGROUP_PERF
	return event->cgrp;
#else
	return NULL;
#endif
}

static int cqm_check_open(struct perf_event *event)
{
	struct rdt_resource *l3 = resctrl_arch_get_resource(RDT_RESOURCE_L3);
	struct perf_event *leader = event->group_leader;

	/* perf core would refuse this only after it had moved an RMID. */
	if (leader != event && event->attr.pinned)
		return -EINVAL;

	/* A sibling that names no cgroup has its leader's. */
	if (leader->hw.target != event->hw.target ||
	    (cqm_event_cgroup(event) && cqm_event_cgroup(event) != cqm_event_cgroup(leader)) ||
	    leader->attr.inherit_thread != event->attr.inherit_thread ||
	    ATTR_CFG_GET_FLD(&leader->attr, process) != ATTR_CFG_GET_FLD(&event->attr, process))
		return cqm_refuse(-EINVAL, "a group must have one target");

	if (((event->hw.target || cqm_event_cgroup(leader)) && !resctrl_rmid_leasable()) ||
	    (resctrl_is_mbm_event(cqm_attr_id(&event->attr)) &&
	     resctrl_arch_mbm_cntr_assign_enabled(l3)))
		return cqm_refuse(-EBUSY, "not possible with resctrl's mbm_event or telemetry");
	return 0;
}

static void cqm_pmu_destroy(struct perf_event *event)
{
	cqm_event_close(event);
	cqm_driver_put();
}

static int cqm_pmu_open(struct perf_event *event)
{
	int ret = cqm_check_open(event) ?: cqm_driver_get();

	if (ret)
		return ret;

	ret = cqm_event_open(event);
	if (!ret) {
		event->destroy = cqm_pmu_destroy;
		return 0;
	}

	cqm_driver_put();
	if (ret == -ENOSPC)
		cqm_refuse(ret, "no RMID to pin, see max_rmids; or a task is in too many targets");
	return ret;
}

static void cqm_pmu_task_changed(struct task_struct *task, enum perf_task_change change)
{
	if (change == PERF_TASK_EXEC)
		cqm_events_exec();
	else
		cqm_task_changed(task, change);
}

static const struct perf_passive_ops cqm_passive_ops = {
	.open		= cqm_pmu_open,
	.enable		= cqm_event_enable,
	.disable	= cqm_event_disable,
	.reset		= cqm_event_reset,
	.read		= cqm_event_read,
	.cgroup_moved	= cqm_switch_refresh,
	.task_changed	= cqm_pmu_task_changed,
};

/* No scope and no cpumask: either would make "perf stat COMMAND" system-wide. */
static struct pmu cqm_pmu = {
	.task_ctx_nr	= perf_hw_context,
	.capabilities	= PERF_PMU_CAP_NO_EXCLUDE | PERF_PMU_CAP_NO_INTERRUPT,
	.attr_groups	= cqm_attr_groups,
	.event_init	= cqm_pmu_event_init,
	.passive	= &cqm_passive_ops,
};

static int __init cqm_pmu_init(void)
{
	struct faux_device *parent = NULL;
	int ret;

	ret = cqm_driver_init(&cqm_passive_ops);
	if (ret)
		return ret;

	ret = cqm_tags_init();
	if (ret)
		return ret;

	if (!legacy_sysfs) {
		parent = faux_device_create("intel_cqm", NULL, NULL);
		if (!parent)
			return -ENOMEM;
		cqm_pmu.parent = &parent->dev;
	}

	ret = perf_pmu_register(&cqm_pmu, "intel_cqm", -1);
	if (ret)
		faux_device_destroy(parent);
	return ret;
}

/* resctrl starts at late_initcall. */
late_initcall_sync(cqm_pmu_init);

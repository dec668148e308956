// SPDX-License-Identifier: GPL-2.0
/*
 * Starting and stopping the core, and its settings
 *
 * With no event open there is no code of ours in the switch path. The core stays
 * while resctrl's groups have lines on RMIDs that are leased, or that were.
 */

#include <linux/ktime.h>
#include <linux/resctrl.h>
#include <linux/slab.h>

#include "machine.h"

/* Not a whole second, so that turns do not keep step with loads or collectors. */
#define CQM_DEFAULT_PERIOD_MS	1200
#define CQM_MIN_PERIOD_MS	10
#define CQM_MAX_PERIOD_MS	(3600 * MSEC_PER_SEC)
#define CQM_HALF_OF_RMIDS	UINT_MAX

/* Held to start and to stop, which need locks that cqm_mutex nests inside. */
static DEFINE_MUTEX(cqm_setup_mutex);
static const struct perf_passive_ops *cqm_passive_ops;
static bool cqm_hooked;

static unsigned int cqm_users;
static unsigned int cqm_period_ms = CQM_DEFAULT_PERIOD_MS;
static unsigned int cqm_max_rmids = CQM_HALF_OF_RMIDS;

static void *cqm_op_alloc(struct cqm_core *core, size_t size)
{
	return kvzalloc(size, GFP_KERNEL);
}

static u64 cqm_op_clock(struct cqm_core *core)
{
	return ktime_get_ns();
}

static u64 cqm_op_to_bytes(struct cqm_core *core, u32 rmid, enum cqm_event_id event, u64 units)
{
	return resctrl_arch_mon_bytes(rmid, cqm_resctrl_event(event), units);
}

static void cqm_op_mark(struct cqm_core *core, unsigned int pool)
{
	cqm_switch_mark(&cqm_cache(pool)->cpus);
}

static void cqm_op_sync(struct cqm_core *core, unsigned int pool)
{
	if (core->pools[pool].online)
		cqm_switch_sync(&cqm_cache(pool)->cpus);
}

static unsigned int cqm_op_spare(struct cqm_core *core)
{
	return resctrl_rmids_spare();
}

static int cqm_op_lease(struct cqm_core *core)
{
	int rmid = resctrl_rmid_lease();

	if (rmid >= 0)
		cqm_lessee_use(rmid);
	return rmid;
}

static void cqm_op_release(struct cqm_core *core, u32 rmid, u64 occupancy)
{
	resctrl_rmid_release(rmid, occupancy);
}

static const struct cqm_ops cqm_ops = {
	.alloc		= cqm_op_alloc,
	.clock		= cqm_op_clock,
	.read		= cqm_cache_read,
	.to_bytes	= cqm_op_to_bytes,
	.mark		= cqm_op_mark,
	.sync		= cqm_op_sync,
	.spare		= cqm_op_spare,
	.lease		= cqm_op_lease,
	.release	= cqm_op_release,
	.lent		= cqm_lessee_lent,
	.alive		= cqm_cgroup_alive,
	.forget		= cqm_cgroup_forget,
	.notify		= cqm_trace,
};

/* There can be fewer RMIDs than at boot, once resctrl has found telemetry. */
static unsigned int cqm_limit(void)
{
	if (cqm_max_rmids == CQM_HALF_OF_RMIDS)
		return resctrl_arch_system_num_rmid_idx() / 2;
	return cqm_max_rmids;
}

static int cqm_start(void)
{
	struct cqm_config config = {};
	int ret;

	ret = cqm_lessee_register();
	if (ret)
		return ret;

	guard(cqm)();
	cqm_caches_describe(&config);
	config.nr_rmids = resctrl_arch_system_num_rmid_idx();
	config.threshold = resctrl_rmid_realloc_threshold;
	config.limit = cqm_limit();
	config.period = (u64)cqm_period_ms * NSEC_PER_MSEC;
	ret = cqm_core_init(&cqm_core, &cqm_ops, &config);
	if (ret)
		return ret;

	cqm_core.unhooked = true;
	cqm_running = true;
	cqm_incomplete = false;
	cqm_lessee_start();
	cqm_caches_start();
	return 0;
}

static void cqm_stop_if_unused(void)
{
	if (READ_ONCE(cqm_users))
		return;

	guard(mutex)(&cqm_setup_mutex);
	if (READ_ONCE(cqm_users) || !cqm_running)
		return;

	if (cqm_hooked) {
		perf_tags_disable();
		cqm_switch_disable();
		cqm_hooked = false;
	}

	guard(cqm)();
	if (cqm_incomplete)
		cqm_recall(&cqm_core, UINT_MAX);
	if (cqm_core.nr_leased || !cqm_lessee_stop())
		return;

	cqm_core_exit(&cqm_core);
	cqm_running = false;
}

/* Make sure that there is a core, and that CPUs choose from it, until cqm_driver_put(). */
int cqm_driver_get(void)
{
	guard(mutex)(&cqm_setup_mutex);

	if (!cqm_running) {
		int ret = cqm_start();

		if (ret)
			return ret;
	}

	if (!cqm_hooked) {
		cqm_switch_enable();
		perf_tags_enable(cqm_passive_ops);
		cqm_hooked = true;
	}

	guard(cqm)();
	WRITE_ONCE(cqm_users, cqm_users + 1);
	return 0;
}

/* Stopping flips static keys, which is too much for some callers. Leave it to the worker. */
void cqm_driver_put(void)
{
	guard(cqm)();

	/* Every CPU must be off the leases before the worker can see this. */
	if (cqm_users == 1) {
		cqm_tick(&cqm_core);
		cqm_worker_kick();
	}
	WRITE_ONCE(cqm_users, cqm_users - 1);
}

unsigned int cqm_driver_period_ms(void)
{
	guard(cqm)();
	return cqm_period_ms;
}

int cqm_driver_set_period_ms(unsigned int ms)
{
	if (ms < CQM_MIN_PERIOD_MS || ms > CQM_MAX_PERIOD_MS)
		return -EINVAL;

	guard(cqm)();
	cqm_period_ms = ms;
	if (cqm_running)
		cqm_set_period(&cqm_core, (u64)ms * NSEC_PER_MSEC);
	return 0;
}

unsigned int cqm_driver_max_rmids(void)
{
	guard(cqm)();
	return cqm_limit();
}

int cqm_driver_set_max_rmids(unsigned int nr)
{
	int ret = 0;

	if (nr >= resctrl_arch_system_num_rmid_idx())
		return -EINVAL;

	guard(cqm)();
	if (cqm_running)
		ret = cqm_set_limit(&cqm_core, nr);
	if (!ret)
		cqm_max_rmids = nr;
	return ret;
}

int __init cqm_driver_init(const struct perf_passive_ops *ops)
{
	int ret;

	/* Only its occupancy shows that an idle RMID will have no more write-backs. */
	if (!resctrl_arch_get_resource(RDT_RESOURCE_L3)->mon_capable ||
	    !resctrl_is_mon_event_enabled(QOS_L3_OCCUP_EVENT_ID))
		return -ENODEV;

	cqm_passive_ops = ops;
	cqm_worker_init(cqm_stop_if_unused);
	ret = cqm_caches_init();
	if (!ret)
		cqm_debug_init();
	return ret;
}

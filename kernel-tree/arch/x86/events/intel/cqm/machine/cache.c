// SPDX-License-Identifier: GPL-2.0
/*
 * The L3 caches: which CPUs they have, and reading their counters
 */

#include <linux/cacheinfo.h>
#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/resctrl.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/suspend.h>

#include "machine.h"

/* resctrl's domain for a CPU while it is online, and ours once it has been. */
static DEFINE_PER_CPU(struct rdt_l3_mon_domain *, cqm_resctrl_domain);
static DEFINE_PER_CPU(int, cqm_domain) = -ENODEV;

/* By the core's index for their pools. Each has a CPU. */
static struct cqm_cache **cqm_caches;
static unsigned int cqm_nr_caches;
unsigned int cqm_nr_nodes;

static struct cpumask cqm_cpus_seen;

/* The largest. On AMD, the size that resctrl has is that of the L2. */
static unsigned int cqm_cache_size;

static bool cqm_suspending;

struct cqm_cache *cqm_cache(unsigned int pool)
{
	/* Pairs with cqm_cache_get(), for those who check an event. */
	return pool < smp_load_acquire(&cqm_nr_caches) ? cqm_caches[pool] : NULL;
}

/* The core's index for a CPU's domain, or -ENODEV. */
int cqm_cpu_domain(unsigned int cpu)
{
	return per_cpu(cqm_domain, cpu);
}

/* resctrl's number for one of the core's domains, or -ENODEV. */
int cqm_domain_id(unsigned int domain)
{
	struct cqm_cache *cache = cqm_cache(domain / cqm_nr_nodes);

	return cache ? cache->first_id + domain % cqm_nr_nodes : -ENODEV;
}

struct cqm_read_request {
	struct cqm_reading	*readings;
	unsigned int		nr;
};

static enum cqm_status cqm_read_event(struct cqm_reading *reading, enum cqm_event_id event)
{
	bool restarted;

	switch (resctrl_arch_rmid_read_raw(this_cpu_read(cqm_resctrl_domain), reading->node,
					   reading->rmid, cqm_resctrl_event(event),
					   &reading->raw[event], &restarted)) {
	case 0:
		return restarted ? CQM_RESTARTED : CQM_OK;
	case -EINVAL:
		return CQM_UNAVAILABLE;
	default:
		return CQM_ERROR;
	}
}

/* On AMD, resctrl's users can choose for each cache what the total counts. */
static bool cqm_total_is_partial(void)
{
	struct resctrl_mon_config_info info = { .evtid = QOS_L3_MBM_TOTAL_EVENT_ID };

	if (!cpu_feature_enabled(X86_FEATURE_BMEC))
		return false;

	resctrl_arch_mon_event_config_read(&info);
	return resctrl_arch_get_resource(RDT_RESOURCE_L3)->mon.mbm_cfg_mask & ~info.mon_config &
	       (READS_TO_LOCAL_MEM | READS_TO_REMOTE_MEM | READS_TO_LOCAL_S_MEM |
		READS_TO_REMOTE_S_MEM);
}

static void cqm_read_here(void *info)
{
	struct cqm_read_request *request = info;
	struct cqm_reading *reading = request->readings;
	bool partial = cqm_total_is_partial();

	for (; reading < request->readings + request->nr; reading++) {
		reading->partial = partial;
		for (int event = 0; event < CQM_NR_EVENTS; event++) {
			if (test_bit(event, &cqm_core.config.events))
				reading->status[event] = cqm_read_event(reading, event);
		}
	}
}

/* Prefer this CPU, which needs no interrupt, and then one that is not isolated. */
static unsigned int cqm_reader_cpu(const struct cpumask *cpus)
{
	unsigned int cpu = raw_smp_processor_id();

	if (cpumask_test_cpu(cpu, cpus))
		return cpu;

	for_each_cpu(cpu, cpus) {
		if (!cqm_cpu_isolated(cpu))
			return cpu;
	}
	return cpumask_first(cpus);
}

void cqm_cache_read(struct cqm_core *core, unsigned int pool, struct cqm_reading *readings,
		    unsigned int nr)
{
	/* Where a new counter takes two reads, keep to the same time with interrupts off. */
	unsigned int step = core->config.nr_counters ? CQM_BATCH / 2 : CQM_BATCH;

	/* Which keeps the CPU online, see cqm_cpu_offline(). */
	lockdep_assert_held(&cqm_mutex);

	for (unsigned int i = 0; i < nr; i += step) {
		struct cqm_read_request request = { &readings[i], min(step, nr - i) };

		smp_call_function_single(cqm_reader_cpu(&cqm_cache(pool)->cpus), cqm_read_here,
					 &request, true);
	}
}

void cqm_caches_describe(struct cqm_config *config)
{
	struct resctrl_mon_limits limits = resctrl_arch_mon_limits();
	unsigned int seen = cpumask_weight(&cqm_cpus_seen);

	/* Allow for CPUs that have never been online, in caches of the usual size. */
	config->nr_pools = cqm_nr_caches +
			   DIV_ROUND_UP((num_possible_cpus() - seen) * cqm_nr_caches, seen);
	config->nr_nodes = limits.nodes;
	config->nr_counters = limits.counters;
	config->width = limits.width;
	config->domain_size = cqm_cache_size / limits.nodes;
	for (int event = 0; event < CQM_NR_EVENTS; event++) {
		if (resctrl_is_mon_event_enabled(cqm_resctrl_event(event)))
			config->events |= BIT(event);
	}
}

/* Introduce the caches to a new core. */
void cqm_caches_start(void)
{
	if (cqm_suspending)
		cqm_set_blind(&cqm_core, true);

	for (unsigned int pool = 0; pool < cqm_nr_caches; pool++) {
		if (!cpumask_empty(&cqm_cache(pool)->cpus))
			cqm_pool_set_online(&cqm_core, pool, true);
	}
}

static struct rdt_l3_mon_domain *cqm_find_resctrl_domain(unsigned int cpu)
{
	struct rdt_resource *l3 = resctrl_arch_get_resource(RDT_RESOURCE_L3);
	struct rdt_l3_mon_domain *d;

	list_for_each_entry_rcu(d, &l3->mon_domains, hdr.list, lockdep_is_cpus_held()) {
		if (cpumask_test_cpu(cpu, &d->hdr.cpu_mask))
			return d;
	}
	return NULL;
}

/* Returns the pool of the cache whose first domain is @id, or a negative error. */
static int cqm_cache_get(int id, unsigned int cpu)
{
	struct cqm_cache *cache;
	unsigned int pool;

	for (pool = 0; pool < cqm_nr_caches; pool++) {
		if (cqm_caches[pool]->first_id == id)
			return pool;
	}

	cache = kzalloc_obj(*cache);
	if (!cache)
		return -ENOMEM;

	cache->first_id = id;
	cache->die = topology_logical_die_id(cpu);
	cache->lent = kvcalloc(resctrl_arch_system_num_rmid_idx() * cqm_nr_nodes,
			       CQM_NR_COUNTERS * sizeof(u64), GFP_KERNEL);
	if (!cache->lent || pool == nr_cpu_ids) {
		kvfree(cache->lent);
		kfree(cache);
		return -ENOMEM;
	}

	cqm_caches[pool] = cache;
	/* Pairs with cqm_cache(). */
	smp_store_release(&cqm_nr_caches, pool + 1);
	return pool;
}

static int cqm_cpu_online(unsigned int cpu)
{
	struct rdt_l3_mon_domain *d = cqm_find_resctrl_domain(cpu);
	struct cacheinfo *info = get_cpu_cacheinfo_level(cpu, 3);
	struct cpumask *cpus;
	int pool;

	/* What resctrl cannot monitor is no reason to keep the CPU offline. */
	if (!d || !info)
		return 0;

	guard(cqm)();

	pool = cqm_cache_get(rounddown(d->hdr.id, cqm_nr_nodes), cpu);
	if (pool < 0)
		return pool;

	cqm_cache_size = max(cqm_cache_size, info->size);
	this_cpu_write(cqm_resctrl_domain, d);
	this_cpu_write(cqm_domain, pool * cqm_nr_nodes + d->hdr.id % cqm_nr_nodes);
	cpus = &cqm_cache(pool)->cpus;
	cpumask_set_cpu(cpu, &cqm_cpus_seen);
	cpumask_set_cpu(cpu, cpus);

	if (cqm_running && pool >= cqm_core.config.nr_pools) {
		pr_warn_once("intel_cqm: unforeseen L3 cache, close all events to count again\n");
		cqm_incomplete = true;
	} else if (cqm_running && cpumask_weight(cpus) == 1) {
		cqm_pool_set_online(&cqm_core, pool, true);
	}
	cqm_switch_set_pool(pool);
	return 0;
}

/* Only kernel threads that are bound to the CPU still run on it. */
static int cqm_cpu_offline(unsigned int cpu)
{
	unsigned int pool = this_cpu_read(cqm_domain) / cqm_nr_nodes;
	struct cpumask *cpus;

	if (!this_cpu_read(cqm_resctrl_domain))
		return 0;

	guard(cqm)();

	cqm_switch_set_pool(CQM_NO_POOL);
	cpus = &cqm_cache(pool)->cpus;
	if (cqm_running && pool < cqm_core.config.nr_pools && cpumask_weight(cpus) == 1)
		cqm_pool_set_online(&cqm_core, pool, false);
	cpumask_clear_cpu(cpu, cpus);
	this_cpu_write(cqm_resctrl_domain, NULL);
	return 0;
}

/* Make a gap of the time in which counters may have been reset. */
static int cqm_pm_notify(struct notifier_block *nb, unsigned long action, void *unused)
{
	guard(cqm)();

	cqm_suspending = action != PM_POST_SUSPEND && action != PM_POST_HIBERNATION &&
			 action != PM_POST_RESTORE;
	if (cqm_running)
		cqm_set_blind(&cqm_core, cqm_suspending);
	return NOTIFY_OK;
}

static struct notifier_block cqm_pm_notifier = {
	.notifier_call = cqm_pm_notify,
};

/* Our state is above all dynamic ones, so that our callbacks run inside of resctrl's. */
int __init cqm_caches_init(void)
{
	int ret;

	cqm_nr_nodes = resctrl_arch_mon_limits().nodes;
	if (WARN_ON_ONCE(cqm_nr_nodes > CQM_MAX_NODES))
		return -ENODEV;

	cqm_caches = kcalloc(nr_cpu_ids, sizeof(*cqm_caches), GFP_KERNEL);
	if (!cqm_caches)
		return -ENOMEM;

	ret = cpuhp_setup_state(CPUHP_AP_PERF_X86_CQM_ONLINE, "perf/x86/cqm:online",
				cqm_cpu_online, cqm_cpu_offline);
	if (ret)
		return ret;
	if (!cqm_nr_caches) {
		cpuhp_remove_state(CPUHP_AP_PERF_X86_CQM_ONLINE);
		return -ENODEV;
	}

	return register_pm_notifier(&cqm_pm_notifier);
}

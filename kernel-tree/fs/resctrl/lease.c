// SPDX-License-Identifier: GPL-2.0-only
/*
 * Leasing RMIDs to another part of the kernel
 *
 * The lessee takes RMIDs from the free list and gives them back through limbo,
 * like a monitor group, and resctrl need not be mounted. It uses them to tell
 * tasks of the default group apart, so whatever they count is added to that
 * group's figures.
 *
 * The lessee finds that it needs an RMID on fork and on a cgroup move, where
 * it cannot wait for rdtgroup_mutex: pseudo-locking holds that while it waits
 * for a new thread. So the free list has a spinlock of its own, and returned
 * RMIDs are put in limbo later.
 */

#include <linux/bitmap.h>
#include <linux/cacheinfo.h>
#include <linux/cpu.h>
#include <linux/resctrl.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "internal.h"

/* How long RMIDs that were recalled are kept for the next attempt at mkdir. */
#define RMID_LEASE_HOLDOFF	(5 * HZ)

/* Leases stop short of this part of the RMIDs while earlier ones are in limbo. */
#define RMID_LEASE_RESERVE	8

/* Set once, under rdtgroup_mutex. */
static const struct resctrl_lessee *rmid_lessee;

/*
 * RMIDs that may tag cache lines of the default group: those that are leased,
 * and those that were and have not gone to a group since.
 */
static unsigned long *rmid_was_leased;

/* RMIDs whose lease has ended: those on their way to limbo, and all until they are free. */
static unsigned long *rmid_released;
static unsigned long *rmid_in_limbo;

static atomic_t rmid_nr_leased;

/* No lease starts before this time. */
static u64 rmid_lease_resumes;

static DEFINE_SPINLOCK(rmid_free_lock);

void rmid_free_list_lock(void)
{
	spin_lock(&rmid_free_lock);
}

void rmid_free_list_unlock(void)
{
	spin_unlock(&rmid_free_lock);
}

static int rmid_lease_setup(const struct resctrl_lessee *lessee)
{
	u32 nr_rmids = resctrl_arch_system_num_rmid_idx();
	int ret;

	if (rmid_lessee)
		return rmid_lessee == lessee ? 0 : -EBUSY;

	ret = setup_rmid_lru_list();
	if (ret)
		return ret;

	rmid_was_leased = bitmap_zalloc(nr_rmids, GFP_KERNEL);
	rmid_released = bitmap_zalloc(nr_rmids, GFP_KERNEL);
	rmid_in_limbo = bitmap_zalloc(nr_rmids, GFP_KERNEL);
	if (!rmid_was_leased || !rmid_released || !rmid_in_limbo) {
		bitmap_free(rmid_was_leased);
		bitmap_free(rmid_released);
		bitmap_free(rmid_in_limbo);
		return -ENOMEM;
	}

	rmid_lessee = lessee;
	return 0;
}

/**
 * resctrl_lessee_register() - Prepare to lease RMIDs.
 * @lessee:	The one lessee, which may register any number of times.
 *
 * This fixes the number of RMIDs just as the first mount does, so it should be
 * put off until a user asks for monitoring.
 *
 * Return: 0 on success, or a negative error.
 */
int resctrl_lessee_register(const struct resctrl_lessee *lessee)
{
	resctrl_pre_mount_once();

	guard(cpus_read_lock)();
	guard(mutex)(&rdtgroup_mutex);
	return rmid_lease_setup(lessee);
}

/**
 * resctrl_rmid_leasable() - Check that a lease would leave resctrl's figures right.
 *
 * What telemetry and assigned counters miss cannot be added back.
 *
 * Return: true if neither is in use.
 */
bool resctrl_rmid_leasable(void)
{
	if (READ_ONCE(resctrl_mounted) &&
	    resctrl_arch_get_resource(RDT_RESOURCE_PERF_PKG)->mon_capable)
		return false;

	return !resctrl_arch_mbm_cntr_assign_enabled(resctrl_arch_get_resource(RDT_RESOURCE_L3));
}

/**
 * resctrl_rmid_lease() - Take a free RMID.
 *
 * Context: Task context, after resctrl_lessee_register(). Does not sleep.
 * Return: The RMID, or -EBUSY if there is none to be had at present.
 */
int resctrl_rmid_lease(void)
{
	u32 nr_rmids = resctrl_arch_system_num_rmid_idx();
	unsigned int leave = 0;
	int rmid;

	if (!resctrl_rmid_leasable() ||
	    time_before64(get_jiffies_64(), READ_ONCE(rmid_lease_resumes)))
		return -EBUSY;

	/* A recall cannot empty limbo, which a run of short leases could fill. */
	if (!bitmap_empty(rmid_in_limbo, nr_rmids))
		leave = DIV_ROUND_UP(nr_rmids, RMID_LEASE_RESERVE);

	rmid = take_free_rmid(RESCTRL_RESERVED_CLOSID, leave);
	if (rmid < 0)
		return -EBUSY;

	set_bit(rmid, rmid_was_leased);
	atomic_inc(&rmid_nr_leased);
	return rmid;
}

static void rmid_free_released(void)
{
	for (u32 rmid = 0; rmid < resctrl_arch_system_num_rmid_idx(); rmid++) {
		if (test_and_clear_bit(rmid, rmid_released))
			free_rmid(RESCTRL_RESERVED_CLOSID, rmid);
	}
}

static void rmid_release_workfn(struct work_struct *work)
{
	guard(cpus_read_lock)();
	guard(mutex)(&rdtgroup_mutex);
	rmid_free_released();
}

static DECLARE_WORK(rmid_release_work, rmid_release_workfn);

/**
 * resctrl_rmid_release() - End a lease.
 * @rmid:	An RMID that no CPU carries any more.
 *
 * Context: Any.
 */
void resctrl_rmid_release(u32 rmid)
{
	set_bit(rmid, rmid_in_limbo);
	/* Pairs with the test_and_clear_bit() in rmid_free_released(). */
	smp_mb__after_atomic();
	set_bit(rmid, rmid_released);
	atomic_dec(&rmid_nr_leased);
	queue_work(system_dfl_wq, &rmid_release_work);
}

static void __rmid_lease_recall(void)
{
	WRITE_ONCE(rmid_lease_resumes, get_jiffies_64() + RMID_LEASE_HOLDOFF);
	rmid_lessee->recall();
	rmid_free_released();
}

/* The free list is empty. Returns false if leases have nothing to do with that. */
bool rmid_lease_recall(void)
{
	lockdep_assert_held(&rdtgroup_mutex);

	if (!rmid_lessee || bitmap_empty(rmid_was_leased, resctrl_arch_system_num_rmid_idx()))
		return false;

	__rmid_lease_recall();
	return true;
}

void rmid_lease_blame(void)
{
	rdt_last_cmd_printf("Recalled RMIDs from %s, which still has %d\n",
			    rmid_lessee->name, atomic_read(&rmid_nr_leased));
}

/* Returns false if the lessee cannot do without all its RMIDs. */
bool rmid_lease_end_all(void)
{
	lockdep_assert_held(&rdtgroup_mutex);

	if (!rmid_lessee)
		return true;

	__rmid_lease_recall();
	if (!atomic_read(&rmid_nr_leased))
		return true;

	rmid_lease_blame();
	return false;
}

void rmid_lease_out_of_limbo(u32 rmid)
{
	if (rmid_lessee)
		clear_bit(rmid, rmid_in_limbo);
}

/* @rmid is going to a group. */
void rmid_lease_forget(u32 rmid)
{
	if (rmid_lessee)
		clear_bit(rmid, rmid_was_leased);
}

static bool rmid_read_wants_leases(struct rmid_read *rr)
{
	return rmid_lessee && rr->rgrp == &rdtgroup_default &&
	       rr->r->rid == RDT_RESOURCE_L3 && !rr->is_mbm_cntr;
}

static bool rmid_read_covers(struct rmid_read *rr, struct rdt_l3_mon_domain *d)
{
	return rr->hdr ? rr->hdr == &d->hdr : rr->ci->id == d->ci_id;
}

/* Runs on a CPU that shares the cache, on behalf of one that holds the locks. */
void rmid_lease_add_occupancy(struct rmid_read *rr)
{
	struct rdt_l3_mon_domain *d;
	u32 rmid;
	u64 val;

	if (!rmid_read_wants_leases(rr) || rr->evt->evtid != QOS_L3_OCCUP_EVENT_ID)
		return;

	list_for_each_entry(d, &rr->r->mon_domains, hdr.list) {
		if (!rmid_read_covers(rr, d))
			continue;

		for_each_set_bit(rmid, rmid_was_leased, resctrl_arch_system_num_rmid_idx()) {
			if (!resctrl_arch_rmid_read(rr->r, &d->hdr, RESCTRL_RESERVED_CLOSID, rmid,
						    QOS_L3_OCCUP_EVENT_ID, rr->evt->arch_priv,
						    &val, rr->arch_mon_ctx))
				rr->val += val;
		}
	}
}

static void rmid_lease_collect(struct rmid_read *rr, struct rdt_l3_mon_domain *d)
{
	u64 *bytes = &d->leased_bytes[MBM_STATE_IDX(rr->evt->evtid)];

	*bytes += rmid_lessee->collect(d->hdr.id, rr->evt->evtid);
	if (rr->first)
		*bytes = 0;
	rr->val += *bytes;
}

/* The lessee follows the counters' wraps anyway, so ask it. */
void rmid_lease_add_bandwidth(struct rmid_read *rr)
{
	struct rdt_l3_mon_domain *d;

	lockdep_assert_held(&rdtgroup_mutex);

	if (!rmid_read_wants_leases(rr) || !resctrl_is_mbm_event(rr->evt->evtid))
		return;

	/* The overflow handler, which cannot walk the list, always names a domain. */
	if (rr->hdr) {
		rmid_lease_collect(rr, container_of(rr->hdr, struct rdt_l3_mon_domain, hdr));
		return;
	}

	list_for_each_entry(d, &rr->r->mon_domains, hdr.list) {
		if (rmid_read_covers(rr, d))
			rmid_lease_collect(rr, d);
	}
}

/* The groups' bandwidth in @d starts again from zero. */
void rmid_lease_reset_bandwidth(struct rdt_l3_mon_domain *d)
{
	enum resctrl_event_id evtid;

	if (!rmid_lessee)
		return;

	for_each_mbm_event_id(evtid) {
		rmid_lessee->collect(d->hdr.id, evtid);
		d->leased_bytes[MBM_STATE_IDX(evtid)] = 0;
	}
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Leasing RMIDs to another part of the kernel
 *
 * The lessee takes RMIDs from the free list, whether or not resctrl is mounted.
 * It puts them on tasks in the place of a group's own RMID, so whatever they
 * count is added to that group's figures.
 *
 * The lessee cannot wait for rdtgroup_mutex: pseudo-locking holds that while it
 * waits for a new thread, which creates a perf event. So the free list has a
 * spinlock of its own, and dirty RMIDs are put in limbo later.
 */

#include <linux/bitmap.h>
#include <linux/cacheinfo.h>
#include <linux/cpu.h>
#include <linux/resctrl.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "internal.h"

/* Set once, under rdtgroup_mutex. */
static const struct resctrl_lessee *rmid_lessee;

/* RMIDs whose lease has ended, on their way to limbo. */
static unsigned long *rmid_released;

static atomic_t rmid_nr_leased;
static bool rmid_ever_leased;

/* A mount or a change of mode that rules out leases is under way. */
static bool rmid_lease_blocked;

static DEFINE_SPINLOCK(rmid_free_lock);

void rmid_free_list_lock(void)
{
	spin_lock(&rmid_free_lock);
}

void rmid_free_list_unlock(void)
{
	spin_unlock(&rmid_free_lock);
}

/* Tell the lessee what it has missed: the groups that exist, and those that did. */
static void rmid_lease_replay(void)
{
	struct rdtgroup *parent, *child;

	for (u32 rmid = 0; rmid < resctrl_arch_system_num_rmid_idx(); rmid++) {
		if (rmid_was_used(rmid))
			rmid_lessee->group(rmid, false);
	}

	list_for_each_entry(parent, &rdt_all_groups, rdtgroup_list) {
		/* These have given up their RMID. */
		if (parent->mode == RDT_MODE_PSEUDO_LOCKSETUP ||
		    parent->mode == RDT_MODE_PSEUDO_LOCKED)
			continue;

		rmid_lessee->group(parent->mon.rmid, true);
		list_for_each_entry(child, &parent->mon.crdtgrp_list, mon.crdtgrp_list)
			rmid_lessee->group(child->mon.rmid, true);
	}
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
	int ret;

	resctrl_pre_mount_once();

	guard(cpus_read_lock)();
	guard(mutex)(&rdtgroup_mutex);

	if (rmid_lessee)
		return rmid_lessee == lessee ? 0 : -EBUSY;

	ret = setup_rmid_lru_list();
	if (ret)
		return ret;

	rmid_released = bitmap_zalloc(resctrl_arch_system_num_rmid_idx(), GFP_KERNEL);
	if (!rmid_released)
		return -ENOMEM;

	rmid_lessee = lessee;
	rmid_lease_replay();
	return 0;
}

void rmid_lease_group(u32 rmid, bool exists)
{
	if (rmid_lessee)
		rmid_lessee->group(rmid, exists);
}

void rmid_lease_task_moved(struct task_struct *task)
{
	if (rmid_lessee && rmid_lessee->task_moved)
		rmid_lessee->task_moved(task);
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
	/* Pairs with rmid_lease_unblock(). */
	if (smp_load_acquire(&rmid_lease_blocked))
		return false;

	if (READ_ONCE(resctrl_mounted) &&
	    resctrl_arch_get_resource(RDT_RESOURCE_PERF_PKG)->mon_capable)
		return false;

	return !resctrl_arch_mbm_cntr_assign_enabled(resctrl_arch_get_resource(RDT_RESOURCE_L3));
}

/*
 * A recalled RMID may need seconds in limbo, and runtimes do not retry mkdir.
 * So leases leave enough free for the groups of a burst of new containers.
 */
static unsigned int rmid_reserve(void)
{
	return DIV_ROUND_UP(resctrl_arch_system_num_rmid_idx(), 8);
}

/**
 * resctrl_rmids_spare() - Count the RMIDs that could be leased now.
 *
 * Return: The number, which may change at any time.
 */
unsigned int resctrl_rmids_spare(void)
{
	unsigned int nr = resctrl_rmid_leasable() ? count_free_rmids() : 0;

	return nr - min(nr, rmid_reserve());
}

/**
 * resctrl_rmid_lease() - Take a free RMID.
 *
 * Context: Task context, under a lock that &resctrl_lessee.recall takes too.
 *	    Does not sleep.
 * Return: The RMID, or -EBUSY if there is none to be had at present.
 */
int resctrl_rmid_lease(void)
{
	int rmid;

	if (!resctrl_rmid_leasable())
		return -EBUSY;

	rmid = take_free_rmid(RESCTRL_RESERVED_CLOSID, rmid_reserve());
	if (rmid < 0)
		return -EBUSY;

	atomic_inc(&rmid_nr_leased);
	WRITE_ONCE(rmid_ever_leased, true);
	return rmid;
}

static void rmid_free_released(void)
{
	u32 rmid;

	for_each_set_bit(rmid, rmid_released, resctrl_arch_system_num_rmid_idx()) {
		clear_bit(rmid, rmid_released);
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
 * @occupancy:	The most that it tags in any domain.
 *
 * An empty RMID is the next to be used again. On AMD it still has a bandwidth
 * counter, where any other might take that of a group.
 *
 * Context: Task context. Does not sleep.
 */
void resctrl_rmid_release(u32 rmid, u64 occupancy)
{
	atomic_dec(&rmid_nr_leased);
	if (!occupancy || occupancy < READ_ONCE(resctrl_rmid_realloc_threshold)) {
		put_free_rmid(rmid, !occupancy);
		return;
	}

	set_bit(rmid, rmid_released);
	queue_work(system_dfl_wq, &rmid_release_work);
}

/* A group is about to take an RMID. If that is from the reserve, replace it. */
void rmid_lease_refill(void)
{
	lockdep_assert_held(&rdtgroup_mutex);

	if (!rmid_lessee)
		return;

	if (count_free_rmids() <= rmid_reserve() && atomic_read(&rmid_nr_leased))
		rmid_lessee->recall(false);
	rmid_free_released();
}

void rmid_lease_blame(void)
{
	int nr = atomic_read(&rmid_nr_leased);

	if (nr)
		rdt_last_cmd_printf("Recalled RMIDs from %s, which still has %d\n",
				    rmid_lessee->name, nr);
}

/* End all leases, and start none until rmid_lease_unblock(). Returns false if it cannot. */
bool rmid_lease_block(void)
{
	lockdep_assert_held(&rdtgroup_mutex);

	if (!rmid_lessee || !rmid_lessee->recall)
		return true;

	WRITE_ONCE(rmid_lease_blocked, true);
	rmid_lessee->recall(true);
	if (!atomic_read(&rmid_nr_leased))
		return true;

	rmid_lease_blame();
	rmid_lease_unblock();
	return false;
}

void rmid_lease_unblock(void)
{
	/* Whoever sees this sees the mount or the new mode too. */
	smp_store_release(&rmid_lease_blocked, false);
}

void rmid_lease_note(struct mbm_state *m, int err, u64 bytes)
{
	if (m)
		m->unavailable = err == -EINVAL;
	if (m && !err)
		m->own_bytes = bytes;
}

static void rmid_lease_add_domain(struct rmid_read *rr, struct rdt_l3_mon_domain *d, u32 rmid)
{
	enum resctrl_event_id evtid = rr->evt->evtid;
	u64 bytes = rmid_lessee->collect(d->hdr.id, rmid, evtid);
	struct mbm_state *m;

	if (resctrl_is_mbm_event(evtid)) {
		m = &d->mbm_states[MBM_STATE_IDX(evtid)][rmid];
		m->leased_bytes = rr->first ? 0 : m->leased_bytes + bytes;
		bytes = m->leased_bytes;

		/* On AMD, an RMID that leases stand in for loses its counter, or gets none. */
		if (bytes && m->unavailable && (!m->own_bytes || atomic_read(&rmid_nr_leased))) {
			bytes += m->own_bytes;
			rr->err = rr->err == -EINVAL ? 0 : rr->err;
		}
	}
	rr->val += bytes;
}

/* Add to a reading what leased RMIDs have counted in the place of @rdtgrp's. */
void rmid_lease_add(struct rmid_read *rr, struct rdtgroup *rdtgrp)
{
	struct rdt_l3_mon_domain *d;

	lockdep_assert_held(&rdtgroup_mutex);

	if (!READ_ONCE(rmid_ever_leased) || rr->r->rid != RDT_RESOURCE_L3 || rr->is_mbm_cntr)
		return;

	/* The overflow handler, which cannot walk the list, always names a domain. */
	if (rr->hdr) {
		d = container_of(rr->hdr, struct rdt_l3_mon_domain, hdr);
		rmid_lease_add_domain(rr, d, rdtgrp->mon.rmid);
		return;
	}

	list_for_each_entry(d, &rr->r->mon_domains, hdr.list) {
		if (d->ci_id == rr->ci->id)
			rmid_lease_add_domain(rr, d, rdtgrp->mon.rmid);
	}
}

/* The groups' bandwidth in @d starts again from zero. */
void rmid_lease_reset(struct rdt_l3_mon_domain *d)
{
	enum resctrl_event_id evtid;

	if (!READ_ONCE(rmid_ever_leased))
		return;

	for_each_mbm_event_id(evtid) {
		struct mbm_state *states = d->mbm_states[MBM_STATE_IDX(evtid)];

		for (u32 rmid = 0; states && rmid < resctrl_arch_system_num_rmid_idx(); rmid++) {
			rmid_lessee->collect(d->hdr.id, rmid, evtid);
			states[rmid].leased_bytes = 0;
			states[rmid].own_bytes = 0;
		}
	}
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Finding the borrower that has turned loud
 *
 * What the borrowers do together is known: it is their lender's traffic. When
 * that jumps, those that ran are the suspects. They are divided between two spare
 * leases, the probes, and the half with more traffic is divided again. That takes
 * 8 steps for 250 suspects, where a turn for each would take minutes.
 */

#include "internal.h"

/* Lenders are looked at this often. It is most of the time that a search takes. */
#define CQM_LOOK_NS	(100 * NSEC_PER_MSEC)

/* A step lasts a few time slices, or until the load comes back if it is bursty. */
#define CQM_STEP_NS	(20 * NSEC_PER_MSEC)
#define CQM_EAGER_NS	NSEC_PER_SEC
#define CQM_PATIENCE_NS	(5 * NSEC_PER_SEC)

/* A rate of a few of the hardware's units in a look. */
#define CQM_LEAST_RATE	SZ_1M

static u64 cqm_unexplained(struct cqm_core *core, struct cqm_rmid *rmid, u64 start)
{
	return mul_u64_u64_div_u64(rmid->unexplained, NSEC_PER_SEC, max(core->now - start, 1));
}

/* Nothing quieter than this would keep a lease. */
static u64 cqm_least_rate(struct cqm_pool *pool)
{
	return max(pool->bar, CQM_LEAST_RATE);
}

/* A jump has to stand out from the noise. */
static u64 cqm_least_jump(struct cqm_slot *lender)
{
	return max(3 * lender->noise, cqm_least_rate(lender->pool));
}

static bool cqm_borrows_from(struct cqm_slot *slot, struct cqm_slot *lender)
{
	return slot->monr->watchers && !slot->held && slot->used == lender->held;
}

/* Deal the suspects of this step out to the probes, and take all other slots off them. */
static void cqm_hunt_divide(struct cqm_core *core, struct cqm_pool *pool)
{
	struct cqm_hunt *hunt = &pool->hunt;
	struct cqm_rmid *rmid;
	struct cqm_slot *slot;
	unsigned int nr = 0;

	list_for_each_entry(slot, &pool->slots, entry) {
		rmid = slot->suspect == hunt->step ? hunt->probes[nr++ & 1] : NULL;
		if (rmid != slot->probe) {
			slot->probe = rmid;
			cqm_slot_point(core, slot);
		}
	}
	core->ops->sync(core, pool->index);

	cqm_read_lenders(core, pool);
	hunt->step_start = core->now;
	pool->looked_at = core->now;
	list_for_each_entry(rmid, &pool->rmids, entry)
		rmid->unexplained = 0;
}

void cqm_hunt_stop(struct cqm_core *core, struct cqm_pool *pool)
{
	struct cqm_hunt *hunt = &pool->hunt;

	if (!hunt->lender)
		return;

	hunt->step++;
	cqm_hunt_divide(core, pool);
	for (int i = 0; i < 2; i++) {
		if (hunt->probes[i])
			cqm_lease_rest(core, hunt->probes[i]);
		hunt->probes[i] = NULL;
	}
	hunt->lender = NULL;
}

/*
 * It was the lender's own tasks, or many small loads. Or noise has misled the
 * search, so try three times before taking half of the jump for usual. All of
 * it would hide the next jump, if this one was noise.
 */
static void cqm_hunt_fail(struct cqm_core *core, struct cqm_pool *pool)
{
	if (!(++pool->hunt.failures % 3))
		pool->hunt.lender->usual += pool->hunt.jump / 2;
	cqm_hunt_stop(core, pool);
}

/* A resting lease, or else that of the lightest slot that is having a turn. */
static struct cqm_rmid *cqm_hunt_probe(struct cqm_core *core, struct cqm_slot *lender)
{
	struct cqm_rmid *rmid = cqm_lease_find(core, lender, false);
	struct cqm_slot *lightest;

	if (!rmid) {
		lightest = cqm_lease_lightest(core, lender, U64_MAX, false);
		if (!lightest)
			return NULL;

		rmid = lightest->held;
		cqm_revoke(core, lightest);
		/* It keeps its place in the queue. */
		lightest->since = 0;
	}
	cqm_lease_take(core, rmid, lender);
	return rmid;
}

/* Start on the lender that has jumped, once it is known who can spare the probes. */
void cqm_hunt_start(struct cqm_core *core, struct cqm_pool *pool)
{
	struct cqm_hunt *hunt = &pool->hunt;
	struct cqm_slot *lender = hunt->jumped, *slot;
	u64 jump = div_u64(lender->surplus, lender->rising) + cqm_least_rate(pool) / 2;
	bool any = false;

	/* The first look of a rise can have been noise. */
	hunt->step++;
	list_for_each_entry(slot, &pool->slots, entry) {
		if (cqm_borrows_from(slot, lender) &&
		    slot->streak >= clamp(lender->rising - 1, 1, 2)) {
			slot->suspect = hunt->step;
			any = true;
		}
	}

	hunt->jumped = NULL;
	lender->surplus = 0;
	lender->rising = 0;
	if (!any) {
		lender->usual += jump;
		return;
	}

	hunt->lender = lender;
	hunt->jump = jump;
	hunt->probes[0] = cqm_hunt_probe(core, lender);
	hunt->probes[1] = cqm_hunt_probe(core, lender);
	if (hunt->probes[0] && hunt->probes[1])
		cqm_hunt_divide(core, pool);
	else
		cqm_hunt_fail(core, pool);
}

static void cqm_hunt_found(struct cqm_core *core, struct cqm_slot *slot, u64 rate)
{
	struct cqm_pool *pool = slot->pool;
	struct cqm_hunt *hunt = &pool->hunt;

	/* A step is short, and can make a load that was always there look new. */
	rate = min(rate, hunt->jump);
	if (rate >= 4 * pool->bar)
		cqm_guess_anew(core, slot, hunt->start);
	slot->heat = max(slot->heat, rate);
	slot->heat_at = core->now;
	slot->since = 0;
	/* Its lines on the lender's RMID cannot be seen to leave while others add to them. */
	hunt->lender->renew_at = 0;
	hunt->lender->renewals = 0;
	hunt->failures = 0;
	pool->rebalance_at = 0;
	cqm_hunt_stop(core, pool);
}

static void cqm_hunt_step(struct cqm_core *core, struct cqm_pool *pool, u64 start)
{
	struct cqm_hunt *hunt = &pool->hunt;
	struct cqm_slot *lender = hunt->lender, *slot, *last;
	u64 first = cqm_unexplained(core, hunt->probes[0], start);
	u64 second = cqm_unexplained(core, hunt->probes[1], start);
	u64 all = first + second + cqm_unexplained(core, lender->held, start);
	u64 rate = max(first, second);
	unsigned int nr = 0;

	/* Wait for a burst to come back. */
	if (rate < hunt->jump / 2 &&
	    cqm_less(all, lender->usual) < max(cqm_least_jump(lender) / 2, hunt->jump / 3)) {
		if (core->now - hunt->step_start > CQM_PATIENCE_NS)
			cqm_hunt_stop(core, pool);
		return;
	}

	list_for_each_entry(slot, &pool->slots, entry) {
		if (slot->probe == hunt->probes[second > first] && slot->ran_at > start) {
			slot->suspect = hunt->step + 1;
			last = slot;
			nr++;
		}
	}
	hunt->step++;

	if (!nr || rate < cqm_least_rate(pool))
		cqm_hunt_fail(core, pool);
	else if (nr == 1)
		cqm_hunt_found(core, last, rate);
	else
		cqm_hunt_divide(core, pool);
}

/*
 * Add up what a lender has had above its usual rate. Loads that come in steps
 * cancel out in that sum, so a lasting jump shows even if one look cannot see it.
 */
static bool cqm_has_jumped(struct cqm_slot *lender, u64 rate)
{
	u64 allowed = lender->usual + cqm_least_rate(lender->pool) / 2;

	lender->swing = 0;
	lender->surplus = cqm_less(lender->surplus + rate, allowed);
	lender->rising = lender->surplus ? lender->rising + 1 : 0;
	if (lender->surplus >= cqm_least_jump(lender))
		return true;

	/* Once the loud have been found, what was usual must not hide the next. */
	if (rate < lender->usual / 2)
		lender->usual -= lender->usual / 4;
	lender->swing = rate - lender->usual;
	lender->noise = (15 * lender->noise + abs_diff(rate, lender->usual)) / 16;
	lender->usual = (15 * lender->usual + rate) / 16;
	return false;
}

static void cqm_hunt_watch(struct cqm_core *core, struct cqm_pool *pool, u64 start)
{
	struct cqm_slot *slot, *loudest = NULL;

	list_for_each_entry(slot, &pool->slots, entry) {
		slot->streak = slot->ran_at > start ? slot->streak + 1 : 0;
		/* A load that was always there makes no jump, but it shows when it runs. */
		if (slot->streak && !slot->held)
			slot->blame += slot->used->holder->swing;
		if (slot->held && slot->monr->watched_below &&
		    cqm_has_jumped(slot, cqm_unexplained(core, slot->held, start)) &&
		    (!loudest || slot->surplus > loudest->surplus))
			loudest = slot;
	}

	if (loudest) {
		pool->hunt.jumped = loudest;
		pool->hunt.start = start;
		pool->rebalance_at = 0;
	}
}

/* When cqm_hunt_look() is next due. */
u64 cqm_hunt_next(struct cqm_core *core, struct cqm_pool *pool)
{
	if (pool->hunt.lender && pool->looked_at - pool->hunt.step_start < CQM_EAGER_NS)
		return pool->looked_at + CQM_STEP_NS;
	if (pool->hunt.lender || (pool->crowded && cqm_capacity(core) >= CQM_ROOMY))
		return pool->looked_at + CQM_LOOK_NS;
	return U64_MAX;
}

void cqm_hunt_look(struct cqm_core *core, struct cqm_pool *pool)
{
	u64 start = pool->looked_at;
	struct cqm_rmid *rmid;

	cqm_read_lenders(core, pool);
	pool->looked_at = core->now;

	if (!pool->hunt.lender)
		cqm_hunt_watch(core, pool, start);
	else if (pool->hunt.lender->held)
		cqm_hunt_step(core, pool, start);
	else
		cqm_hunt_stop(core, pool);

	list_for_each_entry(rmid, &pool->rmids, entry)
		rmid->unexplained = 0;
}

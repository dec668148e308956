// SPDX-License-Identifier: GPL-2.0
/*
 * Finding the borrowers that have turned loud
 *
 * When a lender's traffic jumps, the borrowers that ran are the suspects. They are
 * divided between two spare leases, the probes, and suspect.c judges them after
 * each step. Only those with the highest suspicion are on the probes, and the rest
 * wait on the lender's RMID. So the louder half is divided again, which takes 8
 * steps for 250 suspects where a turn for each would take minutes. If it was the
 * wrong half, it is cleared and the other comes back.
 */

#include "internal.h"

/* While a burst is waited for, steps soon grow as long as looks. */
#define CQM_EAGER_NS	(3 * CQM_LOOK_NS)
#define CQM_PATIENCE_NS	(5 * NSEC_PER_SEC)

/* Enough to halve thousands of suspects down to one, and to clear hundreds. */
#define CQM_QUICK_STEPS		12
#define CQM_THOROUGH_STEPS	100

/* Begin the next look. */
void cqm_hunt_clear_counts(struct cqm_core *core, struct cqm_pool *pool)
{
	struct cqm_rmid *rmid;

	pool->looked_at = core->now;
	list_for_each_entry(rmid, &pool->rmids, entry)
		rmid->unexplained = 0;
}

/* Deal those with a suspicion of @prime out to the probes, and take all other slots off them. */
static void cqm_hunt_divide(struct cqm_core *core, struct cqm_pool *pool, unsigned int prime)
{
	struct cqm_hunt *hunt = &pool->hunt;
	struct cqm_rmid *rmid;
	struct cqm_slot *slot;
	unsigned int nr = 0;

	list_for_each_entry(slot, &pool->awake, awake) {
		slot->suspicion = min(slot->suspicion, prime);
		rmid = prime && slot->suspicion == prime ? hunt->probes[nr++ & 1] : NULL;
		if (rmid != slot->probe) {
			slot->probe = rmid;
			cqm_slot_point(core, slot);
		}
	}
	core->ops->sync(core, pool->index);

	cqm_read_lenders(core, pool);
	cqm_hunt_clear_counts(core, pool);
	hunt->prime = prime;
}

void cqm_hunt_stop(struct cqm_core *core, struct cqm_pool *pool)
{
	struct cqm_hunt *hunt = &pool->hunt;

	if (!hunt->lender)
		return;

	cqm_hunt_divide(core, pool, 0);
	for (int i = 0; i < 2; i++) {
		if (hunt->probes[i])
			cqm_lease_rest(core, hunt->probes[i]);
		hunt->probes[i] = NULL;
	}
	hunt->lender = NULL;
}

/*
 * A jump that a thorough hunt has not solved is the lender's own, or that of many
 * small loads. Taking all of it for usual would hide the next, if a part was noise.
 */
static void cqm_hunt_end(struct cqm_core *core, struct cqm_pool *pool)
{
	struct cqm_hunt *hunt = &pool->hunt;
	struct cqm_level *level = &hunt->lender->level;
	/* The next look will show if a stark jump had more than one cause. */
	bool solved = hunt->found > (hunt->stark ? 0 : hunt->jump / 2);

	if (hunt->thorough && !solved)
		level->usual += min(hunt->jump, cqm_jump_size(core, hunt->lender)) * 3 / 4;
	if (hunt->thorough || solved)
		level->surplus = 0;
	cqm_hunt_stop(core, pool);
}

/*
 * A resting lease, or else that of the lightest slot that is having a turn. Hot lines on
 * a probe would put the occupancy of whoever is found in doubt, so a clean one comes first.
 */
static struct cqm_rmid *cqm_hunt_probe(struct cqm_core *core, struct cqm_slot *lender)
{
	struct cqm_rmid *rmid = cqm_lease_find(core, lender, false);
	struct cqm_slot *lightest = NULL;

	if (core->nr_gauges && (!rmid || cqm_occupancy(core, rmid) > core->config.threshold / 2))
		lightest = cqm_lease_lightest(core, lender, cqm_least_rate(lender->pool), true);
	if (!rmid && !lightest)
		lightest = cqm_lease_lightest(core, lender, U64_MAX, false);

	if (lightest) {
		struct cqm_rmid *taken = lightest->held;

		cqm_revoke(core, lightest);
		/* It keeps its place in the queue, but not so often that the queue stands still. */
		if (lightest->measured < core->config.period)
			lightest->since = 0;
		if (cqm_lease_suits(core, taken, lender))
			rmid = taken;
	}
	if (rmid)
		cqm_lease_take(core, rmid, lender);
	return rmid;
}

/* A look can have seen only the start of a jump. */
static void cqm_hunt_size_up(struct cqm_core *core, struct cqm_hunt *hunt)
{
	struct cqm_level *level = &hunt->lender->level;

	hunt->jump = max(hunt->jump, cqm_jump_size(core, hunt->lender));
	hunt->stark |= cqm_jump_is_sure(hunt->lender) &&
		       hunt->jump > 2 * (level->usual + level->own) + 8 * level->noise;
	hunt->thorough |= hunt->stark;
}

/**
 * cqm_hunt_start() - start on the lender that has jumped
 * @core:	the core
 * @pool:	a pool in which it is known who can spare the probes
 *
 * A jump that only just stands out is often noise. It gets a quick hunt, for a load
 * that runs all the time, and a thorough one follows if the surplus goes on growing.
 */
void cqm_hunt_start(struct cqm_core *core, struct cqm_pool *pool)
{
	struct cqm_hunt *hunt = &pool->hunt;
	struct cqm_slot *lender = hunt->jumped;
	struct cqm_level *level = &lender->level;

	*hunt = (struct cqm_hunt) {
		.lender		= lender,
		.start		= core->now,
		.seen_at	= core->now,
		.rose_at	= level->rose_at,
		.thorough	= cqm_jump_is_sure(lender),
	};
	cqm_hunt_size_up(core, hunt);
	level->searched = level->surplus;

	if (cqm_suspects_gather(pool)) {
		hunt->probes[0] = cqm_hunt_probe(core, lender);
		hunt->probes[1] = cqm_hunt_probe(core, lender);
	}
	if (hunt->probes[0] && hunt->probes[1])
		cqm_hunt_divide(core, pool, 1);
	else
		cqm_hunt_end(core, pool);
}

/* The rate by which @bytes in a step are above the lender's usual level. */
static u64 cqm_hunt_extra(struct cqm_core *core, struct cqm_hunt *hunt, u64 bytes, u64 start)
{
	return cqm_less(cqm_rate(bytes, core->now - start), hunt->lender->level.usual);
}

/* Has the step shown that the traffic comes from none of those on the probes? */
static bool cqm_hunt_misled(struct cqm_core *core, struct cqm_hunt *hunt, u64 start)
{
	struct cqm_level *level = &hunt->lender->level;
	u64 bytes = hunt->lender->held->unexplained;
	u64 extra = cqm_hunt_extra(core, hunt, bytes, start);

	if (bytes > cqm_bytes(level->usual + 2 * hunt->jump, CQM_LOOK_NS) ||
	    (hunt->stark && extra > 3 * hunt->jump))
		return true;
	if (!hunt->paused || extra < hunt->jump / 2)
		return false;

	/* Waiting for such a burst again would tie up the probes for nothing. */
	level->own += hunt->jump / 4;
	return true;
}

static bool cqm_hunt_over(struct cqm_hunt *hunt, const struct cqm_step *step)
{
	return !step->prime || (hunt->stark && hunt->found) ||
	       hunt->steps >= (hunt->thorough ? CQM_THOROUGH_STEPS : CQM_QUICK_STEPS);
}

static void cqm_hunt_step(struct cqm_core *core, struct cqm_pool *pool, u64 start)
{
	struct cqm_hunt *hunt = &pool->hunt;
	struct cqm_slot *lender = hunt->lender;
	u64 bytes = hunt->probes[0]->unexplained + hunt->probes[1]->unexplained +
		    lender->held->unexplained;
	struct cqm_step step = {
		.start	= start,
		.least	= max(cqm_least_rate(pool) * 3 / 2, hunt->jump / 16),
		.paused	= hunt->stark && cqm_hunt_extra(core, hunt, bytes, start) < hunt->jump / 2,
	};
	bool misled = cqm_hunt_misled(core, hunt, start);

	/* What comes after either is another jump, unless the hunt has only just begun. */
	if (misled ? hunt->steps || hunt->paused : step.paused && !hunt->paused)
		lender->level.surplus = 0;
	cqm_level_add(core, lender, bytes, start);
	if (misled) {
		cqm_hunt_stop(core, pool);
		hunt->jumped = lender;
		pool->rebalance_at = 0;
		return;
	}

	cqm_suspects_judge(core, pool, &step);
	hunt->paused = step.paused;
	if (step.paused) {
		hunt->rose_at += core->now - start;
	} else {
		hunt->steps++;
		hunt->seen_at = core->now;
		cqm_hunt_size_up(core, hunt);
	}

	if (cqm_hunt_over(hunt, &step) || core->now - hunt->seen_at > CQM_PATIENCE_NS)
		cqm_hunt_end(core, pool);
	else if (step.changed || step.prime != hunt->prime)
		cqm_hunt_divide(core, pool, step.prime);
}

static void cqm_hunt_scan(struct cqm_core *core, struct cqm_pool *pool, u64 start)
{
	struct cqm_slot *slot, *loudest = NULL;

	list_for_each_entry(slot, &pool->awake, awake) {
		slot->streak = slot->ran_at > start;
		/* A load that was always there makes no jump, but it shows when it runs. */
		if (slot->streak && !slot->held)
			slot->blame += slot->used->holder->level.swing;
		if (!slot->held || !slot->monr->watched_below)
			continue;

		cqm_level_add(core, slot, slot->held->unexplained, start);
		if (cqm_has_jumped(slot) &&
		    (!loudest || slot->level.surplus > loudest->level.surplus))
			loudest = slot;
	}

	if (loudest) {
		pool->hunt.jumped = loudest;
		pool->rebalance_at = 0;
	}
}

/* When cqm_hunt_look() is next due. */
u64 cqm_hunt_next(struct cqm_core *core, struct cqm_pool *pool)
{
	if (pool->hunt.lender && pool->looked_at - pool->hunt.seen_at < CQM_EAGER_NS)
		return pool->looked_at + CQM_STEP_NS;
	if (pool->hunt.lender || (pool->crowded && cqm_capacity(core) >= CQM_ROOMY))
		return pool->looked_at + CQM_LOOK_NS;
	return U64_MAX;
}

void cqm_hunt_look(struct cqm_core *core, struct cqm_pool *pool)
{
	u64 start = pool->looked_at;

	cqm_read_lenders(core, pool);
	if (!pool->hunt.lender)
		cqm_hunt_scan(core, pool, start);
	else if (pool->hunt.lender->held)
		cqm_hunt_step(core, pool, start);
	else
		cqm_hunt_stop(core, pool);
	cqm_hunt_clear_counts(core, pool);
}

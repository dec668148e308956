// SPDX-License-Identifier: GPL-2.0
/*
 * Judging the suspects of a hunt
 *
 * A suspect is cleared if it runs and its RMID shows too little, or if it does not
 * run while the jump goes on. It is found if it runs alone on a probe that shows
 * enough. Loads that sleep most of the time thin themselves out in that way. Among
 * the others, suspicion grows on the louder probe.
 */

#include "internal.h"

/* A suspect that has run in this many steps in a row is not being throttled. */
#define CQM_STEADY	(CQM_LOOK_NS / CQM_STEP_NS)

static bool cqm_borrows_from(struct cqm_slot *slot, struct cqm_slot *lender)
{
	return slot->monr->watchers && !slot->held && slot->used == lender->held;
}

/* Suspect the borrowers that can be behind the jump. Returns false if there are none. */
bool cqm_suspects_gather(struct cqm_pool *pool)
{
	struct cqm_hunt *hunt = &pool->hunt;
	struct cqm_slot *slot;
	bool any = false;

	list_for_each_entry(slot, &pool->awake, awake) {
		if (cqm_borrows_from(slot, hunt->lender) &&
		    (hunt->thorough ? slot->ran_at > hunt->rose_at : slot->streak)) {
			slot->suspicion = 1;
			slot->streak = 0;
			slot->absences = 0;
			slot->slept_at = slot->ran_at;
			slot->most = 0;
			any = true;
		}
	}
	return any;
}

/* Have the next rebalance give it a lease: it is weighed by @rate, and heads the queue. */
static void cqm_suspect_found(struct cqm_core *core, struct cqm_slot *slot, u64 rate)
{
	struct cqm_pool *pool = slot->pool;
	struct cqm_hunt *hunt = &pool->hunt;

	/* A step is short, and can make a load that was always there look new. */
	if (min(rate, hunt->jump) >= 4 * pool->bar)
		cqm_guess_anew(core, slot, hunt->rose_at);
	slot->heat = max(slot->heat, rate);
	slot->heat_at = core->now;
	slot->since = 0;
	slot->suspicion = 0;
	/* Its lines on the lender's RMID cannot be seen to leave while others add to them. */
	hunt->lender->renew_at = 0;
	hunt->lender->renewals = 0;
	hunt->found += rate;
	pool->rebalance_at = 0;
}

/* The rate of a suspect's streak, at most. Over three looks of sleep before it are a pause. */
static u64 cqm_streak_rate(struct cqm_slot *slot, u64 start, u64 end)
{
	return cqm_rate(slot->most, end - max(slot->slept_at, cqm_less(start, 3 * CQM_LOOK_NS)));
}

/* The most that a suspect that has run since @start can have. */
static u64 cqm_most_rate(struct cqm_core *core, struct cqm_slot *slot, u64 start)
{
	u64 rate = cqm_rate(slot->claim->rmid->unexplained, core->now - start);

	if (slot->streak >= CQM_STEADY)
		return rate;
	return min(rate, cqm_streak_rate(slot, start, core->now));
}

static void cqm_suspects_survey(struct cqm_core *core, struct cqm_pool *pool, struct cqm_step *step)
{
	struct cqm_slot *slot;

	list_for_each_entry(slot, &pool->awake, awake) {
		u64 rate;

		if (!slot->suspicion || slot->ran_at <= step->start)
			continue;

		slot->most += slot->claim->rmid->unexplained;
		if (!slot->probe)
			continue;

		rate = cqm_most_rate(core, slot, step->start);
		step->nr_ran[slot->probe == pool->hunt.probes[1]]++;
		step->thinning |= rate < step->least;
		if (rate > step->most) {
			step->most = rate;
			step->louder = slot->probe;
		}
	}
}

/* A suspect that ran in this step. */
static void cqm_suspect_try(struct cqm_core *core, struct cqm_slot *slot, struct cqm_step *step)
{
	u64 rate = cqm_most_rate(core, slot, step->start);
	struct cqm_hunt *hunt = &slot->pool->hunt;
	/* Looks are too coarse to say how long it had slept when the hunt began. */
	bool timed = slot->streak || slot->slept_at > hunt->start;
	bool loud = rate > 8 * hunt->lender->level.noise;

	/* Once it is alone on a probe, it costs nothing more to accept less. */
	if (slot->probe && step->nr_ran[slot->probe == hunt->probes[1]] == 1 && (timed || loud) &&
	    rate >= step->least * 2 / 3) {
		cqm_suspect_found(core, slot, rate);
	} else if (rate < step->least) {
		if (slot->streak >= CQM_STEADY && !step->paused)
			slot->suspicion = 0;
	} else if (slot->probe && slot->probe == step->louder && rate >= step->most / 2) {
		/* The others will wait until it runs again, so that had better be worth it. */
		slot->suspicion += slot->streak || loud || (timed && !step->thinning);
	}
}

/* One that did not. A throttled load can span steps, so it is judged when it has stopped. */
static bool cqm_has_alibi(struct cqm_slot *slot, struct cqm_step *step)
{
	struct cqm_hunt *hunt = &slot->pool->hunt;

	if (!slot->streak)
		return !step->paused && ++slot->absences > (hunt->thorough ? 3 * CQM_STEADY : 1);
	return !hunt->paused && cqm_streak_rate(slot, step->start, step->start) < step->least;
}

static void cqm_note_run(struct cqm_slot *slot, u64 start)
{
	if (slot->ran_at > start) {
		slot->streak++;
		slot->absences = 0;
	} else if (slot->streak) {
		slot->streak = 0;
		slot->slept_at = start;
		slot->most = 0;
	}
}

/* Fill in what a step has shown, and clear, find or suspect the more those that it can. */
void cqm_suspects_judge(struct cqm_core *core, struct cqm_pool *pool, struct cqm_step *step)
{
	struct cqm_hunt *hunt = &pool->hunt;
	struct cqm_slot *slot;

	cqm_suspects_survey(core, pool, step);
	list_for_each_entry(slot, &pool->awake, awake) {
		unsigned int before = slot->suspicion;

		if (slot->ran_at <= step->start) {
			if (before && cqm_has_alibi(slot, step))
				slot->suspicion = 0;
		} else if (before) {
			cqm_suspect_try(core, slot, step);
		} else if (slot->streak == CQM_STEADY - 1 && cqm_borrows_from(slot, hunt->lender)) {
			/* It has begun to run all the time while the hunt was on. */
			slot->suspicion = hunt->prime;
		}
		cqm_note_run(slot, step->start);
		step->prime = max(step->prime, slot->suspicion);
		step->changed |= slot->suspicion != before;
	}
}

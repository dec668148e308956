// SPDX-License-Identifier: GPL-2.0
/*
 * Passing over the borrowers that do not run
 *
 * A large machine has thousands of slots, and a cgroup runs in few of its pools.
 * A slot that has been idle for long is dormant: neither it nor its claim is on
 * the lists that readings and the policy go through. The switch path cannot put
 * them back, so it sets a flag, which is looked at before steps A and D.
 */

#include "internal.h"

/* Longer than the pauses of a bursty load, which must keep its weight and its turn. */
#define CQM_DORMANT_NS	(10 * NSEC_PER_SEC)

void cqm_slot_rouse(struct cqm_slot *slot)
{
	if (!cqm_is_dormant(slot))
		return;

	WRITE_ONCE(slot->claim->alarm, NULL);
	list_move_tail(&slot->claim->by_rmid, &slot->claim->rmid->claims);
	list_add_tail(&slot->awake, &slot->pool->awake);
	slot->pool->nr_dormant--;

	/* Or what it does next would fade for all the time that it was not weighed. */
	slot->heat = 0;
	slot->peak = 0;
	slot->heat_at = slot->pool->read_at;
}

/* Rouse the dormant slots that have run, or with @all, every one. */
void cqm_slots_rouse(struct cqm_pool *pool, bool all)
{
	struct cqm_claim *claim, *next;

	if (!all && !(READ_ONCE(pool->alarm) && xchg(&pool->alarm, false)))
		return;

	list_for_each_entry_safe(claim, next, &pool->dormant, by_rmid) {
		if (all || READ_ONCE(claim->ran))
			cqm_slot_rouse(claim->slot);
	}
}

/* Only a watched leaf that borrows, and that has no lines to keep bounds on. */
static bool cqm_slot_idle(struct cqm_core *core, struct cqm_slot *slot)
{
	struct cqm_monr *monr = slot->monr;

	if (slot->held || slot->suspicion || monr->pins || monr->watched_below ||
	    slot->claim->monr != monr || cqm_sum_nodes(core, slot->claim->lines))
		return false;
	return !slot->ran_at || core->now - slot->ran_at > CQM_DORMANT_NS;
}

/* Make the idle slots of a pool dormant. It must have been swept since the last watch. */
void cqm_slots_lull(struct cqm_core *core, struct cqm_pool *pool)
{
	struct cqm_slot *slot, *next;
	LIST_HEAD(idle);

	list_for_each_entry_safe(slot, next, &pool->awake, awake) {
		if (cqm_slot_idle(core, slot)) {
			WRITE_ONCE(slot->claim->alarm, &pool->alarm);
			list_move_tail(&slot->awake, &idle);
		}
	}
	if (list_empty(&idle))
		return;

	/* After this, a CPU that did not see the alarm has set claim->ran. */
	core->ops->mark(core, pool->index);
	list_for_each_entry_safe(slot, next, &idle, awake) {
		list_move(&slot->claim->by_rmid, &pool->dormant);
		list_del_init(&slot->awake);
		slot->passed_over = true;
		pool->nr_dormant++;
		if (READ_ONCE(slot->claim->ran))
			cqm_slot_rouse(slot);
		else
			slot->waiting = false;
	}
}

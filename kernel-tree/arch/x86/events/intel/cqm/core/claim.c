// SPDX-License-Identifier: GPL-2.0
/*
 * RMIDs, and the claims on them
 *
 * A claim can have no more lines than its RMID has had at any time since, nor
 * gain more than the RMID's traffic or growth while it ran. That holds however
 * the cache chooses what to evict. It misses only lines that come from another
 * cache while others of the same RMID leave, which no counter shows.
 */

#include <linux/slab.h>

#include "internal.h"

static void cqm_claim_init(struct cqm_core *core, struct cqm_claim *claim, struct cqm_monr *monr,
			   struct cqm_rmid *rmid)
{
	claim->id = rmid->id;
	claim->rmid = rmid;
	claim->monr = monr;
	claim->epoch = core->epoch;
	list_add_tail(&claim->by_rmid, &rmid->claims);
}

static void cqm_claim_free(struct cqm_claim *claim)
{
	list_del(&claim->by_rmid);
	list_del(&claim->by_monr);
	kvfree_rcu(claim, rcu);
}

static struct cqm_claim *cqm_claim_find(struct cqm_monr *monr, struct cqm_rmid *rmid)
{
	struct cqm_claim *claim;

	if (!monr->parent)
		return &rmid->root;

	list_for_each_entry(claim, &monr->slots[rmid->pool->index].claims, by_monr) {
		if (claim->rmid == rmid)
			return claim;
	}
	return NULL;
}

/* Returns NULL for lack of memory. */
struct cqm_claim *cqm_claim_get(struct cqm_core *core, struct cqm_monr *monr,
				struct cqm_rmid *rmid)
{
	struct cqm_claim *claim = cqm_claim_find(monr, rmid);

	if (claim)
		return claim;

	claim = core->ops->alloc(core, sizeof(*claim));
	if (!claim)
		return NULL;

	cqm_claim_init(core, claim, monr, rmid);
	list_add(&claim->by_monr, &monr->slots[rmid->pool->index].claims);
	return claim;
}

/* Leave the claims of @monr, which no CPU runs on, to its parent. */
void cqm_claims_fold(struct cqm_core *core, struct cqm_monr *monr, struct cqm_pool *pool)
{
	struct cqm_monr *parent = monr->parent;
	struct cqm_claim *claim, *next;

	list_for_each_entry_safe(claim, next, &monr->slots[pool->index].claims, by_monr) {
		struct cqm_rmid *rmid = claim->rmid;
		struct cqm_claim *into = cqm_claim_find(parent, rmid);

		cqm_tally_unsettle(core, rmid);
		if (!into) {
			claim->monr = parent;
			claim->slot = NULL;
			list_move(&claim->by_monr, &parent->slots[pool->index].claims);
			continue;
		}

		if (into->alarm)
			cqm_slot_rouse(into->slot);
		for (unsigned int n = 0; n < core->config.nr_nodes; n++) {
			into->lines[n] = min((u64)into->lines[n] + claim->lines[n], U32_MAX);
			into->old[n] = min((u64)into->old[n] + claim->old[n], into->lines[n]);
		}
		if (READ_ONCE(claim->ran))
			cqm_claim_mark(into);
		if (rmid->author == claim)
			rmid->author = into;
		cqm_claim_free(claim);
	}
}

/* Start to follow an RMID. Returns NULL for lack of memory. */
struct cqm_rmid *cqm_rmid_get(struct cqm_core *core, struct cqm_pool *pool, u32 id)
{
	struct cqm_rmid *rmid = pool->by_id[id];

	if (rmid)
		return rmid;

	rmid = core->ops->alloc(core, struct_size(rmid, nodes, core->config.nr_nodes));
	if (!rmid)
		return NULL;

	rmid->id = id;
	rmid->group = CQM_NO_GROUP;
	rmid->pool = pool;
	rmid->author = &rmid->root;
	INIT_LIST_HEAD(&rmid->claims);
	INIT_LIST_HEAD(&rmid->resting);
	INIT_LIST_HEAD(&rmid->batch);
	cqm_claim_init(core, &rmid->root, core->root, rmid);
	/* Whatever it tags was filled before any monr was watched. */
	rmid->root.epoch = 0;
	list_add(&rmid->unsettled, &pool->unsettled);
	list_add_tail(&rmid->entry, &pool->rmids);
	pool->by_id[id] = rmid;
	return rmid;
}

void cqm_rmid_free(struct cqm_core *core, struct cqm_rmid *rmid)
{
	struct cqm_claim *claim, *next;

	cqm_tally_unsettle(core, rmid);
	list_for_each_entry_safe(claim, next, &rmid->claims, by_rmid) {
		if (claim != &rmid->root)
			cqm_claim_free(claim);
	}

	rmid->pool->by_id[rmid->id] = NULL;
	list_del(&rmid->unsettled);
	list_del(&rmid->entry);
	kvfree_rcu(rmid, rcu);
}

/*
 * Traffic is fills, write-backs and accesses that bypass the cache. Occupancy
 * grows by fills less evictions, and a write-back takes an eviction. So twice
 * the write-backs cannot exceed the traffic less that growth.
 */
static void cqm_bound_write_backs(struct cqm_core *core, struct cqm_sample *sample)
{
	struct cqm_node *node = &sample->rmid->nodes[sample->node];
	u64 lines = sample->bytes[CQM_OCCUPANCY], total = sample->bytes[CQM_TOTAL], usual;

	sample->write_backs = U64_MAX;
	if (!sample->known[CQM_OCCUPANCY] || node->unknown)
		return;

	if (sample->active && sample->has_fills)
		sample->write_backs = cqm_less(total + node->occupancy, lines) / 2;

	/*
	 * If the occupancy fell, the oldest lines are the likeliest to have gone.
	 * They were modified if the traffic rose at the same time.
	 */
	usual = sample->active ? mul_u64_u64_div_u64(node->rate, sample->elapsed, NSEC_PER_SEC) : 0;
	sample->foreign = min3(sample->write_backs, node->unpaid, cqm_less(node->occupancy, lines));
	sample->foreign = min(sample->foreign, cqm_less(total, usual));
	node->unpaid -= sample->foreign;

	/* A short reading says little about a rate. */
	if (sample->active && sample->elapsed >= CQM_SWEEP_NS / 4)
		node->rate = mul_u64_u64_div_u64(total - sample->foreign, NSEC_PER_SEC,
						 sample->elapsed);
}

static void cqm_update_lines(struct cqm_core *core, const struct cqm_sample *sample)
{
	u64 most = core->config.domain_size, fills = most, claimed = 0, unclaimed;
	struct cqm_node *node = &sample->rmid->nodes[sample->node];
	struct cqm_rmid *rmid = sample->rmid;
	unsigned int n = sample->node;
	struct cqm_claim *claim;

	if (sample->has_fills)
		fills = sample->bytes[CQM_TOTAL];

	node->unknown = !sample->known[CQM_OCCUPANCY];
	if (!node->unknown) {
		most = sample->bytes[CQM_OCCUPANCY];
		/* A line can also come from another cache. */
		if (sample->active)
			fills = max(fills, cqm_less(most, node->occupancy));
		if (most < node->occupancy)
			rmid->shrank_at = core->now;
		if (most != node->occupancy)
			rmid->pool->stirred_at = core->now;
		node->occupancy = most;
		node->inherited = min(node->inherited, most);
	}

	list_for_each_entry(claim, &rmid->claims, by_rmid) {
		claim->lines[n] = min(claim->lines[n] + (claim->active ? fills : 0), most);
		claimed += claim->lines[n];
	}

	/* At the first reading, or by the hardware's rounding. */
	unclaimed = cqm_less(node->occupancy, claimed);
	rmid->author->lines[n] += unclaimed;

	list_for_each_entry(claim, &rmid->claims, by_rmid)
		cqm_prior_age(core, claim, sample);
}

/* Share out a sample among the claims on its RMID. */
void cqm_rmid_account(struct cqm_core *core, struct cqm_sample *sample)
{
	cqm_tally_unsettle(core, sample->rmid);
	cqm_bound_write_backs(core, sample);
	cqm_guess(core, sample);
	cqm_tally_traffic(core, sample);
	cqm_update_lines(core, sample);
}

/* Call after the samples of all its domains, to free the claims that have come to nothing. */
void cqm_rmid_prune(struct cqm_core *core, struct cqm_rmid *rmid)
{
	struct cqm_claim *claim, *next;
	bool seen = true;

	for (unsigned int n = 0; n < core->config.nr_nodes; n++)
		seen &= !rmid->nodes[n].unknown;

	list_for_each_entry_safe(claim, next, &rmid->claims, by_rmid) {
		/* Lines that could not be read have yet to be made old. */
		if (seen)
			claim->epoch = core->epoch;
		if (claim == &rmid->root || claim == rmid->author || READ_ONCE(claim->ran) ||
		    (claim->slot && claim->slot->claim == claim))
			continue;
		if (!cqm_sum_nodes(core, claim->lines))
			cqm_claim_free(claim);
	}
}

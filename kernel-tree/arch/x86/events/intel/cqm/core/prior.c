// SPDX-License-Identifier: GPL-2.0
/*
 * Lines from before a monr was watched
 *
 * Until then its tasks counted as those of an ancestor, so their lines are
 * among those of the ancestors' own claims. When a monr is watched, all of those
 * become old. Old lines can only leave, and what remains of them bounds the prior.
 */

#include "internal.h"

static u64 cqm_old_traffic(struct cqm_monr *monr, unsigned int domain, enum cqm_event_id event)
{
	u64 bytes = 0;

	while ((monr = monr->parent))
		bytes += monr->tallies[domain].old_traffic[event];
	return bytes;
}

/* Until the next sweep, any line can be @monr's. */
void cqm_prior_start(struct cqm_core *core, struct cqm_monr *monr)
{
	for (unsigned int d = 0; d < core->config.nr_pools * core->config.nr_nodes; d++) {
		monr->tallies[d].figures[CQM_OCCUPANCY].prior = core->config.domain_size;
		for (int event = 0; event < CQM_NR_COUNTERS; event++)
			monr->tallies[d].old_seen[event] = cqm_old_traffic(monr, d, event);
		monr->slots[d / core->config.nr_nodes].passed_over = false;
	}

	core->epoch++;
	while ((monr = monr->parent))
		monr->epoch = core->epoch;
}

/**
 * cqm_prior_donate() - let a monr's lines be the prior of one that is not below it
 * @core:	the core
 * @monr:	whose tasks are leaving for a monr that has just been watched
 *
 * Its old lines count as the root's from now on, which is above every monr.
 */
void cqm_prior_donate(struct cqm_core *core, struct cqm_monr *monr)
{
	struct cqm_claim *claim;

	for (unsigned int p = 0; p < core->config.nr_pools; p++) {
		list_for_each_entry(claim, &monr->slots[p].claims, by_monr) {
			cqm_tally_unsettle(core, claim->rmid);
			claim->epoch = 0;
		}
	}
	monr->epoch = core->epoch;
	monr->donor = true;
}

/* Call once the claim's lines are up to date. */
void cqm_prior_age(struct cqm_core *core, struct cqm_claim *claim, const struct cqm_sample *sample)
{
	u64 write_backs = sample->write_backs;
	unsigned int n = sample->node;
	struct cqm_tally *tally;

	if (claim->epoch < claim->monr->epoch) {
		claim->old[n] = claim->lines[n];
	} else if (claim->old[n]) {
		write_backs = min(write_backs, claim->old[n]);
		claim->old[n] = min(claim->old[n], claim->lines[n]);
	} else {
		return;
	}

	tally = cqm_old_tally(core, claim, cqm_domain(core, claim->rmid->pool, n));
	for (int event = 0; event < CQM_NR_COUNTERS; event++)
		tally->old_traffic[event] += min(write_backs, sample->known[event] ?
						 sample->bytes[event] : core->config.domain_size);
}

/* Every RMID must have been read since the monr was watched. */
void cqm_prior_lower(struct cqm_core *core, struct cqm_monr *monr, unsigned int domain)
{
	struct cqm_tally *tally = &monr->tallies[domain];
	u64 *prior = &tally->figures[CQM_OCCUPANCY].prior;
	u64 old = 0;

	if (!*prior)
		return;

	cqm_tally_settle(core, &core->pools[domain / core->config.nr_nodes]);
	for (int event = 0; event < CQM_NR_COUNTERS; event++) {
		u64 seen = cqm_old_traffic(monr, domain, event);

		tally->figures[event].max += min(seen - tally->old_seen[event], *prior);
		tally->old_seen[event] = seen;
	}

	while ((monr = monr->parent)) {
		/* Lines that could not be read may have grown. */
		if (monr->tallies[domain].figures[CQM_OCCUPANCY].errors)
			return;
		old += monr->tallies[domain].old;
	}
	*prior = min(*prior, old);
}

/* Call when every RMID of the pool has just been read. */
void cqm_prior_update(struct cqm_core *core, struct cqm_pool *pool)
{
	struct cqm_slot *slot;

	list_for_each_entry(slot, &pool->awake, awake) {
		slot->passed_over = false;
		for (unsigned int n = 0; !slot->group && n < core->config.nr_nodes; n++)
			cqm_prior_lower(core, slot->monr, cqm_domain(core, pool, n));
	}
}

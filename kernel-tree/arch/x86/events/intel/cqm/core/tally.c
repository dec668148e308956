// SPDX-License-Identifier: GPL-2.0
/*
 * From the claims on an RMID to the figures of the monrs above them
 *
 * The claims are added up along their paths to the root. Each monr on a path
 * then knows how much is claimed inside its subtree and how much outside, and
 * nothing else is needed for its bounds. Other monrs are not visited.
 */

#include "internal.h"

static void cqm_sum_add(struct cqm_monr **list, struct cqm_claim *claim, u64 lines, bool active)
{
	for (struct cqm_monr *monr = claim->monr; monr; monr = monr->parent) {
		struct cqm_sum *sum = &monr->sum;

		if (!sum->listed) {
			*sum = (struct cqm_sum) { .next = *list, .listed = true };
			*list = monr;
		}
		sum->has_author |= claim == claim->rmid->author;
		sum->lines += lines;
		sum->active += active;
		for (int event = 0; active && event < CQM_NR_COUNTERS; event++)
			sum->guess[event] += claim->guess[event];
	}
}

/* With @traffic, the lines of claims that ran are left out: those have no bound. */
static struct cqm_monr *cqm_sum_claims(struct cqm_rmid *rmid, unsigned int node, bool traffic)
{
	struct cqm_monr *list = NULL;
	struct cqm_claim *claim;

	list_for_each_entry(claim, &rmid->claims, by_rmid) {
		bool active = traffic && claim->active;

		if (active || claim->lines[node] || claim == rmid->author)
			cqm_sum_add(&list, claim, active ? 0 : claim->lines[node], active);
	}
	return list;
}

/* While leases suffice, each is its author's alone, and there is nothing to add up. */
static bool cqm_author_is_alone(struct cqm_rmid *rmid, unsigned int node, bool traffic)
{
	struct cqm_claim *claim;

	list_for_each_entry(claim, &rmid->claims, by_rmid) {
		if (claim != rmid->author && (claim->lines[node] || (traffic && claim->active)))
			return false;
	}
	return true;
}

/* The claims' bounds overlap, but all that came after the last grant is the author's. */
static u64 cqm_lines_outside(struct cqm_core *core, struct cqm_sum *sum, struct cqm_node *node)
{
	u64 lines = core->root->sum.lines - sum->lines;

	return sum->has_author ? min(lines, node->inherited) : lines;
}

static void cqm_tally_error(struct cqm_core *core, struct cqm_tally *tally,
			    enum cqm_event_id event, u64 elapsed)
{
	/* Several RMIDs can fail over the same time. It never comes to nothing. */
	tally->figures[event].errors += max(min(elapsed, core->now - tally->unread_to[event]), 1);
	tally->unread_to[event] = core->now;
}

/* A claim that did not run can only have had its lines written back, once each. */
static void cqm_tally_bytes(struct cqm_core *core, struct cqm_sum *sum, struct cqm_figure *figure,
			    const struct cqm_sample *sample, enum cqm_event_id event)
{
	u64 outside = cqm_lines_outside(core, sum, &sample->rmid->nodes[sample->node]);
	u64 bytes = sample->bytes[event], write_backs = min(bytes, sample->write_backs);
	u64 least = sum->active < sample->active ? 0 : bytes - min(write_backs, outside);
	u64 most = sum->active ? bytes : max(least, min(write_backs, sum->lines));
	u64 count = least, guess;

	if (sample->active ? sum->active == sample->active : sum->has_author) {
		guess = clamp(cqm_less(bytes, sample->foreign), least, most);
		if (outside <= CQM_FEW_LINES)
			count = guess;
		else
			figure->doubts += least < most;
	} else {
		guess = max(sum->guess[event], least);
		figure->doubts += least < most && (sum->active || sum->lines > CQM_FEW_LINES);
	}

	figure->min += least;
	figure->max += most;
	figure->count += count;
	figure->guess += guess;
}

static void cqm_tally_exact(struct cqm_figure *figure, u64 bytes)
{
	figure->min += bytes;
	figure->max += bytes;
	figure->count += bytes;
	figure->guess += bytes;
}

/* Call before the claims' lines are brought up to date. */
void cqm_tally_traffic(struct cqm_core *core, const struct cqm_sample *sample)
{
	unsigned int domain = cqm_domain(core, sample->rmid->pool, sample->node);
	struct cqm_rmid *rmid = sample->rmid;
	struct cqm_monr *monr;

	if (sample->known[CQM_TOTAL] && sample->known[CQM_LOCAL] &&
	    cqm_author_is_alone(rmid, sample->node, true)) {
		for (monr = rmid->author->monr; monr; monr = monr->parent) {
			for (int event = 0; event < CQM_NR_COUNTERS; event++)
				cqm_tally_exact(&monr->tallies[domain].figures[event],
						sample->bytes[event]);
		}
		return;
	}

	for (monr = cqm_sum_claims(rmid, sample->node, true); monr; monr = monr->sum.next) {
		struct cqm_tally *tally = &monr->tallies[domain];
		struct cqm_sum *sum = &monr->sum;

		sum->listed = false;
		for (int event = 0; event < CQM_NR_COUNTERS; event++) {
			if (!sample->known[event] && (sum->active || sum->lines))
				cqm_tally_error(core, tally, event, sample->elapsed);
			else if (sample->known[event] && sample->bytes[event])
				cqm_tally_bytes(core, sum, &tally->figures[event], sample, event);
		}
	}
}

/* Add an RMID's lines to the occupancy figures, or with a @sign of -1 take them out. */
static void cqm_tally_lines(struct cqm_core *core, struct cqm_rmid *rmid, unsigned int n, int sign)
{
	unsigned int domain = cqm_domain(core, rmid->pool, n);
	struct cqm_node *node = &rmid->nodes[n];
	struct cqm_claim *claim;
	struct cqm_monr *monr;

	if (!node->occupancy && !node->unknown)
		return;

	if (!node->unknown && !rmid->author->old[n] && cqm_author_is_alone(rmid, n, false)) {
		for (monr = rmid->author->monr; monr; monr = monr->parent) {
			monr->tallies[domain].figures[CQM_OCCUPANCY].min += sign * node->occupancy;
			monr->tallies[domain].figures[CQM_OCCUPANCY].max += sign * node->occupancy;
		}
		return;
	}

	for (monr = cqm_sum_claims(rmid, n, false); monr; monr = monr->sum.next) {
		struct cqm_figure *figure = &monr->tallies[domain].figures[CQM_OCCUPANCY];
		u64 least = cqm_less(node->occupancy, cqm_lines_outside(core, &monr->sum, node));

		monr->sum.listed = false;
		figure->min += sign * least;
		figure->max += sign * clamp(monr->sum.lines, least, node->occupancy);
		if (node->unknown && (monr->sum.lines || !monr->parent))
			figure->errors += sign;
	}

	list_for_each_entry(claim, &rmid->claims, by_rmid)
		cqm_old_tally(core, claim, domain)->old += sign * (u64)claim->old[n];
}

/* Call before any change to an RMID's occupancy, its author or its claims' lines. */
void cqm_tally_unsettle(struct cqm_core *core, struct cqm_rmid *rmid)
{
	if (!list_empty(&rmid->unsettled))
		return;

	for (unsigned int n = 0; n < core->config.nr_nodes; n++)
		cqm_tally_lines(core, rmid, n, -1);
	list_add(&rmid->unsettled, &rmid->pool->unsettled);
}

/* Put off until a figure is wanted, so that N changes to one RMID do not cost N * N. */
void cqm_tally_settle(struct cqm_core *core, struct cqm_pool *pool)
{
	struct cqm_rmid *rmid, *next;

	list_for_each_entry_safe(rmid, next, &pool->unsettled, unsettled) {
		for (unsigned int n = 0; n < core->config.nr_nodes; n++)
			cqm_tally_lines(core, rmid, n, 1);
		list_del_init(&rmid->unsettled);
	}
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Guessing how a lender's traffic divides among its borrowers
 *
 * A slot is taken to go on at the rate that it had while it was measured, as far
 * as the lender's traffic allows. No bound and no count depends on this file.
 */

#include <linux/string.h>

#include "internal.h"

/* A rate follows about the last two turns of the default length. */
#define CQM_RATE_NS	(2 * NSEC_PER_SEC)

/* A slot that does not run for longer is asleep, and that time is in no rate. */
#define CQM_PAUSE_NS	(500 * NSEC_PER_MSEC)

/* Heat follows a load that stops. */
#define CQM_HEAT_NS	NSEC_PER_SEC
#define CQM_PEAK_NS	(8 * NSEC_PER_SEC)	/* spans the pauses of one that is bursty */

/* In &cqm_slot.measured: the reading in hand is its first, and says nothing of a rate. */
#define CQM_JUST_STARTED 1

/* Longer than the pauses of a load that comes in lumps, and shorter than a sweep. */
#define CQM_RECENT_NS	(900 * NSEC_PER_MSEC)

/* Less than most of a turn says too little about a load that comes in lumps. */
static bool cqm_long_enough(struct cqm_core *core, u64 ns)
{
	return ns >= min(core->config.period, NSEC_PER_SEC) * 3 / 4;
}

static bool cqm_is_rated(struct cqm_core *core, struct cqm_slot *slot)
{
	return cqm_long_enough(core, slot->measured);
}

static void cqm_heat(struct cqm_slot *slot, u64 bytes)
{
	slot->heat += bytes;
	slot->recent += bytes;
}

static u64 cqm_bytes_in(struct cqm_slot *slot, struct cqm_rate *rate, u64 ns)
{
	return mul_u64_u64_div_u64(rate->bytes, ns, slot->measured);
}

static void cqm_rate_fade(struct cqm_core *core, struct cqm_slot *slot)
{
	slot->measured /= 2;
	slot->first = 0;
	slot->fades = min(slot->fades + 1, 32);
	for (unsigned int n = 0; n < core->config.nr_nodes; n++) {
		for (int event = 0; event < CQM_NR_COUNTERS; event++)
			slot->rates[n][event].bytes /= 2;
	}
}

/* Not at the end of a turn: write-backs that belong to it are still to come. */
void cqm_guess_new_turn(struct cqm_core *core, struct cqm_slot *slot)
{
	if (cqm_is_rated(core, slot))
		slot->unrated = 0;
	if (slot->measured > CQM_RATE_NS)
		cqm_rate_fade(core, slot);
	slot->fades = 0;

	/* The first turn can have come before the cache was full, so the second replaces it. */
	if (slot->returned || !slot->waited || !cqm_is_rated(core, slot))
		return;

	slot->returned = true;
	slot->first = slot->measured;
	for (unsigned int n = 0; n < core->config.nr_nodes; n++) {
		for (int event = 0; event < CQM_NR_COUNTERS; event++)
			slot->rates[n][event].first = slot->rates[n][event].bytes;
	}
}

static void cqm_time_unrated(struct cqm_core *core, struct cqm_slot *slot, u64 ns)
{
	if (!slot->unrated)
		slot->unrated_from = core->now - ns;
	slot->unrated += ns;
	slot->unrated_to = core->now;
}

/* The slot's load changed at @since. */
void cqm_guess_anew(struct cqm_core *core, struct cqm_slot *slot, u64 since)
{
	memset(slot->rates, 0, core->config.nr_nodes * sizeof(*slot->rates));
	slot->measured = 0;
	slot->first = 0;
	slot->unrated = 0;
	cqm_time_unrated(core, slot, core->now - since);
}

/* A loud holder that has stopped must not keep its lease until its heat has faded. */
static void cqm_notice_stop(struct cqm_core *core, struct cqm_slot *slot)
{
	u64 elapsed = cqm_less(slot->heat_at, slot->recent_at), rate;

	if (elapsed < CQM_RECENT_NS)
		return;

	rate = mul_u64_u64_div_u64(slot->recent, CQM_HEAT_NS, elapsed);
	if (slot->kept && slot->held && slot->recent_at >= slot->since && rate < slot->heat / 4) {
		slot->heat = rate;
		cqm_guess_anew(core, slot, core->now);
	}
	slot->recent = 0;
	slot->recent_at = slot->heat_at;
}

/* The rate that the slot is likely to have if it holds a lease from now on. */
u64 cqm_slot_rate(struct cqm_core *core, struct cqm_slot *slot)
{
	u64 elapsed = cqm_less(slot->pool->read_at, slot->heat_at), rate = 0;

	slot->heat = mul_u64_u64_div_u64(slot->heat, CQM_HEAT_NS, CQM_HEAT_NS + elapsed);
	slot->unrated_heat = mul_u64_u64_div_u64(slot->unrated_heat, CQM_HEAT_NS,
						 CQM_HEAT_NS + elapsed);
	slot->peak = mul_u64_u64_div_u64(slot->peak, CQM_PEAK_NS, CQM_PEAK_NS + elapsed);
	slot->heat_at += elapsed;

	/* A burst is worth keeping a lease for, but less so than a steady load. */
	slot->peak = max(slot->peak, slot->heat / 32);
	cqm_notice_stop(core, slot);

	/* A turn is too short for the heat to build up. */
	if (!slot->kept && cqm_is_rated(core, slot) && core->now - slot->ran_at < CQM_RATE_NS) {
		for (unsigned int n = 0; n < core->config.nr_nodes; n++)
			rate += cqm_bytes_in(slot, &slot->rates[n][CQM_TOTAL], NSEC_PER_SEC);
	}
	return max3(rate, slot->heat, slot->peak);
}

/* The slot that has all of an RMID's traffic to itself, if any: now, or as write-backs. */
static struct cqm_slot *cqm_sole_user(struct cqm_rmid *rmid, unsigned int active)
{
	struct cqm_claim *author = rmid->author;

	if (active > author->active || !author->monr->parent)
		return NULL;
	return author->slot;
}

static void cqm_time_measured(struct cqm_core *core, struct cqm_slot *slot, u64 ns)
{
	u64 first;

	if (slot->measured > 2 * CQM_RATE_NS) {
		slot->unrated = 0;
		cqm_rate_fade(core, slot);
	}
	slot->measured += ns;
	slot->waited = 0;

	first = cqm_long_enough(core, slot->measured - slot->first) ? slot->first : 0;
	slot->measured -= first;
	slot->first -= first;
	for (unsigned int n = 0; n < core->config.nr_nodes; n++) {
		for (int event = 0; event < CQM_NR_COUNTERS; event++) {
			struct cqm_rate *rate = &slot->rates[n][event];

			rate->guessed = 0;
			rate->bytes -= first ? rate->first : 0;
		}
	}
}

/* Call once for each reading of an RMID, before cqm_guess(). */
void cqm_guess_time(struct cqm_core *core, struct cqm_rmid *rmid, unsigned int active,
		    u64 elapsed)
{
	struct cqm_slot *sole = cqm_sole_user(rmid, active);
	struct cqm_claim *claim;

	list_for_each_entry(claim, &rmid->claims, by_rmid) {
		struct cqm_slot *slot = claim->slot;
		u64 ns;

		if (!claim->active || !slot)
			continue;

		ns = min(core->now - claim->ran_at, elapsed + CQM_PAUSE_NS);
		claim->ran_at = core->now;
		/* Nobody knows when in that time an idle holder started. Its turn starts now. */
		if (slot == sole && !slot->measured && !slot->unrated) {
			slot->since = slot->kept ? slot->since : core->now;
			ns = CQM_JUST_STARTED;
		}

		if (slot == sole)
			cqm_time_measured(core, slot, ns);
		else if (cqm_is_rated(core, slot))
			slot->waited += ns;
		else
			cqm_time_unrated(core, slot, ns);
	}
}

/* A slot's first rate is also the best guess for the time that it borrowed before. */
static void cqm_guess_late(struct cqm_slot *slot, unsigned int domain, struct cqm_rate *rate,
			   enum cqm_event_id event)
{
	s64 bytes = cqm_bytes_in(slot, rate, slot->unrated) - rate->late;

	rate->late += bytes;
	for (struct cqm_monr *monr = slot->monr; monr; monr = monr->parent) {
		struct cqm_figure *figure = &monr->tallies[domain].figures[event];

		/* An ancestor's rough guesses are also for others, and have to stand. */
		figure->late += monr == slot->monr ? bytes : bytes - rate->rough;
		figure->late_from = slot->unrated_from;
		figure->late_to = slot->unrated_to;
	}
	rate->rough = 0;
}

static void cqm_measure(struct cqm_core *core, struct cqm_slot *slot,
			const struct cqm_sample *sample, enum cqm_event_id event)
{
	struct cqm_rate *rate = &slot->rates[sample->node][event];
	u64 bytes = cqm_less(sample->bytes[event], sample->foreign);

	/* Assume that the rate holds through a reading that failed. */
	if (!sample->known[event] && sample->active &&
	    slot->measured > sample->elapsed + NSEC_PER_MSEC)
		bytes = mul_u64_u64_div_u64(rate->bytes, sample->elapsed,
					    slot->measured - sample->elapsed);

	/* Write-backs after a turn make up for those that its start lacked, which fades. */
	if (slot->measured > CQM_JUST_STARTED)
		rate->bytes += sample->rmid->holder == slot ? bytes : bytes >> slot->fades;
	if (event == CQM_TOTAL)
		cqm_heat(slot, bytes);
	if (slot->unrated && cqm_is_rated(core, slot))
		cqm_guess_late(slot, cqm_domain(core, slot->pool, sample->node), rate, event);
}

/*
 * What the slot's rate comes to since it was last measured, less what has been
 * guessed. A load comes in lumps, so one reading makes up for another.
 */
static u64 cqm_due(struct cqm_core *core, struct cqm_slot *slot, struct cqm_rate *rate)
{
	if (!cqm_is_rated(core, slot))
		return 0;

	/* But not for a rate that was too high for long. */
	rate->guessed = max(rate->guessed,
			    cqm_bytes_in(slot, rate, cqm_less(slot->waited, CQM_RATE_NS)));
	return cqm_less(cqm_bytes_in(slot, rate, slot->waited), rate->guessed);
}

static void cqm_guess_roughly(struct cqm_core *core, struct cqm_slot *slot, unsigned int node,
			      enum cqm_event_id event, u64 bytes)
{
	slot->rates[node][event].rough += bytes;
	slot->monr->tallies[cqm_domain(core, slot->pool, node)].figures[event].rough += bytes;
}

/* If only borrowers ran, those with no rate yet have equal shares of what is usual. */
static void cqm_divide_rest(struct cqm_core *core, const struct cqm_sample *sample,
			    enum cqm_event_id event, u64 bytes, unsigned int nr)
{
	struct cqm_slot *lender = sample->rmid->holder;
	struct cqm_claim *claim;

	if (!nr || !lender || lender->claim->active)
		return;

	bytes = min(bytes, cqm_bytes(2 * lender->level.usual, sample->elapsed));
	list_for_each_entry(claim, &sample->rmid->claims, by_rmid) {
		if (!claim->active || !claim->slot || cqm_is_rated(core, claim->slot))
			continue;

		claim->guess[event] = div_u64(bytes, nr);
		cqm_guess_roughly(core, claim->slot, sample->node, event, claim->guess[event]);
	}
}

/*
 * How much of @due can be guessed. Write-backs come late, so a lender's traffic
 * can lag behind its borrowers' rates, by as much as the lines that it has.
 */
static u64 cqm_guess_room(const struct cqm_sample *sample, enum cqm_event_id event, u64 due)
{
	struct cqm_node *node = &sample->rmid->nodes[sample->node];
	u64 room = sample->bytes[event] + node->credit[event];

	node->credit[event] = min(cqm_less(room, due), node->occupancy);
	return min(room, due);
}

static void cqm_divide(struct cqm_core *core, const struct cqm_sample *sample,
		       enum cqm_event_id event)
{
	u64 bytes = sample->bytes[event], sum = 0, room;
	struct cqm_rmid *rmid = sample->rmid;
	struct cqm_slot *alone = NULL;
	unsigned int nr_unrated = 0;
	struct cqm_claim *claim;

	list_for_each_entry(claim, &rmid->claims, by_rmid) {
		struct cqm_slot *slot = claim->slot;

		claim->guess[event] = 0;
		if (!claim->active || !slot || !slot->parent)
			continue;

		claim->guess[event] = cqm_due(core, slot, &slot->rates[sample->node][event]);
		alone = slot;
		nr_unrated += !cqm_is_rated(core, slot);
		sum += claim->guess[event];
	}

	if (event == CQM_TOTAL)
		rmid->unexplained += cqm_less(bytes, sum);
	if (event == CQM_TOTAL && rmid->holder && nr_unrated)
		rmid->holder->unrated_heat += cqm_less(bytes, sum);
	/* What one borrower did alone is no guess, and must not be guessed again. */
	if (sample->active == 1 && alone) {
		if (nr_unrated)
			cqm_guess_roughly(core, alone, sample->node, event, bytes);
		else
			alone->rates[sample->node][event].guessed += bytes;
		cqm_heat(alone, event == CQM_TOTAL ? min(bytes, sum) : 0);
		return;
	}

	room = cqm_guess_room(sample, event, sum);
	list_for_each_entry(claim, &rmid->claims, by_rmid) {
		if (!claim->guess[event])
			continue;

		if (sum > room)
			claim->guess[event] = mul_u64_u64_div_u64(claim->guess[event], room, sum);
		claim->slot->rates[sample->node][event].guessed += claim->guess[event];
		if (event == CQM_TOTAL)
			cqm_heat(claim->slot, claim->guess[event]);
	}
	cqm_divide_rest(core, sample, event, cqm_less(bytes, sum), nr_unrated);
}

/* Learn from a sample if it is one slot's, or else set the guesses of the claims that ran. */
void cqm_guess(struct cqm_core *core, const struct cqm_sample *sample)
{
	struct cqm_slot *slot = cqm_sole_user(sample->rmid, sample->active);

	for (int event = 0; event < CQM_NR_COUNTERS; event++) {
		if (slot)
			cqm_measure(core, slot, sample, event);
		else if (sample->active)
			cqm_divide(core, sample, event);
	}
}

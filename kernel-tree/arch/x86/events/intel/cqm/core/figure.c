// SPDX-License-Identifier: GPL-2.0
/*
 * What a reader may be told
 */

#include "internal.h"

/**
 * cqm_figure_add() - add up figures, as of the last sweep
 * @core:	the core
 * @monr:	a watched monr
 * @domain:	one domain
 * @event:	one event
 * @sum:	what to add it to
 */
void cqm_figure_add(struct cqm_core *core, struct cqm_monr *monr, unsigned int domain,
		    enum cqm_event_id event, struct cqm_figure *sum)
{
	struct cqm_pool *pool = &core->pools[domain / core->config.nr_nodes];
	const struct cqm_figure *figure = &monr->tallies[domain].figures[event];

	if (monr->slots[pool->index].passed_over)
		cqm_prior_lower(core, monr, domain);

	if (event == CQM_OCCUPANCY) {
		/* A cache with no CPU is taken to be flushed, as resctrl does. */
		if (!pool->online)
			return;
		cqm_tally_settle(core, pool);
	}

	cqm_figure_merge(sum, figure);
	/* Some unwatched lines are always hot. A tenth cannot hide a hog. */
	sum->warm |= figure->prior > core->config.domain_size / 10;
}

/**
 * cqm_occupancy_known() - say whether the lower bound will do for the occupancy
 * @core:	the core
 * @figure:	a sum of occupancy figures
 *
 * Return: true if it can lack no more than resctrl's own figures can, or 5%.
 */
bool cqm_occupancy_known(const struct cqm_core *core, const struct cqm_figure *figure)
{
	if (figure->errors || figure->warm)
		return false;

	return figure->max - figure->min <= max(core->config.threshold, figure->min / 20);
}

/* What happened between two figures of traffic, whose times are @start and @end. */
struct cqm_interval cqm_interval(const struct cqm_figure *from, const struct cqm_figure *to,
				 u64 start, u64 end)
{
	struct cqm_interval interval = {
		.length		= end - start,
		.unread		= min(to->errors - from->errors, end - start),
		.min		= to->min - from->min,
		.max		= to->max - from->max,
		.count		= to->count - from->count,
		.guess		= to->guess - from->guess,
		.in_doubt	= to->doubts != from->doubts,
	};

	/* The reader has already had an answer for the time before @start. */
	if (to->late_to > max(start, to->late_from)) {
		s64 late = to->late - from->late;
		u64 part = mul_u64_u64_div_u64(abs(late), to->late_to - max(start, to->late_from),
					       to->late_to - to->late_from);

		interval.guess = cqm_less(interval.guess, to->rough - from->rough);
		interval.guess = late < 0 ? cqm_less(interval.guess, part) : interval.guess + part;
	}

	interval.guess = clamp(interval.guess, interval.count,
			       interval.in_doubt ? interval.max : interval.count);
	return interval;
}

/**
 * cqm_running_ns() - choose the running time to report with a count
 * @interval:	the count, and what else is known
 *
 * perf multiplies a count by enabled / running, which assumes that the measured
 * time was typical. Here it is not: monrs are measured because they are loud.
 * So the running time is chosen to make that product the guess, and the
 * percentage that perf prints is the share of the figure that was measured.
 *
 * Return: A time that is the whole interval only if the count is exact.
 */
u64 cqm_running_ns(const struct cqm_interval *interval)
{
	u64 running = interval->length - interval->unread;

	if (!interval->in_doubt)
		return running;
	if (!interval->count)
		return 0;

	/* perf prints two decimals. */
	return min(mul_u64_u64_div_u64(running, interval->count, interval->guess),
		   running - DIV_ROUND_UP_ULL(running, 1000));
}

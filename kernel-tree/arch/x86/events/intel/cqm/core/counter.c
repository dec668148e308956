// SPDX-License-Identifier: GPL-2.0
/*
 * One hardware bandwidth counter
 *
 * Counters wrap, and they also restart. AMD's parts have fewer counters than
 * RMIDs: an RMID that no CPU carries may lose its counter, reads Unavailable
 * from then on, and starts from zero when it is used again. Only the newer ones
 * say so when it has.
 */

#include <linux/perf/counter.h>

#include "internal.h"

static bool cqm_counter_fail(struct cqm_counter *counter, enum cqm_status status, bool ran)
{
	if (status == CQM_UNAVAILABLE && !ran) {
		/* What was missed before may still turn up in the next value. */
		if (counter->state != CQM_COUNTER_LOST)
			counter->state = CQM_COUNTER_IDLE;
		return true;
	}

	if (counter->state != CQM_COUNTER_UNREAD)
		counter->state = CQM_COUNTER_LOST;
	return false;
}

/**
 * cqm_counter_update() - take a reading
 * @counter:	the counter
 * @width:	its width in bits
 * @most:	the most that it can have counted since the previous reading
 * @status:	how the reading went
 * @raw:	the value, if there is one
 * @ran:	whether a CPU has carried the RMID since the previous reading
 * @units:	returns the traffic since the previous value, or the best guess
 *
 * Return: true if @units is all the traffic since the previous reading.
 */
bool cqm_counter_update(struct cqm_counter *counter, unsigned int width, u64 most,
			enum cqm_status status, u64 raw, bool ran, u64 *units)
{
	enum cqm_counter_state state = counter->state;
	u64 prev = counter->prev;

	*units = 0;
	if (status != CQM_OK && status != CQM_RESTARTED)
		return cqm_counter_fail(counter, status, ran);

	counter->state = CQM_COUNTER_GOOD;
	counter->prev = raw;
	if (state == CQM_COUNTER_UNREAD)
		return false;

	/* The old counter took with it whatever it had counted since @prev. */
	if (status == CQM_RESTARTED) {
		*units = raw;
		return state == CQM_COUNTER_IDLE || (state == CQM_COUNTER_GOOD && !ran);
	}

	/* A counter that is lost and found between two readings looks as if it had wrapped. */
	*units = perf_counter_delta(prev, raw, width);
	if (state == CQM_COUNTER_GOOD && (raw >= prev || *units <= most))
		return true;

	/* Below the old value it has restarted. Above, it may have or not. */
	*units = raw < prev ? raw : raw - prev;
	return state == CQM_COUNTER_IDLE && (raw < prev || !prev || !ran);
}

// SPDX-License-Identifier: GPL-2.0
/*
 * An event's state, its group, and when the counters are swept for it
 *
 * A target is measured for as long as any event is open on it. An event only
 * takes differences, between the sweeps at which it starts and stops.
 */

#include <linux/jiffies.h>
#include <linux/ktime.h>
#include <linux/slab.h>

#include "task.h"

/* How long a sweep can be shared: at first, and while reads keep following one another. */
#define CQM_SHARE_NS		(10 * NSEC_PER_MSEC)
#define CQM_MAX_SHARE_NS	(100 * NSEC_PER_MSEC)

#define CQM_FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* One event can go through these on one sweep, if it does so in this order. */
enum cqm_action {
	CQM_OPEN,
	CQM_READ,
	CQM_RESET,
	CQM_ENABLE,
	CQM_DISABLE,
};

/**
 * struct cqm_event - what an event has in perf_event::pmu_private
 * @event:	the event
 * @siblings:	a leader's, from when they are opened: perf core lists them later
 * @sibling:	in that list
 * @member:	its place in its crew
 * @target:	what it measures
 * @sweep:	the last sweep that it used
 * @action:	what for
 * @forgiven:	time of gaps that have been reported and cleared
 * @on:		the user has enabled it
 * @on_exec:	the next exec will
 * @pinned:	it holds a pin on the target
 * @failed:	a read has reported a gap that the event has no times to show
 */
struct cqm_event {
	struct perf_event	*event;
	struct list_head	siblings;
	struct list_head	sibling;
	struct cqm_member	member;
	struct cqm_target	target;
	u64			sweep;
	enum cqm_action		action;
	u64			forgiven;
	bool			on;
	bool			on_exec;
	bool			pinned;
	bool			failed;
};

static struct {
	u64			id;
	enum cqm_action		action;		/* that it was made for */
	u64			start;
	u64			end;
	unsigned long		read_jiffies;	/* when a read last shared it */
} cqm_last_sweep;

static atomic_t cqm_nr_on_exec;

static struct cqm_event *cqm_event(struct perf_event *event)
{
	return event->pmu_private;
}

static bool cqm_is_occupancy(struct perf_event *event)
{
	return cqm_attr_id(&event->attr) == QOS_L3_OCCUP_EVENT_ID;
}

static void cqm_sweep_for(enum cqm_action action)
{
	cqm_cells_settle(false);
	cqm_sweep(&cqm_core);
	cqm_last_sweep.id++;
	cqm_last_sweep.action = action;
	cqm_last_sweep.start = ktime_get_ns();
	cqm_last_sweep.end = cqm_last_sweep.start + CQM_SHARE_NS;
}

static bool cqm_can_share_sweep(struct cqm_event *ce, enum cqm_action action)
{
	if (ce->sweep != cqm_last_sweep.id)
		return action == cqm_last_sweep.action;
	return action > ce->action && (action == CQM_RESET || action == CQM_ENABLE);
}

/*
 * A collector does the same things to all its events at once, and one sweep does
 * for all of them. That keeps the cost linear, and the figures add up.
 */
static void cqm_event_sweep(struct cqm_event *ce, enum cqm_action action)
{
	bool reading = action == CQM_READ && cqm_last_sweep.action == CQM_READ;

	if (!cqm_can_share_sweep(ce, action) || cqm_last_sweep.start < cqm_core.started_at) {
		cqm_sweep_for(action);
	} else if (!reading || time_after(jiffies, cqm_last_sweep.read_jiffies)) {
		/* The clock would be a large part of a read, so those look once in a tick. */
		u64 now = ktime_get_ns();

		if (now > cqm_last_sweep.end) {
			cqm_sweep_for(action);
		} else if (reading) {
			/* Not where counting starts or stops: there, age is an error. */
			cqm_last_sweep.end = min(now + CQM_SHARE_NS,
						 cqm_last_sweep.start + CQM_MAX_SHARE_NS);
			cqm_last_sweep.read_jiffies = jiffies;
		}
	}
	ce->sweep = cqm_last_sweep.id;
	ce->action = action;
}

static bool cqm_event_should_count(struct perf_event *event)
{
	/* A leader lets go of its siblings before it is closed, which needs cqm_mutex. */
	return cqm_event(event)->on && cqm_event(READ_ONCE(event->group_leader))->on;
}

/* Start or stop the event, as of the last sweep, if it is in the wrong state. */
static void cqm_event_settle(struct perf_event *event)
{
	struct cqm_event *ce = cqm_event(event);

	if (cqm_event_should_count(event) == ce->member.counting)
		return;

	ce->sweep = cqm_last_sweep.id;
	ce->action = ce->member.counting ? CQM_DISABLE : CQM_ENABLE;
	if (ce->member.counting)
		cqm_member_stop(&ce->member);
	else
		cqm_member_start(&ce->member);
}

static void cqm_event_turn(struct perf_event *event, bool on)
{
	struct cqm_event *ce = cqm_event(event), *sibling;

	ce->on = on;
	if (cqm_event_should_count(event) == ce->member.counting)
		return;

	cqm_tasks_warm(ce->target.tasks);
	cqm_event_sweep(ce, on ? CQM_ENABLE : CQM_DISABLE);
	cqm_event_settle(event);
	list_for_each_entry(sibling, &ce->siblings, sibling)
		cqm_event_settle(sibling->event);
}

/* As with a pinned event of any PMU, enabling is the way out of the error state. */
static void cqm_event_forgive(struct perf_event *event)
{
	struct cqm_event *ce = cqm_event(event);

	if (ce->failed && !cqm_is_occupancy(event)) {
		struct cqm_values values = cqm_member_read(&ce->member);

		ce->forgiven = values.enabled - values.running;
	}
	ce->failed = false;
}

void cqm_event_enable(struct perf_event *event)
{
	struct perf_event *sibling;

	guard(cqm)();

	if (cqm_event(event)->failed) {
		cqm_sweep_for(CQM_ENABLE);
		cqm_event_forgive(event);
		for_each_sibling_event(sibling, event)
			cqm_event_forgive(sibling);
	}
	cqm_event_turn(event, true);
}

void cqm_event_disable(struct perf_event *event)
{
	guard(cqm)();
	cqm_event_turn(event, false);
}

void cqm_event_reset(struct perf_event *event)
{
	struct cqm_event *ce = cqm_event(event);

	if (cqm_is_occupancy(event))
		return;

	guard(cqm)();
	if (ce->member.counting)
		cqm_event_sweep(ce, CQM_RESET);
	cqm_member_reset(&ce->member);
}

/* Hand the event's result to perf core. Returns false if there was a gap. */
static bool cqm_event_report(struct perf_event *event)
{
	struct cqm_event *ce = cqm_event(event);
	struct cqm_values values = cqm_member_read(&ce->member);

	local64_set(&event->count, values.count);
	event->total_time_enabled = values.enabled;
	event->total_time_running = values.running + ce->forgiven;
	return event->total_time_running == values.enabled;
}

static bool cqm_event_has_times(struct perf_event *event)
{
	return (event->attr.read_format & CQM_FORMAT_TIMES) == CQM_FORMAT_TIMES;
}

/* Can one running time speak for both? A bound's is short only after an error. */
static bool cqm_scale_alike(struct perf_event *a, struct perf_event *b)
{
	if (cqm_attr_bound(&a->attr) || cqm_attr_bound(&b->attr))
		return false;
	return cqm_is_occupancy(a) == cqm_is_occupancy(b);
}

/*
 * A group has only its leader's times. If those cannot speak for all, nor could
 * they drop to zero after a gap: tools subtract one reading from the next. So
 * such a group fails to read instead.
 */
static int cqm_read_group(struct perf_event *event)
{
	struct perf_event *leader = event->group_leader, *sibling;
	bool complete = cqm_event_report(leader);
	bool alike = cqm_event_has_times(event);

	for_each_sibling_event(sibling, leader) {
		complete &= cqm_event_report(sibling);
		alike &= cqm_scale_alike(sibling, leader);
		if (sibling->total_time_enabled == leader->total_time_enabled)
			leader->total_time_running = min(leader->total_time_running,
							 sibling->total_time_running);
		else if (sibling->total_time_running != sibling->total_time_enabled)
			alike = false;
	}
	if (complete || alike)
		return 0;

	cqm_event(leader)->failed = true;
	for_each_sibling_event(sibling, leader)
		cqm_event(sibling)->failed = true;
	return -ENODATA;
}

static int __cqm_event_read(struct perf_event *event)
{
	struct cqm_event *ce = cqm_event(event);

	if (cqm_event(event->group_leader)->on)
		cqm_event_sweep(ce, CQM_READ);
	if (cqm_target_lost(ce->target))
		return -ENODATA;

	if (event->attr.read_format & PERF_FORMAT_GROUP)
		return cqm_read_group(event);
	if (cqm_event_report(event) || cqm_event_has_times(event))
		return 0;

	/* Not end of file, which libvirt takes for a count of zero. */
	ce->failed = true;
	return -ENODATA;
}

int cqm_event_read(struct perf_event *event)
{
	u64 sweep;
	int ret;

	cqm_lock();
	sweep = cqm_last_sweep.id;
	ret = __cqm_event_read(event);

	/* Most reads share a sweep, and leave the worker nothing new to do. */
	if (sweep == cqm_last_sweep.id)
		rt_mutex_unlock(&cqm_mutex);
	else
		cqm_unlock();
	return ret;
}

/* An event that cannot show a gap had better not have one. */
static bool cqm_event_needs_pin(struct perf_event *event)
{
	struct perf_event *leader = event->group_leader;

	if (event->attr.pinned)
		return true;
	if (cqm_attr_bound(&event->attr) && cqm_attr_bound(&leader->attr))
		return false;
	if (!cqm_event_has_times(event) && !cqm_attr_bound(&event->attr))
		return true;

	return event != leader && !cqm_scale_alike(event, leader) &&
	       ((event->attr.read_format | leader->attr.read_format) & PERF_FORMAT_GROUP);
}

int cqm_event_open(struct perf_event *event)
{
	struct cqm_event *ce __free(kfree) = kzalloc_obj(*ce);
	struct perf_event *leader = event->group_leader;
	int ret;

	if (!ce)
		return -ENOMEM;

	guard(cqm)();

	ce->target = leader == event ? cqm_crew_target(event) : cqm_event(leader)->target;
	ce->pinned = cqm_event_needs_pin(event);
	ret = cqm_target_get(&ce->target, event, ce->pinned);
	if (ret)
		return ret;

	ret = cqm_member_join(&ce->member, event, ce->target);
	if (ret) {
		cqm_target_put(ce->target, ce->pinned);
		return ret;
	}

	ce->on = !event->attr.disabled;
	cqm_core.nr_gauges += cqm_is_occupancy(event) && ce->target.monr != cqm_core.root;
	if (ce->target.tasks) {
		list_add_tail(&event->active_entry, &ce->target.tasks->events);
		ce->on_exec = event->attr.enable_on_exec;
		atomic_add(ce->on_exec, &cqm_nr_on_exec);
	}

	event->pmu_private = ce;
	ce->event = event;
	INIT_LIST_HEAD(&ce->siblings);
	INIT_LIST_HEAD(&ce->sibling);
	if (leader != event)
		list_add_tail(&ce->sibling, &cqm_event(leader)->siblings);

	if (cqm_event_should_count(event)) {
		cqm_tasks_warm(ce->target.tasks);
		cqm_event_sweep(ce, CQM_OPEN);
		cqm_member_start(&ce->member);
	}
	retain_and_null_ptr(ce);
	return 0;
}

void cqm_event_close(struct perf_event *event)
{
	struct cqm_event *ce = cqm_event(event), *sibling, *next;

	guard(cqm)();

	list_del(&ce->sibling);
	list_for_each_entry_safe(sibling, next, &ce->siblings, sibling) {
		list_del_init(&sibling->sibling);
		cqm_event_turn(sibling->event, sibling->on);
	}

	if (ce->target.tasks) {
		list_del(&event->active_entry);
		atomic_sub(ce->on_exec, &cqm_nr_on_exec);
	}
	cqm_core.nr_gauges -= cqm_is_occupancy(event) && ce->target.monr != cqm_core.root;
	cqm_member_leave(&ce->member);
	cqm_target_put(ce->target, ce->pinned);
	kfree(ce);
}

/* The current task, which is tagged, has called exec. */
void cqm_events_exec(void)
{
	struct cqm_tasks *targets[CQM_MAX_OVERLAP];
	struct perf_event *event;

	if (!atomic_read(&cqm_nr_on_exec))
		return;

	guard(cqm)();
	for (unsigned int nr = cqm_task_targets(current, targets); nr--;) {
		int enabled = 0;

		list_for_each_entry(event, &targets[nr]->events, active_entry) {
			struct cqm_event *ce = cqm_event(event);

			enabled += ce->on_exec;
			ce->on |= ce->on_exec;
			ce->on_exec = false;
		}
		if (!enabled)
			continue;

		targets[nr]->cold = false;
		atomic_sub(enabled, &cqm_nr_on_exec);
		cqm_sweep_for(CQM_ENABLE);
		list_for_each_entry(event, &targets[nr]->events, active_entry)
			cqm_event_settle(event);
	}
}

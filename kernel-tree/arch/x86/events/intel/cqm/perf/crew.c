// SPDX-License-Identifier: GPL-2.0
/*
 * Events that a tool adds up
 *
 * Tools open an event on each CPU, or on each thread of a process, and print the
 * sum of those that are counted. The hardware has one figure for many CPUs, and
 * a sum with a part left out looks just like a whole one. So the like events
 * that one process opens on one cgroup or one process form a crew:
 *
 * - The crew is divided into shares, by the domain of each event's CPU or by
 *   thread. One event reports a share's figure, and the others only its times.
 * - A domain with no event goes to a share in the same cache, or else on the
 *   same die.
 * - The shares agree on whether the sum is counted, and on how it scales.
 *
 * A second event on the same CPU or thread starts a second crew.
 */

#include <linux/bitmap.h>
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "perf.h"

/* What the events of a crew have in common. It has no padding. */
struct cqm_crew_id {
	u64			subject;	/* see cqm_crew_subject() */
	u64			domain_mask;
	u32			opener;
	u16			config;
	u8			on_cpu;
	u8			inherit;
};

struct cqm_crew {
	struct cqm_crew_id	id;
	struct hlist_node	hash;
	struct xarray		members;	/* by key */
	struct list_head	shares;
	unsigned int		nr_counting;	/* shares */
	u64			swept_at;	/* that it is up to date with */
	u64			round;		/* of reads, see cqm_member_reports() */
	u64			left;		/* the round in which a member last did */
	enum cqm_event_id	event;
	unsigned int		bound;
	bool			has_threads;	/* each event has a target of its own */
	bool			divided;	/* each share knows its domains */
	bool			known;		/* the sum of the occupancies is */
};

struct cqm_share {
	struct cqm_crew		*crew;
	struct cqm_target	target;
	int			home;		/* the domain of its CPUs, or -1 */
	struct list_head	entry;
	struct cqm_member	*reporter;	/* if none, see cqm_member_reports() */
	u64			round;		/* in which it last reported an occupancy */
	unsigned int		nr_members;
	unsigned int		nr_counting;
	struct cqm_figure	figure;		/* when it last counted */
	u64			time;		/* of @figure */
	struct cqm_interval	interval;	/* up to @figure */
	u64			unreported;
	u64			enabled;
	u64			running;
	unsigned int		from, to;	/* the span of @domains */
	unsigned long		domains[];
};

static DEFINE_HASHTABLE(cqm_crews, 10);

/* How far a domain is from a share's own. At 3 it is none of that share's business. */
static unsigned int cqm_distance(unsigned int home, unsigned int domain)
{
	struct cqm_cache *ours = cqm_cache(home / cqm_nr_nodes);
	struct cqm_cache *cache = cqm_cache(domain / cqm_nr_nodes);

	if (home == domain)
		return 0;
	if (cache == ours)
		return 1;
	return cache && cache->die == ours->die ? 2 : 3;
}

static struct cqm_share *cqm_nearest_share(struct cqm_crew *crew, unsigned int domain)
{
	struct cqm_share *share, *nearest = NULL;
	unsigned int least = 3;

	list_for_each_entry(share, &crew->shares, entry) {
		if (cqm_distance(share->home, domain) < least) {
			least = cqm_distance(share->home, domain);
			nearest = share;
		}
	}
	return nearest;
}

static bool cqm_crew_wants(struct cqm_crew *crew, unsigned int domain)
{
	unsigned int id = cqm_domain_id(domain);
	u64 mask = crew->id.domain_mask;

	return !mask || (id < BITS_PER_TYPE(mask) && (mask & BIT_ULL(id)));
}

static void cqm_share_choose_domains(struct cqm_share *share)
{
	for (unsigned int d = 0; d < cqm_nr_domains(); d++) {
		bool ours = share->home < 0 || (cqm_distance(share->home, d) < 3 &&
			    cqm_nearest_share(share->crew, d) == share);

		__assign_bit(d, share->domains, ours && cqm_crew_wants(share->crew, d));
	}
	share->from = find_first_bit(share->domains, cqm_nr_domains());
	share->to = min(find_last_bit(share->domains, cqm_nr_domains()) + 1, cqm_nr_domains());
}

static void cqm_share_take_figure(struct cqm_share *share)
{
	share->figure = (struct cqm_figure) {};
	share->time = max(share->time, cqm_target_time(share->target));
	for (unsigned int d = share->from; d < share->to; d++) {
		if (test_bit(d, share->domains))
			cqm_target_figure(share->target, d, share->crew->event, &share->figure);
	}
}

static void cqm_crew_divide(struct cqm_crew *crew)
{
	struct cqm_share *share;

	if (crew->divided)
		return;

	crew->divided = true;
	list_for_each_entry(share, &crew->shares, entry) {
		cqm_share_choose_domains(share);
		if (share->nr_counting)
			cqm_share_take_figure(share);
	}
}

static void cqm_crew_judge_occupancy(struct cqm_crew *crew)
{
	struct cqm_figure sum = {};
	struct cqm_share *share;

	list_for_each_entry(share, &crew->shares, entry)
		cqm_figure_merge(&sum, &share->figure);
	crew->known = crew->bound ? !sum.errors : cqm_occupancy_known(&cqm_core, &sum);
}

/*
 * A share that has no count drops out of the sum, so the others are scaled up to
 * its guess too. One that has nothing at all must not make the sum look certain.
 */
static void cqm_crew_scale_traffic(struct cqm_crew *crew)
{
	struct cqm_interval sum = {};
	struct cqm_share *share;
	u64 uncounted = 0, running;

	list_for_each_entry(share, &crew->shares, entry) {
		sum.length = max(sum.length, share->interval.length);
		sum.unread = max(sum.unread, share->interval.unread);
		sum.count += share->interval.count;
		sum.guess += share->interval.guess;
		sum.in_doubt |= share->interval.in_doubt;
		uncounted += share->interval.count ? 0 : share->interval.guess;
	}
	running = crew->bound ? (sum.unread ? 0 : sum.length) : cqm_running_ns(&sum);

	list_for_each_entry(share, &crew->shares, entry) {
		struct cqm_interval *interval = &share->interval;

		if (crew->bound)
			share->unreported += crew->bound == CQM_MIN ? interval->min : interval->max;
		else
			share->unreported += interval->count;

		if (interval->count && uncounted) {
			interval->guess = mul_u64_u64_div_u64(interval->guess, sum.guess,
							      sum.guess - uncounted);
			interval->in_doubt = true;
		}

		/* The sum is not whole, so no part of it may look whole. */
		interval->in_doubt |= sum.unread > interval->unread;

		if (interval->count && !crew->bound)
			share->running += cqm_running_ns(interval);
		else if (interval->length)
			share->running += mul_u64_u64_div_u64(interval->length, running,
							      sum.length);
	}
}

static void __cqm_crew_update(struct cqm_crew *crew)
{
	bool exact = !crew->bound;
	struct cqm_share *share;

	crew->swept_at = cqm_core.swept_at;
	if (!crew->nr_counting)
		return;

	list_for_each_entry(share, &crew->shares, entry) {
		u64 start = share->time;

		if (!share->nr_counting) {
			share->interval = (struct cqm_interval) {};
		} else if (crew->event == CQM_OCCUPANCY) {
			cqm_share_take_figure(share);
		} else {
			struct cqm_figure from = share->figure;

			cqm_share_take_figure(share);
			share->interval = cqm_interval(&from, &share->figure, start, share->time);
		}
		share->enabled += share->time - start;
		exact &= !share->interval.in_doubt && !share->interval.unread;
	}

	if (crew->event == CQM_OCCUPANCY) {
		cqm_crew_judge_occupancy(crew);
	} else if (exact) {
		list_for_each_entry(share, &crew->shares, entry) {
			share->unreported += share->interval.count;
			share->running += share->interval.length;
		}
	} else {
		cqm_crew_scale_traffic(crew);
	}
}

/* Bring a crew up to the last sweep, once for all its events. */
static void cqm_crew_update(struct cqm_crew *crew)
{
	if (crew->swept_at != cqm_core.swept_at)
		__cqm_crew_update(crew);
}

/* Add or remove a share, which can move domains between the others. */
static void cqm_crew_reshape(struct cqm_crew *crew, struct cqm_share *share, bool add)
{
	if (share->home >= 0)
		__cqm_crew_update(crew);

	if (add)
		list_add_tail(&share->entry, &crew->shares);
	else
		list_del(&share->entry);

	if (share->home < 0) {
		cqm_share_choose_domains(share);
		return;
	}

	/* The occupancy of a share that goes may have been reported in this round. */
	crew->divided = false;
	if (crew->nr_counting && (add || crew->event != CQM_OCCUPANCY))
		cqm_crew_divide(crew);
}

/* A crew is spread over threads or over CPUs. Both together would cost their product. */
static u64 cqm_crew_subject(struct perf_event *event, struct cqm_target target)
{
	if (!event->hw.target)
		return (unsigned long)target.monr;
	if (event->cpu < 0 || ATTR_CFG_GET_FLD(&event->attr, process))
		return event->hw.target->tgid;
	return event->hw.target->pid;
}

static struct cqm_crew_id cqm_crew_id(struct perf_event *event, struct cqm_target target)
{
	return (struct cqm_crew_id) {
		.subject	= cqm_crew_subject(event, target),
		.domain_mask	= ATTR_CFG_GET_FLD(&event->attr, domain_mask),
		.opener		= current->tgid,
		.config		= event->attr.config,
		.on_cpu		= event->cpu >= 0,
		.inherit	= !event->hw.target ? 0 :
				  event->attr.inherit + event->attr.inherit_thread,
	};
}

static unsigned long cqm_member_key(struct perf_event *event)
{
	unsigned long tid = event->hw.target ? event->hw.target->pid : 0;

	return event->cpu < 0 ? tid : tid * nr_cpu_ids + event->cpu;
}

static bool cqm_same_target(struct cqm_target a, struct cqm_target b)
{
	return a.monr == b.monr && a.tasks == b.tasks;
}

static struct cqm_target cqm_first_target(struct cqm_crew *crew)
{
	return list_first_entry(&crew->shares, struct cqm_share, entry)->target;
}

/* The oldest crew that has room for @event, and that has @target if that is not empty. */
static struct cqm_crew *cqm_crew_find(struct perf_event *event, struct cqm_target target)
{
	struct cqm_crew_id id = cqm_crew_id(event, target);
	struct cqm_crew *crew, *found = NULL;

	hash_for_each_possible(cqm_crews, crew, hash, jhash(&id, sizeof(id), 0)) {
		if (memcmp(&crew->id, &id, sizeof(id)) ||
		    xa_load(&crew->members, cqm_member_key(event)))
			continue;
		if (crew->has_threads || cqm_same_target(cqm_first_target(crew), target) ||
		    (!target.tasks && !cqm_target_ended(cqm_first_target(crew))))
			found = crew;
	}
	return found;
}

/* Events that divide a figure must have the same target, even if that has grown meanwhile. */
struct cqm_target cqm_crew_target(struct perf_event *event)
{
	struct cqm_target none = {};
	struct cqm_crew *crew;

	crew = event->hw.target ? cqm_crew_find(event, none) : NULL;
	return crew && !crew->has_threads ? cqm_first_target(crew) : none;
}

static struct cqm_crew *cqm_crew_create(struct perf_event *event, struct cqm_target target)
{
	struct cqm_crew *crew = kzalloc_obj(*crew);

	if (!crew)
		return NULL;

	crew->id = cqm_crew_id(event, target);
	crew->event = cqm_core_event(cqm_attr_id(&event->attr));
	crew->bound = cqm_attr_bound(&event->attr);
	crew->has_threads = event->cpu < 0 && !ATTR_CFG_GET_FLD(&event->attr, process);
	crew->divided = true;
	crew->known = true;
	xa_init(&crew->members);
	INIT_LIST_HEAD(&crew->shares);
	hash_add(cqm_crews, &crew->hash, jhash(&crew->id, sizeof(crew->id), 0));
	return crew;
}

static void cqm_crew_remove(struct cqm_crew *crew, unsigned long key)
{
	xa_erase(&crew->members, key);
	if (!list_empty(&crew->shares))
		return;

	hash_del(&crew->hash);
	xa_destroy(&crew->members);
	kfree(crew);
}

static struct cqm_share *cqm_share_get(struct cqm_crew *crew, struct cqm_target target, int home)
{
	struct cqm_share *share;

	list_for_each_entry(share, &crew->shares, entry) {
		/* There can be thousands, and none can match. */
		if (crew->has_threads)
			break;
		if (share->home == home)
			return share;
	}

	share = kzalloc(struct_size(share, domains, BITS_TO_LONGS(cqm_nr_domains())), GFP_KERNEL);
	if (!share)
		return NULL;

	share->crew = crew;
	share->target = target;
	share->home = home;
	cqm_crew_reshape(crew, share, true);
	return share;
}

/* Returns 0, -ENODEV for a CPU that is in no domain, or -ENOMEM. */
int cqm_member_join(struct cqm_member *member, struct perf_event *event, struct cqm_target target)
{
	int home = event->cpu < 0 ? -1 : cqm_cpu_domain(event->cpu);
	struct cqm_crew *crew;

	if (event->cpu >= 0 && home < 0)
		return -ENODEV;

	crew = cqm_crew_find(event, target) ?: cqm_crew_create(event, target);
	if (!crew)
		return -ENOMEM;

	member->key = cqm_member_key(event);
	if (!xa_insert(&crew->members, member->key, member, GFP_KERNEL))
		member->share = cqm_share_get(crew, target, home);
	if (!member->share) {
		cqm_crew_remove(crew, member->key);
		return -ENOMEM;
	}

	member->share->nr_members++;

	/* One that replaces another starts the next round. Any other may report in this one. */
	member->round = crew->left;
	if (crew->left != crew->round)
		member->share->round = 0;
	return 0;
}

/* What it has not reported goes to whichever event takes its place. */
void cqm_member_leave(struct cqm_member *member)
{
	struct cqm_share *share = member->share, *heir;
	struct cqm_crew *crew = share->crew;

	if (member->counting)
		cqm_member_stop(member);

	crew->left = crew->round;
	if (share->reporter == member)
		share->reporter = NULL;
	if (!--share->nr_members) {
		cqm_crew_reshape(crew, share, false);
		heir = share->home < 0 ? NULL : cqm_nearest_share(crew, share->home);
		if (heir)
			heir->unreported += share->unreported;
		kfree(share);
	}
	cqm_crew_remove(crew, member->key);
}

/*
 * A tool reads each event once in a round, and may disable or close it just
 * before or after. Whoever then takes over must not repeat an occupancy.
 */
static bool cqm_member_reports(struct cqm_member *member)
{
	struct cqm_share *share = member->share;
	struct cqm_crew *crew = share->crew;

	if (member->round == crew->round) {
		crew->round++;
		if (!crew->divided && crew->nr_counting) {
			cqm_crew_divide(crew);
			__cqm_crew_update(crew);
		}
	}
	member->round = crew->round;

	if (share->reporter || (!member->counting && !member->enabled))
		return share->reporter == member;
	if (member->counting || !share->nr_counting)
		share->reporter = member;
	return true;
}

/* This and the next three act as of the last sweep. */
void cqm_member_start(struct cqm_member *member)
{
	struct cqm_share *share = member->share;

	cqm_crew_update(share->crew);
	cqm_crew_divide(share->crew);
	if (!share->nr_counting++) {
		share->crew->nr_counting++;
		cqm_share_take_figure(share);
		share->reporter = member;
	}

	member->counting = true;
	member->enabled -= share->enabled;
	member->running -= share->running;
}

void cqm_member_stop(struct cqm_member *member)
{
	struct cqm_share *share = member->share;

	cqm_crew_update(share->crew);
	member->counting = false;
	if (share->reporter == member)
		share->reporter = NULL;
	if (!--share->nr_counting)
		share->crew->nr_counting--;

	member->enabled += share->enabled;
	member->running += share->running;
}

void cqm_member_reset(struct cqm_member *member)
{
	cqm_member_read(member);
	member->count = 0;
}

struct cqm_values cqm_member_read(struct cqm_member *member)
{
	struct cqm_share *share = member->share;
	struct cqm_crew *crew = share->crew;
	bool reports = cqm_member_reports(member);
	struct cqm_values values;

	cqm_crew_update(crew);
	if (reports) {
		member->count += share->unreported;
		share->unreported = 0;
	}

	values.count = member->count;
	values.enabled = member->enabled + (member->counting ? share->enabled : 0);
	values.running = member->running + (member->counting ? share->running : 0);
	if (crew->event != CQM_OCCUPANCY)
		return values;

	/* perf would scale an occupancy too, so it is counted wholly or not at all. */
	values.running = crew->known ? values.enabled : 0;
	if (!reports || share->round == crew->round)
		return values;

	share->round = crew->round;
	if (crew->known)
		values.count = crew->bound == CQM_MAX ? share->figure.max + share->figure.prior :
							share->figure.min;
	return values;
}

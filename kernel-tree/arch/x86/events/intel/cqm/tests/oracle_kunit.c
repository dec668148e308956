// SPDX-License-Identifier: GPL-2.0
/*
 * Random operations on the intel_cqm core, checked against an oracle
 *
 * The oracle has no tree and no notion of an RMID's owner. A task has one bit
 * for each subject (cgroup or family) that contains it, and a cache line keeps
 * the bits of the task that filled it. So a subject's true occupancy is found by
 * looking at every line, and its true traffic by counting fills.
 *
 * A figure that the core calls valid must be true. A core that flagged
 * everything would pass that, so the oracle also works out which figures it is
 * owed, and how long a target may be kept waiting.
 *
 * A failure prints the seed and the step, which the parameters here repeat.
 */

#include <linux/err.h>
#include <linux/moduleparam.h>
#include <linux/prandom.h>

#include "fake.h"

#define DEFAULT_STEPS	100000
/* Each episode has a new machine. */
#define EPISODE_STEPS	2500

#define NR_GROUPS	12
#define NR_FAMILIES	4
#define NR_SUBJECTS	(NR_GROUPS + NR_FAMILIES)
#define GROUP_BITS	GENMASK(NR_GROUPS - 1, 0)
#define NR_RMIDS	16
#define NR_LINES	32
#define UNIT		64

static unsigned int seed = 1;
module_param(seed, uint, 0644);
MODULE_PARM_DESC(seed, "Seed of the random operations");

static unsigned int steps = DEFAULT_STEPS;
module_param(steps, uint, 0644);
MODULE_PARM_DESC(steps, "Number of random operations");

/**
 * struct subject - the truth about a cgroup or a family
 * @event:	open on it, or NULL
 * @opened:	serial number of the last fill before that
 * @traffic:	in the open period, in lines
 * @value:	bandwidth as the core gave it for the last period
 * @running_ns:	likewise the measured time
 * @settled:	it has been open for all of the open period
 * @whole:	it has had all its RMIDs since before this step
 * @excused:	periods, from the open one, for which its bandwidth is not owed
 * @exact_since: serial number since which its occupancy is owed, or zero
 * @deadline:	round by which it must be served, or zero if it is not waiting
 */
struct subject {
	struct fake_event	*event;
	u32			opened;
	u64			traffic[FAKE_MAX_DOMAINS][CQM_NR_COUNTERS];
	u64			value[FAKE_MAX_DOMAINS][CQM_NR_COUNTERS];
	u64			running_ns;
	bool			settled;
	bool			whole;
	unsigned int		excused;
	u32			exact_since;
	unsigned int		deadline;
};

/**
 * struct history - what has happened to an RMID in one domain
 * @recycled:	serial number before which its lines were written off as residue
 * @granted:	serial number of its grant, until a CPU first carries it
 * @dirty:	it was granted with lines that were not the holder's
 * @unread:	or after a failed reading, so that it might have been
 */
struct history {
	u32	recycled;
	u32	granted;
	bool	dirty;
	bool	unread;
};

/* How often each kind of check was made, to show that the run means something. */
enum check {
	MEASURED,
	GAP,
	COUNTED,
	NOT_COUNTED,
	OWED,
	SERVED,
	NR_CHECKS,
};

/**
 * struct oracle - the state of an episode
 * @m:		the machine
 * @rnd:	source of all choices
 * @checks:	counts for the whole run, by &enum check
 * @step:	within the whole run
 * @groups:	the cgroups, the root first; each one's task may be anywhere
 * @subjects:	the cgroups, then the families
 * @rmids:	by domain and number
 * @frozen:	a task whose label is changing, and that must not fill lines
 * @unplugged:	a domain that is going offline, or NULL
 * @period:	the last one that was checked
 * @period_end:	when it ended
 * @round:	rotations so far
 * @nr_forced:	the core's count at the start of the step
 * @faulty:	periods, from the open one, that a failed reading may spoil
 * @hostile:	this episode has faults, recalls and resctrl groups
 * @racing:	tasks run in the middle of this step
 * @pressure:	the most lines in an ordinary fill
 */
struct oracle {
	struct fake_machine	*m;
	struct rnd_state	*rnd;
	unsigned int		*checks;
	unsigned int		step;
	struct fake_group	*groups[NR_GROUPS];
	struct subject		subjects[NR_SUBJECTS];
	struct history		rmids[FAKE_MAX_DOMAINS][NR_RMIDS];
	struct fake_task	*frozen;
	struct fake_domain	*unplugged;
	u64			period;
	u64			period_end;
	unsigned int		round;
	u64			nr_forced;
	unsigned int		faulty;
	bool			hostile;
	bool			racing;
	unsigned int		pressure;
};

static void check(struct oracle *o, struct subject *s, bool ok, const char *what)
{
	if (!ok)
		KUNIT_FAIL_AND_ABORT(o->m->test, "subject %td %s", s - o->subjects, what);
}

static unsigned int below(struct oracle *o, unsigned int limit)
{
	return prandom_u32_state(o->rnd) % limit;
}

static u32 subject_bit(struct oracle *o, struct subject *s)
{
	return BIT(s - o->subjects);
}

static bool is_family(struct oracle *o, struct subject *s)
{
	return s >= &o->subjects[NR_GROUPS];
}

static void excuse_occupancy(struct oracle *o)
{
	for (struct subject *s = o->subjects; s < o->subjects + NR_SUBJECTS; s++)
		s->exact_since = 0;
}

/* The subject may be without an RMID. */
static void excuse(struct subject *s)
{
	s->whole = false;
	s->excused = max(s->excused, 1);
	s->exact_since = 0;
}

/* Does the subject have RMIDs wherever its tasks might go? */
static bool holds_all(struct oracle *o, struct subject *s)
{
	struct cqm_link *link;

	cqm_for_each_monr(link, s->event->target) {
		for (unsigned int d = 0; link->monr->active && d < o->m->config.nr_domains; d++) {
			if (!cqm_monr_holds(link->monr, d))
				return false;
		}
	}
	return !s->event->target->broken;
}

static void check_bandwidth(struct oracle *o, struct subject *s, u64 length)
{
	struct cqm_tree *tree = &o->m->core.tree;
	u64 ran = fake_running_ns(s->event) - s->running_ns;

	check(o, s, ran == 0 || ran == length, "was measured for part of a period");
	check(o, s, ran || s->excused || o->faulty, "holds its RMIDs but has a gap");
	o->checks[ran ? MEASURED : GAP]++;
	s->running_ns += ran;

	for (unsigned int d = 0; d < o->m->config.nr_domains; d++) {
		for (int id = 0; id < CQM_NR_COUNTERS; id++) {
			u64 value = cqm_target_value(tree, s->event->target, d, id);
			u64 truth = s->value[d][id] + (ran ? s->traffic[d][id] * UNIT : 0);

			check(o, s, value >= s->value[d][id], "has less bandwidth than before");
			check(o, s, value == truth || !s->settled, "has the wrong bandwidth");
			s->value[d][id] = value;
			s->traffic[d][id] = 0;
		}
	}
	s->settled = true;
	if (s->excused > !s->whole)
		s->excused--;
}

/*
 * Two kinds of line may count or not: the residue on an RMID that was recycled
 * below the threshold, and what a cgroup filled before it was opened.
 */
static void check_lines(struct oracle *o, struct subject *s, unsigned int d)
{
	u64 value = cqm_target_value(&o->m->core.tree, s->event->target, d, CQM_OCCUPANCY);
	const struct fake_line *line = o->m->domains[d].lines;
	unsigned int least = 0, most = 0;
	u32 bit = subject_bit(o, s);

	for (int i = 0; i < NR_LINES; i++, line++) {
		bool residue = line->serial <= o->rmids[d][line->rmid].recycled;
		bool recent = line->serial > s->opened;

		if (!line->serial || !(residue || (line->label & bit)))
			continue;
		least += !residue && recent;
		most += residue || recent || !is_family(o, s);
	}
	check(o, s, value >= least * UNIT, "has too little occupancy");
	check(o, s, value <= most * UNIT, "has too much occupancy");
}

static void check_occupancy(struct oracle *o, struct subject *s)
{
	if (!cqm_target_occupancy_valid(&o->m->core.tree, s->event->target)) {
		check(o, s, !s->exact_since || o->faulty, "holds its RMIDs but is not exact");
		s->exact_since = 0;
		o->checks[NOT_COUNTED]++;
		return;
	}

	for (unsigned int d = 0; d < o->m->config.nr_domains; d++)
		check_lines(o, s, d);
	o->checks[COUNTED]++;
	o->checks[OWED] += !!s->exact_since;
}

static void excuse_forced(struct oracle *o)
{
	if (o->nr_forced != o->m->core.nr_forced)
		excuse_occupancy(o);
}

/* Check a period that has just been closed, before any task runs in the next. */
static void check_period(struct oracle *o)
{
	struct cqm_tree *tree = &o->m->core.tree;

	if (o->period == tree->period)
		return;

	KUNIT_ASSERT_EQ(o->m->test, ++o->period, tree->period);
	excuse_forced(o);
	for (struct subject *s = o->subjects; s < o->subjects + NR_SUBJECTS; s++) {
		if (s->event) {
			check_bandwidth(o, s, tree->now - o->period_end);
			check_occupancy(o, s);
		}
	}
	o->period_end = tree->now;
	o->faulty -= !!o->faulty;
}

/* A monr that thinks it has an RMID must be the pool's one holder of it. */
static unsigned int check_monrs(struct oracle *o, struct subject *s)
{
	unsigned int nr_active = 0;
	struct cqm_link *link;

	cqm_for_each_monr(link, s->event->target) {
		struct cqm_monr *monr = link->monr;

		for (unsigned int d = 0; monr->parent && d < o->m->config.nr_domains; d++) {
			if (cqm_monr_holds(monr, d))
				check(o, s, cqm_rmid(&o->m->core, d, monr->slots[d].rmid)->holder ==
				      monr, "shares an RMID");
			else
				check(o, s, !monr->pinned, "is pinned but has no RMID");
		}
		nr_active += monr->active;
	}
	return nr_active;
}

/* The bound that rotation.c states, for a target that needs at most @need RMIDs. */
static void check_wait(struct oracle *o, struct subject *s, unsigned int need)
{
	struct cqm_core *core = &o->m->core;
	struct cqm_target *target;
	unsigned int place = 0;

	if (!s->event->target->nr_waiting ||
	    core->nr_pinned + core->nr_kept + need > core->nr_leased) {
		s->deadline = 0;
		return;
	}
	if (s->deadline) {
		check(o, s, o->round < s->deadline, "starves");
		return;
	}

	list_for_each_entry(target, &core->tree.queue, queue) {
		place++;
		if (target == s->event->target)
			s->deadline = o->round + place * (CQM_PATIENCE + 1);
	}
	check(o, s, s->deadline, "waits outside the queue");
}

static void check_step(struct oracle *o)
{
	excuse_forced(o);
	o->nr_forced = o->m->core.nr_forced;
	fake_audit(o->m);
	for (struct subject *s = o->subjects; s < o->subjects + NR_SUBJECTS; s++) {
		if (!s->event)
			continue;
		check_wait(o, s, check_monrs(o, s));
		s->whole = holds_all(o, s);
		if (!s->whole)
			excuse(s);
	}
}

/* Work out what the subjects around the task on @cpu can no longer be owed. */
static void note_run(struct oracle *o, struct fake_cpu *cpu)
{
	struct history *history = &o->rmids[cpu->domain][cpu->rmid];

	/* It has just been picked as unused, to be passed on at nobody's cost. */
	if (history->granted && cqm_rmid(&o->m->core, cpu->domain, cpu->rmid)->heir)
		excuse_occupancy(o);

	for (struct subject *s = o->subjects; s < o->subjects + NR_SUBJECTS; s++) {
		if (!(cpu->task->label & subject_bit(o, s)))
			continue;

		/* A dirty RMID may have entered the subtree before anything was owed. */
		if (history->granted && history->dirty &&
		    (history->granted < s->exact_since || history->unread))
			s->exact_since = 0;
		if (cpu->task->own_rmid && s != o->subjects) {
			s->exact_since = 0;
			s->excused = 2;
		}
	}
	history->granted = 0;
}

static void note_runs(struct oracle *o)
{
	for (int i = 0; i < NR_GROUPS; i++) {
		if (o->groups[i]->task.cpu)
			note_run(o, o->groups[i]->task.cpu);
	}
}

static void fill(struct oracle *o, struct fake_cpu *cpu, unsigned int lines)
{
	unsigned int local = below(o, lines + 1);

	if (!cpu->task || cpu->task == o->frozen)
		return;

	fake_fill(o->m, cpu, lines, local);
	for (struct subject *s = o->subjects; s < o->subjects + NR_SUBJECTS; s++) {
		if (cpu->task->label & subject_bit(o, s)) {
			s->traffic[cpu->domain][CQM_TOTAL] += lines;
			s->traffic[cpu->domain][CQM_LOCAL] += local;
		}
	}
}

static struct fake_task *any_task(struct oracle *o)
{
	return &o->groups[below(o, NR_GROUPS)]->task;
}

static struct fake_cpu *any_cpu(struct oracle *o)
{
	struct fake_domain *domain = &o->m->domains[below(o, o->m->config.nr_domains)];

	if (!domain->online || domain == o->unplugged)
		domain = &o->m->domains[0];
	return &domain->cpus[below(o, FAKE_CPUS_PER_DOMAIN)];
}

static void op_switch(struct oracle *o)
{
	struct fake_cpu *cpu = any_cpu(o);

	fake_switch(o->m, cpu, below(o, 4) ? any_task(o) : NULL);
	if (cpu->task)
		note_run(o, cpu);
	fill(o, cpu, below(o, o->pressure + 1));
}

static void op_fill(struct oracle *o)
{
	fill(o, any_cpu(o), below(o, o->pressure + 1));
}

static void race(struct oracle *o)
{
	if (o->racing) {
		op_fill(o);
		op_switch(o);
	}
}

static void in_sync(struct fake_machine *m)
{
	check_period(m->data);
	note_runs(m->data);
	m->now++;
	race(m->data);
}

static void note_residue(struct oracle *o, unsigned int d, u32 rmid)
{
	if (o->m->domains[d].counts[rmid].units[CQM_OCCUPANCY] * UNIT < o->m->config.threshold)
		o->rmids[d][rmid].recycled = o->m->serial;
}

static void in_notify(struct fake_machine *m, enum cqm_change change, const struct cqm_rmid *rmid)
{
	struct oracle *o = m->data;
	struct history *history = &o->rmids[rmid->domain][rmid->id];
	struct cqm_link *link;

	if (change == CQM_RECYCLE)
		return;

	check_period(o);
	cqm_for_each_target(link, rmid->holder) {
		struct subject *s = link->target->data;

		if (s && change == CQM_GRANT && s->deadline) {
			s->deadline = 0;
			o->checks[SERVED]++;
		}
		if (s && change == CQM_REVOKE && rmid->holder->active &&
		    rmid->holder->slots[rmid->domain].rmid == rmid->id)
			excuse(s);
	}

	if (change == CQM_REVOKE) {
		race(o);
		return;
	}
	note_residue(o, rmid->domain, rmid->id);
	history->granted = ++m->serial;
	history->dirty = rmid->owner != rmid->holder;
	history->unread = rmid->unknown;
}

/* Enough to replace the cache, and now and then to bring the counters round. */
static void op_stream(struct oracle *o)
{
	if (o->pressure > 1)
		fill(o, any_cpu(o), below(o, 2) ? 2 * NR_LINES : below(o, BIT(20)));
}

/*
 * A cgroup that is exact now is owed that for as long as it holds its RMIDs. A
 * family is not: it can have lines under those of cells that it has left.
 */
static void op_sweep(struct oracle *o)
{
	cqm_sweep(&o->m->core);
	check_period(o);

	for (struct subject *s = o->subjects; s < o->subjects + NR_SUBJECTS; s++) {
		if (s->event && !is_family(o, s) && (s->event->flags & FAKE_OCCUPANCY) &&
		    !s->excused && !s->exact_since &&
		    fake_occupancy(s->event) != FAKE_NOT_COUNTED)
			s->exact_since = ++o->m->serial;
	}
}

static void op_rotate(struct oracle *o)
{
	cqm_rotate(&o->m->core);
	o->round++;
}

static void op_read_leased(struct oracle *o)
{
	cqm_read_leased(&o->m->core, below(o, o->m->config.nr_domains));
}

static void op_trim(struct oracle *o)
{
	cqm_trim(&o->m->core);
}

/* A family that changes cells may have to wait, and starts again at the back. */
static void excuse_families(struct oracle *o, u32 label)
{
	for (struct subject *s = o->subjects; s < o->subjects + NR_SUBJECTS; s++) {
		if (is_family(o, s) && (label & subject_bit(o, s))) {
			excuse(s);
			s->deadline = 0;
		}
	}
}

static void freeze(struct oracle *o, struct fake_task *task, u32 label)
{
	o->frozen = task;
	task->label |= label;
	excuse_families(o, task->label);
}

/* A task that could not be placed is in no family any more. */
static void thaw(struct oracle *o, struct fake_task *task, u32 label)
{
	task->label = task->member.cell ? label : label & GROUP_BITS;
	o->frozen = NULL;
}

static void open_subject(struct oracle *o, struct subject *s)
{
	unsigned int flags = (below(o, 4) ? FAKE_OCCUPANCY : 0) | (below(o, 10) ? 0 : FAKE_PINNED);
	struct fake_task *task = any_task(o);
	struct fake_event *event;
	u32 label = task->label;

	if (is_family(o, s)) {
		freeze(o, task, subject_bit(o, s));
		event = fake_try_follow(o->m, task, flags);
		thaw(o, task, IS_ERR(event) ? label : task->label);
	} else {
		excuse_families(o, U32_MAX);
		event = fake_try_watch(o->m, o->groups[s - o->subjects], flags);
	}
	if (IS_ERR(event))
		return;

	*s = (struct subject) { .event = event, .opened = o->m->serial, .excused = 2 };
	event->target->data = s;
}

static void close_subject(struct oracle *o, struct subject *s)
{
	struct fake_event *event = s->event;

	s->event = NULL;
	fake_close(o->m, event);
	for (int i = 0; is_family(o, s) && i < NR_GROUPS; i++)
		o->groups[i]->task.label &= ~subject_bit(o, s);
}

/* Three in four are open, on average. */
static void op_open_or_close(struct oracle *o)
{
	struct subject *s = &o->subjects[below(o, NR_SUBJECTS)];

	if (!s->event)
		open_subject(o, s);
	else if (!below(o, 3))
		close_subject(o, s);
}

static void op_pin(struct oracle *o)
{
	struct fake_event *event = o->subjects[below(o, NR_SUBJECTS)].event;

	if (!event)
		return;

	if (event->flags & FAKE_PINNED) {
		cqm_unpin(&o->m->core, event->target);
		event->flags &= ~FAKE_PINNED;
	} else if (!below(o, 4) && !cqm_pin(&o->m->core, event->target)) {
		event->flags |= FAKE_PINNED;
	}
}

static u32 group_label(struct oracle *o, struct fake_group *group)
{
	u32 label = 0;

	for (int i = NR_GROUPS - 1; i >= 0; i--) {
		if (o->groups[i] == group) {
			label |= BIT(i);
			group = group->parent;
		}
	}
	return label;
}

static void op_move(struct oracle *o)
{
	struct fake_group *group = o->groups[below(o, NR_GROUPS)];
	struct fake_task *task = any_task(o);
	u32 label = (task->label & ~GROUP_BITS) | group_label(o, group);

	freeze(o, task, label);
	fake_move(o->m, task, group);
	thaw(o, task, label);
}

/* A task exits, and another forks a child to take its place. */
static void op_respawn(struct oracle *o)
{
	struct fake_task *task = any_task(o), *parent = any_task(o);

	freeze(o, task, parent->label);
	fake_exit(o->m, task);
	task->group = parent->group;
	fake_join(o->m, task, parent);
	thaw(o, task, parent->label);
}

static void op_resctrl_group(struct oracle *o)
{
	struct fake_task *task = any_task(o);
	int rmid = CQM_ROOT_RMID;

	if (task->own_rmid)
		o->m->users[task->own_rmid] = FAKE_NOBODY;
	else if (!below(o, 10))
		rmid = max(fake_take_rmid(o->m, FAKE_RESCTRL), CQM_ROOT_RMID);

	task->own_rmid = rmid;
	if (task->cpu)
		fake_switch(o->m, task->cpu, task);
}

/* The reading after a failed one is no good either. */
static void op_fault(struct oracle *o)
{
	struct fake_counts *counts = &o->m->domains[any_cpu(o)->domain].counts[below(o, NR_RMIDS)];

	counts->fault[below(o, CQM_NR_EVENTS)] = below(o, 2) ? CQM_UNAVAILABLE : CQM_ERROR;
	o->faulty = UINT_MAX;
}

static void op_heal(struct oracle *o)
{
	for (unsigned int d = 0; d < o->m->config.nr_domains; d++) {
		for (int rmid = 0; rmid < NR_RMIDS; rmid++)
			memset(o->m->domains[d].counts[rmid].fault, CQM_OK, CQM_NR_EVENTS);
	}
	o->faulty = min(o->faulty, 2);
	o->m->dry = false;
}

static void op_no_memory(struct oracle *o)
{
	o->m->fail_alloc = o->m->work.allocs + 1 + below(o, 4);
}

/* The poll comes so late that a counter goes round unseen. */
static void op_oversleep(struct oracle *o)
{
	o->m->now += CQM_LATE_NS + 1;
	fill(o, any_cpu(o), BIT(CQM_BASE_WIDTH) + 1);
	o->faulty = max(o->faulty, 1);
}

static void op_recall(struct oracle *o)
{
	excuse_occupancy(o);
	cqm_recall(&o->m->core);
	o->m->dry = below(o, 2);
}

static void op_limit(struct oracle *o)
{
	excuse_occupancy(o);
	cqm_set_limit(&o->m->core, 1 + below(o, NR_RMIDS));
}

/* Domain 0 stays, for the tasks to run in. */
static void op_hotplug(struct oracle *o)
{
	unsigned int d = below(o, o->m->config.nr_domains);

	if (!o->m->domains[d].online) {
		fake_online(o->m, d);
	} else if (d && !below(o, 3)) {
		o->unplugged = &o->m->domains[d];
		fake_offline(o->m, d);
		o->unplugged = NULL;
	}
}

static const struct operation {
	void		(*run)(struct oracle *o);
	unsigned int	weight;
	bool		hostile;
} operations[] = {
	{ op_switch,		250 },
	{ op_fill,		100 },
	{ op_stream,		60 },
	{ op_sweep,		40 },
	{ op_rotate,		80 },
	{ op_read_leased,	10 },
	{ op_trim,		5 },
	{ op_open_or_close,	50 },
	{ op_pin,		8 },
	{ op_move,		15 },
	{ op_respawn,		15 },
	{ op_resctrl_group,	20, true },
	{ op_fault,		20, true },
	{ op_heal,		20, true },
	{ op_no_memory,		4, true },
	{ op_oversleep,		2, true },
	{ op_recall,		2, true },
	{ op_limit,		2, true },
	{ op_hotplug,		4, true },
};

static void run_step(struct oracle *o)
{
	const struct operation *op;
	unsigned int total = 0;

	for (int i = 0; i < ARRAY_SIZE(operations); i++)
		total += operations[i].weight;

	do {
		unsigned int ticket = below(o, total);

		for (op = operations; ticket >= op->weight; op++)
			ticket -= op->weight;
	} while (op->hostile && !o->hostile);

	o->racing = !below(o, 4);
	o->m->now += NSEC_PER_MSEC;
	op->run(o);
	check_period(o);
	note_runs(o);
	check_step(o);
}

static void start_episode(struct kunit *test, struct oracle *o)
{
	static const unsigned int widths[] = { 24, 32, 44 };
	struct fake_config config = { .nr_rmids = NR_RMIDS, .nr_lines = NR_LINES, .unit = UNIT };
	struct fake_machine *m;

	config.nr_domains = 1 + below(o, 3);
	config.limit = 2 + below(o, NR_RMIDS - 2);
	config.width = widths[below(o, ARRAY_SIZE(widths))];
	config.threshold = below(o, 2) * 3 * UNIT;
	o->hostile = below(o, 2);
	o->pressure = BIT(below(o, 4));

	m = fake_boot_config(test, &config);
	m->in_sync = in_sync;
	m->in_notify = in_notify;
	m->data = o;
	o->m = m;
	o->period_end = m->now;

	for (int i = 0; i < NR_GROUPS; i++) {
		o->groups[i] = i ? fake_mkdir(m, o->groups[below(o, i)]) : &m->root;
		o->groups[i]->task.label = group_label(o, o->groups[i]);
	}
}

static void oracle_exit(struct kunit *test)
{
	struct fake_machine *m = test->priv;
	struct oracle *o = m ? m->data : NULL;

	if (o && test->status == KUNIT_FAILURE)
		kunit_err(test, "failed with seed %u at step %u\n", seed, o->step);
	fake_shutdown(test);
}

static void random_operations(struct kunit *test)
{
	struct oracle *o = kunit_kzalloc(test, sizeof(*o), GFP_KERNEL);
	unsigned int checks[NR_CHECKS] = {};
	struct rnd_state rnd;

	KUNIT_ASSERT_NOT_NULL(test, o);
	kunit_info(test, "seed %u, %u steps\n", seed, steps);
	prandom_seed_state(&rnd, seed);
	for (unsigned int step = 0; step < steps; step++) {
		if (step % EPISODE_STEPS == 0) {
			fake_shutdown(test);
			*o = (struct oracle) { .rnd = &rnd, .checks = checks };
			start_episode(test, o);
		}
		o->step = step;
		run_step(o);
	}

	kunit_info(test, "bandwidth %u right, %u gaps; %u waits ended\n",
		   checks[MEASURED], checks[GAP], checks[SERVED]);
	kunit_info(test, "occupancy %u right, of which %u owed; %u not counted\n",
		   checks[COUNTED], checks[OWED], checks[NOT_COUNTED]);
	for (int i = 0; steps >= DEFAULT_STEPS && i < NR_CHECKS; i++)
		KUNIT_EXPECT_GT_MSG(test, checks[i], steps / 100, "kind of check %d", i);
}

static struct kunit_case oracle_cases[] = {
	KUNIT_CASE_SLOW(random_operations),
	{}
};

static struct kunit_suite oracle_suite = {
	.name		= "intel_cqm_oracle",
	.exit		= oracle_exit,
	.test_cases	= oracle_cases,
};

kunit_test_suite(oracle_suite);

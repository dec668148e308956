// SPDX-License-Identifier: GPL-2.0
/*
 * A machine for the core to run on
 *
 * It follows the hardware's documents. A line keeps the RMID that filled it,
 * however often it is hit. A dirty line makes traffic when it is evicted. Under
 * Sub-NUMA Clustering the address picks the domain. On AMD an RMID takes one of
 * a few counters when a CPU loads it. Every byte is booked a second time, to the
 * cgroup, and that is the truth.
 */

#include <linux/slab.h>

#include "fake.h"

static struct fake *to_fake(struct cqm_core *core)
{
	return container_of(core, struct fake, core);
}

u32 fake_random(struct fake *fake, u32 below)
{
	return prandom_u32_state(&fake->rnd) % below;
}

static unsigned int fake_nr_domains(struct fake *fake)
{
	return fake->config.pools * fake->config.nodes;
}

static bool fake_has_counter(struct fake *fake, unsigned int pool, u32 rmid)
{
	return !fake->config.counters || fake->counter_since[pool][rmid];
}

static void fake_take_counter(struct fake *fake, unsigned int pool, u32 rmid)
{
	u64 *since = fake->counter_since[pool];
	unsigned int nr = 0, oldest = rmid;

	for (u32 id = 0; id < fake->config.rmids; id++) {
		nr += !!since[id];
		if (since[id] && id != fake->cpus[pool][0].rmid && id != fake->cpus[pool][1].rmid &&
		    (oldest == rmid || since[id] < since[oldest]))
			oldest = id;
	}
	if (nr == fake->config.counters) {
		since[oldest] = 0;
		fake->nr_stolen++;
		fake->core.config.silent = fake->config.unflagged;
	}

	since[rmid] = fake->now;
	for (int event = 0; event < CQM_NR_COUNTERS; event++) {
		fake->domains[pool].counts[rmid][event] = 0;
		fake->restarted[pool][rmid][event] = !fake->config.unflagged;
	}
}

static struct cqm_monr *fake_monr(struct fake_cgroup *cgroup)
{
	while (!cgroup->monr)
		cgroup = cgroup->parent;
	return cgroup->monr;
}

void fake_switch(struct fake *fake, unsigned int pool, unsigned int nr, struct fake_cgroup *task)
{
	struct fake_cpu *cpu = &fake->cpus[pool][nr];

	cpu->task = task;
	cpu->claim = cqm_choose(&fake->core, fake_monr(task), pool, task->group);
	cpu->rmid = cpu->claim ? cpu->claim->id : task->group;
	if (!fake_has_counter(fake, pool, cpu->rmid))
		fake_take_counter(fake, pool, cpu->rmid);
}

static void fake_book(struct fake *fake, unsigned int d, struct fake_cgroup *cgroup, u32 rmid,
		      enum cqm_event_id event, int lines)
{
	fake->domains[d].counts[rmid][event] += lines;
	for (; cgroup; cgroup = cgroup->parent)
		cgroup->truth[d][event] += lines * FAKE_LINE;
}

static void fake_traffic(struct fake *fake, unsigned int d, struct fake_cgroup *cgroup, u32 rmid)
{
	fake_book(fake, d, cgroup, rmid, CQM_TOTAL, 1);
	if (!cgroup->remote)
		fake_book(fake, d, cgroup, rmid, CQM_LOCAL, 1);
}

static void fake_evict(struct fake *fake, unsigned int d, struct fake_line *line,
		       struct fake_cpu *evictor)
{
	if (!line->owner)
		return;

	/* Rome and Milan count no write-backs. */
	if (fake->config.counters)
		evictor = NULL;

	if (line->dirty && evictor && fake->config.evictor_pays)
		fake_traffic(fake, d, evictor->task, evictor->rmid);
	else if (line->dirty && evictor)
		fake_traffic(fake, d, line->owner, line->rmid);

	fake_book(fake, d, line->owner, line->rmid, CQM_OCCUPANCY, -1);
	if (line->home)
		*line->home = 0;
	line->owner = NULL;
	fake->domains[d].nr_free++;
}

static void fake_access(struct fake *fake, unsigned int d, struct fake_cpu *cpu, u16 *home,
			bool write)
{
	struct fake_domain *domain = &fake->domains[d];
	struct fake_line *line;

	if (home && *home) {
		line = &domain->lines[*home - 1];
	} else {
		line = list_first_entry(&domain->lru, struct fake_line, lru);
		if (fake->config.random && !domain->nr_free)
			line = &domain->lines[fake_random(fake, fake->nr_lines)];
		fake_evict(fake, d, line, cpu);

		line->owner = cpu->task;
		line->rmid = cpu->rmid;
		line->home = home;
		line->dirty = false;
		if (home)
			*home = line - domain->lines + 1;
		domain->nr_free--;
		fake_book(fake, d, cpu->task, cpu->rmid, CQM_OCCUPANCY, 1);
		fake_traffic(fake, d, cpu->task, cpu->rmid);
	}
	line->dirty |= write;
	list_move_tail(&line->lru, &domain->lru);
}

/* Have the task that is on a CPU do something, which takes no time. */
void fake_work(struct fake *fake, unsigned int pool, unsigned int nr, enum fake_op op, u64 bytes)
{
	struct fake_cpu *cpu = &fake->cpus[pool][nr];
	unsigned int nodes = fake->config.nodes;
	bool hot = op == FAKE_TOUCH || op == FAKE_DIRTY;

	for (unsigned int i = 0; i < div_u64(bytes, FAKE_LINE); i++) {
		unsigned int d = pool * nodes + (hot ? i : fake->next_node++) % nodes;

		if (op == FAKE_BYPASS)
			fake_traffic(fake, d, cpu->task, cpu->rmid);
		else
			fake_access(fake, d, cpu, hot ? &cpu->task->lines[pool][i] : NULL,
				    op == FAKE_DIRTY || op == FAKE_WRITE_STREAM);
	}
}

/* Switch to a task, have it do something, and go idle. Returns the RMID that it had. */
u32 fake_run(struct fake *fake, struct fake_cgroup *task, enum fake_op op, u64 bytes)
{
	u32 rmid;

	fake_switch(fake, task->pool, 0, task);
	rmid = fake->cpus[task->pool][0].rmid;
	fake_work(fake, task->pool, 0, op, bytes);
	fake_switch(fake, task->pool, 0, fake->root);
	return rmid;
}

static void fake_flush_domain(struct fake *fake, unsigned int d)
{
	for (unsigned int i = 0; i < fake->nr_lines; i++)
		fake_evict(fake, d, &fake->domains[d].lines[i], NULL);
}

/* Empty the caches, with no write-backs. */
void fake_flush(struct fake *fake)
{
	for (unsigned int d = 0; d < fake_nr_domains(fake); d++)
		fake_flush_domain(fake, d);
}

/* Let time pass, with the worker running when it is due. */
void fake_sleep(struct fake *fake, u64 ns)
{
	u64 end = fake->now + ns, due;

	for (unsigned int pool = 0; pool < fake->config.pools; pool++) {
		if (READ_ONCE(fake->core.pools[pool].strayed))
			cqm_tick(&fake->core);
	}

	while ((due = cqm_next_tick(&fake->core)) <= end) {
		fake->now = max(due, fake->now + 1);
		fake->nr_ticks++;
		cqm_tick(&fake->core);
		KUNIT_ASSERT_GT(fake->test, cqm_next_tick(&fake->core), due);
	}
	fake->now = max(fake->now, end);
}

/* Give a task a load of about @rate bytes a second, for fake_play(). */
void fake_pace(struct fake *fake, struct fake_cgroup *task, enum fake_op op, u64 rate,
	       unsigned int every_ms)
{
	task->op = op;
	task->step = round_up(div_u64(rate * every_ms, MSEC_PER_SEC), FAKE_LINE);
	task->every_ms = every_ms;
	task->phase_ms = every_ms ? 10 * fake_random(fake, every_ms / 10) : 0;
}

/* Run the paced tasks, in steps of 10 ms. */
void fake_play(struct fake *fake, u64 ns)
{
	struct fake_cgroup *task;

	for (u64 done = 0; done < ns; done += 10 * FAKE_MS) {
		u32 ms = rounddown((u32)div_u64(fake->now, FAKE_MS), 10);

		list_for_each_entry(task, &fake->cgroups, entry) {
			if (!task->every_ms ||
			    (ms - task->phase_ms) % task->every_ms > task->extra_ms)
				continue;

			if (task->hot)
				fake_run(fake, task, FAKE_TOUCH, task->hot);
			fake_run(fake, task, task->op, task->step);
		}
		fake_sleep(fake, 10 * FAKE_MS);
	}
}

static void *fake_op_alloc(struct cqm_core *core, size_t size)
{
	struct fake *fake = to_fake(core);

	if (fake->allocs_left >= 0 && !fake->allocs_left--)
		return NULL;
	return kvzalloc(size, GFP_KERNEL);
}

/* No two readings are at the same time. */
static u64 fake_op_clock(struct cqm_core *core)
{
	return ++to_fake(core)->now;
}

static enum cqm_status fake_status(struct fake *fake, unsigned int pool, u32 rmid, int event)
{
	if (fake->failing & BIT(event))
		return CQM_ERROR;
	if (event == CQM_OCCUPANCY)
		return CQM_OK;
	if (!fake_has_counter(fake, pool, rmid))
		return CQM_UNAVAILABLE;
	if (!fake->restarted[pool][rmid][event])
		return CQM_OK;

	fake->restarted[pool][rmid][event] = false;
	return CQM_RESTARTED;
}

static void fake_op_read(struct cqm_core *core, unsigned int pool, struct cqm_reading *readings,
			 unsigned int nr)
{
	struct fake *fake = to_fake(core);

	KUNIT_EXPECT_LE(fake->test, nr, CQM_BATCH);
	KUNIT_EXPECT_TRUE(fake->test, core->pools[pool].online);
	fake->nr_reads += nr;

	for (struct cqm_reading *reading = readings; reading < readings + nr; reading++) {
		unsigned int d = pool * fake->config.nodes + reading->node;
		struct fake_domain *domain = &fake->domains[d];

		for (int event = 0; event < CQM_NR_EVENTS; event++) {
			reading->status[event] = fake_status(fake, pool, reading->rmid, event);
			reading->raw[event] = domain->counts[reading->rmid][event] &
					      (BIT_ULL(core->config.width) - 1);
		}
	}
}

static u64 fake_op_to_bytes(struct cqm_core *core, u32 rmid, enum cqm_event_id event, u64 units)
{
	return units * FAKE_LINE;
}

static void fake_op_mark(struct cqm_core *core, unsigned int pool)
{
	for (unsigned int nr = 0; nr < FAKE_CPUS; nr++) {
		if (to_fake(core)->cpus[pool][nr].claim)
			cqm_claim_mark(to_fake(core)->cpus[pool][nr].claim);
	}
}

static void fake_op_sync(struct cqm_core *core, unsigned int pool)
{
	struct fake *fake = to_fake(core);

	for (unsigned int nr = 0; nr < FAKE_CPUS; nr++) {
		if (fake->cpus[pool][nr].task)
			fake_switch(fake, pool, nr, fake->cpus[pool][nr].task);
	}
}

static unsigned int fake_op_spare(struct cqm_core *core)
{
	struct fake *fake = to_fake(core);
	unsigned int nr = 0;

	for (u32 id = 0; id < fake->config.rmids; id++)
		nr += fake->states[id] == FAKE_FREE;
	return nr;
}

static int fake_take(struct fake *fake, enum fake_rmid_state state)
{
	for (u32 id = 0; id < fake->config.rmids; id++) {
		if (fake->states[id] == FAKE_FREE) {
			fake->states[id] = state;
			return id;
		}
	}
	return -EBUSY;
}

static int fake_op_lease(struct cqm_core *core)
{
	return fake_take(to_fake(core), FAKE_LEASED);
}

static void fake_op_release(struct cqm_core *core, u32 rmid, u64 occupancy)
{
	struct fake *fake = to_fake(core);

	KUNIT_EXPECT_EQ(fake->test, fake->states[rmid], FAKE_LEASED);
	for (unsigned int i = 0; i < fake->config.pools * FAKE_CPUS; i++)
		KUNIT_EXPECT_NE(fake->test, fake->cpus[i / FAKE_CPUS][i % FAKE_CPUS].rmid, rmid);
	fake->states[rmid] = occupancy < core->config.threshold ? FAKE_FREE : FAKE_LIMBO;
}

static void fake_op_lent(struct cqm_core *core, unsigned int domain, u32 group,
			 enum cqm_event_id event, u64 bytes)
{
	to_fake(core)->domains[domain].lent[group][event] += bytes;
}

static bool fake_op_alive(struct cqm_core *core, struct cqm_monr *monr)
{
	return !((struct fake_cgroup *)monr->data)->removed;
}

static void fake_op_forget(struct cqm_core *core, struct cqm_monr *monr)
{
	((struct fake_cgroup *)monr->data)->monr = NULL;
}

static void fake_op_notify(struct cqm_core *core, enum cqm_change change, struct cqm_rmid *rmid)
{
	to_fake(core)->nr_changes[change]++;
}

static const struct cqm_ops fake_ops = {
	.alloc		= fake_op_alloc,
	.clock		= fake_op_clock,
	.read		= fake_op_read,
	.to_bytes	= fake_op_to_bytes,
	.mark		= fake_op_mark,
	.sync		= fake_op_sync,
	.spare		= fake_op_spare,
	.lease		= fake_op_lease,
	.release	= fake_op_release,
	.lent		= fake_op_lent,
	.alive		= fake_op_alive,
	.forget		= fake_op_forget,
	.notify		= fake_op_notify,
};

KUNIT_DEFINE_ACTION_WRAPPER(fake_free, kvfree, const void *);

static void *fake_alloc(struct kunit *test, size_t size)
{
	void *memory = kvzalloc(size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, memory);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, fake_free, memory), 0);
	return memory;
}

/* With no @parent, it is a child of the root. */
struct fake_cgroup *fake_cgroup(struct fake *fake, struct fake_cgroup *parent)
{
	struct fake_cgroup *cgroup = kvzalloc_obj(*cgroup);

	KUNIT_ASSERT_NOT_NULL(fake->test, cgroup);
	cgroup->parent = parent ?: fake->root;
	list_add_tail(&cgroup->entry, &fake->cgroups);
	return cgroup;
}

/* As an event's open does it. */
int fake_watch(struct fake *fake, struct fake_cgroup *cgroup, bool pin)
{
	struct cqm_monr *monr = cqm_monr_get(fake_monr(cgroup)), *parent;

	while (monr != cgroup->monr) {
		struct fake_cgroup *top = cgroup;

		while (!top->parent->monr)
			top = top->parent;
		parent = monr;
		monr = cqm_monr_create(&fake->core, parent);
		if (monr)
			monr->data = top;
		top->monr = monr;
		cqm_monr_put(&fake->core, parent);
		if (!monr)
			return -ENOMEM;
	}

	if (pin && cqm_pin(&fake->core, monr)) {
		cqm_monr_put(&fake->core, monr);
		return -ENOSPC;
	}

	cqm_watch(&fake->core, monr, fake_truth(fake, cgroup, CQM_TOTAL));
	cgroup->watched = true;
	cgroup->pinned = pin;
	return 0;
}

struct fake_cgroup *fake_watched(struct fake *fake, struct fake_cgroup *parent)
{
	struct fake_cgroup *cgroup = fake_cgroup(fake, parent);

	KUNIT_ASSERT_EQ(fake->test, fake_watch(fake, cgroup, false), 0);
	return cgroup;
}

void fake_unwatch(struct fake *fake, struct fake_cgroup *cgroup)
{
	cqm_unwatch(&fake->core, cgroup->monr);
	if (cgroup->pinned)
		cqm_unpin(&fake->core, cgroup->monr);
	cgroup->watched = false;
	cgroup->pinned = false;
	cqm_monr_put(&fake->core, cgroup->monr);
}

/* Make a resctrl group. Returns 0 if there is no RMID for it. */
u32 fake_mkdir(struct fake *fake)
{
	int group;

	if (!fake_op_spare(&fake->core))
		cqm_recall(&fake->core, 1);
	group = fake_take(fake, FAKE_GROUP);
	if (group < 0)
		return 0;

	KUNIT_EXPECT_EQ(fake->test, cqm_group_set(&fake->core, group, true), 0);
	return group;
}

void fake_rmdir(struct fake *fake, u32 group)
{
	struct fake_cgroup *cgroup;

	list_for_each_entry(cgroup, &fake->cgroups, entry) {
		if (cgroup->group == group)
			cgroup->group = 0;
	}
	cqm_sync(&fake->core);
	fake->states[group] = FAKE_LIMBO;
	KUNIT_EXPECT_EQ(fake->test, cqm_group_set(&fake->core, group, false), 0);
}

void fake_set_online(struct fake *fake, unsigned int pool, bool online)
{
	for (unsigned int nr = 0; nr < FAKE_CPUS; nr++)
		fake->cpus[pool][nr] = (struct fake_cpu) { .task = online ? fake->root : NULL };

	fake_op_sync(&fake->core, pool);
	cqm_pool_set_online(&fake->core, pool, online);
	for (unsigned int n = 0; !online && n < fake->config.nodes; n++)
		fake_flush_domain(fake, pool * fake->config.nodes + n);
}

static void fake_destroy(void *data)
{
	struct fake_cgroup *cgroup, *next;
	struct fake *fake = data;

	fake->allocs_left = -1;
	list_for_each_entry(cgroup, &fake->cgroups, entry) {
		if (cgroup->watched)
			fake_unwatch(fake, cgroup);
	}
	cqm_core_exit(&fake->core);

	for (u32 id = 0; id < fake->config.rmids; id++)
		KUNIT_EXPECT_NE(fake->test, fake->states[id], FAKE_LEASED);
	list_for_each_entry_safe(cgroup, next, &fake->cgroups, entry) {
		KUNIT_EXPECT_TRUE(fake->test, !cgroup->monr || !cgroup->parent);
		kvfree(cgroup);
	}
}

struct fake *fake_create(struct kunit *test, const struct fake_config *config)
{
	struct fake *fake = fake_alloc(test, sizeof(*fake));
	struct fake_config *own = &fake->config;
	u64 size = (config->cache_mib ?: 32) * FAKE_MIB;

	fake->test = test;
	fake->now = FAKE_S;
	fake->allocs_left = -1;
	*own = *config;
	own->rmids = own->rmids ?: max(2 * own->limit, 32);
	own->pools = own->pools ?: 1;
	own->nodes = own->nodes ?: 1;
	prandom_seed_state(&fake->rnd, own->seed + 1);
	INIT_LIST_HEAD(&fake->cgroups);
	fake->states[0] = FAKE_GROUP;

	fake->nr_lines = div_u64(size, FAKE_LINE * own->nodes);
	for (unsigned int d = 0; d < fake_nr_domains(fake); d++) {
		struct fake_domain *domain = &fake->domains[d];

		domain->lines = fake_alloc(test, fake->nr_lines * sizeof(*domain->lines));
		domain->nr_free = fake->nr_lines;
		INIT_LIST_HEAD(&domain->lru);
		for (unsigned int i = 0; i < fake->nr_lines; i++)
			list_add(&domain->lines[i].lru, &domain->lru);
	}

	KUNIT_ASSERT_EQ(test, 0, cqm_core_init(&fake->core, &fake_ops, &(struct cqm_config) {
		.nr_pools	= own->pools,
		.nr_nodes	= own->nodes,
		.nr_rmids	= own->rmids,
		.nr_counters	= own->counters,
		.width		= own->counters ? 44 : 24,
		.events		= BIT(CQM_NR_EVENTS) - 1,
		.domain_size	= fake->nr_lines * FAKE_LINE,
		.threshold	= div_u64(size, own->rmids),
		.limit		= own->limit,
		.period		= 1200 * FAKE_MS,
	}));
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, fake_destroy, fake), 0);

	fake->core.nr_gauges = 1;
	fake->root = fake_cgroup(fake, NULL);
	fake->root->monr = fake->core.root;
	for (unsigned int pool = 0; pool < own->pools; pool++)
		fake_set_online(fake, pool, true);
	return fake;
}

u64 fake_truth(struct fake *fake, struct fake_cgroup *cgroup, enum cqm_event_id event)
{
	u64 sum = 0;

	for (unsigned int d = 0; d < fake_nr_domains(fake); d++)
		sum += cgroup->truth[d][event];
	return sum;
}

/* As of the last sweep. */
struct cqm_figure fake_figure(struct fake *fake, struct fake_cgroup *cgroup,
			      enum cqm_event_id event)
{
	struct cqm_figure sum = {};

	for (unsigned int d = 0; d < fake_nr_domains(fake); d++)
		cqm_figure_add(&fake->core, cgroup->monr, d, event, &sum);
	return sum;
}

/* For traffic, as of the last sweep. Fails the test if the truth is out of bounds. */
void fake_read(struct fake *fake, struct fake_reader *reader)
{
	struct cqm_figure figure = fake_figure(fake, reader->cgroup, reader->event);
	u64 total = fake_truth(fake, reader->cgroup, reader->event);
	struct cqm_interval *interval = &reader->interval;

	*interval = cqm_interval(&reader->figure, &figure, reader->time, fake->core.swept_at);
	reader->running = cqm_running_ns(interval);
	reader->scaled = reader->running ?
		mul_u64_u64_div_u64(interval->count, interval->length, reader->running) : 0;
	reader->truth = total - reader->total;
	if (reader->time && !interval->unread) {
		KUNIT_ASSERT_LE(fake->test, interval->min, reader->truth);
		KUNIT_ASSERT_GE(fake->test, interval->max, reader->truth);
	}

	reader->figure = figure;
	reader->time = fake->core.swept_at;
	reader->total = total;
}

struct fake_reader fake_open(struct fake *fake, struct fake_cgroup *cgroup,
			     enum cqm_event_id event)
{
	struct fake_reader reader = { .cgroup = cgroup, .event = event };

	cqm_sweep(&fake->core);
	fake_read(fake, &reader);
	return reader;
}

/* Sweep. Do the bounds of a cgroup that was watched from its start meet at the truth? */
bool fake_exact(struct fake *fake, struct fake_cgroup *cgroup, enum cqm_event_id event)
{
	u64 truth = fake_truth(fake, cgroup, event);
	struct cqm_figure figure;

	cqm_sweep(&fake->core);
	figure = fake_figure(fake, cgroup, event);
	return figure.min == truth && figure.max + figure.prior == truth && !figure.errors;
}

/* Is the occupancy counted, as of the last sweep? Fails the test if it is out of bounds. */
bool fake_counted(struct fake *fake, struct fake_cgroup *cgroup)
{
	struct cqm_figure figure = fake_figure(fake, cgroup, CQM_OCCUPANCY);
	u64 truth = fake_truth(fake, cgroup, CQM_OCCUPANCY);

	if (!figure.errors) {
		KUNIT_ASSERT_LE(fake->test, figure.min, truth);
		KUNIT_ASSERT_GE(fake->test, figure.max + figure.prior, truth);
	}
	return cqm_occupancy_known(&fake->core, &figure);
}

static void fake_check_pool(struct fake *fake, struct cqm_pool *pool)
{
	unsigned int nr = list_count_nodes(&pool->resting) + 2 * !!pool->hunt.lender;
	struct kunit *test = fake->test;
	struct cqm_slot *slot;

	list_for_each_entry(slot, &pool->slots, entry) {
		nr += slot->held && slot->held->id != slot->group;
		KUNIT_ASSERT_PTR_EQ(test, slot->used, slot->held ?: slot->parent->used);
		KUNIT_ASSERT_EQ(test, slot->used->group, slot->group);
		KUNIT_ASSERT_TRUE(test, !cqm_is_dormant(slot) || slot->claim->alarm);
		KUNIT_ASSERT_TRUE(test, !slot->held || slot->held->holder == slot);
		KUNIT_ASSERT_TRUE(test, !slot->held || slot->monr->watchers);
		if (!slot->monr->watchers)
			KUNIT_ASSERT_PTR_EQ(test, slot->claim, slot->parent->claim);
		else if (!slot->monr->broken)
			KUNIT_ASSERT_PTR_EQ(test, slot->claim->rmid, slot->probe ?: slot->used);
	}
	KUNIT_ASSERT_EQ(test, nr, fake->core.nr_leased);
	KUNIT_ASSERT_EQ(test, list_count_nodes(&pool->dormant), pool->nr_dormant);
	KUNIT_ASSERT_EQ(test, list_count_nodes(&pool->awake) + pool->nr_dormant,
			list_count_nodes(&pool->slots));

	for (struct fake_cpu *cpu = fake->cpus[pool->index];
	     cpu < fake->cpus[pool->index] + FAKE_CPUS && cpu->task; cpu++) {
		slot = cqm_slot_find(fake_monr(cpu->task), pool, cpu->task->group);
		KUNIT_ASSERT_PTR_EQ(test, cpu->claim, slot ? slot->claim : NULL);
	}
}

/* What must hold between any two calls of the core. */
void fake_check(struct fake *fake)
{
	for (u32 id = 0; id < fake->config.rmids; id++)
		KUNIT_ASSERT_EQ(fake->test, !!test_bit(id, fake->core.leased),
				fake->states[id] == FAKE_LEASED);
	for (unsigned int pool = 0; pool < fake->config.pools; pool++)
		fake_check_pool(fake, &fake->core.pools[pool]);
}

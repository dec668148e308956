// SPDX-License-Identifier: GPL-2.0
/*
 * What a sweep reads, what it races with, and what it makes of odd readings
 */

#include "fake.h"

/* Stands between the core and the fake's counters. */
static struct {
	struct cqm_ops		ops;
	const struct cqm_ops	*real;
	struct fake_cgroup	*racer;		/* runs just before the next reading */
	u32			unavailable;	/* a lease that has no occupancy to give */
	bool			partial;	/* the total counts nothing */
	unsigned int		nr_calls;
} spy;

static void spy_read(struct cqm_core *core, unsigned int pool, struct cqm_reading *readings,
		     unsigned int nr)
{
	if (spy.racer)
		fake_run(container_of(core, struct fake, core), spy.racer, FAKE_BYPASS, FAKE_MIB);
	spy.racer = NULL;
	spy.nr_calls++;

	spy.real->read(core, pool, readings, nr);
	for (unsigned int i = 0; spy.partial && i < nr; i++) {
		readings[i].raw[CQM_TOTAL] = 0;
		readings[i].partial = true;
	}
	for (unsigned int i = 0; spy.unavailable && i < nr; i++) {
		if (readings[i].rmid == spy.unavailable)
			readings[i].status[CQM_OCCUPANCY] = CQM_UNAVAILABLE;
	}
}

static void spy_on(struct fake *fake)
{
	memset(&spy, 0, sizeof(spy));
	spy.real = fake->core.ops;
	spy.ops = *spy.real;
	spy.ops.read = spy_read;
	fake->core.ops = &spy.ops;
}

static struct cqm_interval sweep_and_read(struct fake *fake, struct fake_reader *reader)
{
	cqm_sweep(&fake->core);
	fake_read(fake, reader);
	return reader->interval;
}

static bool sweep_and_count(struct fake *fake, struct fake_cgroup *cgroup)
{
	cqm_sweep(&fake->core);
	return fake_counted(fake, cgroup);
}

static void a_task_that_starts_during_a_sweep_is_in_it(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 0);
	struct fake_cgroup *a = fake_watched(fake, NULL);
	struct fake_reader reader = fake_open(fake, a, CQM_TOTAL);

	spy_on(fake);
	spy.racer = a;
	KUNIT_EXPECT_EQ(test, sweep_and_read(fake, &reader).max, FAKE_MIB);

	/* Even if it has no slot yet, in a group whose RMID is read for another's sake. */
	a->group = fake_mkdir(fake);
	fake_switch(fake, 0, 1, fake_cgroup(fake, NULL));
	fake->cpus[0][1].task->group = a->group;
	cqm_sync(&fake->core);
	spy.racer = a;
	KUNIT_EXPECT_EQ(test, sweep_and_read(fake, &reader).max, FAKE_MIB);
}

static void the_system_is_counted_with_the_switch_path_off(struct kunit *test)
{
	struct fake *fake = FAKE(test);
	u32 rmids[2] = {};

	fake->core.unhooked = true;
	rmids[0] = fake_mkdir(fake);
	memset(fake->cpus, 0, sizeof(fake->cpus));
	for (int i = 0; i < 6; i++) {
		fake->cpus[0][0] = (struct fake_cpu) { .task = fake->root, .rmid = rmids[i & 1] };
		fake_work(fake, 0, 0, FAKE_BYPASS, FAKE_MIB);
		KUNIT_EXPECT_TRUE(test, fake_exact(fake, fake->root, CQM_TOTAL));
	}
}

static void readings_come_in_full_batches(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 2 * CQM_BATCH);

	for (int i = 1; i < 2 * CQM_BATCH; i++)
		fake_run(fake, fake_watched(fake, NULL), FAKE_TOUCH, FAKE_LINE);
	spy_on(fake);
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_EQ(test, spy.nr_calls, 2);
}

static void an_idle_lease_is_not_read_and_has_no_gap(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4);
	struct fake_cgroup *a = fake_watched(fake, NULL), *b = fake_watched(fake, NULL);

	fake_sleep(fake, 20 * FAKE_S);
	fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, a, CQM_TOTAL));

	fake->nr_reads = 0;
	fake_unwatch(fake, b);
	cqm_group_read(&fake->core, 0, 0);
	KUNIT_EXPECT_EQ(test, fake->nr_reads, 0);
}

static void what_an_unused_counter_did_is_nobodys_traffic(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *a = fake_watched(fake, NULL);
	u32 id = fake_held(a)->id;

	fake_unwatch(fake, a);
	fake->domains[0].counts[id][CQM_TOTAL] += 1000;
	a = fake_watched(fake, NULL);
	KUNIT_EXPECT_EQ(test, fake_run(fake, a, FAKE_BYPASS, FAKE_MIB), id);
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, a, CQM_TOTAL));
	KUNIT_EXPECT_EQ(test, fake->domains[0].lent[0][CQM_TOTAL], FAKE_MIB);
}

static void an_idle_counter_can_be_reset_by_suspend(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *a = fake_watched(fake, NULL);
	u32 id = fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
	struct fake_reader reader = fake_open(fake, a, CQM_TOTAL);

	cqm_set_blind(&fake->core, true);
	fake->domains[0].counts[id][CQM_TOTAL] = 0;
	cqm_set_blind(&fake->core, false);
	fake_run(fake, a, FAKE_BYPASS, 3 * FAKE_MIB);
	KUNIT_EXPECT_EQ(test, sweep_and_read(fake, &reader).count, 3 * FAKE_MIB);
}

static void traffic_before_the_first_good_reading_is_a_gap(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_reader reader;
	struct fake_cgroup *a;

	fake->failing = BIT(CQM_TOTAL);
	a = fake_watched(fake, NULL);
	reader = fake_open(fake, a, CQM_TOTAL);
	fake->failing = 0;
	fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
	fake->now += FAKE_S;
	KUNIT_EXPECT_GE(test, sweep_and_read(fake, &reader).unread, FAKE_S);
}

static void write_backs_before_the_first_good_reading_are_a_gap(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8, .cache_mib = 8);
	struct fake_cgroup *evictor = fake_watched(fake, NULL), *a;
	struct fake_reader reader;

	fake->failing = BIT(CQM_TOTAL);
	a = fake_watched(fake, NULL);
	fake_run(fake, a, FAKE_DIRTY, 4 * FAKE_MIB);
	cqm_sweep(&fake->core);
	reader = fake_open(fake, a, CQM_TOTAL);

	fake->failing = 0;
	fake_run(fake, evictor, FAKE_STREAM, 8 * FAKE_MIB);
	fake->now += FAKE_S;
	KUNIT_EXPECT_GE(test, sweep_and_read(fake, &reader).unread, FAKE_S);
}

static void errors_on_several_rmids_are_one_gap(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *idle = fake_watched(fake, pod);
	struct fake_reader reader;

	for (int i = 0; i < 2; i++)
		fake_run(fake, fake_watched(fake, pod), FAKE_TOUCH, FAKE_MIB);
	reader = fake_open(fake, pod, CQM_TOTAL);
	fake->now += 3 * FAKE_S;
	cqm_sweep(&fake->core);

	fake->failing = BIT(CQM_TOTAL);
	fake->now += FAKE_S;
	fake_expect_within(test, sweep_and_read(fake, &reader).unread, FAKE_S, 1);
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, idle, CQM_TOTAL));
}

static void an_unread_occupancy_spoils_only_those_that_may_have_lines(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *idle = fake_watched(fake, NULL), *a = fake_watched(fake, idle);
	struct fake_cgroup *b = fake_watched(fake, idle);

	fake_run(fake, a, FAKE_TOUCH, FAKE_LINE);
	fake->failing = BIT(CQM_OCCUPANCY);
	KUNIT_EXPECT_FALSE(test, sweep_and_count(fake, a));
	KUNIT_EXPECT_EQ(test, fake_figure(fake, a, CQM_OCCUPANCY).errors, 1);
	KUNIT_EXPECT_TRUE(test, fake_counted(fake, b));

	fake->failing = 0;
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, a, CQM_OCCUPANCY));
}

static void unavailable_is_zero_only_for_an_rmid_that_was_not_used(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4, .counters = 16);
	struct fake_cgroup *a = fake_watched(fake, NULL);

	spy_on(fake);
	spy.unavailable = fake_held(a)->id;
	cqm_read_rmid(&fake->core, fake_held(a));
	KUNIT_EXPECT_FALSE(test, fake_held(a)->nodes[0].unknown);
	KUNIT_EXPECT_TRUE(test, fake_counted(fake, a));

	fake_run(fake, a, FAKE_TOUCH, FAKE_MIB);
	KUNIT_EXPECT_FALSE(test, sweep_and_count(fake, a));
	spy.unavailable = 0;
	KUNIT_EXPECT_TRUE(test, sweep_and_count(fake, a));
	spy.unavailable = fake_held(a)->id;
	KUNIT_EXPECT_FALSE(test, sweep_and_count(fake, a));
}

static void an_event_that_the_hardware_lacks_is_no_error(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 0, .cache_mib = 8);
	struct fake_cgroup *a = fake_watched(fake, NULL), *b = fake_watched(fake, NULL);

	/* With no traffic to go by, a task that has run can have replaced every line. */
	fake->core.config.events = BIT(CQM_OCCUPANCY);
	fake_run(fake, a, FAKE_STREAM, 8 * FAKE_MIB);
	cqm_sweep(&fake->core);
	fake_run(fake, b, FAKE_STREAM, 4 * FAKE_MIB);
	KUNIT_EXPECT_FALSE(test, sweep_and_count(fake, b));
	KUNIT_EXPECT_EQ(test, fake_figure(fake, b, CQM_OCCUPANCY).max, 8 * FAKE_MIB);
	KUNIT_EXPECT_EQ(test, fake_figure(fake, b, CQM_TOTAL).errors, 0);
	KUNIT_EXPECT_EQ(test, fake_figure(fake, b, CQM_LOCAL).errors, 0);
}

static void a_total_that_leaves_out_reads_bounds_no_lines(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 0, .cache_mib = 8);
	struct fake_cgroup *a = fake_watched(fake, NULL), *b = fake_watched(fake, NULL);

	spy_on(fake);
	spy.partial = true;
	fake_run(fake, a, FAKE_STREAM, 8 * FAKE_MIB);
	cqm_sweep(&fake->core);
	fake_run(fake, b, FAKE_STREAM, 8 * FAKE_MIB);
	KUNIT_EXPECT_FALSE(test, sweep_and_count(fake, b));
	KUNIT_EXPECT_EQ(test, fake_figure(fake, b, CQM_OCCUPANCY).max, 8 * FAKE_MIB);
}

static void a_wrap_is_told_from_a_restart_by_its_speed(struct kunit *test)
{
	struct fake *fake = FAKE(test);
	u64 *counter = &fake->domains[0].counts[0][CQM_TOTAL], bytes = 200 * 1024 * FAKE_MIB;
	struct cqm_figure before, after;

	*counter = BIT(24) - 1;
	cqm_sweep(&fake->core);
	before = fake_figure(fake, fake->root, CQM_TOTAL);
	*counter += div_u64(bytes, FAKE_LINE);
	fake->now += FAKE_S;
	cqm_sweep(&fake->core);
	after = fake_figure(fake, fake->root, CQM_TOTAL);
	KUNIT_EXPECT_EQ(test, after.count - before.count, bytes);

	/* The same in no time. */
	*counter += div_u64(bytes, FAKE_LINE);
	cqm_sweep(&fake->core);
	before = fake_figure(fake, fake->root, CQM_TOTAL);
	KUNIT_EXPECT_EQ(test, before.count, after.count);
	KUNIT_EXPECT_GT(test, before.errors, after.errors);
}

static void a_warm_open_has_one_sweep_soon_after_it(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8);
	struct fake_cgroup *a = fake_cgroup(fake, NULL);

	fake_watched(fake, NULL);
	fake_run(fake, a, FAKE_TOUCH, FAKE_MIB);
	fake_sleep(fake, 1100 * FAKE_MS);
	fake_watch(fake, a, false);
	KUNIT_EXPECT_GT(test, cqm_next_tick(&fake->core), fake->now + FAKE_MS);
	KUNIT_EXPECT_FALSE(test, fake_counted(fake, a));

	fake->nr_ticks = 0;
	fake_sleep(fake, 500 * FAKE_MS);
	KUNIT_EXPECT_TRUE(test, fake_counted(fake, a));
	KUNIT_EXPECT_EQ(test, fake->nr_ticks, 1);
}

static void a_tick_sweeps_when_that_is_due_and_not_before(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8);
	u64 due;

	KUNIT_EXPECT_GT(test, cqm_next_tick(&fake->core), fake->now + FAKE_S / 2);
	fake_watched(fake, NULL);
	due = cqm_next_tick(&fake->core);
	fake->nr_reads = 0;
	fake->now = due - FAKE_MS;
	cqm_tick(&fake->core);
	KUNIT_EXPECT_EQ(test, fake->nr_reads, 0);

	/* The fake's clock advances as it is read. */
	fake->now = due - 1;
	cqm_tick(&fake->core);
	KUNIT_EXPECT_EQ(test, fake->nr_reads, 1);
}

static void a_counter_that_may_have_changed_hands_unseen_is_a_gap(struct kunit *test)
{
	for (int unflagged = 0; unflagged < 2; unflagged++) {
		struct fake *fake = FAKE(test, .limit = 4, .counters = 16, .unflagged = unflagged);
		struct fake_cgroup *a = fake_watched(fake, NULL), *b = fake_watched(fake, NULL);
		struct fake_cgroup *idle = fake_watched(fake, NULL);
		struct fake_reader reader, other;

		fake->core.config.silent = unflagged;
		fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
		reader = fake_open(fake, a, CQM_TOTAL);
		other = fake_open(fake, idle, CQM_TOTAL);
		fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
		KUNIT_EXPECT_EQ(test, sweep_and_read(fake, &reader).unread, 0);

		/* Its first run takes a counter, and a reading of any RMID has to notice. */
		fake_run(fake, b, FAKE_BYPASS, FAKE_MIB);
		fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
		cqm_read_rmid(&fake->core, fake_held(b));
		KUNIT_EXPECT_EQ(test, !!sweep_and_read(fake, &reader).unread, unflagged);
		KUNIT_EXPECT_EQ(test, sweep_and_read(fake, &other).unread, 0);
	}
}

static void a_counter_can_change_hands_during_a_reading(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4, .counters = 16, .unflagged = true);
	struct fake_cgroup *a = fake_watched(fake, NULL), *b = fake_watched(fake, NULL);
	struct fake_reader reader;

	fake->core.config.silent = true;
	fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
	cqm_sweep(&fake->core);
	reader = fake_open(fake, a, CQM_TOTAL);

	spy_on(fake);
	spy.racer = b;
	cqm_read_rmid(&fake->core, fake_held(b));
	fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
	KUNIT_EXPECT_GT(test, sweep_and_read(fake, &reader).unread, 0);
	fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
	KUNIT_EXPECT_EQ(test, sweep_and_read(fake, &reader).unread, 0);
}

static void an_idle_holders_counter_is_seen_to_be_taken(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4, .counters = 16);
	struct fake_cgroup *a = fake_watched(fake, NULL);
	u32 id = fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);

	cqm_sweep(&fake->core);
	fake->counter_since[0][id] = 0;
	cqm_sweep(&fake->core);
	fake->nr_reads = 0;
	cqm_read_if_used(&fake->core, fake_held(a));
	KUNIT_EXPECT_EQ(test, fake->nr_reads, 0);

	fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, a, CQM_TOTAL));
}

static struct kunit_case sweep_test_cases[] = {
	KUNIT_CASE(a_task_that_starts_during_a_sweep_is_in_it),
	KUNIT_CASE(the_system_is_counted_with_the_switch_path_off),
	KUNIT_CASE(readings_come_in_full_batches),
	KUNIT_CASE(an_idle_lease_is_not_read_and_has_no_gap),
	KUNIT_CASE(what_an_unused_counter_did_is_nobodys_traffic),
	KUNIT_CASE(an_idle_counter_can_be_reset_by_suspend),
	KUNIT_CASE(traffic_before_the_first_good_reading_is_a_gap),
	KUNIT_CASE(write_backs_before_the_first_good_reading_are_a_gap),
	KUNIT_CASE(errors_on_several_rmids_are_one_gap),
	KUNIT_CASE(an_unread_occupancy_spoils_only_those_that_may_have_lines),
	KUNIT_CASE(unavailable_is_zero_only_for_an_rmid_that_was_not_used),
	KUNIT_CASE(an_event_that_the_hardware_lacks_is_no_error),
	KUNIT_CASE(a_total_that_leaves_out_reads_bounds_no_lines),
	KUNIT_CASE(a_wrap_is_told_from_a_restart_by_its_speed),
	KUNIT_CASE(a_warm_open_has_one_sweep_soon_after_it),
	KUNIT_CASE(a_tick_sweeps_when_that_is_due_and_not_before),
	KUNIT_CASE(a_counter_that_may_have_changed_hands_unseen_is_a_gap),
	KUNIT_CASE(a_counter_can_change_hands_during_a_reading),
	KUNIT_CASE(an_idle_holders_counter_is_seen_to_be_taken),
	{}
};

static struct kunit_suite sweep_suite = {
	.name		= "intel_cqm_sweep",
	.test_cases	= sweep_test_cases,
};

kunit_test_suite(sweep_suite);

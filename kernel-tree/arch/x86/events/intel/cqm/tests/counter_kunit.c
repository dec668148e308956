// SPDX-License-Identifier: GPL-2.0
/*
 * Counters that wrap, restart and fail, and what a reader is told
 */

#include "fake.h"

#define TOP	(BIT_ULL(44) - 1)
#define MOST	1000

struct counter_step {
	enum cqm_status	status;
	u64		raw;
	bool		ran;
	u64		units;
	bool		whole;
};

struct counter_case {
	const char		*name;
	u64			first;
	unsigned int		nr;
	struct counter_step	steps[3];
};

static const struct counter_case counter_cases[] = {
	{ "counts", 5, 1, { { CQM_OK, 5 + 2 * MOST, true, 2 * MOST, true } } },
	{ "stands still", 5, 1, { { CQM_OK, 5, true, 0, true } } },
	{ "wraps", TOP, 1, { { CQM_OK, MOST - 1, true, MOST, true } } },
	{ "restarts unflagged", TOP, 1, { { CQM_OK, MOST, true, MOST, false } } },
	{ "restarts far up", TOP / 2, 1, { { CQM_OK, 7, true, 7, false } } },
	{ "restarts while it runs", 5, 1, { { CQM_RESTARTED, 7, true, 7, false } } },
	{ "restarts while idle", 5, 1, { { CQM_RESTARTED, 0, false, 0, true } } },
	{ "sleeps and restarts", 50, 2,
	  { { CQM_UNAVAILABLE, 0, false, 0, true }, { CQM_RESTARTED, 70, true, 70, true } } },
	{ "sleeps and restarts unflagged", 50, 2,
	  { { CQM_UNAVAILABLE, 0, false, 0, true }, { CQM_OK, 7, true, 7, true } } },
	{ "sleeps and may have restarted", 50, 2,
	  { { CQM_UNAVAILABLE, 0, false, 0, true }, { CQM_OK, 70, true, 20, false } } },
	{ "sleeps and may have come round", 50, 2,
	  { { CQM_UNAVAILABLE, 0, false, 0, true }, { CQM_OK, 50, true, 0, false } } },
	{ "sleeps at zero", 0, 2,
	  { { CQM_UNAVAILABLE, 0, false, 0, true }, { CQM_OK, 70, true, 70, true } } },
	{ "sleeps and wakes idle", 50, 2,
	  { { CQM_UNAVAILABLE, 0, false, 0, true }, { CQM_OK, 50, false, 0, true } } },
	{ "is lost while it runs", 50, 3,
	  { { CQM_UNAVAILABLE, 0, true, 0, false }, { CQM_UNAVAILABLE, 0, false, 0, true },
	    { CQM_OK, 7, false, 7, false } } },
	{ "fails and is found to have restarted", 50, 2,
	  { { CQM_ERROR, 0, true, 0, false }, { CQM_RESTARTED, 7, false, 7, false } } },
	{ "fails and recovers", 50, 3,
	  { { CQM_ERROR, 0, false, 0, false }, { CQM_OK, 60, true, 10, false },
	    { CQM_OK, 65, true, 5, true } } },
};

KUNIT_ARRAY_PARAM_DESC(counter, counter_cases, name);

static void counter_follows_readings(struct kunit *test)
{
	const struct counter_case *c = test->param_value;
	struct cqm_counter counter = {};
	u64 units;

	KUNIT_EXPECT_FALSE(test, cqm_counter_update(&counter, 44, MOST, CQM_ERROR, 0, true,
						    &units));
	KUNIT_EXPECT_FALSE(test, cqm_counter_update(&counter, 44, MOST, CQM_OK, c->first, true,
						    &units));
	KUNIT_EXPECT_EQ(test, units, 0);

	for (const struct counter_step *step = c->steps; step < c->steps + c->nr; step++) {
		KUNIT_EXPECT_EQ(test, step->whole,
				cqm_counter_update(&counter, 44, MOST, step->status, step->raw,
						   step->ran, &units));
		KUNIT_EXPECT_EQ(test, units, step->units);
	}
}

static void system_is_exact_in_each_domain(struct kunit *test)
{
	struct fake *fake = FAKE(test, .pools = 2, .nodes = 3);
	struct fake_cgroup *task = fake_cgroup(fake, NULL);

	task->pool = 1;
	task->remote = true;
	fake_run(fake, task, FAKE_WRITE_STREAM, 40 * FAKE_MIB);
	fake_run(fake, fake->root, FAKE_TOUCH, FAKE_MIB);
	cqm_sweep(&fake->core);

	for (unsigned int i = 0; i < 6 * CQM_NR_EVENTS; i++) {
		struct cqm_figure figure = {};

		cqm_figure_add(&fake->core, fake->core.root, i % 6, i / 6, &figure);
		KUNIT_EXPECT_EQ(test, figure.min, fake->root->truth[i % 6][i / 6]);
		KUNIT_EXPECT_EQ(test, figure.max, figure.min);
	}
}

/* Preset the counters of RMID 0, as if they had counted that far. */
static struct fake_reader preset(struct fake *fake, u64 units)
{
	fake->domains[0].counts[0][CQM_TOTAL] = units;
	return fake_open(fake, fake->root, CQM_TOTAL);
}

static void a_wrap_is_followed_and_a_restart_is_a_gap(struct kunit *test)
{
	struct fake *fake = FAKE(test);
	struct fake_reader reader = preset(fake, BIT(24) - 2);

	fake_run(fake, fake->root, FAKE_BYPASS, FAKE_MIB);
	fake_sleep(fake, 10 * FAKE_MS);
	cqm_sweep(&fake->core);
	fake_read(fake, &reader);
	KUNIT_EXPECT_EQ(test, reader.scaled, FAKE_MIB);
	KUNIT_EXPECT_EQ(test, reader.running, reader.interval.length);

	/* A wrap would have taken 32 GiB in 10 ms. */
	reader = preset(fake, BIT(24) - BIT(21));
	fake->domains[0].counts[0][CQM_TOTAL] = 0;
	fake_sleep(fake, 10 * FAKE_MS);
	cqm_sweep(&fake->core);
	fake_read(fake, &reader);
	KUNIT_EXPECT_EQ(test, reader.interval.count, 0);
	KUNIT_EXPECT_LT(test, reader.running, FAKE_MS);
}

static void the_worker_reads_before_a_counter_can_wrap(struct kunit *test)
{
	struct fake *fake = FAKE(test);
	struct fake_reader reader = fake_open(fake, fake->root, CQM_TOTAL);

	fake_sleep(fake, 10 * FAKE_S + 500 * FAKE_MS);
	KUNIT_EXPECT_EQ(test, fake->nr_ticks, 10);
	fake_read(fake, &reader);
	KUNIT_EXPECT_EQ(test, reader.interval.unread, 0);

	/* If it could not, that is a gap. */
	fake->now += 6 * FAKE_S;
	cqm_sweep(&fake->core);
	fake_read(fake, &reader);
	KUNIT_EXPECT_GE(test, reader.interval.unread, 6 * FAKE_S);
}

static void an_error_is_a_gap_of_its_own_length(struct kunit *test)
{
	struct fake *fake = FAKE(test);
	struct fake_reader reader = fake_open(fake, fake->root, CQM_TOTAL);

	fake_pace(fake, fake->root, FAKE_STREAM, 10 * FAKE_MIB, 100);
	fake_play(fake, 3500 * FAKE_MS);
	fake->failing = BIT(CQM_TOTAL) | BIT(CQM_OCCUPANCY);
	fake_play(fake, FAKE_S);
	KUNIT_EXPECT_FALSE(test, fake_counted(fake, fake->root));
	fake->failing = 0;
	fake_play(fake, 3500 * FAKE_MS);

	cqm_sweep(&fake->core);
	fake_read(fake, &reader);
	fake_expect_within(test, reader.running, 6 * FAKE_S, 1);
	fake_expect_within(test, reader.scaled, reader.truth, 2);
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, fake->root, CQM_OCCUPANCY));
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, fake->root, CQM_LOCAL));
}

static void suspend_is_a_gap(struct kunit *test)
{
	struct fake *fake = FAKE(test);
	struct fake_reader reader = preset(fake, BIT(24) - 2);

	cqm_set_blind(&fake->core, true);
	fake->domains[0].counts[0][CQM_TOTAL] = 0;
	fake->now += FAKE_S;
	cqm_set_blind(&fake->core, false);
	fake_run(fake, fake->root, FAKE_BYPASS, FAKE_MIB);
	cqm_sweep(&fake->core);

	fake_read(fake, &reader);
	KUNIT_EXPECT_EQ(test, reader.interval.count, FAKE_MIB);
	KUNIT_EXPECT_GE(test, reader.interval.unread, FAKE_S);
}

static void an_offline_cache_keeps_its_traffic_and_has_no_lines(struct kunit *test)
{
	struct fake *fake = FAKE(test, .pools = 2);
	struct fake_cgroup *task = fake_cgroup(fake, NULL);

	task->pool = 1;
	fake_run(fake, task, FAKE_TOUCH, FAKE_MIB);
	fake_set_online(fake, 1, false);
	fake_sleep(fake, 10 * FAKE_S);
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, fake->root, CQM_OCCUPANCY));

	fake->domains[1].counts[0][CQM_TOTAL] = 0;
	fake_set_online(fake, 1, true);
	fake_run(fake, task, FAKE_TOUCH, 2 * FAKE_MIB);
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, fake->root, CQM_OCCUPANCY));
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, fake->root, CQM_TOTAL));
}

static void the_running_time_scales_the_count_to_the_guess(struct kunit *test)
{
	struct cqm_interval interval = { .length = 1000000, .count = 10, .guess = 40 };

	KUNIT_EXPECT_EQ(test, cqm_running_ns(&interval), 1000000);
	interval.in_doubt = true;
	KUNIT_EXPECT_EQ(test, cqm_running_ns(&interval), 250000);
	interval.unread = 200000;
	KUNIT_EXPECT_EQ(test, cqm_running_ns(&interval), 200000);
	interval.guess = 10;
	KUNIT_EXPECT_EQ(test, cqm_running_ns(&interval), 799200);
	interval.count = 0;
	KUNIT_EXPECT_EQ(test, cqm_running_ns(&interval), 0);
}

static void occupancy_is_known_within_the_threshold_or_a_twentieth(struct kunit *test)
{
	struct cqm_core core = { .config.threshold = 100 };

	KUNIT_EXPECT_TRUE(test, cqm_occupancy_known(&core, &(struct cqm_figure) { 0, 100 }));
	KUNIT_EXPECT_FALSE(test, cqm_occupancy_known(&core, &(struct cqm_figure) { 0, 101 }));
	KUNIT_EXPECT_TRUE(test, cqm_occupancy_known(&core, &(struct cqm_figure) { 4000, 4200 }));
	KUNIT_EXPECT_FALSE(test, cqm_occupancy_known(&core, &(struct cqm_figure) { 4000, 4201 }));
}

static void init_fails_cleanly_for_lack_of_memory(struct kunit *test)
{
	struct fake *fake = FAKE(test, .pools = 2);
	struct cqm_config config = fake->core.config;
	const struct cqm_ops *ops = fake->core.ops;
	int failures = 0;

	cqm_core_exit(&fake->core);
	for (fake->allocs_left = 0; cqm_core_init(&fake->core, ops, &config);)
		fake->allocs_left = ++failures;

	KUNIT_EXPECT_GT(test, failures, 6);
	memset(fake->cpus, 0, sizeof(fake->cpus));
}

static struct kunit_case counter_test_cases[] = {
	KUNIT_CASE_PARAM(counter_follows_readings, counter_gen_params),
	KUNIT_CASE(system_is_exact_in_each_domain),
	KUNIT_CASE(a_wrap_is_followed_and_a_restart_is_a_gap),
	KUNIT_CASE(the_worker_reads_before_a_counter_can_wrap),
	KUNIT_CASE(an_error_is_a_gap_of_its_own_length),
	KUNIT_CASE(suspend_is_a_gap),
	KUNIT_CASE(an_offline_cache_keeps_its_traffic_and_has_no_lines),
	KUNIT_CASE(the_running_time_scales_the_count_to_the_guess),
	KUNIT_CASE(occupancy_is_known_within_the_threshold_or_a_twentieth),
	KUNIT_CASE(init_fails_cleanly_for_lack_of_memory),
	{}
};

static struct kunit_suite counter_suite = {
	.name		= "intel_cqm_counter",
	.test_cases	= counter_test_cases,
};

kunit_test_suite(counter_suite);

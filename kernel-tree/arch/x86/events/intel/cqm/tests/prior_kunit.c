// SPDX-License-Identifier: GPL-2.0
/*
 * Lines from before the open, and their write-backs
 */

#include "fake.h"

static u64 prior(struct fake *fake, struct fake_cgroup *cgroup)
{
	cqm_sweep(&fake->core);
	return fake_figure(fake, cgroup, CQM_OCCUPANCY).prior;
}

/* An evictor that has a lease, so that the old lines can be seen to go. */
static void evict(struct fake *fake, struct fake_cgroup *evictor, u64 mib)
{
	fake_run(fake, evictor, FAKE_STREAM, mib * FAKE_MIB);
	cqm_sweep(&fake->core);
}

static void old_write_backs_widen_the_upper_bound_once(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8, .cache_mib = 8);
	struct fake_cgroup *evictor = fake_watched(fake, NULL);

	/* The second has no part in what was written back for the first. */
	for (int round = 0; round < 2; round++) {
		struct fake_cgroup *a = fake_cgroup(fake, NULL);
		struct fake_reader readers[CQM_NR_COUNTERS];

		fake_run(fake, a, FAKE_DIRTY, 8 * FAKE_MIB);
		cqm_sweep(&fake->core);
		fake_watch(fake, a, false);
		for (int event = 0; event < CQM_NR_COUNTERS; event++) {
			readers[event] = fake_open(fake, a, event);
			KUNIT_EXPECT_EQ(test, readers[event].figure.max, 0);
		}

		for (int left = 6; left >= 0; left -= 2) {
			evict(fake, evictor, 2);
			KUNIT_EXPECT_EQ(test, prior(fake, a), left * FAKE_MIB);
			for (int event = 0; event < CQM_NR_COUNTERS; event++) {
				fake_read(fake, &readers[event]);
				KUNIT_EXPECT_EQ(test, readers[event].interval.max, 2 * FAKE_MIB);
			}
		}
	}
}

static void a_busy_ancestor_adds_no_more_than_the_old_lines(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *a = fake_cgroup(fake, pod);
	struct fake_reader reader;

	fake_run(fake, a, FAKE_DIRTY, 2 * FAKE_MIB);
	fake_watch(fake, a, false);
	reader = fake_open(fake, a, CQM_TOTAL);

	/* The root had no lines at the open, so it has no old ones. */
	fake_run(fake, fake->root, FAKE_BYPASS, 16 * FAKE_MIB);
	fake_run(fake, fake->root, FAKE_STREAM, 4 * FAKE_MIB);
	KUNIT_EXPECT_EQ(test, prior(fake, a), 2 * FAKE_MIB);
	fake_read(fake, &reader);
	KUNIT_EXPECT_EQ(test, reader.interval.max, 0);

	fake_run(fake, pod, FAKE_BYPASS, 16 * FAKE_MIB);
	fake_run(fake, pod, FAKE_STREAM, 4 * FAKE_MIB);
	KUNIT_EXPECT_EQ(test, prior(fake, a), 2 * FAKE_MIB);
	fake_read(fake, &reader);
	KUNIT_EXPECT_EQ(test, reader.interval.max, 2 * FAKE_MIB);
}

static void only_an_rmids_own_old_lines_can_be_in_its_traffic(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *a = fake_cgroup(fake, pod);
	struct fake_reader reader;

	fake_run(fake, fake->root, FAKE_TOUCH, FAKE_MIB);
	fake_run(fake, a, FAKE_DIRTY, 6 * FAKE_MIB);
	fake_watch(fake, a, false);
	reader = fake_open(fake, a, CQM_TOTAL);
	fake_run(fake, fake->root, FAKE_BYPASS, 16 * FAKE_MIB);
	cqm_sweep(&fake->core);
	fake_read(fake, &reader);
	KUNIT_EXPECT_EQ(test, reader.interval.max, FAKE_MIB);
}

static void a_prior_is_not_lowered_on_a_failed_reading(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8);
	struct fake_cgroup *a = fake_cgroup(fake, NULL);

	fake_run(fake, a, FAKE_TOUCH, 2 * FAKE_MIB);
	fake->failing = BIT(CQM_OCCUPANCY);
	fake_watch(fake, a, false);
	KUNIT_EXPECT_EQ(test, prior(fake, a), fake->core.config.domain_size);
	fake->failing = 0;
	KUNIT_EXPECT_EQ(test, prior(fake, a), 2 * FAKE_MIB);
}

static void each_domain_has_its_own_prior(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8, .pools = 2, .nodes = 2);
	struct fake_cgroup *a = fake_cgroup(fake, NULL);

	a->pool = 1;
	fake->next_node = 1;
	fake_run(fake, a, FAKE_STREAM, FAKE_LINE);
	fake_watch(fake, a, false);
	KUNIT_EXPECT_EQ(test, prior(fake, a), FAKE_LINE);
	fake_flush(fake);
	KUNIT_EXPECT_EQ(test, prior(fake, a), 0);
}

/* A group that went before the first event can have left lines in resctrl's limbo. */
static void lines_on_an_rmid_that_is_found_late_are_old(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8);
	struct fake_cgroup *a = fake_cgroup(fake, NULL);

	fake->states[20] = FAKE_LIMBO;
	fake->cpus[0][1] = (struct fake_cpu) { .task = a, .rmid = 20 };
	fake_work(fake, 0, 1, FAKE_TOUCH, 2 * FAKE_MIB);
	fake_switch(fake, 0, 1, fake->root);

	fake_watch(fake, a, false);
	KUNIT_EXPECT_EQ(test, cqm_group_set(&fake->core, 20, false), 0);
	fake->failing = BIT(CQM_OCCUPANCY);
	KUNIT_EXPECT_EQ(test, prior(fake, a), fake->core.config.domain_size);
	fake->failing = 0;
	KUNIT_EXPECT_EQ(test, prior(fake, a), 2 * FAKE_MIB);
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, fake->root, CQM_OCCUPANCY));
	KUNIT_EXPECT_EQ(test, cqm_group_read(&fake->core, 0, 0), 0);
}

static void lines_filled_in_a_group_just_before_the_open_are_old(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *a = fake_cgroup(fake, pod);

	a->group = fake_mkdir(fake);
	fake_run(fake, a, FAKE_TOUCH, 4 * FAKE_MIB);
	fake_watch(fake, a, false);
	KUNIT_EXPECT_EQ(test, prior(fake, a), 4 * FAKE_MIB);
}

static void lines_on_a_claim_that_is_newer_than_the_open_are_not_old(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *a = fake_cgroup(fake, pod);

	fake_run(fake, a, FAKE_TOUCH, 2 * FAKE_MIB);
	fake_watch(fake, a, false);
	KUNIT_EXPECT_EQ(test, prior(fake, a), 2 * FAKE_MIB);

	fake_flush(fake);
	pod->group = fake_mkdir(fake);
	fake_run(fake, pod, FAKE_TOUCH, 4 * FAKE_MIB);
	KUNIT_EXPECT_EQ(test, prior(fake, a), 0);
}

static struct kunit_case prior_test_cases[] = {
	KUNIT_CASE(old_write_backs_widen_the_upper_bound_once),
	KUNIT_CASE(a_busy_ancestor_adds_no_more_than_the_old_lines),
	KUNIT_CASE(only_an_rmids_own_old_lines_can_be_in_its_traffic),
	KUNIT_CASE(a_prior_is_not_lowered_on_a_failed_reading),
	KUNIT_CASE(each_domain_has_its_own_prior),
	KUNIT_CASE(lines_on_an_rmid_that_is_found_late_are_old),
	KUNIT_CASE(lines_filled_in_a_group_just_before_the_open_are_old),
	KUNIT_CASE(lines_on_a_claim_that_is_newer_than_the_open_are_not_old),
	{}
};

static struct kunit_suite prior_suite = {
	.name		= "intel_cqm_prior",
	.test_cases	= prior_test_cases,
};

kunit_test_suite(prior_suite);

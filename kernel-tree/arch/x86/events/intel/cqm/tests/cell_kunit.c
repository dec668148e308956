// SPDX-License-Identifier: GPL-2.0
/*
 * What the cells of a task target need of the core
 */

#include "fake.h"

static void one_monr_is_swept_with_all_that_is_below_it(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8, .pools = 2);
	struct fake_cgroup *top = fake_watched(fake, NULL), *a = fake_watched(fake, top);
	struct fake_cgroup *b = fake_watched(fake, top), *other = fake_watched(fake, NULL);

	a->pool = 1;
	b->group = fake_mkdir(fake);
	fake_run(fake, a, FAKE_TOUCH, FAKE_MIB);
	fake_run(fake, b, FAKE_TOUCH, 2 * FAKE_MIB);
	fake_run(fake, other, FAKE_TOUCH, FAKE_MIB);
	cqm_sweep_monr(&fake->core, top->monr);
	KUNIT_EXPECT_EQ(test, fake_figure(fake, top, CQM_TOTAL).max, 3 * FAKE_MIB);
	KUNIT_EXPECT_EQ(test, fake_figure(fake, other, CQM_TOTAL).max, 0);

	/* An offline cache is passed over. */
	fake_set_online(fake, 1, false);
	cqm_sweep_monr(&fake->core, top->monr);
	KUNIT_EXPECT_TRUE(test, list_empty(&fake_held(a)->batch));
	fake_set_online(fake, 1, true);
	fake_run(fake, a, FAKE_TOUCH, FAKE_MIB);
	cqm_sweep_monr(&fake->core, top->monr);
	KUNIT_EXPECT_EQ(test, fake_figure(fake, top, CQM_TOTAL).max, 4 * FAKE_MIB);
}

static void a_cell_with_a_prior_in_any_domain_is_not_drained(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8, .pools = 2, .nodes = 3);

	for (unsigned int domain = 0; domain < 6; domain++) {
		struct fake_cgroup *a = fake_cgroup(fake, NULL);
		struct cqm_monr *monr;

		a->pool = domain / 3;
		fake->next_node = domain;
		fake_run(fake, a, FAKE_STREAM, FAKE_LINE);
		fake_watch(fake, a, false);
		monr = cqm_monr_get(a->monr);
		fake_unwatch(fake, a);
		cqm_sweep(&fake->core);
		KUNIT_EXPECT_FALSE(test, cqm_monr_drained(&fake->core, monr));

		fake_set_online(fake, a->pool, false);
		KUNIT_EXPECT_TRUE(test, cqm_monr_drained(&fake->core, monr));
		fake_set_online(fake, a->pool, true);
		cqm_monr_put(&fake->core, monr);
	}
}

static void a_donor_gives_the_lines_that_it_has_in_every_pool(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8, .pools = 2);
	struct fake_cgroup *cell = fake_watched(fake, NULL), *pod = fake_cgroup(fake, NULL);
	struct fake_cgroup *child = fake_cgroup(fake, cell);

	/* Some of them are old already, and the sweep comes between the watch and the gift. */
	for (child->pool = 0; child->pool < 2; child->pool++)
		fake_run(fake, child, FAKE_TOUCH, 4 * FAKE_MIB);
	fake_watch(fake, child, false);
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_EQ(test, fake_figure(fake, child, CQM_OCCUPANCY).prior, 8 * FAKE_MIB);
	fake_run(fake, cell, FAKE_TOUCH, FAKE_MIB);
	fake_run(fake, pod, FAKE_BYPASS, FAKE_LINE);
	fake_watch(fake, pod, false);
	cqm_sweep_monr(&fake->core, cell->monr);
	fake_figure(fake, cell, CQM_OCCUPANCY);
	cqm_prior_donate(&fake->core, cell->monr);

	cqm_sweep(&fake->core);
	KUNIT_EXPECT_EQ(test, fake_figure(fake, pod, CQM_OCCUPANCY).prior, 9 * FAKE_MIB);
	fake_flush(fake);
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_EQ(test, fake_figure(fake, pod, CQM_OCCUPANCY).prior, 0);
	KUNIT_EXPECT_EQ(test, fake_figure(fake, child, CQM_OCCUPANCY).prior, 0);
}

static void a_donor_that_is_closed_leaves_its_gift(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 0);
	struct fake_cgroup *cell = fake_watched(fake, NULL), *pod = fake_cgroup(fake, NULL);
	u64 prior;

	/* The root's claim would gain as much as the cell's, if its CPUs ran. */
	fake_run(fake, pod, FAKE_TOUCH, FAKE_MIB);
	fake_switch(fake, 0, 0, cell);
	fake_switch(fake, 0, 1, cell);
	cqm_sweep(&fake->core);
	fake_work(fake, 0, 0, FAKE_TOUCH, 4 * FAKE_MIB);
	cqm_sweep(&fake->core);
	fake_watch(fake, pod, false);
	cqm_prior_donate(&fake->core, cell->monr);
	cqm_sweep(&fake->core);
	prior = fake_figure(fake, pod, CQM_OCCUPANCY).prior;
	KUNIT_EXPECT_GE(test, prior, 5 * FAKE_MIB);

	fake_work(fake, 0, 0, FAKE_STREAM, 2 * FAKE_MIB);
	fake_unwatch(fake, cell);
	KUNIT_EXPECT_NULL(test, cell->monr);
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_EQ(test, fake_figure(fake, pod, CQM_OCCUPANCY).prior, prior);
}

static struct kunit_case cell_test_cases[] = {
	KUNIT_CASE(one_monr_is_swept_with_all_that_is_below_it),
	KUNIT_CASE(a_cell_with_a_prior_in_any_domain_is_not_drained),
	KUNIT_CASE(a_donor_gives_the_lines_that_it_has_in_every_pool),
	KUNIT_CASE(a_donor_that_is_closed_leaves_its_gift),
	{}
};

static struct kunit_suite cell_suite = {
	.name		= "intel_cqm_cell",
	.test_cases	= cell_test_cases,
};

kunit_test_suite(cell_suite);

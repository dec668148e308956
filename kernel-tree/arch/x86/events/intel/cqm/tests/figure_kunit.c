// SPDX-License-Identifier: GPL-2.0
/*
 * Adding figures up, and subtracting them
 */

#include "fake.h"

static void a_sum_has_every_doubt_of_its_parts(struct kunit *test)
{
	struct cqm_figure sum = {};

	cqm_figure_merge(&sum, &(struct cqm_figure) { .min = 1, .max = 2, .doubts = 1 });
	KUNIT_EXPECT_FALSE(test, sum.warm);
	cqm_figure_merge(&sum, &(struct cqm_figure) { .prior = 7, .warm = true });
	cqm_figure_merge(&sum, &(struct cqm_figure) { .min = 10, .max = 20, .doubts = 2 });

	KUNIT_EXPECT_EQ(test, sum.min, 11);
	KUNIT_EXPECT_EQ(test, sum.max, 22);
	KUNIT_EXPECT_EQ(test, sum.doubts, 3);
	KUNIT_EXPECT_EQ(test, sum.prior, 7);
	KUNIT_EXPECT_TRUE(test, sum.warm);
}

static void an_interval_has_none_of_the_doubts_before_it(struct kunit *test)
{
	struct cqm_figure from = { .min = 10, .max = 90, .count = 20, .errors = 300, .doubts = 2 };
	struct cqm_figure to = { .min = 15, .max = 95, .count = 25, .errors = 300, .doubts = 2 };
	struct cqm_interval interval = cqm_interval(&from, &to, 1000, 1400);

	KUNIT_EXPECT_EQ(test, interval.min, 5);
	KUNIT_EXPECT_EQ(test, interval.max, 5);
	KUNIT_EXPECT_EQ(test, interval.count, 5);
	KUNIT_EXPECT_EQ(test, cqm_running_ns(&interval), 400);
}

/* A gap can have begun before the interval, and a sum has the gaps of several domains. */
static void a_gap_is_no_longer_than_its_interval(struct kunit *test)
{
	struct cqm_figure from = {}, to = { .errors = 900 };
	struct cqm_interval interval = cqm_interval(&from, &to, 1000, 1400);

	KUNIT_EXPECT_EQ(test, cqm_running_ns(&interval), 0);
}

static struct kunit_case figure_test_cases[] = {
	KUNIT_CASE(a_sum_has_every_doubt_of_its_parts),
	KUNIT_CASE(an_interval_has_none_of_the_doubts_before_it),
	KUNIT_CASE(a_gap_is_no_longer_than_its_interval),
	{}
};

static struct kunit_suite figure_suite = {
	.name		= "intel_cqm_figure",
	.test_cases	= figure_test_cases,
};

kunit_test_suite(figure_suite);

// SPDX-License-Identifier: GPL-2.0-only
/*
 * KUnit tests for perf_counter_delta().
 */
#include <kunit/test.h>
#include <linux/bits.h>
#include <linux/limits.h>
#include <linux/module.h>
#include <linux/perf/counter.h>

#define MAX_WIDTH	64

static u64 counter_max(unsigned int width)
{
	return GENMASK_ULL(width - 1, 0);
}

static void expect_delta(struct kunit *test, u64 prev, u64 now,
			 unsigned int width, u64 delta)
{
	KUNIT_EXPECT_EQ_MSG(test, perf_counter_delta(prev, now, width), delta,
			    "from %#llx to %#llx in %u bits", prev, now, width);
}

static void counter_test_known_values(struct kunit *test)
{
	expect_delta(test, 1000, 1234, 48, 234);
	expect_delta(test, 0xfffff0, 0x10, 24, 0x20);
	expect_delta(test, 0xfffffff0, 0x10, 32, 0x20);
	expect_delta(test, 0xfffffff0, 0x100000010, 44, 0x20);
	expect_delta(test, U64_MAX - 4, 5, 64, 10);
}

static void counter_test_idle(struct kunit *test)
{
	for (unsigned int width = 1; width <= MAX_WIDTH; width++) {
		expect_delta(test, 0, 0, width, 0);
		expect_delta(test, counter_max(width), counter_max(width), width, 0);
	}
}

static void counter_test_wraps_at_width(struct kunit *test)
{
	for (unsigned int width = 1; width <= MAX_WIDTH; width++)
		expect_delta(test, counter_max(width), 0, width, 1);
}

/* More than half of the range is still an advance, not a step backwards. */
static void counter_test_does_not_sign_extend(struct kunit *test)
{
	for (unsigned int width = 1; width <= MAX_WIDTH; width++) {
		expect_delta(test, 0, counter_max(width), width, counter_max(width));
		expect_delta(test, 1, 0, width, counter_max(width));
	}
}

static void counter_test_ignores_high_bits(struct kunit *test)
{
	for (unsigned int width = 1; width <= MAX_WIDTH; width++) {
		u64 high = ~counter_max(width);

		expect_delta(test, high, 1, width, 1);
		expect_delta(test, 0, high | 1, width, 1);
	}
}

static struct kunit_case counter_test_cases[] = {
	KUNIT_CASE(counter_test_known_values),
	KUNIT_CASE(counter_test_idle),
	KUNIT_CASE(counter_test_wraps_at_width),
	KUNIT_CASE(counter_test_does_not_sign_extend),
	KUNIT_CASE(counter_test_ignores_high_bits),
	{}
};

static struct kunit_suite counter_test_suite = {
	.name = "perf_counter",
	.test_cases = counter_test_cases,
};

kunit_test_suite(counter_test_suite);

MODULE_DESCRIPTION("KUnit tests for perf_counter_delta()");
MODULE_LICENSE("GPL");

// SPDX-License-Identifier: GPL-2.0
/*
 * KUnit tests for the memory throttle's arithmetic. Included by
 * uncore_throttle.c.
 */
#include <kunit/test.h>

static void throttle_test_halves(struct kunit *test)
{
	static const u16 from_reset[] = { 0x8fff, 0x87ff, 0x83ff, 0x81ff, 0x80ff, 0x807f };

	for (int state = 0; state < ARRAY_SIZE(from_reset); state++)
		KUNIT_EXPECT_EQ(test, imc_throttle_value(0x8fff, state), from_reset[state]);

	KUNIT_EXPECT_EQ(test, imc_throttle_value(0x8200, 1), 0x8100);
	KUNIT_EXPECT_EQ(test, imc_throttle_value(0x8200, 5), 0x807f);
	KUNIT_EXPECT_EQ(test, imc_throttle_value(0x8010, 5), 0x8010);
}

static void throttle_test_disabled_limit_is_no_limit(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, imc_throttle_value(0x0010, 0), 0x0010);
	KUNIT_EXPECT_EQ(test, imc_throttle_value(0x0010, 1), 0x87ff);
}

static void throttle_test_never_loosens(struct kunit *test)
{
	for (unsigned int firmware = 0x8000; firmware <= 0xffff; firmware++) {
		u16 last = firmware;

		for (int state = 0; state <= IMC_THROTTLE_MAX_STATE; state++) {
			u16 value = imc_throttle_value(firmware, state);

			/* The enable and the reserved bits stay, and the limit only falls. */
			if ((value ^ firmware) & 0xf000 || value > last)
				KUNIT_FAIL_AND_ABORT(test, "%#x in state %d gives %#x",
						     firmware, state, value);
			last = value;
		}
	}
}

static struct kunit_case throttle_test_cases[] = {
	KUNIT_CASE(throttle_test_halves),
	KUNIT_CASE(throttle_test_disabled_limit_is_no_limit),
	KUNIT_CASE(throttle_test_never_loosens),
	{}
};

static struct kunit_suite throttle_test_suite = {
	.name = "intel_uncore_throttle",
	.test_cases = throttle_test_cases,
};

kunit_test_suite(throttle_test_suite);

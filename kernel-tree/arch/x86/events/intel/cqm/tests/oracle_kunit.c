// SPDX-License-Identifier: GPL-2.0
/*
 * Random operations, with every figure checked against the truth
 */

#include <linux/moduleparam.h>

#include "fake.h"

#define NR_CGROUPS	14
#define NR_STEPS	1500

static unsigned int seeds = 2;
module_param(seeds, uint, 0444);

struct oracle {
	struct fake		*fake;
	struct fake_cgroup	*cgroups[NR_CGROUPS];
	struct fake_reader	readers[NR_CGROUPS][CQM_NR_COUNTERS];
	u32			groups[2];
	unsigned int		nr_exact;
	unsigned int		nr_in_doubt;
};

static const struct fake_config machines[] = {
	{ "enough leases", .limit = 24, .cache_mib = 8 },
	{ "few leases", .limit = 4, .cache_mib = 8 },
	{ "two caches", .limit = 8, .cache_mib = 8, .pools = 2 },
	{ "random eviction", .limit = 8, .cache_mib = 8, .random = true },
	{ "the evictor pays", .limit = 5, .cache_mib = 8, .evictor_pays = true },
	{ "SNC-3", .limit = 8, .cache_mib = 6, .pools = 2, .nodes = 3 },
	{ "Milan", .limit = 16, .cache_mib = 8, .counters = 12 },
	{ "Rome", .limit = 16, .cache_mib = 8, .counters = 12, .unflagged = true },
};

KUNIT_ARRAY_PARAM_DESC(machine, machines, name);

static void oracle_check_traffic(struct oracle *oracle, struct fake_reader *reader)
{
	struct cqm_interval *interval = &reader->interval;
	struct kunit *test = oracle->fake->test;

	fake_read(oracle->fake, reader);
	if (interval->unread)
		return;

	KUNIT_ASSERT_LE(test, interval->min, interval->count);
	KUNIT_ASSERT_LE(test, interval->count, interval->guess);
	KUNIT_ASSERT_LE(test, interval->guess, interval->max);
	oracle->nr_exact += reader->truth && interval->min == interval->max;
	oracle->nr_in_doubt += interval->in_doubt;
	if (!reader->cgroup->parent)
		KUNIT_ASSERT_EQ(test, interval->min, interval->max);
}

static void oracle_check(struct oracle *oracle)
{
	cqm_sweep(&oracle->fake->core);
	for (int i = 0; i < NR_CGROUPS; i++) {
		if (i && !oracle->cgroups[i]->watched)
			continue;

		fake_counted(oracle->fake, oracle->cgroups[i]);
		for (int event = 0; event < CQM_NR_COUNTERS; event++)
			oracle_check_traffic(oracle, &oracle->readers[i][event]);
	}
}

static void oracle_open(struct oracle *oracle, int i)
{
	for (int event = 0; event < CQM_NR_COUNTERS; event++)
		oracle->readers[i][event] = fake_open(oracle->fake, oracle->cgroups[i], event);
}

static void oracle_toggle(struct oracle *oracle, int i)
{
	struct fake *fake = oracle->fake;

	if (oracle->cgroups[i]->watched)
		fake_unwatch(fake, oracle->cgroups[i]);
	else if (!fake_watch(fake, oracle->cgroups[i], !fake_random(fake, 8)))
		oracle_open(oracle, i);
}

static void oracle_regroup(struct oracle *oracle, struct fake_cgroup *cgroup)
{
	struct fake *fake = oracle->fake;
	u32 *group = &oracle->groups[fake_random(fake, ARRAY_SIZE(oracle->groups))];

	if (!*group) {
		*group = fake_mkdir(fake);
	} else if (!fake_random(fake, 8)) {
		fake_rmdir(fake, *group);
		*group = 0;
	}
	cgroup->group = fake_random(fake, 2) ? *group : 0;
	cqm_sync(&fake->core);
}

static void oracle_upset(struct oracle *oracle)
{
	struct fake *fake = oracle->fake;

	switch (fake_random(fake, 6)) {
	case 0:
		cqm_recall(&fake->core, 1 + fake_random(fake, 3));
		break;
	case 1:
		cqm_set_limit(&fake->core, fake->config.limit - fake_random(fake, 3));
		break;
	case 2:
		fake->failing = 1 + fake_random(fake, BIT(CQM_NR_EVENTS) - 1);
		fake_sleep(fake, fake_random(fake, 1500) * FAKE_MS);
		oracle_check(oracle);
		fake->failing = 0;
		break;
	case 3:
		if (fake->config.pools > 1)
			fake_set_online(fake, 1, !fake->core.pools[1].online);
		break;
	case 4:
		/* Long enough for slots to become dormant. */
		fake_sleep(fake, 12 * FAKE_S);
		break;
	default:
		fake->core.nr_gauges = !fake->core.nr_gauges;
	}
}

static void oracle_step(struct oracle *oracle)
{
	struct fake *fake = oracle->fake;
	unsigned int pool = fake_random(fake, fake->config.pools);
	unsigned int cpu = fake_random(fake, FAKE_CPUS);
	int i = 1 + fake_random(fake, NR_CGROUPS - 1);
	unsigned int dice = fake_random(fake, 100);

	if (!fake->core.pools[pool].online)
		pool = 0;

	if (dice < 25)
		fake_switch(fake, pool, cpu, oracle->cgroups[fake_random(fake, NR_CGROUPS)]);
	else if (dice < 60)
		fake_work(fake, pool, cpu, fake_random(fake, FAKE_BYPASS + 1),
			  (1 + fake_random(fake, 2 << fake_random(fake, 8))) * FAKE_LINE);
	else if (dice < 78)
		fake_sleep(fake, fake_random(fake, 2 << fake_random(fake, 10)) * FAKE_MS);
	else if (dice < 84)
		oracle_toggle(oracle, i);
	else if (dice < 86)
		oracle_regroup(oracle, oracle->cgroups[i]);
	else if (dice < 88)
		oracle_upset(oracle);
	else
		oracle_check(oracle);
	fake_check(fake);
}

static void the_truth_is_within_the_bounds(struct kunit *test)
{
	struct oracle *oracle = kunit_kzalloc(test, sizeof(*oracle), GFP_KERNEL);
	struct fake_config config = *(struct fake_config *)test->param_value;

	KUNIT_ASSERT_NOT_NULL(test, oracle);
	for (config.seed = 0; config.seed < seeds; config.seed++) {
		struct fake *fake = fake_create(test, &config);

		kunit_info(test, "seed %llu\n", config.seed);
		memset(oracle->groups, 0, sizeof(oracle->groups));
		oracle->fake = fake;
		oracle->cgroups[0] = fake->root;
		oracle_open(oracle, 0);
		for (int i = 1; i < NR_CGROUPS; i++) {
			struct fake_cgroup *parent = oracle->cgroups[fake_random(fake, i)];

			oracle->cgroups[i] = fake_cgroup(fake, parent);
			oracle->cgroups[i]->remote = !fake_random(fake, 4);
		}

		/* Odd seeds sweep after every step. That changes what is read when. */
		for (int step = 0; step < NR_STEPS; step++) {
			oracle_step(oracle);
			if (config.seed & 1)
				oracle_check(oracle);
		}
	}

	/* Bounds of zero and infinity would pass the rest. */
	KUNIT_EXPECT_GT(test, oracle->nr_exact, 100);
	if (config.limit < NR_CGROUPS)
		KUNIT_EXPECT_GT(test, oracle->nr_in_doubt, 0);
}

static struct kunit_case oracle_test_cases[] = {
	KUNIT_CASE_PARAM_ATTR(the_truth_is_within_the_bounds, machine_gen_params,
			      { .speed = KUNIT_SPEED_SLOW }),
	{}
};

static struct kunit_suite oracle_suite = {
	.name		= "intel_cqm_oracle",
	.test_cases	= oracle_test_cases,
};

kunit_test_suite(oracle_suite);

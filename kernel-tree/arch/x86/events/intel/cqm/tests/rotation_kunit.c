// SPDX-License-Identifier: GPL-2.0
/*
 * More containers than leases: what an operator would see
 */

#include "fake.h"

#define MAX_CROWD	250

struct crowd {
	struct fake		*fake;
	unsigned int		nr;
	struct fake_cgroup	*cgroups[MAX_CROWD];
	struct fake_reader	readers[MAX_CROWD];
};

static const struct fake_config nodes[] = {
	{ "LRU", .limit = 16, .seed = 1 },
	{ "random eviction", .limit = 16, .seed = 2, .random = true },
	{ "SNC-2", .limit = 16, .seed = 3, .nodes = 2 },
};

KUNIT_ARRAY_PARAM_DESC(node, nodes, name);

static void crowd_read(struct crowd *crowd)
{
	cqm_sweep(&crowd->fake->core);
	for (unsigned int i = 0; i < crowd->nr; i++)
		fake_read(crowd->fake, &crowd->readers[i]);
	fake_check(crowd->fake);
}

static struct crowd *crowd_create(struct fake *fake, struct fake_cgroup *parent, unsigned int nr)
{
	struct crowd *crowd = kunit_kzalloc(fake->test, sizeof(*crowd), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(fake->test, crowd);
	crowd->fake = fake;
	crowd->nr = nr;
	for (unsigned int i = 0; i < nr; i++) {
		crowd->cgroups[i] = fake_watched(fake, parent);
		crowd->readers[i] = (struct fake_reader) { crowd->cgroups[i], CQM_TOTAL };
	}
	crowd_read(crowd);
	return crowd;
}

/* A small hot set, and about 50 kB/s. */
static void murmur(struct fake *fake, struct fake_cgroup *cgroup)
{
	fake_pace(fake, cgroup, FAKE_STREAM, 1, 200 + 10 * fake_random(fake, 20));
	cgroup->hot = (1 + fake_random(fake, 8)) * FAKE_LINE;
}

static struct crowd *quiet_crowd(struct kunit *test, unsigned int nr)
{
	struct crowd *crowd = crowd_create(fake_create(test, test->param_value), NULL, nr);

	for (unsigned int i = 0; i < nr; i++)
		murmur(crowd->fake, crowd->cgroups[i]);
	return crowd;
}

/* Sixteen children with loads of 1 to 16, and three leases for them. */
static void steady_loads_are_estimated(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4);
	struct fake_cgroup *pod = fake_watched(fake, NULL);
	struct crowd *crowd = crowd_create(fake, pod, 16);

	fake->core.nr_gauges = 0;
	for (int i = 0; i < 16; i++)
		fake_pace(fake, crowd->cgroups[i], FAKE_BYPASS, (i + 1) * FAKE_MIB, 30);
	fake_play(fake, 40 * FAKE_S);

	crowd_read(crowd);
	for (int i = 0; i < 16; i++)
		fake_expect_within(test, crowd->readers[i].scaled, crowd->readers[i].truth, 3);
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, pod, CQM_TOTAL));
}

static void steady_writers_are_estimated(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4, .rmids = 8);
	struct crowd *crowd = crowd_create(fake, NULL, 10);

	fake->core.nr_gauges = 0;
	for (int i = 0; i < 10; i++)
		fake_pace(fake, crowd->cgroups[i], FAKE_WRITE_STREAM, (i + 1) * FAKE_MIB / 3, 30);
	fake_play(fake, 5 * FAKE_S);
	crowd_read(crowd);
	fake_play(fake, 40 * FAKE_S);

	crowd_read(crowd);
	for (int i = 0; i < 10; i++)
		fake_expect_within(test, crowd->readers[i].scaled, crowd->readers[i].truth, 5);
}

static const struct fake_config slow_caches[] = {
	{ "the line's RMID pays", .limit = 4, .rmids = 8 },
	{ "the evictor pays", .limit = 4, .rmids = 8, .evictor_pays = true },
};

KUNIT_ARRAY_PARAM_DESC(slow_cache, slow_caches, name);

/* Their lines last for two turns, and the first turns come before the cache is full. */
static void slow_writers_are_estimated(struct kunit *test)
{
	struct fake *fake = fake_create(test, test->param_value);
	struct crowd *crowd = crowd_create(fake, NULL, 10);

	fake->core.nr_gauges = 0;
	for (int i = 0; i < 10; i++) {
		fake_pace(fake, crowd->cgroups[i], FAKE_WRITE_STREAM, 1, 60);
		crowd->cgroups[i]->step *= i + 1;
	}
	fake_play(fake, 5 * FAKE_S);
	crowd_read(crowd);
	fake_play(fake, 40 * FAKE_S);

	crowd_read(crowd);
	for (int i = 0; i < 10; i++)
		fake_expect_within(test, crowd->readers[i].scaled, crowd->readers[i].truth, 5);
}

/* Bursts of about a second and pauses of about three, with too few leases to hunt. */
static void sleep_is_no_part_of_a_rate(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4);
	struct crowd *crowd = crowd_create(fake, fake_watched(fake, NULL), 16);
	u64 errors = 0;

	fake->core.nr_gauges = 0;
	for (int step = 0; step < 400; step++) {
		for (int i = 0; i < 16; i++) {
			bool on = crowd->cgroups[i]->every_ms;

			if (!fake_random(fake, on ? 10 : 30))
				fake_pace(fake, crowd->cgroups[i], FAKE_BYPASS, (i + 1) * FAKE_MIB,
					  on ? 0 : 30);
		}
		fake_play(fake, 100 * FAKE_MS);
	}

	crowd_read(crowd);
	for (struct fake_reader *one = crowd->readers; one < crowd->readers + 16; one++)
		errors += div64_u64(100 * abs_diff(one->scaled, one->truth), one->truth);
	kunit_info(test, "off by %llu%% on average\n", errors / 16);
	KUNIT_EXPECT_LE(test, errors / 16, 50);
}

static void steady_loads_in_three_groups_are_estimated(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 16);
	struct fake_cgroup *node = fake_watched(fake, NULL);
	u32 groups[] = { fake_mkdir(fake), fake_mkdir(fake), fake_mkdir(fake) };
	struct crowd *crowd = crowd_create(fake, node, 36);

	fake->core.nr_gauges = 0;
	for (int i = 0; i < 36; i++) {
		crowd->cgroups[i]->group = groups[i % 3];
		fake_pace(fake, crowd->cgroups[i], FAKE_STREAM, (1 + i % 5) * FAKE_MIB, 50);
		crowd->cgroups[i]->phase_ms = 0;
	}
	fake_play(fake, 2 * FAKE_S);
	crowd_read(crowd);
	fake_play(fake, 30 * FAKE_S);

	crowd_read(crowd);
	for (int i = 0; i < 36; i++)
		fake_expect_within(test, crowd->readers[i].scaled, crowd->readers[i].truth, 10);
}

static void ninety_steady_loads_on_rome_are_estimated(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 128, .counters = 16, .unflagged = true);
	struct crowd *crowd = crowd_create(fake, fake_watched(fake, NULL), 90);

	fake->core.nr_gauges = 0;
	/* They are in step, so the sum of their traffic is as noisy as it can be. */
	for (int i = 0; i < 90; i++) {
		fake_pace(fake, crowd->cgroups[i], FAKE_BYPASS, (1 + i % 5) * 2 * FAKE_MIB, 30);
		crowd->cgroups[i]->phase_ms = 0;
	}
	fake_play(fake, 40 * FAKE_S);

	crowd_read(crowd);
	for (int i = 0; i < 90; i++)
		fake_expect_within(test, crowd->readers[i].scaled, crowd->readers[i].truth, 10);
}

static const struct fake_config late_starts[] = {
	{ "16 counters", .limit = 128, .counters = 16, .seed = 11 },
	{ "64 counters", .limit = 128, .counters = 64, .seed = 6 },
};

KUNIT_ARRAY_PARAM_DESC(late_start, late_starts, name);

/* The collector comes first, so holders wake in mid-turn, and their start sets off hunts. */
static void loads_that_start_after_the_open_are_estimated(struct kunit *test)
{
	struct fake *fake = fake_create(test, test->param_value);
	struct crowd *crowd;

	fake_mkdir(fake);
	crowd = crowd_create(fake, fake_watched(fake, NULL), 90);
	fake->core.nr_gauges = 0;
	fake_sleep(fake, fake_random(fake, 1000) * FAKE_MS);
	for (int i = 0; i < 90; i++) {
		fake_pace(fake, crowd->cgroups[i], FAKE_BYPASS, (1 + i % 5) * 2 * FAKE_MIB, 30);
		if (fake->config.seed & 1)
			crowd->cgroups[i]->phase_ms = 0;
		if (!(i % 3))
			fake_play(fake, 10 * FAKE_MS);
	}
	fake_play(fake, fake_random(fake, 30) * 10 * FAKE_MS);
	crowd_read(crowd);
	fake_play(fake, 40 * FAKE_S);

	crowd_read(crowd);
	for (int i = 0; i < 90; i++)
		fake_expect_within(test, crowd->readers[i].scaled, crowd->readers[i].truth, 3);
}

static void errors_do_not_inflate_an_idle_rate(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4);
	struct fake_cgroup *a = fake_watched(fake, NULL);

	fake_pace(fake, a, FAKE_STREAM, 100 * FAKE_MIB, 10);
	fake_play(fake, 1100 * FAKE_MS);
	cqm_sweep(&fake->core);
	fake->failing = BIT(CQM_TOTAL);
	fake_sleep(fake, 5 * FAKE_S);
	KUNIT_EXPECT_LE(test, a->monr->slots[0].rates[0][CQM_TOTAL].bytes,
			fake_truth(fake, a, CQM_TOTAL));
}

static void waiting_is_bounded(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 3);
	struct crowd *crowd = crowd_create(fake, NULL, 8);

	cqm_set_period(&fake->core, 100 * FAKE_MS);
	for (int i = 0; i < 8; i++) {
		fake_pace(fake, crowd->cgroups[i], FAKE_BYPASS, FAKE_MIB << i, 20);
		crowd->cgroups[i]->hot = 2 * FAKE_MIB;
	}

	for (int round = 0; round < 3; round++) {
		fake_play(fake, 4 * 8 * 100 * FAKE_MS);
		crowd_read(crowd);
		for (int i = 0; i < 8; i++)
			KUNIT_EXPECT_GT(test, crowd->readers[i].running, 0);
	}
}

static void nothing_moves_while_leases_suffice(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 16);
	struct crowd *crowd = crowd_create(fake, NULL, 16);

	for (int i = 0; i < 16; i++)
		fake_pace(fake, crowd->cgroups[i], FAKE_WRITE_STREAM, i * FAKE_MIB, 100);
	fake_play(fake, 10 * FAKE_S);

	KUNIT_EXPECT_EQ(test, fake->nr_changes[CQM_REVOKE], 0);
	KUNIT_EXPECT_LE(test, fake->nr_ticks, 11);
	for (int i = 0; i < 16; i++)
		KUNIT_EXPECT_TRUE(test, fake_exact(fake, crowd->cgroups[i], CQM_TOTAL));
}

static void one_hot_container_too_many(struct kunit *test)
{
	struct crowd *crowd = crowd_create(fake_create(test, test->param_value), NULL, 17);
	struct fake *fake = crowd->fake;
	unsigned int exact = 0;

	for (int i = 0; i < 17; i++) {
		fake_pace(fake, crowd->cgroups[i], FAKE_BYPASS,
			  (1 + fake_random(fake, 3)) * FAKE_MIB, 100);
		crowd->cgroups[i]->hot = (80 + fake_random(fake, 35)) * FAKE_LINE;
	}
	fake_play(fake, 10 * FAKE_S);
	crowd_read(crowd);
	fake_play(fake, 30 * FAKE_S);

	crowd_read(crowd);
	for (int i = 0; i < 17; i++) {
		exact += fake_exact(fake, crowd->cgroups[i], CQM_OCCUPANCY);
		fake_expect_within(test, crowd->readers[i].scaled, crowd->readers[i].truth, 10);
	}
	KUNIT_EXPECT_GE(test, exact, 12);
}

static void a_passing_crowd_costs_nobody_their_occupancy(struct kunit *test)
{
	struct crowd *crowd = crowd_create(fake_create(test, test->param_value), NULL, 8), *threads;
	struct fake *fake = crowd->fake;

	for (int i = 0; i < 8; i++)
		fake_run(fake, crowd->cgroups[i], FAKE_TOUCH, 2 * FAKE_MIB);
	fake_sleep(fake, 60 * FAKE_S);

	threads = crowd_create(fake, NULL, 24);
	for (int i = 0; i < 24; i++) {
		fake_pace(fake, threads->cgroups[i], FAKE_BYPASS, FAKE_MIB, 50);
		threads->cgroups[i]->hot = FAKE_MIB / 2;
	}
	fake_play(fake, 3 * FAKE_S);

	for (int i = 0; i < 8; i++)
		KUNIT_EXPECT_TRUE(test, fake_exact(fake, crowd->cgroups[i], CQM_OCCUPANCY));
}

static void a_pin_stays_exact_in_a_crowd(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 6, .rmids = 512);
	struct fake_cgroup *pin = fake_cgroup(fake, fake_watched(fake, NULL));
	struct crowd *inside, *outside;

	fake_watch(fake, pin, true);
	inside = crowd_create(fake, pin, 4);
	outside = crowd_create(fake, NULL, 8);
	for (int i = 0; i < 12; i++) {
		struct fake_cgroup *cgroup = i < 4 ? inside->cgroups[i] : outside->cgroups[i - 4];

		fake_pace(fake, cgroup, FAKE_WRITE_STREAM, (i + 1) * FAKE_MIB / 4, 100);
	}

	for (int second = 0; second < 30; second++) {
		fake_play(fake, FAKE_S);
		cqm_sweep(&fake->core);
		KUNIT_EXPECT_TRUE(test, fake_counted(fake, pin));
	}
	crowd_read(outside);
	for (int i = 0; i < 8; i++)
		KUNIT_EXPECT_GT(test, outside->readers[i].running, 0);
}

static void a_streamer_is_named_with_its_pod_and_class(struct kunit *test)
{
	struct fake *fake = fake_create(test, test->param_value);
	struct fake_cgroup *top = fake_watched(fake, NULL), *class, *pod, *loud;
	unsigned int chosen = fake_random(fake, 96);
	struct fake_reader readers[3];

	for (int i = 0; i < 96; i++) {
		struct fake_cgroup *cgroup;

		class = i % 32 ? class : fake_watched(fake, top);
		pod = i % 2 ? pod : fake_watched(fake, class);
		cgroup = fake_watched(fake, pod);
		murmur(fake, cgroup);
		if (i == chosen)
			loud = cgroup;
	}
	fake_play(fake, 4 * FAKE_S);
	fake_pace(fake, loud, FAKE_STREAM, 64 * FAKE_MIB, 10);
	fake_play(fake, FAKE_S);

	for (int i = 0; i < 3; i++, loud = loud->parent)
		readers[i] = fake_open(fake, loud, CQM_TOTAL);
	for (int second = 0; second < 5; second++) {
		fake_play(fake, FAKE_S);
		KUNIT_EXPECT_TRUE(test, fake_exact(fake, top, CQM_TOTAL));
		for (int i = 0; i < 3; i++) {
			fake_read(fake, &readers[i]);
			fake_expect_within(test, readers[i].scaled, readers[i].truth, 5);
		}
	}
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, top, CQM_OCCUPANCY));
}

static void bursts_are_measured(struct kunit *test)
{
	struct crowd *crowd = quiet_crowd(test, 101);
	struct fake *fake = crowd->fake;
	struct fake_reader *reader = &crowd->readers[20 + fake_random(fake, 80)];
	u64 seen = 0, truth = 0;

	fake_play(fake, 3 * FAKE_S);
	crowd_read(crowd);
	for (int second = 0; second < 32; second++) {
		if (second % 4)
			murmur(fake, reader->cgroup);
		else
			fake_pace(fake, reader->cgroup, FAKE_STREAM, 64 * FAKE_MIB, 10);
		fake_play(fake, FAKE_S);
		crowd_read(crowd);
		seen += reader->scaled;
		truth += reader->truth;
	}
	fake_expect_within(test, seen, truth, 5);
}

static void a_long_silence_does_not_scale_a_burst(struct kunit *test)
{
	struct crowd *crowd = quiet_crowd(test, 40);
	struct fake *fake = crowd->fake;
	struct fake_reader *reader = &crowd->readers[fake_random(fake, 40)];

	fake_play(fake, 80 * FAKE_S);
	fake_pace(fake, reader->cgroup, FAKE_STREAM, 50 * FAKE_MIB, 10);
	fake_play(fake, 10 * FAKE_S);
	crowd_read(crowd);
	fake_expect_within(test, reader->scaled, reader->truth, 5);
}

static void a_streamer_and_its_victim_have_an_occupancy(struct kunit *test)
{
	struct crowd *crowd = quiet_crowd(test, 80);
	struct fake *fake = crowd->fake;
	struct fake_cgroup *streamer = crowd->cgroups[20 + fake_random(fake, 30)];
	struct fake_cgroup *victim = crowd->cgroups[50 + fake_random(fake, 30)];
	unsigned int counted[2] = {};

	fake_play(fake, 3 * FAKE_S);
	fake_pace(fake, streamer, FAKE_STREAM, (64 + fake_random(fake, 64)) * FAKE_MIB, 10);
	fake_pace(fake, victim, FAKE_TOUCH, 12 * FAKE_MIB, 600 + 10 * fake_random(fake, 30));
	fake_play(fake, 5 * FAKE_S);

	for (int i = 0; i < 30; i++) {
		fake_play(fake, FAKE_S / 2);
		cqm_sweep(&fake->core);
		counted[0] += fake_counted(fake, streamer);
		counted[1] += fake_counted(fake, victim);
	}
	KUNIT_EXPECT_GE(test, counted[0], 27);
	KUNIT_EXPECT_GE(test, counted[1], 27);
}

static void a_loud_lender_is_not_hunted_for_ever(struct kunit *test)
{
	struct crowd *crowd = quiet_crowd(test, 60);
	struct fake *fake = crowd->fake;

	fake_pace(fake, fake_cgroup(fake, NULL), FAKE_BYPASS, 100 * FAKE_MIB, 10);
	fake_play(fake, 3 * FAKE_S);
	fake->nr_ticks = 0;
	fake_play(fake, 10 * FAKE_S);
	KUNIT_EXPECT_LT(test, fake->nr_ticks, 200);

	fake_pace(fake, crowd->cgroups[47], FAKE_BYPASS, 200 * FAKE_MIB, 10);
	fake_play(fake, FAKE_S);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(crowd->cgroups[47]));
}

static const struct fake_config full_nodes[] = {
	{ "16 leases", .limit = 16, .seed = 4 },
	{ "88 leases", .limit = 88, .seed = 5 },
	{ "240 leases", .limit = 240, .seed = 6 },
};

KUNIT_ARRAY_PARAM_DESC(full_node, full_nodes, name);

/* Loads a little more skewed than Zipf's law. Every 6 s, a quiet one and a loud one swap. */
static void most_bytes_are_measured_on_their_own_container(struct kunit *test)
{
	struct crowd *crowd = crowd_create(fake_create(test, test->param_value), NULL, MAX_CROWD);
	u64 measured = 0, best = 0;
	struct fake *fake = crowd->fake;
	struct fake_reader *by_rank;

	by_rank = crowd->readers;
	for (int i = 0; i < MAX_CROWD; i++) {
		unsigned int other = fake_random(fake, i + 1);

		swap(by_rank[i], by_rank[other]);
	}

	for (int round = 0; round < 6; round++) {
		unsigned int loud = fake_random(fake, 6), quiet = 100 + fake_random(fake, 150);

		swap(by_rank[loud], by_rank[quiet]);
		for (int i = 0; i < MAX_CROWD; i++)
			fake_pace(fake, by_rank[i].cgroup, FAKE_STREAM,
				  div_u64(400 * FAKE_MIB, i + 1 + i * int_sqrt(i) / 5),
				  i < 12 ? 20 : 100 + i % 30 * 10);
		fake_play(fake, FAKE_S);
		KUNIT_EXPECT_TRUE(test, !round || fake_held(by_rank[loud].cgroup));
		fake_play(fake, 5 * FAKE_S);

		crowd_read(crowd);
		for (int i = 0; round > 1 && i < MAX_CROWD; i++) {
			measured += by_rank[i].interval.count;
			best += i < fake->config.limit ? by_rank[i].truth : 0;
		}
	}

	kunit_info(test, "%llu%% of the best\n", div64_u64(100 * measured, best));
	KUNIT_EXPECT_GE(test, 100 * measured, 95 * best);
}

#define NODE_CASE(name, params) KUNIT_CASE_PARAM_ATTR(name, params, { .speed = KUNIT_SPEED_SLOW })

static struct kunit_case rotation_test_cases[] = {
	KUNIT_CASE(steady_loads_are_estimated),
	KUNIT_CASE(steady_writers_are_estimated),
	KUNIT_CASE_PARAM(slow_writers_are_estimated, slow_cache_gen_params),
	KUNIT_CASE(sleep_is_no_part_of_a_rate),
	KUNIT_CASE(steady_loads_in_three_groups_are_estimated),
	KUNIT_CASE_SLOW(ninety_steady_loads_on_rome_are_estimated),
	NODE_CASE(loads_that_start_after_the_open_are_estimated, late_start_gen_params),
	KUNIT_CASE(errors_do_not_inflate_an_idle_rate),
	KUNIT_CASE(waiting_is_bounded),
	KUNIT_CASE(nothing_moves_while_leases_suffice),
	KUNIT_CASE(a_pin_stays_exact_in_a_crowd),
	NODE_CASE(one_hot_container_too_many, node_gen_params),
	NODE_CASE(a_passing_crowd_costs_nobody_their_occupancy, node_gen_params),
	NODE_CASE(a_streamer_is_named_with_its_pod_and_class, node_gen_params),
	NODE_CASE(bursts_are_measured, node_gen_params),
	NODE_CASE(a_long_silence_does_not_scale_a_burst, node_gen_params),
	NODE_CASE(a_streamer_and_its_victim_have_an_occupancy, node_gen_params),
	NODE_CASE(a_loud_lender_is_not_hunted_for_ever, node_gen_params),
	NODE_CASE(most_bytes_are_measured_on_their_own_container, full_node_gen_params),
	{}
};

static struct kunit_suite rotation_suite = {
	.name		= "intel_cqm_rotation",
	.test_cases	= rotation_test_cases,
};

kunit_test_suite(rotation_suite);

// SPDX-License-Identifier: GPL-2.0
/*
 * Finding a borrower that has turned loud
 *
 * Turns last ten minutes here, so only a hunt can give a borrower a lease.
 */

#include "fake.h"

#define LEASES		CQM_ROOMY
#define NR_BORROWERS	32
#define LOUD		(100 * FAKE_MIB)

struct node {
	struct fake		*fake;
	struct cqm_hunt		*hunt;
	struct fake_cgroup	*lender;
	struct fake_cgroup	*holders[LEASES - 1];
	struct fake_cgroup	*borrowers[NR_BORROWERS];
	unsigned int		nr_hunts;
	u64			hunting_ns;
};

static void load(struct node *node, struct fake_cgroup *cgroup, u64 rate)
{
	fake_pace(node->fake, cgroup, FAKE_BYPASS, rate, 10);
}

/* Watch some cgroups that run all the time, and make no traffic. */
static void add(struct node *node, struct fake_cgroup *parent, struct fake_cgroup **cgroups,
		unsigned int nr)
{
	for (unsigned int i = 0; i < nr; i++) {
		cgroups[i] = fake_watched(node->fake, parent);
		load(node, cgroups[i], 0);
	}
}

static void play(struct node *node, unsigned int ms)
{
	for (; ms; ms -= 10) {
		bool was_on = node->hunt->lender;

		fake_play(node->fake, 10 * FAKE_MS);
		node->nr_hunts += node->hunt->lender && !was_on;
		node->hunting_ns += node->hunt->lender ? 10 * FAKE_MS : 0;
		if (was_on || node->hunt->lender)
			fake_check(node->fake);
	}
}

/* The lender is a watched pod, or else the root. */
static struct node *node_create(struct kunit *test, bool in_pod)
{
	struct node *node = kunit_kzalloc(test, sizeof(*node), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, node);
	node->fake = FAKE(test, .limit = LEASES);
	node->fake->core.nr_gauges = 0;
	node->hunt = &node->fake->core.pools[0].hunt;
	node->fake->core.config.period = 600 * FAKE_S;

	node->lender = fake_watched(node->fake, NULL);
	if (!in_pod) {
		load(node, node->lender, 0);
		node->lender = node->fake->root;
	}
	add(node, NULL, node->holders, LEASES - 1);
	add(node, node->lender, node->borrowers, NR_BORROWERS);
	play(node, 2000);
	return node;
}

static bool found_within(struct node *node, struct fake_cgroup *cgroup, unsigned int ms)
{
	KUNIT_ASSERT_NULL(node->fake->test, fake_held(cgroup));
	for (; ms && !fake_held(cgroup); ms -= 10)
		play(node, 10);
	return fake_held(cgroup);
}

static void play_until_hunting(struct node *node)
{
	for (unsigned int ms = 0; !node->hunt->lender; ms += 10) {
		KUNIT_ASSERT_LT(node->fake->test, ms, 1000);
		play(node, 10);
	}
}

static unsigned int nr_on(struct node *node, struct cqm_rmid *rmid)
{
	unsigned int nr = 0;

	for (int i = 0; i < NR_BORROWERS; i++) {
		struct cqm_monr *monr = node->borrowers[i]->monr;

		nr += monr && monr->slots[0].claim->rmid == rmid;
	}
	return nr;
}

static void any_borrower_is_found_in_one_hunt(struct kunit *test)
{
	static const unsigned int chosen[] = { 0, 10, 21, NR_BORROWERS - 1 };

	for (int i = 0; i < ARRAY_SIZE(chosen); i++) {
		struct node *node = node_create(test, true);
		struct fake_cgroup *loud = node->borrowers[chosen[i]];
		struct fake_reader reader = fake_open(node->fake, loud, CQM_TOTAL);

		KUNIT_EXPECT_EQ(test, node->nr_hunts, 0);
		load(node, loud, LOUD);
		play_until_hunting(node);
		KUNIT_EXPECT_EQ(test, nr_on(node, node->hunt->probes[0]), NR_BORROWERS / 2);
		KUNIT_EXPECT_EQ(test, nr_on(node, node->hunt->probes[1]), NR_BORROWERS / 2);
		KUNIT_EXPECT_TRUE(test, found_within(node, loud, 200));

		/* Its figure goes back to the jump, and no further. */
		play(node, 1000);
		cqm_sweep(&node->fake->core);
		fake_read(node->fake, &reader);
		fake_expect_within(test, reader.scaled, reader.truth, 5);
		KUNIT_EXPECT_EQ(test, node->nr_hunts, 1);
	}
}

static void only_borrowers_of_that_lender_that_ran_are_suspects(struct kunit *test)
{
	struct node *node = node_create(test, true);
	struct fake_cgroup *others[4];

	add(node, NULL, others, 4);
	for (int i = 8; i < NR_BORROWERS; i++)
		node->borrowers[i]->every_ms = 0;
	play(node, 500);
	load(node, node->borrowers[3], LOUD);
	play_until_hunting(node);

	KUNIT_EXPECT_EQ(test, nr_on(node, fake_held(node->lender)), NR_BORROWERS - 8);
	for (int i = 0; i < 4; i++)
		KUNIT_EXPECT_EQ(test, fake_run(node->fake, others[i], FAKE_BYPASS, 0), 0);
}

static void a_suspect_that_stops_running_is_cleared(struct kunit *test)
{
	struct node *node = node_create(test, true);

	load(node, node->borrowers[7], LOUD);
	play_until_hunting(node);
	for (int i = 0; i < NR_BORROWERS; i++)
		node->borrowers[i]->every_ms = i == 7 ? 10 : 0;
	play(node, 1000);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(node->borrowers[7]));
	KUNIT_EXPECT_LT(test, node->hunting_ns, 60 * FAKE_MS);
}

static void the_first_look_at_a_sleeper_that_wakes_is_enough(struct kunit *test)
{
	struct node *node = node_create(test, true);

	node->borrowers[5]->every_ms = 0;
	play(node, 1000);
	load(node, node->borrowers[5], LOUD);
	KUNIT_EXPECT_TRUE(test, found_within(node, node->borrowers[5], 300));
	KUNIT_EXPECT_EQ(test, node->nr_hunts, 1);
}

static void the_louder_of_two_lenders_comes_first(struct kunit *test)
{
	for (int inside = 0; inside < 2; inside++) {
		struct node *node = node_create(test, true);
		struct fake_cgroup *loud[2];

		add(node, NULL, loud, 1);
		loud[1] = node->borrowers[9];
		play(node, 500);
		load(node, loud[inside], 3 * LOUD);
		load(node, loud[!inside], LOUD);
		KUNIT_EXPECT_TRUE(test, found_within(node, loud[inside], 300));
		KUNIT_EXPECT_TRUE(test, found_within(node, loud[!inside], 400));
	}
}

static void two_that_turn_loud_together_are_both_found(struct kunit *test)
{
	struct node *node = node_create(test, true);

	load(node, node->borrowers[4], LOUD / 4);
	load(node, node->borrowers[17], LOUD);
	KUNIT_EXPECT_TRUE(test, found_within(node, node->borrowers[17], 300));
	KUNIT_EXPECT_TRUE(test, found_within(node, node->borrowers[4], 500));
	play(node, 3000);
	KUNIT_EXPECT_EQ(test, node->nr_hunts, 2);
}

static void a_hunt_waits_for_a_burst_to_come_back(struct kunit *test)
{
	struct node *node = node_create(test, true);
	struct fake_cgroup *loud = node->borrowers[13];

	load(node, loud, 10 * LOUD);
	play_until_hunting(node);
	load(node, loud, 0);

	/* A murmur is not the burst, and the wait grows cheaper. */
	load(node, node->borrowers[2], LOUD / 20);
	play(node, 2000);
	node->fake->nr_ticks = 0;
	play(node, 1000);
	KUNIT_EXPECT_LT(test, node->fake->nr_ticks, 20);

	load(node, loud, 10 * LOUD);
	KUNIT_EXPECT_TRUE(test, found_within(node, loud, 300));
	KUNIT_EXPECT_EQ(test, node->nr_hunts, 1);
}

static void a_hunt_gives_up_on_a_burst_that_does_not(struct kunit *test)
{
	struct node *node = node_create(test, true);

	load(node, node->borrowers[13], LOUD);
	play_until_hunting(node);
	load(node, node->borrowers[13], 0);
	play(node, 20000);
	KUNIT_EXPECT_NULL(test, node->hunt->lender);
	KUNIT_EXPECT_EQ(test, node->nr_hunts, 1);

	/* Those that gave up their turns for it have kept their places in the queue. */
	for (int i = 0; i < LEASES - 1; i++)
		KUNIT_EXPECT_TRUE(test, fake_held(node->holders[i]) ||
				  !node->holders[i]->monr->slots[0].since);
	KUNIT_EXPECT_EQ(test, nr_on(node, fake_held(node->lender)), NR_BORROWERS);
}

static void a_lenders_own_load_is_soon_taken_for_usual(struct kunit *test)
{
	struct node *node = node_create(test, false);
	struct cqm_slot *lender = node->lender->monr->slots;
	u64 jump;

	load(node, node->lender, LOUD);
	play_until_hunting(node);
	play(node, 150);
	jump = node->hunt->jump;

	/* All of a jump could hide the next. */
	KUNIT_EXPECT_NULL(test, node->hunt->lender);
	KUNIT_EXPECT_GT(test, lender->level.usual, jump / 2);
	KUNIT_EXPECT_LE(test, lender->level.usual, 3 * jump / 4);

	play(node, 9000);
	node->nr_hunts = 0;
	play(node, 5000);
	KUNIT_EXPECT_EQ(test, node->nr_hunts, 0);

	load(node, node->borrowers[6], LOUD / 2);
	KUNIT_EXPECT_TRUE(test, found_within(node, node->borrowers[6], 500));
}

static void a_jump_with_no_suspect_costs_nobody_a_turn(struct kunit *test)
{
	struct node *node = node_create(test, false);

	for (int i = 0; i < NR_BORROWERS; i++)
		node->borrowers[i]->every_ms = 0;
	play(node, 500);
	load(node, node->lender, LOUD);
	play(node, 1000);

	/* It is usual by now. */
	for (int i = 0; i < NR_BORROWERS; i++)
		load(node, node->borrowers[i], 0);
	play(node, 2000);
	KUNIT_EXPECT_EQ(test, node->nr_hunts, 0);
	for (int i = 0; i < LEASES - 1; i++)
		KUNIT_EXPECT_LT(test, node->holders[i]->monr->slots[0].since, 2 * FAKE_S);
}

static void what_was_usual_does_not_hide_the_next_jump(struct kunit *test)
{
	struct node *node = node_create(test, false);

	load(node, node->lender, LOUD);
	play(node, 10000);
	load(node, node->lender, 0);
	play(node, 1500);
	load(node, node->borrowers[6], LOUD / 4);
	KUNIT_EXPECT_TRUE(test, found_within(node, node->borrowers[6], 600));
}

/* The lender's own load changes at each look, by up to half. */
static void play_noisily(struct node *node, unsigned int ms)
{
	for (; ms; ms -= 100) {
		load(node, node->lender, (50 + fake_random(node->fake, 100)) * FAKE_MIB);
		play(node, 100);
	}
}

static void noise_is_no_jump_and_hides_none_that_lasts(struct kunit *test)
{
	struct node *node = node_create(test, false);

	play_noisily(node, 20000);
	node->nr_hunts = 0;
	play_noisily(node, 20000);
	KUNIT_EXPECT_LE(test, node->nr_hunts, 20);

	load(node, node->borrowers[6], LOUD / 2);
	play_noisily(node, 2000);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(node->borrowers[6]));
}

static void a_load_that_could_keep_no_lease_is_not_hunted(struct kunit *test)
{
	struct node *node = node_create(test, true);

	/* The loud have all the leases that can be kept. */
	for (int i = 0; i < LEASES - 3; i++)
		load(node, node->holders[i], (i + 1) * LOUD);
	play(node, 8000);
	load(node, node->borrowers[6], LOUD / 4);
	play(node, 5000);
	KUNIT_EXPECT_EQ(test, node->nr_hunts, 0);

	load(node, node->borrowers[9], 3 * LOUD);
	KUNIT_EXPECT_TRUE(test, found_within(node, node->borrowers[9], 400));

	/* It could once they have stopped. */
	for (int i = 0; i < LEASES - 3; i++)
		load(node, node->holders[i], 0);
	load(node, node->borrowers[6], 0);
	load(node, node->borrowers[9], 0);
	play(node, 5000);
	load(node, node->borrowers[12], LOUD / 2);
	KUNIT_EXPECT_TRUE(test, found_within(node, node->borrowers[12], 400));
}

static void lenders_are_looked_at_only_if_a_hunt_could_follow(struct kunit *test)
{
	struct node *node = node_create(test, true);
	struct fake *fake = node->fake;

	fake->nr_ticks = 0;
	fake->nr_reads = 0;
	play(node, 10000);
	KUNIT_EXPECT_GT(test, fake->nr_ticks, 50);
	KUNIT_EXPECT_LT(test, fake->nr_ticks, 150);
	KUNIT_EXPECT_LT(test, fake->nr_reads, 4 * fake->nr_ticks);

	fake->core.config.limit = LEASES - 1;
	fake->nr_ticks = 0;
	play(node, 10000);
	KUNIT_EXPECT_LT(test, fake->nr_ticks, 50);
}

enum upset { OFFLINE, RECALL, RMDIR, UNWATCH_LENDER, REVOKE_LENDER };

static const struct upset_case {
	const char	*name;
	enum upset	upset;
} upsets[] = {
	{ "the cache goes offline", OFFLINE },
	{ "a lease is recalled", RECALL },
	{ "a group goes", RMDIR },
	{ "the lender is closed", UNWATCH_LENDER },
	{ "the lender loses its lease", REVOKE_LENDER },
};

KUNIT_ARRAY_PARAM_DESC(upset, upsets, name);

static void a_hunt_ends_when_it_is_upset(struct kunit *test)
{
	struct node *node = node_create(test, true);
	struct fake *fake = node->fake;
	u32 group = fake_mkdir(fake);

	fake_switch(fake, 0, 1, node->borrowers[0]);
	load(node, node->borrowers[6], LOUD);
	play_until_hunting(node);

	switch (((const struct upset_case *)test->param_value)->upset) {
	case OFFLINE:
		fake_set_online(fake, 0, false);
		break;
	case RECALL:
		cqm_recall(&fake->core, 1);
		break;
	case RMDIR:
		fake_rmdir(fake, group);
		break;
	case UNWATCH_LENDER:
		fake_unwatch(fake, node->lender);
		break;
	case REVOKE_LENDER:
		cqm_revoke(&fake->core, node->lender->monr->slots);
		cqm_hunt_look(&fake->core, fake->core.pools);
	}

	KUNIT_EXPECT_NULL(test, node->hunt->lender);
	KUNIT_EXPECT_NULL(test, node->hunt->probes[0]);
	for (int i = 0; i < NR_BORROWERS; i++)
		KUNIT_EXPECT_NULL(test, node->borrowers[i]->monr->slots[0].probe);
	fake_check(fake);
}

static void a_hunt_outlasts_the_close_of_other_events(struct kunit *test)
{
	struct node *node = node_create(test, true);
	struct fake *fake = node->fake;
	struct fake_cgroup *closed = node->borrowers[6];

	cqm_monr_get(closed->monr);
	cqm_watch(&fake->core, node->lender->monr, false);
	load(node, node->borrowers[8], LOUD);
	play_until_hunting(node);
	cqm_unwatch(&fake->core, node->lender->monr);
	fake_unwatch(fake, closed);
	KUNIT_EXPECT_NOT_NULL(test, node->hunt->lender);
	KUNIT_EXPECT_EQ(test, closed->monr->slots[0].suspicion, 0);

	/* It is no suspect when it is watched again. */
	fake_watch(fake, closed, false);
	cqm_monr_put(&fake->core, closed->monr);
	KUNIT_EXPECT_EQ(test, fake_run(fake, closed, FAKE_BYPASS, 0), fake_held(node->lender)->id);
	KUNIT_EXPECT_TRUE(test, found_within(node, node->borrowers[8], 200));
	KUNIT_EXPECT_EQ(test, node->nr_hunts, 1);
}

static void a_suspect_is_not_given_a_turn(struct kunit *test)
{
	struct node *node = node_create(test, true);
	struct fake_cgroup *other;

	add(node, NULL, &other, 1);
	load(node, node->borrowers[0], LOUD);
	play_until_hunting(node);
	load(node, node->borrowers[0], 0);
	for (int i = 0; i < LEASES - 1; i++) {
		node->holders[i]->every_ms = 0;
		fake_unwatch(node->fake, node->holders[i]);
	}
	play(node, 500);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(other));
	for (int i = 0; i < NR_BORROWERS; i++)
		KUNIT_EXPECT_NULL(test, fake_held(node->borrowers[i]));
}

static void hand_over(struct node *node, struct fake_cgroup *holder, struct fake_cgroup *to)
{
	struct cqm_rmid *rmid = fake_held(holder);

	cqm_revoke(&node->fake->core, holder->monr->slots);
	cqm_grant(&node->fake->core, to->monr->slots, rmid);
}

static void a_rate_from_before_the_jump_is_forgotten(struct kunit *test)
{
	struct node *node = node_create(test, false);
	struct fake_cgroup *loud = node->holders[3];
	struct fake *fake = node->fake;
	struct fake_reader reader;

	play(node, 1000);
	hand_over(node, loud, node->borrowers[0]);
	reader = fake_open(fake, loud, CQM_TOTAL);
	play(node, 5000);

	loud->remote = true;
	load(node, loud, LOUD);
	KUNIT_EXPECT_TRUE(test, found_within(node, loud, 300));
	play(node, 1000);
	cqm_sweep(&fake->core);
	fake_read(fake, &reader);
	fake_expect_within(test, reader.scaled, reader.truth, 5);
}

static void a_hunt_that_cannot_have_two_probes_is_given_up(struct kunit *test)
{
	for (int nr = 0; nr < 2; nr++) {
		struct node *node = node_create(test, true);
		struct cqm_slot *lender = node->lender->monr->slots;
		struct fake *fake = node->fake;

		for (int i = nr; i < LEASES - 1; i++)
			node->holders[i]->monr->slots[0].kept = true;
		lender->level.surplus = LOUD;
		node->hunt->jumped = lender;
		cqm_hunt_start(&fake->core, fake->core.pools);
		KUNIT_EXPECT_NULL(test, node->hunt->lender);
		KUNIT_EXPECT_EQ(test, nr_on(node, lender->held), NR_BORROWERS);
		fake_check(fake);
	}
}

static void a_probe_can_be_dirty(struct kunit *test)
{
	for (int resting = 0; resting < 2; resting++) {
		struct node *node = node_create(test, true);
		struct fake *fake = node->fake;
		struct cqm_rmid *rmid = fake_held(node->holders[2]);

		for (int i = 0; i < LEASES - 1; i++)
			fake_run(fake, node->holders[i], FAKE_DIRTY, FAKE_MIB);
		play(node, 1000);
		if (resting)
			cqm_revoke(&fake->core, node->holders[2]->monr->slots);
		load(node, node->borrowers[6], LOUD);
		play_until_hunting(node);
		KUNIT_EXPECT_TRUE(test, !resting || node->hunt->probes[0] == rmid);
	}
}

static void a_load_that_creeps_up_becomes_usual(struct kunit *test)
{
	struct node *node = node_create(test, false);

	/* Only a load above theirs could keep a lease. */
	for (int i = 0; i < LEASES - 2; i++)
		load(node, node->holders[i], LOUD / 2);
	play(node, 4000);
	for (int i = 1; i <= 10; i++) {
		load(node, node->lender, i * (LOUD / 10));
		play(node, 1000);
	}
	KUNIT_EXPECT_EQ(test, node->nr_hunts, 0);
}

static void a_find_lets_its_lender_be_renewed_at_once(struct kunit *test)
{
	struct node *node = node_create(test, true);
	struct cqm_slot *lender = node->lender->monr->slots;
	struct cqm_rmid *before = lender->held;

	/* Earlier attempts were of no use, and the next is not due for long. */
	node->fake->core.nr_gauges = 1;
	lender->renew_at = node->fake->now + 60 * FAKE_S;
	lender->renewals = 6;
	fake_pace(node->fake, node->borrowers[6], FAKE_STREAM, LOUD, 10);
	KUNIT_EXPECT_TRUE(test, found_within(node, node->borrowers[6], 400));
	play(node, 100);
	KUNIT_EXPECT_PTR_NE(test, lender->held, before);
	KUNIT_EXPECT_LE(test, lender->renew_at, node->fake->now + FAKE_S);
}

static void a_load_that_was_always_there_has_the_first_turn(struct kunit *test)
{
	struct node *node = node_create(test, false);
	struct fake_cgroup *loud = node->borrowers[20];

	/* It is too small beside the noise to be a jump, but shows in the looks that it runs in. */
	node->lender->monr->slots[0].level.noise = 100 * LOUD;
	node->lender->monr->slots[0].level.usual = LOUD / 4;
	fake_pace(node->fake, loud, FAKE_BYPASS, LOUD / 4, 300);
	play(node, 2000);
	KUNIT_EXPECT_EQ(test, node->nr_hunts, 0);

	fake_unwatch(node->fake, node->holders[0]);
	KUNIT_EXPECT_TRUE(test, found_within(node, loud, 1000));
}

static void borrowers_with_no_rate_share_what_is_usual(struct kunit *test)
{
	struct node *node = node_create(test, true);
	struct fake_cgroup *a = node->borrowers[NR_BORROWERS - 1];
	struct fake *fake = node->fake;
	struct fake_reader reader;

	/* One is asleep, and one has a rate. The rest have not been probed. */
	node->borrowers[0]->every_ms = 0;
	for (int i = 1; i < NR_BORROWERS; i++)
		load(node, node->borrowers[i], i == 1 ? LOUD / 4 : 3 * FAKE_MIB);
	node->lender->monr->slots[0].level.usual = LOUD;
	node->lender->monr->slots[0].level.noise = 1000 * LOUD;
	hand_over(node, node->holders[0], node->borrowers[1]);
	play(node, 1000);
	hand_over(node, node->borrowers[1], node->holders[0]);

	reader = fake_open(fake, a, CQM_TOTAL);
	play(node, 2000);
	cqm_sweep(&fake->core);
	fake_read(fake, &reader);
	fake_expect_within(test, reader.interval.guess, reader.truth, 2);

	/* A jump is not shared out. */
	fake_run(fake, node->borrowers[2], FAKE_BYPASS, 300 * FAKE_MIB);
	play(node, 10);
	cqm_sweep(&fake->core);
	fake_read(fake, &reader);
	KUNIT_EXPECT_LT(test, reader.interval.guess, FAKE_MIB);
}

/* What was guessed from the usual traffic is put right, not added to. */
static void a_first_rate_corrects_an_equal_share(struct kunit *test)
{
	struct node *node = node_create(test, true);
	struct fake_cgroup *a = fake_watched(node->fake, node->lender);
	struct fake *fake = node->fake;
	struct fake_reader reader = fake_open(fake, a, CQM_TOTAL);

	node->lender->monr->slots[0].level.usual = LOUD;
	node->lender->monr->slots[0].level.noise = 1000 * LOUD;
	load(node, node->borrowers[0], LOUD);
	load(node, a, 2 * FAKE_MIB);
	play(node, 3000);
	hand_over(node, node->holders[0], a);
	play(node, 1500);
	cqm_sweep(&fake->core);
	fake_read(fake, &reader);
	fake_expect_within(test, reader.interval.guess, reader.truth, 10);
}

static void a_suspect_that_gets_a_lease_leaves_its_probe(struct kunit *test)
{
	struct node *node = node_create(test, true);
	struct fake_cgroup *suspect = node->borrowers[3];
	int i = 0;

	load(node, node->borrowers[6], LOUD);
	play_until_hunting(node);
	while (!fake_held(node->holders[i]))
		i++;
	hand_over(node, node->holders[i], suspect);
	KUNIT_EXPECT_EQ(test, fake_run(node->fake, suspect, FAKE_BYPASS, 0),
			fake_held(suspect)->id);
}

static void a_look_that_is_on_time_is_taken(struct kunit *test)
{
	struct node *node = node_create(test, true);
	struct cqm_core *core = &node->fake->core;
	u64 due;

	/* The fake's clock advances as it is read. */
	play(node, 150);
	due = cqm_hunt_next(core, core->pools);
	node->fake->now = due - 1;
	cqm_tick(core);
	KUNIT_EXPECT_GT(test, cqm_hunt_next(core, core->pools), due);
}

static void a_find_is_seated_without_waiting_for_a_turn_to_end(struct kunit *test)
{
	struct node *node = node_create(test, true);
	struct fake_cgroup *loud = node->holders[0];

	/* It has had a turn, and the probes are too dirty to be had by waiting. */
	hand_over(node, loud, node->borrowers[0]);
	play(node, 3000);
	for (int i = 1; i < LEASES - 1; i++)
		fake_run(node->fake, node->holders[i], FAKE_DIRTY, FAKE_MIB);
	fake_pace(node->fake, loud, FAKE_WRITE_STREAM, LOUD / 10, 10);
	KUNIT_EXPECT_TRUE(test, found_within(node, loud, 300));
}

static void a_find_that_is_near_the_bar_keeps_its_rate(struct kunit *test)
{
	struct node *node = node_create(test, false);
	struct fake_cgroup *loud = node->holders[LEASES - 2];

	for (int i = 0; i < LEASES - 2; i++)
		load(node, node->holders[i], LOUD / 2);
	play(node, 4000);
	hand_over(node, loud, node->borrowers[0]);
	load(node, loud, 3 * LOUD / 2);
	KUNIT_EXPECT_TRUE(test, found_within(node, loud, 600));
	KUNIT_EXPECT_GT(test, loud->monr->slots[0].measured, FAKE_S);
}

/* It runs for 30 ms in every 100, as under a CPU quota. */
static void throttle(struct node *node, struct fake_cgroup *cgroup, u64 rate, unsigned int phase_ms)
{
	fake_pace(node->fake, cgroup, FAKE_BYPASS, div_u64(rate, 3), 100);
	cgroup->phase_ms = phase_ms;
	cgroup->extra_ms = 20;
}

static void set_level(struct node *node, u64 usual, u64 noise)
{
	node->lender->monr->slots[0].level = (struct cqm_level) {
		.usual = usual, .last = usual, .noise = noise
	};
}

static unsigned int nr_suspects(struct node *node)
{
	unsigned int nr = 0;

	for (int i = 0; i < NR_BORROWERS; i++)
		nr += !!node->borrowers[i]->monr->slots[0].suspicion;
	return nr;
}

static void play_until_over(struct node *node)
{
	for (unsigned int ms = 0; node->hunt->lender; ms += 10) {
		KUNIT_ASSERT_LT(node->fake->test, ms, 6000);
		play(node, 10);
	}
}

static void a_throttled_load_is_found_wherever_the_steps_fall(struct kunit *test)
{
	for (unsigned int phase_ms = 0; phase_ms < 100; phase_ms += 10) {
		struct node *node = node_create(test, false);
		struct fake_cgroup *loud = node->borrowers[11];

		/* Beside the lender's own load, no step shows whether the jump is there. */
		load(node, node->lender, LOUD);
		set_level(node, LOUD, 0);
		throttle(node, loud, LOUD / 2, phase_ms);
		KUNIT_EXPECT_TRUE(test, found_within(node, loud, 700));
		KUNIT_EXPECT_EQ(test, node->nr_hunts, 1);
		KUNIT_EXPECT_LE(test, loud->monr->slots[0].weight, 2 * LOUD);
	}
}

static void the_quieter_half_comes_back_if_the_louder_is_cleared(struct kunit *test)
{
	struct node *node = node_create(test, false);

	/* Those on the first probe are louder together, but none could keep a lease. */
	for (int i = 0; i < LEASES - 2; i++)
		load(node, node->holders[i], LOUD / 4);
	play(node, 4000);
	for (int i = 0; i < NR_BORROWERS; i += 2)
		load(node, node->borrowers[i], LOUD / 8);
	load(node, node->borrowers[5], LOUD);
	set_level(node, 2 * LOUD, 0);

	play_until_hunting(node);
	play(node, 20);
	KUNIT_EXPECT_NULL(test, node->borrowers[5]->monr->slots[0].probe);
	KUNIT_EXPECT_TRUE(test, found_within(node, node->borrowers[5], 500));
	KUNIT_EXPECT_EQ(test, node->nr_hunts, 1);
}

static void one_hunt_finds_all_that_the_noise_could_hide(struct kunit *test)
{
	struct node *node = node_create(test, false);

	load(node, node->lender, LOUD);
	set_level(node, LOUD, LOUD / 10);
	load(node, node->borrowers[4], LOUD / 2);
	load(node, node->borrowers[17], LOUD);
	play_until_hunting(node);
	play_until_over(node);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(node->borrowers[4]));
	KUNIT_EXPECT_NOT_NULL(test, fake_held(node->borrowers[17]));

	/* The jump is solved, so it is no part of what is usual. */
	fake_expect_within(test, node->lender->monr->slots[0].level.usual, LOUD, 10);
}

/* A jump of @surplus that the lender's own load has made in one look. */
static struct node *false_alarm(struct kunit *test, u64 surplus)
{
	struct node *node = node_create(test, false);

	for (int i = 0; i < NR_BORROWERS; i++) {
		fake_pace(node->fake, node->borrowers[i], FAKE_BYPASS, 0, 1000);
		node->borrowers[i]->phase_ms = 900;
	}
	load(node, node->lender, LOUD);
	set_level(node, LOUD, LOUD);
	play(node, 500);
	set_level(node, LOUD, LOUD / 4);
	for (int i = 0; i < NR_BORROWERS; i++)
		fake_run(node->fake, node->borrowers[i], FAKE_BYPASS, 0);
	fake_run(node->fake, node->lender, FAKE_BYPASS, surplus);
	play_until_hunting(node);
	return node;
}

static void a_jump_that_may_be_noise_costs_two_steps(struct kunit *test)
{
	struct node *node = false_alarm(test, LOUD / 10);

	KUNIT_EXPECT_EQ(test, nr_suspects(node), NR_BORROWERS);
	play_until_over(node);
	KUNIT_EXPECT_EQ(test, node->hunting_ns, 2 * CQM_STEP_NS);
	KUNIT_EXPECT_EQ(test, node->lender->monr->slots[0].level.usual, LOUD);

	/* The surplus stands, and a little more makes it worth a longer search. */
	play(node, 100);
	KUNIT_EXPECT_EQ(test, node->nr_hunts, 1);
	fake_run(node->fake, node->lender, FAKE_BYPASS, LOUD / 10);
	play_until_hunting(node);
	KUNIT_EXPECT_TRUE(test, node->hunt->thorough);
	KUNIT_EXPECT_EQ(test, nr_suspects(node), NR_BORROWERS);
}

static void a_thorough_hunt_waits_three_looks_for_its_suspects(struct kunit *test)
{
	struct node *node = false_alarm(test, LOUD / 5);

	for (int i = 0; i < NR_BORROWERS; i++)
		node->borrowers[i]->every_ms = 0;
	play_until_over(node);
	KUNIT_EXPECT_EQ(test, node->hunting_ns, 3 * CQM_LOOK_NS + CQM_STEP_NS);

	/* The jump was over by then, so less of it is taken for usual. */
	KUNIT_EXPECT_GT(test, node->lender->monr->slots[0].level.usual, 5 * LOUD / 4);
	KUNIT_EXPECT_LT(test, node->lender->monr->slots[0].level.usual, 3 * LOUD / 2);
}

static void a_quick_hunt_does_not_go_on(struct kunit *test)
{
	struct node *node = false_alarm(test, LOUD / 10);

	/* Any two of them seem loud enough, and no one is. */
	for (int i = 0; i < NR_BORROWERS; i++)
		load(node, node->borrowers[i], LOUD / 10);
	while (node->hunt->lender && node->hunting_ns < FAKE_S) {
		node->fake->core.pools[0].bar = LOUD / 10;
		play(node, 10);
	}
	KUNIT_EXPECT_EQ(test, node->hunting_ns, 12 * CQM_STEP_NS);
}

/* A hunt that waits for a burst of one borrower, while the rest sleep. */
static struct node *paused_hunt(struct kunit *test)
{
	struct node *node = node_create(test, true);

	for (int i = 0; i < NR_BORROWERS; i++)
		node->borrowers[i]->every_ms = 0;
	play(node, 300);
	fake_run(node->fake, node->borrowers[0], FAKE_BYPASS, LOUD / 10);
	play_until_hunting(node);
	play(node, 1000);
	KUNIT_EXPECT_TRUE(test, node->hunt->paused);
	return node;
}

static void a_wait_for_a_burst_does_not_hide_a_steady_load(struct kunit *test)
{
	struct node *node = paused_hunt(test);

	load(node, node->borrowers[9], LOUD / 4);
	KUNIT_EXPECT_TRUE(test, found_within(node, node->borrowers[9], 700));
	KUNIT_EXPECT_EQ(test, node->nr_hunts, 1);
}

static void a_far_larger_jump_starts_the_hunt_afresh(struct kunit *test)
{
	for (int larger = 0; larger < 2; larger++) {
		struct node *node = node_create(test, false);
		u64 start;

		load(node, node->lender, LOUD);
		set_level(node, LOUD, LOUD / 10);
		load(node, node->borrowers[4], LOUD);
		play_until_hunting(node);
		start = node->hunt->start;
		KUNIT_EXPECT_FALSE(test, node->hunt->stark);

		fake_run(node->fake, node->lender, FAKE_BYPASS,
			 (LOUD + 2 * node->hunt->jump) * (3 + 2 * larger) / 50);
		play(node, 20);
		KUNIT_EXPECT_EQ(test, node->hunt->start > start, larger);
	}
}

static void a_burst_that_comes_back_elsewhere_ends_the_wait(struct kunit *test)
{
	struct node *node = paused_hunt(test);
	struct cqm_level *level = &node->lender->monr->slots[0].level;

	fake_run(node->fake, node->borrowers[9], FAKE_BYPASS, LOUD / 25);
	play(node, 100);
	KUNIT_EXPECT_EQ(test, level->own, 0);

	fake_run(node->fake, node->borrowers[9], FAKE_BYPASS, LOUD / 15);
	play(node, 100);
	KUNIT_EXPECT_EQ(test, node->borrowers[0]->monr->slots[0].suspicion, 0);
	KUNIT_EXPECT_EQ(test, node->borrowers[9]->monr->slots[0].suspicion, 1);
	fake_expect_within(test, level->own, LOUD / 4, 5);
	fake_expect_within(test, node->hunt->jump, 2 * LOUD / 3, 5);
}

static void a_lenders_own_bursts_do_not_tie_up_the_probes(struct kunit *test)
{
	struct node *node = node_create(test, false);

	fake_pace(node->fake, node->lender, FAKE_BYPASS, LOUD / 10, 1000);
	play(node, 10000);
	node->hunting_ns = 0;
	play(node, 10000);
	KUNIT_EXPECT_LT(test, node->hunting_ns, 4 * FAKE_S);
}

static void a_jump_that_a_look_saw_the_start_of_turns_out_stark(struct kunit *test)
{
	struct node *node = node_create(test, false);

	set_level(node, 0, LOUD / 30);
	while (cqm_hunt_next(&node->fake->core, node->fake->core.pools) >
	       node->fake->now + 10 * FAKE_MS)
		play(node, 10);
	load(node, node->borrowers[6], LOUD);
	play_until_hunting(node);
	KUNIT_EXPECT_FALSE(test, node->hunt->stark || node->hunt->thorough);
	play(node, 60);
	KUNIT_EXPECT_TRUE(test, node->hunt->stark && node->hunt->thorough);
}

static void the_wait_for_a_burst_is_not_guessed_at_its_rate(struct kunit *test)
{
	struct node *node = paused_hunt(test);
	struct cqm_slot *slot = node->borrowers[0]->monr->slots;

	load(node, node->borrowers[0], LOUD);
	KUNIT_EXPECT_TRUE(test, found_within(node, node->borrowers[0], 300));
	KUNIT_EXPECT_GT(test, slot->unrated, CQM_LOOK_NS);
	KUNIT_EXPECT_LT(test, slot->unrated, 4 * CQM_LOOK_NS);
}

static void one_that_hunts_interrupt_goes_first_until_it_has_had_a_turn(struct kunit *test)
{
	for (int enough = 0; enough < 2; enough++) {
		struct node *node = node_create(test, true);

		/* They have been measured for 2 s. */
		node->fake->core.config.period = (enough ? 1 : 3) * FAKE_S;
		node->lender->monr->slots[0].level.surplus = LOUD;
		node->hunt->jumped = node->lender->monr->slots;
		cqm_hunt_start(&node->fake->core, node->fake->core.pools);

		KUNIT_ASSERT_NOT_NULL(test, node->hunt->lender);
		for (int i = 0; i < LEASES - 1; i++) {
			struct cqm_slot *slot = node->holders[i]->monr->slots;

			KUNIT_EXPECT_EQ(test, !slot->since, !slot->held && !enough);
		}
	}
}

static void the_traffic_from_before_a_crowd_is_no_jump(struct kunit *test)
{
	struct node *node = node_create(test, false);
	struct fake_cgroup *more[2];

	for (int i = 0; i < NR_BORROWERS; i++) {
		node->borrowers[i]->every_ms = 0;
		fake_unwatch(node->fake, node->borrowers[i]);
	}
	play(node, 2000);
	KUNIT_ASSERT_FALSE(test, node->fake->core.pools[0].crowded);
	load(node, node->lender, LOUD);
	play(node, 5000);
	load(node, node->lender, 0);
	cqm_sweep(&node->fake->core);

	add(node, NULL, more, 2);
	play(node, 1000);
	KUNIT_EXPECT_TRUE(test, node->fake->core.pools[0].crowded);
	KUNIT_EXPECT_EQ(test, node->nr_hunts, 0);
}

static void the_probes_do_not_stand_empty_when_the_prime_suspects_are_closed(struct kunit *test)
{
	struct node *node = node_create(test, true);

	load(node, node->borrowers[6], 2 * LOUD);
	load(node, node->borrowers[7], LOUD / 2);
	play_until_hunting(node);
	while (node->hunt->prime < 2)
		play(node, 10);
	for (int i = 0; i < NR_BORROWERS; i += 2) {
		node->borrowers[i]->every_ms = 0;
		fake_unwatch(node->fake, node->borrowers[i]);
	}
	play(node, 20);
	KUNIT_EXPECT_NOT_NULL(test, node->borrowers[7]->monr->slots[0].probe);
}

static void a_burst_that_has_not_come_back_does_not_become_usual(struct kunit *test)
{
	struct node *node = paused_hunt(test);

	play_until_over(node);
	fake_expect_within(test, node->hunting_ns, 5 * FAKE_S, 3);
	KUNIT_EXPECT_LT(test, node->lender->monr->slots[0].level.usual, FAKE_MIB);
}

static void a_probe_is_clean_if_occupancy_is_read(struct kunit *test)
{
	for (int gauges = 0; gauges < 2; gauges++) {
		struct node *node = node_create(test, true);
		struct cqm_rmid *rmid = fake_held(node->holders[2]);
		struct fake *fake = node->fake;

		fake_run(fake, node->holders[2], FAKE_TOUCH, FAKE_MIB);
		play(node, 5000);
		cqm_revoke(&fake->core, node->holders[2]->monr->slots);
		node->holders[2]->every_ms = 0;

		node->lender->monr->slots[0].level.surplus = LOUD;
		node->hunt->jumped = node->lender->monr->slots;
		fake->core.nr_gauges = gauges;
		cqm_hunt_start(&fake->core, fake->core.pools);
		KUNIT_ASSERT_NOT_NULL(test, node->hunt->lender);
		KUNIT_EXPECT_EQ(test, node->hunt->probes[0] == rmid, !gauges);
		KUNIT_EXPECT_PTR_NE(test, node->hunt->probes[1], rmid);
	}
}

static void a_speck_of_the_whole_is_not_hunted(struct kunit *test)
{
	struct node *node = node_create(test, true);

	load(node, node->holders[0], 20 * LOUD);
	play(node, 5000);
	load(node, node->borrowers[6], LOUD / 50);
	play(node, 3000);
	KUNIT_EXPECT_EQ(test, node->nr_hunts, 0);

	load(node, node->borrowers[6], LOUD / 4);
	KUNIT_EXPECT_TRUE(test, found_within(node, node->borrowers[6], 400));
}

/* Start a hunt by hand, for a jump of 10 * @surplus. */
static void start_hunt(struct node *node, struct cqm_level level, u64 surplus)
{
	struct cqm_slot *lender = node->lender->monr->slots;

	lender->level = level;
	lender->level.surplus = surplus;
	lender->level.rose_at = node->fake->core.now - CQM_LOOK_NS;
	node->hunt->jumped = lender;
	cqm_hunt_start(&node->fake->core, node->fake->core.pools);
	KUNIT_ASSERT_NOT_NULL(node->fake->test, node->hunt->lender);
}

static void a_stark_jump_dwarfs_all_that_is_normal(struct kunit *test)
{
	for (int above = 0; above < 2; above++) {
		struct node *node = node_create(test, true);
		struct cqm_level level = { .usual = 2 * LOUD, .own = LOUD, .noise = LOUD / 2 };

		/* Half of the least rate has been allowed for. */
		level.usual += FAKE_MIB / 4;
		start_hunt(node, level, LOUD + above);
		KUNIT_EXPECT_EQ(test, node->hunt->stark, above);
	}
}

static void either_probe_can_show_that_a_jump_goes_on(struct kunit *test)
{
	for (int i = 0; i < 2; i++) {
		struct node *node = node_create(test, true);

		start_hunt(node, (struct cqm_level) {}, LOUD / 10);
		load(node, node->borrowers[i], LOUD);
		play(node, 20);
		KUNIT_EXPECT_EQ(test, node->hunt->steps, 1);
	}
}

static void a_hunt_starts_with_nothing_on_the_books(struct kunit *test)
{
	struct node *node = node_create(test, true);
	struct cqm_rmid *rmid = fake_held(node->lender);

	fake_run(node->fake, node->borrowers[0], FAKE_BYPASS, LOUD);
	start_hunt(node, (struct cqm_level) {}, LOUD / 10);
	KUNIT_EXPECT_EQ(test, rmid->unexplained, 0);
	cqm_read_lenders(&node->fake->core, node->fake->core.pools);
	KUNIT_EXPECT_EQ(test, rmid->unexplained, 0);
}

static void a_thorough_hunt_that_finds_nobody_uses_up_the_surplus(struct kunit *test)
{
	struct node *node = false_alarm(test, LOUD / 5);

	play_until_over(node);
	KUNIT_EXPECT_EQ(test, node->lender->monr->slots[0].level.surplus, 0);
}

static void shares_are_of_twice_the_usual_at_most_and_for_those_that_ran(struct kunit *test)
{
	struct node *node = node_create(test, true);
	struct fake_cgroup *a = node->borrowers[0], *b = node->borrowers[1];
	struct fake *fake = node->fake;
	struct fake_reader reader;

	cqm_sweep(&fake->core);
	reader = fake_open(fake, a, CQM_TOTAL);
	set_level(node, LOUD, 0);
	fake_run(fake, a, FAKE_BYPASS, 10 * LOUD);
	fake_run(fake, b, FAKE_BYPASS, 0);
	fake->now += FAKE_S;
	cqm_sweep(&fake->core);

	fake_read(fake, &reader);
	fake_expect_within(test, reader.interval.guess, LOUD, 1);
	KUNIT_EXPECT_EQ(test, a->monr->slots[0].rates[0][CQM_TOTAL].rough, reader.interval.guess);
	KUNIT_EXPECT_EQ(test, node->borrowers[2]->monr->slots[0].rates[0][CQM_TOTAL].rough, 0);
}

static struct kunit_case hunt_test_cases[] = {
	KUNIT_CASE(any_borrower_is_found_in_one_hunt),
	KUNIT_CASE(only_borrowers_of_that_lender_that_ran_are_suspects),
	KUNIT_CASE(a_suspect_that_stops_running_is_cleared),
	KUNIT_CASE(the_first_look_at_a_sleeper_that_wakes_is_enough),
	KUNIT_CASE(the_louder_of_two_lenders_comes_first),
	KUNIT_CASE(two_that_turn_loud_together_are_both_found),
	KUNIT_CASE(a_hunt_waits_for_a_burst_to_come_back),
	KUNIT_CASE(a_hunt_gives_up_on_a_burst_that_does_not),
	KUNIT_CASE(a_lenders_own_load_is_soon_taken_for_usual),
	KUNIT_CASE(a_jump_with_no_suspect_costs_nobody_a_turn),
	KUNIT_CASE(what_was_usual_does_not_hide_the_next_jump),
	KUNIT_CASE(noise_is_no_jump_and_hides_none_that_lasts),
	KUNIT_CASE(a_load_that_could_keep_no_lease_is_not_hunted),
	KUNIT_CASE(lenders_are_looked_at_only_if_a_hunt_could_follow),
	KUNIT_CASE_PARAM(a_hunt_ends_when_it_is_upset, upset_gen_params),
	KUNIT_CASE(a_hunt_outlasts_the_close_of_other_events),
	KUNIT_CASE(a_suspect_is_not_given_a_turn),
	KUNIT_CASE(a_rate_from_before_the_jump_is_forgotten),
	KUNIT_CASE(a_hunt_that_cannot_have_two_probes_is_given_up),
	KUNIT_CASE(a_probe_can_be_dirty),
	KUNIT_CASE(a_load_that_creeps_up_becomes_usual),
	KUNIT_CASE(a_find_lets_its_lender_be_renewed_at_once),
	KUNIT_CASE(a_load_that_was_always_there_has_the_first_turn),
	KUNIT_CASE(borrowers_with_no_rate_share_what_is_usual),
	KUNIT_CASE(a_first_rate_corrects_an_equal_share),
	KUNIT_CASE(a_suspect_that_gets_a_lease_leaves_its_probe),
	KUNIT_CASE(a_look_that_is_on_time_is_taken),
	KUNIT_CASE(a_find_is_seated_without_waiting_for_a_turn_to_end),
	KUNIT_CASE(a_find_that_is_near_the_bar_keeps_its_rate),
	KUNIT_CASE(a_throttled_load_is_found_wherever_the_steps_fall),
	KUNIT_CASE(the_quieter_half_comes_back_if_the_louder_is_cleared),
	KUNIT_CASE(one_hunt_finds_all_that_the_noise_could_hide),
	KUNIT_CASE(a_jump_that_may_be_noise_costs_two_steps),
	KUNIT_CASE(a_thorough_hunt_waits_three_looks_for_its_suspects),
	KUNIT_CASE(a_quick_hunt_does_not_go_on),
	KUNIT_CASE(a_wait_for_a_burst_does_not_hide_a_steady_load),
	KUNIT_CASE(a_far_larger_jump_starts_the_hunt_afresh),
	KUNIT_CASE(a_burst_that_comes_back_elsewhere_ends_the_wait),
	KUNIT_CASE(a_lenders_own_bursts_do_not_tie_up_the_probes),
	KUNIT_CASE(a_jump_that_a_look_saw_the_start_of_turns_out_stark),
	KUNIT_CASE(the_wait_for_a_burst_is_not_guessed_at_its_rate),
	KUNIT_CASE(one_that_hunts_interrupt_goes_first_until_it_has_had_a_turn),
	KUNIT_CASE(the_traffic_from_before_a_crowd_is_no_jump),
	KUNIT_CASE(the_probes_do_not_stand_empty_when_the_prime_suspects_are_closed),
	KUNIT_CASE(a_burst_that_has_not_come_back_does_not_become_usual),
	KUNIT_CASE(a_probe_is_clean_if_occupancy_is_read),
	KUNIT_CASE(a_speck_of_the_whole_is_not_hunted),
	KUNIT_CASE(a_stark_jump_dwarfs_all_that_is_normal),
	KUNIT_CASE(either_probe_can_show_that_a_jump_goes_on),
	KUNIT_CASE(a_hunt_starts_with_nothing_on_the_books),
	KUNIT_CASE(a_thorough_hunt_that_finds_nobody_uses_up_the_surplus),
	KUNIT_CASE(shares_are_of_twice_the_usual_at_most_and_for_those_that_ran),
	{}
};

static struct kunit_suite hunt_suite = {
	.name		= "intel_cqm_hunt",
	.test_cases	= hunt_test_cases,
};

kunit_test_suite(hunt_suite);

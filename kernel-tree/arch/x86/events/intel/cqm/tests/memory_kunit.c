// SPDX-License-Identifier: GPL-2.0
/*
 * The core frees all that it allocates, and copes when it gets nothing
 *
 * Each allocation gets a page from vmalloc(), with poison after it. The test
 * keeps a reference to the page, whose count then shows whether it was freed.
 */

#include <linux/delay.h>
#include <linux/highmem.h>
#include <linux/mm.h>
#include <linux/poison.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "fake.h"

#define MAX_BLOCKS	100

static struct {
	struct cqm_ops		ops;
	unsigned int		nr;
	struct page		*pages[MAX_BLOCKS];
	size_t			sizes[MAX_BLOCKS];
} heap;

static void *heap_alloc(struct cqm_core *core, size_t size)
{
	struct fake *fake = container_of(core, struct fake, core);
	void *block;

	if (fake->allocs_left >= 0 && !fake->allocs_left--)
		return NULL;

	KUNIT_ASSERT_LT(fake->test, size, PAGE_SIZE);
	KUNIT_ASSERT_LT(fake->test, heap.nr, MAX_BLOCKS);
	block = vzalloc(PAGE_SIZE);
	KUNIT_ASSERT_NOT_NULL(fake->test, block);
	memset(block + size, POISON_INUSE, PAGE_SIZE - size);

	heap.pages[heap.nr] = vmalloc_to_page(block);
	heap.sizes[heap.nr] = size;
	get_page(heap.pages[heap.nr++]);
	return block;
}

static void heap_expect_empty(struct fake *fake)
{
	int patience_ms = 5000;

	kvfree_rcu_barrier();
	while (heap.nr) {
		struct page *page = heap.pages[--heap.nr];
		size_t size = heap.sizes[heap.nr];
		void *block;

		/* From an RCU callback, vfree() leaves the work to a worker. */
		while (page_count(page) > 1 && patience_ms-- > 0)
			fsleep(USEC_PER_MSEC);
		KUNIT_EXPECT_EQ_MSG(fake->test, page_count(page), 1, "%zu bytes leaked", size);

		block = kmap_local_page(page);
		KUNIT_EXPECT_NULL(fake->test,
				  memchr_inv(block + size, POISON_INUSE, PAGE_SIZE - size));
		kunmap_local(block);
		put_page(page);
	}
}

static void stop(struct fake *fake)
{
	memset(fake->cpus, 0, sizeof(fake->cpus));
	cqm_core_exit(&fake->core);
}

static int start(struct fake *fake, const struct cqm_ops *ops)
{
	struct cqm_config config = fake->core.config;
	int ret = cqm_core_init(&fake->core, ops, &config);

	fake->allocs_left = -1;
	fake->root->monr = fake->core.root;
	for (unsigned int pool = 0; !ret && pool < config.nr_pools; pool++)
		fake_set_online(fake, pool, true);
	return ret;
}

/* A few of each thing that the core allocates, of which some go early and some last. */
static void live(struct fake *fake)
{
	struct fake_cgroup *pod = fake_watched(fake, NULL), *cgroups[4];
	u32 groups[] = { fake_mkdir(fake), fake_mkdir(fake) };

	for (int i = 0; i < ARRAY_SIZE(cgroups); i++) {
		cgroups[i] = fake_watched(fake, pod);
		cgroups[i]->group = i < 2 ? groups[i] : 0;
		cqm_monr_expect(&fake->core, cgroups[i]->monr, cgroups[i]->group);
		fake_run(fake, cgroups[i], FAKE_TOUCH, 2 * FAKE_MIB);
	}
	cqm_sweep_monr(&fake->core, pod->monr);
	cqm_set_limit(&fake->core, fake->config.limit - 1);
	fake_rmdir(fake, groups[0]);
	fake_flush(fake);
	fake_sleep(fake, 2 * FAKE_S);

	for (int i = 0; i < ARRAY_SIZE(cgroups); i++) {
		fake_run(fake, cgroups[i], FAKE_TOUCH, 2 * FAKE_MIB);
		fake_unwatch(fake, cgroups[i]);
	}
	fake_unwatch(fake, pod);
}

static void all_is_freed_however_far_the_start_gets(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 6, .pools = 2);
	const struct cqm_ops *real = fake->core.ops;
	int nr = 0;

	heap.ops = *real;
	heap.ops.alloc = heap_alloc;
	stop(fake);
	for (fake->allocs_left = 0; start(fake, &heap.ops); fake->allocs_left = ++nr)
		heap_expect_empty(fake);

	live(fake);
	stop(fake);
	heap_expect_empty(fake);
	KUNIT_ASSERT_EQ(test, start(fake, real), 0);
}

static void a_monr_that_gets_no_claim_is_broken(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 0);
	struct fake_cgroup *pod = fake_cgroup(fake, NULL), *a = fake_watched(fake, pod);

	fake->allocs_left = 0;
	fake_watch(fake, pod, false);
	KUNIT_EXPECT_TRUE(test, pod->monr->broken);
	KUNIT_EXPECT_FALSE(test, a->monr->broken);
	fake_check(fake);
}

static void a_lease_that_cannot_be_followed_goes_back(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4, .pools = 2);
	unsigned int spare = fake->core.ops->spare(&fake->core);

	/* With this, only an RMID that is said to be empty stays out of limbo. */
	fake->core.config.threshold = 1;
	fake_set_online(fake, 1, false);
	fake->allocs_left = 2;
	KUNIT_EXPECT_NULL(test, fake_held(fake_watched(fake, NULL)));
	KUNIT_EXPECT_EQ(test, fake->core.ops->spare(&fake->core), spare);
	fake_check(fake);
}

static struct kunit_case memory_test_cases[] = {
	KUNIT_CASE(all_is_freed_however_far_the_start_gets),
	KUNIT_CASE(a_monr_that_gets_no_claim_is_broken),
	KUNIT_CASE(a_lease_that_cannot_be_followed_goes_back),
	{}
};

static struct kunit_suite memory_suite = {
	.name		= "intel_cqm_memory",
	.test_cases	= memory_test_cases,
};

kunit_test_suite(memory_suite);

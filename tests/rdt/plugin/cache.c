// SPDX-License-Identifier: GPL-2.0
/*
 * Each domain's cache. It has no sets: a fill may take any line of the ways that its mask allows.
 *
 * Every fill is booked twice: to the RMID that the CPU carries, which the kernel
 * chooses, and to the workload that the marker names, which it does not. A hit
 * books nothing and leaves the line's RMID alone.
 */

#include "model.h"

#define EMPTY		0	/* in place of the time of a line's last use */
#define BIMODAL_ODDS	8

struct line {
	struct line *older, *newer;
	uint64_t used;
	uint64_t address;
	struct usage *rmid;
	struct account *account;
	uint8_t way;
	bool dirty;
	bool remote;
};

struct cache {
	struct line *lines;		/* way after way */
	struct line rings[WAYS];	/* each way's lines by age, the empty ones oldest */
	uint64_t oldest[WAYS];		/* when the oldest line of each was used */
	uint64_t clock;
	GRand *dice;
};

static struct cache *caches;

static uint64_t lines_per_way(void)
{
	return params.cache_bytes / params.snc / WAYS / params.line_bytes;
}

uint64_t cache_lines(void)
{
	return lines_per_way() * WAYS;
}

static void make_newest(struct line *ring, struct line *line)
{
	line->newer = ring;
	line->older = ring->older;
	ring->older->newer = line;
	ring->older = line;
}

void cache_init(void)
{
	caches = g_new0(struct cache, nr_domains());
	for (struct cache *cache = caches; cache < caches + nr_domains(); cache++) {
		cache->dice = g_rand_new_with_seed(params.seed);
		cache->lines = g_new0(struct line, cache_lines());
		for (struct line *ring = cache->rings; ring < cache->rings + WAYS; ring++) {
			ring->older = ring;
			ring->newer = ring;
		}
		for (uint64_t i = 0; i < cache_lines(); i++) {
			cache->lines[i].way = i / lines_per_way();
			make_newest(&cache->rings[cache->lines[i].way], &cache->lines[i]);
		}
	}
}

static void promote(struct cache *cache, struct line *line)
{
	struct line *ring = &cache->rings[line->way];

	line->older->newer = line->newer;
	line->newer->older = line->older;
	make_newest(ring, line);
	line->used = ++cache->clock;
	cache->oldest[line->way] = ring->newer->used;
}

static void book(struct usage *usage, uint64_t bytes, bool local)
{
	usage->total += bytes;
	usage->local += local ? bytes : 0;
}

void cache_bypass(const struct access *access, uint64_t bytes)
{
	access->rmid->total += counters_total_has_reads(access->domain) ? bytes : 0;
	access->rmid->local += access->remote ? 0 : bytes;
	book(&access->account->truth, bytes, !access->remote);
}

static void write_back(const struct line *line, const struct access *evictor, uint64_t bytes)
{
	bool own = params.write_backs == WRITE_BACKS_LINE;
	bool local = !line->remote && params.local_write_backs;

	if (!line->dirty || params.write_backs == WRITE_BACKS_UNCOUNTED)
		return;
	book(own ? line->rmid : evictor->rmid, bytes, local);
	book(own ? &line->account->truth : &evictor->account->truth, bytes, local);
}

static void evict(struct line *line, const struct access *evictor)
{
	if (evictor)
		write_back(line, evictor, params.line_bytes);
	if (line->address != NO_ADDRESS)
		line->account->cached->pdata[line->address] = NULL;
	line->rmid->resident -= params.line_bytes;
	line->account->truth.resident -= params.line_bytes;
}

/* Without an evictor, dirty lines are lost. */
void cache_flush(unsigned int domain, const struct access *evictor)
{
	struct cache *cache = &caches[domain];

	for (struct line *ring = cache->rings; ring < cache->rings + WAYS; ring++) {
		for (struct line *line = ring->older; line->used != EMPTY; line = line->older) {
			evict(line, evictor);
			line->used = EMPTY;
		}
	}
	memset(cache->oldest, EMPTY, sizeof(cache->oldest));
}

static struct line *victim(struct cache *cache, uint32_t mask)
{
	uint64_t oldest = UINT64_MAX;
	unsigned int way = 0;
	struct line *line;

	for (unsigned int i = 0; i < WAYS; i++) {
		if (mask >> i & 1 && cache->oldest[i] < oldest) {
			oldest = cache->oldest[i];
			way = i;
		}
	}
	if (oldest == EMPTY || params.eviction != EVICT_RANDOM)
		return cache->rings[way].newer;

	do {
		line = &cache->lines[g_rand_int_range(cache->dice, 0, cache_lines())];
	} while (!(mask >> line->way & 1));
	return line;
}

static void fill(struct cache *cache, const struct access *access, uint64_t address)
{
	struct line *line = victim(cache, access->mask);
	bool full = line->used != EMPTY;

	if (full)
		evict(line, access);
	line->address = address;
	line->rmid = access->rmid;
	line->account = access->account;
	line->dirty = access->write;
	line->remote = access->remote;
	line->rmid->resident += params.line_bytes;
	line->account->truth.resident += params.line_bytes;
	if (address != NO_ADDRESS)
		line->account->cached->pdata[address] = line;

	if (!full || params.eviction != EVICT_BIMODAL ||
	    !g_rand_int_range(cache->dice, 0, BIMODAL_ODDS))
		promote(cache, line);
}

/* Lines that evict each other at once, and leave the rest of the cache as it is. */
void cache_pass(const struct access *access, uint64_t lines)
{
	struct line line = {
		.rmid = access->rmid,
		.account = access->account,
		.dirty = access->write,
		.remote = access->remote,
	};

	cache_bypass(access, lines * params.line_bytes);
	write_back(&line, access, lines * params.line_bytes);
}

/* @address is the number of a line in the account's buffer. Returns whether it missed. */
bool cache_access(const struct access *access, uint64_t address)
{
	struct cache *cache = &caches[access->domain];
	GPtrArray *cached = access->account->cached;
	struct line *line = NULL;

	if (address != NO_ADDRESS) {
		if (address >= cached->len)
			g_ptr_array_set_size(cached, address + 1);
		line = cached->pdata[address];
	}
	if (line) {
		line->dirty |= access->write;
		promote(cache, line);
	} else if (access->mask) {
		fill(cache, access, address);
		cache_bypass(access, params.line_bytes);
	} else {
		cache_pass(access, 1);
	}
	return !line;
}

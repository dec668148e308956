// SPDX-License-Identifier: GPL-2.0
/*
 * Each domain's cache: fully associative, evicting the least recently used line.
 *
 * Every fill is booked twice: to the RMID that the CPU carries, which the kernel
 * chooses, and to the workload that the marker names, which it does not. A hit
 * books nothing and leaves the line's RMID alone.
 */

#include "model.h"

#define NO_ADDRESS	0
#define BUFFER_LINES	0x100000
#define REAL_MEMORY	0x8000000000000000	/* above every buffer */

struct line {
	GList link;		/* in the cache's queue */
	uint64_t address;	/* NO_ADDRESS for a streamed line, which cannot hit */
	struct usage *rmid;	/* NULL if the line is empty */
	struct usage *workload;
};

struct cache {
	GQueue lines;		/* the next victim comes first */
	GHashTable *by_address;
	GHashTable *truth;	/* struct usage by workload */
};

static struct cache *caches;

static uint64_t nr_lines(void)
{
	return params.cache_bytes / params.snc / LINE_BYTES;
}

void cache_init(void)
{
	caches = g_new0(struct cache, nr_domains());
	for (struct cache *cache = caches; cache < caches + nr_domains(); cache++) {
		struct line *lines = g_new0(struct line, nr_lines());

		for (struct line *line = lines; line < lines + nr_lines(); line++) {
			line->link.data = line;
			g_queue_push_tail_link(&cache->lines, &line->link);
		}
		cache->by_address = g_hash_table_new(g_int64_hash, g_int64_equal);
		cache->truth = g_hash_table_new(NULL, NULL);
	}
}

static void evict(struct cache *cache, struct line *line)
{
	if (line->address != NO_ADDRESS)
		g_hash_table_remove(cache->by_address, &line->address);
	line->rmid->resident -= LINE_BYTES;
	line->workload->resident -= LINE_BYTES;
	line->rmid = NULL;
}

void cache_flush(int64_t domain)
{
	for (unsigned int i = 0; i < nr_domains(); i++) {
		if (!selects(domain, i))
			continue;
		/* Empty lines are all at the head. */
		for (GList *link = caches[i].lines.tail; link; link = link->prev) {
			struct line *line = link->data;

			if (!line->rmid)
				break;
			evict(&caches[i], line);
		}
	}
}

/* Returns the bytes that came from memory. */
static uint64_t access_line(struct cache *cache, uint64_t address, struct usage *rmid,
			    struct usage *workload)
{
	struct line *line = NULL;
	uint64_t fetched = 0;

	if (address != NO_ADDRESS)
		line = g_hash_table_lookup(cache->by_address, &address);
	if (!line) {
		line = cache->lines.head->data;
		if (line->rmid)
			evict(cache, line);
		line->address = address;
		line->rmid = rmid;
		line->workload = workload;
		rmid->resident += LINE_BYTES;
		workload->resident += LINE_BYTES;
		if (address != NO_ADDRESS)
			g_hash_table_insert(cache->by_address, &line->address, line);
		fetched = LINE_BYTES;
	}
	g_queue_unlink(&cache->lines, &line->link);
	g_queue_push_tail_link(&cache->lines, &line->link);
	return fetched;
}

/* Workloads' buffers never overlap, and none starts at NO_ADDRESS. */
static uint64_t buffer_address(uint32_t workload, uint64_t line)
{
	return (workload + 1ULL) * BUFFER_LINES + line % BUFFER_LINES;
}

static struct usage *workload_usage(struct cache *cache, uint32_t workload)
{
	struct usage *usage = g_hash_table_lookup(cache->truth, GUINT_TO_POINTER(workload));

	if (!usage) {
		usage = g_new0(struct usage, 1);
		g_hash_table_insert(cache->truth, GUINT_TO_POINTER(workload), usage);
	}
	return usage;
}

static void add_traffic(struct usage *usage, uint64_t bytes, bool local)
{
	usage->total += bytes;
	usage->local += local ? bytes : 0;
}

/* A real load, which belongs to workload 0. */
void cache_load(unsigned int cpu, uint64_t physical)
{
	struct cache *cache = &caches[cpu_domain(cpu)];
	struct usage *truth = workload_usage(cache, 0), *rmid = counters_charged(cpu);
	uint64_t moved = access_line(cache, REAL_MEMORY + physical / LINE_BYTES, rmid, truth);

	add_traffic(rmid, moved, true);
	add_traffic(truth, moved, true);
}

void cache_traffic(unsigned int cpu, enum marker_op op, uint32_t workload, uint64_t bytes)
{
	struct cache *cache = &caches[cpu_domain(cpu)];
	struct usage *truth = workload_usage(cache, workload);
	struct usage *rmid = counters_charged(cpu);
	uint64_t lines = bytes / LINE_BYTES, moved = bytes;

	if (op == OP_TOUCH) {
		moved = 0;
		for (uint64_t i = 0; i < lines; i++)
			moved += access_line(cache, buffer_address(workload, i), rmid, truth);
	} else if (op == OP_STREAM) {
		/* Once the stream has filled the cache, more of it changes nothing there. */
		for (uint64_t i = 0; i < MIN(lines, nr_lines()); i++)
			access_line(cache, NO_ADDRESS, rmid, truth);
	}

	add_traffic(rmid, moved, op != OP_REMOTE);
	add_traffic(truth, moved, op != OP_REMOTE);
}

struct usage cache_truth(uint32_t workload, int64_t domain)
{
	struct usage sum = {};

	for (unsigned int i = 0; i < nr_domains(); i++) {
		const struct usage *usage = workload_usage(&caches[i], workload);

		if (!selects(domain, i))
			continue;
		sum.resident += usage->resident;
		sum.total += usage->total;
		sum.local += usage->local;
	}
	return sum;
}

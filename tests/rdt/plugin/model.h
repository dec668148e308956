/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A model of cache and memory bandwidth monitoring, as a plugin of QEMU's TCG.
 *
 *	rdt.c		finds the instructions, and moves values in and out of registers
 *	cpuid.c		describes the part
 *	counters.c	the MSRs, the counters behind them and injected faults
 *	pool.c		which RMIDs have a bandwidth counter, on AMD
 *	control.c	cache masks and the bandwidth throttle
 *	traffic.c	what workloads do, and the truth about each
 *	cache.c		each domain's cache
 *	log.c		samples, on their way to the host
 *	cost.c		what the kernel spends
 *
 * A domain is an L3 cache or, with Sub-NUMA Clustering, one node's share of it.
 */
#ifndef RDT_MODEL_H
#define RDT_MODEL_H

#include <stdbool.h>
#include <stdint.h>

#include <glib.h>
#include <qemu-plugin.h>

#include "marker.h"

#define MAX_CPUS	64
#define MAX_COUNTERS	256
#define PER_MILLION	1000000
#define WAYS		16
#define CLOSIDS		16
#define MAX_DELAY	90	/* percent */
#define NO_RMID		UINT32_MAX
#define NO_ADDRESS	UINT64_MAX	/* of a streamed line, which cannot hit */

enum eviction { EVICT_LRU, EVICT_RANDOM, EVICT_BIMODAL };
enum write_backs { WRITE_BACKS_LINE, WRITE_BACKS_EVICTOR, WRITE_BACKS_UNCOUNTED };
enum loser { LOSER_IDLEST, LOSER_OLDEST, LOSER_RANDOM };

/* The plugin's arguments. docs/model.md describes them. */
struct params {
	uint64_t cpus;
	uint64_t cpus_per_cache;
	uint64_t cpus_per_die;
	uint64_t cpus_per_socket;
	uint64_t snc;
	uint64_t snc_by_cpu;
	uint64_t node_bytes;
	uint64_t cache_bytes;
	uint64_t line_bytes;
	uint64_t eviction;
	uint64_t write_backs;
	uint64_t local_write_backs;
	uint64_t rmids;
	uint64_t width;
	uint64_t factor;
	uint64_t amd;
	uint64_t abmc;
	uint64_t bmec;
	uint64_t lazy;
	uint64_t flags_restart;
	uint64_t counters;
	uint64_t loser;
	uint64_t seed;
	uint64_t skew_above;
	uint64_t skew_ppm;
	uint64_t loads;
	uint64_t costs;
};

extern struct params params;

/* The bits that @count things take up in an APIC ID. */
static inline unsigned int id_bits(unsigned int count)
{
	return count > 1 ? g_bit_storage(count - 1) : 0;
}

static inline unsigned int cpu_cache(unsigned int cpu)
{
	return cpu / params.cpus_per_cache;
}

static inline unsigned int cpu_domain(unsigned int cpu)
{
	return cpu / (params.cpus_per_cache / params.snc);
}

static inline unsigned int nr_domains(void)
{
	return cpu_domain(params.cpus);
}

static inline bool selects(int64_t selector, unsigned int index)
{
	return selector == ANY || selector == index;
}

struct cpuid_regs {
	uint32_t eax, ebx, ecx, edx;
};

bool cpuid_answer(unsigned int cpu, uint32_t leaf, uint32_t subleaf, struct cpuid_regs *regs);

/* Bytes, kept both for each RMID and for each workload. */
struct usage {
	uint64_t resident;
	uint64_t total;
	uint64_t local;
};

void counters_init(void);
void counters_power_on(void);
struct usage *counters_charged(unsigned int cpu, unsigned int domain);
bool counters_total_has_reads(unsigned int domain);
uint64_t counters_assoc(unsigned int cpu);
void counters_preset(int64_t domain, int64_t rmid, uint64_t value);
void counters_fault(int64_t domain, int64_t rmid, uint64_t events, enum fault fault);
bool msr_is_modelled(uint32_t msr);
uint64_t msr_read(unsigned int cpu, uint32_t msr);
void msr_write(unsigned int cpu, uint32_t msr, uint64_t value);

void pool_power_on(void);
uint32_t pool_load(unsigned int cache, uint32_t rmid);

void control_power_on(void);
bool control_is_msr(uint32_t msr);
uint64_t control_read(unsigned int cpu, uint32_t msr);
void control_write(unsigned int cpu, uint32_t msr, uint64_t value);
uint32_t control_mask(unsigned int cpu);
uint64_t control_throttle(unsigned int cpu, uint64_t bytes);

/* One workload in one domain. */
struct account {
	struct usage truth;
	GPtrArray *cached;	/* by address in its buffer: the line, or NULL */
};

/* Who reaches for memory, and how. */
struct access {
	unsigned int domain;
	struct usage *rmid;
	struct account *account;
	uint32_t mask;
	bool write;
	bool remote;
};

void cache_init(void);
uint64_t cache_lines(void);
bool cache_access(const struct access *access, uint64_t address);
void cache_pass(const struct access *access, uint64_t lines);
void cache_bypass(const struct access *access, uint64_t bytes);
void cache_flush(unsigned int domain, const struct access *evictor);

void traffic_init(void);
void traffic_run(unsigned int cpu, enum marker_op op, uint32_t workload, uint64_t bytes,
		 int64_t sibling);
void traffic_real(unsigned int cpu, uint64_t physical, bool write);
void traffic_clflush(unsigned int cpu);
void traffic_forget(int64_t domain);
struct usage traffic_truth(uint32_t workload, int64_t domain);

bool log_open(const char *path);
int64_t log_words(const int64_t word[MARKER_ARGS]);
int64_t log_truth(uint32_t first, uint32_t end, int64_t domain);

struct block;

void cost_init(void);
struct block *cost_new_block(uint64_t address, uint64_t length);
bool cost_run_block(const struct block *block);
void cost_add(enum cost cost);
void cost_counter_read(unsigned int cpu);
bool cost_in_stretch(void);
void cost_irqs_on(unsigned int cpu);
void cost_interrupt(unsigned int cpu, uint64_t handler);
void cost_watch_block(unsigned int cpu, struct block *block, bool irqs_off);
void cost_watch(bool on);
uint64_t cost_watched(uint64_t first, uint64_t last);
uint64_t cost_read(enum cost cost);
uint64_t cost_interrupts(int64_t handler, int64_t cpu);
uint64_t cost_hot(enum marker_op op, uint64_t rank);

#endif /* RDT_MODEL_H */

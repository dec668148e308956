// SPDX-License-Identifier: GPL-2.0
/* The monitoring MSRs, the counters behind them and the faults that tests inject. */

#include "model.h"

#define MSR_QM_EVTSEL		0xc8d
#define MSR_QM_CTR		0xc8e
#define MSR_PQR_ASSOC		0xc8f
#define MSR_RMID_SNC_CONFIG	0xca0
#define MSR_L3_QOS_EXT_CFG	0xc00003ff
#define MSR_TOTAL_SOURCES	0xc0000400
#define MSR_LOCAL_SOURCES	0xc0000401

#define CTR_ERROR		0x8000000000000000
#define CTR_UNAVAILABLE		0x4000000000000000
#define SNC_LEGACY_MODE		0x1
#define ABMC_ENABLE		0x1
#define SOURCES_ALL		0x7f
#define SOURCES_LOCAL		0x15
#define SOURCES_WRITE_BACKS	0x40

struct counter {
	struct usage usage;
	uint64_t preset;	/* what the bandwidth counters held at zero bytes */
	bool tracked;		/* it has a bandwidth counter */
	bool fresh[NR_QM_EVENTS];	/* not read since it got one */
	enum fault fault[NR_QM_EVENTS];
};

static struct counter *counters;	/* by L3 cache and physical RMID */
static uint64_t snc_config[MAX_CPUS];	/* by L3 cache */
static uint64_t total_sources[MAX_CPUS];	/* likewise */
static uint64_t ext_config[MAX_CPUS];
static uint64_t assoc[MAX_CPUS];
static uint64_t evtsel[MAX_CPUS];

static unsigned int logical_rmids(void)
{
	return params.rmids / params.snc;
}

/* In RMID sharing mode, each SNC node has its own run of its cache's counters. */
static struct counter *domain_counter(unsigned int domain, unsigned int rmid)
{
	return &counters[domain * logical_rmids() + rmid];
}

static struct counter *cache_counter(unsigned int cache, uint32_t rmid)
{
	return &counters[cache * params.rmids + rmid];
}

/* Only Intel has SNC, and there every RMID has its counters for good. */
static void start_tracking(unsigned int cpu)
{
	uint32_t rmid = assoc[cpu];
	uint32_t lost = params.counters ? pool_load(cpu_cache(cpu), rmid) : NO_RMID;
	struct counter *counter = cache_counter(cpu_cache(cpu), rmid);

	if (lost != NO_RMID) {
		cache_counter(cpu_cache(cpu), lost)->tracked = false;
		cache_counter(cpu_cache(cpu), lost)->preset = 0;
		cost_add(COST_COUNTERS_LOST);
	}
	if (counter->tracked || !params.amd)
		return;
	counter->tracked = true;
	counter->usage.total = 0;
	counter->usage.local = 0;
	counter->fresh[QM_TOTAL] = params.lazy && params.flags_restart;
	counter->fresh[QM_LOCAL] = counter->fresh[QM_TOTAL];
}

void counters_init(void)
{
	counters = g_new0(struct counter, nr_domains() * logical_rmids());
}

/* The caches must be empty. */
void counters_power_on(void)
{
	memset(counters, 0, sizeof(*counters) * nr_domains() * logical_rmids());
	pool_power_on();
	for (unsigned int cpu = 0; cpu < params.cpus; cpu++) {
		snc_config[cpu_cache(cpu)] = SNC_LEGACY_MODE;
		total_sources[cpu_cache(cpu)] = SOURCES_ALL;
		ext_config[cpu] = 0;
		assoc[cpu] = 0;
		evtsel[cpu] = 0;
		cache_counter(cpu_cache(cpu), 0)->tracked = true;
		start_tracking(cpu);
	}
}

/* In legacy mode an RMID belongs to one SNC node, and what it does in the others is lost. */
struct usage *counters_charged(unsigned int cpu, unsigned int domain)
{
	static struct usage uncounted;
	uint32_t rmid = assoc[cpu];

	if (!(snc_config[cpu_cache(cpu)] & SNC_LEGACY_MODE))
		return &domain_counter(domain, rmid)->usage;
	if (rmid / logical_rmids() != domain % params.snc)
		return &uncounted;
	return &cache_counter(cpu_cache(cpu), rmid)->usage;
}

bool counters_total_has_reads(unsigned int domain)
{
	return total_sources[domain / params.snc] == SOURCES_ALL;
}

uint64_t counters_assoc(unsigned int cpu)
{
	return assoc[cpu];
}

static bool selects_rmid(int64_t selector, unsigned int rmid)
{
	return selector == ANY ? rmid != 0 : selector == rmid;
}

void counters_preset(int64_t domain, int64_t rmid, uint64_t value)
{
	for (unsigned int i = 0; i < nr_domains() * logical_rmids(); i++) {
		if (!selects(domain, i / logical_rmids()) ||
		    !selects_rmid(rmid, i % logical_rmids()))
			continue;
		counters[i].usage.total = 0;
		counters[i].usage.local = 0;
		counters[i].preset = value;
	}
}

void counters_fault(int64_t domain, int64_t rmid, uint64_t events, enum fault fault)
{
	for (unsigned int i = 0; i < nr_domains() * logical_rmids(); i++) {
		if (!selects(domain, i / logical_rmids()) ||
		    !selects_rmid(rmid, i % logical_rmids()))
			continue;
		for (int event = QM_OCCUPANCY; event < NR_QM_EVENTS; event++) {
			if (events >> event & 1)
				counters[i].fault[event] = fault;
		}
	}
	if (fault == FAULT_RESTARTED)
		counters_preset(domain, rmid, 0);
}

static uint64_t units(uint64_t bytes)
{
	return bytes / (params.factor / params.snc);
}

static uint64_t bandwidth(struct counter *counter, uint32_t rmid, enum qm_event event)
{
	uint64_t bytes = event == QM_TOTAL ? counter->usage.total : counter->usage.local;

	if (params.lazy && !counter->tracked)
		return CTR_UNAVAILABLE;
	if (params.counters && !counter->tracked)
		return 0;
	if (counter->fresh[event]) {
		counter->fresh[event] = false;
		return CTR_UNAVAILABLE;
	}
	if (params.skew_ppm && rmid > params.skew_above)
		bytes = (__uint128_t)bytes * PER_MILLION / params.skew_ppm;
	return (counter->preset + units(bytes)) & (UINT64_MAX >> (64 - params.width));
}

static uint64_t read_counter(unsigned int cpu)
{
	uint32_t event = evtsel[cpu], rmid = evtsel[cpu] >> 32;
	struct counter *counter;

	if (event < QM_OCCUPANCY || event >= NR_QM_EVENTS || rmid >= params.rmids)
		return CTR_ERROR;

	counter = cache_counter(cpu_cache(cpu), rmid);
	if (counter->fault[event] == FAULT_RESTARTED) {
		counter->fault[event] = FAULT_NONE;
		return CTR_UNAVAILABLE;
	}
	if (counter->fault[event])
		return counter->fault[event] == FAULT_ERROR ? CTR_ERROR : CTR_UNAVAILABLE;
	if (event == QM_OCCUPANCY)
		return units(counter->usage.resident);
	if (ext_config[cpu] & ABMC_ENABLE)
		return CTR_UNAVAILABLE;
	return bandwidth(counter, rmid, event);
}

bool msr_is_modelled(uint32_t msr)
{
	return (msr >= MSR_QM_EVTSEL && msr <= MSR_PQR_ASSOC) || msr == MSR_RMID_SNC_CONFIG ||
	       (msr >= MSR_L3_QOS_EXT_CFG && msr <= MSR_LOCAL_SOURCES) || control_is_msr(msr);
}

uint64_t msr_read(unsigned int cpu, uint32_t msr)
{
	switch (msr) {
	case MSR_QM_EVTSEL:
		cost_add(COST_COUNTER_MSRS);
		return evtsel[cpu];
	case MSR_QM_CTR:
		cost_counter_read(cpu);
		return read_counter(cpu);
	case MSR_PQR_ASSOC:
		return assoc[cpu];
	case MSR_RMID_SNC_CONFIG:
		return snc_config[cpu_cache(cpu)];
	case MSR_L3_QOS_EXT_CFG:
		return ext_config[cpu];
	case MSR_TOTAL_SOURCES:
		return total_sources[cpu_cache(cpu)];
	case MSR_LOCAL_SOURCES:
		return SOURCES_LOCAL;
	default:
		return control_read(cpu, msr);
	}
}

/* Where hardware would fault, stop the machine: a plugin cannot raise an exception. */
void msr_write(unsigned int cpu, uint32_t msr, uint64_t value)
{
	uint32_t rmid = value;

	switch (msr) {
	case MSR_QM_EVTSEL:
		cost_add(COST_COUNTER_MSRS);
		evtsel[cpu] = value;
		break;
	case MSR_QM_CTR:
		g_error("CPU %u wrote IA32_QM_CTR", cpu);
	case MSR_PQR_ASSOC:
		if (rmid >= logical_rmids())
			g_error("CPU %u loaded RMID %u, which does not exist", cpu, rmid);
		if (value >> 32 >= CLOSIDS)
			g_error("CPU %u loaded a CLOSID that does not exist", cpu);
		cost_add(COST_ASSOC_WRITES);
		assoc[cpu] = value;
		start_tracking(cpu);
		break;
	case MSR_RMID_SNC_CONFIG:
		snc_config[cpu_cache(cpu)] = value;
		break;
	case MSR_L3_QOS_EXT_CFG:
		ext_config[cpu] = value;
		break;
	case MSR_TOTAL_SOURCES:
	case MSR_LOCAL_SOURCES:
		if (msr != MSR_TOTAL_SOURCES ||
		    (value != SOURCES_ALL && value != SOURCES_WRITE_BACKS))
			g_error("CPU %u chose bandwidth sources that are not modelled", cpu);
		total_sources[cpu_cache(cpu)] = value;
		for (rmid = 0; rmid < params.rmids; rmid++)
			counters_fault(cpu_cache(cpu), rmid, 1 << QM_TOTAL | 1 << QM_LOCAL,
				       FAULT_RESTARTED);
		break;
	default:
		control_write(cpu, msr, value);
	}
}

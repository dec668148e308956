// SPDX-License-Identifier: GPL-2.0
/* The CPUID leaves that describe monitoring, allocation and the L3 cache. */

#include "model.h"

#define LEAF_CACHES		0x00000004
#define LEAF_FEATURES		0x00000007
#define LEAF_MONITORING		0x0000000f
#define LEAF_ALLOCATION		0x00000010
#define LEAF_AMD_CACHES		0x8000001d
#define LEAF_AMD_QOS		0x80000020
#define LEAF_AMD_TOPOLOGY	0x80000026

#define FEATURE_MONITORING	0x1000
#define FEATURE_ALLOCATION	0x8000
#define FEATURE_BMEC		0x8
#define FEATURE_ABMC		0x20
#define RESOURCE_L3		0x2
#define RESOURCE_MBA		0x8
#define MBA_LINEAR		0x4
#define ALL_L3_EVENTS		0x7
#define ALL_BANDWIDTH_SOURCES	0x7f

#define SUBLEAF_L3_CACHE	3
#define SUBLEAF_MBA		3
#define SUBLEAF_SOURCES		3
#define SUBLEAF_ABMC_COUNTERS	5

#define UNIFIED_L3		(3 | 3 << 5 | 1 << 8)
#define SHARERS_SHIFT		14
#define WAYS_SHIFT		22
#define LEVEL_TYPE_SHIFT	8

#define BASE_WIDTH		24
#define AMD_DEFAULT_WIDTH	44
#define LINE_BYTES		64
#define ABMC_COUNTERS		32

/* The kernel derives its recycle threshold from this size. */
static struct cpuid_regs l3_cache(void)
{
	return (struct cpuid_regs){
		.eax = UNIFIED_L3 | (params.cpus_per_cache - 1) << SHARERS_SHIFT,
		.ebx = (WAYS - 1) << WAYS_SHIFT | (LINE_BYTES - 1),
		.ecx = params.cache_bytes / WAYS / LINE_BYTES - 1,
	};
}

static struct cpuid_regs monitoring(uint32_t subleaf)
{
	/* AMD's 44-bit parts leave the width out. */
	bool implied = params.amd && params.width == AMD_DEFAULT_WIDTH;

	switch (subleaf) {
	case 0:
		return (struct cpuid_regs){ .ebx = params.rmids - 1, .edx = RESOURCE_L3 };
	case 1:
		return (struct cpuid_regs){
			.eax = implied ? 0 : params.width - BASE_WIDTH,
			.ebx = params.factor,
			.ecx = params.rmids - 1,
			.edx = ALL_L3_EVENTS,
		};
	}
	return (struct cpuid_regs){};
}

static struct cpuid_regs allocation(uint32_t subleaf)
{
	switch (subleaf) {
	case 0:
		return (struct cpuid_regs){ .ebx = RESOURCE_L3 | (params.amd ? 0 : RESOURCE_MBA) };
	case 1:
		return (struct cpuid_regs){ .eax = WAYS - 1, .edx = CLOSIDS - 1 };
	case SUBLEAF_MBA:
		if (params.amd)
			break;
		return (struct cpuid_regs){
			.eax = MAX_DELAY - 1,
			.ecx = MBA_LINEAR,
			.edx = CLOSIDS - 1,
		};
	}
	return (struct cpuid_regs){};
}

/* Enough for resctrl to offer BMEC and mbm_event mode. No counter can be assigned. */
static struct cpuid_regs amd_qos(uint32_t subleaf)
{
	switch (subleaf) {
	case 0:
		return (struct cpuid_regs){
			.ebx = params.abmc * FEATURE_ABMC | params.bmec * FEATURE_BMEC,
		};
	case SUBLEAF_SOURCES:
		return (struct cpuid_regs){ .ecx = ALL_BANDWIDTH_SOURCES };
	case SUBLEAF_ABMC_COUNTERS:
		return (struct cpuid_regs){ .ebx = ABMC_COUNTERS - 1 };
	}
	return (struct cpuid_regs){};
}

/* From Zen 4 on: the core, the complex that shares an L3 cache, the die and the socket. */
static struct cpuid_regs amd_topology(unsigned int cpu, uint32_t level)
{
	uint32_t cpus[] = { 1, params.cpus_per_cache, params.cpus_per_die, params.cpus_per_socket };

	if (level >= G_N_ELEMENTS(cpus))
		return (struct cpuid_regs){ .ecx = level, .edx = cpu };
	return (struct cpuid_regs){
		.eax = id_bits(cpus[level]),
		.ebx = cpus[level],
		.ecx = (level + 1) << LEVEL_TYPE_SHIFT | level,
		.edx = cpu,
	};
}

/* Returns false for what QEMU should answer itself. */
bool cpuid_answer(unsigned int cpu, uint32_t leaf, uint32_t subleaf, struct cpuid_regs *regs)
{
	switch (leaf) {
	case LEAF_CACHES:
	case LEAF_AMD_CACHES:
		*regs = l3_cache();
		return subleaf == SUBLEAF_L3_CACHE && params.amd == (leaf == LEAF_AMD_CACHES);
	case LEAF_FEATURES:
		*regs = (struct cpuid_regs){ .ebx = FEATURE_MONITORING | FEATURE_ALLOCATION };
		return subleaf == 0;
	case LEAF_MONITORING:
		*regs = monitoring(subleaf);
		return true;
	case LEAF_ALLOCATION:
		*regs = allocation(subleaf);
		return true;
	case LEAF_AMD_QOS:
		*regs = amd_qos(subleaf);
		return params.abmc || params.bmec;
	case LEAF_AMD_TOPOLOGY:
		*regs = amd_topology(cpu, subleaf);
		return params.amd;
	}
	return false;
}

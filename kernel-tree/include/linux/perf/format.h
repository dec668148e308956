/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Describe a field of perf_event_attr once, and derive from that both its
 * file in the PMU's sysfs "format" directory and the code that reads it:
 *
 *	#define ATTR_CFG_FLD_event_CFG	config
 *	#define ATTR_CFG_FLD_event_LO	0
 *	#define ATTR_CFG_FLD_event_HI	7
 *
 *	GEN_PMU_FORMAT_ATTR(event);
 *
 * defines format_attr_event, which shows "config:0-7", and
 * ATTR_CFG_GET_FLD(attr, event) gives those bits of a perf_event_attr.
 * The bit numbers end up in the file as written, so use plain decimals.
 */
#ifndef _LINUX_PERF_FORMAT_H
#define _LINUX_PERF_FORMAT_H

#include <linux/bits.h>
#include <linux/device.h>
#include <linux/perf_event.h>

/* Why does everything I do descend into this? */
#define __GEN_PMU_FORMAT_ATTR(name, cfg, lo, hi)			\
	PMU_FORMAT_ATTR(name,						\
	(lo) == (hi) ? #cfg ":" #lo "\n" : #cfg ":" #lo "-" #hi)

#define _GEN_PMU_FORMAT_ATTR(name, cfg, lo, hi)				\
	__GEN_PMU_FORMAT_ATTR(name, cfg, lo, hi)

#define GEN_PMU_FORMAT_ATTR(name)					\
	_GEN_PMU_FORMAT_ATTR(name,					\
			     ATTR_CFG_FLD_##name##_CFG,			\
			     ATTR_CFG_FLD_##name##_LO,			\
			     ATTR_CFG_FLD_##name##_HI)

#define ATTR_CFG_GET_FLD(attr, name)					\
	((((attr)->ATTR_CFG_FLD_##name##_CFG) >> ATTR_CFG_FLD_##name##_LO) & \
	 GENMASK_ULL(ATTR_CFG_FLD_##name##_HI - ATTR_CFG_FLD_##name##_LO, 0))

#endif /* _LINUX_PERF_FORMAT_H */

/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _LINUX_PERF_COUNTER_H
#define _LINUX_PERF_COUNTER_H

#include <linux/types.h>

/**
 * perf_counter_delta() - How far a wrapping up-counter has advanced
 * @prev:  The earlier reading.
 * @now:   The later reading.
 * @width: The width of the counter in bits, from 1 to 64.
 *
 * Bits above @width are ignored in both readings. The caller has to read the
 * counter often enough that it advances by less than 2^@width in between.
 *
 * Return: @now - @prev, modulo 2^@width.
 */
static inline u64 perf_counter_delta(u64 prev, u64 now, unsigned int width)
{
	unsigned int shift = 64 - width;

	return ((now - prev) << shift) >> shift;
}

#endif /* _LINUX_PERF_COUNTER_H */

// SPDX-License-Identifier: GPL-2.0
/*
 * Compare the bits that a box type's format files name with those that the
 * driver keeps. Included by uncore.c.
 */
#include "uncore_fixture.h"

static void format_add_bits(struct kunit *test, struct attribute *attr,
			    u64 bits[UNCORE_CONFIG_WORDS])
{
	static const char * const words[] = { "config", "config1", "config2" };
	char *text = kunit_kzalloc(test, PAGE_SIZE, GFP_KERNEL);
	DECLARE_BITMAP(map, BITS_PER_TYPE(u64));
	u64 field;
	int word;

	KUNIT_ASSERT_NOT_NULL(test, text);
	to_device_attribute(attr)->show(NULL, to_device_attribute(attr), text);

	word = match_string(words, ARRAY_SIZE(words), strsep(&text, ":"));
	KUNIT_ASSERT_GE(test, word, 0);
	KUNIT_ASSERT_EQ(test, bitmap_parselist(text, map, BITS_PER_TYPE(u64)), 0);
	bitmap_to_arr64(&field, map, BITS_PER_TYPE(u64));
	bits[word] |= field;
}

static void format_named_bits(struct uncore_fixture *f, u64 bits[UNCORE_CONFIG_WORDS])
{
	const struct attribute_group *group = f->type.format_group;
	struct device *dev = kunit_kzalloc(f->test, sizeof(*dev), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(f->test, dev);
	dev_set_drvdata(dev, &f->pmu.pmu);

	for (int i = 0; group->attrs[i]; i++) {
		if (!group->is_visible || group->is_visible(&dev->kobj, group->attrs[i], i))
			format_add_bits(f->test, group->attrs[i], bits);
	}
}

static void format_try(struct uncore_fixture *f, struct perf_event *event, u64 code, u64 filter,
		       u64 bits[UNCORE_CONFIG_WORDS])
{
	struct hw_perf_event *hwc = &event->hw;

	hwc->config = (~(u64)U16_MAX | code) & bits[0];
	hwc->extra_reg.config = 0;
	hwc->branch_reg.config = 0;
	event->attr.config1 = filter;
	event->attr.config2 = filter;

	if (f->ops.hw_config && !f->ops.hw_config(f->box, event)) {
		bits[1] |= hwc->extra_reg.config;
		bits[2] |= hwc->branch_reg.config;
	}
}

static void format_kept_bits(struct uncore_fixture *f, u64 bits[UNCORE_CONFIG_WORDS])
{
	struct perf_event *event = kunit_kzalloc(f->test, sizeof(*event), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(f->test, event);
	bits[0] = f->type.event_mask | (u64)f->type.event_mask_ext << 32;

	/* Which filter fields are kept depends on the event code and the unit mask. */
	for (u64 code = 0; code <= U16_MAX; code++)
		format_try(f, event, code, U64_MAX, bits);
}

/* Of the bits of config in @bits, those that do not make an event fail to open. */
static u64 format_accepted_bits(struct uncore_fixture *f, u64 bits)
{
	for (int bit = 0; bit < BITS_PER_TYPE(u64); bit++) {
		if ((bits & BIT_ULL(bit)) && uncore_fixture_open_error(f, NULL, BIT_ULL(bit), 0))
			bits &= ~BIT_ULL(bit);
	}
	return bits;
}

void uncore_fixture_check_formats(struct kunit *test, const struct uncore_format_param *param)
{
	struct uncore_fixture *f = uncore_fixture_new(test, UNCORE_FIXTURE_MSR, param->type, 0);
	u64 named[UNCORE_CONFIG_WORDS] = {}, kept[UNCORE_CONFIG_WORDS] = {};

	/* A type from a discovery table starts with the generic mask. */
	if (!f->type.event_mask)
		f->type.event_mask = GENERIC_PMON_RAW_EVENT_MASK;
	/* It has no counter width either, and would refuse every event. */
	if (!f->type.perf_ctr_bits && !f->type.num_counters)
		f->type.perf_ctr_bits = 48;

	format_named_bits(f, named);
	format_kept_bits(f, kept);

	for (int i = 0; i < UNCORE_CONFIG_WORDS; i++) {
		u64 dropped = named[i] & ~kept[i];

		if (i == 0)
			dropped = format_accepted_bits(f, dropped);
		KUNIT_EXPECT_EQ_MSG(test, dropped, 0, "word %d", i);
		KUNIT_EXPECT_EQ_MSG(test, kept[i] & ~named[i], param->unnamed[i], "word %d", i);
	}
}

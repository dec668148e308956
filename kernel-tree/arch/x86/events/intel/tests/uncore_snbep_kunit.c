// SPDX-License-Identifier: GPL-2.0
/*
 * KUnit tests for the server box types. Addresses and values are spelled out,
 * so that they do not follow a mistake in the driver's own constants.
 * Included by uncore_snbep.c.
 */
#include "uncore_fixture.h"

#define PCU_EV_BAND(n)	(0xb + (n))

static const struct pcu_param {
	const char *name;
	const struct intel_uncore_type *type;
	unsigned int filter;
} pcu_params[] = {
	{ "Sandy Bridge-EP", &snbep_uncore_pcu, 0xc34 },
	{ "Ivy Bridge-EP", &ivbep_uncore_pcu, 0xc34 },
	{ "Haswell-EP", &hswep_uncore_pcu, 0x715 },
	{ "Skylake-SP", &skx_uncore_pcu, 0x715 },
	{ "Snow Ridge", &snr_uncore_pcu, 0x1efc },
};

KUNIT_ARRAY_PARAM_DESC(pcu, pcu_params, name);

static void snbep_test_pcu_bands(struct kunit *test)
{
	static const u64 filter_after[] = { 0x0a, 0x140a, 0x1e140a, 0xa81e140a };
	const struct pcu_param *param = test->param_value;
	struct uncore_fixture *f = uncore_fixture_new(test, UNCORE_FIXTURE_MSR, param->type, 0);

	/* Each event takes its own band out of config1, and no other. */
	for (int band = 0; band < ARRAY_SIZE(filter_after); band++) {
		struct perf_event *event = uncore_fixture_start(f, PCU_EV_BAND(band),
								0xffffffffa81e140a);

		KUNIT_EXPECT_EQ(test, event->hw.extra_reg.reg, param->filter);
		KUNIT_EXPECT_EQ(test, uncore_shared_reg_config(f->box, 0), filter_after[band]);
	}
}

static void snbep_test_pcu_moves_to_free_band(struct kunit *test)
{
	const struct pcu_param *param = test->param_value;
	struct uncore_fixture *f = uncore_fixture_new(test, UNCORE_FIXTURE_MSR, param->type, 0);
	struct perf_event *first = uncore_fixture_start(f, PCU_EV_BAND(1), 0x1400);
	struct perf_event *second = uncore_fixture_start(f, PCU_EV_BAND(1), 0x1e00);

	KUNIT_EXPECT_EQ(test, first->hw.config, PCU_EV_BAND(1));
	KUNIT_EXPECT_EQ(test, second->hw.config, PCU_EV_BAND(2));
	KUNIT_EXPECT_EQ(test, uncore_shared_reg_config(f->box, 0), 0x1e1400);
}

static void expect_format(struct kunit *test, struct device_attribute *attr, const char *text)
{
	char *page = kunit_kzalloc(test, PAGE_SIZE, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, page);
	attr->show(NULL, attr, page);
	KUNIT_EXPECT_STREQ(test, page, text);
}

static void snbep_test_occ_edge_format(struct kunit *test)
{
	struct uncore_fixture *f = uncore_fixture_new(test, UNCORE_FIXTURE_MSR,
						      &hswep_uncore_pcu, 0);

	expect_format(test, &format_attr_occ_edge, "config:31\n");
	KUNIT_EXPECT_EQ(test, uncore_fixture_open(f, BIT_ULL(31), 0)->hw.config, BIT_ULL(31));
}

static void snbep_test_ubox_filter(struct kunit *test)
{
	struct uncore_fixture *f = uncore_fixture_new(test, UNCORE_FIXTURE_MSR,
						      &hswep_uncore_ubox, 0);
	struct perf_event *event = uncore_fixture_start(f, 0x42, 0xffc3);

	expect_format(test, &format_attr_filter_cid, "config1:1-5\n");
	KUNIT_EXPECT_EQ(test, event->hw.extra_reg.reg, 0x707);
	KUNIT_EXPECT_EQ(test, uncore_shared_reg_config(f->box, 0), 0x03);
	KUNIT_EXPECT_EQ(test, uncore_fixture_add(uncore_fixture_open(f, 0x42, 0x02)), -EINVAL);
}

/* The filter of the third C-box, for an event that looks at the cache state. */
static const struct cbox_param {
	const char *name;
	const struct intel_uncore_type *type;
	u64 config;
	unsigned int filter;
	u64 state_field;
} cbox_params[] = {
	{ "Sandy Bridge-EP", &snbep_uncore_cbox, 0x0334, 0xd54, GENMASK_ULL(22, 18) },
	{ "Ivy Bridge-EP", &ivbep_uncore_cbox, 0x0334, 0xd54, GENMASK_ULL(22, 17) },
	{ "Knights Landing", &knl_uncore_cha, 0x3d, 0xe1d, GENMASK_ULL(20, 18) },
	{ "Haswell-EP", &hswep_uncore_cbox, 0x0334, 0xe25, GENMASK_ULL(23, 17) },
	{ "Skylake-SP", &skx_uncore_chabox, 0x0334, 0xe25, GENMASK_ULL(26, 17) },
};

KUNIT_ARRAY_PARAM_DESC(cbox, cbox_params, name);

static void snbep_test_cbox_filter(struct kunit *test)
{
	const struct cbox_param *param = test->param_value;
	struct uncore_fixture *f = uncore_fixture_new(test, UNCORE_FIXTURE_MSR, param->type, 2);
	struct perf_event *event = uncore_fixture_start(f, param->config, U64_MAX);
	struct perf_event *rival = uncore_fixture_open(f, param->config, BIT(18));

	KUNIT_EXPECT_EQ(test, event->hw.extra_reg.reg, param->filter);
	KUNIT_EXPECT_EQ(test, uncore_shared_reg_config(f->box, 0), param->state_field);

	/* The clock looks at no field, so its config1 is nobody's business. */
	KUNIT_EXPECT_EQ(test, uncore_fixture_start(f, 0, U64_MAX)->hw.extra_reg.idx,
			EXTRA_REG_NONE);

	KUNIT_EXPECT_EQ(test, uncore_fixture_add(rival), -EINVAL);
	uncore_fixture_del(event);
	KUNIT_EXPECT_EQ(test, uncore_fixture_add(rival), 0);
	KUNIT_EXPECT_EQ(test, uncore_shared_reg_config(f->box, 0), BIT(18));
}

/* On Skylake-SP, an event that asks for a thread takes the other fields too. */
static void snbep_test_skx_thread_takes_all_fields(struct kunit *test)
{
	struct uncore_fixture *f = uncore_fixture_new(test, UNCORE_FIXTURE_MSR,
						      &skx_uncore_chabox, 0);

	uncore_fixture_start(f, BIT(19), U64_MAX);
	KUNIT_EXPECT_EQ(test, uncore_shared_reg_config(f->box, 0), 0xdffffe3b07fe1fff);
}

static void snbep_test_cbox_fields_are_independent(struct kunit *test)
{
	struct uncore_fixture *f = uncore_fixture_new(test, UNCORE_FIXTURE_MSR,
						      &snbep_uncore_cbox, 0);
	u64 state = 0x1fULL << 18, opcode = 0x182ULL << 23;

	uncore_fixture_start(f, 0x0334, state);
	uncore_fixture_start(f, 0x0135, opcode);
	KUNIT_EXPECT_EQ(test, uncore_shared_reg_config(f->box, 0), state | opcode);
}

/* The registers of the second counter of a box, which is 48 bits wide. */
static const struct counter_param {
	const char *name;
	enum uncore_fixture_bus bus;
	const struct intel_uncore_type *type;
	unsigned int control;
	unsigned int counter;
} counter_params[] = {
	{ "Haswell-EP IMC", UNCORE_FIXTURE_PCI, &hswep_uncore_imc, 0xdc, 0xa8 },
	{ "Ivy Bridge-EP IRP", UNCORE_FIXTURE_PCI, &ivbep_uncore_irp, 0xdc, 0xb0 },
	{ "Haswell-EP IRP", UNCORE_FIXTURE_PCI, &hswep_uncore_irp, 0xdc, 0xa8 },
	{ "Skylake-SP UPI", UNCORE_FIXTURE_PCI, &skx_uncore_upi, 0x358, 0x320 },
	{ "Snow Ridge IMC", UNCORE_FIXTURE_MMIO, &snr_uncore_imc, 0x44, 0x10 },
};

KUNIT_ARRAY_PARAM_DESC(counter, counter_params, name);

static void snbep_test_counts(struct kunit *test)
{
	const struct counter_param *param = test->param_value;
	struct uncore_fixture *f = uncore_fixture_new(test, param->bus, param->type, 0);
	struct perf_event *event;

	uncore_fixture_start(f, 0x01, 0);

	uncore_fixture_set(f, param->counter, 0xfffffffffff0);
	event = uncore_fixture_start(f, 0x0304, 0);
	KUNIT_EXPECT_EQ(test, lower_32_bits(uncore_fixture_get(f, param->control)), 0x400304);

	uncore_fixture_set(f, param->counter, 0x500000010);
	uncore_fixture_del(event);
	KUNIT_EXPECT_EQ(test, lower_32_bits(uncore_fixture_get(f, param->control)), 0x0304);
	KUNIT_EXPECT_EQ(test, uncore_fixture_read(event), 0x500000020);
}

static void snbep_test_freerunning_only(struct kunit *test)
{
	struct uncore_fixture *f = uncore_fixture_new(test, UNCORE_FIXTURE_MSR,
						      &skx_uncore_iio_free_running, 1);

	/* bw_in_port2 */
	KUNIT_EXPECT_EQ(test, uncore_fixture_open(f, 0x22ff, 0)->hw.event_base, 0xb12);
	KUNIT_EXPECT_EQ(test, uncore_fixture_open_error(f, NULL, 0x01, 0), -EINVAL);
}

/* One type for each combination of formats, masks and ops. */
static const struct uncore_format_param format_params[] = {
	UNCORE_FORMAT_PARAM(snbep_uncore_ubox),
	UNCORE_FORMAT_PARAM(snbep_uncore_cbox),
	UNCORE_FORMAT_PARAM(snbep_uncore_pcu),
	UNCORE_FORMAT_PARAM(snbep_uncore_ha),
	UNCORE_FORMAT_PARAM(snbep_uncore_qpi),
	UNCORE_FORMAT_PARAM(ivbep_uncore_ubox),
	UNCORE_FORMAT_PARAM(ivbep_uncore_cbox),
	UNCORE_FORMAT_PARAM(ivbep_uncore_pcu),
	UNCORE_FORMAT_PARAM(ivbep_uncore_ha),
	UNCORE_FORMAT_PARAM(ivbep_uncore_irp),
	UNCORE_FORMAT_PARAM(ivbep_uncore_qpi),
	UNCORE_FORMAT_PARAM(knl_uncore_ubox),
	/* The remote node bit is always on. */
	UNCORE_FORMAT_PARAM(knl_uncore_cha, .unnamed = { 0, BIT_ULL(32) | BIT_ULL(61) }),
	UNCORE_FORMAT_PARAM(knl_uncore_pcu),
	UNCORE_FORMAT_PARAM(knl_uncore_imc_uclk),
	UNCORE_FORMAT_PARAM(knl_uncore_irp),
	UNCORE_FORMAT_PARAM(hswep_uncore_ubox),
	/* There is no inv, and filter_link lacks its top bit. */
	UNCORE_FORMAT_PARAM(hswep_uncore_cbox, .unnamed = { BIT_ULL(23), BIT_ULL(9) }),
	UNCORE_FORMAT_PARAM(hswep_uncore_sbox),
	UNCORE_FORMAT_PARAM(bdx_uncore_ubox),
	/* There is no filter_link. */
	UNCORE_FORMAT_PARAM(skx_uncore_chabox, .unnamed = { 0, GENMASK_ULL(12, 9) }),
	UNCORE_FORMAT_PARAM(skx_uncore_iio),
	UNCORE_FORMAT_PARAM(skx_uncore_irp),
	UNCORE_FORMAT_PARAM(skx_uncore_pcu),
	UNCORE_FORMAT_PARAM(skx_uncore_imc),
	UNCORE_FORMAT_PARAM(skx_uncore_upi),
	UNCORE_FORMAT_PARAM(skx_uncore_m2m),
	UNCORE_FORMAT_PARAM(snr_uncore_ubox),
	UNCORE_FORMAT_PARAM(snr_uncore_chabox),
	UNCORE_FORMAT_PARAM(snr_uncore_iio),
	/* It has the formats of Skylake-SP, whose threshold is narrower. */
	UNCORE_FORMAT_PARAM(snr_uncore_pcu, .unnamed = { BIT_ULL(29) }),
	UNCORE_FORMAT_PARAM(snr_uncore_m2m),
	UNCORE_FORMAT_PARAM(snr_uncore_pcie3),
	UNCORE_FORMAT_PARAM(snr_uncore_imc),
	UNCORE_FORMAT_PARAM(icx_uncore_chabox),
	UNCORE_FORMAT_PARAM(icx_uncore_upi),
	UNCORE_FORMAT_PARAM(icx_uncore_imc),
	UNCORE_FORMAT_PARAM(spr_uncore_chabox),
	UNCORE_FORMAT_PARAM(spr_uncore_iio),
	UNCORE_FORMAT_PARAM(spr_uncore_irp),
	UNCORE_FORMAT_PARAM(spr_uncore_imc),
	UNCORE_FORMAT_PARAM(spr_uncore_m2m),
	UNCORE_FORMAT_PARAM(spr_uncore_cxlcm),
	UNCORE_FORMAT_PARAM(spr_uncore_upi),
	/* There is no inv or thresh. */
	UNCORE_FORMAT_PARAM(dmr_uncore_imc, .unnamed = { GENMASK_ULL(31, 23) }),
	UNCORE_FORMAT_PARAM(dmr_uncore_sca),
	UNCORE_FORMAT_PARAM(dmr_uncore_cxlcm),
	UNCORE_FORMAT_PARAM(dmr_uncore_pcie4),
};

KUNIT_ARRAY_PARAM_DESC(format, format_params, name);

static void snbep_test_formats(struct kunit *test)
{
	uncore_fixture_check_formats(test, test->param_value);
}

static struct kunit_case snbep_test_cases[] = {
	KUNIT_CASE_PARAM(snbep_test_formats, format_gen_params),
	KUNIT_CASE_PARAM(snbep_test_pcu_bands, pcu_gen_params),
	KUNIT_CASE_PARAM(snbep_test_pcu_moves_to_free_band, pcu_gen_params),
	KUNIT_CASE(snbep_test_occ_edge_format),
	KUNIT_CASE(snbep_test_ubox_filter),
	KUNIT_CASE_PARAM(snbep_test_cbox_filter, cbox_gen_params),
	KUNIT_CASE(snbep_test_skx_thread_takes_all_fields),
	KUNIT_CASE(snbep_test_cbox_fields_are_independent),
	KUNIT_CASE_PARAM(snbep_test_counts, counter_gen_params),
	KUNIT_CASE(snbep_test_freerunning_only),
	{}
};

static struct kunit_suite snbep_test_suite = {
	.name = "intel_uncore_snbep",
	.test_cases = snbep_test_cases,
};

kunit_test_suite(snbep_test_suite);

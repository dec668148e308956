// SPDX-License-Identifier: GPL-2.0
/*
 * The PMU's directory in sysfs
 */

#include <linux/kstrtox.h>
#include <linux/resctrl.h>
#include <linux/string.h>
#include <linux/sysfs.h>

#include "perf.h"

GEN_PMU_FORMAT_ATTR(event);
GEN_PMU_FORMAT_ATTR(process);
GEN_PMU_FORMAT_ATTR(domain_mask);

static struct attribute *cqm_format_attrs[] = {
	&format_attr_event.attr,
	&format_attr_process.attr,
	&format_attr_domain_mask.attr,
	NULL
};

static const struct attribute_group cqm_format_group = {
	.name	= "format",
	.attrs	= cqm_format_attrs,
};

/* Unlike perf_event_sysfs_show(), this adds no newline. */
static ssize_t cqm_event_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return strscpy(buf, container_of(attr, struct perf_pmu_events_attr, attr)->event_str,
		       PAGE_SIZE);
}

#define CQM_EVENT_ATTR(_name, _id, _text)				\
	(&((struct perf_pmu_events_attr) {				\
		.attr.attr	= { .name = _name, .mode = 0444 },	\
		.attr.show	= cqm_event_show,			\
		.id		= _id,					\
		.event_str	= _text,				\
	}).attr.attr)

static struct attribute *cqm_event_attrs[] = {
	CQM_EVENT_ATTR("llc_occupancy", 0x01, "event=0x01\n"),
	CQM_EVENT_ATTR("llc_occupancy.unit", 0x01, "Bytes\n"),
	/* libvirt rejects a newline here. */
	CQM_EVENT_ATTR("llc_occupancy.scale", 0x01, "1"),
	CQM_EVENT_ATTR("llc_occupancy.snapshot", 0x01, "1\n"),
	CQM_EVENT_ATTR("total_bytes", 0x02, "event=0x02\n"),
	CQM_EVENT_ATTR("total_bytes.unit", 0x02, "MB\n"),
	CQM_EVENT_ATTR("total_bytes.scale", 0x02, "1e-6\n"),
	CQM_EVENT_ATTR("local_bytes", 0x03, "event=0x03\n"),
	CQM_EVENT_ATTR("local_bytes.unit", 0x03, "MB\n"),
	CQM_EVENT_ATTR("local_bytes.scale", 0x03, "1e-6\n"),

	CQM_EVENT_ATTR("llc_occupancy_min", 0x11, "event=0x11\n"),
	CQM_EVENT_ATTR("llc_occupancy_min.unit", 0x11, "Bytes\n"),
	CQM_EVENT_ATTR("llc_occupancy_min.scale", 0x11, "1"),
	CQM_EVENT_ATTR("llc_occupancy_min.snapshot", 0x11, "1\n"),
	CQM_EVENT_ATTR("total_bytes_min", 0x12, "event=0x12\n"),
	CQM_EVENT_ATTR("total_bytes_min.unit", 0x12, "MB\n"),
	CQM_EVENT_ATTR("total_bytes_min.scale", 0x12, "1e-6\n"),
	CQM_EVENT_ATTR("local_bytes_min", 0x13, "event=0x13\n"),
	CQM_EVENT_ATTR("local_bytes_min.unit", 0x13, "MB\n"),
	CQM_EVENT_ATTR("local_bytes_min.scale", 0x13, "1e-6\n"),

	CQM_EVENT_ATTR("llc_occupancy_max", 0x21, "event=0x21\n"),
	CQM_EVENT_ATTR("llc_occupancy_max.unit", 0x21, "Bytes\n"),
	CQM_EVENT_ATTR("llc_occupancy_max.scale", 0x21, "1"),
	CQM_EVENT_ATTR("llc_occupancy_max.snapshot", 0x21, "1\n"),
	CQM_EVENT_ATTR("total_bytes_max", 0x22, "event=0x22\n"),
	CQM_EVENT_ATTR("total_bytes_max.unit", 0x22, "MB\n"),
	CQM_EVENT_ATTR("total_bytes_max.scale", 0x22, "1e-6\n"),
	CQM_EVENT_ATTR("local_bytes_max", 0x23, "event=0x23\n"),
	CQM_EVENT_ATTR("local_bytes_max.unit", 0x23, "MB\n"),
	CQM_EVENT_ATTR("local_bytes_max.scale", 0x23, "1e-6\n"),
	NULL
};

static umode_t cqm_event_is_visible(struct kobject *kobj, struct attribute *attr, int n)
{
	u64 id = container_of(attr, struct perf_pmu_events_attr, attr.attr)->id;

	return resctrl_is_mon_event_enabled(id & CQM_ID_MASK) ? attr->mode : 0;
}

static const struct attribute_group cqm_events_group = {
	.name		= "events",
	.attrs		= cqm_event_attrs,
	.is_visible	= cqm_event_is_visible,
};

static ssize_t cqm_store(const char *buf, size_t count, int (*set)(unsigned int))
{
	unsigned int value;
	int ret;

	ret = kstrtouint(buf, 0, &value) ?: set(value);
	return ret ?: count;
}

static ssize_t rotation_period_ms_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", cqm_driver_period_ms());
}

static ssize_t rotation_period_ms_store(struct device *dev, struct device_attribute *attr,
					const char *buf, size_t count)
{
	return cqm_store(buf, count, cqm_driver_set_period_ms);
}
static DEVICE_ATTR_RW(rotation_period_ms);

static ssize_t max_rmids_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", cqm_driver_max_rmids());
}

static ssize_t max_rmids_store(struct device *dev, struct device_attribute *attr,
			       const char *buf, size_t count)
{
	return cqm_store(buf, count, cqm_driver_set_max_rmids);
}
static DEVICE_ATTR_RW(max_rmids);

static struct attribute *cqm_tunable_attrs[] = {
	&dev_attr_rotation_period_ms.attr,
	&dev_attr_max_rmids.attr,
	NULL
};

static const struct attribute_group cqm_tunables_group = {
	.attrs	= cqm_tunable_attrs,
};

const struct attribute_group *cqm_attr_groups[] = {
	&cqm_format_group,
	&cqm_events_group,
	&cqm_tunables_group,
	NULL
};

/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Uncore boxes in PCI configuration space: the driver data of their devices,
 * the map from buses to dies, and the offsets of their registers.
 */
#ifndef _INTEL_UNCORE_PCI_H
#define _INTEL_UNCORE_PCI_H

#include <linux/pci.h>

#include "uncore.h"

#define UNCORE_PCI_DEV_FULL_DATA(dev, func, type, idx)	\
		(((dev) << 24) | ((func) << 16) | ((type) << 8) | (idx))
#define UNCORE_PCI_DEV_DATA(type, idx)	(((type) << 8) | (idx))
#define UNCORE_PCI_DEV_DEV(data)	(((data) >> 24) & 0xff)
#define UNCORE_PCI_DEV_FUNC(data)	(((data) >> 16) & 0xff)
#define UNCORE_PCI_DEV_TYPE(data)	(((data) >> 8) & 0xff)
#define UNCORE_PCI_DEV_IDX(data)	((data) & 0xff)
#define UNCORE_EXTRA_PCI_DEV		0xff
#define UNCORE_EXTRA_PCI_DEV_MAX	4

struct pci_extra_dev {
	struct pci_dev *dev[UNCORE_EXTRA_PCI_DEV_MAX];
};

struct pci2phy_map {
	struct list_head list;
	int segment;
	int pbus_to_dieid[256];
};

struct pci2phy_map *__find_pci2phy_map(int segment);
int uncore_pcibus_to_dieid(struct pci_bus *bus);
int uncore_die_to_segment(int die);
int uncore_device_to_die(struct pci_dev *dev);

extern struct pci_driver *uncore_pci_driver;
extern struct pci_driver *uncore_pci_sub_driver;
extern raw_spinlock_t pci2phy_map_lock;
extern struct list_head pci2phy_map_head;
extern struct pci_extra_dev *uncore_extra_pci_dev;

#ifdef CONFIG_PERF_EVENTS_INTEL_UNCORE_THROTTLE
void uncore_throttle_add(struct pci_dev *pdev, int die);
void uncore_throttle_remove(struct pci_dev *pdev);
#else
static inline void uncore_throttle_add(struct pci_dev *pdev, int die) { }
static inline void uncore_throttle_remove(struct pci_dev *pdev) { }
#endif

/* The low half is read first. The read is not atomic. */
static inline u64 uncore_pci_read64(struct intel_uncore_box *box, int where)
{
	u32 lo = 0, hi = 0;

	pci_read_config_dword(box->pci_dev, where, &lo);
	pci_read_config_dword(box->pci_dev, where + 4, &hi);

	return (u64)hi << 32 | lo;
}

static inline unsigned int uncore_pci_box_ctl(struct intel_uncore_box *box)
{
	return box->pmu->type->box_ctl;
}

static inline unsigned int uncore_pci_fixed_ctl(struct intel_uncore_box *box)
{
	return box->pmu->type->fixed_ctl;
}

static inline unsigned int uncore_pci_fixed_ctr(struct intel_uncore_box *box)
{
	return box->pmu->type->fixed_ctr;
}

static inline
unsigned int uncore_pci_event_ctl(struct intel_uncore_box *box, int idx)
{
	if (test_bit(UNCORE_BOX_FLAG_CTL_OFFS8, &box->flags))
		return idx * 8 + box->pmu->type->event_ctl;

	return idx * 4 + box->pmu->type->event_ctl;
}

static inline
unsigned int uncore_pci_perf_ctr(struct intel_uncore_box *box, int idx)
{
	return idx * 8 + box->pmu->type->perf_ctr;
}

#endif /* _INTEL_UNCORE_PCI_H */

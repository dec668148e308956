// SPDX-License-Identifier: GPL-2.0-only
/*
 * The Haswell-EP memory controller throttle as a thermal cooling device.
 *
 * Each channel limits the transactions of each of its DIMMs. The registers are
 * in the PCI functions that hold the channel's counters, which is why this is
 * part of the uncore driver. They belong to firmware: a limit is only ever
 * tightened, and is handed back in state 0, on unbind and before a reboot.
 */
#include <linux/bitfield.h>
#include <linux/cleanup.h>
#include <linux/list.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/reboot.h>
#include <linux/suspend.h>
#include <linux/thermal.h>

#include "uncore_pci.h"

#define IMC_DIMMS_PER_CHANNEL	3
#define IMC_THRT_PWR_DIMM(n)	(0x190 + 2 * (n))
#define IMC_THRT_PWR_EN		BIT(15)
#define IMC_THRT_PWR_LIMIT	GENMASK(11, 0)

/* Each state halves the limit. The floor keeps the machine from starving. */
#define IMC_THROTTLE_MAX_STATE	5
#define IMC_THROTTLE_FLOOR	0x7f

static bool imc_throttle;
module_param(imc_throttle, bool, 0444);
MODULE_PARM_DESC(imc_throttle, "Offer the Haswell-EP memory throttle as a cooling device");

static const struct pci_device_id imc_channel_ids[] = {
	{ PCI_VDEVICE(INTEL, 0x2fb0) },
	{ PCI_VDEVICE(INTEL, 0x2fb1) },
	{ PCI_VDEVICE(INTEL, 0x2fb4) },
	{ PCI_VDEVICE(INTEL, 0x2fb5) },
	{ PCI_VDEVICE(INTEL, 0x2fd0) },
	{ PCI_VDEVICE(INTEL, 0x2fd1) },
	{ }
};

struct imc_dimm {
	u16 firmware;	/* what to restore */
	u16 expected;	/* what the register holds unless firmware has changed it */
};

struct imc_channel {
	struct list_head node;
	struct pci_dev *pdev;
	struct imc_dimm dimms[IMC_DIMMS_PER_CHANNEL];
};

struct imc_socket {
	struct list_head node;
	int die;
	struct thermal_cooling_device *cdev;
	struct notifier_block pm_nb;
	struct notifier_block reboot_nb;
	/* Protects the rest. Nests inside imc_sockets_lock and the thermal core's locks. */
	struct mutex lock;
	struct list_head channels;
	unsigned long state;
	/* A reboot is under way, and firmware's limits must stay. */
	bool released;
};

static LIST_HEAD(imc_sockets);
static DEFINE_MUTEX(imc_sockets_lock);

static u16 imc_throttle_value(u16 firmware, unsigned long state)
{
	unsigned int limit = FIELD_MAX(IMC_THRT_PWR_LIMIT);

	if (!state)
		return firmware;

	if (firmware & IMC_THRT_PWR_EN)
		limit = FIELD_GET(IMC_THRT_PWR_LIMIT, firmware);
	if (limit > IMC_THROTTLE_FLOOR)
		limit = umax(limit >> state, IMC_THROTTLE_FLOOR);

	return (firmware & ~IMC_THRT_PWR_LIMIT) | IMC_THRT_PWR_EN |
	       FIELD_PREP(IMC_THRT_PWR_LIMIT, limit);
}

static int imc_dimm_apply(struct imc_channel *channel, int n, unsigned long state)
{
	struct imc_dimm *dimm = &channel->dimms[n];
	u16 now, value;

	if (pci_read_config_word(channel->pdev, IMC_THRT_PWR_DIMM(n), &now) ||
	    PCI_POSSIBLE_ERROR(now))
		return -EIO;

	/* Whatever we did not write is firmware's, be it from boot or from later. */
	if (now != dimm->expected) {
		dimm->firmware = now;
		dimm->expected = now;
	}

	value = imc_throttle_value(dimm->firmware, state);
	if (value != now && pci_write_config_word(channel->pdev, IMC_THRT_PWR_DIMM(n), value))
		return -EIO;

	dimm->expected = value;
	return 0;
}

/* These two carry on after an error, so as to restore all that they can. */
static int imc_channel_apply(struct imc_channel *channel, unsigned long state)
{
	int ret = 0;

	for (int n = 0; n < IMC_DIMMS_PER_CHANNEL; n++)
		ret = imc_dimm_apply(channel, n, state) ?: ret;
	return ret;
}

static int imc_socket_apply(struct imc_socket *socket, unsigned long state)
{
	struct imc_channel *channel;
	int ret = 0;

	lockdep_assert_held(&socket->lock);

	list_for_each_entry(channel, &socket->channels, node)
		ret = imc_channel_apply(channel, state) ?: ret;
	return ret;
}

static int imc_get_max_state(struct thermal_cooling_device *cdev, unsigned long *state)
{
	*state = IMC_THROTTLE_MAX_STATE;
	return 0;
}

static int imc_get_cur_state(struct thermal_cooling_device *cdev, unsigned long *state)
{
	struct imc_socket *socket = cdev->devdata;

	guard(mutex)(&socket->lock);
	*state = socket->state;
	return 0;
}

static int imc_set_cur_state(struct thermal_cooling_device *cdev, unsigned long state)
{
	struct imc_socket *socket = cdev->devdata;
	int ret;

	guard(mutex)(&socket->lock);
	if (socket->released)
		return -ENODEV;

	ret = imc_socket_apply(socket, state);
	if (ret)
		imc_socket_apply(socket, socket->state);
	else
		socket->state = state;
	return ret;
}

static const struct thermal_cooling_device_ops imc_cooling_ops = {
	.get_max_state	= imc_get_max_state,
	.get_cur_state	= imc_get_cur_state,
	.set_cur_state	= imc_set_cur_state,
};

/* Firmware programs its own limits again on the way back from sleep. */
static int imc_pm_notify(struct notifier_block *nb, unsigned long action, void *unused)
{
	struct imc_socket *socket = container_of(nb, struct imc_socket, pm_nb);

	guard(mutex)(&socket->lock);
	if (action == PM_POST_SUSPEND || action == PM_POST_HIBERNATION)
		imc_socket_apply(socket, socket->state);
	return NOTIFY_DONE;
}

/* After kexec, the next kernel would take our limits for firmware's. */
static int imc_reboot_notify(struct notifier_block *nb, unsigned long action, void *unused)
{
	struct imc_socket *socket = container_of(nb, struct imc_socket, reboot_nb);

	guard(mutex)(&socket->lock);
	socket->released = true;
	socket->state = 0;
	imc_socket_apply(socket, 0);
	return NOTIFY_DONE;
}

static struct imc_socket *imc_socket_get(int die)
{
	char type[THERMAL_NAME_LENGTH];
	struct imc_socket *socket;

	list_for_each_entry(socket, &imc_sockets, node) {
		if (socket->die == die)
			return socket;
	}

	socket = kzalloc_obj(*socket);
	if (!socket)
		return NULL;

	socket->die = die;
	mutex_init(&socket->lock);
	INIT_LIST_HEAD(&socket->channels);

	snprintf(type, sizeof(type), "imc_die%d", die);
	socket->cdev = thermal_cooling_device_register(type, socket, &imc_cooling_ops);
	if (IS_ERR(socket->cdev)) {
		kfree(socket);
		return NULL;
	}

	socket->pm_nb.notifier_call = imc_pm_notify;
	register_pm_notifier(&socket->pm_nb);
	socket->reboot_nb.notifier_call = imc_reboot_notify;
	register_reboot_notifier(&socket->reboot_nb);

	list_add(&socket->node, &imc_sockets);
	return socket;
}

static void imc_socket_free(struct imc_socket *socket)
{
	list_del(&socket->node);
	unregister_reboot_notifier(&socket->reboot_nb);
	unregister_pm_notifier(&socket->pm_nb);
	thermal_cooling_device_unregister(socket->cdev);
	kfree(socket);
}

static int imc_channel_add(struct pci_dev *pdev, int die)
{
	struct imc_channel *channel __free(kfree) = kzalloc_obj(*channel);
	struct imc_socket *socket;
	int ret;

	if (!channel)
		return -ENOMEM;

	/* State 0 writes nothing, but fails without extended configuration space. */
	channel->pdev = pdev;
	ret = imc_channel_apply(channel, 0);
	if (ret)
		return ret;

	guard(mutex)(&imc_sockets_lock);
	socket = imc_socket_get(die);
	if (!socket)
		return -ENOMEM;

	guard(mutex)(&socket->lock);
	list_add_tail(&channel->node, &socket->channels);
	return imc_channel_apply(no_free_ptr(channel), socket->state);
}

/* The counters do not depend on the throttle, so a failure is only reported. */
void uncore_throttle_add(struct pci_dev *pdev, int die)
{
	int ret;

	if (!imc_throttle || !pci_match_id(imc_channel_ids, pdev))
		return;

	ret = imc_channel_add(pdev, die);
	if (ret)
		pci_warn(pdev, "cannot throttle this channel: %d\n", ret);
}

static void imc_socket_drop_channel(struct imc_socket *socket, struct pci_dev *pdev)
{
	struct imc_channel *channel;

	guard(mutex)(&socket->lock);
	list_for_each_entry(channel, &socket->channels, node) {
		if (channel->pdev != pdev)
			continue;

		if (imc_channel_apply(channel, 0))
			pci_warn(pdev, "cannot restore the memory throttle\n");
		list_del(&channel->node);
		kfree(channel);
		return;
	}
}

void uncore_throttle_remove(struct pci_dev *pdev)
{
	struct imc_socket *socket, *next;

	guard(mutex)(&imc_sockets_lock);
	list_for_each_entry_safe(socket, next, &imc_sockets, node) {
		imc_socket_drop_channel(socket, pdev);
		if (list_empty(&socket->channels))
			imc_socket_free(socket);
	}
}

#ifdef CONFIG_PERF_EVENTS_INTEL_UNCORE_KUNIT_TEST
#include "tests/uncore_throttle_kunit.c"
#endif

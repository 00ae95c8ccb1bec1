#include "policy/qos_settings.h"

struct qos_settings qos_defaults(void)
{
	struct qos_settings settings = {
		.burst = { BURST_NONE, .burst_pct = 1000, .quota_pct = 300, .period_s = -1,
		           .share_pool_pct = 50 },
		.system = { UNSET, UNSET },
	};
	const struct bandwidth none = { 0, true }, all = { 100, true };

	for (enum qos_class class = 0; class < QOS_CLASSES; class ++) {
		struct class_qos *qos = &settings.resources.of[class];

		qos->cpu.core_expeller = class == CLASS_LSR || class == CLASS_LS;
		qos->resctrl =
			(struct resctrl_qos){ .cat_end_pct = class == CLASS_BE ? 30 : 100, .mba_pct = 100 };
		qos->network = (struct network_qos){ false, none, all, none, all };
	}
	return settings;
}

enum qos_class qos_class_of(const struct pod *pod)
{
	static const enum qos_class classes[] = {
		[KOORD_QOS_NONE] = CLASS_LS, [KOORD_QOS_LSE] = CLASS_LSR, [KOORD_QOS_LSR] = CLASS_LSR,
		[KOORD_QOS_LS] = CLASS_LS,   [KOORD_QOS_BE] = CLASS_BE,   [KOORD_QOS_SYSTEM] = CLASS_SYSTEM,
	};

	return pod->batch ? CLASS_BE : classes[pod->qos];
}

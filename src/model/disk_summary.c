#include "model/disk_summary.h"

const char *const kubelet_fs_names[KUBELET_FILESYSTEMS] = { "nodefs", "imagefs" };

static const struct {
	const char *capacity, *available, *used;
} fields[DISK_UNITS] = {
	[DISK_BYTES] = { "capacityBytes", "availableBytes", "usedBytes" },
	[DISK_INODES] = { "inodes", "inodesFree", "inodesUsed" },
};

static struct filesystem parse_filesystem(struct jv stats)
{
	struct filesystem fs;

	for (enum disk_unit unit = 0; unit < DISK_UNITS; unit++) {
		int64_t capacity = jv_int(jv_get(stats, fields[unit].capacity), 0);
		int64_t available = jv_int(jv_get(stats, fields[unit].available), -1);
		/* Btrfs has no limit on inodes, and reports none. */
		bool known = capacity > 0 && available >= 0 && available <= capacity;

		fs.capacity[unit] = known ? capacity : UNSET;
		fs.available[unit] = known ? available : UNSET;
	}
	return fs;
}

bool filesystem_is_same(const struct filesystem *a, const struct filesystem *b)
{
	int64_t capacity = a->capacity[DISK_BYTES];

	return capacity != UNSET && capacity == b->capacity[DISK_BYTES] &&
	       llabs(a->available[DISK_BYTES] - b->available[DISK_BYTES]) <= capacity / 200;
}

static void add_pod(struct disk_summary *summary, struct jv pod, const struct filesystem *of_layers)
{
	struct jv total = jv_get(pod, "ephemeral-storage"), container;
	struct pod_files files = { 0 };

	if (!jv_present(jv_get(total, "usedBytes")) ||
	    !str_copy(files.uid, sizeof(files.uid), jv_str(jv_path(pod, "podRef.uid"))))
		return;
	for (enum disk_unit unit = 0; unit < DISK_UNITS; unit++) {
		int64_t all = MAX(jv_int(jv_get(total, fields[unit].used), 0), 0), layers = 0;

		JV_EACH (container, jv_get(pod, "containers"))
			layers = add_saturating(
				layers,
				MAX(jv_int(jv_get(jv_get(container, "rootfs"), fields[unit].used), 0), 0));
		layers = MIN(layers, all);
		for (enum kubelet_fs fs = 0; fs < KUBELET_FILESYSTEMS; fs++)
			files.held[fs][unit] =
				(filesystem_is_same(&summary->of[fs], of_layers) ? layers : 0) +
				(filesystem_is_same(&summary->of[fs], &summary->of[FS_NODE]) ? all - layers
			                                                                     : 0);
	}
	*VEC_PUSH(&summary->pods) = files;
}

int disk_summary_parse(struct jv root, struct disk_summary *out, struct err *err)
{
	struct disk_summary summary = { { parse_filesystem(jv_path(root, "node.fs")),
		                          parse_filesystem(jv_path(root, "node.runtime.imageFs")) } };
	struct jv container_fs = jv_path(root, "node.runtime.containerFs"), pods = jv_get(root, "pods"), pod;
	struct filesystem of_layers =
		jv_present(container_fs) ? parse_filesystem(container_fs) : summary.of[FS_IMAGE];

	if (summary.of[FS_NODE].capacity[DISK_BYTES] == UNSET)
		return err_set(err, EINVAL, "the summary has no size for the node's file system");
	if (jv_len(pods) > SUMMARY_PODS_MAX)
		return err_set(err, E2BIG, "the summary has over %d pods", SUMMARY_PODS_MAX);
	JV_EACH (pod, pods)
		add_pod(&summary, pod, &of_layers);
	*out = summary;
	return 0;
}

static int raise_threshold(struct disk_threshold *threshold, struct jv value, struct err *err)
{
	struct str text = jv_str(value);
	struct quantity amount;
	double pct;

	if (!jv_present(value))
		return 0;
	if (!str_chop(&text, "%")) {
		if (quantity_parse(text, &amount, err) < 0)
			return -err->code;
		threshold->amount = MAX(threshold->amount, quantity_ceil(amount));
		return 0;
	}
	if (!str_to_double(text, &pct) || pct < 0 || pct > 100)
		return err_set(err, EINVAL, "not a percentage");
	/* The kubelet takes 100% to switch a threshold off. */
	threshold->pct = MAX(threshold->pct, pct < 100 ? pct : 0);
	return 0;
}

int disk_thresholds_parse(struct jv root, struct disk_thresholds *out, struct err *err)
{
	static const char *const kinds[] = { "evictionHard", "evictionSoft" };
	static const char *const signals[KUBELET_FILESYSTEMS][DISK_UNITS] = {
		{ "nodefs.available", "nodefs.inodesFree" },
		{ "imagefs.available", "imagefs.inodesFree" },
	};
	struct jv settings = jv_get(root, "kubeletconfig");
	struct disk_thresholds thresholds = { 0 };

	if (jv_type(settings) != JV_OBJECT)
		return err_set(err, EINVAL, "the answer has no kubeletconfig");
	for (size_t kind = 0; kind < ARRAY_LEN(kinds); kind++)
		for (enum kubelet_fs fs = 0; fs < KUBELET_FILESYSTEMS; fs++)
			for (enum disk_unit unit = 0; unit < DISK_UNITS; unit++)
				if (raise_threshold(&thresholds.of[fs][unit],
				                    jv_get(jv_get(settings, kinds[kind]), signals[fs][unit]),
				                    err) < 0)
					return err_wrap(err, "%s %s", kinds[kind], signals[fs][unit]);
	*out = thresholds;
	return 0;
}

int64_t disk_threshold_amount(struct disk_threshold threshold, int64_t capacity)
{
	return MAX(threshold.amount, (int64_t)((double)capacity / 100 * threshold.pct));
}

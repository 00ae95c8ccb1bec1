#include "agent/disk/blocks.h"

#include <inttypes.h>

#include "config/keys.h"
#include "host/threads.h"

enum {
	ANNOTATION_MAX_BYTES = 8192,
	MOUNTINFO_MAX_BYTES = 256 << 10,
	DEFAULT_LATENCY_US = 3000,
	DEFAULT_LATENCY_PCT = 95,
};

struct least_limits {
	int64_t bps, iops;
};

/* Some kernels refuse a limit of 1. */
static const struct least_limits kernels_least = { 2, 2 };
/* A file system's journal waits for a throttled writer, so no pod may bring itself to a standstill. */
static const struct least_limits authors_least = { 1 << 20, 50 };

bool disk_has_iocost(const struct disk_finder *finder, const struct disk *disk)
{
	char value[IO_VALUE_SIZE];

	return io_setting_find(finder->iocost, true, IO_COST_QOS, disk->number, value) &&
	       str_starts(str_of(value), "enable=1");
}

bool disk_has_bfq(const struct disk *disk)
{
	return strcmp(disk->scheduler, "bfq") == 0;
}

static void disks_of_mount(const struct disk_finder *finder, struct cgroup container, const char *path,
                           disk_list *out)
{
	AUTO_BUF struct buf mounts = BUF(MOUNTINFO_MAX_BYTES);
	char number[DEVICE_NUMBER_SIZE];
	pid_list processes = { 0 };

	if (cgroup_members(container, KNOB_PROCESSES, &processes, NULL) == 0 && processes.len)
		proc_mountinfo(&finder->view->proc, processes.at[0], &mounts);
	free(processes.at);
	if (mountinfo_device(buf_str(&mounts), path, number))
		disks_of_number(finder->sysfs, number, out);
}

/* A container's own mounts tell the device, so neither the claim nor the kubelet's directory is needed. */
static void disks_of_pod_volume(const struct disk_finder *finder, const struct node_pod *pod,
                                const char *volume, disk_list *out)
{
	struct cgroup cg = pod_cgroup(finder->view, pod);
	AUTO_DIR DIR *children = cgroup_list(cg, CTRL_CPU);
	char path[CGROUP_PATH_SIZE];

	for (const char *name; children && !out->len && (name = dir_next_dir(children));) {
		const struct container *container = pod_container_of(pod, name);

		VEC_EACH (mount, &pod->spec->storage.mounts) {
			if (container && strcmp(mount->container, container->name) == 0 &&
			    strcmp(mount->volume, volume) == 0) {
				disks_of_mount(finder, cgroup_child(cg, name, path), mount->path, out);
				break;
			}
		}
	}
}

/* `pod` is NULL for the blocks of a class. */
static int find_disks(const struct disk_finder *finder, const struct block_qos *block,
                      const struct node_pod *pod, disk_list *out, struct err *err)
{
	static const char *const kinds[] = { "", "device", "volume group", "volume" };

	out->len = 0;
	if (block->type == BLOCK_DEVICE)
		disks_of_device(finder->sysfs, block->name, out);
	else if (block->type == BLOCK_VOLUME_GROUP)
		disks_of_volume_group(finder->sysfs, block->name, out);
	else if (block->type == BLOCK_POD_VOLUME && pod)
		disks_of_pod_volume(finder, pod, block->name, out);
	else
		return err_set(err, EINVAL, "block \"%s\" needs the type device%s", block->name,
		               pod ? ", volumegroup or podvolume" : " or volumegroup");
	return out->len ? 0
	                : err_set(err, ENXIO, "found no disk for %s \"%s\"", kinds[block->type], block->name);
}

static void add_limits(const struct disk_finder *finder, const struct block_qos *block,
                       const struct disk *disk, struct least_limits least, io_settings *out)
{
	const int64_t limits[] = { [IO_READ_BPS] = block->read_bps,
		                   [IO_WRITE_BPS] = block->write_bps,
		                   [IO_READ_IOPS] = block->read_iops,
		                   [IO_WRITE_IOPS] = block->write_iops };

	for (enum io_field field = 0; field < ARRAY_LEN(limits); field++)
		if (limits[field])
			io_settings_add(out, field, disk->number, "%" PRId64,
			                MAX(limits[field], field < IO_READ_IOPS ? least.bps : least.iops));
	/* The kernel refuses a weight for a disk that would not heed it. */
	if (block->weight_pct && disk_has_iocost(finder, disk))
		io_settings_add(out, IO_COST_WEIGHT, disk->number, "%" PRId64, block->weight_pct);
	if (block->weight_pct && disk_has_bfq(disk))
		io_settings_add(out, IO_BFQ_WEIGHT, disk->number, "%" PRId64, block->weight_pct);
}

static void add_iocost(const struct block_qos *block, const struct disk *disk, io_settings *out)
{
	if (block->user_model)
		io_settings_add(out, IO_COST_MODEL, disk->number,
		                "ctrl=user rbps=%" PRId64 " rseqiops=%" PRId64 " rrandiops=%" PRId64
		                " wbps=%" PRId64 " wseqiops=%" PRId64 " wrandiops=%" PRId64,
		                block->model_read_bps, block->model_read_seq_iops,
		                block->model_read_rand_iops, block->model_write_bps,
		                block->model_write_seq_iops, block->model_write_rand_iops);
	else
		io_settings_add(out, IO_COST_MODEL, disk->number, "ctrl=auto");
	io_settings_add(
		out, IO_COST_QOS, disk->number,
		"enable=1 ctrl=user rpct=%" PRId64 ".00 rlat=%" PRId64 " wpct=%" PRId64 ".00 wlat=%" PRId64,
		block->read_latency_pct ?: DEFAULT_LATENCY_PCT, block->read_latency_us ?: DEFAULT_LATENCY_US,
		block->write_latency_pct ?: DEFAULT_LATENCY_PCT,
		block->write_latency_us ?: DEFAULT_LATENCY_US);
}

static int add_blocks(const struct disk_finder *finder, const struct block_list *blocks,
                      const struct node_pod *pod, bool of_root, io_settings *out, struct err *err)
{
	disk_list disks = { 0 };
	int result = 0;

	for (const struct block_qos *block = blocks->at; block < blocks->at + blocks->count; block++) {
		int r = find_disks(finder, block, pod, &disks, result ? NULL : err);

		result = result ?: r;
		VEC_EACH (disk, &disks) {
			if (of_root)
				add_iocost(block, disk, out);
			else
				add_limits(finder, block, disk, pod ? authors_least : kernels_least, out);
		}
	}
	free(disks.at);
	return result;
}

int blocks_of_class(const struct disk_finder *finder, const struct blkio_qos *qos, io_settings *out,
                    struct err *err)
{
	return qos->enable && add_blocks(finder, &qos->blocks, NULL, false, out, err) < 0
	               ? err_wrap(err, "beClass")
	               : 0;
}

int blocks_of_root(const struct disk_finder *finder, const struct blkio_qos *qos, io_settings *out,
                   struct err *err)
{
	return qos->enable && add_blocks(finder, &qos->blocks, NULL, true, out, err) < 0
	               ? err_wrap(err, "cgroupRoot")
	               : 0;
}

int blocks_of_pod(const struct disk_finder *finder, const struct node_pod *pod, io_settings *out,
                  struct err *err)
{
	const char *text = pod->spec->wishes[WISH_BLKIO_QOS];
	struct blkio_qos qos = { 0 };
	json_error_t error;

	if (!text[0])
		return 0;
	if (strlen(text) > ANNOTATION_MAX_BYTES)
		return err_set(err, E2BIG, "it is longer than %d bytes", ANNOTATION_MAX_BYTES);
	json_auto_t *json = json_loads(text, 0, &error);
	if (!json_is_object(json))
		return err_set(err, EINVAL, "it is no JSON object%s%s", json ? "" : ": ",
		               json ? "" : error.text);
	if (config_read_into(&qos, config_blkio_keys, json, err) < 0)
		return -err->code;
	return add_blocks(finder, &qos.blocks, pod, false, out, err);
}

#include "agent/nri/inject.h"

#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "host/rdma_verbs.h"

#define VISIBLE_GPUS "NVIDIA_VISIBLE_DEVICES"
#define HAMI_LIBRARY "/usr/local/vgpu/libvgpu.so"
#define HAMI_LOCKS "/tmp/vgpulock"

static void set_variable(struct nri_adjustment *out, const char *name, const char *value)
{
	*ARENA_PUSH(&out->arena, out->variables, out->variable_count) = (struct nri_variable){ name, value };
}

static void set_number(struct nri_adjustment *out, const char *name, int64_t value)
{
	set_variable(out, name, arena_printf(&out->arena, "%" PRId64, value));
}

static void add_mount(struct nri_adjustment *out, struct nri_mount mount)
{
	*ARENA_PUSH(&out->arena, out->mounts, out->mount_count) = mount;
}

/* The container may run as anyone. A cache from its last run would count memory that is free again. */
static int make_monitor_directory(const char *parent, const char *name, struct err *err)
{
	AUTO_FREE char *path = xasprintf("%s/%s", parent, name);
	AUTO_FREE char *cache = xasprintf("%s.cache", name);

	if ((mkdir(parent, 0755) < 0 && errno != EEXIST) || (mkdir(path, 0777) < 0 && errno != EEXIST))
		return err_sys(err, "make %s", path);
	AUTO_FD int directory = open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (directory < 0 || fchmod(directory, 0777) < 0)
		return err_sys(err, "open %s to all", path);
	unlinkat(directory, cache, 0);
	return 0;
}

/* HAMi's monitor reads each container's use of its GPU from a file beside the library. */
static void add_hami_monitor(const struct context *context, const struct nri_call *call, const char *library,
                             struct nri_adjustment *out)
{
	const char *home = dirname(arena_strdup(&out->arena, library));
	const char *parent = arena_printf(&out->arena, "%s/containers", home);
	const char *name = arena_printf(&out->arena, "%s_%s", call->pod_uid, call->container_name);
	struct err err;

	if (strchr(name, '/'))
		return;
	if (make_monitor_directory(parent, name, &err) < 0) {
		journal_add(context->journal, LEVEL_WARN, "devices",
		            "HAMi's monitor will miss a container: %s", err.text);
		return;
	}
	set_variable(out, "CUDA_DEVICE_MEMORY_SHARED_CACHE",
	             arena_printf(&out->arena, "%s/%s.cache", home, name));
	add_mount(out, (struct nri_mount){ arena_printf(&out->arena, "%s/%s", parent, name), home });
}

static void add_hami(const struct context *context, const struct nri_call *call,
                     const struct device_share *share, struct nri_adjustment *out)
{
	const char *library = context->options->hami_library ?: HAMI_LIBRARY;

	set_number(out, "CUDA_DEVICE_MEMORY_LIMIT", share->amounts[PART_GPU_MEMORY]);
	if (share->amounts[PART_GPU_CORE])
		set_number(out, "CUDA_DEVICE_SM_LIMIT", share->amounts[PART_GPU_CORE]);
	set_variable(out, "LD_PRELOAD", library);
	/* Read-only, since other pods load the same file. */
	add_mount(out, (struct nri_mount){ library, library, .read_only = true });
	add_mount(out, (struct nri_mount){ HAMI_LOCKS, HAMI_LOCKS });
	if (context->config->gleaner.features[FEATURE_HAMI_MONITOR])
		add_hami_monitor(context, call, library, out);
}

static void add_gpus(const struct context *context, const struct nri_call *call,
                     const struct device_grant *grant, struct nri_adjustment *out)
{
	const struct device_share *shares = grant->allocation.shares[DEVICE_GPU];
	const char *minors = "";

	for (size_t i = 0; i < grant->allocation.counts[DEVICE_GPU]; i++)
		minors = arena_printf(&out->arena, "%s%s%" PRId64, minors, i ? "," : "", shares[i].minor);
	set_variable(out, VISIBLE_GPUS, minors);
	if (grant->demand.hami && shares->amounts[PART_GPU_MEMORY_RATIO] < 100 &&
	    shares->amounts[PART_GPU_MEMORY])
		add_hami(context, call, shares, out);
}

/* A file that is named twice would fail the container. */
static void add_file(struct nri_adjustment *out, const struct device_file *file)
{
	for (size_t i = 0; i < out->device_count; i++)
		if (strcmp(out->devices[i].path, file->path) == 0)
			return;
	*ARENA_PUSH(&out->arena, out->devices, out->device_count) =
		(struct nri_device){ arena_strdup(&out->arena, file->path), file->major, file->minor };
}

static int add_rdma(const char *sysfs, const struct device_allocation *allocation, struct nri_adjustment *out,
                    struct err *err)
{
	struct device_file file;

	if (rdma_manager_file(sysfs, &file, err) < 0)
		return -err->code;
	add_file(out, &file);
	for (size_t card = 0; card < allocation->counts[DEVICE_RDMA]; card++) {
		const struct device_share *share = &allocation->shares[DEVICE_RDMA][card];

		if (rdma_verbs_file(sysfs, device_share_target(share),
		                    share->virtual_function[0] ? share->address : NULL, &file, err) < 0)
			return -err->code;
		add_file(out, &file);
	}
	return 0;
}

void inject_devices(const struct device_grants *grants, const struct node_pod *pod,
                    const struct nri_call *call, struct nri_adjustment *out)
{
	const struct context *context = grants->context;
	const struct device_grant *grant = grants_find(grants, call->pod_uid);
	struct err err;

	if (!grant || !grant->granted) {
		bool unchecked = !grant && call->names_devices;

		if (unchecked && (grants->types[DEVICE_GPU] || grants->types[DEVICE_RDMA]))
			journal_add(context->journal, LEVEL_WARN, "devices",
			            "a container starts without its devices: the API server has not told of "
			            "pod %s, so they cannot be checked",
			            call->pod_uid);
		/* NVIDIA's images ask for all cards. */
		if ((grant || unchecked) && grants->types[DEVICE_GPU])
			set_variable(out, VISIBLE_GPUS, "void");
		return;
	}
	if (grant->allocation.counts[DEVICE_GPU])
		add_gpus(context, call, grant, out);
	if (grant->allocation.counts[DEVICE_RDMA] &&
	    add_rdma(context->options->sysfs, &grant->allocation, out, &err) < 0) {
		out->device_count = 0;
		grants_tell_of_refusal(context, pod, err.text);
	}
}

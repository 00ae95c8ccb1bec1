#include "agent/nri/messages.h"

#include <stdio.h>

#include "base/protobuf.h"

#define PLUGIN_SERVICE "nri.pkg.api.v1alpha1.Plugin"
#define RUNTIME_SERVICE "nri.pkg.api.v1alpha1.Runtime"
#define PLUGIN_NAME "gleaner"
/* Plugins are called in this order. Late, we see what the others have set: koordlet is 00. */
#define PLUGIN_INDEX "90"

/* The numbers of the fields, a message to a line. */
/* clang-format off */
enum {
	REGISTER_NAME = 1, REGISTER_INDEX = 2,
	CONFIGURE_RUNTIME = 2, CONFIGURE_VERSION = 3,
	CONFIGURED_EVENTS = 2,
	SYNCHRONIZE_MORE = 3,
	SYNCHRONIZED_MORE = 2,
	CHANGE_EVENT = 1, CHANGE_POD = 2, CHANGE_CONTAINER = 3,
	CALL_POD = 1, CALL_CONTAINER = 2, CALL_NEW_RESOURCES = 3,
	CREATED_ADJUSTMENT = 1,
	UPDATED_UPDATE = 1,
	POD_UID = 3, POD_ANNOTATIONS = 6,
	CONTAINER_ID = 1, CONTAINER_NAME = 3, CONTAINER_LINUX = 11,
	LINUX_RESOURCES = 3,
	RESOURCES_CPU = 2,
	CPU_CPUS = 6,
	ADJUST_MOUNTS = 3, ADJUST_ENV = 4, ADJUST_LINUX = 6,
	ADJUST_LINUX_DEVICES = 1, ADJUST_LINUX_RESOURCES = 2,
	UPDATE_ID = 1, UPDATE_LINUX = 2, UPDATE_IGNORE_FAILURE = 3,
	UPDATE_LINUX_RESOURCES = 1,
	ELEMENT_NAME = 1, /* of the next three */
	ENV_VALUE = 2,
	MOUNT_TYPE = 2, MOUNT_SOURCE = 3, MOUNT_OPTIONS = 4,
	DEVICE_TYPE = 2, DEVICE_MAJOR = 3, DEVICE_MINOR = 4, DEVICE_MODE = 5,
	OPTIONAL_VALUE = 1,
};
/* clang-format on */

const char *const nri_call_names[NRI_CALL_KINDS] = {
	[NRI_UNKNOWN] = "",
	[NRI_CONFIGURE] = "Configure",
	[NRI_SYNCHRONIZE] = "Synchronize",
	[NRI_SHUTDOWN] = "Shutdown",
	[NRI_STATE_CHANGE] = "StateChange",
	[NRI_CREATE_CONTAINER] = "CreateContainer",
	[NRI_START_CONTAINER] = "StartContainer",
	[NRI_UPDATE_CONTAINER] = "UpdateContainer",
	[NRI_POST_UPDATE_CONTAINER] = "PostUpdateContainer",
};

/*
 * Those that we subscribe to, by NRI's numbers. RunPodSandbox would only be one more wait: nothing of the
 * pod's own runs before StartContainer, which syncs the pod's cgroup too.
 */
static const unsigned events[NRI_CALL_KINDS] = {
	[NRI_CREATE_CONTAINER] = 4,
	[NRI_START_CONTAINER] = 6,
	[NRI_UPDATE_CONTAINER] = 8,
	[NRI_POST_UPDATE_CONTAINER] = 9,
};

static void copy_name(char *to, size_t size, struct str name)
{
	if (!str_copy(to, size, name) || strlen(to) != name.len)
		to[0] = '\0';
	str_defuse(to);
}

static void read_subject(struct nri_call *call, struct str pod, struct str container)
{
	copy_name(call->pod_uid, sizeof(call->pod_uid), pb_bytes(pod, POD_UID));
	call->from_api_server =
		str_is(pb_map_get(pod, POD_ANNOTATIONS, "kubernetes.io/config.source"), "api");
	call->names_devices = pb_map_get(pod, POD_ANNOTATIONS, pod_wish_keys[WISH_DEVICE_ALLOCATED]).len;
	copy_name(call->container_id, sizeof(call->container_id), pb_bytes(container, CONTAINER_ID));
	copy_name(call->container_name, sizeof(call->container_name), pb_bytes(container, CONTAINER_NAME));
}

/* Older runtimes send the events that take no answer as StateChange; newer ones have a method for each. */
static void read_state_change(struct nri_call *call, struct str change)
{
	uint64_t event = pb_uint(change, CHANGE_EVENT);

	if (event == events[NRI_START_CONTAINER])
		call->kind = NRI_START_CONTAINER;
	else if (event == events[NRI_POST_UPDATE_CONTAINER])
		call->kind = NRI_POST_UPDATE_CONTAINER;
	read_subject(call, pb_bytes(change, CHANGE_POD), pb_bytes(change, CHANGE_CONTAINER));
}

struct nri_call nri_call_parse(const struct ttrpc_message *message)
{
	struct nri_call call = { .stream = message->stream };
	struct str payload = message->payload;

	if (!str_is(message->service, PLUGIN_SERVICE))
		return call;
	for (enum nri_call_kind kind = 0; kind < NRI_CALL_KINDS; kind++)
		if (str_is(message->method, nri_call_names[kind]))
			call.kind = kind;
	if (call.kind == NRI_STATE_CHANGE) {
		read_state_change(&call, payload);
	} else if (call.kind == NRI_CONFIGURE) {
		snprintf(call.runtime, sizeof(call.runtime), "%.*s %.*s",
		         STR_ARG(pb_bytes(payload, CONFIGURE_RUNTIME)),
		         STR_ARG(pb_bytes(payload, CONFIGURE_VERSION)));
		str_defuse(call.runtime);
	} else if (call.kind == NRI_SYNCHRONIZE) {
		call.more = pb_uint(payload, SYNCHRONIZE_MORE);
	} else if (call.kind >= NRI_CREATE_CONTAINER) {
		struct str container = pb_bytes(payload, CALL_CONTAINER);
		struct str resources =
			call.kind == NRI_UPDATE_CONTAINER
				? pb_bytes(payload, CALL_NEW_RESOURCES)
				: pb_bytes(pb_bytes(container, CONTAINER_LINUX), LINUX_RESOURCES);

		read_subject(&call, pb_bytes(payload, CALL_POD), container);
		call.has_cpus = pb_bytes(pb_bytes(resources, RESOURCES_CPU), CPU_CPUS).len;
	}
	return call;
}

void nri_put_registration(struct buf *out)
{
	AUTO_BUF struct buf payload = BUF(out->limit);

	pb_put_bytes(&payload, REGISTER_NAME, STR(PLUGIN_NAME));
	pb_put_bytes(&payload, REGISTER_INDEX, STR(PLUGIN_INDEX));
	ttrpc_write(out, &(struct ttrpc_message){ TTRPC_OUR_CALLS, 1, STR(RUNTIME_SERVICE),
	                                          STR("RegisterPlugin"), .payload = buf_str(&payload) });
}

/*
 * Begins an element of a list whose first field is its name, and returns where. The runtime refuses to create
 * a container for which two plugins set the same name, unless the second first removes it, as "-NAME".
 */
static size_t begin_replacement(struct buf *out, int list, const char *name)
{
	AUTO_FREE char *removal = xasprintf("-%s", name);
	size_t start = out->len;

	pb_put_bytes(out, ELEMENT_NAME, str_of(removal));
	pb_nest(out, start, list);
	start = out->len;
	pb_put_bytes(out, ELEMENT_NAME, str_of(name));
	return start;
}

static void put_mount(struct buf *out, const struct nri_mount *mount)
{
	size_t start = begin_replacement(out, ADJUST_MOUNTS, mount->destination);

	pb_put_bytes(out, MOUNT_TYPE, STR("bind"));
	pb_put_bytes(out, MOUNT_SOURCE, str_of(mount->source));
	pb_put_bytes(out, MOUNT_OPTIONS, STR("rbind"));
	if (mount->read_only)
		pb_put_bytes(out, MOUNT_OPTIONS, STR("ro"));
	pb_nest(out, start, ADJUST_MOUNTS);
}

static void put_device(struct buf *out, const struct nri_device *device)
{
	size_t start = begin_replacement(out, ADJUST_LINUX_DEVICES, device->path);

	pb_put_bytes(out, DEVICE_TYPE, STR("c"));
	pb_put_uint(out, DEVICE_MAJOR, device->major);
	pb_put_uint(out, DEVICE_MINOR, device->minor);
	size_t mode = out->len;
	pb_put_uint(out, OPTIONAL_VALUE, 0666);
	pb_nest(out, mode, DEVICE_MODE);
	pb_nest(out, start, ADJUST_LINUX_DEVICES);
}

static void put_cpus(struct buf *out, int resources, const char *cpus)
{
	size_t start = out->len;

	pb_put_bytes(out, CPU_CPUS, str_of(cpus));
	pb_nest(out, start, RESOURCES_CPU);
	pb_nest(out, start, resources);
}

static void put_adjustment(struct buf *out, const struct nri_adjustment *adjustment)
{
	for (size_t i = 0; i < adjustment->device_count; i++)
		put_device(out, &adjustment->devices[i]);
	if (adjustment->cpus)
		put_cpus(out, ADJUST_LINUX_RESOURCES, adjustment->cpus);
	if (out->len)
		pb_nest(out, 0, ADJUST_LINUX);
	for (size_t i = 0; i < adjustment->mount_count; i++)
		put_mount(out, &adjustment->mounts[i]);
	for (size_t i = 0; i < adjustment->variable_count; i++) {
		size_t start = begin_replacement(out, ADJUST_ENV, adjustment->variables[i].name);

		pb_put_bytes(out, ENV_VALUE, str_of(adjustment->variables[i].value));
		pb_nest(out, start, ADJUST_ENV);
	}
	if (out->len)
		pb_nest(out, 0, CREATED_ADJUSTMENT);
}

static void put_update(struct buf *out, const char *id, const char *cpus)
{
	put_cpus(out, UPDATE_LINUX_RESOURCES, cpus);
	pb_nest(out, 0, UPDATE_LINUX);
	pb_put_bytes(out, UPDATE_ID, str_of(id));
	pb_put_uint(out, UPDATE_IGNORE_FAILURE, true);
	pb_nest(out, 0, UPDATED_UPDATE);
}

static uint64_t event_mask(void)
{
	uint64_t mask = 0;

	for (enum nri_call_kind kind = NRI_CREATE_CONTAINER; kind < NRI_CALL_KINDS; kind++)
		mask |= 1U << (events[kind] - 1);
	return mask;
}

/* A failure in reply to an event would fail the container, so there is none. */
void nri_put_reply(struct buf *out, const struct nri_call *call, const struct nri_adjustment *adjustment)
{
	AUTO_BUF struct buf payload = BUF(out->limit);

	if (call->kind == NRI_CONFIGURE)
		pb_put_uint(&payload, CONFIGURED_EVENTS, event_mask());
	else if (call->kind == NRI_SYNCHRONIZE)
		pb_put_uint(&payload, SYNCHRONIZED_MORE, call->more);
	else if (call->kind == NRI_CREATE_CONTAINER)
		put_adjustment(&payload, adjustment);
	else if (call->kind == NRI_UPDATE_CONTAINER && adjustment->cpus)
		put_update(&payload, call->container_id, adjustment->cpus);
	out->overflowed |= payload.overflowed;
	ttrpc_write(out,
	            &(struct ttrpc_message){ TTRPC_THEIR_CALLS, call->stream,
	                                     .status = call->kind == NRI_UNKNOWN ? TTRPC_UNIMPLEMENTED : 0,
	                                     .payload = buf_str(&payload) });
}

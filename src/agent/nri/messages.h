/* NRI's calls and replies, version v1alpha1: the few fields that the agent uses. */
#pragma once

#include "base/arena.h"
#include "model/pod.h"
#include "net/ttrpc.h"

enum nri_call_kind {
	NRI_UNKNOWN,
	NRI_CONFIGURE,
	NRI_SYNCHRONIZE,
	NRI_SHUTDOWN,
	NRI_STATE_CHANGE,     /* for an event that we have not asked for */
	NRI_CREATE_CONTAINER, /* this one and those after it are about a container */
	NRI_START_CONTAINER,
	NRI_UPDATE_CONTAINER,
	NRI_POST_UPDATE_CONTAINER,
	NRI_CALL_KINDS,
};

/* NRI's names for them, such as "StartContainer". */
extern const char *const nri_call_names[NRI_CALL_KINDS];

enum {
	NRI_RUNTIME_SIZE = 96
};

/* A name that is too long for its field is "". */
struct nri_call {
	enum nri_call_kind kind;
	uint32_t stream;
	char runtime[NRI_RUNTIME_SIZE]; /* of Configure: its name and version */
	bool more;                      /* of Synchronize: another follows */

	char pod_uid[POD_UID_SIZE];
	bool from_api_server; /* the kubelet got the pod from there */
	bool names_devices;   /* it has the device-allocated annotation */
	char container_id[CONTAINER_ID_SIZE], container_name[64];
	bool has_cpus; /* the kubelet, or a plugin before us, has chosen a cpuset */
};

struct nri_call nri_call_parse(const struct ttrpc_message *message);

struct nri_variable {
	const char *name, *value;
};

struct nri_mount {
	const char *source, *destination;
	bool read_only;
};

struct nri_device {
	const char *path; /* of a character device */
	int64_t major, minor;
};

/* What is to change in a container. All zeros is nothing. It all lives in `arena`. */
struct nri_adjustment {
	struct arena arena;
	const char *cpus;
	struct nri_variable *variables;
	struct nri_mount *mounts;
	struct nri_device *devices;
	size_t variable_count, mount_count, device_count;
};

/* Both append to what goes to the runtime. */
void nri_put_registration(struct buf *out);
void nri_put_reply(struct buf *out, const struct nri_call *call, const struct nri_adjustment *adjustment);

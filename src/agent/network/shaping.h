/* Shaping the traffic of batch pods: the calls that can block. One thread at a time may make them. */
#pragma once

#include "agent/network/queue.h"
#include "agent/observe/pods.h"
#include "policy/network_settings.h"

enum pod_shaping {
	SHAPING_NOT_YET, /* it has no process to find its network by */
	SHAPING_IN_FORCE,
	SHAPING_IMPOSSIBLE,
};

struct shaped_pod {
	char uid[POD_UID_SIZE];
	char label[POD_LABEL_SIZE];
	char *cgroup_path;
	bool host_network;
	int64_t limit_bps[DIRECTIONS]; /* as queue_admit takes it */
	char *problem;                 /* with its annotation, or NULL */

	/* What became of it. */
	enum pod_shaping shaping;
	char *reason; /* why it is impossible */
};

typedef VEC(struct shaped_pod) shaped_pods;
void shaped_pods_clear(shaped_pods *pods);

struct shaping_request {
	const struct cgroupfs *fs;
	struct network_qos qos;
	struct network_settings settings;
	int64_t link_bps; /* 0: ask the link */
	bool acting;
	shaped_pods pods;
};

/* Whether the packets of a veth reach our filters: a program of the network plugin's may take them first. */
struct bypass_check {
	int veth;
	int64_t veth_bytes[DIRECTIONS], seen_bytes[DIRECTIONS];
	bool bypassed[DIRECTIONS];
};

typedef VEC(struct bypass_check) bypass_checks;

/* All zeros is ready for use. */
struct shaping {
	struct rtnetlink netlink;
	char uplink[IF_NAMESIZE];
	int64_t reported_bps; /* the last speed that it has admitted to */
	struct bandwidth_bounds bounds[DIRECTIONS];
	struct traffic_meter meters[DIRECTIONS];
	struct queue queues[DIRECTIONS];
	bypass_checks checks;
};

/* Puts each pod's veths through the queues. -EOPNOTSUPP and -EPERM say that this node cannot do that. */
int shaping_sync(struct shaping *shaping, struct shaping_request *request, struct err *err);
/* Whether there is anything for shaping_step to do. */
bool shaping_is_active(const struct shaping *shaping);
/* Measures what services use of the link, and gives batch pods the rest. */
int shaping_step(struct shaping *shaping, struct err *err);

/* Whether any agent has left a queue here. This one call does not block. */
bool shaping_has_traces(void);
/* Removes all that any agent has made. */
int shaping_undo(struct shaping *shaping, struct err *err);
void shaping_clear(struct shaping *shaping);

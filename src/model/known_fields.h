/*
 * The fields of pods and nodes that Gleaner either counts or knows to be harmless to scheduling, up to
 * Kubernetes 1.37. Any other field might be something new that the scheduler obeys.
 */
#pragma once

#include <stdint.h>

#include "model/selector.h"

enum shape {
	SHAPE_OPAQUE, /* nothing inside it can matter */
	SHAPE_POD,
	SHAPE_POD_SPEC,
	SHAPE_POD_STATUS,
	SHAPE_CONTAINER,
	SHAPE_CONTAINER_STATUS,
	SHAPE_PORT,
	SHAPE_RESOURCES,
	SHAPE_CONTAINER_CLAIM,
	SHAPE_POD_CLAIM,
	SHAPE_RESTART_RULE,
	SHAPE_VOLUME,
	SHAPE_CLAIM_SOURCE,
	SHAPE_EPHEMERAL_SOURCE,
	SHAPE_EMPTY_DIR,
	SHAPE_MOUNT,
	SHAPE_POD_SECURITY,
	SHAPE_CONTAINER_SECURITY,
	SHAPE_AFFINITY,
	SHAPE_NODE_AFFINITY,
	SHAPE_NODE_SELECTOR,
	SHAPE_NODE_TERM,
	SHAPE_REQUIREMENT,
	SHAPE_POD_AFFINITY,
	SHAPE_POD_TERM,
	SHAPE_LABEL_SELECTOR,
	SHAPE_SPREAD,
	SHAPE_TOLERATION,
	SHAPE_NODE,
	SHAPE_NODE_SPEC,
	SHAPE_NODE_STATUS,
	SHAPE_TAINT,

	/* These list only the fields that are read: no other can matter. */
	SHAPE_METADATA,
	SHAPE_OWNER,
	SHAPE_NAMED,
	SHAPE_SCHEDULING_GROUP,
	SHAPE_CONDITION,
	SHAPE_CLAIM_STATUS,
	SHAPE_EXTENDED_CLAIM_STATUS,
	SHAPE_REQUEST_MAPPING,
	SHAPE_CLAIMED_RESOURCES,
	SHAPE_CLAIMED_AMOUNT,
	SHAPE_CLAIMED_OVERHEAD,
	SHAPE_GCE_DISK,
	SHAPE_AWS_DISK,
	SHAPE_ISCSI_DISK,
	SHAPE_RBD_DISK,
	SHAPE_CINDER_DISK,
	SHAPE_AZURE_DISK,
	SHAPE_CLAIM_TEMPLATE,
	SHAPE_CLAIM_SPEC,
	SHAPE_NODE_CONDITION,
	SHAPE_NODE_INFO,
	SHAPE_LIST_METADATA,
	SHAPE_STATUS,
	SHAPE_STATUS_DETAILS,
	SHAPE_COUNT,
};

/* Whether its list has every field, so that any other is unknown. */
static inline bool shape_is_whole(enum shape shape)
{
	return shape != SHAPE_OPAQUE && shape < SHAPE_METADATA;
}

/* How a field is taken from protobuf. A value of zero is left out, as in JSON, unless it is optional. */
enum wire {
	WIRE_SKIPPED, /* nothing reads it from a cluster's pods and nodes */
	WIRE_TEXT,
	WIRE_OPTIONAL_TEXT,
	WIRE_INT,
	WIRE_OPTIONAL_INT,
	WIRE_BOOL,
	WIRE_OPTIONAL_BOOL,
	WIRE_TIME,
	WIRE_QUANTITY,
	WIRE_OBJECT,

	/* These are repeated. */
	WIRE_TEXTS,
	WIRE_OBJECTS,
	WIRE_MAP,
	WIRE_SHORT_MAP, /* without its long values, such as kubectl's copy of the object */
	WIRE_QUANTITIES,
};

struct known_field {
	const char *name;
	uint8_t number; /* in protobuf; 0 if it has none */
	uint8_t wire;
	uint8_t inner;       /* the shape of its value or, for a list, of each item */
	bool until_it_binds; /* what is inside decides only where the pod itself may go */
};

/* Each list ends with a NULL name. */
extern const struct known_field *const known_fields[SHAPE_COUNT];

/* The known fields that a walk came across, so that a reader can skip looking for the others. */
struct seen_fields {
	uint64_t by_shape[SHAPE_METADATA];
};

/* False only if no object of that shape had the field. */
bool fields_seen(const struct seen_fields *seen, enum shape shape, const char *name);

/*
 * These add the paths of some of the fields that are not in the lists, such as "spec.containers[].future".
 * A field that is null or an empty list is as good as absent.
 */
void unknown_in_template(struct arena *arena, struct jv template, struct strings *paths);
struct seen_fields unknown_in_bound_pod(struct arena *arena, struct jv pod, struct strings *paths);
void unknown_in_node(struct arena *arena, struct jv node, struct strings *paths);
/* Adds "path: value", for a known field with a value that is not. */
void unknown_value(struct arena *arena, const char *path, const char *value, struct strings *paths);

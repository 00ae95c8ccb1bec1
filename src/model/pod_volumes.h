/* The volumes of a pod that is yet to be made, as far as they limit where it can go. */
#pragma once

#include <stdint.h>

#include "model/selector.h"

#define POD_MAX_VOLUMES 256 /* claims, claim templates and disks together */

enum access_mode {
	READ_WRITE_ONCE = 1,
	READ_ONLY_MANY = 2,
	READ_WRITE_MANY = 4,
	READ_WRITE_ONCE_POD = 8,
};

/* What a claim asks for, and what a PersistentVolume offers. */
struct storage_terms {
	const char *class; /* NULL if it is left out, which for a claim means the default class */
	const char *attributes_class;
	int64_t bytes;
	unsigned access_modes;
	bool block;
};

struct claim_spec {
	struct storage_terms terms;
	struct selector selector; /* of volumes; any will do if it is absent */
	const char *volume_name;
	bool has_source; /* it starts as a copy of something */
};

/* Makes a claim for each pod. */
struct claim_template {
	const char *name;
	struct claim_spec spec;
	bool ephemeral; /* else it is a StatefulSet's, and the claim outlives its pod */
};

/* The sources, built into Kubernetes, that count against an attach limit or exclude other pods. */
enum disk_kind {
	DISK_NONE,
	DISK_AWS,
	DISK_GCE,
	DISK_AZURE,
	DISK_CINDER,
	DISK_PORTWORX,
	DISK_ISCSI,
	DISK_RBD,
	DISK_KINDS,
};

struct disk {
	enum disk_kind kind;
	const char *id;
	struct strings monitors; /* of RBD */
	bool read_only;
};

struct pod_volumes {
	bool any;
	struct strings claims; /* by name: all replicas share them */
	struct claim_template *templates;
	size_t template_count;
	struct disk *disks;
	size_t disk_count;

	int64_t first_ordinal; /* of a StatefulSet */
	bool parallel;         /* it does not wait for one pod before it makes the next */
};

/* Both add to `volumes`: those of a pod's spec, and the claim templates of a StatefulSet's spec. Read the
 * templates first, as each replaces the pod's volume of its name. */
int pod_volumes_parse(struct arena *arena, struct jv spec, struct pod_volumes *volumes, struct err *err);
int pod_volumes_parse_templates(struct arena *arena, struct jv spec, struct pod_volumes *volumes,
                                struct err *err);

/* Reads a claim, or a template of one. */
int claim_spec_parse(struct arena *arena, struct jv claim, struct claim_spec *ret, struct err *err);
/* Reads a claim or a PersistentVolume, all but its size. */
int storage_terms_parse(struct arena *arena, struct jv object, struct storage_terms *ret, struct err *err);
/* Reads a quantity at object.key, and leaves *ret alone if it is absent. */
int storage_bytes_parse(struct jv object, const char *key, int64_t *ret, struct err *err);

/* The kind that a field of a volume stands for, such as "awsElasticBlockStore". */
enum disk_kind disk_kind_of(struct str field);
/* `source` is that field's value. */
struct disk disk_parse(struct arena *arena, enum disk_kind kind, struct jv source);

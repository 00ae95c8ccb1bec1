#include "capacity/pod_reading.h"

#include <inttypes.h>

#include "base/timestamp.h"
#include "capacity/devices/devices.h"
#include "capacity/standing.h"
#include "capacity/volumes/volumes.h"
#include "model/field.h"
#include "model/known_fields.h"

struct resources requests_with_slot(struct arena *arena, struct resources requests)
{
	struct resources kept = { 0 };

	for (size_t i = 0; i < requests.count; i++)
		if (requests.items[i].milli)
			*ARENA_PUSH(arena, kept.items, kept.count) = requests.items[i];
	resources_entry(arena, &kept, "pods")->milli = 1000;
	return kept;
}

/* A pod as it is being read. */
struct incoming {
	struct jv pod, spec, status;
	struct resources requests;
	struct resources newer_requests; /* as schedulers count them from WHOLE_POD_MINOR on */
};

/* Indexes by how much newer schedulers count more of a resource. */
static void index_difference(struct arena *arena, const struct incoming *in, const char *name,
                             struct labels *labels)
{
	int64_t more = resources_amount(&in->newer_requests, name) - resources_amount(&in->requests, name);

	if (more && strcmp(name, "pods") != 0)
		index_label(arena, labels, arena_printf(arena, GROUP_HOLDS_MORE "%s", name),
		            arena_printf(arena, "%" PRId64, more));
}

static void index_differences(struct arena *arena, const struct incoming *in, struct labels *labels)
{
	for (size_t i = 0; i < in->requests.count; i++)
		index_difference(arena, in, in->requests.items[i].name, labels);
	for (size_t i = 0; i < in->newer_requests.count; i++)
		if (!resources_find(&in->requests, in->newer_requests.items[i].name))
			index_difference(arena, in, in->newer_requests.items[i].name, labels);
}

static int parse_traits(struct arena *arena, const struct incoming *in, struct pod_traits *ret,
                        struct err *err)
{
	struct jv metadata = jv_get(in->pod, "metadata");
	struct strings unknown = { 0 };

	if (labels_parse(arena, metadata, "labels", &ret->labels, err) < 0)
		return field_within(err, "metadata");

	struct seen_fields seen = unknown_in_bound_pod(arena, in->pod, &unknown);
	bool has_ports = fields_seen(&seen, SHAPE_PORT, "hostPort") ||
	                 fields_seen(&seen, SHAPE_POD_SPEC, "hostNetwork");
	if (has_ports && host_ports_parse(arena, in->spec, &ret->host_ports, err) < 0)
		return field_within(err, "spec");
	if (fields_seen(&seen, SHAPE_POD_SPEC, "affinity") &&
	    pod_terms_parse(arena, in->spec, "podAntiAffinity", NULL, &ret->anti_affinity, err) < 0)
		return field_within(err, "spec");
	ret->terminating = jv_present(jv_get(metadata, "deletionTimestamp"));
	index_unknown_fields(arena, &ret->labels, &unknown);
	if (in->newer_requests.items != in->requests.items)
		index_differences(arena, in, &ret->labels);
	volumes_pack_pod(&ret->facets[FACET_VOLUMES], ret->namespace, in->pod);
	devices_pack_pod(&ret->facets[FACET_DEVICES], ret->namespace, in->pod);
	return 0;
}

/* Whether the default scheduler is sure to have the pod in its queue. */
static bool is_queued(const struct incoming *in, const struct pod_traits *traits)
{
	struct str scheduler = jv_str(jv_get(in->spec, "schedulerName"));

	return (!scheduler.len || str_is(scheduler, "default-scheduler")) && !traits->terminating &&
	       !jv_len(jv_get(in->spec, "schedulingGates"));
}

static int read_bound(struct arena *arena, const struct incoming *in, struct pod_traits *traits,
                      struct pod_reading *ret, struct err *err)
{
	int64_t started_s = 0;

	if (parse_traits(arena, in, traits, err) < 0)
		return -EINVAL;
	standing_pack_pod(&traits->facets[FACET_STANDING], in->pod);
	timestamp_parse(jv_str(jv_get(in->status, "startTime")), &started_s);
	ret->started_s = (uint32_t)CLAMP(started_s, 0, UINT32_MAX);
	return 0;
}

static int read_pending(struct arena *arena, const struct incoming *in, struct pod_traits *traits,
                        struct pod_reading *ret, struct err *err)
{
	int64_t priority = 0;

	standing_pack_pending(&traits->facets[FACET_STANDING], in->pod);
	if (!*ret->nominated_node)
		return 0;
	if (field_int(in->spec, "priority", INT32_MIN, INT32_MAX, &priority, err) < 0)
		return field_within(err, "spec");
	if (parse_traits(arena, in, traits, err) < 0)
		return -EINVAL;
	ret->priority = (int32_t)priority;
	ret->queued = is_queued(in, traits);
	return 0;
}

static struct pod_traits traits_in_arena(struct arena *arena, const struct pod_traits *traits)
{
	struct pod_traits copy = *traits;

	for (struct buf *facet = copy.facets; facet < copy.facets + POD_FACETS; facet++)
		facet->at = facet->len ? memcpy(ARENA_NEW(arena, char, facet->len + 1), facet->at, facet->len)
		                       : NULL;
	return copy;
}

int pod_read(struct arena *arena, const char *namespace, struct jv pod, struct pod_reading *ret,
             struct err *err)
{
	AUTO_POD_TRAITS struct pod_traits traits = POD_TRAITS(namespace);
	struct incoming in = { pod, jv_get(pod, "spec"), jv_get(pod, "status") };
	struct str phase = jv_str(jv_get(in.status, "phase"));

	*ret = (struct pod_reading){ .finished = str_is(phase, "Succeeded") || str_is(phase, "Failed"),
		                     .nominated_node = "" };
	if (ret->finished)
		return 0;
	if (field_text(arena, in.spec, "nodeName", &ret->node_name, err) < 0)
		return field_within(err, "spec");
	if (!*ret->node_name &&
	    field_text(arena, in.status, "nominatedNodeName", &ret->nominated_node, err) < 0)
		return field_within(err, "status");
	/* A pod that takes no room spoils no count, even if it cannot be read. */
	if (pod_requests_by_version(arena, pod, &in.requests, &in.newer_requests, err) < 0 &&
	    (*ret->node_name || *ret->nominated_node))
		return -EINVAL;
	if ((*ret->node_name ? read_bound : read_pending)(arena, &in, &traits, ret, err) < 0)
		return -EINVAL;
	ret->requests = requests_with_slot(arena, in.requests);
	ret->traits = traits_in_arena(arena, &traits);
	return 0;
}

struct pod_reading *pod_read_ahead(struct arena *arena, struct jv object)
{
	const char *namespace;
	struct err again; /* whoever sets the pod meets it, and reports it */

	if (!str_is(jv_str(jv_get(object, "kind")), "Pod") ||
	    field_text(arena, jv_get(object, "metadata"), "namespace", &namespace, &again) < 0)
		return NULL;
	struct pod_reading *reading = ARENA_NEW(arena, struct pod_reading, 1);
	return pod_read(arena, *namespace ? namespace : "default", object, reading, &again) < 0 ? NULL
	                                                                                        : reading;
}

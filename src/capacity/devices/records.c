/* Reads claims and their templates, classes and taint rules, and which claims a pod has. */
#include "capacity/devices/records.h"

#include "base/timestamp.h"
#include "capacity/devices/demand.h"
#include "capacity/devices/devices.h"
#include "model/field.h"

static int parse_grant(struct arena *arena, struct jv result, struct claim *claim, struct err *err)
{
	struct grant *grant = &claim->grants[claim->grant_count++];

	grant->id = device_id_of(arena, jv_cstr(jv_get(result, "driver")), jv_cstr(jv_get(result, "pool")),
	                         jv_cstr(jv_get(result, "device")));
	grant->is_share = jv_present(jv_get(result, "shareID"));
	return portions_parse(arena, result, "consumedCapacity", &grant->consumed, err);
}

static int parse_allocation(struct arena *arena, struct jv allocation, struct claim *claim, struct err *err)
{
	struct jv results, result;

	if (reach_parse(arena, allocation, &claim->reach, err) < 0)
		return -EINVAL;
	if (field_objects(jv_get(allocation, "devices"), "results", &results, err) < 0)
		return field_within(err, "devices");
	claim->reach = claim->reach ?: REACH_ALL;
	claim->grants = ARENA_NEW(arena, struct grant, jv_len(results));
	JV_EACH (result, results) {
		claim->uncounted_field =
			claim->uncounted_field
				?: other_field(arena, result,
		                               CHOICES("request", "driver", "pool", "device", "adminAccess",
		                                       "tolerations", "shareID", "consumedCapacity"));
		/* Admin access leaves the device to others. */
		if (!jv_true(jv_get(result, "adminAccess")) && parse_grant(arena, result, claim, err) < 0)
			return field_within(err, "devices.results");
	}
	return 0;
}

static int keep_spec(struct arena *arena, struct jv spec, struct claim *claim, struct err *err)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct demand checked = { 0 };
	struct jv devices;

	if (field_object(spec, "devices", &devices, err) < 0)
		return -EINVAL;
	if (demand_parse_claim(&scratch, devices, &checked, err) < 0)
		return field_within(err, "devices");
	claim->spec = json_text_of(arena, devices);
	return 0;
}

static int parse_claim(struct arena *arena, struct jv object, struct claim *claim, struct err *err)
{
	struct jv metadata = jv_get(object, "metadata"), status = jv_get(object, "status");
	struct jv allocation = jv_get(status, "allocation"), owner;
	bool of_pod = false;

	JV_EACH (owner, jv_get(metadata, "ownerReferences"))
		of_pod |= str_is(jv_str(jv_get(owner, "kind")), "Pod");
	claim->deleting = jv_present(jv_get(metadata, "deletionTimestamp"));
	claim->consumers = (int64_t)jv_len(jv_get(status, "reservedFor"));
	if (jv_present(allocation) && parse_allocation(arena, allocation, claim, err) < 0)
		return field_within(err, "status.allocation");
	if (!(of_pod && claim->reach) && keep_spec(arena, jv_get(object, "spec"), claim, err) < 0)
		return field_within(err, "spec");
	return 0;
}

static int parse_class(struct arena *arena, struct jv object, struct device_class *class, struct err *err)
{
	struct jv spec = jv_get(object, "spec");

	if (!timestamp_parse(jv_str(jv_path(object, "metadata.creationTimestamp")), &class->created_s))
		class->created_s = INT64_MAX; /* it comes with the workload */
	if (selectors_parse(arena, spec, &class->selectors, err) < 0 ||
	    field_text(arena, spec, "extendedResourceName", &class->resource, err) < 0)
		return field_within(err, "spec");
	return 0;
}

static int parse_rule(struct arena *arena, struct jv spec, struct taint_rule *rule, struct err *err)
{
	struct jv selector = jv_get(spec, "deviceSelector");

	rule->has_selector = jv_present(selector);
	if (field_text(arena, selector, "driver", &rule->driver, err) < 0 ||
	    field_text(arena, selector, "pool", &rule->pool, err) < 0 ||
	    field_text(arena, selector, "device", &rule->device, err) < 0 ||
	    field_text(arena, selector, "deviceClassName", &rule->class, err) < 0 ||
	    selectors_parse(arena, selector, &rule->selectors, err) < 0)
		return field_within(err, "spec.deviceSelector");
	if (device_taint_parse(arena, jv_get(spec, "taint"), &rule->taint, err) < 0)
		return field_within(err, "spec.taint");
	return 0;
}

static void *new_record(struct stored *into, size_t size)
{
	void *record = arena_array(&into->arena, 1, size);

	into->record = record;
	return record;
}

int devices_parse_object(enum cluster_kind kind, struct jv object, struct stored *into, struct err *err)
{
	struct arena *arena = &into->arena;

	switch (kind) {
	case KIND_RESOURCE_CLAIM:
		return parse_claim(arena, object, new_record(into, sizeof(struct claim)), err);
	case KIND_CLAIM_TEMPLATE:
		if (keep_spec(arena, jv_path(object, "spec.spec"), new_record(into, sizeof(struct claim)),
		              err) < 0)
			return field_within(err, "spec.spec");
		return 0;
	case KIND_DEVICE_CLASS:
		return parse_class(arena, object, new_record(into, sizeof(struct device_class)), err);
	case KIND_RESOURCE_SLICE:
		return slice_parse(object, into, err);
	default:
		return parse_rule(arena, jv_get(object, "spec"), new_record(into, sizeof(struct taint_rule)),
		                  err);
	}
}

static void pack_name(struct buf *facet, const char *namespace, struct jv holder)
{
	const char *name = jv_cstr(jv_get(holder, "resourceClaimName"));

	if (*name && !facet->len)
		buf_printf(facet, "%s%c", namespace, 0);
	if (*name)
		buf_printf(facet, "%s%c", name, 0);
}

/* The facet is the namespace and then the name of each claim, all terminated. */
void devices_pack_pod(struct buf *facet, const char *namespace, struct jv pod)
{
	struct jv status = jv_get(pod, "status"), item;

	JV_EACH (item, jv_path(pod, "spec.resourceClaims"))
		pack_name(facet, namespace, item);
	JV_EACH (item, jv_get(status, "resourceClaimStatuses"))
		pack_name(facet, namespace, item);
	pack_name(facet, namespace, jv_get(status, "extendedResourceClaimStatus"));
}

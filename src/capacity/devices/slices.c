/* Reads a ResourceSlice. Its devices are mostly alike, so each shares what it can with the one before. */
#include <inttypes.h>

#include "capacity/devices/records.h"
#include "model/field.h"
#include "model/quantity.h"

enum {
	/* Each is well above what Kubernetes allows. */
	SLICE_DEVICES_MAX = 1024,
	SLICE_COUNTERS_MAX = 4096,
};

struct reading {
	struct arena *arena;
	struct slice *slice;
	const struct device *before; /* or NULL */
	struct intern drawn;
	const char *uncounted_field;
};

static const char *keep(struct reading *reading, struct str text, const char *earlier)
{
	return earlier && str_is(text, earlier) ? earlier
	                                        : arena_printf(reading->arena, "%.*s", STR_ARG(text));
}

static void add_entry(struct reading *reading, struct device *device, struct str name,
                      enum cel_entry_kind kind, struct str text)
{
	size_t index = device->traits.entry_count++;
	const struct cel_device *before = reading->before ? &reading->before->traits : NULL;
	struct cel_entry earlier =
		before && index < before->entry_count ? before->entries[index] : (struct cel_entry){ 0 };
	struct cel_entry *entry = &device->traits.entries[index];
	struct str domain = str_of(reading->slice->driver);

	if (memchr(name.at, '/', name.len))
		str_next(&name, '/', &domain);
	*entry = (struct cel_entry){ keep(reading, domain, earlier.domain ?: reading->slice->driver),
		                     keep(reading, name, earlier.id), keep(reading, text, earlier.text),
		                     kind };
	if (entry->domain != earlier.domain || entry->id != earlier.id || kind != earlier.kind)
		device->differs = UINT64_MAX;
	if (entry->text != earlier.text)
		device->differs |= UINT64_C(1) << index;
}

static int parse_attribute(struct reading *reading, struct device *device, struct str name, struct jv object,
                           struct err *err)
{
	struct jv number = jv_get(object, "int"), truth = jv_get(object, "bool");
	struct jv version = jv_get(object, "version"), string = jv_get(object, "string");
	AUTO_ARENA struct arena scratch = { 0 };
	const char *text;

	if (jv_type(number) == JV_INT)
		add_entry(reading, device, name, CEL_ENTRY_INT,
		          str_of(arena_printf(&scratch, "%" PRId64, jv_int(number, 0))));
	else if (jv_type(truth) == JV_BOOL)
		add_entry(reading, device, name, CEL_ENTRY_BOOL, str_of(jv_true(truth) ? "true" : "false"));
	else if (jv_type(version) == JV_STRING)
		add_entry(reading, device, name, CEL_ENTRY_VERSION, jv_str(version));
	else if (!jv_present(string))
		add_entry(reading, device, name, CEL_ENTRY_OTHER, STR(""));
	else if (field_text(&scratch, object, "string", &text, err) < 0)
		return -EINVAL;
	else
		add_entry(reading, device, name, CEL_ENTRY_STRING, str_of(text));
	return 0;
}

static int parse_rounding(struct arena *arena, struct jv policy, struct rounding *ret, struct err *err)
{
	struct jv range = jv_get(policy, "validRange"), item;
	struct quantity valid;

	if (quantity_field(policy, "default", &ret->fallback, err) < 0)
		return -EINVAL;
	if (quantity_field(range, "min", &ret->min, err) < 0 ||
	    quantity_field(range, "max", &ret->max, err) < 0 ||
	    quantity_field(range, "step", &ret->step, err) < 0)
		return field_within(err, "validRange");
	JV_EACH (item, jv_get(policy, "validValues")) {
		if (quantity_from_jv(item, &valid, err) < 0)
			return err_wrap(err, "validValues");
		*ARENA_PUSH(arena, ret->valid, ret->valid_count) = valid.nano;
	}
	return 0;
}

static int parse_capacity(struct reading *reading, struct device *device, struct str name, struct jv object,
                          struct err *err)
{
	const struct device *before = reading->before;
	size_t index = device->capacity_count++;
	struct capacity *capacity = &device->capacities[index];
	struct jv policy = jv_get(object, "requestPolicy"), value = jv_get(object, "value");
	char spelled[QUANTITY_TEXT_SIZE];

	if (quantity_field(object, "value", &capacity->nano, err) < 0)
		return -EINVAL;
	if (capacity->nano < 0)
		return err_set(err, EINVAL, "value: missing");
	capacity->name =
		keep(reading, name,
	             before && index < before->capacity_count ? before->capacities[index].name : NULL);
	add_entry(reading, device, name, CEL_ENTRY_CAPACITY,
	          jv_type(value) == JV_STRING
	                  ? jv_str(value)
	                  : str_of(quantity_format((struct quantity){ capacity->nano }, spelled)));
	if (!jv_present(policy))
		return 0;

	struct rounding *rounding = ARENA_NEW(reading->arena, struct rounding, 1);
	capacity->rounding = rounding;
	return parse_rounding(reading->arena, policy, rounding, err) < 0 ? field_within(err, "requestPolicy")
	                                                                 : 0;
}

static struct str pack_shape(struct arena *arena, const struct cel_device *traits)
{
	AUTO_BUF struct buf shape = BUF(PTRDIFF_MAX);

	buf_printf(&shape, "%s%c%d", traits->driver, 0, traits->shareable);
	for (const struct cel_entry *entry = traits->entries; entry < traits->entries + traits->entry_count;
	     entry++)
		buf_printf(&shape, "%d%s%c%s%c", entry->kind, entry->domain, 0, entry->id, 0);
	return (struct str){ memcpy(ARENA_NEW(arena, char, shape.len), shape.at, shape.len), shape.len };
}

static int parse_traits(struct reading *reading, struct jv object, struct device *device, struct err *err)
{
	const struct device *before = reading->before;
	struct cel_device *traits = &device->traits;
	struct jv attributes, capacity, value;
	struct str name;

	if (field_object(object, "attributes", &attributes, err) < 0 ||
	    field_object(object, "capacity", &capacity, err) < 0 ||
	    field_bool(object, "allowMultipleAllocations", &traits->shareable, err) < 0)
		return -EINVAL;
	if (jv_len(attributes) + jv_len(capacity) > CEL_ENTRIES_MAX)
		return err_set(err, EINVAL, "attributes: more than %d, with its capacities", CEL_ENTRIES_MAX);
	traits->driver = reading->slice->driver;
	traits->entries = ARENA_NEW(reading->arena, struct cel_entry, jv_len(attributes) + jv_len(capacity));
	device->capacities = ARENA_NEW(reading->arena, struct capacity, jv_len(capacity));
	JV_EACH_MEMBER (name, value, attributes)
		if (parse_attribute(reading, device, name, value, err) < 0)
			return field_within(err, "attributes.%.100s", name.at);
	JV_EACH_MEMBER (name, value, capacity)
		if (parse_capacity(reading, device, name, value, err) < 0)
			return field_within(err, "capacity.%.100s", name.at);
	if (!before || before->traits.entry_count != traits->entry_count ||
	    before->traits.shareable != traits->shareable)
		device->differs = UINT64_MAX;
	device->shape =
		before && device->differs != UINT64_MAX ? before->shape : pack_shape(reading->arena, traits);
	return 0;
}

/* Reads a list of sets of counters, each of which has its name in `name_key`. */
static int parse_counters(struct arena *arena, struct jv object, const char *key, const char *name_key,
                          struct portions *ret, struct err *err)
{
	struct jv sets, set, counter;
	struct str name;

	if (field_objects(object, key, &sets, err) < 0)
		return -EINVAL;
	JV_EACH (set, sets) {
		JV_EACH_MEMBER (name, counter, jv_get(set, "counters")) {
			struct portion *portion = ARENA_PUSH(arena, ret->items, ret->count);

			portion->name =
				arena_printf(arena, "%.253s/%.253s", jv_cstr(jv_get(set, name_key)), name.at);
			if (quantity_field(counter, "value", &portion->nano, err) < 0)
				return field_within(err, "%s.%.100s", key, portion->name);
			portion->nano = MAX(portion->nano, 0);
		}
	}
	return ret->count > SLICE_COUNTERS_MAX ? err_set(err, EINVAL, "%s: too many counters", key) : 0;
}

static int parse_draws(struct reading *reading, struct jv object, struct device *device, struct err *err)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct strings *drawn = &reading->slice->drawn;
	struct portions counters = { 0 };
	struct jv set;

	if (parse_counters(&scratch, object, "consumesCounters", "counterSet", &counters, err) < 0)
		return -EINVAL;
	device->draws = ARENA_NEW(reading->arena, struct draw, counters.count);
	for (size_t i = 0; i < counters.count; i++) {
		uint32_t id = intern_hold(&reading->drawn, str_of(counters.items[i].name));

		if (id > drawn->count)
			*ARENA_PUSH(reading->arena, drawn->items, drawn->count) =
				arena_strdup(reading->arena, counters.items[i].name);
		device->draws[device->draw_count++] = (struct draw){ id - 1, counters.items[i].nano };
	}
	JV_EACH (set, jv_get(object, "consumesCounters"))
		device->uncounted_field =
			device->uncounted_field
				?: other_field(reading->arena, set, CHOICES("counterSet", "counters"));
	return 0;
}

static int parse_device(struct reading *reading, struct jv object, struct device *device, struct err *err)
{
	const struct slice *slice = reading->slice;
	struct arena *arena = reading->arena;
	const char *name = jv_cstr(jv_get(object, "name"));
	struct jv taints, item;
	struct taint taint;

	device->id = device_id_of(arena, slice->driver, slice->pool, name);
	device->name = device->id.text + strlen(device->id.text) - strlen(name);
	if (jv_present(jv_get(object, "basic"))) /* v1beta1 */
		object = jv_get(object, "basic");
	device->uncounted_field =
		reading->uncounted_field
			?: other_field(arena, object,
	                               CHOICES("name", "attributes", "capacity", "consumesCounters",
	                                       "nodeName", "nodeSelector", "allNodes", "taints",
	                                       "bindsToNode", "allowMultipleAllocations"));
	device->reach = slice->reach;
	if ((!slice->reach && reach_parse(arena, object, &device->reach, err) < 0) ||
	    parse_traits(reading, object, device, err) < 0 || parse_draws(reading, object, device, err) < 0 ||
	    field_bool(object, "bindsToNode", &device->binds_to_node, err) < 0 ||
	    field_objects(object, "taints", &taints, err) < 0)
		return -EINVAL;
	device->reach = device->reach ?: "";
	JV_EACH (item, taints) {
		if (device_taint_parse(arena, item, &taint, err) < 0)
			return field_within(err, "taints");
		if (device_taint_blocks(&taint))
			*ARENA_PUSH(arena, device->taints, device->taint_count) = taint;
	}
	return 0;
}

static int parse_spec(struct reading *reading, struct jv spec, struct err *err)
{
	struct slice *slice = reading->slice;
	struct arena *arena = reading->arena;
	struct jv pool = jv_get(spec, "pool"), devices, item;

	if (field_text(arena, pool, "name", &slice->pool, err) < 0 ||
	    field_int(pool, "generation", 0, INT64_MAX, &slice->generation, err) < 0 ||
	    field_int(pool, "resourceSliceCount", 0, INT64_MAX, &slice->pool_slices, err) < 0)
		return field_within(err, "pool");
	if (field_text(arena, spec, "driver", &slice->driver, err) < 0 ||
	    reach_parse(arena, spec, &slice->reach, err) < 0 ||
	    parse_counters(arena, spec, "sharedCounters", "name", &slice->counters, err) < 0 ||
	    field_objects(spec, "devices", &devices, err) < 0)
		return -EINVAL;
	if (strlen(slice->driver) > 253 || strlen(slice->pool) > 253)
		return err_set(err, EINVAL, "pool: its name or its driver's is too long");
	if (jv_len(devices) > SLICE_DEVICES_MAX)
		return err_set(err, EINVAL, "devices: more than %d", SLICE_DEVICES_MAX);
	reading->uncounted_field =
		other_field(arena, spec,
	                    CHOICES("driver", "pool", "nodeName", "nodeSelector", "allNodes", "devices",
	                            "perDeviceNodeSelection", "sharedCounters", "partitionTypeAttribute"));
	slice->devices = ARENA_NEW(arena, struct device, jv_len(devices));
	JV_EACH (item, devices) {
		struct device *device = &slice->devices[slice->device_count];

		if (parse_device(reading, item, device, err) < 0)
			return field_within(err, "devices[%zu]", slice->device_count);
		slice->device_count++;
		reading->before = device;
	}
	return 0;
}

int slice_parse(struct jv object, struct stored *into, struct err *err)
{
	struct reading reading = { &into->arena, ARENA_NEW(&into->arena, struct slice, 1) };
	int rc = parse_spec(&reading, jv_get(object, "spec"), err);

	intern_free(&reading.drawn);
	reading.slice->name = into->name;
	into->record = reading.slice;
	return rc < 0 ? field_within(err, "spec") : 0;
}

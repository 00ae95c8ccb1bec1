#include "model/pod_volumes.h"

#include "base/mem.h"
#include "model/field.h"
#include "model/quantity.h"

#define BETA_CLASS_ANNOTATION "volume.beta.kubernetes.io/storage-class"

static const struct {
	struct str field;
	const char *id_field;
} disk_fields[DISK_KINDS] = {
#define SOURCE(field, id_field)                                                                              \
	{                                                                                                    \
		{ field, sizeof(field) - 1 }, id_field                                                       \
	}
	[DISK_AWS] = SOURCE("awsElasticBlockStore", "volumeID"),
	[DISK_GCE] = SOURCE("gcePersistentDisk", "pdName"),
	[DISK_AZURE] = SOURCE("azureDisk", "diskURI"),
	[DISK_CINDER] = SOURCE("cinder", "volumeID"),
	[DISK_PORTWORX] = SOURCE("portworxVolume", "volumeID"),
	[DISK_ISCSI] = SOURCE("iscsi", "iqn"),
	[DISK_RBD] = SOURCE("rbd", "image"),
#undef SOURCE
};

enum disk_kind disk_kind_of(struct str field)
{
	for (enum disk_kind kind = DISK_NONE + 1; kind < DISK_KINDS; kind++)
		if (str_equal(field, disk_fields[kind].field))
			return kind;
	return DISK_NONE;
}

struct disk disk_parse(struct arena *arena, enum disk_kind kind, struct jv source)
{
	const char *id = jv_cstr(jv_get(source, disk_fields[kind].id_field));
	const char *pool = jv_cstr(jv_get(source, "pool"));
	struct disk disk = {
		.kind = kind,
		.id = kind == DISK_RBD ? arena_printf(arena, "%s/%s", *pool ? pool : "rbd", id)
		                       : arena_strdup(arena, id),
		.read_only = jv_true(jv_get(source, "readOnly")),
	};
	struct jv monitor;

	JV_EACH (monitor, jv_get(source, "monitors"))
		*ARENA_PUSH(arena, disk.monitors.items, disk.monitors.count) =
			arena_strdup(arena, jv_cstr(monitor));
	return disk;
}

int storage_bytes_parse(struct jv object, const char *key, int64_t *ret, struct err *err)
{
	struct jv value = jv_get(object, key);
	struct quantity size;

	if (!jv_present(value))
		return 0;
	if (quantity_from_jv(value, &size, err) < 0)
		return err_wrap(err, "%s", key);
	if (size.nano < 0)
		return err_set(err, EINVAL, "%s: must not be negative", key);
	*ret = quantity_ceil(size);
	return 0;
}

static int parse_access_modes(struct jv spec, unsigned *ret, struct err *err)
{
	static const char *const names[] = { "ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany",
		                             "ReadWriteOncePod" };
	struct jv modes, mode;

	if (field_array(spec, "accessModes", &modes, err) < 0)
		return -EINVAL;
	JV_EACH (mode, modes) {
		size_t bit = 0;

		while (!str_is(jv_str(mode), names[bit]))
			if (++bit == ARRAY_LEN(names))
				return err_set(err, EINVAL, "accessModes: \"%.64s\" is not an access mode",
				               jv_cstr(mode));
		*ret |= 1U << bit;
	}
	return 0;
}

int storage_terms_parse(struct arena *arena, struct jv object, struct storage_terms *ret, struct err *err)
{
	struct jv spec, beta_class = jv_get(jv_path(object, "metadata.annotations"), BETA_CLASS_ANNOTATION);
	const char *mode;

	*ret = (struct storage_terms){ 0 };
	if (field_object(object, "spec", &spec, err) < 0)
		return -EINVAL;
	if ((jv_present(jv_get(spec, "storageClassName")) &&
	     field_text(arena, spec, "storageClassName", &ret->class, err) < 0) ||
	    field_text(arena, spec, "volumeAttributesClassName", &ret->attributes_class, err) < 0 ||
	    field_choice(spec, "volumeMode", CHOICES("", "Filesystem", "Block"), &mode, err) < 0 ||
	    parse_access_modes(spec, &ret->access_modes, err) < 0)
		return field_within(err, "spec");
	if (jv_present(beta_class))
		ret->class = arena_strdup(arena, jv_cstr(beta_class));
	ret->block = strcmp(mode, "Block") == 0;
	return 0;
}

int claim_spec_parse(struct arena *arena, struct jv claim, struct claim_spec *ret, struct err *err)
{
	struct jv spec = jv_get(claim, "spec");

	if (storage_terms_parse(arena, claim, &ret->terms, err) < 0)
		return -EINVAL;
	if (storage_bytes_parse(jv_path(spec, "resources.requests"), "storage", &ret->terms.bytes, err) < 0)
		return field_within(err, "spec.resources.requests");
	if (selector_parse(arena, spec, "selector", &ret->selector, err) < 0 ||
	    field_text(arena, spec, "volumeName", &ret->volume_name, err) < 0)
		return field_within(err, "spec");
	ret->has_source = jv_present(jv_get(spec, "dataSource")) || jv_present(jv_get(spec, "dataSourceRef"));
	return 0;
}

/* The template's name is `named`.name. */
static int add_template(struct arena *arena, struct jv claim, struct jv named, bool ephemeral,
                        struct pod_volumes *volumes, struct err *err)
{
	struct claim_template *template = ARENA_PUSH(arena, volumes->templates, volumes->template_count);

	template->ephemeral = ephemeral;
	if (field_text(arena, named, "name", &template->name, err) < 0)
		return -EINVAL;
	return claim_spec_parse(arena, claim, &template->spec, err);
}

static bool is_replaced(const struct pod_volumes *volumes, struct jv volume)
{
	for (size_t i = 0; i < volumes->template_count; i++)
		if (!volumes->templates[i].ephemeral &&
		    str_is(jv_str(jv_get(volume, "name")), volumes->templates[i].name))
			return true;
	return false;
}

static int add_source(struct arena *arena, struct jv volume, struct str field, struct jv source,
                      struct pod_volumes *volumes, struct err *err)
{
	enum disk_kind kind = disk_kind_of(field);
	const char *claim;

	if (kind) {
		*ARENA_PUSH(arena, volumes->disks, volumes->disk_count) = disk_parse(arena, kind, source);
	} else if (str_is(field, "ephemeral")) {
		if (add_template(arena, jv_get(source, "volumeClaimTemplate"), volume, true, volumes, err) <
		    0)
			return field_within(err, "ephemeral.volumeClaimTemplate");
	} else if (str_is(field, "persistentVolumeClaim")) {
		if (field_text(arena, source, "claimName", &claim, err) < 0)
			return field_within(err, "persistentVolumeClaim");
		if (!strings_contain(&volumes->claims, claim))
			*ARENA_PUSH(arena, volumes->claims.items, volumes->claims.count) = claim;
	} else if (!str_is(field, "azureFile") && !str_is(field, "vsphereVolume")) {
		return 0;
	}
	volumes->any = true;
	if (volumes->claims.count + volumes->template_count + volumes->disk_count > POD_MAX_VOLUMES)
		return err_set(err, EINVAL, ": more than %d claims and disks", POD_MAX_VOLUMES);
	return 0;
}

int pod_volumes_parse(struct arena *arena, struct jv spec, struct pod_volumes *volumes, struct err *err)
{
	struct jv list, volume, source;
	struct str field;
	size_t index = 0;

	if (field_objects(spec, "volumes", &list, err) < 0)
		return -EINVAL;
	JV_EACH (volume, list) {
		if (!is_replaced(volumes, volume))
			JV_EACH_MEMBER (field, source, volume)
				if (jv_present(source) &&
				    add_source(arena, volume, field, source, volumes, err) < 0)
					return field_within(err, "volumes[%zu]", index);
		index++;
	}
	return 0;
}

int pod_volumes_parse_templates(struct arena *arena, struct jv spec, struct pod_volumes *volumes,
                                struct err *err)
{
	struct jv list, claim;
	size_t index = 0;

	if (field_objects(spec, "volumeClaimTemplates", &list, err) < 0)
		return -EINVAL;
	if (!jv_len(list))
		return 0;
	if (jv_len(list) > POD_MAX_VOLUMES)
		return err_set(err, EINVAL, "volumeClaimTemplates: more than %d", POD_MAX_VOLUMES);
	JV_EACH (claim, list) {
		if (add_template(arena, claim, jv_get(claim, "metadata"), false, volumes, err) < 0)
			return field_within(err, "volumeClaimTemplates[%zu]", index);
		index++;
	}
	if (field_int(jv_get(spec, "ordinals"), "start", 0, INT32_MAX, &volumes->first_ordinal, err) < 0)
		return field_within(err, "ordinals");
	volumes->parallel = str_is(jv_str(jv_get(spec, "podManagementPolicy")), "Parallel");
	volumes->any = true;
	return 0;
}

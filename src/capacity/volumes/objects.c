#include "capacity/volumes/objects.h"

#include "base/timestamp.h"
#include "capacity/volumes/volumes.h"
#include "model/field.h"

const struct migration migrations[DISK_KINDS] = {
	[DISK_AWS] = { "kubernetes.io/aws-ebs", "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone" },
	[DISK_GCE] = { "kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "topology.gke.io/zone" },
	[DISK_AZURE] = { "kubernetes.io/azure-disk", "disk.csi.azure.com" },
	[DISK_CINDER] = { "kubernetes.io/cinder", "cinder.csi.openstack.org",
	                  "topology.cinder.csi.openstack.org/zone" },
	[DISK_PORTWORX] = { "kubernetes.io/portworx-volume", "pxd.portworx.com" },
};

static enum disk_kind migration_of(struct str plugin)
{
	for (enum disk_kind kind = DISK_NONE; kind < DISK_KINDS; kind++)
		if (migrations[kind].plugin && str_is(plugin, migrations[kind].plugin))
			return kind;
	return DISK_NONE;
}

const char *migrated_handle(struct arena *arena, const struct disk *disk, const struct labels *labels)
{
	if (disk->kind == DISK_AWS && str_starts(str_of(disk->id), "aws://"))
		return strrchr(disk->id, '/') + 1;
	if (disk->kind != DISK_GCE)
		return disk->id;
	return arena_printf(arena, "projects/UNSPECIFIED/zones/%s/disks/%s",
	                    labels_get(labels, BETA_ZONE_LABEL) ?: labels_get(labels, ZONE_LABEL) ?: "UNSPECIFIED",
	                    disk->id);
}

const void *storage_record(const struct cluster *cluster, enum cluster_kind kind, struct str key)
{
	const struct intern *stored = &cluster->kinds[kind].stored;
	uint32_t id = intern_find(stored, key);

	return id ? ((const struct stored_row *)intern_row(stored, id))->object->record : NULL;
}

const struct node_driver *csi_node_driver(const struct csi_node *node, const char *driver)
{
	for (size_t i = 0; node && i < node->driver_count; i++)
		if (strcmp(node->drivers[i].name, driver) == 0)
			return &node->drivers[i];
	return NULL;
}

static const char *text_at(struct stored *into, struct jv object, const char *path)
{
	struct str text = jv_str(jv_path(object, path));

	return text.len ? arena_strdup(&into->arena, text.at) : "";
}

static struct jv annotation(struct jv object, const char *key)
{
	return jv_get(jv_path(object, "metadata.annotations"), key);
}

static void parse_source(struct jv spec, struct stored *into, struct persistent_volume *volume)
{
	struct jv source;
	struct str field;

	volume->driver = text_at(into, spec, "csi.driver");
	volume->handle = text_at(into, spec, "csi.volumeHandle");
	JV_EACH_MEMBER (field, source, spec) {
		enum disk_kind kind = disk_kind_of(field);

		if (migrations[kind].driver && jv_present(source)) {
			struct disk disk = disk_parse(&into->arena, kind, source);

			volume->disk = kind;
			volume->driver = migrations[kind].driver;
			volume->handle = migrated_handle(&into->arena, &disk, &volume->labels);
		}
	}
}

static int parse_volume(struct jv object, struct stored *into, struct err *err)
{
	struct persistent_volume *volume = ARENA_NEW(&into->arena, struct persistent_volume, 1);
	struct jv spec = jv_get(object, "spec"), metadata = jv_get(object, "metadata");
	struct str phase = jv_str(jv_path(object, "status.phase"));

	into->record = volume;
	if (storage_terms_parse(&into->arena, object, &volume->terms, err) < 0)
		return -EINVAL;
	if (storage_bytes_parse(jv_get(spec, "capacity"), "storage", &volume->terms.bytes, err) < 0)
		return field_within(err, "spec.capacity");
	if (labels_parse(&into->arena, metadata, "labels", &volume->labels, err) < 0)
		return field_within(err, "metadata");
	if (node_affinity_parse(&into->arena, jv_get(spec, "nodeAffinity"), "required", &volume->affinity,
	                        err) < 0)
		return field_within(err, "spec.nodeAffinity");
	parse_source(spec, into, volume);
	volume->name = into->name;
	volume->terms.class = volume->terms.class ?: "";
	volume->claim_ref.namespace = text_at(into, spec, "claimRef.namespace");
	volume->claim_ref.name = text_at(into, spec, "claimRef.name");
	volume->claim_ref.uid = text_at(into, spec, "claimRef.uid");
	/* The controller makes a new volume Available at once. */
	volume->available = !phase.len || str_is(phase, "Available") || str_is(phase, "Pending");
	volume->terminating = jv_present(jv_get(metadata, "deletionTimestamp"));
	return 0;
}

static int parse_claim(struct jv object, struct stored *into, struct err *err)
{
	struct volume_claim *claim = ARENA_NEW(&into->arena, struct volume_claim, 1);
	struct str phase = jv_str(jv_path(object, "status.phase"));

	into->record = claim;
	if (claim_spec_parse(&into->arena, object, &claim->spec, err) < 0)
		return -EINVAL;
	claim->uid = text_at(into, object, "metadata.uid");
	claim->selected_node =
		arena_strdup(&into->arena, jv_cstr(annotation(object, "volume.kubernetes.io/selected-node")));
	claim->has_status = phase.len;
	claim->bound =
		*claim->spec.volume_name &&
		(str_is(phase, "Bound") || jv_present(annotation(object, "pv.kubernetes.io/bind-completed")));
	claim->lost = str_is(phase, "Lost");
	claim->terminating = jv_present(jv_path(object, "metadata.deletionTimestamp"));
	return 0;
}

static int parse_topology_term(struct arena *arena, struct jv object, struct selector *term, struct err *err)
{
	struct jv expressions, expression;

	if (field_objects(object, "matchLabelExpressions", &expressions, err) < 0)
		return -EINVAL;
	JV_EACH (expression, expressions) {
		struct requirement *requirement = ARENA_PUSH(arena, term->items, term->count);

		requirement->op = SELECTOR_IN;
		if (field_text(arena, expression, "key", &requirement->key, err) < 0 ||
		    strings_parse(arena, expression, "values", &requirement->values, err) < 0)
			return field_within(err, "matchLabelExpressions[%zu]", term->count - 1);
	}
	return 0;
}

static int parse_class(struct jv object, struct stored *into, struct err *err)
{
	struct storage_class *class = ARENA_NEW(&into->arena, struct storage_class, 1);
	struct node_affinity *allowed = &class->allowed_topologies;
	struct jv terms, term;
	const char *mode;

	into->record = class;
	if (field_text(&into->arena, object, "provisioner", &class->provisioner, err) < 0 ||
	    field_choice(object, "volumeBindingMode", CHOICES("", "Immediate", "WaitForFirstConsumer"), &mode,
	                 err) < 0 ||
	    field_objects(object, "allowedTopologies", &terms, err) < 0)
		return -EINVAL;
	JV_EACH (term, terms)
		if (parse_topology_term(&into->arena, term,
		                        &ARENA_PUSH(&into->arena, allowed->terms, allowed->count)->labels,
		                        err) < 0)
			return field_within(err, "allowedTopologies[%zu]", allowed->count - 1);
	allowed->required = allowed->count;
	if (strcmp(class->provisioner, "kubernetes.io/no-provisioner") == 0)
		class->provisioner = "";
	class->name = into->name;
	class->driver = migrations[migration_of(str_of(class->provisioner))].driver
	                        ?: (strchr(class->provisioner, '/') ? "" : class->provisioner);
	class->waits = strcmp(mode, "WaitForFirstConsumer") == 0;
	class->is_default =
		str_is(jv_str(annotation(object, "storageclass.kubernetes.io/is-default-class")), "true") ||
		str_is(jv_str(annotation(object, "storageclass.beta.kubernetes.io/is-default-class")),
	               "true");
	if (!timestamp_parse(jv_str(jv_path(object, "metadata.creationTimestamp")), &class->created_s))
		class->created_s = INT64_MAX;
	return 0;
}

static int parse_csi_node(struct jv object, struct stored *into, struct err *err)
{
	struct csi_node *node = ARENA_NEW(&into->arena, struct csi_node, 1);
	struct str plugins = jv_str(annotation(object, "storage.alpha.kubernetes.io/migrated-plugins")),
		   plugin;
	struct jv drivers, item;

	into->record = node;
	if (field_objects(jv_get(object, "spec"), "drivers", &drivers, err) < 0)
		return field_within(err, "spec");
	JV_EACH (item, drivers) {
		struct node_driver *driver = ARENA_PUSH(&into->arena, node->drivers, node->driver_count);

		driver->attach_limit = INT64_MAX;
		if (field_text(&into->arena, item, "name", &driver->name, err) < 0 ||
		    strings_parse(&into->arena, item, "topologyKeys", &driver->topology_keys, err) < 0 ||
		    field_int(jv_get(item, "allocatable"), "count", 0, INT32_MAX, &driver->attach_limit,
		              err) < 0)
			return field_within(err, "spec.drivers[%zu]", node->driver_count - 1);
	}
	while (str_next(&plugins, ',', &plugin))
		node->migrated |= 1U << migration_of(plugin);
	return 0;
}

static int parse_csi_driver(struct jv object, struct stored *into, struct err *err)
{
	struct csi_driver *driver = ARENA_NEW(&into->arena, struct csi_driver, 1);
	struct jv spec = jv_get(object, "spec");

	into->record = driver;
	driver->attaches = true;
	if (field_bool(spec, "attachRequired", &driver->attaches, err) < 0 ||
	    field_bool(spec, "storageCapacity", &driver->reports_capacity, err) < 0 ||
	    field_bool(spec, "preventPodSchedulingIfMissing", &driver->required_on_node, err) < 0)
		return field_within(err, "spec");
	return 0;
}

static int parse_capacity(struct jv object, struct stored *into, struct err *err)
{
	struct storage_capacity *capacity = ARENA_NEW(&into->arena, struct storage_capacity, 1);

	into->record = capacity;
	capacity->key = arena_printf(&into->arena, "%s/%s", into->namespace, into->name);
	capacity->bytes = jv_present(jv_get(object, "maximumVolumeSize")) ? INT64_MAX : 0;
	if (field_text(&into->arena, object, "storageClassName", &capacity->class, err) < 0 ||
	    selector_parse(&into->arena, object, "nodeTopology", &capacity->topology, err) < 0 ||
	    storage_bytes_parse(object, "capacity", &capacity->bytes, err) < 0)
		return -EINVAL;
	capacity->largest_bytes = capacity->bytes;
	return storage_bytes_parse(object, "maximumVolumeSize", &capacity->largest_bytes, err);
}

static int parse_attachment(struct jv object, struct stored *into, struct err *err)
{
	struct volume_attachment *attachment = ARENA_NEW(&into->arena, struct volume_attachment, 1);

	(void)err;
	into->record = attachment;
	attachment->driver = text_at(into, object, "spec.attacher");
	attachment->node = text_at(into, object, "spec.nodeName");
	attachment->volume = text_at(into, object, "spec.source.persistentVolumeName");
	return 0;
}

int volumes_parse_object(enum cluster_kind kind, struct jv object, struct stored *into, struct err *err)
{
	static int (*const parsers[KIND_COUNT])(struct jv, struct stored *, struct err *) = {
		[KIND_PERSISTENT_VOLUME] = parse_volume,     [KIND_VOLUME_CLAIM] = parse_claim,
		[KIND_STORAGE_CLASS] = parse_class,          [KIND_CSI_NODE] = parse_csi_node,
		[KIND_CSI_DRIVER] = parse_csi_driver,        [KIND_STORAGE_CAPACITY] = parse_capacity,
		[KIND_VOLUME_ATTACHMENT] = parse_attachment,
	};

	return parsers[kind](object, into, err);
}

void volumes_clone_node(struct cluster *cluster, const char *like, const char *name)
{
	const struct csi_node *original = storage_record(cluster, KIND_CSI_NODE, str_of(like));

	if (!original || strcmp(like, name) == 0)
		return;
	struct stored *into = store_put(cluster, KIND_CSI_NODE, "", name);
	struct csi_node *node = ARENA_NEW(&into->arena, struct csi_node, 1);
	into->record = node;
	node->migrated = original->migrated;
	for (size_t i = 0; i < original->driver_count; i++) {
		const struct node_driver *from = &original->drivers[i];
		struct node_driver *driver = ARENA_PUSH(&into->arena, node->drivers, node->driver_count);

		driver->name = arena_strdup(&into->arena, from->name);
		driver->attach_limit = from->attach_limit;
		for (size_t key = 0; key < from->topology_keys.count; key++)
			*ARENA_PUSH(&into->arena, driver->topology_keys.items, driver->topology_keys.count) =
				arena_strdup(&into->arena, from->topology_keys.items[key]);
	}
}

#include "place/trial_pod.h"

#include "base/mem.h"
#include "place/fields.h"

static json_t *list_in(json_t *parent, const char *key)
{
	if (!json_is_array(json_object_get(parent, key)))
		json_object_set_new(parent, key, json_array());
	return json_object_get(parent, key);
}

static json_t *labels_of(const struct job *job, const struct role *role)
{
	bool named = member_at(job->object, "metadata.name");
	json_t *labels = json_object();

	for (size_t i = 0; i < role->pod.labels.count; i++) {
		struct label label = role->pod.labels.items[i];
		bool generated = strcmp(label.value, LABEL_PER_POD) == 0 ||
		                 strcmp(label.value, LABEL_PER_REVISION) == 0 ||
		                 (!named && strcmp(label.value, job->name) == 0);

		json_object_set_new(labels, label.key, json_string(generated ? "0" : label.value));
	}
	return labels;
}

/* An operator's webhook picks out its pods by what it has added to them, and then expects all the rest. */
static json_t *only_written(json_t *mapping, const struct job *job)
{
	AUTO_FREE char *written = job->native ? NULL : json_dumps(job->object, JSON_COMPACT);
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe (mapping, next, key, value) {
		AUTO_FREE char *member = xasprintf("\"%s\":", key);

		if (written && !strstr(written, member))
			json_object_del(mapping, key);
	}
	return mapping;
}

static json_t *metadata_for(const struct job *job, const struct role *role)
{
	/* A generateName of the job may end in a dash already. */
	return json_pack(
		"{ss+ so so*}", "generateName", job->name, str_ends(str_of(job->name), "-") ? "" : "-",
		"labels", only_written(labels_of(job, role), job), "annotations",
		only_written(json_deep_copy(member_at(role->template, "metadata.annotations")), job));
}

/* A StatefulSet gives each pod a claim for each of its templates. */
static void add_claims(json_t *spec, const json_t *claim_templates)
{
	const json_t *claim;
	size_t i;

	json_array_foreach (claim_templates, i, claim) {
		const char *name = text_at(claim, "metadata.name");

		if (name && !element_with(member_at(spec, "volumes"), "name", name))
			json_array_append_new(list_in(spec, "volumes"),
			                      json_pack("{ss s{ss}}", "name", name, "persistentVolumeClaim",
			                                "claimName", name));
	}
}

/* An operator fills in what its templates may leave out. The server would refuse the pod for that before any
 * policy saw it. */
static void complete_containers(json_t *spec, const char *list)
{
	json_t *container, *mount;
	size_t i, j;

	json_array_foreach (member_at(spec, list), i, container) {
		if (!*(text_at(container, "name") ?: ""))
			json_object_set_new(container, "name", json_sprintf("unnamed-%c%zu", *list, i));
		if (!*(text_at(container, "image") ?: ""))
			json_object_set_new(container, "image", json_string(TRIAL_IMAGE));
		json_array_foreach (member_at(container, "volumeMounts"), j, mount) {
			const char *name = text_at(mount, "name");

			if (name && !element_with(member_at(spec, "volumes"), "name", name))
				json_array_append_new(list_in(spec, "volumes"),
				                      json_pack("{ss s{}}", "name", name, "emptyDir"));
		}
	}
}

json_t *trial_pod(const struct job *job, const struct role *role)
{
	json_t *spec = json_deep_copy(member_at(role->template, "spec"));

	add_claims(spec, member_at(job->object, "spec.volumeClaimTemplates"));
	if (!job->native) {
		complete_containers(spec, "initContainers");
		complete_containers(spec, "containers");
	}
	return json_pack("{ss ss so* so*}", "apiVersion", "v1", "kind", "Pod", "metadata",
	                 metadata_for(job, role), "spec", spec);
}

void trial_pod_adopt(json_t *pod, const struct job *job)
{
	const char *kind = text_is(job->object, "kind", "Deployment") ? "ReplicaSet"
	                   : text_is(job->object, "kind", "CronJob")  ? "Job"
	                                                              : text_at(job->object, "kind");

	json_object_set_new(member_at(pod, "metadata"), "ownerReferences",
	                    json_pack("[{ss ss ss ss sb}]", "apiVersion", text_at(job->object, "apiVersion"),
	                              "kind", kind, "name", job->name, "uid",
	                              "00000000-0000-0000-0000-000000000000", "controller", true));
}

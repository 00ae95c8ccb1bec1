#include "jobs/workflow_pod.h"

#include "base/buf.h"
#include "base/yaml.h"
#include "jobs/operators.h"
#include "jobs/settings.h"
#include "model/field.h"

enum {
	TEXT_MAX = 1 << 20
};

const char *workflow_substitute(struct reading *reading, const json_t *scope, const char *text)
{
	AUTO_BUF struct buf out = BUF(TEXT_MAX);
	const char *rest = text, *open, *close;

	if (!workflow_is_open(text))
		return text;
	while ((open = strstr(rest, "{{")) && (close = strstr(open, "}}"))) {
		struct str name = str_trim((struct str){ open + 2, (size_t)(close - open) - 2 });
		const char *value = json_string_value(json_object_getn(scope, name.at, name.len));

		buf_add(&out, rest, (size_t)((value ? open : close + 2) - rest));
		if (value && !buf_puts(&out, value))
			break;
		rest = close + 2;
	}
	buf_puts(&out, rest);
	return reading_spend(reading, out.len) && !out.overflowed
	               ? arena_strdup(&reading->scratch, buf_cstr(&out))
	               : text;
}

bool workflow_is_open(const char *text)
{
	return text && strstr(text, "{{");
}

/* Fills in the parameters in every string. False if one stays open. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the JSON, which its parser has limited */
static bool fill(struct reading *reading, json_t *value, const json_t *scope)
{
	bool known = true;
	const char *key;
	json_t *inner;
	size_t i;

	if (workflow_is_open(json_string_value(value))) {
		json_string_set(value, workflow_substitute(reading, scope, json_string_value(value)));
		return !workflow_is_open(json_string_value(value));
	}
	json_object_foreach (value, key, inner)
		known &= fill(reading, inner, scope);
	json_array_foreach (value, i, inner)
		known &= fill(reading, inner, scope);
	return known;
}

static void doubt_open(struct draft *draft, const char *what)
{
	reading_doubt(draft->source.reading,
	              "In template %.100s, %s depends on a value that is known only when it runs.",
	              draft->name, what);
}

/* A field that stays open is left out, with a doubt. */
static void copy_filled(struct draft *draft, json_t *into, const char *key, struct field from,
                        const json_t *scope)
{
	edit_copy(into, key, from);
	if (fill(from.reading, json_object_get(into, key), scope))
		return;
	json_object_del(into, key);
	doubt_open(draft, key);
	if (strcmp(key, "tolerations") == 0)
		edit_tolerate_all(into);
}

/* A pod has only those of the workflow's volumes that it mounts. */
static void mount(struct draft *draft, struct field spec, struct field mounts, const json_t *scope)
{
	struct field item, claim;

	AT_EACH (item, mounts) {
		const char *name = at_text(item, "name") ?: "";
		struct field volume = first_of(at_named(at(draft->source, "volumes"), name),
		                               at_named(at(spec, "volumes"), name));

		AT_EACH (claim, at(spec, "volumeClaimTemplates"))
			if (at_is(claim, "metadata.name", name))
				reading_doubt(spec.reading, OWN_CLAIM_DOUBT, name);
		if (!jv_present(volume.value) ||
		    edit_named(json_object_get(draft_spec(draft), "volumes"), name))
			continue;

		json_t *copy = at_copy(volume, "");
		if (fill(spec.reading, copy, scope))
			json_array_append(edit_list(draft_spec(draft), "volumes"), copy);
		else if (at_has(volume, "persistentVolumeClaim") || at_has(volume, "ephemeral"))
			doubt_open(draft, "a volume");
	}
}

static void add_container(struct draft *draft, struct field spec, const char *key, struct field from,
                          const json_t *scope)
{
	bool is_main = from.key != NULL; /* the others are items of lists */
	json_t *container = edit_add_container(draft_spec(draft), key, is_main ? "main" : at_text(from, "name") ?: "",
	                                       (struct asks){ 0 });

	if (is_main)
		copy_filled(draft, container, "resources",
		            at(at(at(spec, "templateDefaults"), from.key), "resources"), scope);

	json_t *own = reading_keep(spec.reading, json_object());
	for (const char *const *field = CHOICES("resources", "ports", "restartPolicy"); *field; field++)
		copy_filled(draft, own, *field, at(from, *field), scope);
	edit_merge(spec.reading, container, own, MERGE_STRATEGIC);
	mount(draft, spec, at(from, "volumeMounts"), scope);
}

static void add_containers(struct draft *draft, struct field spec, const json_t *scope)
{
	struct field template = draft->source, item;

	/* Argo's own two ask for nothing, unless its controller is configured otherwise. */
	edit_add_container(draft_spec(draft), "initContainers", "init", (struct asks){ 0 });
	if (!at_has(template, "resource") && !at_has(template, "data"))
		edit_add_container(draft_spec(draft), "containers", "wait", (struct asks){ 0 });
	for (const char *const *key = CHOICES("container", "script", "resource", "data"); *key; key++)
		if (at_has(template, *key))
			add_container(draft, spec, "containers", at(template, *key), scope);
	AT_EACH (item, at(template, "containerSet.containers"))
		add_container(draft, spec, "containers", item, scope);
	mount(draft, spec, at(template, "containerSet.volumeMounts"), scope);
	AT_EACH (item, at(template, "sidecars"))
		add_container(draft, spec, "containers", item, scope);
	AT_EACH (item, at(template, "initContainers"))
		add_container(draft, spec, "initContainers", item, scope);
}

static void apply_patch(struct draft *draft, struct field field, const json_t *scope)
{
	const char *text = workflow_substitute(field.reading, scope, at_text(field, ""));
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
	struct err err;

	if (!text || !reading_spend(field.reading, 32 * strlen(text)))
		return;
	if (workflow_is_open(text)) {
		doubt_open(draft, "podSpecPatch");
		edit_tolerate_all(draft_spec(draft));
	} else if (yaml_parse(text, strlen(text), "line", &docs, &err) < 0) {
		at_fail(field, "%s", err.text);
	} else if (docs.count) {
		edit_merge(field.reading, draft_spec(draft), reading_copy(field.reading, docs.docs->value),
		           MERGE_STRATEGIC);
	}
}

struct draft workflow_pod(struct field spec, struct field template, struct field boundary,
                          const json_t *scope)
{
	struct draft draft = draft_blank(at_text(template, "name") ?: "inline", template);
	struct field defaults = at(spec, "templateDefaults");
	json_t *pod = draft_spec(&draft), *labels = edit_mapping(draft.template, "metadata.labels");

	add_containers(&draft, spec, scope);
	/* The nearest that sets one of these wins whole. */
	for (const char *const *key = CHOICES("nodeSelector", "affinity", "tolerations", "schedulerName");
	     *key; key++) {
		struct field outer = strcmp(*key, "schedulerName") == 0
		                             ? at(spec, *key)
		                             : first_of(at(boundary, *key), at(spec, *key));

		copy_filled(&draft, pod, *key,
		            first_of(first_of(at(template, *key), at(defaults, *key)), outer), scope);
	}
	copy_filled(&draft, pod, "priorityClassName",
	            first_of(first_of(at(template, "priorityClassName"), at(defaults, "priorityClassName")),
	                     at(spec, "podPriorityClassName")),
	            scope);
	edit_copy(pod, "hostNetwork", at(spec, "hostNetwork"));
	if (at_has(template, "activeDeadlineSeconds") || at_has(spec, "activeDeadlineSeconds"))
		json_object_set_new(pod, "activeDeadlineSeconds", json_integer(1));
	apply_patch(&draft, at(spec, "podSpecPatch"), scope);
	apply_patch(&draft, first_of(at(template, "podSpecPatch"), at(defaults, "podSpecPatch")), scope);

	json_object_update(labels, at_copy(spec, "podMetadata.labels"));
	json_object_update(labels, at_copy(template, "metadata.labels"));
	fill(spec.reading, labels, scope);
	return draft;
}

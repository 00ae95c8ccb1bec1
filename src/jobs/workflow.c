/* Argo's Workflow: the steps that start together make a stage. How long a step takes is not known, so each is
 * taken to last one moment. */
#include "base/mem.h"
#include "jobs/beside.h"
#include "jobs/operators.h"
#include "jobs/settings.h"
#include "jobs/stages.h"
#include "jobs/workflow_pod.h"
#include "model/field.h"

enum {
	DEPTH_MAX = 32,
	ITEMS_APART_MAX = 64, /* a longer loop is read once, without its items' values */
};

struct walk {
	struct reading *reading;
	struct field object, spec;
	json_t *globals;
	json_t *libraries; /* from a WorkflowTemplate's kind and name to its place in `library_specs` */
	struct field *library_specs;

	struct draft drafts[JOB_MAX_ROLES];
	bool is_daemon[JOB_MAX_ROLES];
	size_t draft_count;
	struct timeline aside; /* what may or may not run: each needs room, but not beside the rest */

	struct jv callers[DEPTH_MAX];
	size_t depth;
};

/* Where a step stands: the spec whose templates it names, the template that holds it, and the known values.
 */
struct place {
	struct field library, boundary;
	json_t *scope;
};

static struct timeline run_template(struct walk *walk, struct field template, struct place place);

static const char *filled(struct field field, const json_t *scope)
{
	return workflow_substitute(field.reading, scope, at_scalar(field));
}

/* Sets "PREFIX.NAME" in `into` for each parameter that has a value. */
static void set_parameters(json_t *into, const char *prefix, struct field parameters, const json_t *scope)
{
	struct field parameter;

	AT_EACH (parameter, parameters) {
		struct field value = first_of(at(parameter, "value"), at(parameter, "default"));
		const char *name =
			reading_text(parameters.reading, "%s.%s", prefix, at_text(parameter, "name") ?: "");

		if (!jv_present(value.value) || jv_type(value.value) == JV_OBJECT ||
		    jv_type(value.value) == JV_ARRAY)
			continue;
		edit_text(into, name, filled(value, scope) ?: "");
	}
}

/* The spec of the WorkflowTemplate that a reference names, if the file has it. */
static struct field find_library(struct walk *walk, struct field ref)
{
	struct reading *reading = walk->reading;
	const char *kind = at_true(ref, "clusterScope") ? "ClusterWorkflowTemplate" : "WorkflowTemplate";
	const char *name = at_text(ref, "name") ?: "", *key = reading_text(reading, "%s/%s", kind, name);
	json_t *found = beside_find(reading->job->beside, "argoproj.io", kind, reading->job->namespace, name);
	size_t count = json_object_size(walk->libraries);

	if (!found) {
		reading_doubt(reading, "%s %.253s is not in the file, so its pods are not counted.", kind,
		              name);
		return (struct field){ reading, .path = ref.path };
	}
	if (!json_object_get(walk->libraries, key)) {
		json_object_set_new(walk->libraries, key, json_integer((json_int_t)count));
		*ARENA_PUSH(&reading->scratch, walk->library_specs, count) =
			at(reading_view(reading, found, ref.path), "spec");
	}
	return walk->library_specs[json_integer_value(json_object_get(walk->libraries, key))];
}

/* Whether a resource template creates anything but objects that are known to make no pods. */
static bool creates_pods(struct field resource)
{
	const char *text = at_text(resource, "manifest");
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
	struct err err;

	if (!at_is(resource, "action", "create") && !at_is(resource, "action", "apply"))
		return false;
	if (!text || !reading_spend(resource.reading, 32 * strlen(text)) ||
	    yaml_parse(text, strlen(text), "", &docs, &err) < 0)
		return true;
	for (size_t i = 0; i < docs.count; i++) {
		const char *version = json_string_value(json_object_get(docs.docs[i].value, "apiVersion"));
		const char *kind = json_string_value(json_object_get(docs.docs[i].value, "kind"));

		if (!version || !kind || !is_podless(api_group(version), kind))
			return true;
	}
	return false;
}

/* One template makes several roles if its parameters shape its pod. */
static const char *unused_name(const struct walk *walk, const char *name)
{
	for (size_t i = 0; i < walk->draft_count; i++)
		if (strcmp(walk->drafts[i].name, name) == 0)
			return reading_text(walk->reading, "%.100s#%zu", name, walk->draft_count + 1);
	return name;
}

static struct timeline run_pod(struct walk *walk, struct field template, struct place place)
{
	struct draft draft = workflow_pod(walk->spec, template, place.boundary, place.scope);
	bool is_daemon = at_true(template, "daemon");
	struct timeline timeline = { 0 };
	size_t i = 0;

	if (creates_pods(at(template, "resource")))
		reading_doubt(walk->reading, "Template %.100s creates an object, whose pods are not counted.",
		              draft.name);
	if (at_is(walk->object, "kind", "Workflow"))
		draft_owner(&draft, "workflows.argoproj.io/workflow", walk->object);
	while (i < walk->draft_count &&
	       (walk->is_daemon[i] != is_daemon || !json_equal(walk->drafts[i].template, draft.template)))
		i++;
	if (i == JOB_MAX_ROLES) {
		reading_doubt(walk->reading, "Only the first %d shapes of its pods are counted.",
		              JOB_MAX_ROLES);
		return timeline;
	}
	if (i == walk->draft_count) {
		draft.name = unused_name(walk, draft.name);
		walk->drafts[walk->draft_count++] = draft;
		walk->is_daemon[i] = is_daemon;
	}
	timeline_at(walk->reading, &timeline, 0)->pods[i] = 1;
	return timeline;
}

/* Runs the template that a step, a task or a hook names, once. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEPTH_MAX */
static struct timeline call(struct walk *walk, struct field step, const char *name, struct place place)
{
	struct field template = at(step, "inline");

	if (at_has(step, "templateRef")) {
		place.library = find_library(walk, at(step, "templateRef"));
		name = at_text(step, "templateRef.template");
	}
	name = workflow_substitute(walk->reading, place.scope, name);
	if (!jv_present(template.value))
		template = at_named(at(place.library, "templates"), name);
	if (!jv_present(template.value)) {
		if (workflow_is_open(name))
			reading_doubt(walk->reading,
			              "Which template %.100s names is known only when it runs.", name);
		else if (jv_present(place.library.value))
			at_fail(step, "no template is named \"%.100s\"", name ?: "");
		return (struct timeline){ 0 };
	}

	json_t *scope = reading_copy(walk->reading, walk->globals);
	set_parameters(scope, "inputs.parameters", at(template, "inputs.parameters"), walk->globals);
	set_parameters(scope, "inputs.parameters", at(step, "arguments.parameters"), place.scope);
	place.scope = scope;
	return run_template(walk, template, place);
}

/* The items of a loop, or else a missing field. `times` gets how often the step runs. */
static struct field loop_of(struct field step, const json_t *scope, int64_t *times)
{
	struct reading *reading = step.reading;
	struct field items = at(step, "withItems"), sequence = at(step, "withSequence");
	const char *list = filled(at(step, "withParam"), scope);
	bool open = false;

	if (list) {
		json_auto_t *parsed =
			reading_spend(reading, 8 * strlen(list)) ? json_loads(list, 0, NULL) : NULL;

		open = !json_is_array(parsed);
		items = open ? items : reading_parse(reading, list, at(step, "withParam").path);
	}
	*times = jv_present(items.value) ? (int64_t)jv_len(items.value) : 1;
	if (jv_present(sequence.value)) {
		const char *count = filled(at(sequence, "count"), scope);
		int64_t start = 0, end = 0;

		open = !str_to_int(str_of(count ? "1" : filled(at(sequence, "start"), scope) ?: "0"), &start) ||
		       !str_to_int(str_of(count ?: filled(at(sequence, "end"), scope)), &end);
		start = CLAMP(start, INT32_MIN, INT32_MAX);
		end = CLAMP(end, INT32_MIN, INT32_MAX);
		*times = open ? 1 : count ? MAX(end, 0) : llabs(end - start) + 1;
	}
	if (open)
		reading_doubt(reading, "How often step %.100s runs is known only then; it is counted once.",
		              at_text(step, "name") ?: "");
	return items;
}

static json_t *scope_with_item(const json_t *outer, struct field item)
{
	json_t *scope = reading_copy(item.reading, outer);
	struct field member;

	if (jv_type(item.value) == JV_OBJECT) {
		AT_EACH_MEMBER (member, item)
			if (jv_type(member.value) != JV_OBJECT && jv_type(member.value) != JV_ARRAY)
				edit_text(scope, reading_text(item.reading, "item.%s", member.key),
				          at_scalar(member));
	} else if (jv_type(item.value) != JV_ARRAY) {
		edit_text(scope, "item", at_scalar(item));
	}
	return scope;
}

static void set_aside(struct walk *walk, struct timeline timeline)
{
	timeline_add(walk->reading, &walk->aside, walk->aside.count, &timeline, 1);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEPTH_MAX */
static void run_hooks(struct walk *walk, struct field owner, struct place place)
{
	struct field hook, none = { walk->reading, .path = at(owner, "onExit").path };

	if (at_text(owner, "onExit"))
		set_aside(walk, call(walk, none, at_text(owner, "onExit"), place));
	AT_EACH_MEMBER (hook, at(owner, "hooks"))
		set_aside(walk, call(walk, hook, at_text(hook, "template"), place));
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEPTH_MAX */
static struct timeline run_step(struct walk *walk, struct field step, struct place place)
{
	const char *name = at_text(step, "template"), *depends = at_text(step, "depends") ?: "";
	struct timeline all = { 0 }, one;
	int64_t times;
	struct field items = loop_of(step, place.scope, &times), item;

	if (jv_present(items.value) && times <= ITEMS_APART_MAX) {
		AT_EACH (item, items) {
			one = call(walk, step, name,
			           (struct place){ place.library, place.boundary,
			                           scope_with_item(place.scope, item) });
			timeline_add(walk->reading, &all, 0, &one, 1);
		}
	} else {
		one = call(walk, step, name, place);
		timeline_add(walk->reading, &all, 0, &one, times);
	}
	run_hooks(walk, step, place);
	if (!at_scalar(at(step, "when")) && !strstr(depends, ".Failed") && !strstr(depends, ".Errored"))
		return all;
	reading_note(walk->reading,
	             "A step that runs only on a condition is counted by itself, as if it ran.");
	set_aside(walk, all);
	return (struct timeline){ 0 };
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEPTH_MAX */
static struct timeline run_steps(struct walk *walk, struct field groups, struct place place)
{
	struct timeline timeline = { 0 };
	struct field group, step;

	AT_EACH (group, groups) {
		size_t start = timeline.count;

		AT_EACH (step, group) {
			struct timeline own = run_step(walk, step, place);

			timeline_add(walk->reading, &timeline, start, &own, 1);
		}
	}
	return timeline;
}

/* Moves `start` past the end of a task. False if that task has yet to be placed. */
static bool wait_for(const json_t *ends, struct str name, size_t *start)
{
	const json_t *end = json_object_getn(ends, name.at, name.len);

	*start = MAX(*start, (size_t)json_integer_value(end));
	return end != NULL;
}

/* A task waits for all that its `dependencies` list, or that its `depends` mentions: "a && (b.Failed || c)".
 */
static bool find_start(struct field task, const json_t *ends, size_t *start)
{
	struct field dependency;
	bool ready = true;

	AT_EACH (dependency, at(task, "dependencies"))
		ready &= wait_for(ends, str_of(at_text(dependency, "")), start);
	for (const char *at = at_text(task, "depends") ?: ""; *(at += strspn(at, " \t\r\n&|!()"));) {
		ready &= wait_for(ends, (struct str){ at, strcspn(at, " \t\r\n&|!().") }, start);
		at += strcspn(at, " \t\r\n&|!()");
	}
	return ready;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEPTH_MAX */
static struct timeline run_dag(struct walk *walk, struct field tasks, struct place place)
{
	json_t *ends = reading_keep(walk->reading, json_object());
	struct timeline timeline = { 0 };
	struct field task;
	size_t placed;

	do {
		placed = json_object_size(ends);
		AT_EACH (task, tasks) {
			const char *name = at_text(task, "name") ?: "";
			size_t start = 0;

			if (json_object_get(ends, name) || !find_start(task, ends, &start))
				continue;

			struct timeline own = run_step(walk, task, place);
			timeline_add(walk->reading, &timeline, start, &own, 1);
			json_object_set_new(ends, name,
			                    json_integer((json_int_t)start + (json_int_t)own.count));
		}
	} while (placed < json_object_size(ends));
	if (placed < jv_len(tasks.value))
		at_fail(tasks,
		        "a task shares its name, depends on itself, or depends on one that is not there");
	return timeline;
}

/* A daemon runs on beside the steps that follow it. */
static void keep_daemons(const struct walk *walk, struct timeline *timeline)
{
	for (size_t i = 1; i < timeline->count; i++) {
		int64_t *pods = timeline->moments[i].pods;

		for (size_t role = 0; role < walk->draft_count; role++)
			if (walk->is_daemon[role])
				pods[role] = MAX(pods[role], timeline->moments[i - 1].pods[role]);
	}
}

/* Where more pods are ready than may run, any of them may be the ones that do. */
static struct timeline limit_parallelism(struct walk *walk, struct timeline timeline, int64_t most)
{
	struct timeline limited = { 0 };

	for (size_t i = 0; i < timeline.count && most && !walk->reading->failed; i++) {
		const int64_t *pods = timeline.moments[i].pods;
		int64_t total = 0;

		for (size_t role = 0; role < walk->draft_count; role++)
			total = add_saturating(total, pods[role]);
		if (total <= most)
			*timeline_at(walk->reading, &limited, limited.count) = timeline.moments[i];
		for (size_t role = 0; role < walk->draft_count && total > most; role++)
			if (pods[role])
				timeline_at(walk->reading, &limited, limited.count)->pods[role] =
					MIN(pods[role], most);
	}
	return most ? limited : timeline;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEPTH_MAX */
static struct timeline run_template(struct walk *walk, struct field template, struct place place)
{
	struct timeline timeline = { 0 };

	for (const char *const *key = CHOICES("container", "script", "containerSet", "resource", "data");
	     *key; key++)
		if (at_has(template, *key))
			return run_pod(walk, template, place);
	/* A template that calls itself has no pods but those that are being counted. */
	for (size_t i = 0; i < walk->depth; i++)
		if (walk->callers[i].document == template.value.document &&
		    walk->callers[i].index == template.value.index)
			return timeline;
	if (walk->depth == DEPTH_MAX) {
		reading_doubt(walk->reading, "Templates that nest more than %d deep are not counted.",
		              DEPTH_MAX);
		return timeline;
	}
	walk->callers[walk->depth++] = template.value;
	place.boundary = template;
	timeline = at_has(template, "dag") ? run_dag(walk, at(template, "dag.tasks"), place)
	                                   : run_steps(walk, at(template, "steps"), place);
	walk->depth--;
	keep_daemons(walk, &timeline);
	return limit_parallelism(walk, timeline, at_count(template, "parallelism", 0));
}

/* A workflow that names a WorkflowTemplate has that one's spec, under its own. */
static struct field whole_spec(struct walk *walk, struct field own)
{
	struct field base =
		at_has(own, "workflowTemplateRef") ? find_library(walk, at(own, "workflowTemplateRef")) : own;

	set_parameters(walk->globals, "workflow.parameters", at(base, "arguments.parameters"), NULL);
	set_parameters(walk->globals, "workflow.parameters", at(own, "arguments.parameters"), NULL);
	if (!at_has(own, "workflowTemplateRef") || !jv_present(base.value))
		return base;

	json_t *spec = at_copy(base, "");
	edit_merge(walk->reading, spec, at_copy(own, ""), MERGE_STRATEGIC);
	return reading_view(walk->reading, spec, own.path);
}

void workflow_read(struct field object)
{
	struct reading *reading = object.reading;
	struct walk *walk = ARENA_NEW(&reading->scratch, struct walk, 1);

	walk->reading = reading;
	walk->object = object;
	walk->globals = reading_keep(reading, json_object());
	walk->libraries = reading_keep(reading, json_object());
	walk->spec = whole_spec(
		walk, at(object, at_is(object, "kind", "CronWorkflow") ? "spec.workflowSpec" : "spec"));

	struct place top = { walk->spec, { reading, .path = "" }, walk->globals };
	struct timeline timeline = call(walk, walk->spec, at_text(walk->spec, "entrypoint"), top);
	run_hooks(walk, walk->spec, top);
	timeline_add(reading, &timeline, timeline.count, &walk->aside, 1);
	timeline = limit_parallelism(walk, timeline, at_count(walk->spec, "parallelism", 0));
	stages_finish(reading, walk->drafts, walk->draft_count, &timeline);
}

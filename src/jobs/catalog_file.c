/* The file that --kinds names. docs/jobs.md describes it. */
#include "base/mem.h"
#include "jobs/catalog.h"
#include "jobs/operators.h"
#include "model/field.h"

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"

static void only(struct field field, const char *const *names)
{
	struct err err;

	if (field_known(field.value, names, &err) < 0)
		at_fail_within(field, &err);
}

static const char *kept_text(struct arena *arena, struct field parent, const char *key)
{
	const char *text = at_text(parent, key);

	return text ? arena_strdup(arena, text) : NULL;
}

/* People write paths as kubectl takes them, with a dot in front. */
static const char *kept_path(struct arena *arena, struct field parent, const char *key)
{
	const char *text = kept_text(arena, parent, key);

	if (!text)
		return NULL;
	if (strpbrk(text, "[]{}*$ \t") || strstr(text, "..") || (text[1] && str_ends(str_of(text), ".")))
		at_fail(at(parent, key), "\"%.64s\" is not keys joined by dots; use \"each\" for a list",
		        text);
	return text + (*text == '.');
}

static const struct label *parse_labels(struct arena *arena, struct field mapping)
{
	struct label *labels = ARENA_NEW(arena, struct label, jv_len(mapping.value) + 1), *label = labels;
	struct field item;

	AT_EACH_MEMBER (item, mapping) {
		*label = (struct label){ arena_strdup(arena, item.key), kept_text(arena, item, "") ?: "" };
		if (*label->value == '$' && !is_label_variable(label->value))
			at_fail(item, "\"%.64s\" is not one of $name, $role, $pod and $revision",
			        label->value);
		label++;
	}
	return labels;
}

static const struct label *parse_fields(struct arena *arena, struct field mapping)
{
	struct label *fields = ARENA_NEW(arena, struct label, jv_len(mapping.value) + 1), *field = fields;
	struct field item;

	only(mapping,
	     CHOICES("resources", "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints",
	             "priorityClassName", "runtimeClassName", "schedulerName", "volumes", "resourceClaims"));
	AT_EACH_MEMBER (item, mapping) {
		*field = (struct label){ arena_strdup(arena, item.key), kept_path(arena, item, "") };
		if (!field++->value)
			at_fail(item, "expected a path");
	}
	return fields->key ? fields : NULL;
}

static struct role_rule parse_role(struct arena *arena, struct field role)
{
	only(role, CHOICES("each", "name", "nameFrom", "template", "podSpec", "fields", "claimTemplates",
	                   "replicas", "defaultReplicas", "times", "optional", "labels"));
	if (jv_type(at(role, "replicas").value) == JV_INT || jv_type(at(role, "times").value) == JV_INT)
		at_fail(role, "replicas and times are paths; give a fixed number as defaultReplicas");

	struct role_rule rule = {
		.each = kept_path(arena, role, "each"),
		.name = kept_text(arena, role, "name"),
		.name_from = kept_path(arena, role, "nameFrom"),
		.template = kept_path(arena, role, "template"),
		.pod_spec = kept_path(arena, role, "podSpec"),
		.fields = parse_fields(arena, at(role, "fields")),
		.claim_templates = kept_path(arena, role, "claimTemplates"),
		.replicas = kept_path(arena, role, "replicas"),
		.times = kept_path(arena, role, "times"),
		.default_replicas = at_count(role, "defaultReplicas", 1),
		.optional = at_true(role, "optional"),
		.labels = parse_labels(arena, at(role, "labels")),
	};
	if (rule.template ? rule.pod_spec != NULL : !rule.pod_spec && !rule.fields)
		at_fail(role, "give one of template and podSpec, or fields");
	return rule;
}

static bool is_made_of(const char *text, const char *letters)
{
	return !text[strspn(text, letters)];
}

static void check_identity(const struct catalog *catalog, struct field item, const struct kind *kind)
{
	if (!kind->kind || !at_has(item, "group")) {
		at_fail(item, "needs a group and a kind");
		return;
	}

	const struct kind *known =
		catalog_find(catalog, reading_text(item.reading, "%s/", kind->group), kind->kind);
	if (strchr(kind->group, '/'))
		at_fail(at(item, "group"), "\"%.64s\" is an apiVersion; leave its version out", kind->group);
	if (!is_made_of(kind->group, LOWER_AND_DIGITS ".-") || str_ends(str_of(kind->group), "."))
		at_fail(at(item, "group"), "\"%.64s\" is not an API group, which is a domain in lower case",
		        kind->group);
	if (!is_made_of(kind->kind, LOWER_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ-"))
		at_fail(at(item, "kind"), "\"%.64s\" is not the name of a kind", kind->kind);
	if (known && known->read == native_read)
		at_fail(at(item, "kind"), "Kubernetes' own %s cannot be described anew", kind->kind);
	for (size_t i = 0; i < catalog->count; i++)
		if (known == &catalog->kinds[i])
			at_fail(at(item, "kind"), "%.64s is described twice", kind->kind);
}

static void add_kind(struct catalog *catalog, struct field item)
{
	struct arena *arena = &catalog->arena;
	struct role_rule *rules = NULL;
	struct field role;

	only(item, CHOICES("group", "kind", "makesNoPods", "roles", "divisible", "suspend"));
	struct kind kind = {
		.group = kept_text(arena, item, "group") ?: "",
		.kind = kept_text(arena, item, "kind"),
		.makes_no_pods = at_true(item, "makesNoPods"),
		.divisible = at_true(item, "divisible"),
		.suspend = kept_path(arena, item, "suspend"),
	};
	check_identity(catalog, item, &kind);
	AT_EACH (role, at(item, "roles"))
		*ARENA_PUSH(arena, rules, kind.role_count) = parse_role(arena, role);
	kind.roles = rules;
	if (kind.makes_no_pods == (rules != NULL))
		at_fail(item, "give either roles or makesNoPods: true");
	if (kind.role_count > JOB_MAX_ROLES)
		at_fail(at(item, "roles"), "more than %d", JOB_MAX_ROLES);
	if (kind.divisible && (kind.role_count != 1 || rules->each || rules->times || !rules->replicas))
		at_fail(at(item, "divisible"),
		        "is for a kind of one role, with replicas and without each or times");
	if (catalog->count == CATALOG_MAX_KINDS)
		at_fail(item, "more than %d kinds", CATALOG_MAX_KINDS);
	if (!item.reading->failed)
		*ARENA_PUSH(arena, catalog->kinds, catalog->count) = kind;
}

int catalog_add(struct catalog *catalog, const struct yaml_doc *doc, const char *file, struct err *err)
{
	if (!json_object_get(doc->value, "kinds"))
		return err_set(err, EINVAL, "%s:%d: expected a mapping with the key \"kinds\"", file,
		               doc->line);

	AUTO_READING struct reading reading = reading_begin(NULL, NULL);
	struct field root = reading_view(&reading, doc->value, ""), item;

	only(root, CHOICES("kinds"));
	AT_EACH (item, at(root, "kinds"))
		add_kind(catalog, item);
	if (!reading.failed)
		return 0;
	*err = reading.err;
	return err_wrap(err, "%s:%d", file, yaml_line(doc, "%.*s", (int)strcspn(err->text, ": "), err->text));
}

/* Reading an object by the rules that describe its kind. */
#include "jobs/operators.h"

bool is_label_variable(const char *value)
{
	struct str name = str_of(value);

	return str_is(name, "$name") || str_is(name, "$role") || str_is(name, "$pod") ||
	       str_is(name, "$revision");
}

static void add_label(struct draft *draft, const struct label *label, struct field object)
{
	struct str value = str_of(label->value);

	if (str_is(value, "$name"))
		draft_owner(draft, label->key, object);
	else if (str_is(value, "$role"))
		draft_label(draft, label->key, draft->name);
	else if (str_is(value, "$pod"))
		draft_label(draft, label->key, LABEL_PER_POD);
	else if (str_is(value, "$revision"))
		draft_label(draft, label->key, LABEL_PER_REVISION);
	else
		draft_label(draft, label->key, label->value);
}

static struct draft begin(const struct role_rule *rule, struct field role, const char *name)
{
	if (rule->template)
		return draft_of(name, at(role, rule->template));

	struct draft draft = draft_blank(name, rule->pod_spec ? at(role, rule->pod_spec) : role);
	if (!rule->pod_spec)
		edit_add_container(draft_spec(&draft), "containers", "main", (struct asks){ 0 });
	else if (at_has(role, rule->pod_spec))
		json_object_set(draft.template, "spec", at_copy(role, rule->pod_spec));
	else
		at_fail(draft.source, "missing");
	return draft;
}

static void read_role(const struct kind *kind, const struct role_rule *rule, struct field object,
                      struct field role)
{
	const char *name = rule->name_from ? at_text(role, rule->name_from) : NULL;
	struct draft draft = begin(rule, role, name ?: rule->name ?: role.key ?: "main");

	for (const struct label *field = rule->fields; field && field->key; field++)
		edit_copy(strcmp(field->key, "resources") == 0 ? draft_container(&draft) : draft_spec(&draft),
		          field->key, at(role, field->value));
	draft.count = rule->default_replicas;
	if (rule->replicas)
		draft_count(&draft, role, rule->replicas, rule->default_replicas);
	if (rule->times)
		draft.count *= at_count(role, rule->times, 1);
	if (rule->claim_templates && at_has(role, rule->claim_templates))
		draft.claim_templates = at_copy_list(role, rule->claim_templates);
	for (const struct label *label = rule->labels; label && label->key; label++)
		add_label(&draft, label, object);
	draft.is_only_role =
		kind->role_count == 1 && (!rule->each || jv_len(at(object, rule->each).value) == 1);
	if (kind->finish_role)
		kind->finish_role(object, role, &draft);
	draft_finish(&draft);
}

static bool is_present(const struct role_rule *rule, struct field object)
{
	return at_has(object, rule->each ?: rule->template ?: rule->pod_spec ?: rule->fields->value);
}

void rules_read(const struct kind *kind, struct field object)
{
	for (const struct role_rule *rule = kind->roles; rule < kind->roles + kind->role_count; rule++) {
		struct field roles = at(object, rule->each ?: ""), role;

		if (rule->optional && !is_present(rule, object))
			continue;
		if (!rule->each) {
			read_role(kind, rule, object, object);
		} else if (jv_type(roles.value) == JV_ARRAY) {
			AT_EACH (role, roles)
				read_role(kind, rule, object, role);
		} else {
			if (!jv_present(roles.value))
				at_fail(roles, "missing");
			AT_EACH_MEMBER (role, roles)
				read_role(kind, rule, object, role);
		}
	}
}

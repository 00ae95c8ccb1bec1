#include "model/template_check.h"

#include <strings.h>

#include "model/field.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define PREFERRED "preferredDuringSchedulingIgnoredDuringExecution"

static const char *const pod_fields[] = {
	"affinity",          "containers",       "initContainers",
	"nodeSelector",      "tolerations",      "topologySpreadConstraints",
	"priorityClassName", "runtimeClassName", "schedulerName",
	"nodeName",          "hostNetwork",      NULL,
};

int template_check_strays(struct jv object, struct err *err)
{
	for (const char *const *field = pod_fields; *field; field++)
		if (jv_present(jv_get(object, *field)))
			return err_set(err, EINVAL, "%s: belongs in the pod's spec; check its indentation",
			               *field);
	return 0;
}

/* For objects that keep gaining fields: refuses only a known name in the wrong case or number. */
static int check_spelling(struct jv object, const char *const *known, struct err *err)
{
	struct str key;
	struct jv value;

	JV_EACH_MEMBER (key, value, object) {
		struct str typed = key;

		str_chop(&typed, "s");
		for (const char *const *name = known; *name; name++) {
			struct str stem = str_of(*name);

			str_chop(&stem, "s");
			if (stem.len == typed.len && strncasecmp(stem.at, typed.at, stem.len) == 0 &&
			    !str_is(key, *name))
				return err_set(err, EINVAL, "%s: unknown field; did you mean %s?", key.at,
				               *name);
		}
	}
	return 0;
}

static int check_resource_names(struct jv resources, const char *key, struct err *err)
{
	struct str name;
	struct jv value;

	JV_EACH_MEMBER (name, value, jv_get(resources, key))
		if (!str_is(name, "cpu") && !str_is(name, "memory") && !str_is(name, "ephemeral-storage") &&
		    !str_starts(name, "hugepages-") && !strchr(name.at, '/'))
			return err_set(err, EINVAL,
			               "%s.%.64s: a resource is cpu, memory, ephemeral-storage, "
			               "hugepages-SIZE or DOMAIN/NAME",
			               key, name.at);
	return 0;
}

static int check_resources(struct jv owner, struct err *err)
{
	struct jv resources = jv_get(owner, "resources");

	if (check_spelling(owner, CHOICES("resources", "ports"), err) < 0)
		return -EINVAL;
	for (const char *const *key = CHOICES("requests", "limits"); *key; key++)
		if (jv_present(jv_get(owner, *key)))
			return err_set(err, EINVAL, "%s: belongs under resources; check its indentation",
			               *key);
	if (field_known(resources, CHOICES("requests", "limits", "claims"), err) < 0 ||
	    check_resource_names(resources, "requests", err) < 0 ||
	    check_resource_names(resources, "limits", err) < 0)
		return field_within(err, "resources");
	return 0;
}

static int check_containers(struct jv spec, const char *key, struct err *err)
{
	struct jv container;
	size_t index = 0;

	JV_EACH (container, jv_get(spec, key)) {
		if (template_check_strays(container, err) < 0 || check_resources(container, err) < 0)
			return field_within(err, "%s[%zu]", key, index);
		index++;
	}
	return 0;
}

static int check_affinity(struct jv affinity, struct err *err)
{
	struct str key;
	struct jv rules;

	if (field_known(affinity, CHOICES("nodeAffinity", "podAffinity", "podAntiAffinity"), err) < 0)
		return field_within(err, "affinity");
	JV_EACH_MEMBER (key, rules, affinity)
		if (field_known(rules, CHOICES(REQUIRED, PREFERRED), err) < 0)
			return field_within(err, "affinity.%s", key.at);
	return 0;
}

int template_check(struct jv template, struct err *err)
{
	struct jv spec = jv_get(template, "spec");

	if (template_check_strays(template, err) < 0)
		return -EINVAL;
	if (check_spelling(spec, pod_fields, err) < 0 || check_resources(spec, err) < 0 ||
	    check_containers(spec, "initContainers", err) < 0 ||
	    check_containers(spec, "containers", err) < 0 ||
	    check_affinity(jv_get(spec, "affinity"), err) < 0)
		return field_within(err, "spec");
	if (!jv_len(jv_get(spec, "containers")))
		return err_set(err, EINVAL, "spec.containers: missing");
	return 0;
}

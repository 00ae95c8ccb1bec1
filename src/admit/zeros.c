/* A pod that asks for batch resources itself has no cpu or memory. A LimitRange then gives it some, which
 * makes it Burstable, and without one a ResourceQuota refuses it. An explicit zero prevents both. */
#include "admit/edit.h"
#include "admit/review.h"
#include "model/pod.h"

/* The LimitRanger plugin lists what it has set: "LimitRanger plugin set: cpu, memory request for container a;
 * cpu limit for init container b". `suffix` is such as " request for container a". */
static bool was_defaulted(const json_t *pod, const char *resource, const char *suffix)
{
	struct str rest = str_of(meta_get(pod, "annotations", "kubernetes.io/limit-ranger")), clause, name;

	str_skip(&rest, "LimitRanger plugin set:");
	while (str_next(&rest, ';', &clause)) {
		if (!str_chop(&clause, suffix))
			continue;
		while (str_next(&clause, ',', &name))
			if (str_is(str_trim(name), resource))
				return true;
	}
	return false;
}

/* `side` is "request" or "limit". */
static bool is_authors(const json_t *pod, const json_t *container, bool init, const char *side,
                       const char *resource)
{
	AUTO_FREE char *path = xasprintf("resources.%ss", side);
	AUTO_FREE char *suffix = xasprintf(" %s for %scontainer %s", side, init ? "init " : "",
	                                   json_string_value(json_object_get(container, "name")) ?: "");

	return json_object_get(edit_get(container, path), resource) && !was_defaulted(pod, resource, suffix);
}

bool zero_native_resources(json_t *pod)
{
	bool changed = false;
	json_t *container;
	size_t index;

	for (int init = 0; init < 2; init++) {
		json_array_foreach (edit_get(pod, init ? "spec.initContainers" : "spec.containers"), index,
		                    container) {
			for (int which = 0; which < AMOUNTS; which++) {
				const char *native = native_resource_names[which];
				json_t *resources = json_object_get(container, "resources");
				json_t *requests = json_object_get(resources, "requests");

				if (!json_object_get(requests, batch_resource_names[which]) ||
				    is_authors(pod, container, init, "request", native) ||
				    is_authors(pod, container, init, "limit", native))
					continue;
				json_object_set_new(requests, native, json_string("0"));
				json_object_set_new(edit_object(resources, "limits"), native,
				                    json_string("0"));
				changed = true;
			}
		}
	}
	return changed;
}

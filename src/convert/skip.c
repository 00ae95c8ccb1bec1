/* What is left alone, and why. */
#include "convert/steps.h"
#include "model/pod.h"

static const struct {
	const char *name, *reason;
} skips[] = {
	[CONVERT_SKIP_NONE] = { "none", "" },
	[CONVERT_SKIP_NO_POD] = { "no_pod", "it has no pod template" },
	[CONVERT_SKIP_OPTED_OUT] = { "opted_out", "it is labelled " CONVERT_OPT_IN_LABEL "=false" },
	[CONVERT_SKIP_SYSTEM_NAMESPACE] = { "system_namespace", "it is in a system namespace" },
	[CONVERT_SKIP_CRITICAL] = { "critical", "it is a static pod or has a system-critical priority" },
	[CONVERT_SKIP_DAEMON_SET] = { "daemon_set",
	                              "a DaemonSet's pods must run on every node, idle or not" },
	[CONVERT_SKIP_KOORDINATOR] = { "koordinator", "it already has batch or mid resources, or one of "
	                                              "Koordinator's classes" },
	[CONVERT_SKIP_WINDOWS] = { "windows", "it runs on Windows" },
	[CONVERT_SKIP_HUGE_PAGES] = { "huge_pages",
	                              "Kubernetes allows huge pages only beside cpu or memory" },
	[CONVERT_SKIP_POD_RESOURCES] = { "pod_resources", "its containers share spec.resources, which cannot "
	                                                  "hold batch resources" },
	[CONVERT_SKIP_NOT_CONVERTED] = { "not_converted", "it has no " CONVERT_POD_ANNOTATION " annotation" },
};

const char *convert_skip_name(enum convert_skip skip)
{
	return skips[skip].name;
}

const char *convert_skip_reason(enum convert_skip skip)
{
	return skips[skip].reason;
}

bool convert_is_system_namespace(const char *name)
{
	struct str text = str_of(name);

	/* Kubernetes reserves the prefix "kube-", and OpenShift its own. */
	return str_starts(text, "kube-") || str_starts(text, "openshift-") ||
	       str_is(text, "gleaner-system") || str_is(text, "koordinator-system");
}

static bool opted_out(const json_t *object)
{
	const json_t *label = json_at(object, "metadata", "labels", CONVERT_OPT_IN_LABEL);

	return json_is_false(label) || strcmp(json_cstr(label), "false") == 0;
}

static bool is_daemon_set(const json_t *object_or_reference)
{
	return str_ends(str_of(json_cstr(json_object_get(object_or_reference, "kind"))), "DaemonSet");
}

enum convert_skip object_skip(const json_t *object, const struct convert_options *options)
{
	const char *namespace = json_cstr(json_at(object, "metadata", "namespace"));
	json_t *owner;
	size_t i;

	if (convert_is_system_namespace(*namespace ? namespace : options->namespace))
		return CONVERT_SKIP_SYSTEM_NAMESPACE;
	if (is_daemon_set(object))
		return CONVERT_SKIP_DAEMON_SET;
	json_array_foreach (json_at(object, "metadata", "ownerReferences"), i, owner)
		if (is_daemon_set(owner))
			return CONVERT_SKIP_DAEMON_SET;
	return opted_out(object) ? CONVERT_SKIP_OPTED_OUT : CONVERT_SKIP_NONE;
}

static bool any_names_resource(const json_t *containers, const char *prefix)
{
	json_t *container;
	size_t i;

	json_array_foreach (containers, i, container)
		if (names_resource(container, prefix))
			return true;
	return false;
}

/* The containers that run side by side: all but the init containers that are no sidecars. */
static size_t count_lasting(const json_t *spec)
{
	size_t count = json_array_size(json_object_get(spec, "containers")), i;
	json_t *container;

	json_array_foreach (json_object_get(spec, "initContainers"), i, container)
		count += strcmp(json_cstr(json_object_get(container, "restartPolicy")), "Always") == 0;
	return count;
}

enum convert_skip pod_skip(const json_t *pod)
{
	const json_t *spec = json_object_get(pod, "spec"), *labels = json_at(pod, "metadata", "labels");
	struct str class = str_of(json_cstr(json_object_get(spec, "priorityClassName")));
	json_auto_t *containers = pod_containers(pod);

	if (opted_out(pod))
		return CONVERT_SKIP_OPTED_OUT;
	if (str_starts(class, "system-") ||
	    json_at(pod, "metadata", "annotations", "kubernetes.io/config.mirror"))
		return CONVERT_SKIP_CRITICAL;
	if (json_object_get(labels, "koordinator.sh/qosClass") ||
	    json_object_get(labels, "koordinator.sh/priority-class") || str_starts(class, "koord-") ||
	    any_names_resource(containers, "kubernetes.io/batch-") ||
	    any_names_resource(containers, "kubernetes.io/mid-"))
		return CONVERT_SKIP_KOORDINATOR;
	if (strcmp(json_cstr(json_at(spec, "os", "name")), "windows") == 0 ||
	    strcmp(json_cstr(json_at(spec, "nodeSelector", "kubernetes.io/os")), "windows") == 0)
		return CONVERT_SKIP_WINDOWS;
	if (names_resource(spec, "hugepages-") || any_names_resource(containers, "hugepages-"))
		return CONVERT_SKIP_HUGE_PAGES;
	if ((names_resource(spec, "cpu") || names_resource(spec, "memory")) && count_lasting(spec) > 1)
		return CONVERT_SKIP_POD_RESOURCES;
	return CONVERT_SKIP_NONE;
}

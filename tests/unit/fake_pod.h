/* Pod objects, and their cgroups on the fake node. */
#pragma once

#include "fake_node.h"
#include "json_text.h"
#include "model/pod.h"

#define ASKS_BATCH(mcpu, memory)                                                                             \
	"{'requests': {'kubernetes.io/batch-cpu': '" mcpu "', 'kubernetes.io/batch-memory': '" memory "'},"  \
	" 'limits': {'kubernetes.io/batch-cpu': '" mcpu "', 'kubernetes.io/batch-memory': '" memory "'}}"

struct fake_pod {
	/* For the test to fill in. */
	const char *resources; /* of its one container; NULL is none */
	bool labelled_batch;
	const char *owner;
	int64_t priority;
	enum kube_qos qos;
	int64_t mcpu;                     /* what it uses */
	const char *labels, *annotations; /* members of a JSON object, or NULL */

	char uid[POD_UID_SIZE], id[CONTAINER_ID_SIZE];
	char cgroup[128], container[256];
	int64_t cpu_ns;
};

/* Gives it a name and its two cgroups. `outside` is a directory for the container's, or NULL for the pod's.
 */
static inline void fake_pod_make(struct fake_pod *pod, const char *outside)
{
	static const char *const parents[] = { KUBEPODS, BURSTABLE, BEST_EFFORT };
	static int number;

	number++;
	AUTO_FREE char *uid = xasprintf("00000000-0000-0000-0000-%012d", number),
		       *id = xasprintf("%064d", number);
	AUTO_FREE char *cgroup = xasprintf("%s/pod%s", parents[pod->qos], uid);
	str_copy(pod->uid, sizeof(pod->uid), str_of(uid));
	str_copy(pod->id, sizeof(pod->id), str_of(id));
	str_copy(pod->cgroup, sizeof(pod->cgroup), str_of(cgroup));
	snprintf(pod->container, sizeof(pod->container), "%s/%s", outside ?: cgroup, id);
	make_cgroup(pod->cgroup);
	make_cgroup(pod->container);
}

static inline struct pod *fake_pod_spec(const struct fake_pod *pod)
{
	static const char *const classes[] = { "Guaranteed", "Burstable", "BestEffort" };
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	AUTO_FREE char *text = xasprintf(
		"{'metadata': {'name': 'p%s', 'namespace': 'test', 'uid': '%s', 'labels': {%s}, 'annotations': {%s},"
		"              'ownerReferences': [{'uid': '%s', 'controller': true}]},"
		" 'spec': {'priority': %" PRId64 ", 'containers': [{'name': 'main', 'resources': %s}]},"
		" 'status': {'phase': 'Running', 'qosClass': '%s', 'startTime': '1970-01-01T00:00:01Z', "
		"'containerStatuses':"
		"            [{'name': 'main', 'containerID': 'containerd://%s', 'state': {'running': "
		"{}}}]}}",
		pod->uid, pod->uid, pod->labelled_batch ? "'koordinator.sh/qosClass': 'BE'" : pod->labels ?: "", pod->annotations ?: "",
		pod->owner ?: "", pod->priority, pod->resources ?: "{}", classes[pod->qos], pod->id);
	AUTO_FREE char *json = requoted(text);
	struct pod *spec = NULL;
	struct jv object;
	struct err err;

	assert_int_equal(jv_parse(parser, str_of(json), &object, &err), 0);
	assert_int_equal(pod_parse(object, &spec, &err), 0);
	return spec;
}

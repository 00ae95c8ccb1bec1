#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "model/node.h"
#include "model/pod.h"

#define MIB (INT64_C(1) << 20)
#define CPU "'" BATCH_CPU_NAME "'"
#define MEMORY "'" BATCH_MEMORY_NAME "'"
#define WORKER                                                                                               \
	"{'name': 'main', 'resources': {'requests': {" CPU ": '500'}, 'limits': {" CPU ": '1k', " MEMORY     \
	": '64Mi'}}}"

/* The cases are written with single quotes, and ~ for a quote inside a string. */
static struct jv object_of(struct jv_parser *parser, char *text)
{
	AUTO_FREE char *json = xcalloc(strlen(text) + 1, 2);
	struct jv object = { 0 };
	char *to = json;

	for (const char *c = text; *c; c++) {
		if (*c == '~')
			*to++ = '\\';
		*to++ = (char)(*c == '\'' || *c == '~' ? '"' : *c);
	}
	free(text);
	assert_int_equal(jv_parse(parser, str_of(json), &object, NULL), 0);
	return object;
}

static struct pod *pod_of(const char *metadata, const char *spec, const char *status)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	char *text = xasprintf("{'metadata': {'name': 'p', 'uid': 'u-1'%s%s}, 'spec': {%s}, 'status': {%s}}",
	                       *metadata ? ", " : "", metadata, spec, status);
	struct pod *pod = NULL;

	assert_int_equal(pod_parse(object_of(parser, text), &pod, NULL), 0);
	return pod;
}

static void classes_follow_labels_then_priority_then_qos(void **state)
{
	static const struct {
		const char *labels, *priority, *qos_class;
		enum koord_qos qos;
		enum koord_class class;
		int64_t value;
		bool batch;
	} cases[] = {
		{ "", "0", "Guaranteed", KOORD_QOS_LSR, KOORD_CLASS_PROD, 9500, false },
		{ "", "0", "BestEffort", KOORD_QOS_BE, KOORD_CLASS_BATCH, 5500, false },
		{ "'koordinator.sh/qosClass': 'BE'", "7999", "Burstable", KOORD_QOS_BE, KOORD_CLASS_MID, 7999,
		  true },
		{ "'koordinator.sh/qosClass': 'be'", "6000", "Burstable", KOORD_QOS_LS, KOORD_CLASS_PROD,
		  6000, false },
		{ "'koordinator.sh/priority-class': 'koord-free'", "0", "Burstable", KOORD_QOS_LS,
		  KOORD_CLASS_FREE, 3500, false },
		{ "'koordinator.sh/priority-class': 'other'", "5000", "Burstable", KOORD_QOS_LS,
		  KOORD_CLASS_PROD, 5000, false },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_FREE char *labels = xasprintf("'labels': {%s}", cases[i].labels);
		AUTO_FREE char *spec = xasprintf("'priority': %s", cases[i].priority);
		AUTO_FREE char *status = xasprintf("'qosClass': '%s'", cases[i].qos_class);
		struct pod *pod = pod_of(labels, spec, status);

		assert_int_equal(pod->qos, cases[i].qos);
		assert_int_equal(pod->class, cases[i].class);
		assert_int_equal(pod->priority_value, cases[i].value);
		assert_int_equal(pod->batch, cases[i].batch);
		pod_free(pod);
	}
}

static void a_pods_batch_limit_is_its_peak(void **state)
{
	static const struct {
		const char *spec;
		int64_t mcpu, bytes;
	} cases[] = {
		{ "'containers': [" WORKER "]", 1000, 64 * MIB },
		{ "'containers': [" WORKER ", {'name': 'bare'}]", 1000, 64 * MIB },
		{ "'containers': [" WORKER ", {'name': 'b', 'resources': {'requests': {" CPU ": '1'}}}]",
		  NO_LIMIT, NO_LIMIT },
		{ "'containers': [" WORKER "], 'initContainers': [{'name': 'i', 'resources': {'limits': {" CPU
		  ": '3k', " MEMORY ": '1Mi'}}}]",
		  3000, 64 * MIB },
		{ "'containers': [" WORKER
		  "], 'initContainers': [{'name': 's', 'restartPolicy': 'Always', 'resources': "
		  "{'requests': {'cpu': '50m', 'memory': '8Mi'}, 'limits': {'cpu': '200m'}}}]",
		  1200, 72 * MIB },
		{ "'containers': [" WORKER "], 'overhead': {'cpu': '250m', 'memory': '16Mi'}", 1250,
		  80 * MIB },
		{ "'containers': [{'name': 'web', 'resources': {'limits': {'cpu': '1', 'memory': '1Gi'}}}]",
		  NO_LIMIT, NO_LIMIT },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct pod *pod = pod_of("", cases[i].spec, "");

		assert_int_equal(pod->demand.batch_limit[AMOUNT_CPU], cases[i].mcpu);
		assert_int_equal(pod->demand.batch_limit[AMOUNT_MEMORY], cases[i].bytes);
		pod_free(pod);
	}
}

static void a_raised_limit_counts_once_the_kubelet_has_enacted_it(void **state)
{
	struct pod *pod = pod_of(
		"",
		"'containers': [{'name': 'main', 'resources': {'limits': {'cpu': '64', 'memory': '1Mi'}}}]",
		"'containerStatuses': [{'name': 'main', 'containerID': 'cri-o://abc', 'resources': "
		"{'limits': {'cpu': '1', 'memory': '2Mi'}}}]");

	assert_int_equal(pod->demand.limit[AMOUNT_CPU], 1000);
	assert_int_equal(pod->demand.limit[AMOUNT_MEMORY], MIB);
	assert_int_equal(pod->containers.at[0].highest_limit_mcpu, 64000);
	assert_string_equal(pod->containers.at[0].runtime, "cri-o");
	assert_string_equal(pod->containers.at[0].id, "abc");
	pod_free(pod);
}

static void a_mirror_is_never_batch_work_and_names_only_a_hash(void **state)
{
	struct pod *mirror =
		pod_of("'annotations': {'kubernetes.io/config.mirror': '0123456789abcdef0123456789abcdef'}",
	               "'containers': [" WORKER "]", "");
	struct pod *forged = pod_of(
		"'annotations': {'kubernetes.io/config.mirror': '07450722-5000-4afc-a8c6-8ff157bff179'}", "",
		"");

	assert_true(mirror->critical && !mirror->batch);
	assert_string_equal(mirror->cgroup_uid, "0123456789abcdef0123456789abcdef");
	assert_string_equal(forged->cgroup_uid, "u-1");
	pod_free(mirror);
	pod_free(forged);
}

static void malformed_resources_are_that_pods_problem(void **state)
{
	struct pod *pod =
		pod_of("'labels': {'koordinator.sh/qosClass': 'BE'}",
	               "'containers': [{'name': 'main', 'resources': {'requests': {'cpu': 'lots'}}}]", "");

	assert_non_null(strstr(pod->problem, "lots"));
	assert_true(pod->batch && pod->demand.batch_limit[AMOUNT_CPU] == NO_LIMIT);
	pod_free(pod);
}

static void a_node_rounds_down_and_reserves_the_larger(void **state)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	char *text = xstrdup(
		"{'metadata': {'uid': 'n', 'annotations': {'node.koordinator.sh/reservation': "
		"'{~resources~: {~cpu~: 20, ~memory~: ~0.1Gi~}, ~reservedCPUs~: ~0-9~}'}, 'managedFields': ["
		"{'manager': 'gleaner', 'fieldsV1': {'f:status': {'f:capacity': {'f:" BATCH_MEMORY_NAME
		"': {}}}}},"
		"{'manager': 'other', 'fieldsV1': {'f:status': {'f:capacity': {'f:" BATCH_CPU_NAME
		"': {}}}}}]},"
		"'status': {'capacity': {'cpu': '100', 'memory': '1.1Gi', " CPU
		": '3k'}, 'allocatable': {'cpu': '95', 'memory': '0.1Gi'}}}");
	struct node *node = NULL;

	assert_int_equal(node_parse(object_of(parser, text), &node, NULL), 0);
	assert_int_equal(node->capacity[AMOUNT_MEMORY], 1181116006);
	assert_int_equal(node->reservation[AMOUNT_MEMORY], 107374183);
	assert_int_equal(node_reserved(node, AMOUNT_CPU), 10000);
	assert_int_equal(node_reserved(node, AMOUNT_MEMORY), 1024 * MIB);
	assert_int_equal(node->batch_capacity[AMOUNT_CPU], 3000);
	assert_int_equal(node->batch_allocatable[AMOUNT_CPU], NODE_ABSENT);
	assert_string_equal(node->batch_manager, "other");
	node_free(node);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(classes_follow_labels_then_priority_then_qos),
		cmocka_unit_test(a_pods_batch_limit_is_its_peak),
		cmocka_unit_test(a_raised_limit_counts_once_the_kubelet_has_enacted_it),
		cmocka_unit_test(a_mirror_is_never_batch_work_and_names_only_a_hash),
		cmocka_unit_test(malformed_resources_are_that_pods_problem),
		cmocka_unit_test(a_node_rounds_down_and_reserves_the_larger),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fit_support.h"

#define CPU(name, cpu, more) "{name: " name ", resources: {requests: {cpu: " cpu "}}, " more "},"
#define SIDECAR "restartPolicy: Always"
#define RESIZING(running, granted, reason)                                                                   \
	"status: {containerStatuses: [{name: a, resources: {requests: {cpu: " running "}}, "                 \
	"allocatedResources: {cpu: " granted "}}], conditions: [{type: PodResizePending, reason: " reason    \
	"}]}"

static int64_t requested(const char *pod, const char *name)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	AUTO_ARENA struct arena arena = { 0 };
	struct resources requests;
	struct err err;

	assert_int_equal(pod_requests(&arena, jv_of_yaml(parser, pod), &requests, &err), 0);
	return resources_amount(&requests, name);
}

static void an_init_container_runs_beside_earlier_sidecars_only(void **state)
{
	assert_int_equal(requested("spec: {containers: [" CPU("a", "1", "") CPU("b", "250m", "") "]}", "cpu"),
	                 1250);
	assert_int_equal(requested("spec: {initContainers: [" CPU("i", "4", "") "], containers: [" CPU(
					   "a", "1", "") "]}",
	                           "cpu"),
	                 4000);
	assert_int_equal(requested("spec: {initContainers: [" CPU("s", "1", SIDECAR)
	                                   CPU("i", "4", "") "], containers: [" CPU("a", "1", "") "]}",
	                           "cpu"),
	                 5000);
	assert_int_equal(requested("spec: {initContainers: [" CPU("i", "4", "")
	                                   CPU("s", "1", SIDECAR) "], containers: [" CPU("a", "1", "") "]}",
	                           "cpu"),
	                 4000);
	assert_int_equal(requested("spec: {initContainers: [" CPU("s", "2", SIDECAR) "], containers: [" CPU(
					   "a", "1", "") "]}",
	                           "cpu"),
	                 3000);
}

static void pod_level_amounts_replace_and_overhead_adds(void **state)
{
	const char *pod =
		"spec: {overhead: {cpu: 100m}, resources: {requests: {cpu: 3, x.io/gpu: 9}}, " ASKING(
			"cpu: 1, memory: 5, x.io/gpu: 1") "}";

	assert_int_equal(requested(pod, "cpu"), 3100);
	assert_int_equal(requested(pod, "memory"), 5);
	assert_int_equal(requested(pod, "x.io/gpu"), 1);
}

static void a_resize_holds_the_most_unless_it_is_infeasible(void **state)
{
#define SPEC(cpu) "spec: {containers: [" CPU("a", cpu, "") "]}\n"
	assert_int_equal(requested(SPEC("1") RESIZING("2", "1", "Deferred"), "cpu"), 2000);
	assert_int_equal(requested(SPEC("1") RESIZING("2", "3", "Deferred"), "cpu"), 3000);
	assert_int_equal(requested(SPEC("64") RESIZING("2", "2", "Deferred"), "cpu"), 64000);
	assert_int_equal(requested(SPEC("64") RESIZING("2", "2", "Infeasible"), "cpu"), 2000);
}

static void amounts_are_added_before_they_are_rounded(void **state)
{
#define MEMORY(amount) "{resources: {requests: {memory: " amount "}}},"
	assert_int_equal(requested("spec: {containers: [" MEMORY("0.1Gi") "]}", "memory"), 107374183);
	assert_int_equal(requested("spec: {containers: [" MEMORY("0.1Gi") MEMORY("0.1Gi") "]}", "memory"),
	                 214748365);
	assert_int_equal(
		requested("spec: {containers: [" MEMORY("100m") MEMORY("1e3") MEMORY("44k") "]}", "memory"),
		45001);
	assert_int_equal(
		requested("spec: {containers: [" MEMORY("9223372036854775807") MEMORY("8Ei") "]}", "memory"),
		INT64_MAX);
	assert_int_equal(requested("spec: {" ASKING("cpu: 0.1") "}", "cpu"), 100);
	assert_int_equal(requested("spec: {" ASKING("cpu: 1n") "}", "cpu"), 1);
}

static void each_kind_says_how_many_it_wants(void **state)
{
#define TEMPLATE "template: {spec: {" ONE_CPU "}}"
	static const struct {
		const char *yaml;
		int wanted;
	} cases[] = {
		{ POD(ONE_CPU), 1 },
		{ "{kind: Deployment, spec: {" TEMPLATE "}}", 1 },
		{ "{kind: ReplicaSet, spec: {replicas: 0, " TEMPLATE "}}", 0 },
		{ "{kind: StatefulSet, spec: {replicas: 7, " TEMPLATE "}}", 7 },
		{ "{kind: Job, spec: {completions: 9, " TEMPLATE "}}", 1 },
		{ "{kind: Job, spec: {parallelism: 5, completions: 3, " TEMPLATE "}}", 3 },
		{ "{kind: CronJob, spec: {jobTemplate: {spec: {parallelism: 4, " TEMPLATE "}}}}", 4 },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_WORKLOAD struct workload workload = workload_of(cases[i].yaml);

		assert_int_equal(workload.wanted, cases[i].wanted);
		assert_string_equal(workload.namespace, "default");
		assert_int_equal(resources_amount(&workload.resources.containers[0].requests, "cpu"), 1000);
	}
}

static void a_wrong_field_is_named_by_its_path(void **state)
{
	static const char *const cases[][2] = {
		{ POD(ASKING("cpu: lots")), "spec.containers[0].resources.requests.cpu: " },
		{ POD(ASKING("memory: -1")),
		  "spec.containers[0].resources.requests.memory: must not be negative" },
		{ POD(ASKING("gpu: 1")),
		  "spec.containers[0].resources.requests.gpu: a resource is cpu, memory," },
		{ POD("containers: [{resources: {request: {cpu: 1}}}]"),
		  "spec.containers[0].resources.request: unknown field" },
		{ POD("containers: [{resource: {}}]"),
		  "spec.containers[0].resource: unknown field; did you mean resources?" },
		{ POD("containers: [{limits: {}}]"), "spec.containers[0].limits: belongs under resources" },
		{ POD("containers: [{tolerations: []}]"),
		  "spec.containers[0].tolerations: belongs in the pod's spec" },
		{ POD("containers: {name: c}"), "spec.containers: expected a list, found a mapping" },
		{ POD("containers: [nginx]"), "spec.containers[0]: expected a mapping, found a string" },
		{ POD(""), "spec.containers: missing" },
		{ POD(ONE_CPU "nodeselector: {}"),
		  "spec.nodeselector: unknown field; did you mean nodeSelector?" },
		{ POD(ONE_CPU "nodeSelector: {gpu: yes}"),
		  "spec.nodeSelector.gpu: expected a string in quotes" },
		{ POD(ONE_CPU "tolerations: [{operator: exists}]"),
		  "spec.tolerations[0].operator: \"exists\" is not one of" },
		{ POD(ONE_CPU "affinity: {podAffinity: {required: []}}"),
		  "spec.affinity.podAffinity.required: unknown field" },
		{ POD(ONE_CPU APART("{}")),
		  "spec.affinity.podAntiAffinity." REQUIRED "[0].topologyKey: missing" },
		{ POD(ONE_CPU APART("{topologyKey: a, labelSelector: {app: web}}")),
		  "spec.affinity.podAntiAffinity." REQUIRED "[0].labelSelector.app: unknown field" },
		{ POD(ONE_CPU SPREAD(SKEW("zone", 0, ""))),
		  "spec.topologySpreadConstraints[0].maxSkew: 0 is outside 1 to" },
		{ "{kind: Deployment, spec: {replicas: '3'}}",
		  "spec.replicas: expected an integer, found a string" },
		{ "{kind: Deployment, spec: {nodeSelector: {}}}",
		  "spec.nodeSelector: belongs in the pod's spec" },
		{ "{kind: CronJob, spec: {}}", "spec.jobTemplate.spec.template: missing" },
		{ "{kind: Service}", "kind: \"Service\" is not a workload" },
	};
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct workload workload;
		struct err err;

		assert_int_equal(workload_parse(jv_of_yaml(parser, cases[i][0]), NULL, &workload, &err),
		                 -EINVAL);
		err.text[strlen(cases[i][1])] = '\0';
		assert_string_equal(err.text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_init_container_runs_beside_earlier_sidecars_only),
		cmocka_unit_test(pod_level_amounts_replace_and_overhead_adds),
		cmocka_unit_test(a_resize_holds_the_most_unless_it_is_infeasible),
		cmocka_unit_test(amounts_are_added_before_they_are_rounded),
		cmocka_unit_test(each_kind_says_how_many_it_wants),
		cmocka_unit_test(a_wrong_field_is_named_by_its_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

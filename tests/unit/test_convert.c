#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buf.h"
#include "base/yaml.h"
#include "convert/convert.h"
#include "convert/record.h"

#define POD(spec) "{kind: Pod, spec: {" spec "}}"
#define MAIN(fields) "containers: [{name: a, " fields "}]"
#define PLAIN MAIN("resources: {requests: {cpu: 1}}")
#define JOB(spec, pod) "{kind: Job, spec: {" spec " template: {spec: {" pod PLAIN "}}}}"
#define CPU "kubernetes.io/batch-cpu"
#define MEMORY "kubernetes.io/batch-memory"
#define IGNORE "{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: 'True'}]}"
#define FAIL_ON_EXIT "{action: FailJob, onExitCodes: {operator: NotIn, values: [0]}}"

static const struct convert_options defaults;

static json_t *json_of(const char *yaml)
{
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
	struct err err;

	if (yaml_parse(yaml, strlen(yaml), "test", &docs, &err) < 0)
		fail_msg("%s in %s", err.text, yaml);
	return json_incref(docs.docs[0].value);
}

/* The order of keys counts. */
static void assert_same(const json_t *is, const json_t *should_be)
{
	AUTO_FREE char *a = json_dumps(is, JSON_ENCODE_ANY), *b = json_dumps(should_be, JSON_ENCODE_ANY);

	assert_string_equal(a ?: "nothing", b ?: "nothing");
}

static void assert_is(const json_t *value, const char *yaml)
{
	json_auto_t *expected = json_of(yaml);

	assert_same(value, expected);
}

static json_t *apply(__typeof__(convert_object) *direction, const json_t *object,
                     const struct convert_options *options)
{
	AUTO_CONVERT_RESULT struct convert_result result = { 0 };
	struct err err;

	if (direction(object, options, &result, &err) < 0)
		fail_msg("%s", err.text);
	assert_int_equal(result.skip, CONVERT_SKIP_NONE);
	return TAKE(result.object);
}

/* Also checks that converting again changes nothing, and that the reverse is exact. */
static json_t *converted_with(const char *yaml, const struct convert_options *options)
{
	json_auto_t *original = json_of(yaml);
	json_t *object = apply(convert_object, original, options);

	assert_non_null(object);
	assert_is(original, yaml);
	assert_same(apply(convert_object, object, options), NULL);

	json_auto_t *restored = apply(convert_reverse, object, &defaults);
	assert_same(restored, original);
	return object;
}

static json_t *converted(const char *yaml)
{
	return converted_with(yaml, &defaults);
}

static json_t *container_of(const json_t *pod, const char *list)
{
	return json_array_get(json_at(pod, "spec", list), 0);
}

static json_t *resources_of(const json_t *pod)
{
	return json_object_get(container_of(pod, "containers"), "resources");
}

static void assert_warns(const char *yaml, const char *words)
{
	AUTO_CONVERT_RESULT struct convert_result result = { 0 };
	json_auto_t *object = json_of(yaml);
	struct err err;

	assert_int_equal(convert_object(object, &defaults, &result, &err), 0);
	assert_int_equal(result.warnings.len, words ? 1 : 0);
	if (words && !strstr(result.warnings.at[0], words))
		fail_msg("\"%s\" lacks \"%s\"", result.warnings.at[0], words);
}

static void amounts_move_to_batch_resources_in_place(void **state)
{
	static const char *const cases[][2] = {
		{ "{requests: {cpu: 500m, memory: 1Gi}}", "{requests: {" CPU ": '500', " MEMORY ": 1Gi}}" },
		{ "{limits: {memory: 1e9, x.io/gpu: 1, cpu: 2}}",
		  "{limits: {" MEMORY ": 1e9, x.io/gpu: 1, " CPU ": '2000'}}" },
		{ "{requests: {cpu: 0.1}, limits: {cpu: '1.0001'}}",
		  "{requests: {" CPU ": '100'}, limits: {" CPU ": '1001'}}" },
		{ "{requests: {cpu: 0}, claims: [{name: c}]}",
		  "{requests: {" CPU ": '0'}, claims: [{name: c}]}" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_FREE char *yaml = xasprintf(
			POD("overhead: {cpu: 250m}, " MAIN(
				"resources: %s") ", initContainers: "
		                                 "[{name: s, restartPolicy: Always, resources: %s}]"),
			cases[i][0], cases[i][0]);
		json_auto_t *pod = converted(yaml);

		assert_is(resources_of(pod), cases[i][1]);
		assert_is(json_object_get(container_of(pod, "initContainers"), "resources"), cases[i][1]);
		assert_is(json_at(pod, "spec", "overhead"), "{cpu: 250m}");
		assert_is(json_at(pod, "metadata", "labels"), "{koordinator.sh/qosClass: BE}");
		assert_is(json_at(pod, "spec", "priorityClassName"), "gleaner-batch");
	}
}

/* Clusters hold annotations in this form, so every later version must read it. */
static void version_1_of_the_annotation_is_read(void **state)
{
	json_auto_t *pod = json_of("{kind: Pod, metadata: {labels: {koordinator.sh/qosClass: BE}, "
	                           "annotations: {gleaner.dev/original: '"
	                           "{\"version\":1,\"containers\":{\"a\":{\"limits\":{\"cpu\":\"1.50\"}}},"
	                           "\"was\":{\"priorityClassName\":\"x\"}}'}},"
	                           " spec: {priorityClassName: gleaner-batch, " MAIN(
					   "resources: {limits: {" CPU ": 1.5k}}") "}}");
	json_auto_t *restored = apply(convert_reverse, pod, &defaults);

	assert_is(restored, POD("priorityClassName: x, " MAIN("resources: {limits: {cpu: '1.50'}}")));
}

static void priority_stays_consistent_with_the_class(void **state)
{
	const char *admitted =
		POD("priority: 7, preemptionPolicy: PreemptLowerPriority, priorityClassName: x, " PLAIN);
	json_auto_t *left_to_plugin = converted(admitted);
	json_auto_t *filled =
		converted_with(admitted, &(struct convert_options){ .priority = &(int32_t){ -100 } });
	json_auto_t *untrusted =
		apply(convert_reverse, filled, &(struct convert_options){ .at_admission = true });

	assert_null(json_at(left_to_plugin, "spec", "priority"));
	assert_null(json_at(left_to_plugin, "spec", "preemptionPolicy"));
	assert_is(json_at(filled, "spec", "priority"), "-100");
	assert_is(json_at(filled, "spec", "preemptionPolicy"), "Never");
	assert_is(untrusted, POD("priorityClassName: x, " PLAIN));
	/* On a second call the plugin has run for the last time, and its values must stay. */
	assert_same(apply(convert_object, filled, &defaults), NULL);
}

static void what_was_added_since_is_converted_too(void **state)
{
	json_auto_t *pod = converted(POD(MAIN("resources: {limits: {cpu: 2}}")));

	/* As the API server, a LimitRange and another webhook leave it. */
	json_object_set_new(resources_of(pod), "requests", json_of("{" CPU ": 2k, cpu: 100m, memory: 64Mi}"));
	json_array_append_new(json_at(pod, "spec", "containers"),
	                      json_of("{name: mesh, resources: {requests: {cpu: 50m}}}"));

	json_auto_t *again = apply(convert_object, pod, &defaults),
		    *restored = apply(convert_reverse, again, &defaults);
	assert_is(json_at(again, "spec", "containers"),
	          "[{name: a, resources: {limits: {" CPU ": '2000'}, requests: {" CPU ": '2000', " MEMORY
	          ": 64Mi}}},"
	          " {name: mesh, resources: {requests: {" CPU ": '50'}}}]");
	assert_is(json_at(restored, "spec", "containers"),
	          "[{name: a, resources: {limits: {cpu: 2}, requests: {cpu: '2', memory: 64Mi}}},"
	          " {name: mesh, resources: {requests: {cpu: 50m}}}]");
}

static void an_edit_after_conversion_survives_the_reverse(void **state)
{
	json_auto_t *pod = converted(POD(MAIN("resources: {requests: {cpu: 1, memory: 1Gi}}")));
	json_auto_t *folded = converted(POD("resources: {requests: {cpu: 1}}, " MAIN("")));

	json_object_set_new(resources_of(pod), "requests", json_of("{" CPU ": 1500}"));
	json_object_set_new(resources_of(folded), "requests", json_of("{" CPU ": 1500}"));

	json_auto_t *restored = apply(convert_reverse, pod, &defaults),
		    *unfolded = apply(convert_reverse, folded, &defaults);
	assert_is(restored, POD(MAIN("resources: {requests: {cpu: 1500m}}")));
	assert_same(unfolded, restored);
}

static void native_amounts_are_kept_on_request(void **state)
{
	const struct convert_options options = { .native_requests = { "0", "4Mi" },
		                                 .native_limits = { NULL, CONVERT_OWN_AMOUNT } };
	json_auto_t *pod = converted_with(POD(MAIN("resources: {limits: {cpu: 1, memory: 1Gi}}")), &options);

	assert_is(resources_of(pod), "{limits: {" CPU ": '1000', " MEMORY
	                             ": 1Gi, memory: 1Gi}, requests: {cpu: '0', memory: 4Mi}}");
}

static void pod_level_amounts_go_to_a_single_container(void **state)
{
	json_auto_t *pod =
		converted(POD("resources: {requests: {cpu: 2, memory: 1Gi}, limits: {cpu: 3, memory: 2Gi}}, "
	                      "initContainers: [{name: i, resources: {requests: {cpu: 100m}}}], " MAIN(
				      "resources: {requests: {memory: 1Mi}, limits: {cpu: 1}}")));

	assert_null(json_at(pod, "spec", "resources"));
	assert_is(resources_of(pod), "{requests: {" MEMORY ": 1Gi, " CPU ": '1000'}, limits: {" CPU
	                             ": '1000', " MEMORY ": 2Gi}}");
	assert_is(json_object_get(container_of(pod, "initContainers"), "resources"),
	          "{requests: {" CPU ": '100', " MEMORY ": 1Gi}, limits: {" CPU ": '3000', " MEMORY
	          ": 2Gi}}");
}

static void the_downward_api_gives_what_it_gave_before(void **state)
{
	static const char *const cases[][2] = {
		{ "resource: limits.cpu", "2" },
		{ "resource: limits.cpu, divisor: 1m", "1500" },
		{ "resource: limits.cpu, divisor: '0'", "2" },
		{ "resource: requests.cpu, divisor: 1m", "1500" },
		{ "resource: requests.memory", "1000000000" },
		{ "resource: requests.memory, divisor: 1Mi", "954" },
		{ "resource: limits.memory, containerName: i, divisor: 1Ki", "65536" },
		{ "resource: limits.memory", "" },
		{ "resource: requests.cpu, containerName: i", "" },
		{ "resource: limits.ephemeral-storage", "" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_FREE char *yaml = xasprintf(
			POD("initContainers: [{name: i, resources: {limits: {memory: 64Mi}}}], " MAIN(
				"resources: {requests: {memory: 1G}, limits: {cpu: 1.5, ephemeral-storage: "
				"1Gi}}, "
				"env: [{name: X, valueFrom: {resourceFieldRef: {%s}}}]")),
			cases[i][0]);
		json_auto_t *pod = converted(yaml);
		const json_t *variable =
			json_array_get(json_object_get(container_of(pod, "containers"), "env"), 0);

		assert_string_equal(json_cstr(json_object_get(variable, "value")), cases[i][1]);
		assert_int_equal(json_object_size(variable), 2);
	}
}

static void a_job_ignores_evictions_before_any_other_rule(void **state)
{
	static const char *const cases[][2] = {
		{ JOB("", ""), "[" IGNORE "]" },
		{ JOB("podFailurePolicy: {rules: []},", ""), "[" IGNORE "]" },
		{ JOB("podFailurePolicy: {rules: [" IGNORE "]},", ""), "[" IGNORE "]" },
		{ JOB("podFailurePolicy: {rules: [" FAIL_ON_EXIT "]},", ""),
		  "[" IGNORE ", " FAIL_ON_EXIT "]" },
		{ JOB("podFailurePolicy: {rules: [" FAIL_ON_EXIT ", " IGNORE "]},", ""),
		  "[" IGNORE ", " FAIL_ON_EXIT ", " IGNORE "]" },
		{ JOB("podFailurePolicy: {rules: [{action: FailJob, onPodConditions: [{type: "
		      "DisruptionTarget}]}]},",
		      ""),
		  "[{action: FailJob, onPodConditions: [{type: DisruptionTarget}]}]" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		json_auto_t *job = converted(cases[i][0]);

		assert_is(json_at(job, "spec", "podFailurePolicy", "rules"), cases[i][1]);
	}

	json_auto_t *job = converted_with(
		JOB("podReplacementPolicy: TerminatingOrFailed,", "restartPolicy: OnFailure, "),
		&(struct convert_options){ .job_policy_only = true });
	assert_is(json_at(job, "spec", "podReplacementPolicy"), "Failed");
	assert_is(json_at(job, "spec", "template"), "{spec: {restartPolicy: Never, " PLAIN "}}");
}

static void templates_are_found_in_any_kind(void **state)
{
#define TEMPLATE "template: {spec: {" PLAIN "}}"
	static const struct {
		const char *object;
		size_t pods, jobs;
	} cases[] = {
		{ "{kind: Deployment, apiVersion: apps/v1, spec: {" TEMPLATE "}}", 1, 0 },
		{ "{kind: PodTemplate, apiVersion: v1, " TEMPLATE "}", 1, 0 },
		{ "{kind: CronJob, apiVersion: batch/v1, spec: {jobTemplate: {spec: {" TEMPLATE "}}}}", 1,
		  1 },
		{ "{kind: JobSet, apiVersion: jobset.x-k8s.io/v1alpha2, spec: {replicatedJobs: [{template: "
		  "{spec: {" TEMPLATE "}}}, {template: {spec: {" TEMPLATE "}}}]}}",
		  2, 2 },
		{ "{kind: Job, apiVersion: batch.volcano.sh/v1alpha1, spec: {tasks: [{" TEMPLATE "}]}}", 1,
		  0 },
		{ "{kind: PyTorchJob, apiVersion: kubeflow.org/v1, spec: {pytorchReplicaSpecs: {Master: "
		  "{" TEMPLATE
		  "}, Worker: {template: {spec: {" MAIN("resources: {limits: {cpu: '{{cpu}}'}}") "}}}}}}",
		  1, 0 },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		json_auto_t *object = converted(cases[i].object);
		AUTO_FREE char *text = json_dumps(object, 0);
		size_t pods = 0, jobs = 0;

		for (const char *at = text; (at = strstr(at + 1, CPU));)
			pods++;
		for (const char *at = text; (at = strstr(at + 1, "podFailurePolicy"));)
			jobs++;
		assert_int_equal(pods, cases[i].pods);
		assert_int_equal(jobs, cases[i].jobs);
	}
}

static void what_is_left_alone_has_a_reason(void **state)
{
#define POD_WITH(metadata) "{kind: Pod, metadata: {" metadata "}, spec: {" PLAIN "}}"
	static const char *const cases[][2] = {
		{ "{kind: ConfigMap}", "no_pod" },
		{ "{kind: ClusterPolicy, spec: {rules: [{pattern: {spec: {" TEMPLATE "}}}]}}", "no_pod" },
		{ POD_WITH("labels: {gleaner.dev/batch: 'false'}"), "opted_out" },
		{ "{kind: CronJob, spec: {jobTemplate: {metadata: {labels: {gleaner.dev/batch: 'false'}}, "
		  "spec: {" TEMPLATE "}}}}",
		  "opted_out" },
		{ POD_WITH("namespace: kube-system"), "system_namespace" },
		{ POD_WITH("ownerReferences: [{kind: DaemonSet}]"), "daemon_set" },
		{ "{kind: DaemonSet, spec: {" TEMPLATE "}}", "daemon_set" },
		{ POD_WITH("annotations: {kubernetes.io/config.mirror: x}"), "critical" },
		{ POD("priorityClassName: system-node-critical, " PLAIN), "critical" },
		{ POD_WITH("labels: {koordinator.sh/qosClass: LS}"), "koordinator" },
		{ POD("priorityClassName: koord-batch, " PLAIN), "koordinator" },
		{ POD(MAIN("resources: {limits: {" CPU ": 500}}")), "koordinator" },
		{ POD("os: {name: windows}, " PLAIN), "windows" },
		{ POD(MAIN("resources: {limits: {cpu: 1, hugepages-2Mi: 2Mi}}")), "huge_pages" },
		{ POD("resources: {limits: {cpu: 1}}, initContainers: [{name: s, restartPolicy: "
		      "Always}], " PLAIN),
		  "pod_resources" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_CONVERT_RESULT struct convert_result result = { 0 };
		json_auto_t *object = json_of(cases[i][0]);
		struct err err;

		assert_int_equal(convert_object(object, &defaults, &result, &err), 0);
		assert_null(result.object);
		assert_string_equal(convert_skip_name(result.skip), cases[i][1]);
	}
}

static void bad_input_names_its_cause(void **state)
{
	static const char *const cases[][2] = {
		{ POD(""), "containers is not a list of containers" },
		{ POD("containers: [{name: a}, {name: a}]"), "two containers are named \"a\"" },
		{ POD(MAIN("resources: {limits: {memory: 2GB}}")),
		  "container a: resources.limits.memory: \"2GB\" is not an amount such as 512Mi or 2G" },
		{ POD(MAIN("resources: {requests: {cpu: -1}}")),
		  "container a: resources.requests.cpu: \"-1\" is not an amount such as 500m or 2" },
		{ POD(MAIN("resources: {limits: [cpu]}")), "container a: resources: limits is not a map" },
		{ POD_WITH("labels: x"), "labels is not a map" },
		{ POD_WITH("annotations: {gleaner.dev/original: '{'}"),
		  "annotation gleaner.dev/original is damaged: it is not JSON with a version" },
		{ POD_WITH("annotations: {gleaner.dev/original: '{\"version\":2}'}"),
		  "annotation gleaner.dev/original has version 2, which needs a later gleaner" },
		{ JOB("podFailurePolicy: {rules: x},", ""),
		  "podFailurePolicy is not a map with a list of rules" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_CONVERT_RESULT struct convert_result result = { 0 };
		json_auto_t *object = json_of(cases[i][0]);
		struct err err;

		assert_int_equal(convert_object(object, &defaults, &result, &err), -EINVAL);
		assert_null(result.object);
		assert_string_equal(err.text, cases[i][1]);
	}
}

static void surprises_are_warned_of(void **state)
{
	assert_warns(POD(PLAIN), NULL);
	assert_warns(POD(MAIN("resources: {requests: {cpu: 5m}, limits: {cpu: 0.008}}")), NULL);
	assert_warns(POD(MAIN("")), "requests no cpu or memory");
	assert_warns(POD("nodeName: x, " PLAIN), "nodeName");
	assert_warns(POD(MAIN("resources: {limits: {cpu: 1}}, resizePolicy: [{resourceName: cpu}]")),
	             "resized");
	assert_warns(JOB("", "restartPolicy: OnFailure, "), "restartPolicy becomes Never");
}

static void batch_amounts_in_the_wrong_unit_are_found(void **state)
{
	static const char *const cases[][2] = {
		{ CPU ": 2", CPU ": 2 means 2 millicores; for what cpu: 2 means, write 2000" },
		{ CPU ": 500m", CPU ": 500m means 1 millicore; for what cpu: 500m means, write 500" },
		{ CPU ": 0.5", CPU ": 0.5 means 1 millicore; for what cpu: 0.5 means, write 500" },
		{ CPU ": 16000m",
		  CPU ": 16000m means 16 millicores; for what cpu: 16000m means, write 16000" },
		{ MEMORY ": 512m", MEMORY ": 512m means 1 byte; a mebibyte is written 1Mi" },
		{ CPU ": 10", NULL },
		{ CPU ": 2k", NULL },
		{ CPU ": 0", NULL },
		{ MEMORY ": 1Mi", NULL },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_FREE char *yaml = xasprintf(POD(MAIN("resources: {requests: {%s}, limits: {%s}}")),
		                                 cases[i][0], cases[i][0]);
		AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
		json_auto_t *object = json_of(yaml);
		AUTO_FREE char *text = json_dumps(object, 0);
		char warning[BATCH_UNITS_WARNING_SIZE];
		struct jv pod;

		assert_warns(yaml, cases[i][1]);
		assert_int_equal(jv_parse(parser, str_of(text), &pod, NULL), 0);
		assert_int_equal(batch_units_check_pod(pod, warning), cases[i][1] != NULL);
		if (cases[i][1])
			assert_string_equal(warning + strlen("container a: "), cases[i][1]);
	}
}

/* Expands "(a|b|)" to one of its choices, which may nest. Returns where it stopped. */
static const char *expand(const char *pattern, struct buf *out, unsigned *seed)
{
	for (; *pattern && !strchr("|)", *pattern); pattern++) {
		AUTO_BUF struct buf chosen = BUF(out->limit);

		if (*pattern != '(') {
			buf_putc(out, *pattern);
			continue;
		}
		for (int seen = 1; *pattern != ')'; seen++) {
			AUTO_BUF struct buf choice = BUF(out->limit);

			pattern = expand(pattern + 1, &choice, seed);
			if (rand_r(seed) % seen == 0) {
				buf_clear(&chosen);
				buf_puts(&chosen, buf_cstr(&choice));
			}
		}
		buf_puts(out, buf_cstr(&chosen));
	}
	return pattern;
}

#define ANY_AMOUNTS                                                                                          \
	"(null|{}|{(cpu: (1|0.1|250m|'2.50'|0|null), |)(x.io/y: 1, |)(memory: (1Gi|1e9|'129e6'), |)})"
#define ANY_RESOURCES "(resources: (null|{(requests: " ANY_AMOUNTS ", |)(limits: " ANY_AMOUNTS ", |)}), |)"
#define ANY_REFERENCE                                                                                        \
	"resourceFieldRef: {resource: (limits|requests).(cpu|memory), (divisor: 1, |)(containerName: a|)}"
#define ANY_VARIABLE "{name: (X|Z), (value: '1'|(value: '', |)valueFrom: {" ANY_REFERENCE "}(, z: 1|))}"
#define ANY_CONTAINER(name) "{" ANY_RESOURCES "name: " name ", (env: [" ANY_VARIABLE ", " ANY_VARIABLE "]|)}"
#define ANY_METADATA                                                                                         \
	"(metadata: (null|{(annotations: (null|{}|{gleaner.dev/downward-0: x}), |)(labels: (null|{}|{a: "    \
	"b})|)}), |)"
#define ANY_FILES "downwardAPI: {items: [{" ANY_REFERENCE ", path: p}]}"
#define ANY_POD                                                                                              \
	ANY_METADATA                                                                                         \
	"spec: {(priority: 3, |)(restartPolicy: (Never|OnFailure), |)"                                       \
	"(initContainers: [" ANY_CONTAINER(                                                                  \
		"i") "], |)(preemptionPolicy: Never, |)"                                                     \
		     "(" ANY_RESOURCES "containers: [" ANY_CONTAINER("a") "]|containers: [" ANY_CONTAINER(   \
			     "a") ", " ANY_CONTAINER("b") "]), "                                             \
							  "(priorityClassName: "                             \
							  "(x|gleaner-batch|''), |)(volumes: "               \
							  "[{" ANY_FILES                                     \
							  "}, {projected: {sources: [{" ANY_FILES "}]}}]|)}"
#define ANY_JOB                                                                                              \
	ANY_METADATA "spec: {(podFailurePolicy: (null|{}|{rules: (null|[(" FAIL_ON_EXIT ", |)(" IGNORE       \
		     "|)])}), |)"                                                                            \
		     "template: {" ANY_POD "}, (podReplacementPolicy: (Failed|TerminatingOrFailed)|)}"

static void any_object_comes_back_exactly(void **state)
{
	const struct convert_options options[] = {
		{ 0 },
		{ .priority = &(int32_t){ -5 }, .priority_class = "x" },
		{ .native_requests = { "0", "0" }, .native_limits = { "0", CONVERT_OWN_AMOUNT } },
	};

	for (unsigned i = 0; i < 600; i++) {
		AUTO_BUF struct buf yaml = BUF(1 << 16);
		unsigned seed = i;

		expand("{(kind: Pod, " ANY_POD "|kind: Job, " ANY_JOB
		       "|kind: CronJob, spec: {jobTemplate: {" ANY_JOB "}})}",
		       &yaml, &seed);
		json_decref(converted_with(yaml.at, &options[i % ARRAY_LEN(options)]));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(amounts_move_to_batch_resources_in_place),
		cmocka_unit_test(version_1_of_the_annotation_is_read),
		cmocka_unit_test(priority_stays_consistent_with_the_class),
		cmocka_unit_test(what_was_added_since_is_converted_too),
		cmocka_unit_test(an_edit_after_conversion_survives_the_reverse),
		cmocka_unit_test(native_amounts_are_kept_on_request),
		cmocka_unit_test(pod_level_amounts_go_to_a_single_container),
		cmocka_unit_test(the_downward_api_gives_what_it_gave_before),
		cmocka_unit_test(a_job_ignores_evictions_before_any_other_rule),
		cmocka_unit_test(templates_are_found_in_any_kind),
		cmocka_unit_test(what_is_left_alone_has_a_reason),
		cmocka_unit_test(bad_input_names_its_cause),
		cmocka_unit_test(surprises_are_warned_of),
		cmocka_unit_test(batch_amounts_in_the_wrong_unit_are_found),
		cmocka_unit_test(any_object_comes_back_exactly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

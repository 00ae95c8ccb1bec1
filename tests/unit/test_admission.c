#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fit_examples.h"

#define BIG NODE("a", "", 12)
#define BARE "containers: [{name: c}], "
#define LIMITED(limits) "containers: [{name: c, resources: {limits: {" limits "}}}], "
#define RANGE(name, limits) "{kind: LimitRange, metadata: {name: " name "}, spec: {limits: [" limits "]}},"
#define QUOTA(spec, hard, used)                                                                              \
	"{kind: ResourceQuota, metadata: {name: q}, spec: {" spec "}, status: {hard: {" hard                 \
	"}, used: {" used "}}},"
#define BY_CPU(count) #count " | 1 node: insufficient cpu"

static void requests_follow_limits(void **state)
{
	static const struct example examples[] = {
		{ BIG, POD(LIMITED("cpu: 3")), BY_CPU(4) },
		{ BIG, POD(BARE "resources: {limits: {cpu: 6}}"), BY_CPU(2) },
		{ BIG, POD(ONE_CPU "resources: {limits: {cpu: 6}}"), BY_CPU(12) },
		{ BIG, POD(ONE_CPU "resources: {requests: {cpu: 500m}}"),
		  "0 | 1 node: refused for cpu (the pod requests less than its containers)" },
	};

	check_examples(examples, ARRAY_LEN(examples));
}

static void limit_ranges_fill_in_and_refuse(void **state)
{
	static const struct example examples[] = {
		{ BIG RANGE("r", "{type: Container, defaultRequest: {cpu: 2}}"), POD(BARE), BY_CPU(6) },
		{ BIG RANGE("r", "{type: Container, defaultRequest: {cpu: 2}}"), POD(LIMITED("cpu: 3")),
		  BY_CPU(4) },
		{ BIG RANGE("r", "{type: Container, max: {cpu: 4}}"), POD(BARE), BY_CPU(3) },
		{ BIG RANGE("r", "{type: Container, default: {cpu: 500m}}"), POD(ONE_CPU),
		  "0 | 1 node: refused for cpu (container c requests more than its limit)" },
		{ BIG RANGE("r", "{type: Container, min: {memory: 1Gi}}"), POD(ASKING("memory: 1Mi")),
		  "0 | 1 node: LimitRange on memory (r: container c needs at least 1Gi)" },
		{ BIG RANGE("r", "{type: Pod, max: {cpu: 2}}"), POD(ONE_CPU),
		  "0 | 1 node: LimitRange on cpu (r: the pod needs a limit of at most 2)" },
		{ BIG RANGE("r", "{type: Container, default: {cpu: 3}, maxLimitRequestRatio: {cpu: 3}}"),
		  POD(ONE_CPU), BY_CPU(12) },
		{ BIG RANGE("r", "{type: Container, default: {cpu: 3}}")
		          RANGE("s", "{type: Container, default: {cpu: 2}}"),
		  POD(BARE), "6 limit-range-order | 1 node: insufficient cpu" },
	};

	check_examples(examples, ARRAY_LEN(examples));
}

static void classes_must_exist_where_they_were_listed(void **state)
{
#define SANDBOX                                                                                              \
	"{kind: RuntimeClass, metadata: {name: kata}, overhead: {podFixed: {cpu: 2}}, "                      \
	"scheduling: {nodeSelector: {host: a}, tolerations: [{key: vm}]}},"
#define VM NODE_WITH("a", "", "cpu: 12, pods: 110", "taints: [{key: vm, effect: NoSchedule}]")
	static const struct example examples[] = {
		{ VM SANDBOX, POD(ONE_CPU "runtimeClassName: kata"), BY_CPU(4) },
		{ VM, POD(ONE_CPU "runtimeClassName: kata"), "12 runtimeclasses | 1 node: insufficient cpu" },
		{ VM SANDBOX, POD(ONE_CPU "runtimeClassName: gvisor"),
		  "0 | 1 node: refused (there is no RuntimeClass gvisor)" },
		{ VM SANDBOX, POD(ONE_CPU "runtimeClassName: kata, nodeSelector: {host: b}"),
		  "0 | 1 node: refused (its nodeSelector and its RuntimeClass disagree on host)" },
		{ BIG, POD(ONE_CPU "priorityClassName: high"), BY_CPU(12) },
		{ BIG "{kind: PriorityClass, metadata: {name: low}},", POD(ONE_CPU "priorityClassName: high"),
		  "0 | 1 node: refused (there is no PriorityClass high)" },
		{ BIG "{kind: Namespace, metadata: {name: other}},", POD(ONE_CPU), BY_CPU(12) },
		{ BIG "{kind: Namespace, metadata: {name: default}, status: {phase: Terminating}},",
		  POD(ONE_CPU), "0 | 1 node: refused (its namespace is being deleted)" },
	};

	check_examples(examples, ARRAY_LEN(examples));
}

static void quotas_cap_the_count(void **state)
{
#define HIGH_ONLY                                                                                            \
	QUOTA("scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: "         \
	      "[high]}]}",                                                                                   \
	      "pods: 2", "pods: 0")
	static const struct example examples[] = {
		{ BIG QUOTA("", "cpu: 5", "cpu: 1500m"), POD(ONE_CPU), "3 | 1 node: quota on cpu (q)" },
		{ BIG QUOTA("", "limits.cpu: 4", "limits.cpu: 5"), POD(LIMITED("cpu: 1")),
		  "0 | 1 node: quota on limits.cpu (q)" },
		{ BIG QUOTA("", "limits.cpu: 4", "limits.cpu: 0"), POD(ONE_CPU),
		  "0 | 1 node: quota on limits.cpu (q: container c must specify it)" },
		{ BIG QUOTA("", "requests.x.io/gpu: 1, services: 0", "requests.x.io/gpu: 2"), POD(ONE_CPU),
		  BY_CPU(12) },
		{ BIG QUOTA("scopes: [Terminating]", "pods: 1", "pods: 0"), POD(ONE_CPU), BY_CPU(12) },
		{ BIG QUOTA("scopes: [BestEffort]", "pods: 1", "pods: 0"), POD(BARE),
		  "1 | 1 node: quota on pods (q)" },
		{ BIG QUOTA("hard: {count/pods: 2}", "", ""), POD(ONE_CPU),
		  "2 quota-usage | 1 node: quota on count/pods (q)" },
		{ BIG HIGH_ONLY, POD(ONE_CPU), BY_CPU(12) },
		{ BIG HIGH_ONLY "{kind: PriorityClass, metadata: {name: high}, globalDefault: true},",
		  POD(ONE_CPU), "2 | 1 node: quota on pods (q)" },
	};

	check_examples(examples, ARRAY_LEN(examples));
}

static void a_quota_below_every_ending_makes_the_count_exact(void **state)
{
	AUTO_CLUSTER struct cluster *cluster =
		cluster_of(BIG NODE("b", "", 3) QUOTA("", "pods: 3", "pods: 0"));

	assert_answer(cluster, POD(ONE_CPU NEAR(TERM("host", "web", ""))),
	              "3 | 1 node: pod affinity (host); 1 node: quota on pods (q)");
}

static void reserved_replicas_use_up_quota(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(BIG QUOTA("", "cpu: 5", "cpu: 0"));
	AUTO_WORKLOAD struct workload workload = workload_of(POD(ASKING("cpu: 2")));

	assert_int_equal(fit_reserve(cluster, &workload, 9), 2);
	assert_answer(cluster, POD(ONE_CPU), "1 | 1 node: quota on cpu (q)");
}

#define MAKER(kind, name)                                                                                    \
	"{kind: " kind ", metadata: {" name                                                                  \
	"}, spec: {template: {metadata: {labels: {app: web}}, spec: {" ONE_CPU "}}}}"
#define DEPLOYMENT MAKER("Deployment", "name: web")
#define USED_UP(key) QUOTA("", key ": 2", key ": 2")
#define REFUSED(key) "0 | 1 node: quota on " key " (q)"

static void quotas_count_the_objects_that_a_workload_makes(void **state)
{
	static const struct example examples[] = {
		{ BIG USED_UP("count/jobs.batch"), MAKER("Job", "name: j"), REFUSED("count/jobs.batch") },
		{ BIG USED_UP("count/jobs.batch"), MAKER("Job", "generateName: j-"),
		  REFUSED("count/jobs.batch") },
		{ BIG USED_UP("count/jobs.batch"),
		  "{kind: CronJob, spec: {jobTemplate: " MAKER("Job", "") "}}", REFUSED("count/jobs.batch") },
		{ BIG USED_UP("count/jobs.batch")
		          RUNNING("run", "a",
		                  "app: web, job-name: j, batch.kubernetes.io/job-name: j, controller-uid: "
		                  "u, batch.kubernetes.io/controller-uid: u",
		                  ONE_CPU),
		  "{kind: CronJob, spec: {jobTemplate: " MAKER("Job", "") "}}", REFUSED("count/jobs.batch") },
		{ BIG USED_UP("count/jobs.batch"), DEPLOYMENT, BY_CPU(12) },
		{ BIG QUOTA("", "count/jobs.batch: 2", "count/jobs.batch: 1"), MAKER("Job", "name: j"),
		  BY_CPU(12) },
		{ BIG USED_UP("count/deployments.apps"), DEPLOYMENT, REFUSED("count/deployments.apps") },
		{ BIG USED_UP("count/replicasets.apps"), DEPLOYMENT, REFUSED("count/replicasets.apps") },
		{ BIG USED_UP("count/replicasets.apps"), POD(ONE_CPU), BY_CPU(12) },
		{ BIG USED_UP("count/controllerrevisions.apps"), MAKER("StatefulSet", "name: s"),
		  REFUSED("count/controllerrevisions.apps") },
		{ BIG QUOTA("scopes: [NotTerminating]", "count/jobs.batch: 0", "count/jobs.batch: 0"),
		  MAKER("Job", "name: j"), BY_CPU(12) },
		{ BIG USED_UP("count/deployments.apps")
		          RUNNING("old", "a", "app: db, pod-template-hash: h", ONE_CPU),
		  DEPLOYMENT, REFUSED("count/deployments.apps") },
		{ BIG USED_UP("count/deployments.apps")
		          RUNNING("old", "a", "app: web, pod-template-hash: h", ONE_CPU),
		  DEPLOYMENT, "11 existing-object | 1 node: insufficient cpu" },
	};

	check_examples(examples, ARRAY_LEN(examples));
}

static void an_object_that_exists_is_not_charged_again(void **state)
{
	static const struct {
		const char *objects;
		enum workload_presence presence;
		int replicas;
	} cases[] = {
		{ BIG USED_UP("count/deployments.apps"), WORKLOAD_NEW, 0 },
		{ BIG USED_UP("count/deployments.apps"), WORKLOAD_REVISED, 12 },
		{ BIG USED_UP("count/replicasets.apps"), WORKLOAD_REVISED, 0 },
		{ BIG USED_UP("count/replicasets.apps"), WORKLOAD_UNCHANGED, 12 },
		{ BIG QUOTA("", "services: 3", "services: 1"), WORKLOAD_NEW, 0 },
		{ BIG QUOTA("", "count/services: 4", "count/services: 1"), WORKLOAD_NEW, 12 },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_CLUSTER struct cluster *cluster = cluster_of(cases[i].objects);
		AUTO_WORKLOAD struct workload workload = workload_of(DEPLOYMENT);
		AUTO_FIT struct fit fit = { 0 };

		workload_makes(&workload, "services", 3);
		workload.presence = cases[i].presence;
		fit_count(cluster, &workload, &fit);
		assert_int_equal(fit.replicas, cases[i].replicas);
		assert_int_equal(fit.accuracy, FIT_EXACT);
	}
}

static void summed_requests_meet_only_what_they_can_answer(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(BIG RANGE("r", "{type: Pod, max: {cpu: 1}}") QUOTA(
		"", "requests.cpu: 9, limits.cpu: 0", "requests.cpu: 0"));
	AUTO_WORKLOAD struct workload workload = { .namespace = "default", .summed = true };
	struct err err;

	assert_int_equal(resources_set_text(&workload.arena, &workload.resources.overhead, "cpu", "2", &err),
	                 0);
	AUTO_FREE char *answer = answer_for(cluster, &workload);
	assert_string_equal(answer, "4 | 1 node: quota on requests.cpu (q)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(requests_follow_limits),
		cmocka_unit_test(limit_ranges_fill_in_and_refuse),
		cmocka_unit_test(classes_must_exist_where_they_were_listed),
		cmocka_unit_test(quotas_cap_the_count),
		cmocka_unit_test(a_quota_below_every_ending_makes_the_count_exact),
		cmocka_unit_test(reserved_replicas_use_up_quota),
		cmocka_unit_test(quotas_count_the_objects_that_a_workload_makes),
		cmocka_unit_test(an_object_that_exists_is_not_charged_again),
		cmocka_unit_test(summed_requests_meet_only_what_they_can_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

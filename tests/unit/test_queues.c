#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "capacity/queues/queues.h"
#include "cluster/manifest.h"
#include "fit_support.h"

#define FLAVOR(name, spec) "{kind: ResourceFlavor, metadata: {name: " name "}, spec: {" spec "}},"
#define LOCAL(name, spec) "{kind: LocalQueue, metadata: {name: " name "}, spec: {" spec "}},"
#define CPUS(flavor, nominal, more)                                                                          \
	"{name: " flavor ", resources: [{name: cpu, nominalQuota: " #nominal ", " more "}]},"
#define GROUP(flavors) "resourceGroups: [{coveredResources: [cpu], flavors: [" flavors "]}], "
#define USING(flavor, cpu)                                                                                   \
	"flavorsReservation: [{name: " flavor ", resources: [{name: cpu, total: " #cpu "}]}], "
#define QUEUE(name, flavors, spec, status)                                                                   \
	"{kind: ClusterQueue, metadata: {name: " name "}, spec: {namespaceSelector: {}, " GROUP(flavors)     \
		spec "}, status: {" status "}},"
#define TEAM(flavors, spec, status) QUEUE("team", flavors, spec, status)
#define COHORT(name, spec) "{kind: Cohort, metadata: {name: " name "}, spec: {" spec "}},"
/* Flavor a has room for 10 pods of one CPU, and flavor b for 20 on a tainted node. */
#define BASE                                                                                                 \
	NODE("n1", "pool: a, rack: r1", 6)                                                                   \
	NODE("n2", "pool: a, rack: r2", 4)                                                                   \
	NODE_WITH("n3", "pool: b, rack: r3", "cpu: 20, pods: 110",                                           \
	          "taints: [{key: spot, effect: NoSchedule}]")                                               \
	FLAVOR("a", "nodeLabels: {pool: a}")                                                                 \
	FLAVOR("b", "nodeLabels: {pool: b}, tolerations: [{key: spot, operator: Exists}]")                   \
	LOCAL("q", "clusterQueue: team")

#define IN(queue) "labels: {kueue.x-k8s.io/queue-name: " queue "}, "
#define JOB_WITH(metadata, pods, template)                                                                   \
	"{apiVersion: batch/v1, kind: Job, metadata: {name: j, " metadata "}, spec: {parallelism: " #pods    \
	", template: {" template "}}}"
#define PLAIN "spec: {" ONE_CPU "}"
#define JOB(pods) JOB_WITH(IN("q"), pods, PLAIN)
#define DEPLOYMENT(pods)                                                                                     \
	"{apiVersion: apps/v1, kind: Deployment, metadata: {name: d, " IN("q") "}, spec: {replicas: " #pods  \
									       ", template: {" PLAIN "}}}"
#define ROLE(name, pods, template)                                                                           \
	"{name: " name ", template: {spec: {parallelism: " #pods ", template: {" template "}}}},"
#define JOBSET(roles)                                                                                        \
	"{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: s, " IN(                      \
		"q") "}, spec: {replicatedJobs: [" roles "]}}"

static void read_job(const char *yaml, struct manifest *manifest, struct job *ret)
{
	struct err err;

	if (manifest_parse(manifest, "file", yaml, strlen(yaml), &err) < 0 ||
	    manifest_check(manifest, "default", &err) < 0 ||
	    manifest_to_job(manifest->objects, "default", ret, &err) < 0)
		fail_msg("%s", err.text);
}

/* "admitted a b* = 4": the verdict, its reason, each flavor with a star if it borrows, and the count of one
 * role. */
static char *verdict_in(const struct cluster *cluster, const char *yaml)
{
	AUTO_MANIFEST struct manifest manifest = { 0 };
	AUTO_JOB struct job job = { 0 };
	AUTO_QUEUE_ANSWER struct queue_answer answer = { 0 };
	AUTO_FIT struct fit fit = { 0 };
	struct buf text = BUF(1024);

	read_job(yaml, &manifest, &job);
	queue_ask(cluster, &job, &answer);
	json_auto_t *json = queue_answer_json(&answer);
	buf_puts(&text, json_string_value(json_object_get(json, "verdict")) ?: "none");
	if (answer.reason)
		buf_printf(&text, " (%s)", answer.reason);
	for (size_t i = 0; i < answer.flavor_count; i++)
		buf_printf(&text, " %s%s", answer.flavors[i].flavor, answer.flavors[i].borrows ? "*" : "");
	assert_int_equal(answer.job.doubts.count, answer.verdict == QUEUE_UNDETERMINED);
	if (job.role_count == 1) {
		fit_count(cluster, &answer.job.roles[0].pod, &fit);
		queue_limit(cluster, &answer, &fit);
		buf_printf(&text, " = %" PRId64 "%s", fit.replicas,
		           fit.accuracy == FIT_EXACT ? "" : " at most");
	}
	return text.at;
}

#define assert_in(cluster, yaml, expected)                                                                   \
	do {                                                                                                 \
		AUTO_FREE char *said = verdict_in(cluster, yaml);                                            \
		assert_string_equal(said, expected);                                                         \
	} while (0)

#define assert_verdict(objects, yaml, expected)                                                              \
	do {                                                                                                 \
		AUTO_CLUSTER struct cluster *made = cluster_of(BASE objects);                                \
		assert_in(made, yaml, expected);                                                             \
	} while (0)

#define A_THEN_B CPUS("a", 4, "") CPUS("b", 30, "")
#define ONLY_A CPUS("a", 4, "")

static void a_job_finds_its_queue(void **state)
{
	AUTO_CLUSTER struct cluster *without = cluster_of(NODE("n1", "", 3));

	assert_in(without, JOB(2), "ignored (no-kueue) = 3");
	assert_verdict(TEAM(ONLY_A, "", ""), JOB_WITH("", 2, PLAIN), "none = 10");
	assert_verdict(TEAM(ONLY_A, "", "") LOCAL("default", "clusterQueue: team"), JOB_WITH("", 2, PLAIN),
	               "admitted a = 4");
	assert_verdict(TEAM(ONLY_A, "", "") LOCAL("default", "clusterQueue: team, stopPolicy: Hold"),
	               JOB_WITH("", 2, PLAIN), "none = 10");
	assert_verdict(TEAM(ONLY_A, "", ""), JOB_WITH(IN("typo"), 2, PLAIN), "held (no-queue) = 0");
	assert_verdict(QUEUE("other", ONLY_A, "", ""), JOB(2), "held (no-queue) = 0");
	assert_verdict("", JOB(2), "undetermined (unreadable) = 30");

	cluster_forbid(without, KIND_LOCAL_QUEUE);
	assert_in(without, JOB(2), "undetermined (unreadable) = 3");
	assert_in(without, JOB_WITH("", 2, PLAIN), "none = 3");
}

static void a_queue_may_be_closed(void **state)
{
	assert_verdict(TEAM(ONLY_A, "stopPolicy: Hold", ""), JOB(1), "held (inactive) = 0");
	assert_verdict(TEAM(ONLY_A, "", "") LOCAL("s", "clusterQueue: team, stopPolicy: HoldAndDrain"),
	               JOB_WITH(IN("s"), 1, PLAIN), "held (inactive) = 0");
	assert_verdict(TEAM(ONLY_A, "", "conditions: [{type: Active, status: 'False'}]"), JOB(1),
	               "held (inactive) = 0");
	assert_verdict(TEAM(ONLY_A CPUS("gone", 1, ""), "", ""), JOB(1), "held (inactive) = 0");
	assert_verdict(TEAM(ONLY_A, "cohortName: c", "") COHORT("c", "parentName: d")
	                       COHORT("d", "parentName: c"),
	               JOB(1), "held (inactive) = 0");
	assert_verdict("{kind: ClusterQueue, metadata: {name: team}, spec: {" GROUP(ONLY_A) "}},", JOB(1),
	               "held (namespace) = 0");
	assert_verdict(TEAM(ONLY_A, "queueingStrategy: StrictFIFO", "pendingWorkloads: 1"), JOB(1),
	               "held (waiting) = 0");
	assert_verdict(TEAM(ONLY_A, "", "pendingWorkloads: 1"), JOB(1), "admitted a = 4");
}

static void the_flavor_decides_the_nodes(void **state)
{
	assert_verdict(TEAM(A_THEN_B, "", ""), JOB(4), "admitted a = 4");
	assert_verdict(TEAM(A_THEN_B, "", ""), JOB(5), "admitted b = 20");
	assert_verdict(TEAM(A_THEN_B, "", USING("a", 500m)), JOB(4), "admitted b = 20");
	assert_verdict(TEAM(A_THEN_B, "", ""), JOB(31), "held (quota) = 0");
	assert_verdict(TEAM(A_THEN_B, "", ""),
	               JOB_WITH(IN("q"), 1, "spec: {nodeSelector: {pool: b, rack: r3}, " ONE_CPU "}"),
	               "admitted b = 20");
	assert_verdict(TEAM(A_THEN_B, "", ""),
	               JOB_WITH(IN("q"), 1, "spec: {nodeSelector: {pool: c}, " ONE_CPU "}"),
	               "held (flavor) = 0");
	assert_verdict(FLAVOR("t", "nodeTaints: [{key: k, effect: NoSchedule}]")
	                       TEAM(CPUS("t", 9, "") ONLY_A, "", ""),
	               JOB(1), "admitted a = 4");
	assert_verdict(TEAM(ONLY_A, "", ""), JOB_WITH(IN("q"), 1, "spec: {" ASKING("memory: 1") "}"),
	               "held (resource) = 0");
	assert_verdict(TEAM(ONLY_A, "", ""),
	               JOB_WITH(IN("q"), 1, "spec: {" ASKING("ephemeral-storage: 1") "}"),
	               "undetermined (configuration) = 0");
}

static void cohorts_lend_within_limits(void **state)
{
#define MEMBER(more) TEAM(CPUS("a", 2, more), "cohortName: c", "")
#define PEER(more, status) QUEUE("peer", CPUS("a", 6, more), "cohort: c", status)
	assert_verdict(MEMBER("") PEER("", ""), JOB(3), "admitted a* = 8");
	assert_verdict(MEMBER("borrowingLimit: 3") PEER("", ""), JOB(2), "admitted a = 5");
	assert_verdict(MEMBER("") PEER("lendingLimit: 2", USING("a", 5)), JOB(2), "admitted a = 3");
	assert_verdict(MEMBER("") PEER("", USING("a", 7)), JOB(2), "held (quota) = 0");
	assert_verdict(MEMBER("") COHORT("c", "parentName: top, " GROUP(CPUS("a", 1, "borrowingLimit: 4")))
	                       COHORT("side", "parent: top, " GROUP(CPUS("a", 9, ""))),
	               JOB(3), "admitted a* = 7");
	assert_verdict(TEAM(A_THEN_B, "cohortName: c", "") PEER("", ""), JOB(5), "admitted a* = 10");
	assert_verdict(TEAM(A_THEN_B, "cohortName: c, flavorFungibility: {whenCanBorrow: TryNextFlavor}", "")
	                       PEER("", ""),
	               JOB(5), "admitted b = 20");
}

static void what_cannot_be_known_is_undetermined(void **state)
{
#define PREEMPTS "preemption: {withinClusterQueue: LowerPriority}, "
	assert_verdict(TEAM(ONLY_A, PREEMPTS, USING("a", 3)), JOB(2), "undetermined (preemption) = 30");
	assert_verdict(TEAM(ONLY_A, PREEMPTS, USING("a", 3)), JOB(5), "held (quota) = 0");
	assert_verdict(TEAM(A_THEN_B, PREEMPTS, USING("a", 3)), JOB(2), "admitted b = 20");
	assert_verdict(TEAM(A_THEN_B, PREEMPTS "flavorFungibility: {whenCanPreempt: Preempt}", USING("a", 3)),
	               JOB(2), "undetermined (preemption) = 30");
	assert_verdict(TEAM(ONLY_A, "admissionChecks: [c]", ""), JOB(2),
	               "undetermined (admission-check) a = 4");
	assert_verdict(
		TEAM(A_THEN_B, "admissionChecksStrategy: {admissionChecks: [{name: c, onFlavors: [b]}]}", ""),
		JOB(2), "admitted a = 4");
	assert_verdict(MEMBER("") QUEUE("peer", ONLY_A, "cohort: c, queueingStrategy: StrictFIFO",
	                                "pendingWorkloads: 1"),
	               JOB(3), "undetermined (waiting) a* = 6");
}

static void a_job_may_run_with_fewer_pods(void **state)
{
#define SHRINKS(least)                                                                                       \
	JOB_WITH(IN("q") "annotations: {kueue.x-k8s.io/job-min-parallelism: '" #least "'}", 9, PLAIN)
	assert_verdict(TEAM(ONLY_A, "", ""), SHRINKS(4), "admitted a = 4");
	assert_verdict(TEAM(ONLY_A, "", ""), SHRINKS(5), "held (quota) = 0");
}

static void roles_share_the_quota(void **state)
{
#define TOGETHER "metadata: {annotations: {kueue.x-k8s.io/podset-group-name: g}}, " PLAIN
	assert_verdict(TEAM(A_THEN_B, "", ""), JOBSET(ROLE("x", 3, PLAIN) ROLE("z", 2, PLAIN)),
	               "admitted a b");
	assert_verdict(TEAM(A_THEN_B, "", ""), JOBSET(ROLE("x", 3, TOGETHER) ROLE("z", 2, TOGETHER)),
	               "admitted b b");
	assert_verdict(TEAM(ONLY_A, "", ""), JOBSET(ROLE("x", 3, PLAIN) ROLE("z", 2, PLAIN)), "held (quota)");
	/* The first role makes way in Kueue's next cycle. */
	assert_verdict(
		TEAM(A_THEN_B, "", ""),
		JOBSET(ROLE("x", 3, PLAIN) ROLE("z", 2, "spec: {nodeSelector: {pool: a}, " ONE_CPU "}")),
		"admitted b a");
}

static void a_deployments_pods_fill_one_flavor_after_another(void **state)
{
	assert_verdict(TEAM(ONLY_A, "", ""), DEPLOYMENT(9), "admitted a = 4");
	assert_verdict(TEAM(A_THEN_B, "", ""), DEPLOYMENT(9), "admitted a = 24");
	assert_verdict(TEAM(CPUS("a", 12, "") CPUS("b", 5, ""), "", ""), DEPLOYMENT(15), "admitted a = 10");
	assert_verdict(FLAVOR("any", "") TEAM(ONLY_A CPUS("any", 3, ""), "", ""), DEPLOYMENT(7),
	               "admitted a = 7 at most");
	assert_verdict(TEAM(ONLY_A, PREEMPTS, USING("a", 2)), DEPLOYMENT(3),
	               "undetermined (preemption) a = 30");
}

static void a_topology_needs_the_level_and_nodes(void **state)
{
#define RACKS                                                                                                \
	"{kind: Topology, metadata: {name: t}, spec: {levels: [{nodeLabel: rack}]}}," FLAVOR(                \
		"ta", "topologyName: t, nodeLabels: {pool: a}")                                              \
		FLAVOR("tb", "topologyName: t, nodeLabels: {pool: b}, tolerations: [{operator: Exists}]")
#define WITHIN(level, pods)                                                                                  \
	JOB_WITH(IN("q"), pods,                                                                              \
	         "metadata: {annotations: {kueue.x-k8s.io/podset-required-topology: " level "}}, " PLAIN)
	assert_verdict(RACKS TEAM(ONLY_A CPUS("ta", 50, ""), "", ""), WITHIN("rack", 2), "admitted ta = 10");
	assert_verdict(RACKS TEAM(CPUS("ta", 50, "") ONLY_A, "", ""), JOB(2), "admitted a = 4");
	assert_verdict(RACKS TEAM(CPUS("ta", 50, ""), "", ""), WITHIN("host", 2), "held (flavor) = 0");
	assert_verdict(RACKS TEAM(CPUS("ta", 50, ""), "", ""), WITHIN("rack", 7), "held (topology) = 0");
	assert_verdict(RACKS TEAM(CPUS("ta", 50, "") CPUS("tb", 50, ""), "", ""), WITHIN("rack", 7),
	               "admitted tb = 20");
}

static void a_reservation_takes_quota(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(BASE TEAM(ONLY_A CPUS("b", 5, ""), "", ""));
	const char *const steps[][2] = { { JOB(3), "admitted b = 5" },
		                         { DEPLOYMENT(3), "admitted b = 3" },
		                         { JOB(2), "held (quota) = 0" } };

	for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
		AUTO_MANIFEST struct manifest manifest = { 0 };
		AUTO_JOB struct job job = { 0 };

		read_job(steps[i][0], &manifest, &job);
		queue_reserve(cluster, &job);
		assert_in(cluster, JOB(2), steps[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_job_finds_its_queue),
		cmocka_unit_test(a_queue_may_be_closed),
		cmocka_unit_test(the_flavor_decides_the_nodes),
		cmocka_unit_test(cohorts_lend_within_limits),
		cmocka_unit_test(what_cannot_be_known_is_undetermined),
		cmocka_unit_test(a_job_may_run_with_fewer_pods),
		cmocka_unit_test(roles_share_the_quota),
		cmocka_unit_test(a_deployments_pods_fill_one_flavor_after_another),
		cmocka_unit_test(a_topology_needs_the_level_and_nodes),
		cmocka_unit_test(a_reservation_takes_quota),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

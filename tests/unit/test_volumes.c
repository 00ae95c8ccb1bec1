#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "capacity/volumes/volumes.h"
#include "volumes_support.h"

#define ZONE "topology.kubernetes.io/zone"
#define GAUGED(limit1, limit2, limit3)                                                                       \
	CSI_NODE("n1", LIMIT(limit1)) CSI_NODE("n2", LIMIT(limit2)) CSI_NODE("n3", LIMIT(limit3))
#define ATTACHED(name, node)                                                                                 \
	"{kind: VolumeAttachment, metadata: {name: " name "}, spec: {attacher: disk, nodeName: " node        \
	", source: {persistentVolumeName: pv-" name "}}},"
#define QUOTA(hard, used)                                                                                    \
	"{kind: ResourceQuota, metadata: {name: q}, spec: {hard: {" hard "}}, status: {hard: {" hard         \
	"}, used: {" used "}}},"
#define INLINE(source) "volumes: [{name: v, " source "}], "

static void bound_volumes_tie_replicas_to_their_nodes(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(NODES ZONAL BOUND("c", CSI("c") AT("zone", "b")));

	assert_answer(cluster, USER("c"),
	              "2 | 2 nodes: no volume (claim c is out of reach); 1 node: insufficient cpu");
	assert_with(BOUND("c", AT("host", "n2, n3")), USER("c"), "5");
	assert_with(BOUND("c", "nfs: {}"), USER("c"), "9");
	/* A node without any zone label is in every zone. */
	assert_with(NODE("z1", ZONE ": x", 10) NODE("z2", ZONE ": w", 20) NODE("z3", ZONE ": z", 40) BOUND_AS(
			    "c", "ReadWriteOnce", "failure-domain.beta.kubernetes.io/zone: x__z", ""),
	            USER("c"), "59");
}

static void a_migrated_volume_goes_by_its_drivers_zone(void **state)
{
	assert_with(NODE("m", "topology.ebs.csi.aws.com/zone: x", 10)
	                    NODE("old", "topology.ebs.csi.aws.com/zone: x",
	                         20) "{kind: CSINode, metadata: {name: m, annotations: "
	                             "{storage.alpha.kubernetes.io/migrated-plugins: "
	                             "'kubernetes.io/gce-pd,kubernetes.io/aws-ebs'}}}," BOUND(
					     "c", "awsElasticBlockStore: {volumeID: vol-1}, " AT(ZONE, "x")),
	            USER("c"), "10");
}

static void claims_that_cannot_be_used_stop_every_replica(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(
		NODES ZONAL CLASS("now", "provisioner: disk") BOUND("other", "") CLAIM(
			"lost", "Lost",
			ONCE("now", "1Gi") "volumeName: gone") CLAIM("orphan", "Bound",
	                                                             ONCE("now", "1Gi") "volumeName: gone")
			CLAIM("pending", "Pending", ONCE("now", "1Gi")) NEW_CLAIM("typo", ONCE("nwo", "1Gi"))
				NEW_CLAIM("late",
	                                  ONCE("now",
	                                       "1Gi") "volumeName: pv-other") "{kind: PersistentVolumeClaim, "
									      "metadata: {name: going, "
									      "deletionTimestamp: "
									      "'2026-01-01T00:00:00Z'}},");

	assert_answer(cluster, USER("absent"), "0 | 3 nodes: no volume (claim absent does not exist)");
	assert_answer(cluster, USER("lost"), "0 | 3 nodes: no volume (claim lost has lost its volume)");
	assert_answer(cluster, USER("going"), "0 | 3 nodes: no volume (claim going is being deleted)");
	assert_answer(cluster, USER("orphan"),
	              "0 | 3 nodes: no volume (claim orphan names a volume that does not exist)");
	assert_answer(cluster, USER("pending"), "0 | 3 nodes: no volume (claim pending is not bound yet)");
	assert_answer(cluster, USER("late"),
	              "0 | 3 nodes: no volume (claim late names a volume that is taken)");
	assert_answer(cluster, USER("typo"),
	              "0 | 3 nodes: no volume (claim typo names StorageClass nwo, which does not exist)");
	assert_answer(cluster, SET("now", "0"),
	              "0 | 3 nodes: no volume (claim template data needs a size and an access mode)");
}

static void what_is_not_known_gives_an_upper_bound(void **state)
{
	AUTO_CLUSTER struct cluster *cluster =
		cluster_of(NODES GAUGED(1, 1, 1) FAST BOUND("c", AT("zone", "b")));

	assert_with("", USER("c"), "9 volumes, 0 certain");
	assert_with(FAST, SET("fast", "1Gi"), "9 volumes, 0 certain");
	assert_with(ZONAL FAST REPORTING, SET("fast", "1Gi"), "9 volumes, 0 certain");
	cluster_forbid(cluster, KIND_CSI_NODE);
	assert_count(cluster, SET("fast", "1Gi"), "9 csinodes, 0 certain");
	assert_count(cluster, USER("c"), "2");
	cluster_forbid(cluster, KIND_VOLUME_CLAIM);
	assert_count(cluster, USER("c"), "9 persistentvolumeclaims, 0 certain");
	assert_count(cluster, POD(ONE_CPU), "9");
}

static void each_replica_takes_free_volumes(void **state)
{
#define DISKS                                                                                                \
	LOCAL FREE("a", "local", "10Gi", AT("host", "n1")) FREE("b", "local", "5Gi", AT("host", "n1"))       \
		FREE("c", "local", "10Gi", AT("host", "n3")) FREE("d", "local", "10Gi", AT("host", "n3"))    \
			FREE("e", "local", "10Gi", AT("host", "n3"))
	assert_with(DISKS, SET("local", "1Gi"), "4");
	assert_with(DISKS, SET("local", "6Gi"), "3");
	assert_with(DISKS, SET("local", "11Gi"), "0");
	assert_with(DISKS,
	            SET_WITH("",
	                     TEMPLATE("big", ONCE("local", "6Gi")) TEMPLATE("small", ONCE("local", "1Gi")),
	                     ""),
	            "2");
	assert_with(DISKS, SET_WITH("", TEMPLATE("data", ONCE("local", "1Gi") "volumeMode: Block"), ""), "0");
	assert_with(
		DISKS,
		POD(ONE_CPU INLINE("ephemeral: {volumeClaimTemplate: {spec: {" ONCE("local", "6Gi") "}}}")),
		"3");
	assert_with(LOCAL FREE("a", "local", "1Gi", "") FREE("b", "local", "1Gi", ""), SET("local", "1Gi"),
	            "2");
	assert_with(
		LOCAL FREE("a", "local", "1Gi", AT("zone", "a")) FREE("b", "local", "1Gi", AT("zone", "b"))
			FREE("c", "local", "1Gi", AT("zone", "b")) FREE("d", "local", "1Gi", AT("zone", "b")),
		SET("local", "1Gi"), "3");
	assert_with(LOCAL FREE("a", "local", "1Gi", AT("zone", "a"))
	                    FREE("b", "local", "1Gi", AT("host", "n1")),
	            SET("local", "1Gi"), "2 volumes, 0 certain");
}

static void provisioning_follows_topology_and_capacity(void **state)
{
#define MEASURED ZONAL FAST REPORTING
	assert_with(ZONAL FAST, SET("fast", "1Gi"), "9");
	assert_with(ZONAL CLASS("fast", WAITS ONLY_IN("a") "provisioner: disk"), SET("fast", "1Gi"), "7");
	assert_with(MEASURED CAPACITY("a", "zone: a", "capacity: 35Gi")
	                    CAPACITY("b", "zone: b", "capacity: 9Gi"),
	            SET("fast", "10Gi"), "3");
	assert_with(MEASURED CAPACITY("a", "zone: a", "capacity: 1Ti, maximumVolumeSize: 5Gi")
	                    CAPACITY("b", "zone: b", "maximumVolumeSize: 10Gi"),
	            SET("fast", "10Gi"), "2");
	assert_with(MEASURED CAPACITY("a", "host: n1", "capacity: 20Gi")
	                    FREE("v", "fast", "10Gi", CSI("v") AT("host", "n1")),
	            SET("fast", "10Gi"), "3");
	/* A class that binds at once is as good only if every node reaches its volumes. */
	assert_with(ZONAL CLASS("now", ONLY_IN("a") "provisioner: disk"), SET("now", "1Gi"),
	            "7 volumes, 0 certain");
	assert_with(DRIVERS("") CLASS("now", "provisioner: disk"), SET("now", "1Gi"), "9");
}

static void the_newest_default_class_is_taken(void **state)
{
#define DEFAULT(name, year)                                                                                  \
	"{kind: StorageClass, provisioner: disk, " WAITS ONLY_IN(                                            \
		name) "metadata: {name: " name ", creationTimestamp: '" year                                 \
		      "-01-01T00:00:00Z', annotations: {storageclass.kubernetes.io/is-default-class: "       \
		      "'true'}}},"
	assert_with(ZONAL DEFAULT("a", "2024") DEFAULT("b", "2025"), SET("null", "1Gi"), "2");
	assert_with(ZONAL DEFAULT("a", "2025") DEFAULT("b", "2025"), SET("null", "1Gi"), "7");
	assert_with(ZONAL DEFAULT("a", "2025"), SET("''", "1Gi"), "0");
	assert_with(ZONAL FAST, SET("null", "1Gi"), "0");
}

static void the_first_replica_binds_a_shared_claim(void **state)
{
#define WAITING NEW_CLAIM("c", ONCE("fast", "1Gi"))
	assert_with(ZONAL FAST WAITING, USER("c"), "7 scheduling-order, 2 certain");
	assert_with(ZONAL CLASS("fast", WAITS ONLY_IN("b") "provisioner: disk") WAITING, USER("c"), "2");
	assert_with(DRIVERS("") FAST WAITING, USER("c"), "9");
	assert_with(CLASS("fast", WAITS "provisioner: example.com/path") WAITING, USER("c"),
	            "9 volumes, 1 certain");
	assert_with(ZONAL FAST NEW_CLAIM("c", ASKS("fast", "1Gi", "ReadWriteOncePod")), USER("c"), "1");
	assert_with(LOCAL FREE("v", "local", "1Gi", AT("host", "n2")) NEW_CLAIM("c", ONCE("local", "1Gi")),
	            USER("c"), "3");
	assert_with(DISKS NEW_CLAIM("c", ONCE("local", "1Gi")), USER("c"), "4 scheduling-order, 2 certain");
	assert_with(ZONAL FAST "{kind: PersistentVolumeClaim, metadata: {name: c, annotations: "
	                       "{volume.kubernetes.io/selected-node: n2}}, "
	                       "spec: {" ONCE("fast", "1Gi") "}},",
	            USER("c"), "7 volumes, 0 certain");
	/* Only n2 can have the volume made, and then its whole zone reaches it. */
	assert_with(MEASURED CAPACITY("a", "host: n2", "capacity: 1Gi") WAITING, USER("c"), "7");
}

static void the_controller_binds_a_new_claim_at_once(void **state)
{
	assert_with(FREE("v", "manual", "1Gi", AT("zone", "b")) FAST NEW_CLAIM("c", ONCE("manual", "1Gi")),
	            USER("c"), "2");
	assert_with(FREE("v", "manual", "1Gi", AT("zone", "b"))
	                    NEW_CLAIM("c", ONCE("manual", "1Gi") "volumeName: v"),
	            USER("c"), "2");
	assert_with(FREE("v", "manual", "1Gi", "") NEW_CLAIM("c", ONCE("manual", "2Gi") "volumeName: v"),
	            USER("c"), "0");
	assert_with(ZONAL FAST FREE("v", "fast", "1Gi",
	                            AT("zone", "b") "claimRef: {namespace: default, name: c}") WAITING,
	            USER("c"), "2");
	assert_with(ZONAL CLASS("fast", "provisioner: disk") WAITING, USER("c"), "9 volumes, 0 certain");
}

static void nodes_attach_only_so_many(void **state)
{
#define TWO_USERS BOUND("c", CSI("c")) RUNNING("p", "n1", "", USES("c")) RUNNING("q", "n1", "", USES("c"))
	assert_with(GAUGED(3, 2, 0) FAST, SET("fast", "1Gi"), "5");
	assert_with(GAUGED(3, 2, 0) FAST TWO_USERS, SET("fast", "1Gi"), "4");
	assert_with(GAUGED(3, 2, 0) FAST TWO_USERS ATTACHED("c", "n1"), SET("fast", "1Gi"), "4");
	assert_with(GAUGED(3, 2, 0) FAST TWO_USERS ATTACHED("c", "n2"), SET("fast", "1Gi"), "3");
	assert_with(GAUGED(1, 1, 0) TWO_USERS, USER("c"), "7");
	assert_with(GAUGED(1, 1, 0) TWO_USERS ATTACHED("c", "n2"), USER("c"), "4");
	assert_with(GAUGED(3, 2, 1) FAST TWO_USERS,
	            SET_WITH("", TEMPLATE("data", ONCE("fast", "1Gi")), USES("c")), "3");
	assert_with(CSI_NODE("n1", "") FAST
	            "{kind: CSIDriver, metadata: {name: disk}, spec: {preventPodSchedulingIfMissing: true}},",
	            SET("fast", "1Gi"), "4");
	assert_with(
		"{kind: CSINode, metadata: {name: n1}, spec: {drivers: [{name: ebs.csi.aws.com, allocatable: "
		"{count: 3}}]}}," CLASS("gp2", WAITS "provisioner: kubernetes.io/aws-ebs")
			RUNNING("p", "n1", "", INLINE("awsElasticBlockStore: {volumeID: 'aws://z/vol-1'}")),
		SET("gp2", "1Gi"), "7");
}

static void some_volumes_exclude_other_pods(void **state)
{
#define ALONE BOUND_AS("c", "ReadWriteOncePod", "", "")
#define ISCSI(read_only) INLINE("iscsi: {iqn: t, readOnly: " read_only "}")
	assert_with(ALONE, USER("c"), "1");
	assert_with(ALONE RUNNING("p", "n3", "", USES("c")), USER("c"), "0");
	assert_with("", POD(ONE_CPU ISCSI("false")), "3");
	assert_with(RUNNING("p", "n1", "", ISCSI("true")), POD(ONE_CPU ISCSI("true")), "9");
	assert_with(RUNNING("p", "n1", "", ISCSI("false")), POD(ONE_CPU ISCSI("true")), "5");
	assert_with(RUNNING("p", "n1", "", INLINE("rbd: {image: i, monitors: [a, b]}"))
	                    RUNNING("q", "n2", "", INLINE("rbd: {image: i, monitors: [c]}")),
	            POD(ONE_CPU INLINE("rbd: {image: i, pool: rbd, monitors: [b]}")), "2");
}

static void assert_warning(const char *objects, const char *yaml, const char *expected)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(objects);
	AUTO_WORKLOAD struct workload workload = workload_of(yaml);
	AUTO_FIT struct fit fit = { 0 };

	workload.wanted = 2;
	fit_count(cluster, &workload, &fit);
	assert_int_equal(fit.warnings.count, expected != NULL);
	assert_true(!expected || strstr(fit.warnings.items[0], expected));
}

static void replicas_that_would_not_start_get_a_warning(void **state)
{
	assert_warning(NODES ZONAL BOUND("c", CSI("c")), USER("c"), "only those on one will start");
	assert_warning(NODES ZONAL TWO_USERS, USER("c"), "in use on n1");
	assert_warning(NODES ZONAL BOUND("c", CSI("c") AT("zone", "b")), USER("c"), NULL);
	assert_warning(NODES ZONAL BOUND_AS("c", "ReadWriteMany", "", CSI("c")), USER("c"), NULL);
	assert_warning(NODES CSI_NODE("n1", "") FAST, SET("fast", "1Gi"), "missing on 2 of the nodes");
}

static void ordinals_keep_the_claims_that_they_have(void **state)
{
#define KEPT(ordinal, where) BOUND("data-db-" #ordinal, CSI("h" #ordinal) where)
#define IN_B(ordinal) KEPT(ordinal, AT("zone", "b"))
	assert_with(ZONAL FAST IN_B(0) IN_B(1), SET("fast", "1Gi"), "9");
	assert_with(ZONAL FAST IN_B(0) IN_B(1) IN_B(2), SET("fast", "1Gi"), "2");
	assert_with(ZONAL FAST IN_B(0) IN_B(1) IN_B(2),
	            SET_WITH("ordinals: {start: 1}, ", TEMPLATE("data", ONCE("fast", "1Gi")), ""), "9");
	assert_with(ZONAL FAST IN_B(0) IN_B(1) IN_B(2) RUNNING("db-0", "n3", "", USES("data-db-0")),
	            SET("fast", "1Gi"), "9");
	assert_with(ZONAL FAST IN_B(3), SET("fast", "1Gi"), "9 scheduling-order, 3 certain");
	assert_with(ZONAL FAST IN_B(0),
	            SET_WITH("replicas: 5, podManagementPolicy: Parallel, ",
	                     TEMPLATE("data", ONCE("fast", "1Gi")), ""),
	            "9 scheduling-order, 0 certain");
	assert_with(ZONAL FAST IN_B(0) IN_B(1),
	            SET_WITH("", TEMPLATE("data", ONCE("fast", "1Gi")), APART(TERM("host", "web", ""))), "1");
	assert_with(LOCAL BOUND("data-db-0", AT("host", "n1")) BOUND("data-db-1", AT("host", "n2"))
	                    FREE("v", "local", "1Gi", AT("host", "n1")),
	            SET("local", "1Gi"), "3");
	assert_with(ZONAL FAST IN_B(0) QUOTA("persistentvolumeclaims: 3", "persistentvolumeclaims: 1"),
	            SET("fast", "1Gi"), "3");
	assert_with(ZONAL FAST BOUND("data-db-01", AT("zone", "none"))
	                    BOUND("data-db-x-0", AT("zone", "none")),
	            SET("fast", "1Gi"), "9");
}

static void new_claims_must_pass_admission(void **state)
{
#define PER_CLASS "fast.storageclass.storage.k8s.io/requests.storage"
	assert_with(ZONAL FAST QUOTA("requests.storage: 50Gi", "requests.storage: 15Gi"), SET("fast", "10Gi"),
	            "3");
	assert_with(ZONAL FAST QUOTA(PER_CLASS ": 20Gi", PER_CLASS ": 0"), SET("fast", "10Gi"), "2");
	assert_with(DISKS QUOTA(PER_CLASS ": 0", PER_CLASS ": 0"), SET("local", "1Gi"), "4");
	assert_with(DRIVERS("") FAST WAITING QUOTA("count/persistentvolumeclaims: 1",
	                                           "count/persistentvolumeclaims: 1"),
	            USER("c"), "0");
	assert_with(DRIVERS("") FAST WAITING QUOTA("count/persistentvolumeclaims: 1",
	                                           "count/persistentvolumeclaims: 0"),
	            USER("c"), "9");
	assert_with(ZONAL FAST "{kind: LimitRange, metadata: {name: r}, spec: {limits: [{type: "
	                       "PersistentVolumeClaim, max: {storage: 5Gi}}]}},",
	            SET("fast", "10Gi"), "0");
}

static void assert_after_reserving(const char *objects, const char *first, int64_t replicas,
                                   const char *second, const char *expected)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(objects);
	AUTO_WORKLOAD struct workload workload = workload_of(first);
	AUTO_FREE char *before = count_for(cluster, second);

	for (int round = 0; round < 2; round++) {
		AUTO_CLUSTER struct cluster *copy = round ? TAKE(cluster) : cluster_copy(cluster);

		assert_count(copy, second, before);
		assert_int_equal(fit_reserve(copy, &workload, replicas), replicas);
		assert_count(copy, second, expected);
	}
}

static void reservations_use_up_what_they_take(void **state)
{
#define SCRATCH(class, size)                                                                                 \
	POD(ASKING("") INLINE("ephemeral: {volumeClaimTemplate: {spec: {" ONCE(class, size) "}}}"))
	assert_after_reserving(NODES DISKS, SET("local", "1Gi"), 3, SCRATCH("local", "1Gi"), "2");
	assert_after_reserving(NODES GAUGED(3, 2, 0) FAST, SET("fast", "1Gi"), 2, SCRATCH("fast", "1Gi"),
	                       "3");
	assert_after_reserving(NODES MEASURED CAPACITY("a", "zone: a", "capacity: 35Gi"), SET("fast", "10Gi"),
	                       2, SCRATCH("fast", "5Gi"), "3");
	assert_after_reserving(NODES ZONAL FAST QUOTA("requests.storage: 35Gi", "requests.storage: 0"),
	                       SET("fast", "10Gi"), 2, SCRATCH("fast", "5Gi"), "3");
	assert_after_reserving(NODES ALONE, USER("c"), 1, USER("c"), "0");
	assert_after_reserving(NODES, POD(ONE_CPU ISCSI("false")), 2, POD(ONE_CPU ISCSI("false")), "1");
	assert_after_reserving(NODES ZONAL FAST WAITING, USER("c"), 1, USER("c"), "6");
	assert_after_reserving(NODES LOCAL FREE("v", "local", "1Gi", "") NEW_CLAIM("c", ONCE("local", "1Gi")),
	                       USER("c"), 1, SCRATCH("local", "1Gi"), "0");
	assert_after_reserving(NODES ZONAL FAST IN_B(0) IN_B(1) IN_B(2), SET("fast", "1Gi"), 1,
	                       SET("fast", "1Gi"), "1");
}

static void a_pod_that_goes_gives_its_attachments_back(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(NODES GAUGED(1, 0, 0) FAST BOUND_AS(
		"c", "ReadWriteOncePod", "", CSI("c")) RUNNING("p", "n1", "", USES("c")));
	AUTO_WORKLOAD struct workload user = workload_of(USER("c"));
	uint32_t pod = intern_find(&cluster->pods, STR("default/p"));
	AUTO_QUERY struct query query;

	query_begin(&query, cluster, &user);
	query_filter(&query);
	assert_true(volumes_conflict(&query, pod_row(cluster, pod)));
	assert_string_equal(volumes_of_bound(&query.arena, cluster, pod_row(cluster, pod)).claims.items[0],
	                    "c");
	assert_count(cluster, SET("fast", "1Gi"), "0");
	pods_remove(cluster, pod);
	assert_count(cluster, SET("fast", "1Gi"), "1");
	volumes_clone_node(cluster, "n1", "n2");
	assert_count(cluster, SET("fast", "1Gi"), "2");
}

static void a_packing_must_suit_each_ordinal(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(NODES ZONAL FAST IN_B(0));
	AUTO_WORKLOAD struct workload set = workload_of(SET("fast", "1Gi"));
	AUTO_QUERY struct query query;

	query_begin(&query, cluster, &set);
	query_filter(&query);
	int32_t *counts = ARENA_NEW(&query.arena, int32_t, query.slots);
	counts[intern_find(&cluster->nodes, STR("n1"))] = 2;
	assert_false(volumes_accept(&query, counts));
	counts[intern_find(&cluster->nodes, STR("n3"))] = 1;
	assert_true(volumes_accept(&query, counts));
}

static void bad_templates_name_their_field(void **state)
{
	static const char *const cases[][2] = {
		{ SET("fast", "ten"), "spec.volumeClaimTemplates[0].spec.resources.requests.storage: " },
		{ SET_WITH("", TEMPLATE("data", ASKS("fast", "1Gi", "RWO")), ""),
		  "spec.volumeClaimTemplates[0].spec.accessModes: \"RWO\" is not an access mode" },
		{ USER("[c]"), "spec.volumes[0].persistentVolumeClaim.claimName: " },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
		struct workload workload;
		struct err err;

		assert_true(workload_parse(jv_of_yaml(parser, cases[i][0]), NULL, &workload, &err) < 0);
		assert_memory_equal(err.text, cases[i][1], strlen(cases[i][1]));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bound_volumes_tie_replicas_to_their_nodes),
		cmocka_unit_test(a_migrated_volume_goes_by_its_drivers_zone),
		cmocka_unit_test(claims_that_cannot_be_used_stop_every_replica),
		cmocka_unit_test(what_is_not_known_gives_an_upper_bound),
		cmocka_unit_test(each_replica_takes_free_volumes),
		cmocka_unit_test(provisioning_follows_topology_and_capacity),
		cmocka_unit_test(the_newest_default_class_is_taken),
		cmocka_unit_test(the_first_replica_binds_a_shared_claim),
		cmocka_unit_test(the_controller_binds_a_new_claim_at_once),
		cmocka_unit_test(nodes_attach_only_so_many),
		cmocka_unit_test(some_volumes_exclude_other_pods),
		cmocka_unit_test(replicas_that_would_not_start_get_a_warning),
		cmocka_unit_test(ordinals_keep_the_claims_that_they_have),
		cmocka_unit_test(new_claims_must_pass_admission),
		cmocka_unit_test(reservations_use_up_what_they_take),
		cmocka_unit_test(a_pod_that_goes_gives_its_attachments_back),
		cmocka_unit_test(a_packing_must_suit_each_ordinal),
		cmocka_unit_test(bad_templates_name_their_field),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

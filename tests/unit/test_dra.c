#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "capacity/devices/devices.h"
#include "fit_support.h"

#define NODES NODE("a", "zone: x", 8) NODE("b", "zone: x", 8) NODE("c", "zone: z", 8)
/* A node without room, which shows how new the cluster is. */
#define KUBELET(minor)                                                                                       \
	"{kind: Node, metadata: {name: v}, status: {nodeInfo: {kubeletVersion: v1." #minor ".0}}},"
#define CLASS_WITH(name, more)                                                                               \
	"{kind: DeviceClass, metadata: {name: " name "}, spec: {" WHERE("device.driver == '" name "'") more  \
		"}},"
#define CLASSES CLASS_WITH("gpu", "") CLASS_WITH("nic", "")
#define WHERE(cel) "selectors: [{cel: {expression: \"" cel "\"}}], "
#define POOL(name, generation, slices)                                                                       \
	"pool: {name: " name ", generation: " #generation ", resourceSliceCount: " #slices "}, "
#define SLICE(name, driver, spec, devices)                                                                   \
	"{kind: ResourceSlice, metadata: {name: " name "}, spec: {driver: " driver ", " spec                 \
	"devices: [" devices "]}},"
#define ON(node, driver, devices) SLICE(node driver, driver, "nodeName: " node ", " POOL(node, 1, 1), devices)
#define IN_ZONE(zone)                                                                                        \
	"nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [" zone    \
	"]}]}]}, "
#define DEVICE(name, more) "{name: " name ", " more "},"
#define D(name, size, root) DEVICE(name, "attributes: {size: {int: " #size "}, bus/root: {int: " #root "}}")
#define TWO D("d0", 1, 0) D("d1", 2, 0)
#define FOUR TWO D("d2", 1, 1) D("d3", 2, 2)
#define LARGE WHERE("device.attributes['gpu'].size == 2")
#define ASK(name, class, more) "{name: " name ", exactly: {deviceClassName: " class ", " more "}},"
#define GPUS(count) ASK("r", "gpu", "count: " #count)
#define TEMPLATE_WITH(name, requests, more)                                                                  \
	"{kind: ResourceClaimTemplate, metadata: {name: " name                                               \
	"}, spec: {spec: {devices: {requests: [" requests "], " more "}}}},"
#define TEMPLATE(requests) TEMPLATE_WITH("t", requests, "")
#define CLAIM(name, requests, status)                                                                        \
	"{kind: ResourceClaim, metadata: {name: " name "}, spec: {devices: {requests: [" requests            \
	"]}}, status: {" status "}},"
#define GRANTED(driver, pool, device, more)                                                                  \
	"reservedFor: [{name: p}], allocation: {" IN_ZONE("x") "devices: {results: [{driver: " driver        \
							       ", pool: " pool ", device: " device ", " more \
							       "}]}}"
#define HELD(pool, device) CLAIM("held", GPUS(1), GRANTED("gpu", pool, device, ""))
#define FROM(template) POD(ONE_CPU "resourceClaims: [{name: c, resourceClaimTemplateName: " template "}]")
#define SHARING(claim) POD(ONE_CPU "resourceClaims: [{name: c, resourceClaimName: " claim "}]")
#define BY_NAME(resource, count) POD(ASKING("cpu: 1, " resource ": " #count))
#define BOUND " resource-claims"

/* Compares the count and what is uncounted. */
static void check_in(const struct cluster *cluster, const char *pod, const char *expected, int line)
{
	AUTO_WORKLOAD struct workload workload = workload_of(pod);
	AUTO_FREE char *answer = answer_for(cluster, &workload);

	if (!str_is((struct str){ answer, strcspn(answer, "|") - 1 }, expected))
		fail_msg("line %d: \"%s\", not \"%s\"", line, answer, expected);
}

static void check(const char *objects, const char *pod, const char *expected, int line)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(objects);

	check_in(cluster, pod, expected, line);
}
#define CHECK_IN(cluster, pod, expected) check_in(cluster, pod, expected, __LINE__)
#define CHECK_POD(objects, pod, expected) check(NODES CLASSES objects, pod, expected, __LINE__)
#define CHECK(objects, expected) CHECK_POD(objects, FROM("t"), expected)

static void each_replica_takes_free_devices_of_its_node(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(
		NODES CLASSES ON("a", "gpu", FOUR) ON("b", "gpu", FOUR) HELD("a", "d0") TEMPLATE(GPUS(2)));

	assert_answer(cluster, FROM("t"), "3 | 3 nodes: no free device gpu");
	assert_answer(cluster, FROM("other"),
	              "0 | 3 nodes: no free device (ResourceClaimTemplate other does not exist)");
	CHECK(ON("a", "gpu", FOUR) TEMPLATE(ASK("r", "gpu", LARGE)), "2");
	CHECK(ON("a", "gpu", FOUR) TEMPLATE(GPUS(1) ASK("s", "gpu", "count: 2")), "1");
	CHECK(ON("a", "gpu", FOUR) ON("a", "nic", TWO) ON("b", "gpu", FOUR)
	              TEMPLATE(GPUS(1) ASK("s", "nic", "")),
	      "2");
	CHECK(ON("a", "gpu", FOUR) TEMPLATE(ASK("r", "none", "")), "0");
	CHECK(ON("a", "gpu", FOUR) TEMPLATE(GPUS(33)), "0");
	CHECK(ON("a", "gpu", FOUR) TEMPLATE(""), "24");
	CHECK(ON("a", "gpu", DEVICE("d", "basic: {attributes: {size: {int: 2}}}"))
	              TEMPLATE("{name: r, deviceClassName: gpu, " LARGE "}"),
	      "1");
}

#define MATCHING(names) "constraints: [{matchAttribute: bus/root, requests: [" names "]}]"
#define EITHER(first, second)                                                                                \
	"{name: r, firstAvailable: [{name: x, deviceClassName: gpu, " first                                  \
	"}, {name: z, deviceClassName: gpu, " second "}]},"

static void the_allocator_takes_the_first_devices_that_work(void **state)
{
	CHECK(ON("a", "gpu", FOUR) TEMPLATE(GPUS(1) ASK("s", "gpu", LARGE)), "2");
	/* The first request takes a large device that a later replica lacks. */
	CHECK(ON("a", "gpu", D("d0", 2, 0) D("d1", 2, 0) D("d2", 1, 0) D("d3", 1, 0))
	              TEMPLATE(GPUS(1) ASK("s", "gpu", LARGE)),
	      "1");
	CHECK(ON("a", "gpu", FOUR) TEMPLATE_WITH("t", GPUS(2), MATCHING("")), "1");
	CHECK(ON("a", "gpu", FOUR) ON("a", "nic", D("n0", 0, 2) D("n1", 0, 5))
	              TEMPLATE_WITH("t", GPUS(1) ASK("s", "nic", ""), MATCHING("")),
	      "1");
	CHECK(ON("a", "gpu", FOUR) TEMPLATE(EITHER(LARGE, "count: 2")), "3");
	CHECK(ON("a", "gpu", FOUR) TEMPLATE_WITH("t", EITHER(LARGE, "count: 2"), MATCHING("r/z")), "2");
	CHECK(ON("a", "gpu", FOUR) ON("b", "gpu", TWO) ON("c", "gpu", TWO) HELD("b", "d0")
	              TEMPLATE(ASK("r", "gpu", "allocationMode: All")),
	      "2");
}

static void distinct_attributes_need_a_new_scheduler(void **state)
{
#define DISTINCT                                                                                             \
	ON("a", "gpu", TWO D("d2", 1, 0) D("d3", 1, 1))                                                      \
	TEMPLATE_WITH("t", GPUS(2), "constraints: [{distinctAttribute: bus/root}]")
	CHECK(DISTINCT, "2" BOUND);
	CHECK(DISTINCT KUBELET(37), "1");
}

static void the_order_of_slices_can_decide(void **state)
{
#define HALF(name, devices) SLICE(name, "gpu", "nodeName: a, " POOL("a", 1, 2), devices)
#define HALVES HALF("s1", D("d0", 2, 0) D("d1", 2, 0)) HALF("s2", D("d2", 1, 0) D("d3", 1, 0))
	CHECK(HALVES TEMPLATE(GPUS(1) ASK("s", "gpu", LARGE)), "2" BOUND);
	CHECK(HALVES TEMPLATE(GPUS(1) ASK("s", "gpu", LARGE)) KUBELET(36), "1");
	CHECK(HALVES TEMPLATE_WITH("t", GPUS(2), MATCHING("")), "2");
}

static void only_whole_pools_of_the_newest_generation_count(void **state)
{
	CHECK(ON("a", "gpu", FOUR) SLICE("new", "gpu", "nodeName: a, " POOL("a", 2, 1), TWO)
	              TEMPLATE(GPUS(1)),
	      "2");
	CHECK(HALF("s", TWO) ON("b", "gpu", TWO) TEMPLATE(GPUS(1)), "4" BOUND);
	CHECK(HALF("s", TWO) ON("b", "gpu", TWO) TEMPLATE(GPUS(1)) KUBELET(35), "2");
	CHECK(HALF("s", TWO) HALF("t", TWO) ON("b", "gpu", TWO) TEMPLATE(GPUS(1)) KUBELET(35), "2");
	CHECK(HALF("s", TWO) ON("b", "gpu", TWO) TEMPLATE(ASK("r", "gpu", "allocationMode: All")) KUBELET(35),
	      "1" BOUND);
	CHECK(HALF("s", TWO) ON("a", "nic", TWO) TEMPLATE(ASK("r", "nic", "")), "2");
}

static int64_t certain_in(const char *objects)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(objects);
	AUTO_WORKLOAD struct workload workload = workload_of(FROM("t"));
	AUTO_FIT struct fit fit = { 0 };

	fit_count(cluster, &workload, &fit);
	assert_int_equal(fit.accuracy, FIT_UPPER_BOUND);
	return fit.certain;
}

static void a_doubt_about_one_node_leaves_the_others_certain(void **state)
{
	assert_int_equal(certain_in(NODES CLASSES HALF("s", TWO) ON("b", "gpu", TWO) TEMPLATE(GPUS(1))), 2);
	assert_int_equal(certain_in(NODES CLASSES HALVES ON("b", "gpu", FOUR)
	                                    TEMPLATE(GPUS(1) ASK("s", "gpu", LARGE))),
	                 3);
	/* A selector that fails stops the scheduler for all nodes. */
	assert_int_equal(certain_in(NODES CLASSES ON("a", "gpu", DEVICE("bare", "")) ON("b", "gpu", TWO)
	                                    TEMPLATE(ASK("r", "gpu", LARGE))),
	                 0);
}

static void devices_on_the_network_are_counted_once(void **state)
{
#define ZONE(zone, devices) SLICE(zone, "gpu", IN_ZONE(zone) POOL(zone, 1, 1), devices)
	CHECK(SLICE("s", "gpu", "allNodes: true, " POOL("p", 1, 1), FOUR) TEMPLATE(GPUS(1)), "4");
	CHECK(ZONE("x", FOUR) ZONE("z", TWO) TEMPLATE(GPUS(3)), "1");
	CHECK(ZONE("x", FOUR) ZONE("z", TWO) TEMPLATE_WITH("t", GPUS(2), MATCHING("")), "2");
	CHECK(ZONE("x", TWO) ON("a", "gpu", TWO) TEMPLATE(GPUS(2)), "2" BOUND);
	CHECK(SLICE("s", "gpu", "perDeviceNodeSelection: true, " POOL("p", 1, 1),
	            DEVICE("d0", "nodeName: c") DEVICE("d1", IN_ZONE("x")) DEVICE("d2", "nodeName: gone"))
	              TEMPLATE(GPUS(1)),
	      "2");
}

static void replicas_follow_a_claim_that_they_share(void **state)
{
	CHECK_POD(ON("a", "gpu", TWO) HELD("a", "d0"), SHARING("held"), "16");
	CHECK_POD(ON("a", "gpu", TWO) ON("b", "gpu", TWO) CLAIM("new", GPUS(2), ""), SHARING("new"), "8");
	CHECK_POD(ZONE("x", TWO) CLAIM("new", GPUS(2), ""), SHARING("new"), "16");
	CHECK_POD(ZONE("x", TWO) ZONE("z", TWO) CLAIM("new", GPUS(2), ""), SHARING("new"),
	          "16 scheduling-order");
	CHECK_POD(ON("a", "gpu", TWO) CLAIM("new", GPUS(3), ""), SHARING("new"), "0");
	CHECK_POD(ON("a", "gpu", TWO), SHARING("none"), "0");
	CHECK_POD(ON("a", "gpu", TWO) "{kind: ResourceClaim, metadata: {name: old, deletionTimestamp: "
	                              "'2020-01-01T00:00:00Z'}},",
	          SHARING("old"), "0");
	CHECK_POD(CLAIM("wide", "", "reservedFor: [{name: p}], allocation: {}"),
	          POD("containers: [{name: c}], resourceClaims: [{name: c, resourceClaimName: wide}]"),
	          "255");
	CHECK_POD(ON("a", "gpu", FOUR) CLAIM("new", GPUS(1), "") TEMPLATE(GPUS(1)),
	          POD(ONE_CPU "resourceClaims: [{name: c, resourceClaimName: new}, {name: d, "
	                      "resourceClaimTemplateName: t}]"),
	          "3");
}

static void admin_access_uses_nothing_up(void **state)
{
#define NAMESPACE(labels) "{kind: Namespace, metadata: {name: default, labels: {" labels "}}},"
#define WATCHING                                                                                             \
	ON("a", "gpu", TWO)                                                                                  \
	HELD("a", "d0") TEMPLATE(ASK("r", "gpu", "allocationMode: All, adminAccess: true"))
	CHECK(WATCHING NAMESPACE("resource.kubernetes.io/admin-access: 'true'"), "8");
	CHECK(WATCHING NAMESPACE(""), "0");
	CHECK(WATCHING, "8" BOUND);
	CHECK(ON("a", "gpu", TWO) CLAIM("m", GPUS(1), GRANTED("gpu", "a", "d0", "adminAccess: true"))
	              TEMPLATE(GPUS(1)),
	      "2");
}

static void taints_keep_claims_off(void **state)
{
#define TAINTED                                                                                              \
	ON("a", "gpu",                                                                                       \
	   TWO DEVICE("hot", "taints: [{key: hot, effect: NoSchedule}]")                                     \
	           DEVICE("noted", "taints: [{key: k, effect: None}]"))
#define RULE(selector)                                                                                       \
	"{kind: DeviceTaintRule, metadata: {name: r}, spec: {" selector                                      \
	"taint: {key: hot, effect: NoExecute}}},"
	CHECK(TAINTED TEMPLATE(GPUS(1)), "3");
	CHECK(TAINTED TEMPLATE(ASK("r", "gpu", "tolerations: [{key: hot, operator: Exists}]")), "4");
	CHECK(TAINTED TEMPLATE(ASK("r", "gpu", "allocationMode: All")), "0");
	CHECK(TAINTED TEMPLATE(GPUS(1)) RULE("deviceSelector: {pool: a, device: d0}, "), "2");
	CHECK(TAINTED TEMPLATE(GPUS(1)) RULE("deviceSelector: {deviceClassName: gpu, " LARGE "}, "), "2");
	CHECK(TAINTED TEMPLATE(GPUS(1)) RULE("deviceSelector: {}, "), "0");
	CHECK(TAINTED TEMPLATE(GPUS(1)) RULE("") KUBELET(37), "3");
}

#define CARD "sharedCounters: [{name: card, counters: {cores: {value: 7}}}], "
#define PART(name, size)                                                                                     \
	DEVICE(name, "attributes: {size: {int: " #size                                                       \
	             "}}, consumesCounters: [{counterSet: card, counters: {cores: {value: " #size "}}}]")
#define PARTS PART("p0", 2) PART("p1", 2) PART("p2", 2) PART("p3", 4) PART("whole", 7)
#define MIG SLICE("s", "gpu", "nodeName: a, " POOL("a", 1, 1) CARD, PARTS)

static void partitions_share_counters(void **state)
{
	CHECK(MIG TEMPLATE(GPUS(1)), "3");
	CHECK(MIG HELD("a", "p3") TEMPLATE(GPUS(1)), "1");
	CHECK(MIG HELD("a", "whole") TEMPLATE(GPUS(1)), "0");
	CHECK(HALF("devices", PARTS) SLICE("counters", "gpu", "nodeName: a, " POOL("a", 1, 2) CARD, "")
	              TEMPLATE(GPUS(2)),
	      "1");
	CHECK(ON("a", "gpu", PARTS) TEMPLATE(GPUS(1)) KUBELET(35), "0");
}

#define LINK(policy)                                                                                         \
	ON("a", "nic",                                                                                       \
	   DEVICE("e", "allowMultipleAllocations: true, capacity: {rate: {value: 10G, " policy "}}"))
#define RATE(rate) TEMPLATE(ASK("r", "nic", "capacity: {requests: {rate: " rate "}}"))

static void shares_use_up_a_capacity(void **state)
{
	CHECK(LINK("") RATE("3G"), "3");
	CHECK(LINK("") RATE("3G")
	              CLAIM("s", "", GRANTED("nic", "a", "e", "shareID: x, consumedCapacity: {rate: 2G}")),
	      "2");
	CHECK(LINK("") TEMPLATE(ASK("r", "nic", "")), "1");
	CHECK(LINK("requestPolicy: {default: 2G}") TEMPLATE(ASK("r", "nic", "")), "5");
	CHECK(LINK("requestPolicy: {validValues: [1G, 5G]}") RATE("2G"), "2");
	CHECK(LINK("requestPolicy: {validValues: [1G, 5G]}") RATE("6G"), "0");
	CHECK(LINK("requestPolicy: {validRange: {min: 1G, step: 2G}}") RATE("2G"), "3");
	CHECK(LINK("requestPolicy: {validRange: {min: 1G, max: 2G}}") RATE("3G"), "0");
	CHECK(ON("a", "nic", DEVICE("e", "allowMultipleAllocations: true")) TEMPLATE(ASK("r", "nic", "")),
	      "8");
	CHECK(ON("a", "nic", DEVICE("e", "capacity: {rate: {value: 9G}}") DEVICE("m", "")) RATE("1G")
	              KUBELET(35),
	      "1");
}

#define BACKED CLASS_WITH("gpu", "extendedResourceName: x.io/gpu") ON("a", "gpu", FOUR)
#define PLUGIN NODE_WITH("p", "", "cpu: 8, pods: 9, x.io/gpu: 3", "")

static void a_class_backs_an_extended_resource(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(NODES BACKED PLUGIN);
	AUTO_WORKLOAD struct workload summed = { .namespace = "default", .summed = true };
	struct err err;

	CHECK_POD(BACKED, BY_NAME("x.io/gpu", 2), "2");
	CHECK_POD(BACKED PLUGIN ON("p", "gpu", FOUR), BY_NAME("x.io/gpu", 2), "3");
	CHECK_POD(BACKED RUNNING("old", "a", "", ASKING("x.io/gpu: 1")) HELD("a", "d0"),
	          BY_NAME("x.io/gpu", 1), "3");
	CHECK_POD(BACKED, BY_NAME("y.io/gpu", 1), "0");
#define BOTH BACKED PLUGIN CLASS_WITH("nic", "extendedResourceName: x.io/nic") ON("p", "nic", TWO)
	CHECK_POD(BOTH, POD(ASKING("x.io/gpu: 1, x.io/nic: 1")), "2" BOUND);
	CHECK_POD(BOTH KUBELET(35), POD(ASKING("x.io/gpu: 1, x.io/nic: 1")), "2");
	CHECK_POD(ON("a", "gpu", FOUR), BY_NAME("deviceclass.resource.kubernetes.io/gpu", 1), "4" BOUND);
	CHECK_POD(ON("a", "gpu", FOUR) KUBELET(36), BY_NAME("deviceclass.resource.kubernetes.io/gpu", 1),
	          "4");
	assert_int_equal(resources_set_text(&summed.arena, &summed.resources.overhead, "x.io/gpu", "1", &err),
	                 0);
	AUTO_FREE char *answer = answer_for(cluster, &summed);
	assert_string_equal(answer, "7 | 3 nodes: no free device gpu; 1 node: insufficient x.io/gpu");
}

static void quotas_count_claims_and_devices(void **state)
{
#define QUOTA(key, hard)                                                                                     \
	"{kind: ResourceQuota, metadata: {name: q}, spec: {hard: {" key ": " #hard                           \
	"}}, status: {hard: {" key ": " #hard "}, used: {" key ": 1}}},"
	CHECK(ON("a", "gpu", FOUR) TEMPLATE(GPUS(1)) QUOTA("count/resourceclaims.resource.k8s.io", 3), "2");
	CHECK(ON("a", "gpu", FOUR) TEMPLATE(EITHER("", "count: 2"))
	              QUOTA("gpu.deviceclass.resource.k8s.io/devices", 4),
	      "1");
	CHECK(ON("a", "gpu", FOUR) TEMPLATE(GPUS(1)) QUOTA("nic.deviceclass.resource.k8s.io/devices", 1),
	      "4");
	CHECK(BACKED TEMPLATE(GPUS(1)) QUOTA("requests.x.io/gpu", 3) KUBELET(35), "2");
	CHECK_POD(BACKED QUOTA("requests.x.io/gpu", 3) KUBELET(35), BY_NAME("x.io/gpu", 1), "2");
	CHECK_POD(BACKED QUOTA("gpu.deviceclass.resource.k8s.io/devices", 2), BY_NAME("x.io/gpu", 1), "1");
}

static void what_is_not_known_gives_an_upper_bound(void **state)
{
	AUTO_CLUSTER struct cluster *cluster =
		cluster_of(NODES CLASSES ON("a", "gpu", FOUR) TEMPLATE(GPUS(1)));

	CHECK(ON("a", "gpu", FOUR) TEMPLATE(ASK("r", "gpu", WHERE("isURL('x')"))), "4" BOUND);
	CHECK(ON("a", "gpu", FOUR DEVICE("bare", "")) TEMPLATE(ASK("r", "gpu", LARGE)), "2" BOUND);
	CHECK(ON("a", "gpu", DEVICE("bare", "")) TEMPLATE(ASK("r", "gpu", LARGE)), "0");
	CHECK(ON("a", "gpu", DEVICE("d", "bindingConditions: [attached]")) TEMPLATE(GPUS(1)), "1" BOUND);
	CHECK(ON("a", "gpu", TWO) TEMPLATE(ASK("r", "gpu", "derivedAttributes: [{name: x}]")), "2" BOUND);
	CHECK(TEMPLATE(GPUS(1)), "24" BOUND);
	CHECK(ON("a", "gpu", TWO) TEMPLATE(GPUS(1))
	              RUNNING("old", "a", "", ONE_CPU "resourceClaims: [{resourceClaimName: lost}]"),
	      "2" BOUND);
	cluster_forbid(cluster, KIND_RESOURCE_CLAIM);
	CHECK_IN(cluster, FROM("t"), "4 resourceclaims");
	cluster_forbid(cluster, KIND_RESOURCE_SLICE);
	CHECK_IN(cluster, FROM("t"), "24 resourceslices");
	cluster_forbid(cluster, KIND_DEVICE_CLASS);
	CHECK_IN(cluster, BY_NAME("x.io/gpu", 1), "0");
}

static int64_t reserve(struct cluster *cluster, const char *pod, int64_t replicas)
{
	AUTO_WORKLOAD struct workload workload = workload_of(pod);

	return fit_reserve(cluster, &workload, replicas);
}

static void reserved_replicas_keep_their_devices(void **state)
{
	AUTO_CLUSTER struct cluster *original = cluster_of(
		NODES CLASSES ON("a", "gpu", FOUR) LINK("") RATE("3G") TEMPLATE_WITH("one", GPUS(1), "")
			TEMPLATE_WITH("large", ASK("r", "gpu", LARGE), "") CLAIM("new", GPUS(1), ""));
	AUTO_CLUSTER struct cluster *cluster = cluster_copy(original);

	assert_int_equal(reserve(cluster, FROM("one"), 2), 2);
	CHECK_IN(cluster, FROM("large"), "1");
	assert_int_equal(reserve(cluster, SHARING("new"), 2), 2);
	assert_int_equal(reserve(cluster, SHARING("new"), 1), 1);
	CHECK_IN(cluster, FROM("one"), "1");
	assert_int_equal(reserve(cluster, FROM("t"), 2), 2);
	CHECK_IN(cluster,
	         POD("containers: [{name: c}], resourceClaims: [{name: c, resourceClaimTemplateName: t}]"),
	         "1");
	CHECK_IN(original, FROM("one"), "4");
}

static bool confirms(const struct cluster *cluster, const char *first, int32_t firsts, const char *second,
                     int32_t seconds)
{
	AUTO_WORKLOAD struct workload one = workload_of(first), other = workload_of(second);
	AUTO_QUERY struct query a, b;
	int32_t counts[2][8] = { 0 };
	uint32_t slot = intern_find(&cluster->nodes, STR("a"));

	query_begin(&a, cluster, &one);
	query_begin(&b, cluster, &other);
	query_filter(&a);
	query_filter(&b);
	counts[0][slot] = firsts;
	counts[1][slot] = seconds;
	/* Both draw on the class's devices, so they have a need in common. */
	assert_string_equal(a.needs[a.need_count - 1].name, b.needs[b.need_count - 1].name);
	return devices_confirm((struct query *[]){ &a, &b }, (const int32_t *[]){ counts[0], counts[1] }, 2);
}

static void roles_with_overlapping_selectors_are_confirmed(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(
		NODES CLASSES ON("a", "gpu", FOUR) TEMPLATE(GPUS(1))
			TEMPLATE_WITH("large", ASK("r", "gpu", LARGE), "") TEMPLATE_WITH(
				"near", ASK("r", "gpu", WHERE("device.attributes['bus'].root == 0")), ""));

	assert_true(confirms(cluster, FROM("t"), 2, FROM("large"), 2));
	assert_true(confirms(cluster, FROM("near"), 1, FROM("large"), 2));
	assert_false(confirms(cluster, FROM("near"), 2, FROM("large"), 2));
}

static void devices_are_tallied_released_and_cloned(void **state)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_of(NODES CLASSES MIG HELD("a", "p3") TEMPLATE(
		GPUS(1)) RUNNING("old", "a", "", ONE_CPU "resourceClaims: [{resourceClaimName: held}]"));
	AUTO_ARENA struct arena arena = { 0 };
	uint32_t slot = intern_find(&cluster->nodes, STR("a"));
	struct device_tally *tally;

	assert_int_equal(devices_tally(&arena, cluster, &tally), 1);
	assert_string_equal(tally->driver, "gpu");
	assert_int_equal(tally->allocated[slot], 1);
	assert_int_equal(tally->free[slot], 1);
	devices_clone_node(cluster, "a", "b");
	CHECK_IN(cluster, FROM("t"), "4");
	INTERN_EACH (pod, &cluster->pods) {
		devices_release(cluster, pod);
		pods_remove(cluster, pod);
	}
	CHECK_IN(cluster, FROM("t"), "6");
}

static void bad_objects_name_their_field(void **state)
{
	static const char *const cases[][2] = {
		{ TEMPLATE(ASK("r", "gpu", "count: two")),
		  "spec.spec.devices.requests[0].exactly.count: expected an integer" },
		{ TEMPLATE("{name: r}"), "requests[0].deviceClassName: missing" },
		{ ON("a", "gpu", DEVICE("d", "capacity: {memory: {value: 1GB}}")),
		  "spec.devices[0].capacity.memory.value: " },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
		AUTO_FREE char *text = str_dup((struct str){ cases[i][0], strlen(cases[i][0]) - 1 });
		AUTO_CLUSTER struct cluster *cluster = cluster_new();
		struct jv object = jv_of_yaml(parser, text);
		struct err err;

		assert_true(cluster_set(cluster, cluster_kind_of("", jv_cstr(jv_get(object, "kind"))), object,
		                        &err) < 0);
		if (!strstr(err.text, cases[i][1]))
			fail_msg("%s", err.text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_replica_takes_free_devices_of_its_node),
		cmocka_unit_test(the_allocator_takes_the_first_devices_that_work),
		cmocka_unit_test(distinct_attributes_need_a_new_scheduler),
		cmocka_unit_test(the_order_of_slices_can_decide),
		cmocka_unit_test(only_whole_pools_of_the_newest_generation_count),
		cmocka_unit_test(a_doubt_about_one_node_leaves_the_others_certain),
		cmocka_unit_test(devices_on_the_network_are_counted_once),
		cmocka_unit_test(replicas_follow_a_claim_that_they_share),
		cmocka_unit_test(admin_access_uses_nothing_up),
		cmocka_unit_test(taints_keep_claims_off),
		cmocka_unit_test(partitions_share_counters),
		cmocka_unit_test(shares_use_up_a_capacity),
		cmocka_unit_test(a_class_backs_an_extended_resource),
		cmocka_unit_test(quotas_count_claims_and_devices),
		cmocka_unit_test(what_is_not_known_gives_an_upper_bound),
		cmocka_unit_test(reserved_replicas_keep_their_devices),
		cmocka_unit_test(roles_with_overlapping_selectors_are_confirmed),
		cmocka_unit_test(devices_are_tallied_released_and_cloned),
		cmocka_unit_test(bad_objects_name_their_field),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

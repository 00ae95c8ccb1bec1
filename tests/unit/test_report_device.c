/* Tests named koordinator_* take their figures from Koordinator's test tables (a7a1b76b, Apache-2.0). */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/koordinator/device.h"
#include "json_text.h"

#define WHOLE(memory)                                                                                        \
	"'resources':{'" GPU_CORE "':'100','" GPU_MEMORY_RATIO "':'100','" GPU_MEMORY "':'" memory "'}"

static struct gpu gpu_of(const char *uuid, int minor, int64_t memory_bytes, const char *model)
{
	struct gpu gpu = { .card = gpu_card_unknown() };

	str_copy(gpu.card.uuid, sizeof(gpu.card.uuid), str_of(uuid));
	str_copy(gpu.card.model, sizeof(gpu.card.model), str_of(model));
	gpu.card.minor = minor;
	gpu.card.memory_bytes = memory_bytes;
	gpu.card.xid_events = gpu.card.mig_known = true;
	gpu.card.probe = GPU_PROBE_PASSED;
	return gpu;
}

static void describe(json_t *device, struct gpu *gpus, size_t count, int64_t unix_s)
{
	device_describe(device, &(struct gpu_set){ .gpus = gpus, .n_gpus = count, .driver = "470" }, unix_s);
}

static json_t *entry_of(const json_t *device, size_t index)
{
	return json_array_get(json_object_get(json_object_get(device, "spec"), "devices"), index);
}

static const json_t *labels_of(const json_t *device)
{
	return json_object_get(json_object_get(device, "metadata"), "labels");
}

static void koordinator_27_three_gpus(void **state)
{
	struct gpu gpus[] = { gpu_of("1", 1, 8000, "A100"), gpu_of("2", 2, 10000, "A100"),
		              gpu_of("3", 3, 8000, "A100") };
	json_t *device = json_object();

	str_copy(gpus[2].card.bus_id, sizeof(gpus[2].card.bus_id), STR("0000:00:08.0"));
	str_copy(gpus[2].card.pci_root, sizeof(gpus[2].card.pci_root), STR("pci0000:00"));
	gpus[2].card.numa_node = 0;
	describe(device, gpus, 3, 0);
	assert_json_is(
		device,
		"{'metadata':{'labels':{'node.koordinator.sh/gpu-vendor':'nvidia','node.koordinator.sh/"
		"gpu-model':'A100',"
		"'node.koordinator.sh/gpu-driver-version':'470'}},'spec':{'devices':["
		"{'type':'gpu','id':'1','minor':1,'health':true," WHOLE(
			"8000") "},"
				"{'type':'gpu','id':'2','minor':2,'health':true," WHOLE(
					"10000") "},"
						 "{'type':'gpu','id':'3','minor':3,'health':true," WHOLE(
							 "8000") ","
								 "'topology':{'socketID':-1,'nodeID':0,'"
								 "pcieID':'pci0000:00','busID':'0000:00:08.0'"
								 "}}]}}");
	json_decref(device);
}

static void a_model_becomes_a_valid_label_unless_models_are_mixed(void **state)
{
	static const char *const cases[][2] = {
		{ "NVIDIA H100 80GB HBM3", "H100-80GB-HBM3" },
		{ " (Tesla) T4/16 ", "Tesla-T416" },
		{ "A23456789012345678901234567890123456789012345678901234567890ab-cdef",
		  "A23456789012345678901234567890123456789012345678901234567890ab" },
	};
	json_t *device = json_object();

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		describe(device, (struct gpu[]){ gpu_of("1", 0, 1, cases[i][0]), gpu_of("2", 1, 1, "") }, 2,
		         0);
		assert_string_equal(report_text(labels_of(device), "node.koordinator.sh/gpu-model"),
		                    cases[i][1]);
	}
	describe(device, (struct gpu[]){ gpu_of("1", 0, 1, "A100"), gpu_of("2", 1, 1, "T4") }, 2, 0);
	assert_json_is(labels_of(device), "{'node.koordinator.sh/gpu-vendor':'nvidia'}");
	describe(device, NULL, 0, 0);
	assert_json_is(device, "{'metadata':{'labels':{}},'spec':{}}");
	json_decref(device);
}

static void other_writers_devices_and_fields_stay(void **state)
{
	const char *foreign = "{'metadata':{'labels':{'node.koordinator.sh/"
			      "gpu-vendor':'amd'}},'spec':{'devices':[{'type':'gpu','id':'a'}]}}";
	json_t *device = json_of("{'spec':{'devices':[{'type':'rdma'},{'type':'gpu','id':'gone'},"
	                         "{'type':'gpu','id':'1','moduleID':4},{'type':'fpga'}]}}");
	struct gpu_set set = { 0 };

	describe(device, (struct gpu[]){ gpu_of("1", 0, INT64_C(80) << 30, "") }, 1, 0);
	assert_json_is(json_object_get(device, "spec"),
	               "{'devices':[{'type':'fpga'},"
	               "{'type':'gpu','id':'1','moduleID':4,'minor':0,'health':true," WHOLE(
			       "80Gi") "},{'type':'rdma'}]}");
	json_decref(device);

	device = json_of(foreign);
	device_remember(device, &set, 0);
	device_describe(device, &set, 0);
	assert_json_is(device, foreign);
	json_decref(device);
}

static void a_partitioned_card_offers_nothing(void **state)
{
	struct gpu gpu = gpu_of("1", 0, 8000, "");
	json_t *device = json_object();

	describe(device, &gpu, 1, 0);
	gpu.card.partitioned = true;
	describe(device, &gpu, 1, 0);
	assert_json_is(json_object_get(entry_of(device, 0), "health"), "false");
	assert_null(json_object_get(entry_of(device, 0), "resources"));
	json_decref(device);
}

static void a_fault_keeps_its_time_outlives_the_agent_and_clears(void **state)
{
	const char *condition =
		"[{'type':'Healthy','status':'False','reason':'Xid79','lastTransitionTime':'1970-01-01T00:01:"
		"00Z',"
		"'message':'the driver reported XID 79, and the card has not recovered yet'}]";
	struct gpu gpu = gpu_of("1", 0, 8000, "A100");
	struct gpu_scan scan = {
		.state = GPU_DRIVER_READY, .cards = &gpu.card, .n_cards = 1, .complete = true
	};
	struct gpu_rules rules = { .recovery_ms = 1000 };
	struct gpu_set set = { 0 };
	json_t *device = json_object();

	gpu.faulted = true;
	gpu.xid = 79;
	describe(device, &gpu, 1, 60);

	/* The next run may see the card before it can read the object. */
	gpu_set_update(&set, &scan, &rules, 4000);
	device_remember(device, &set, 5000);
	gpu_set_update(&set, &scan, &rules, 5999);
	device_describe(device, &set, 120);
	assert_json_is(json_object_get(entry_of(device, 0), "conditions"), condition);

	gpu_set_update(&set, &scan, &rules, 6000);
	device_describe(device, &set, 180);
	assert_json_is(entry_of(device, 0),
	               "{'type':'gpu','id':'1','minor':0,'health':true," WHOLE("8000") "}");
	gpu_set_clear(&set);
	json_decref(device);
}

static void cards_that_nothing_shows_any_more_stay_listed_as_lost(void **state)
{
	struct gpu_set set = { 0 };
	json_t *device = json_object();

	describe(device, (struct gpu[]){ gpu_of("1", 0, 8000, "A100") }, 1, 0);
	device_remember(device, &set, 0);
	gpu_set_update(&set, &(struct gpu_scan){ .state = GPU_DRIVER_ABSENT }, &(struct gpu_rules){ 0 }, 0);
	device_describe(device, &set, 0);
	assert_json_is(json_object_get(entry_of(device, 0), "health"), "false");
	assert_string_equal(report_text(json_object_get(entry_of(device, 0), "resources"), GPU_MEMORY),
	                    "8000");
	assert_string_equal(report_text(labels_of(device), "node.koordinator.sh/gpu-model"), "A100");
	gpu_set_clear(&set);
	json_decref(device);
}

static void the_owner_follows_a_node_that_was_made_again(void **state)
{
	json_t *metadata = json_of("{'ownerReferences':[{'kind':'DaemonSet','name':'n','controller':true}]}");

	report_set_owner(metadata, "n", "old");
	report_set_owner(metadata, "n", "new");
	assert_json_is(
		metadata,
		"{'ownerReferences':[{'kind':'DaemonSet','name':'n','controller':true},{'apiVersion':'v1',"
		"'kind':'Node','name':'n','uid':'new','controller':false,'blockOwnerDeletion':true}]}");
	json_decref(metadata);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(koordinator_27_three_gpus),
		cmocka_unit_test(a_model_becomes_a_valid_label_unless_models_are_mixed),
		cmocka_unit_test(other_writers_devices_and_fields_stay),
		cmocka_unit_test(a_partitioned_card_offers_nothing),
		cmocka_unit_test(a_fault_keeps_its_time_outlives_the_agent_and_clears),
		cmocka_unit_test(cards_that_nothing_shows_any_more_stay_listed_as_lost),
		cmocka_unit_test(the_owner_follows_a_node_that_was_made_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

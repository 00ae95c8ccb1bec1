/* RDMA cards on a fake sysfs, and accelerators that files describe. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/koordinator/device.h"
#include "agent/koordinator/device_rdma.h"
#include "json_text.h"
#include "scratch.h"

#define BUS "devices/pci0000:3a/0000:3a:00.0"

static void link_at(const char *sysfs, const char *name, const char *target_address)
{
	AUTO_FREE char *path = xasprintf("%s/%s", sysfs, name);
	AUTO_FREE char *target = xasprintf("%s/" BUS "/%s", sysfs, target_address);

	scratch_make_parents(path);
	assert_true(symlink(target, path) == 0 || errno == EEXIST);
}

static void add_card(const char *sysfs, const char *name, const char *address, const char *class,
                     const char *port)
{
	AUTO_FREE char *on_bus = xasprintf("bus/pci/devices/%s", address);
	AUTO_FREE char *in_class = xasprintf("class/infiniband/%s/device", name);

	scratch_write(class, "%s/" BUS "/%s/class", sysfs, address);
	scratch_write("1\n", "%s/" BUS "/%s/numa_node", sysfs, address);
	link_at(sysfs, on_bus, address);
	link_at(sysfs, in_class, address);
	if (port)
		scratch_write(port, "%s/class/infiniband/%s/ports/1/state", sysfs, name);
}

static json_t *described_rdma(const char *sysfs, const char *before)
{
	json_t *device = json_of(before), *cards;
	struct err err;

	assert_int_equal(rdma_entries_read(sysfs, &cards, &err), 0);
	device_describe_rdma(device, cards);
	json_decref(cards);
	return device;
}

#define CARD(address, minor, health, more)                                                                   \
	"{'type':'rdma','id':'" address "','minor':" #minor ",'health':" #health                             \
	",'resources':{'koordinator.sh/rdma':'100'},"                                                        \
	"'topology':{'socketID':-1,'nodeID':1,'pcieID':'pci0000:3a','busID':'" address "'}" more "}"

static void physical_functions_are_listed_by_minor_with_their_virtual_ones(void **state)
{
	const char *sysfs = *state;

	add_card(sysfs, "mlx5_10", "0000:3b:00.0", "0x020700\n", "4: ACTIVE\n");
	add_card(sysfs, "mlx5_2", "0000:3b:00.1", "0x020000\n", "4: ACTIVE\n");
	add_card(sysfs, "mlx5_12", "0000:3b:00.1", "0x020000\n", "1: DOWN\n"); /* a representor */
	add_card(sysfs, "mlx5_3", "0000:3b:01.1", "0x020000\n", "4: ACTIVE\n");
	link_at(sysfs, BUS "/0000:3b:01.1/physfn", "0000:3b:00.1");
	link_at(sysfs, BUS "/0000:3b:00.1/virtfn0", "0000:3b:01.1");
	link_at(sysfs, BUS "/0000:3b:00.1/virtfn1", "0000:3b:01.0");
	add_card(sysfs, "mlx5_4", "0000:3c:00.0", "0x0c0600\n", "4: ACTIVE\n"); /* no network card */
	scratch_write("4: ACTIVE\n", "%s/class/infiniband/rxe0/ports/1/state", sysfs);

	json_auto_t *device = described_rdma(sysfs, "{}");
	assert_json_is(device,
	               "{'spec':{'devices':[" CARD(
			       "0000:3b:00.1", 2, true,
			       ",'vfGroups':[{'vfs':[{'minor':-1,'busID':'0000:3b:01.0'},{'minor':-1,'busID':"
			       "'0000:3b:01.1'}]}]") "," CARD("0000:3b:00.0", 10, true, "") "]}}");
}

static void a_card_is_healthy_only_if_it_has_ports_and_all_are_active(void **state)
{
	const char *sysfs = *state;

	add_card(sysfs, "mlx4_0", "0000:3b:00.0", "0x020000\n", "4: ACTIVE\n");
	scratch_write("2: INIT\n", "%s/class/infiniband/mlx4_0/ports/2/state", sysfs);
	add_card(sysfs, "mlx5_1", "0000:3c:00.0", "0x020000\n", NULL);

	json_auto_t *device = described_rdma(sysfs, "{}");
	assert_json_is(device, "{'spec':{'devices':[" CARD("0000:3b:00.0", 0, false,
	                                                   "") "," CARD("0000:3c:00.0", 1, false, "") "]}}");
}

#define OTHERS CARD("0000:3c:00.0", 7, true, "") ",{'type':'rdma','id':'port-a'}"

static void a_card_that_has_gone_is_dropped_and_other_writers_entries_stay(void **state)
{
	const char *sysfs = *state;

	add_card(sysfs, "mlx5_0", "0000:3b:00.0", "0x020000\n", "4: ACTIVE\n");
	add_card(sysfs, "irdma0", "0000:3c:00.0", "0x020000\n", "4: ACTIVE\n");

	json_auto_t *device = described_rdma(
		sysfs, "{'spec':{'devices':[{'type':'gpu'}," OTHERS
		       "," CARD("0000:3b:00.0", 5, false, ",'labels':{'plane':'a'},'vfGroups':[]") "," CARD(
			       "0000:99:00.0", 1, true, "") "]}}");
	assert_json_is(device, "{'spec':{'devices':[{'type':'gpu'}," CARD(
				       "0000:3b:00.0", 0, true, ",'labels':{'plane':'a'}") "," OTHERS "]}}");
}

static void a_machine_without_rdma_changes_nothing(void **state)
{
	json_auto_t *device = described_rdma(*state, "{'spec':{'devices':[{'type':'rdma'},{'type':'gpu'}]}}");

	assert_json_is(device, "{'spec':{'devices':[{'type':'rdma'},{'type':'gpu'}]}}");
}

static void put_file(const char *directory, const char *name, const char *text)
{
	AUTO_FREE char *json = requoted(text);

	scratch_write(json, "%s/%s", directory, name);
}

static void describe_files(json_t *device, const char *directory, int64_t unix_s)
{
	struct described_devices described;
	struct err err;

	if (device_files_read(directory, &described, &err) < 0)
		fail_msg("%s", err.text);
	device_describe_files(device, &described, unix_s);
	described_devices_clear(&described);
}

static void files_give_entries_labels_and_partitions(void **state)
{
	json_auto_t *device = json_of("{'metadata':{'labels':{'own':'x','" LABEL_DRIVER "':'470'}},"
	                              "'spec':{'devices':[{'type':'gpu','id':'old'},{'type':'rdma'}]}}");

	put_file(*state, "a",
	         "[{'vendor':'acme','model':'N 1','uuid':'b','minor':'2',"
	         "'resources':{'gpu-memory':'32768Mi','acme.example/"
	         "core':'8'},'topology':{'nodeID':'1','pcieID':'p','busID':'q',"
	         "'mustHonorPartition':true,'p2pLinks':[{'peerMinor':'0','type':'HCCS'},{'peerMinor':'1,0','"
	         "type':'HCCS'}]}}]");
	put_file(*state, "b",
	         "[{'vendor':'other','uuid':'a','minor':'0','topology':{'p2pLinks':[{'peerMinor':'2','type':'"
	         "HCCS'}]}}]");
	put_file(*state, ".draft", "[{");
	put_file(*state, "old/c", "[{");
	describe_files(device, *state, 0);

	json_t *metadata = json_object_get(device, "metadata");
	json_auto_t *partitions =
		json_of(report_text(json_object_get(metadata, "annotations"), ANNOTATION_PARTITIONS));
	assert_json_is(partitions, "{'2':[{'minors':[0,2],'gpuLinkType':'HCCS','allocationScore':1}],"
	                           "'3':[{'minors':[0,1,2],'gpuLinkType':'HCCS','allocationScore':1}]}");
	assert_json_is(json_object_get(metadata, "labels"),
	               "{'own':'x','" LABEL_VENDOR "':'acme','" LABEL_MODEL "':'N-1','" LABEL_PARTITION_POLICY
	               "':'Honor'}");
	assert_json_is(json_object_get(device, "spec"),
	               "{'devices':["
	               "{'type':'gpu','id':'a','minor':0,'health':true,'resources':{'" GPU_MEMORY_RATIO
	               "':'100'},"
	               "'topology':{'socketID':-1,'nodeID':-1,'pcieID':''}},"
	               "{'type':'gpu','id':'b','minor':2,'health':true,'resources':{'" GPU_MEMORY_RATIO
	               "':'100','" GPU_MEMORY "':'32Gi',"
	               "'acme.example/"
	               "core':'8'},'topology':{'socketID':-1,'nodeID':1,'pcieID':'p','busID':'q'}},{'type':'"
	               "rdma'}]}");

	describe_files(device, "/nonexistent", 0);
	assert_json_is(device, "{'metadata':{'labels':{'own':'x'}},'spec':{'devices':[{'type':'rdma'}]}}");
}

static void a_condition_fits_the_crd_and_keeps_its_time_with_its_status(void **state)
{
	static const struct {
		const char *status, *condition, *message;
		int since_s;
	} steps[] = {
		{ "'healthy':true,'errCode':'Old'", "'status':'True','reason':'DeviceHealthy'",
		  "device is healthy", 0 },
		{ "'healthy':false", "'status':'False','reason':'Unknown'", "device is unhealthy", 1 },
		{ "'errCode':'E_7','errMessage':'hot'", "'status':'False','reason':'E_7'", "hot", 1 },
		{ "'errCode':'0x80','errMessage':'hot'", "'status':'False','reason':'Unknown'", "0x80: hot",
		  1 },
		{ "'errCode':'E:','errMessage':'hot'", "'status':'False','reason':'Unknown'", "E:: hot", 1 },
		{ "'healthy':true", "'status':'True','reason':'DeviceHealthy'", "device is healthy", 5 },
	};
	json_auto_t *device = json_object();

	for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
		AUTO_FREE char *file = xasprintf("[{'uuid':'a','minor':'0','status':{%s}}]", steps[i].status);
		AUTO_FREE char *expected = xasprintf(
			"[{'type':'Healthy',%s,'message':'%s','lastTransitionTime':'1970-01-01T00:00:0%dZ'}]",
			steps[i].condition, steps[i].message, steps[i].since_s);

		put_file(*state, "a", file);
		describe_files(device, *state, (int64_t)i);
		json_auto_t *entries = device_entries(device, "gpu");
		assert_json_is(json_object_get(json_array_get(entries, 0), "conditions"), expected);
		assert_int_equal(json_is_true(json_object_get(json_array_get(entries, 0), "health")),
		                 strstr(expected, "True") != NULL);
	}
}

static void a_bad_file_is_named_with_its_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "[{'minor':'0'", "/b: " },
		{ "", "/b: " },
		{ "[{'minor':'9'}]", "the same uuid and minor" },
		{ "{}", "/b: expected a list of devices" },
		{ "[{'minor':'0'},{'minor':1}]", "/b: device 2: minor must be a number in a string" },
		{ "[{'minor':'4294967296'}]", "minor must be" },
		{ "[{'minor':'0','resources':{'gpu-core':'lots'}}]", "resource gpu-core: " },
		{ "[{'minor':'0','topology':{'nodeID':'one'}}]", "nodeID must be" },
		{ "[{'minor':'0','topology':{'p2pLinks':[{'peerMinor':'1-3','type':'t'}]}}]",
		  "each of peerMinor" },
	};
	struct described_devices described;
	struct err err;

	put_file(*state, "a", "[{'minor':'9'}]");
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		put_file(*state, "b", cases[i][0]);
		assert_true(device_files_read(*state, &described, &err) < 0);
		assert_null(described.entries);
		if (!strstr(err.text, cases[i][1]))
			fail_msg("%s gave: %s", cases[i][0], err.text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(physical_functions_are_listed_by_minor_with_their_virtual_ones),
		scratch_test(a_card_is_healthy_only_if_it_has_ports_and_all_are_active),
		scratch_test(a_card_that_has_gone_is_dropped_and_other_writers_entries_stay),
		scratch_test(a_machine_without_rdma_changes_nothing),
		scratch_test(files_give_entries_labels_and_partitions),
		scratch_test(a_condition_fits_the_crd_and_keeps_its_time_with_its_status),
		scratch_test(a_bad_file_is_named_with_its_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The GPU code from dlopen to the verdict on each card, against the fake NVML beside this file. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <jansson.h>

#include "../unit/scratch.h"
#include "base/clock.h"
#include "host/gpu_card.h"
#include "host/gpu_monitor.h"

#define RECOVERY_MS 60000
#define POD "07450722-5000-4afc-a8c6-8ff157bff179"

/* cmocka gives a test one pointer, and that is its directory. */
static struct rig {
	const char *root;
	json_t *machine;
	char *library;
	struct gpu_driver *driver;
	struct gpu_set set;
	int64_t now_ms;
} rig;

static void save(void)
{
	AUTO_FREE char *text = json_dumps(rig.machine, 0);
	scratch_write(text, "%s/machine.json", rig.root);
}

static json_t *card(size_t index)
{
	return json_array_get(json_object_get(rig.machine, "cards"), index);
}

static void set(json_t *object, const char *json)
{
	assert_int_equal(json_object_update_new(object, json_loads(json, 0, NULL)), 0);
}

static void fault(const char *json)
{
	json_array_append_new(json_object_get(rig.machine, "xids"), json_loads(json, 0, NULL));
}

static void install(const char *built)
{
	AUTO_FREE char *target = realpath(getenv(built) ?: "", NULL);

	assert_non_null(target);
	(void)unlink(rig.library);
	assert_int_equal(symlink(target, rig.library), 0);
}

static void plug_in(int bus, const char *numa_node)
{
	AUTO_FREE char *target = xasprintf("../../../devices/pci0000:3a/0000:3a:00.0/0000:%02x:00.0", bus);
	AUTO_FREE char *link = xasprintf("%s/bus/pci/devices/0000:%02x:00.0", rig.root, bus);

	scratch_make_parents(link);
	scratch_write("0x10de\n", "%s/bus/pci/devices/%s/vendor", rig.root, target);
	scratch_write("0x030200\n", "%s/bus/pci/devices/%s/class", rig.root, target);
	scratch_write(numa_node, "%s/bus/pci/devices/%s/numa_node", rig.root, target);
	assert_int_equal(symlink(target, link), 0);
}

/* Eight cards, whose minors run against their indexes. */
static int setup(void **state)
{
	if (scratch_setup(state) < 0)
		return -1;
	rig = (struct rig){ .root = *state, .library = xasprintf("%s/" NVML_LIBRARY, (char *)*state) };
	rig.machine = json_pack("{sss[]s[]}", "driver", "550.54", "cards", "xids");
	for (int i = 0; i < 8; i++)
		json_array_append_new(json_object_get(rig.machine, "cards"),
		                      json_pack("{sosssisisisisi}", "uuid", json_sprintf("GPU-%d", i), "name",
		                                "NVIDIA A100", "minor", 7 - i, "bus", 0x3b + i, "memory",
		                                8000, "used", 500, "busy", 40));
	AUTO_FREE char *path = xasprintf("%s/machine.json", rig.root);
	setenv("FAKE_NVML", path, 1);
	install("FAKE_NVML_WHOLE");
	rig.driver = gpu_driver_new(&(struct gpu_paths){ rig.root, rig.root, rig.library });
	return 0;
}

static int teardown(void **state)
{
	gpu_driver_free(rig.driver);
	gpu_set_clear(&rig.set);
	json_decref(rig.machine);
	free(rig.library);
	return scratch_teardown(state);
}

#define rig_test(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

static void take(struct gpu_scan *scan)
{
	struct gpu_rules rules = { (uint32_t[]){ 13, 31 }, 2, RECOVERY_MS };

	gpu_set_update(&rig.set, scan, &rules, rig.now_ms);
	gpu_scan_free(scan);
}

static void look_after(int64_t ms)
{
	rig.now_ms += ms;
	save();
	gpu_driver_poll_faults(rig.driver);
	take(gpu_driver_scan(rig.driver));
}

static const struct gpu *gpu_of(int index)
{
	for (size_t i = 0; i < rig.set.n_gpus; i++)
		if (rig.set.gpus[i].card.uuid[0] && rig.set.gpus[i].card.uuid[4] == '0' + index)
			return &rig.set.gpus[i];
	fail_msg("card %d is not reported", index);
	abort();
}

static size_t offered(void)
{
	size_t count = 0;

	for (size_t i = 0; i < rig.set.n_gpus; i++)
		count += gpu_health(&rig.set.gpus[i]).offered;
	return count;
}

#define assert_reason(index, text)                                                                           \
	do {                                                                                                 \
		struct gpu_health health = gpu_health(gpu_of(index));                                        \
		assert_string_equal(health.reason, text);                                                    \
	} while (0)

static void cards_are_read_whole_and_sorted_by_minor(void **state)
{
	plug_in(0x3b, "1\n");
	plug_in(0x3c, "-1\n");
	look_after(0);

	assert_int_equal(rig.set.state, GPU_DRIVER_READY);
	assert_string_equal(rig.set.driver, "550.54");
	assert_int_equal(offered(), 8);
	const struct gpu_card *last = &rig.set.gpus[7].card;
	assert_string_equal(last->uuid, "GPU-0");
	assert_string_equal(last->model, "NVIDIA A100");
	assert_string_equal(last->bus_id, "0000:3b:00.0");
	assert_string_equal(last->pci_root, "pci0000:3a");
	assert_int_equal(last->numa_node, 1);
	assert_int_equal(last->memory_bytes, 8000);
	assert_int_equal(last->used_bytes, 500);
	assert_int_equal(last->busy_pct, 40);
	assert_int_equal(gpu_of(1)->card.numa_node, 0);
	assert_int_equal(gpu_of(2)->card.numa_node, GPU_UNKNOWN);
}

#define CALL_NAME(member, symbol, ...) #symbol,

static void any_one_refused_query_leaves_all_eight_reported(void **state)
{
	static const char *const calls[] = { NVML_OPTIONAL_CALLS(CALL_NAME) "nvmlDeviceGetUUID" };

	set(card(3), "{\"compute\": [{\"pid\": 1}]}");
	for (size_t i = 0; i < ARRAY_LEN(calls); i++) {
		gpu_set_clear(&rig.set);
		json_object_set_new(card(3), "refuse", json_pack("{si}", calls[i], 4));
		look_after(0);
		assert_int_equal(rig.set.n_gpus, 8);
		assert_int_equal(offered(), strcmp(calls[i], "nvmlDeviceGetMinorNumber") == 0 ? 7 : 8);
	}
}

static void a_refused_field_is_unknown_or_as_it_last_was(void **state)
{
	const char *refuse =
		"{\"refuse\": {\"nvmlDeviceGetMemoryInfo\": 4, \"nvmlDeviceGetMemoryInfo_v2\": 4}}";

	set(card(3), refuse);
	look_after(0);
	assert_int_equal(gpu_of(3)->card.memory_bytes, GPU_UNKNOWN);
	set(card(4), refuse);
	look_after(0);
	assert_int_equal(gpu_of(4)->card.memory_bytes, 8000);
	assert_int_equal(gpu_of(4)->card.used_bytes, GPU_UNKNOWN);
	assert_int_equal(offered(), 8);
}

static void an_xid_holds_until_a_probe_passes_after_a_quiet_time(void **state)
{
	look_after(0);
	fault("{\"card\": 2, \"code\": 48}");
	fault("{\"card\": 2, \"code\": 63}");
	fault("{\"card\": 5, \"code\": 31}");
	look_after(0);
	assert_reason(2, "Xid48");
	assert_int_equal(gpu_of(5)->xids_seen, 1);
	assert_int_equal(offered(), 7);

	look_after(RECOVERY_MS - 1);
	fault("{\"card\": 2, \"code\": 48}");
	look_after(1);
	look_after(RECOVERY_MS - 1);
	assert_reason(2, "Xid48");

	static const char *const failing[] = {
		"{\"remapPending\": 1}", "{\"remapPending\": 0, \"remapFailed\": 1}",
		"{\"remapFailed\": 0, \"action\": 1}", "{\"action\": 0, \"refuse\": {\"*\": 15}}",
		"{\"refuse\": {\"nvmlDeviceGetMemoryInfo\": 999, \"nvmlDeviceGetMemoryInfo_v2\": 999}}"
	};
	for (size_t i = 0; i < ARRAY_LEN(failing); i++) {
		set(card(2), failing[i]);
		look_after(RECOVERY_MS);
		assert_reason(2, "Xid48");
	}
	set(card(2), "{\"refuse\": {}}");
	look_after(0);
	assert_int_equal(offered(), 8);
}

static void a_flood_of_ignored_xids_hides_no_fault(void **state)
{
	look_after(0);
	for (int i = 0; i < 100; i++)
		fault("{\"card\": 1, \"code\": 13}");
	fault("{\"card\": 1, \"code\": 79}");
	look_after(0);
	assert_reason(1, "Xid79");
}

static void an_xid_of_no_card_marks_them_all(void **state)
{
	look_after(0);
	fault("{\"code\": 74}");
	look_after(0);
	assert_int_equal(offered(), 0);
}

static void a_partitioned_card_is_not_offered_and_fails_as_one(void **state)
{
	set(card(0), "{\"mig\": [{\"uuid\": \"MIG-a\", \"memory\": 2000}, null, {\"uuid\": \"MIG-b\", "
	             "\"memory\": 4000}]}");
	set(card(1), "{\"mig\": []}");
	look_after(0);
	assert_int_equal(offered(), 6);
	assert_reason(0, "MIGEnabled");
	assert_true(gpu_health(gpu_of(0)).working);
	assert_int_equal(gpu_of(0)->card.n_instances, 2);
	assert_string_equal(gpu_of(0)->card.instances[1].uuid, "MIG-b");
	assert_int_equal(gpu_of(0)->card.instances[1].memory_bytes, 4000);

	set(card(1), "{\"refuse\": {\"nvmlDeviceGetMigMode\": 999}}");
	fault("{\"card\": 0, \"code\": 95, \"instance\": 2}");
	look_after(0);
	assert_false(gpu_health(gpu_of(0)).working);
	assert_reason(1, "MIGEnabled");
}

static void a_card_that_wants_a_reset_is_not_offered(void **state)
{
	set(card(0), "{\"action\": 1}");
	set(card(1), "{\"remapPending\": 1}");
	look_after(0);
	assert_reason(0, "ResetRequired");
	assert_int_equal(offered(), 7);
}

static void a_card_goes_only_when_driver_and_bus_agree(void **state)
{
	plug_in(0x42, "0");
	look_after(0);
	set(card(6), "{\"refuse\": {\"*\": 15}}");
	look_after(0);
	assert_reason(6, "GPULost");
	assert_int_equal(gpu_of(6)->card.memory_bytes, 8000);
	assert_int_equal(gpu_of(6)->card.busy_pct, GPU_UNKNOWN);

	json_array_remove(json_object_get(rig.machine, "cards"), 7);
	json_array_remove(json_object_get(rig.machine, "cards"), 6);
	look_after(0);
	assert_int_equal(rig.set.n_gpus, 7);
	assert_reason(7, "GPULost");
}

static void a_replaced_card_inherits_no_fault(void **state)
{
	plug_in(0x3b, "0");
	look_after(0);
	fault("{\"card\": 0, \"code\": 79}");
	look_after(0);
	set(card(0), "{\"uuid\": \"GPU-9\"}");
	look_after(0);
	assert_int_equal(rig.set.n_gpus, 8);
	assert_int_equal(offered(), 8);
}

static void absent_failed_and_ready_differ_and_nvml_may_come_late(void **state)
{
	assert_int_equal(unlink(rig.library), 0);
	look_after(0);
	assert_int_equal(rig.set.state, GPU_DRIVER_ABSENT);

	install("FAKE_NVML_BROKEN");
	look_after(0);
	assert_int_equal(rig.set.state, GPU_DRIVER_FAILED);
	assert_string_equal(rig.set.error, "libnvidia-ml.so.1 lacks nvmlDeviceGetCount_v2");

	install("FAKE_NVML_WHOLE");
	set(rig.machine, "{\"refuse\": {\"nvmlInit_v2\": 9}}");
	look_after(0);
	assert_int_equal(rig.set.state, GPU_DRIVER_ABSENT);
	set(rig.machine, "{\"refuse\": {\"nvmlInit_v2\": 18}}");
	look_after(0);
	assert_int_equal(rig.set.state, GPU_DRIVER_FAILED);
	set(rig.machine, "{\"refuse\": {}}");
	look_after(0);
	assert_int_equal(offered(), 8);
}

static void cards_on_the_bus_without_nvml_are_a_failure(void **state)
{
	plug_in(0x3b, "0");
	assert_int_equal(unlink(rig.library), 0);
	look_after(0);
	assert_int_equal(rig.set.state, GPU_DRIVER_FAILED);
	assert_non_null(strstr(rig.set.error, "the PCI bus has NVIDIA cards (1)"));
}

static void a_card_passed_to_a_guest_is_not_ours(void **state)
{
	AUTO_FREE char *link = xasprintf("%s/bus/pci/devices/0000:3b:00.0/driver", rig.root);

	plug_in(0x3b, "0");
	assert_int_equal(symlink("../../bus/pci/drivers/vfio-pci", link), 0);
	assert_int_equal(unlink(rig.library), 0);
	look_after(0);
	assert_int_equal(rig.set.state, GPU_DRIVER_ABSENT);
}

static void a_failed_scan_changes_no_card_and_events_resume(void **state)
{
	look_after(0);
	set(rig.machine, "{\"refuse\": {\"nvmlDeviceGetCount_v2\": 999}}");
	look_after(0);
	assert_int_equal(rig.set.state, GPU_DRIVER_FAILED);
	assert_int_equal(offered(), 8);
	assert_int_equal(gpu_of(0)->card.used_bytes, GPU_UNKNOWN);

	set(rig.machine, "{\"refuse\": {}}");
	look_after(0);
	fault("{\"card\": 0, \"code\": 79}");
	look_after(0);
	assert_reason(0, "Xid79");
}

static void an_old_driver_lacks_symbols_and_still_works(void **state)
{
	install("FAKE_NVML_OLD");
	look_after(0);
	assert_int_equal(offered(), 8);
	assert_int_equal(gpu_of(0)->card.memory_bytes, 8000);
	assert_reason(0, "DeviceHealthCheckNotSupported");
}

static void use_is_summed_by_pod_and_card(void **state)
{
	for (int pid = 10; pid <= 12; pid++)
		scratch_write("0::/kubepods/burstable/pod" POD "/abc\n", "%s/%d/cgroup", rig.root, pid);
	scratch_write("0::/system.slice/x.service\n", "%s/13/cgroup", rig.root);
	set(card(0), "{\"compute\": [{\"pid\": 10, \"used\": 100, \"busy\": 30}, {\"pid\": 11, \"used\": 20},"
	             "{\"pid\": 13, \"used\": 5, \"busy\": 5}, {\"pid\": 14, \"used\": 5}],"
	             "\"graphics\": [{\"pid\": 10, \"used\": 100}, {\"pid\": 12, \"used\": 3}]}");
	set(card(1), "{\"compute\": [{\"pid\": 10, \"used\": -1}], \"refuse\": "
	             "{\"nvmlDeviceGetProcessUtilization\": 3}}");
	look_after(0);

	assert_int_equal(rig.set.uses.len, 2);
	const struct gpu_use *use = rig.set.uses.at;
	assert_string_equal(use[0].pod_uid, POD);
	assert_string_equal(rig.set.gpus[use[0].card].card.uuid, "GPU-0");
	assert_int_equal(use[0].used_bytes, 123);
	assert_int_equal(use[0].busy_pct, 30);
	assert_int_equal(use[1].used_bytes, GPU_UNKNOWN);
	assert_int_equal(use[1].busy_pct, GPU_UNKNOWN);
}

static void the_outermost_pod_owns_a_process(void **state)
{
	static const char *const cases[][2] = {
		{ "1:name=systemd:/\n3:cpu:/kubepods/pod" POD "/c\n", POD },
		{ "0::/../../kubepods-besteffort-pod07450722_5000_4afc_a8c6_8ff157bff179.slice/crio-c.scope",
		  POD },
		{ "0::/kubepods/pod" POD "/c/kubepods/pod11111111-5000-4afc-a8c6-8ff157bff179", POD },
		{ "0::/kubepods/pod0745072250004afca8c68ff157bff179", "0745072250004afca8c68ff157bff179" },
		{ "0::/machine.slice/podman-is-not-a-pod-of-the-kubelet's!!!", NULL },
		{ "", NULL },
	};
	char uid[POD_UID_SIZE];

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		assert_int_equal(gpu_pod_of_cgroup(str_of(cases[i][0]), uid), cases[i][1] != NULL);
		if (cases[i][1])
			assert_string_equal(uid, cases[i][1]);
	}
}

static void monitor_until(struct gpu_monitor *monitor, enum gpu_driver_state wanted)
{
	save();
	for (int64_t end_ns = clock_mono_ns() + 60 * NS_PER_S; rig.set.state != wanted; usleep(1000)) {
		struct gpu_scan *scan = gpu_monitor_take(monitor);
		if (scan)
			take(scan);
		assert_true(clock_mono_ns() < end_ns);
	}
}

static void a_hang_is_seen_from_outside_and_changes_no_card(void **state)
{
	struct gpu_timing timing = { .scan_ns = 5 * NS_PER_MS, .hang_ns = 200 * NS_PER_MS };
	struct gpu_monitor *monitor;
	struct err err;

	save();
	assert_int_equal(gpu_monitor_start(&(struct gpu_paths){ rig.root, rig.root, rig.library }, timing,
	                                   &monitor, &err),
	                 0);
	monitor_until(monitor, GPU_DRIVER_READY);
	set(rig.machine, "{\"hang\": \"nvmlDeviceGetName\"}");
	monitor_until(monitor, GPU_DRIVER_HUNG);
	assert_int_equal(offered(), 8);
	json_object_del(rig.machine, "hang");
	monitor_until(monitor, GPU_DRIVER_READY);
	gpu_monitor_stop(monitor, 60 * NS_PER_S);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(cards_are_read_whole_and_sorted_by_minor),
		rig_test(any_one_refused_query_leaves_all_eight_reported),
		rig_test(a_refused_field_is_unknown_or_as_it_last_was),
		rig_test(an_xid_holds_until_a_probe_passes_after_a_quiet_time),
		rig_test(a_flood_of_ignored_xids_hides_no_fault),
		rig_test(an_xid_of_no_card_marks_them_all),
		rig_test(a_partitioned_card_is_not_offered_and_fails_as_one),
		rig_test(a_card_that_wants_a_reset_is_not_offered),
		rig_test(a_card_goes_only_when_driver_and_bus_agree),
		rig_test(a_replaced_card_inherits_no_fault),
		rig_test(absent_failed_and_ready_differ_and_nvml_may_come_late),
		rig_test(cards_on_the_bus_without_nvml_are_a_failure),
		rig_test(a_card_passed_to_a_guest_is_not_ours),
		rig_test(a_failed_scan_changes_no_card_and_events_resume),
		rig_test(an_old_driver_lacks_symbols_and_still_works),
		rig_test(use_is_summed_by_pod_and_card),
		rig_test(the_outermost_pod_owns_a_process),
		rig_test(a_hang_is_seen_from_outside_and_changes_no_card),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

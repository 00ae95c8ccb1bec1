/* The NRI plugin in the whole agent. The test plays the runtime, on a socket of its own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "agent_rig.h"
#include "base/protobuf.h"
#include "device_text.h"
#include "net/ttrpc.h"

#define TRUSTING "gleaner: {trustAnnotations: true}"
#define HAMI "'koordinator.sh/gpu-isolation-provider': 'HAMi-core'"

static struct {
	struct sockaddr_un address;
	int listener, plugin;
	const char *cpus; /* that it has chosen for the container, or NULL */
	char received[16 << 10], text[2048];
} runtime;

static int listen_first(void **state)
{
	set_up_v2(state);
	runtime.address.sun_family = AF_UNIX;
	snprintf(runtime.address.sun_path, sizeof(runtime.address.sun_path), "%s/nri.sock", fake.dir);
	rig.options.nri_socket = runtime.address.sun_path;
	runtime.plugin = -1;
	runtime.cpus = NULL;
	runtime.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	return bind(runtime.listener, (struct sockaddr *)&runtime.address, sizeof(runtime.address))
	               ?: listen(runtime.listener, 4);
}

static int close_last(void **state)
{
	fd_drop(&runtime.plugin);
	fd_drop(&runtime.listener);
	return tear_down(state);
}

static void send_call(const char *method, struct str payload)
{
	AUTO_BUF struct buf out = BUF(4096);

	ttrpc_write(&out, &(struct ttrpc_message){ TTRPC_OUR_CALLS, 5, STR("nri.pkg.api.v1alpha1.Plugin"),
	                                           str_of(method), .payload = payload });
	out.at[3] = TTRPC_THEIR_CALLS;
	assert_int_equal(send(runtime.plugin, out.at, out.len, 0), out.len);
}

/* The next message that the plugin has sent, without its two headers; empty if there is none. */
static struct str receive(void)
{
	ssize_t len = read(runtime.plugin, runtime.received, sizeof(runtime.received));

	return len < 18 ? STR("") : (struct str){ runtime.received + 18, len - 18 };
}

static struct str payload_of_success(struct str reply)
{
	assert_true(reply.len);
	assert_int_equal(pb_uint(pb_bytes(reply, 1), 1), 0);
	return pb_bytes(reply, 2);
}

/* One turn of the loop: no timer of the enforcer's runs. */
static struct str call(const char *method, struct str payload)
{
	send_call(method, payload);
	event_base_loop(rig.agent.setup->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
	return receive();
}

static bool plugin_connects(void)
{
	fd_drop(&runtime.plugin);
	runtime.plugin = accept4(runtime.listener, NULL, NULL, SOCK_NONBLOCK);
	return runtime.plugin >= 0;
}

static enum control_standing standing(void)
{
	return nri_report(rig.agent.nri).standing;
}

static void register_plugin(void)
{
	assert_true(plugin_connects());
	assert_true(str_is(pb_bytes(receive(), 2), "RegisterPlugin"));
	assert_int_equal(pb_uint(payload_of_success(call("Configure", STR("\x12\x02rt\x1a\x01"
	                                                                  "2"))),
	                         2),
	                 0x1a8);
	assert_true(pb_uint(payload_of_success(call("Synchronize", STR("\x18\x01"))), 2));
	assert_int_not_equal(standing(), STANDING_IN_FORCE);
	assert_false(pb_uint(payload_of_success(call("Synchronize", STR(""))), 2));
	assert_int_equal(standing(), STANDING_IN_FORCE);
}

static void put_pair(struct buf *out, int number, const char *key, const char *value)
{
	size_t start = out->len;

	pb_put_bytes(out, 1, str_of(key));
	pb_put_bytes(out, 2, str_of(value));
	pb_nest(out, start, number);
}

/* A request about the container "main" of a pod that has the device annotation. `source` is the kubelet's. */
static struct str request_for(const char *uid, const char *id, const char *source)
{
	AUTO_BUF struct buf out = BUF(sizeof(runtime.text));

	pb_put_bytes(&out, 3, str_of(uid));
	put_pair(&out, 6, "kubernetes.io/config.source", source);
	put_pair(&out, 6, pod_wish_keys[WISH_DEVICE_ALLOCATED], "{}");
	pb_nest(&out, 0, 1);
	size_t start = out.len;
	pb_put_bytes(&out, 6, str_of(runtime.cpus));
	pb_nest(&out, start, 2);
	pb_nest(&out, start, 3);
	pb_nest(&out, start, 11);
	pb_put_bytes(&out, 1, str_of(id));
	pb_put_bytes(&out, 3, STR("main"));
	pb_nest(&out, start, 2);
	return (struct str){ memcpy(runtime.text, out.at, out.len), out.len };
}

/* An adjustment as words: NAME=VALUE for a variable, SOURCE>DESTINATION:OPTION for a mount, and a device's
 * path. */
static const char *changes_in(struct str reply)
{
	struct str adjustment = pb_bytes(payload_of_success(reply), 1), rest, each;
	AUTO_BUF struct buf out = BUF(sizeof(runtime.text) - 1);

	for (rest = adjustment; pb_next(&rest, 4, &each);)
		if (!str_starts(pb_bytes(each, 1), "-"))
			buf_printf(&out, "%.*s=%.*s ", STR_ARG(pb_bytes(each, 1)),
			           STR_ARG(pb_bytes(each, 2)));
	for (rest = adjustment; pb_next(&rest, 3, &each);)
		if (!str_starts(pb_bytes(each, 1), "-"))
			buf_printf(&out, "%.*s>%.*s:%.*s ", STR_ARG(pb_bytes(each, 3)),
			           STR_ARG(pb_bytes(each, 1)), STR_ARG(pb_bytes(each, 4)));
	for (rest = pb_bytes(adjustment, 6); pb_next(&rest, 1, &each);)
		if (!str_starts(pb_bytes(each, 1), "-"))
			buf_printf(&out, "%.*s ", STR_ARG(pb_bytes(each, 1)));
	str_copy(runtime.text, sizeof(runtime.text), str_trim(buf_str(&out)));
	return runtime.text;
}

static const char *create(const char *uid)
{
	return changes_in(call("CreateContainer", request_for(uid, "c", "api")));
}

#define set_device_pod(uid, ...)                                                                             \
	pods_set_spec(rig.seen, uid, device_pod_spec(uid, (struct device_pod){ __VA_ARGS__ }))

static void test_a_container_is_limited_before_the_answer(void **state)
{
	start_agent("{}");
	register_plugin();
	struct fake_pod *pod = add_batch_pod(.resources = ASKS_BATCH("300", "64Mi"));
	AUTO_FREE char *id = xasprintf("%064d", 77), *restarted = xasprintf("%s/%s", pod->cgroup, id);

	assert_int_equal(payload_of_success(call("CreateContainer", request_for(pod->uid, id, "api"))).len,
	                 0);
	make_cgroup(restarted);
	payload_of_success(call("StartContainer", request_for(pod->uid, id, "api")));
	assert_int_equal(quota_us_of(restarted), 30000);
	assert_int_equal(memory_limit_of(restarted), 64 << 20);
}

static void test_a_cpuset_is_asked_of_the_runtime_or_written_before_the_answer(void **state)
{
	start_agent(TRUSTING);
	register_plugin();
	struct fake_pod *pod = add_service();
	set_device_pod(pod->uid, "'cpu': '1'", "{}", .labels = "'koordinator.sh/qosClass': 'LSR'",
	               .annotations =
	                       "'scheduling.koordinator.sh/resource-status': '{\\'cpuset\\': \\'2\\'}'");
	pass_seconds(1);
	AUTO_FREE char *id = xasprintf("%064d", 77), *container = xasprintf("%s/%s", pod->cgroup, id);

	/* adjust.linux.resources.cpu.cpus, and update.linux.resources.cpu.cpus */
	struct str reply = payload_of_success(call("CreateContainer", request_for(pod->uid, id, "api")));
	assert_true(str_is(pb_bytes(pb_bytes(pb_bytes(pb_bytes(pb_bytes(reply, 1), 6), 2), 2), 6), "2"));
	reply = payload_of_success(call("UpdateContainer", request_for(pod->uid, id, "api")));
	assert_true(str_is(pb_bytes(pb_bytes(pb_bytes(pb_bytes(pb_bytes(reply, 1), 2), 1), 2), 6), "2"));

	runtime.cpus = "0-3";
	assert_int_equal(payload_of_success(call("CreateContainer", request_for(pod->uid, id, "api"))).len,
	                 0);
	make_cgroup(container);
	set_process(container, 77);
	assert_int_equal(call("StartContainer", request_for(pod->uid, id, "api")).len, 0);
	settle();
	payload_of_success(receive());
	assert_string_equal(get(container, "cpuset.cpus"), "2");
}

static void test_only_an_unknown_method_fails(void **state)
{
	start_agent("{}");
	register_plugin();
	assert_int_equal(pb_uint(pb_bytes(call("NewMethod", STR("")), 1), 1), TTRPC_UNIMPLEMENTED);
	payload_of_success(call("StateChange", STR("\x08\x63")));
	payload_of_success(call("CreateContainer", STR("\x0a\x7fgarbage")));
	payload_of_success(call("StartContainer", request_for("nobody", "c", "api")));
}

static void test_a_dry_run_and_the_gate_keep_the_plugin_away(void **state)
{
	start_agent("gleaner: {features: {NRI: false}}");
	assert_false(plugin_connects());
	stop_agent();
	rig.options.dry_run = true;
	start_agent(TRUSTING);
	set_device_pod("a", ASKS("gpu", "100"), GPUS(GPU(0, 100)));
	pass_seconds(2);
	assert_false(plugin_connects());
	assert_int_equal(times_said("would grant", "test/a"), 1);
}

static void test_a_broken_connection_is_made_again_ever_later(void **state)
{
	start_agent("{}");
	register_plugin();
	assert_int_equal(send(runtime.plugin, "nonsense", 8, 0), 8);
	settle();
	assert_int_equal(standing(), STANDING_FAILING);
	int connections = 0;
	for (int second = 0; second < 30; second++) {
		pass_seconds(1);
		connections += plugin_connects();
		fd_drop(&runtime.plugin);
		settle();
	}
	assert_in_range(connections, 4, 6);
	unlink(runtime.address.sun_path);
	pass_seconds(31);
	assert_int_equal(standing(), STANDING_UNSUPPORTED);
}

static void test_a_runtime_that_never_registers_the_plugin_is_left(void **state)
{
	start_agent("{}");
	pass_seconds(11);
	assert_int_equal(times_said("has not finished registering", ""), 1);
}

static void test_a_loop_that_does_not_answer_is_cut_off(void **state)
{
	start_agent("{}");
	register_plugin();
	send_call("StartContainer", STR(""));
	assert_int_equal(poll(&(struct pollfd){ runtime.plugin, POLLIN }, 1, 60000), 1);
	assert_int_equal(read(runtime.plugin, runtime.received, 1), 0);
	pass_seconds(2);
	assert_int_equal(times_said("left a call waiting", ""), 1);
	register_plugin();
}

static void test_a_call_waits_for_its_pod_but_not_for_long(void **state)
{
	start_agent(TRUSTING);
	register_plugin();
	assert_int_equal(call("CreateContainer", request_for("late", "c", "api")).len, 0);
	set_device_pod("late", ASKS("gpu", "200"), GPUS(GPU(3, 100) "," GPU(1, 100)));
	settle();
	assert_string_equal(changes_in(receive()), "NVIDIA_VISIBLE_DEVICES=3,1");

	assert_int_equal(call("CreateContainer", request_for("never", "c", "api")).len, 0);
	for (int tenths = 0; tenths < 3; tenths++)
		settle();
	assert_string_equal(changes_in(receive()), "NVIDIA_VISIBLE_DEVICES=void");
	/* These are answered at once: the same pod again, a static pod, and any pod while the watch is down.
	 */
	create("never");
	changes_in(call("CreateContainer", request_for("static", "c", "file")));
	rig.seen->view.pods_live = false;
	create("other");
	assert_string_equal(create("late"), "NVIDIA_VISIBLE_DEVICES=3,1");
}

static void test_annotations_count_only_where_they_are_trusted(void **state)
{
	const char *const configs[] = {
		"{}", "gleaner: {trustAnnotations: true, features: {GPUEnvInject: false}}"
	};

	for (size_t i = 0; i < ARRAY_LEN(configs); i++) {
		start_agent(configs[i]);
		register_plugin();
		set_device_pod("a", ASKS("gpu", "100"), GPUS(GPU(0, 100)));
		assert_string_equal(create("a"), "");
		stop_agent();
	}
}

static void test_the_earlier_pod_has_a_card_until_it_goes(void **state)
{
	start_agent(TRUSTING);
	register_plugin();
	set_device_pod("young", ASKS("gpu", "100"), GPUS(GPU(0, 100)), .started = "2026-01-02T00:00:00Z");
	set_device_pod("old", ASKS("gpu", "100"), GPUS(GPU(0, 100)), .started = "2026-01-01T00:00:00Z");
	assert_string_equal(create("young"), "NVIDIA_VISIBLE_DEVICES=void");
	/* Its author changes the annotation. */
	set_device_pod("old", ASKS("gpu", "100"), GPUS(GPU(1, 100)));
	assert_string_equal(create("old"), "NVIDIA_VISIBLE_DEVICES=0");
	assert_int_equal(times_said("test/young", "other pods hold 100"), 1);
	pods_set_spec(rig.seen, "old", NULL);
	assert_string_equal(create("young"), "NVIDIA_VISIBLE_DEVICES=0");
}

static void test_hami_holds_a_pod_to_its_part_of_a_card(void **state)
{
	AUTO_FREE char *home = xasprintf("%s/vgpu", fake.dir), *library = xasprintf("%s/libvgpu.so", home);
	AUTO_FREE char *monitor = xasprintf("%s/containers/part_main", home);
	AUTO_FREE char *expected = xasprintf("NVIDIA_VISIBLE_DEVICES=0 CUDA_DEVICE_MEMORY_LIMIT=4294967296 "
	                                     "CUDA_DEVICE_SM_LIMIT=25 LD_PRELOAD=%s "
	                                     "CUDA_DEVICE_MEMORY_SHARED_CACHE=%s/part_main.cache %s>%s:ro "
	                                     "/tmp/vgpulock>/tmp/vgpulock:rbind %s>%s:rbind",
	                                     library, home, library, library, monitor, home);
	struct stat info;

	put_host("vgpu/libvgpu.so", "");
	rig.options.hami_library = library;
	start_agent("gleaner: {trustAnnotations: true, features: {HamiCoreVGPUMonitor: true}}");
	register_plugin();
	set_device_pod("part", ASKS("gpu", "25"), GPUS(GPU(0, 25)), .labels = HAMI);
	set_device_pod("whole", ASKS("gpu", "100"), GPUS(GPU(1, 100)), .labels = HAMI);
	assert_string_equal(create("part"), expected);
	assert_true(stat(monitor, &info) == 0 && (info.st_mode & 0777) == 0777);
	assert_string_equal(create("whole"), "NVIDIA_VISIBLE_DEVICES=1");
}

static void test_rdma_devices_must_be_what_they_are_said_to_be(void **state)
{
	put_host("sys/class/misc/rdma_cm/dev", "10:58");
	put_host("sys/bus/pci/devices/0000:3b:00.0/infiniband_verbs/uverbs0/dev", "231:192");
	put_host("sys/bus/pci/devices/0000:5e:00.0/infiniband_verbs/uverbs1/dev", "231:193");
	start_agent(TRUSTING);
	register_plugin();
	set_device_pod("card", ASKS("rdma", "1"), RDMAS(RDMA(0, "0000:3b:00.0", 1, "")));
	set_device_pod("absent", ASKS("rdma", "1"), RDMAS(RDMA(2, "0000:af:00.0", 1, "")));
	set_device_pod("disguised", ASKS("rdma", "1"),
	               RDMAS(RDMA(0, "0000:3b:00.0", 1, FUNCTION("0000:5e:00.0"))));
	assert_string_equal(create("card"), "/dev/infiniband/rdma_cm /dev/infiniband/uverbs0");
	assert_string_equal(create("absent"), "");
	assert_string_equal(create("disguised"), "");
	assert_int_equal(times_said("test/absent", "no RDMA device at 0000:af:00.0"), 1);
	assert_int_equal(times_said("test/disguised", "is no virtual function of"), 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, listen_first, close_last)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_a_container_is_limited_before_the_answer),
		TEST(test_a_cpuset_is_asked_of_the_runtime_or_written_before_the_answer),
		TEST(test_only_an_unknown_method_fails),
		TEST(test_a_dry_run_and_the_gate_keep_the_plugin_away),
		TEST(test_a_broken_connection_is_made_again_ever_later),
		TEST(test_a_runtime_that_never_registers_the_plugin_is_left),
		TEST(test_a_loop_that_does_not_answer_is_cut_off),
		TEST(test_a_call_waits_for_its_pod_but_not_for_long),
		TEST(test_annotations_count_only_where_they_are_trusted),
		TEST(test_the_earlier_pod_has_a_card_until_it_goes),
		TEST(test_hami_holds_a_pod_to_its_part_of_a_card),
		TEST(test_rdma_devices_must_be_what_they_are_said_to_be),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

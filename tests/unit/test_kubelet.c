#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cpus.h"
#include "host/kubelet.h"
#include "scratch.h"

#define TWO_PODS                                                                                             \
	"{\"policyName\":\"static\",\"defaultCpuSet\":\"0,4\",\"entries\":{\"b\":{\"init\":\"1-2\",\"app\":" \
	"\"2-3\"},"                                                                                          \
	"\"a\":{\"c\":\"2000\"},\"unpinned\":{\"c\":\"\"},\"emptied\":{}},\"checksum\":3749939680}"

static int refresh(struct kubelet_cpus *cpus, const char *dir, const char *text)
{
	struct err err;

	if (text)
		scratch_write(text, "%s/cpu_manager_state", dir);
	return kubelet_cpus_refresh(cpus, dir, &err);
}

static void a_pod_has_the_union_of_its_containers(void **state)
{
	struct kubelet_cpus cpus = { 0 };

	assert_int_equal(refresh(&cpus, *state, TWO_PODS), 1);
	assert_string_equal(cpus.policy, "static");
	assert_cpus(cpus.pinned, "1-3,2000");
	assert_int_equal(cpus.n_pods, 2);
	assert_string_equal(cpus.pods[0].uid, "a");
	assert_string_equal(cpus.pods[1].cpus, "1-3");
	assert_int_equal(refresh(&cpus, *state, NULL), 0);
	kubelet_cpus_clear(&cpus);
}

static void the_last_pod_going_leaves_an_empty_list(void **state)
{
	struct kubelet_cpus cpus = { 0 };

	assert_int_equal(refresh(&cpus, *state, TWO_PODS), 1);
	assert_int_equal(refresh(&cpus, *state,
	                         "{\"policyName\":\"static\",\"defaultCpuSet\":\"0-4\",\"checksum\":1}"),
	                 1);
	assert_true(cpus.known);
	assert_int_equal(cpus.n_pods, 0);
	assert_cpus(cpus.pinned, "");
	assert_int_equal(cpus.generation, 2);
	kubelet_cpus_clear(&cpus);
}

static void unreadable_is_not_empty(void **state)
{
	static const char *const broken[] = {
		"{}",
		"[]",
		"null",
		"{\"policyName\":\"static\",\"entries\":[]}",
		"{\"policyName\":\"static\",\"entries\":{\"a\":\"1\"}}",
		"{\"policyName\":\"static\",\"entries\":{\"a\":{\"c\":1}}}",
		"{\"policyName\":\"static\",\"entries\":{\"a\":{\"c\":\"1\"},\"b\":{\"c\":\"9-1\"}}}",
	};
	struct kubelet_cpus cpus = { 0 };
	struct err err;

	assert_int_equal(refresh(&cpus, *state, NULL), -ENOENT);
	assert_false(cpus.known);
	assert_int_equal(refresh(&cpus, *state, TWO_PODS), 1);
	for (size_t len = 0; len < strlen(TWO_PODS); len++)
		assert_true(kubelet_cpus_parse(&cpus, TWO_PODS, len, &err) < 0);
	for (size_t i = 0; i < ARRAY_LEN(broken); i++)
		assert_int_equal(refresh(&cpus, *state, broken[i]), -EINVAL);
	assert_true(refresh(&cpus, *state, "") < 0);
	assert_cpus(cpus.pinned, "1-3,2000");
	assert_int_equal(cpus.generation, 1);
	kubelet_cpus_clear(&cpus);
}

static void a_new_socket_means_a_new_kubelet(void **state)
{
	struct stat last = { 0 };

	assert_false(kubelet_restarted(&last, *state));
	for (int start = 0; start < 2; start++) {
		scratch_write("", "%s/pod-resources/kubelet.sock", (char *)*state);
		assert_true(kubelet_restarted(&last, *state));
		assert_false(kubelet_restarted(&last, *state));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_pod_has_the_union_of_its_containers),
		scratch_test(the_last_pod_going_leaves_an_empty_list),
		scratch_test(unreadable_is_not_empty),
		scratch_test(a_new_socket_means_a_new_kubelet),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

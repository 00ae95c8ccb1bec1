#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "device_text.h"
#include "policy/device_grant.h"

#define CARD "0000:3b:00.0"
#define OTHER_CARD "0000:5e:00.0"
#define VF "0000:3b:00.2"
#define HINT "'scheduling.koordinator.sh/device-allocate-hint': '{}'"
#define GRANTED NULL

struct grant_case {
	struct device_pod pod;
	const char *refusal; /* a part of its text */
	const char *held;    /* another pod's allocation, or NULL */
};

static void check(const struct grant_case *cases, size_t count)
{
	for (const struct grant_case *each = cases; each < cases + count; each++) {
		AUTO_FREE char *held_text = requoted(each->held ?: "{}");
		struct pod *pod = device_pod_spec("a", each->pod);
		struct device_allocation allocation, held;
		struct err err = { 0 };

		assert_int_equal(device_allocation_parse(str_of(held_text), &held, &err), 0);
		int r = device_allocation_parse(str_of(pod->wishes[WISH_DEVICE_ALLOCATED]), &allocation, &err)
		                ?: device_grant_check(&allocation, &pod->devices,
		                                      (const struct device_allocation *[]){ &held }, 1, &err);
		if (each->refusal ? r == 0 || !strstr(err.text, each->refusal) : r < 0)
			fail_msg("case %td: %s", each - cases, r ? err.text : "granted");
		device_allocation_clear(&allocation);
		device_allocation_clear(&held);
		pod_free(pod);
	}
}

static void test_what_the_scheduler_writes_is_granted(void **state)
{
	const struct grant_case cases[] = {
		{ { "'nvidia.com/gpu': '2'", GPUS(GPU(0, 100) "," GPU(3, 100)) },
		  GRANTED,
		  GPUS(GPU(1, 100)) },
		{ { ASKS("gpu", "50"), GPUS(GPU(0, 50)) }, GRANTED, GPUS(GPU(0, 50)) },
		{ { "'kubernetes.io/gpu': '50'", GPUS(GPU(0, 50)) }, GRANTED },
		{ { ASKS("gpu-memory", "4Gi"), GPUS(GPU(0, 25)) }, GRANTED },
		{ { ASKS("gpu.shared", "2") "," ASKS("gpu-memory-ratio", "60"),
		    GPUS(GPU(0, 30) "," GPU(1, 30)) },
		  GRANTED },
		{ { ASKS("gpu-memory", "3Gi"),
		    GPUS("{'resources': {" ASKS(
			    "gpu-memory", "4Gi") "}, 'extension': {'gpuSharedResourceTemplate': 't'}}") },
		  GRANTED },
		{ { ASKS("rdma", "200"), RDMAS(RDMA(0, CARD, 100, "") "," RDMA(1, OTHER_CARD, 100, "")) },
		  GRANTED },
		{ { ASKS("rdma", "1"), RDMAS(RDMA(0, CARD, 1, "") "," RDMA(1, OTHER_CARD, 1, "")), HINT },
		  GRANTED },
		{ { ASKS("rdma", "1"), RDMAS(RDMA(0, CARD, 1, FUNCTION(VF))) },
		  GRANTED,
		  RDMAS(RDMA(0, CARD, 1, FUNCTION("0000:3b:00.3"))) },
		{ { "", "{'fpga': [{'minor': 0}], 'gpu': null}" }, GRANTED },
	};

	check(cases, ARRAY_LEN(cases));
}

static void test_no_pod_gets_other_than_it_requests(void **state)
{
	const struct grant_case cases[] = {
		{ { "'cpu': '1'", GPUS(GPU(0, 100)) }, "it gives 1 GPU, and the pod requests 0" },
		{ { ASKS("gpu-core", "100"), GPUS(GPU(0, 100)) }, "the pod requests 0" },
		{ { ASKS("gpu", "100"), GPUS(GPU(0, 50) "," GPU(1, 50)), HINT }, "it gives 2 GPUs" },
		{ { ASKS("gpu", "10"), GPUS(GPU(0, 100)) },
		  "100 of koordinator.sh/gpu-core on GPU 0, and the pod requests 10" },
		{ { ASKS("gpu", "100"), GPUS(GPU(0, 1)) }, "the pod requests 100" },
		{ { ASKS("gpu-memory", "1Gi"), GPUS(GPU(0, 25)) }, "the pod requests 1073741824" },
		{ { ASKS("gpu", "200"), GPUS(GPU(0, 100) "," GPU(0, 100)) }, "GPU 0 twice" },
		{ { ASKS("gpu", "100"), RDMAS(RDMA(0, CARD, 1, "")), HINT },
		  "1 RDMA card, and the pod requests 0" },
		{ { ASKS("rdma", "1"), RDMAS(RDMA(0, CARD, 1, "") "," RDMA(1, OTHER_CARD, 1, "")) },
		  "2 RDMA cards" },
		{ { ASKS("rdma", "1"), RDMAS(RDMA(0, CARD, 0, "")), HINT }, "it gives 0 of" },
	};

	check(cases, ARRAY_LEN(cases));
}

static void test_no_pod_gets_what_another_holds(void **state)
{
	const struct grant_case cases[] = {
		{ { ASKS("gpu", "51"), GPUS(GPU(0, 51)) }, "other pods hold 50 of 100", GPUS(GPU(0, 50)) },
		{ { ASKS("gpu-memory", "4Gi"), GPUS(GPU(0, 0)) }, "other pods hold 100", GPUS(GPU(0, 100)) },
		{ { ASKS("rdma", "1"), RDMAS(RDMA(7, CARD, 1, "")) },
		  "other pods hold 100",
		  RDMAS(RDMA(0, CARD, 100, "")) },
		{ { ASKS("rdma", "1"), RDMAS(RDMA(0, CARD, 1, FUNCTION(VF))) },
		  "holds the virtual function " VF,
		  RDMAS(RDMA(0, CARD, 1, FUNCTION(VF))) },
		{ { ASKS("rdma", "1"), RDMAS(RDMA(1, VF, 1, "")) },
		  "holds the virtual function " VF,
		  RDMAS(RDMA(0, CARD, 1, FUNCTION(VF))) },
	};

	check(cases, ARRAY_LEN(cases));
}

static void test_a_malformed_allocation_is_refused(void **state)
{
	const struct grant_case cases[] = {
		{ { "", "" }, "not a JSON object" },
		{ { "", "[]" }, "not a JSON object" },
		{ { "", "{'gpu': 3}" }, "gpu: " },
		{ { "", GPUS("null") }, "gpu" },
		{ { "", GPUS("{'minor': -1}") }, "gpu[0].minor" },
		{ { "", GPUS("{'minor': 'all'}") }, "gpu[0].minor" },
		{ { "", GPUS("{'resources': {" ASKS("gpu-core", "-5") "}}") }, "gpu[0].resources" },
		{ { "", RDMAS("{'extension': {'vfs': [{}, {}]}}") },
		  "the scheduler gives one of a card, not 2" },
		{ { "", RDMAS("{'minor': 0}") }, "rdma[0].id: not a PCI address" },
		{ { "", RDMAS(RDMA(0, "../../../../x", 1, "")) }, "rdma[0].id: not a PCI address" },
		{ { "", RDMAS(RDMA(0, CARD, 1, FUNCTION("0000:3B:00.2"))) }, "rdma[0].extension.vfs.busID" },
	};

	check(cases, ARRAY_LEN(cases));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_what_the_scheduler_writes_is_granted),
		cmocka_unit_test(test_no_pod_gets_other_than_it_requests),
		cmocka_unit_test(test_no_pod_gets_what_another_holds),
		cmocka_unit_test(test_a_malformed_allocation_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

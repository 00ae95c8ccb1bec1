#include "model/pod_devices.h"

#include "base/mem.h"
#include "model/requests.h"

#define KOORDINATOR "koordinator.sh/"

const char *const device_part_names[DEVICE_PARTS] = {
	[PART_GPU_CORE] = KOORDINATOR "gpu-core",
	[PART_GPU_MEMORY_RATIO] = KOORDINATOR "gpu-memory-ratio",
	[PART_GPU_MEMORY] = KOORDINATOR "gpu-memory",
	[PART_RDMA] = KOORDINATOR "rdma",
};

/* The scheduler also takes its resources' old names, under kubernetes.io. */
static int64_t requested(struct arena *arena, const struct resources *requests, const char *name)
{
	const char *old_name = arena_printf(arena, "kubernetes.io/%s", name + strlen(KOORDINATOR));

	return resources_amount(requests, name) ?: resources_amount(requests, old_name);
}

/* In percent of a card, for its cores and its memory alike. */
static int64_t requested_of_both(struct arena *arena, const struct resources *requests)
{
	static const char *const whole_cards[] = { "nvidia.com/gpu", "amd.com/gpu", "dcu.com/gpu" };
	int64_t percent = requested(arena, requests, KOORDINATOR "gpu");

	for (size_t i = 0; i < ARRAY_LEN(whole_cards) && !percent; i++)
		percent = mul_saturating(resources_amount(requests, whole_cards[i]), 100);
	return percent;
}

static int64_t cards_for(int64_t percent)
{
	return percent > 100 && percent % 100 == 0 ? percent / 100 : 1;
}

void pod_devices_parse(struct jv object, struct pod_devices *out)
{
	struct jv annotations = jv_path(object, "metadata.annotations");
	struct jv labels = jv_path(object, "metadata.labels");
	AUTO_ARENA struct arena arena = { 0 };
	int64_t total[DEVICE_PARTS];
	struct resources requests;

	*out = (struct pod_devices){ 0 };
	if (!jv_present(jv_get(annotations, "scheduling.koordinator.sh/device-allocated")) ||
	    pod_requests(&arena, object, &requests, &(struct err){ 0 }) < 0)
		return;
	int64_t both = requested_of_both(&arena, &requests);
	for (enum device_part i = 0; i < DEVICE_PARTS; i++)
		total[i] = requested(&arena, &requests, device_part_names[i]);
	if (both)
		total[PART_GPU_CORE] = total[PART_GPU_MEMORY_RATIO] = both;
	if (total[PART_GPU_MEMORY_RATIO] || total[PART_GPU_MEMORY]) {
		out->gpus = resources_amount(&requests, KOORDINATOR "gpu.shared")
		                    ?: cards_for(total[PART_GPU_MEMORY_RATIO]);
		for (enum device_part i = PART_GPU_CORE; i <= PART_GPU_MEMORY; i++)
			out->each[i] = total[i] / out->gpus;
	}
	if (total[PART_RDMA]) {
		out->rdma_cards = cards_for(total[PART_RDMA]);
		out->each[PART_RDMA] = total[PART_RDMA] / out->rdma_cards;
	}
	out->hinted = jv_present(jv_get(annotations, "scheduling.koordinator.sh/device-allocate-hint")) ||
	              jv_present(jv_get(annotations, "scheduling.koordinator.sh/device-joint-allocate"));
	out->hami = str_is(jv_str(jv_get(labels, KOORDINATOR "gpu-isolation-provider")), "HAMi-core");
}

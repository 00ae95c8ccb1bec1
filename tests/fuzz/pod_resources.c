/* The kubelet's list of pods' resources, as the proxy edits it. */
#include "agent/collect/pod_resources.h"
#include "base/protobuf.h"
#include "fuzz.h"

FUZZ_TARGET(pod_resources)
{
	struct device_share share = { .id = "GPU-0" };
	struct device_grant grant = { .uid = "u",
		                      .granted = true,
		                      .allocation = { .shares = { &share }, .counts = { 1 } } };
	struct node_pod pod = { .spec = &(struct pod){ .namespace = "n", .name = "p" } };
	struct node_view view = { 0 };
	struct device_grants grants = { .context = &(struct context){ .view = &view },
		                        .all = { &grant, 1, 1 } };
	AUTO_BUF struct buf out = BUF(1024);
	struct err err;

	map_put(&view.pods.by_uid, STR("u"), &pod);
	if (pod_resources_add_devices(input, &grants, &out, &err) == 0)
		REQUIRE(pb_is_message(buf_str(&out)));
	map_free(&view.pods.by_uid);
}

#include "agent/collect/pod_resources.h"

#include "base/protobuf.h"

/* The field numbers of k8s.io/kubelet/pkg/apis/podresources/v1. */
enum {
	LIST_PODS = 1,
	POD_NAME = 1,
	POD_NAMESPACE = 2,
	POD_CONTAINERS = 3,
	CONTAINER_DEVICES = 2,
	DEVICES_RESOURCE = 1,
	DEVICES_IDS = 2,
};

static const struct device_allocation *allocation_of(struct str listed_pod,
                                                     const struct device_grants *grants)
{
	struct str name = pb_bytes(listed_pod, POD_NAME), namespace = pb_bytes(listed_pod, POD_NAMESPACE);

	VEC_EACH (grant, &grants->all) {
		const struct node_pod *pod = pods_find(&grants->context->view->pods, grant->uid);

		if (grant->granted && pod && pod->spec && str_is(name, pod->spec->name) &&
		    str_is(namespace, pod->spec->namespace))
			return &grant->allocation;
	}
	return NULL;
}

static void put_devices(struct buf *out, const char *resource, const struct device_allocation *allocation,
                        enum device_type type)
{
	size_t start = out->len;

	if (allocation->counts[type] == 0)
		return;
	pb_put_bytes(out, DEVICES_RESOURCE, str_of(resource));
	for (size_t i = 0; i < allocation->counts[type]; i++) {
		const struct device_share *share = &allocation->shares[type][i];

		pb_put_bytes(out, DEVICES_IDS,
		             str_of(type == DEVICE_RDMA ? device_share_target(share) : share->id));
	}
	pb_nest(out, start, CONTAINER_DEVICES);
}

/* The scheduler gives devices to a pod as a whole. As koordlet does, we list them with its first container.
 */
static void put_pod(struct buf *out, struct str pod, const struct device_allocation *allocation)
{
	size_t pod_start = out->len;
	struct str container;

	pb_put_others(out, pod, POD_CONTAINERS);
	for (bool first = true; pb_next(&pod, POD_CONTAINERS, &container); first = false) {
		size_t start = out->len;

		buf_add(out, container.at, container.len);
		if (first) {
			put_devices(out, "koordinator.sh/rdma", allocation, DEVICE_RDMA);
			put_devices(out, "nvidia.com/gpu", allocation, DEVICE_GPU);
		}
		pb_nest(out, start, POD_CONTAINERS);
	}
	pb_nest(out, pod_start, LIST_PODS);
}

int pod_resources_add_devices(struct str listed, const struct device_grants *grants, struct buf *out,
                              struct err *err)
{
	if (!pb_is_message(listed))
		return err_set(err, EPROTO, "the kubelet's list is malformed");
	pb_put_others(out, listed, LIST_PODS);
	for (struct str pod; pb_next(&listed, LIST_PODS, &pod);) {
		const struct device_allocation *allocation =
			pb_is_message(pod) ? allocation_of(pod, grants) : NULL;

		if (allocation)
			put_pod(out, pod, allocation);
		else
			pb_put_bytes(out, LIST_PODS, pod);
	}
	return out->overflowed ? err_set(err, E2BIG, "the list is too long with its devices") : 0;
}

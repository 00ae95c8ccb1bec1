#include "model/pod_network.h"

void pod_network_parse(struct jv object, struct pod_network *out)
{
	out->host = jv_true(jv_path(object, "spec.hostNetwork"));
}

void pod_network_clear(struct pod_network *network)
{
	*network = (struct pod_network){ 0 };
}

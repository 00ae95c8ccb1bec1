#include "model/pod_devices.h"

void pod_devices_parse(struct jv object, struct pod_devices *out)
{
	out->bound = jv_present(jv_path(object, "spec.nodeName"));
}

void pod_devices_clear(struct pod_devices *devices)
{
	*devices = (struct pod_devices){ 0 };
}

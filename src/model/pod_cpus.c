#include "model/pod_cpus.h"

#include <inttypes.h>

#include "model/cpuset.h"
#include "model/pod.h"

static bool has_cpu(struct jv resources)
{
	struct quantity cpu = { 0 }, batch = { 0 };

	quantity_from_jv(jv_get(resources, "cpu"), &cpu, NULL);
	quantity_from_jv(jv_get(resources, BATCH_CPU_NAME), &batch, NULL);
	return cpu.nano > 0 || batch.nano > 0;
}

static bool is_absent_or(struct jv value, enum jv_type type)
{
	return !jv_present(value) || jv_type(value) == type;
}

/* A pod that was given only memory or devices on some nodes may run anywhere. */
static int read_numa_nodes(struct jv entries, uint64_t *out, struct err *err)
{
	uint64_t nodes = 0;
	bool any_cpu = false;
	struct jv entry;

	JV_EACH (entry, entries) {
		int64_t node = jv_present(jv_get(entry, "node")) ? jv_int(jv_get(entry, "node"), -1) : 0;

		if (node < 0 || node > 63)
			return err_set(err, EINVAL, "a NUMA node must be a number from 0 to 63");
		nodes |= UINT64_C(1) << node;
		any_cpu |= has_cpu(jv_get(entry, "resources"));
	}
	*out = any_cpu ? nodes : 0;
	return 0;
}

static int read_status(struct str annotation, int64_t request_mcpu, struct pod_cpus *out, struct err *err)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct cpuset cpus;
	struct jv status;

	if (jv_parse(parser, annotation, &status, err) < 0 || jv_type(status) != JV_OBJECT)
		return err_set(err, EINVAL, "it is not a JSON object of at most 8 KiB");
	struct jv list = jv_get(status, "cpuset"), nodes = jv_get(status, "numaNodeResources");
	if (!is_absent_or(list, JV_STRING) || !is_absent_or(nodes, JV_ARRAY))
		return err_set(err, EINVAL, "cpuset must be text, and numaNodeResources a list");
	if (cpuset_parse(jv_cstr(list), jv_str(list).len, &cpus, err) < 0)
		return err_wrap(err, "cpuset");
	if (INT64_C(1000) * cpuset_count(&cpus) > request_mcpu)
		return err_set(err, EPERM, "it names %d CPUs, and the pod requests %" PRId64 "m",
		               cpuset_count(&cpus), request_mcpu);
	if (read_numa_nodes(nodes, &out->numa_nodes, err) < 0)
		return -err->code;
	out->list = cpuset_is_empty(&cpus) ? NULL : cpuset_format(&cpus);
	return 0;
}

struct pod_cpus pod_cpus_parse(struct str annotation, int64_t request_mcpu)
{
	struct pod_cpus cpus = { 0 };
	struct err err;

	if (read_status(annotation, request_mcpu, &cpus, &err) < 0)
		cpus.problem = xstrdup(err.text);
	return cpus;
}

void pod_cpus_clear(struct pod_cpus *cpus)
{
	free(cpus->list);
	free(cpus->problem);
	*cpus = (struct pod_cpus){ 0 };
}

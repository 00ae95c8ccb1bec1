/* Pods with a device allocation, written with single quotes. Include after cmocka.h. */
#pragma once

#include "json_text.h"
#include "model/pod.h"

#define ASKS(name, amount) "'koordinator.sh/" name "': '" amount "'"
#define GPU(minor, percent)                                                                                  \
	"{'minor': " #minor ", 'resources': {" ASKS("gpu-core", #percent) ", " ASKS(                         \
		"gpu-memory-ratio", #percent) ", " ASKS("gpu-memory", "4Gi") "}}"
#define RDMA(minor, address, percent, more)                                                                  \
	"{'minor': " #minor ", 'id': '" address "', 'resources': {" ASKS("rdma", #percent) "}" more "}"
#define FUNCTION(address) ", 'extension': {'vfs': [{'busID': '" address "'}]}"
#define GPUS(...) "{'gpu': [" __VA_ARGS__ "]}"
#define RDMAS(...) "{'rdma': [" __VA_ARGS__ "]}"

struct device_pod {
	const char *requests;             /* members of a JSON object */
	const char *allocation;           /* the annotation */
	const char *annotations, *labels; /* more members, or NULL */
	const char *started;              /* a timestamp, or NULL */
};

static inline struct pod *device_pod_spec(const char *uid, struct device_pod pod)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	AUTO_FREE char *allocation = requoted(pod.allocation);
	AUTO_FREE char *text =
		xasprintf("{'metadata': {'name': '%s', 'namespace': 'test', 'uid': '%s', 'labels': {%s}, "
	                  "'annotations': {%s}},"
	                  " 'spec': {'containers': [{'name': 'main', 'resources': {'requests': {%s}}}]},"
	                  " 'status': {'startTime': '%s'}}",
	                  uid, uid, pod.labels ?: "", pod.annotations ?: "", pod.requests, pod.started ?: "");
	json_t *object = json_of(text);
	struct pod *spec = NULL;
	struct jv parsed;
	struct err err;

	json_object_set_new(json_object_get(json_object_get(object, "metadata"), "annotations"),
	                    pod_wish_keys[WISH_DEVICE_ALLOCATED], json_string(allocation));
	AUTO_FREE char *json = json_dumps(object, 0);
	json_decref(object);
	assert_int_equal(jv_parse(parser, str_of(json), &parsed, &err), 0);
	assert_int_equal(pod_parse(parsed, &spec, &err), 0);
	return spec;
}

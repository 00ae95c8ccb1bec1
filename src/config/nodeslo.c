/* Reading a NodeSLO's spec. */
#include "base/mem.h"
#include "config/keys.h"

#define PART(member) offsetof(struct qos_settings, member), sizeof(((struct qos_settings *)0)->member)

static const struct {
	const char *name;
	size_t offset, size;
} qos_blocks[] = {
	{ "resourceQOSStrategy", PART(resources) },
	{ "cpuBurstStrategy", PART(burst) },
	{ "systemStrategy", PART(system) },
	{ "hostApplications", PART(host_apps) },
};

static int read_one_block(struct config_reader *reader, const json_t *spec, const char *name, json_t *ignored,
                          struct err *err)
{
	json_auto_t *document = json_pack("{s:O*}", name, json_object_get(spec, name));

	*reader = (struct config_reader){
		.config = { .threshold = threshold_defaults(), .qos = qos_defaults() },
		.lenient = true,
		.ignored = ignored,
	};
	return config_read(reader, config_keys, document, err) < 0 ? err_wrap(err, "NodeSLO") : 0;
}

static bool is_known_block(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(qos_blocks); i++)
		if (strcmp(name, qos_blocks[i].name) == 0)
			return true;
	return strcmp(name, CONFIG_THRESHOLD_BLOCK) == 0;
}

int config_read_nodeslo(const json_t *spec, struct threshold_settings *out, json_t *ignored, struct err *err)
{
	struct config_reader reader;
	const char *name;
	json_t *value;

	json_object_foreach ((json_t *)spec, name, value)
		if (!is_known_block(name) && !json_is_null(value) &&
		    (!json_is_object(value) || json_object_size(value)))
			config_ignore(ignored, "%s", name);
	if (read_one_block(&reader, spec, CONFIG_THRESHOLD_BLOCK, ignored, err) < 0)
		return -err->code;
	*out = reader.config.threshold;
	return 0;
}

int config_read_nodeslo_qos(const json_t *spec, struct qos_settings *settings, json_t *ignored,
                            struct err *err)
{
	struct config_reader reader;
	int result = 0;

	for (size_t i = 0; i < ARRAY_LEN(qos_blocks); i++) {
		int r = read_one_block(&reader, spec, qos_blocks[i].name, ignored, err);

		if (r < 0)
			result = r;
		else
			memcpy((char *)settings + qos_blocks[i].offset,
			       (char *)&reader.config.qos + qos_blocks[i].offset, qos_blocks[i].size);
	}
	return result;
}

#include "agent/koordinator/device_files.h"

#include <ctype.h>
#include <sys/stat.h>

#include "agent/koordinator/device_names.h"
#include "agent/koordinator/json.h"
#include "base/file.h"
#include "base/mem.h"
#include "model/quantity.h"

enum {
	FILE_BYTES_MAX = 1 << 20,
	DEVICES_MAX = 256,
	PARTITIONS_MAX = 1024, /* of one size */
	REASON_MAX = 1024,     /* these two are the CRD's */
	MESSAGE_MAX = 32768,
};

/* Numbers are strings in these files. */
static int read_number(struct str text, const char *name, int64_t lowest, int64_t *out, struct err *err)
{
	if (str_to_int(text, out) && *out >= lowest && *out <= INT32_MAX)
		return 0;
	return err_set(err, EINVAL, "%s must be a number in a string, such as \"0\"", name);
}

static int read_resources(struct jv given, json_t *entry, struct err *err)
{
	json_t *resources = report_member_object(entry, "resources");
	char text[QUANTITY_TEXT_SIZE];
	struct quantity amount;
	struct str name;
	struct jv value;

	json_object_set_new(resources, GPU_MEMORY_RATIO, json_string("100"));
	JV_EACH_MEMBER (name, value, given) {
		if (quantity_from_jv(value, &amount, err) < 0)
			return err_wrap(err, "resource %.80s", name.at);
		json_object_set_new(resources,
		                    str_is(name, "gpu-core")     ? GPU_CORE
		                    : str_is(name, "gpu-memory") ? GPU_MEMORY
		                                                 : name.at,
		                    json_string(quantity_format(amount, text)));
	}
	return 0;
}

static int read_topology(struct jv given, json_t *entry, struct err *err)
{
	struct str node = jv_str(jv_get(given, "nodeID"));
	int64_t node_id = -1;

	if (!jv_present(given))
		return 0;
	if (node.len && read_number(node, "nodeID", -1, &node_id, err) < 0)
		return -err->code;
	json_object_set_new(entry, "topology",
	                    device_topology((int)node_id, jv_cstr(jv_get(given, "pcieID")),
	                                    jv_cstr(jv_get(given, "busID"))));
	return 0;
}

/* Any other reason would get the whole Device refused. */
static bool is_reason(struct str code)
{
	return code.len <= REASON_MAX && isalpha((unsigned char)code.at[0]) &&
	       strspn(code.at, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_,:") ==
	               code.len &&
	       !strchr(",:", code.at[code.len - 1]);
}

static void read_status(struct jv given, json_t *entry)
{
	bool healthy = !jv_present(given) || jv_true(jv_get(given, "healthy"));
	struct str code = jv_str(jv_get(given, "errCode")), said = jv_str(jv_get(given, "errMessage"));
	const char *reason = "DeviceHealthy";
	AUTO_BUF struct buf message = BUF(MESSAGE_MAX);

	json_object_set_new(entry, "health", json_boolean(healthy));
	if (!jv_present(given))
		return;
	if (!healthy) {
		reason = is_reason(code) ? code.at : "Unknown";
		if (code.len && !is_reason(code))
			buf_printf(&message, "%s: ", code.at);
	}
	buf_puts(&message, healthy ? "device is healthy" : said.len ? said.at : "device is unhealthy");
	json_object_set_new(entry, "conditions",
	                    json_pack("[{ssssssss}]", "type", "Healthy", "status", healthy ? "True" : "False",
	                              "reason", reason, "message", buf_cstr(&message)));
}

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* A device and its peers on one link, in order and each once. A new array, or NULL. */
static json_t *read_group(struct str peers, int64_t own, struct err *err)
{
	int64_t minors[DEVICES_MAX] = { own };
	size_t count = 1;

	for (struct str peer; str_next(&peers, ',', &peer); count++) {
		if (count == DEVICES_MAX) {
			err_set(err, E2BIG, "a link joins more than %d devices", DEVICES_MAX);
			return NULL;
		}
		if (read_number(str_trim(peer), "each of peerMinor", 0, &minors[count], err) < 0)
			return NULL;
	}
	sort_array(minors, count, sizeof(*minors), by_value);

	json_t *group = json_array();
	for (size_t i = 0; i < count; i++)
		if (i == 0 || minors[i] != minors[i - 1])
			json_array_append_new(group, json_integer(minors[i]));
	return group;
}

static int read_link(struct jv link, int64_t minor, json_t *partitions, struct err *err)
{
	struct str peers = jv_str(jv_get(link, "peerMinor")), type = jv_str(jv_get(link, "type"));
	json_t *known;
	size_t i;

	if (!peers.len || !type.len)
		return 0;
	json_auto_t *group = read_group(peers, minor, err);
	if (!group)
		return -err->code;
	AUTO_FREE char *size = xasprintf("%zu", json_array_size(group));
	json_t *alike = report_member_array(partitions, size);
	json_array_foreach (alike, i, known)
		if (json_equal(json_object_get(known, "minors"), group))
			return 0;
	if (json_array_size(alike) == PARTITIONS_MAX)
		return err_set(err, E2BIG, "more than %d groups of %s linked devices", PARTITIONS_MAX, size);
	json_array_append_new(
		alike, json_pack("{sOsssi}", "minors", group, "gpuLinkType", type.at, "allocationScore", 1));
	return 0;
}

static json_t *labels_of(struct jv device)
{
	const char *policy = jv_true(jv_path(device, "topology.mustHonorPartition")) ? "Honor" : "Prefer";

	return json_pack("{ssssss*}", LABEL_VENDOR, jv_cstr(jv_get(device, "vendor")), LABEL_MODEL,
	                 jv_cstr(jv_get(device, "model")), LABEL_PARTITION_POLICY,
	                 jv_present(jv_path(device, "topology.p2pLinks")) ? policy : NULL);
}

json_t *described_device_in(const json_t *entries, const json_t *entry)
{
	json_t *each;
	size_t i;

	json_array_foreach (entries, i, each)
		if (strcmp(report_text(each, "id"), report_text(entry, "id")) == 0 &&
		    json_equal(json_object_get(each, "minor"), json_object_get(entry, "minor")))
			return each;
	return NULL;
}

static void insert_by_minor(json_t *entries, json_t *entry, int64_t minor)
{
	size_t at = json_array_size(entries);

	while (at && json_integer_value(json_object_get(json_array_get(entries, at - 1), "minor")) > minor)
		at--;
	json_array_insert_new(entries, at, entry);
}

static int read_device(struct jv device, struct described_devices *devices, struct err *err)
{
	struct str uuid = jv_str(jv_get(device, "uuid"));
	struct jv link;
	int64_t minor;

	if (json_array_size(devices->entries) == DEVICES_MAX)
		return err_set(err, E2BIG, "a node may have %d at most", DEVICES_MAX);
	if (read_number(jv_str(jv_get(device, "minor")), "minor", 0, &minor, err) < 0)
		return -err->code;
	if (!devices->entries)
		*devices = (struct described_devices){ json_array(), labels_of(device), json_object() };

	json_t *entry =
		json_pack("{ssss*si}", "type", "gpu", "id", uuid.len ? uuid.at : NULL, "minor", (int)minor);
	bool repeated = described_device_in(devices->entries, entry);
	insert_by_minor(devices->entries, entry, minor);
	if (repeated)
		return err_set(err, EEXIST, "another has the same uuid and minor");
	read_status(jv_get(device, "status"), entry);
	if (read_resources(jv_get(device, "resources"), entry, err) < 0 ||
	    read_topology(jv_get(device, "topology"), entry, err) < 0)
		return -err->code;
	JV_EACH (link, jv_path(device, "topology.p2pLinks"))
		if (read_link(link, minor, devices->partitions, err) < 0)
			return -err->code;
	return 0;
}

int device_file_parse(struct str text, struct described_devices *devices, struct err *err)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct jv list, device;
	size_t number = 0;

	if (jv_parse(parser, text, &list, err) < 0)
		return -err->code;
	if (jv_present(list) && jv_type(list) != JV_ARRAY)
		return err_set(err, EINVAL, "expected a list of devices");
	JV_EACH (device, list) {
		number++;
		if (read_device(device, devices, err) < 0)
			return err_wrap(err, "device %zu", number);
	}
	return 0;
}

static int read_file(const char *path, struct described_devices *devices, struct err *err)
{
	AUTO_BUF struct buf text = BUF(FILE_BYTES_MAX);
	struct stat info;

	if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
		return 0;
	if (file_read(AT_FDCWD, path, &text, err) < 0)
		return -err->code;
	return device_file_parse(buf_str(&text), devices, err) < 0 ? err_wrap(err, "%s", path) : 0;
}

/* A hidden name is a writer's draft. */
static int is_shown(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

int device_files_read(const char *directory, struct described_devices *out, struct err *err)
{
	AUTO_FREE struct dirent **names = NULL;
	int count = scandir(directory, &names, is_shown, alphasort);
	int r = count < 0 && errno != ENOENT ? err_sys(err, "list %s", directory) : 0;

	*out = (struct described_devices){ 0 };
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", directory, names[i]->d_name);

		if (r == 0)
			r = read_file(path, out, err);
		free(names[i]);
	}
	if (r < 0)
		described_devices_clear(out);
	return r;
}

bool described_devices_equal(const struct described_devices *a, const struct described_devices *b)
{
	return report_same(a->entries, b->entries) && report_same(a->labels, b->labels) &&
	       report_same(a->partitions, b->partitions);
}

void described_devices_clear(struct described_devices *devices)
{
	json_decref(devices->entries);
	json_decref(devices->labels);
	json_decref(devices->partitions);
	*devices = (struct described_devices){ 0 };
}

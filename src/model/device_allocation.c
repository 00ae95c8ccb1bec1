#include "model/device_allocation.h"

#include "model/field.h"
#include "model/resources.h"

static const char *const type_keys[DEVICE_TYPES] = { [DEVICE_GPU] = "gpu", [DEVICE_RDMA] = "rdma" };

/* It becomes part of a path, and is compared as text, so one spelling is all that passes. */
static bool is_pci_address(struct str text)
{
	static const char form[] = "xxxxxxxx:xx:xx.x";
	const size_t longest = sizeof(form) - 1, shortest = longest - 4;

	if (text.len < shortest || text.len > longest)
		return false;
	for (size_t i = 0; i < text.len; i++) {
		char c = text.at[i], wanted = form[longest - text.len + i];

		if (wanted == 'x' ? !c || !strchr("0123456789abcdef", c) : c != wanted)
			return false;
	}
	return true;
}

static int read_address(struct arena *arena, struct jv object, const char *key, const char **out,
                        struct err *err)
{
	struct str text = jv_str(jv_get(object, key));

	if (!is_pci_address(text))
		return err_set(err, EINVAL, "%s: not a PCI address such as 0000:3b:00.0", key);
	*out = arena_strdup(arena, text.at);
	return 0;
}

static int read_addresses(struct arena *arena, struct jv object, struct device_share *share, struct err *err)
{
	struct jv list, function;

	if (field_objects(jv_get(object, "extension"), "vfs", &list, err) < 0)
		return field_within(err, "extension");
	if (jv_len(list) > 1)
		return err_set(err, EINVAL, "extension.vfs: the scheduler gives one of a card, not %zu",
		               jv_len(list));
	JV_EACH (function, list)
		if (read_address(arena, function, "busID", &share->virtual_function, err) < 0)
			return field_within(err, "extension.vfs");
	if (jv_len(list) && !jv_present(jv_get(object, "id")))
		return 0;
	return read_address(arena, object, "id", &share->address, err);
}

static int read_share(struct arena *arena, struct jv object, struct device_share *share, struct err *err)
{
	struct resources amounts;

	share->address = share->virtual_function = "";
	share->id = arena_strdup(arena, jv_cstr(jv_get(object, "id")));
	share->from_template = jv_str(jv_path(object, "extension.gpuSharedResourceTemplate")).len;
	if (field_int(object, "minor", 0, INT32_MAX, &share->minor, err) < 0 ||
	    resources_parse(arena, object, "resources", &amounts, err) < 0)
		return -EINVAL;
	for (enum device_part i = 0; i < DEVICE_PARTS; i++)
		share->amounts[i] = resources_amount(&amounts, device_part_names[i]);
	return 0;
}

static int read_type(struct jv root, enum device_type type, struct device_allocation *out, struct err *err)
{
	struct jv list, object;

	if (field_objects(root, type_keys[type], &list, err) < 0)
		return -EINVAL;
	if (jv_len(list) > DEVICE_SHARES_MAX)
		return err_set(err, EINVAL, "%s: more than %d cards", type_keys[type], DEVICE_SHARES_MAX);
	JV_EACH (object, list) {
		struct device_share *share = ARENA_PUSH(&out->arena, out->shares[type], out->counts[type]);

		if (read_share(&out->arena, object, share, err) < 0 ||
		    (type == DEVICE_RDMA && read_addresses(&out->arena, object, share, err) < 0))
			return field_within(err, "%s[%zu]", type_keys[type], out->counts[type] - 1);
	}
	return 0;
}

int device_allocation_parse(struct str text, struct device_allocation *out, struct err *err)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct jv root;

	*out = (struct device_allocation){ 0 };
	if (jv_parse(parser, text, &root, err) < 0 || jv_type(root) != JV_OBJECT)
		return err_set(err, EINVAL, "not a JSON object of at most 8 KiB");
	for (enum device_type type = 0; type < DEVICE_TYPES; type++) {
		if (read_type(root, type, out, err) < 0) {
			device_allocation_clear(out);
			return -EINVAL;
		}
	}
	return 0;
}

void device_allocation_clear(struct device_allocation *allocation)
{
	arena_free(&allocation->arena);
	*allocation = (struct device_allocation){ 0 };
}

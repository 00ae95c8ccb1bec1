/* Values into settings: types, ranges and spelling. */
#include <inttypes.h>
#include <stdio.h>

#include "base/buf.h"
#include "base/mem.h"
#include "config/relations.h"
#include "model/quantity.h"

#define MAX_KEYS_PER_BLOCK 48
#define OTHER_BLOCKS ", and resourceQOSStrategy, cpuBurstStrategy, systemStrategy and hostApplications"

static int refuse(const struct config_reader *reader, const json_t *value, const char *wanted,
                  struct err *err)
{
	AUTO_FREE char *shown = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));

	return err_set(err, EINVAL, "%s must be %s, not %.60s", reader->path[0] ? reader->path : "the file",
	               wanted, shown ? shown : "that");
}

static struct str text_of(const json_t *value)
{
	return str_trim(str_of(json_string_value(value)));
}

/* Templates quote numbers, and people write 60% and 60.0. None of these is ambiguous. */
static bool to_number(const json_t *value, bool percent, double *out)
{
	struct str text = text_of(value);

	if (json_is_number(value)) {
		*out = json_number_value(value);
		return true;
	}
	if (percent)
		str_chop(&text, "%");
	return str_to_double(str_trim(text), out);
}

static int read_int(const struct config_reader *reader, const struct config_key *key, const json_t *value,
                    int64_t *out, struct err *err)
{
	char wanted[80];
	double number = 0;

	if (to_number(value, key->kind == KEY_PERCENT, &number) && number >= (double)key->min &&
	    number <= (double)key->max && number == (double)(int64_t)number) {
		*out = (int64_t)number;
		return 0;
	}
	snprintf(wanted, sizeof(wanted), "a whole number from %" PRId64 " to %" PRId64, key->min, key->max);
	return refuse(reader, value, wanted, err);
}

static int read_fraction(const struct config_reader *reader, const json_t *value, double *out,
                         struct err *err)
{
	double number = 0;

	if (!to_number(value, false, &number) || number <= 0 || number > 1)
		return refuse(reader, value, "a number above 0 and at most 1", err);
	*out = number;
	return 0;
}

static int read_bool(const struct config_reader *reader, const json_t *value, bool *out, struct err *err)
{
	bool yes = json_is_true(value) || str_is(text_of(value), "true");

	if (!yes && !json_is_false(value) && !str_is(text_of(value), "false"))
		return refuse(reader, value, "true or false", err);
	*out = yes;
	return 0;
}

static int read_choice(const struct config_reader *reader, const struct config_key *key, const json_t *value,
                       void *out, struct err *err)
{
	AUTO_BUF struct buf wanted = BUF(256);

	/* Koordinator's Go types write an unset policy as "". */
	if (json_is_string(value) && text_of(value).len == 0)
		return 0;
	for (unsigned i = 0; key->choices[i]; i++) {
		if (str_is(text_of(value), key->choices[i])) {
			memcpy(out, &i, sizeof(i));
			return 0;
		}
		buf_printf(&wanted, "%s%s",
		           !wanted.len           ? ""
		           : key->choices[i + 1] ? ", "
		                                 : " or ",
		           key->choices[i]);
	}
	return refuse(reader, value, buf_cstr(&wanted), err);
}
_Static_assert(sizeof(enum suppress_policy) == sizeof(unsigned), "read_choice stores enums as unsigned");

static int read_xids(const struct config_reader *reader, const struct config_key *key, const json_t *value,
                     struct xid_list *out, struct err *err)
{
	if (!json_is_array(value) || json_array_size(value) > CONFIG_MAX_XIDS)
		return refuse(reader, value, "a list of at most 64 numbers", err);
	*out = (struct xid_list){ .count = json_array_size(value) };
	for (size_t i = 0; i < out->count; i++) {
		int64_t xid = 0;

		if (read_int(reader, key, json_array_get(value, i), &xid, err) < 0)
			return -err->code;
		out->xids[i] = (uint32_t)xid;
	}
	return 0;
}

static int read_text(const struct config_reader *reader, const struct config_key *key, const json_t *value,
                     char *out, struct err *err)
{
	char wanted[48];

	if (json_is_string(value) && str_copy(out, (size_t)key->max + 1, text_of(value)))
		return 0;
	snprintf(wanted, sizeof(wanted), "text of at most %" PRId64 " bytes", key->max);
	return refuse(reader, value, wanted, err);
}

static int read_quantity(const struct config_reader *reader, const json_t *value, int64_t *out,
                         struct err *err)
{
	AUTO_FREE char *number = json_is_number(value) ? json_dumps(value, JSON_ENCODE_ANY) : NULL;
	struct quantity quantity;

	if (quantity_parse(number ? str_of(number) : text_of(value), &quantity, NULL) < 0 ||
	    quantity.nano < 0)
		return refuse(reader, value, "a quantity such as 0, 500M or 10Mi", err);
	*out = quantity_ceil(quantity);
	return 0;
}

static int read_bandwidth(const struct config_reader *reader, const json_t *value, struct bandwidth *out,
                          struct err *err)
{
	static const struct config_key percentage = { .kind = KEY_PERCENT, .max = 100 };

	out->is_pct = json_is_number(value) || str_ends(text_of(value), "%");
	if (out->is_pct)
		return read_int(reader, &percentage, value, &out->value, err);
	if (read_quantity(reader, value, &out->value, err) < 0)
		return -err->code;
	/* Most likely a percentage that a template has quoted, since no link is that slow. */
	return out->value > 0 && out->value <= 100
	               ? refuse(reader, value, "a percentage such as 50%, or a rate such as 50M", err)
	               : 0;
}

static int refuse_key(const struct config_reader *reader, const struct config_key *keys, const char *name,
                      struct err *err)
{
	const char *names[MAX_KEYS_PER_BLOCK + 2];
	AUTO_BUF struct buf homes = BUF(256);
	size_t count = 0;

	if (config_key_named(config_keys, name))
		return err_set(err, EINVAL, "unknown key %s: it belongs at the top level", reader->path);
	for (const struct config_key *block = config_keys; block->name; block++)
		if (block->kind == KEY_BLOCK && config_key_named(block->keys, name))
			buf_printf(&homes, "%s%s", homes.len ? " or " : "", block->name);
	if (homes.len)
		return err_set(err, EINVAL, "unknown key %s: it belongs under %s", reader->path, homes.at);

	for (; keys[count].name && count < MAX_KEYS_PER_BLOCK; count++)
		names[count] = keys[count].name;
	if (reader->entry_len && !strchr(reader->path + reader->entry_len + 1, '.')) {
		names[count++] = "name";
		names[count++] = "nodeSelector";
	}
	const char *closest = str_closest(str_of(name), names, count);
	if (closest)
		return err_set(err, EINVAL, "unknown key %s: did you mean %s?", reader->path, closest);
	if (keys == config_keys && reader->entry_len)
		return err_set(err, EINVAL,
		               "unknown key %s: a pool has name, nodeSelector, colocation, %s and "
		               "gleaner" OTHER_BLOCKS,
		               reader->path, CONFIG_THRESHOLD_BLOCK);
	if (keys == config_keys)
		return err_set(err, EINVAL,
		               "unknown key %s: the top level has colocation, %s and gleaner" OTHER_BLOCKS,
		               reader->path, CONFIG_THRESHOLD_BLOCK);
	return err_set(err, EINVAL, "unknown key %s", reader->path);
}

static int read_block(struct config_reader *reader, const struct config_key *keys, const json_t *block,
                      char *settings, struct err *err);

// NOLINTBEGIN(misc-no-recursion): no deeper than the key tables
static int read_features(struct config_reader *reader, const struct config_key *key, const json_t *value,
                         char *features, struct err *err)
{
	struct config_key switches[FEATURE_COUNT + 1] = { 0 };

	for (size_t i = 0; i < FEATURE_COUNT; i++)
		switches[i] = (struct config_key){ key->choices[i], KEY_BOOL, i * sizeof(bool) };
	return read_block(reader, switches, value, features, err);
}

static int read_list(struct config_reader *reader, const struct config_key *key, const json_t *value,
                     char *list, struct err *err)
{
	size_t count = json_array_size(value), parent_len = strlen(reader->path);
	char *items = list + sizeof(count);
	char wanted[48];

	snprintf(wanted, sizeof(wanted), "a list of at most %" PRId64 " entries", key->max);
	if (!json_is_array(value) || count > (size_t)key->max)
		return refuse(reader, value, wanted, err);
	memcpy(list, &count, sizeof(count));
	memset(items, 0, (size_t)key->max * key->item_size);
	for (size_t i = 0; i < count; i++) {
		snprintf(reader->path + parent_len, sizeof(reader->path) - parent_len, "[%zu]", i);
		if (read_block(reader, key->keys, json_array_get(value, i), items + i * key->item_size, err) <
		    0)
			return -err->code;
	}
	return 0;
}

/* koord-manager writes every block, and those that are switched off have keys that we have no use for. */
static bool asks_nothing(const json_t *value)
{
	return json_is_false(value) || (json_is_number(value) && json_number_value(value) == 0) ||
	       (json_is_object(value) && !json_object_size(value));
}

static int read_value(struct config_reader *reader, const struct config_key *key, const json_t *value,
                      void *field, struct err *err)
{
	switch (key->kind) {
	case KEY_BLOCK:
		return read_block(reader, key->keys, value, field, err);
	case KEY_LIST:
		return read_list(reader, key, value, field, err);
	case KEY_TEXT:
		return read_text(reader, key, value, field, err);
	case KEY_QUANTITY:
		return read_quantity(reader, value, field, err);
	case KEY_BANDWIDTH:
		return read_bandwidth(reader, value, field, err);
	case KEY_FEATURES:
		return read_features(reader, key, value, field, err);
	case KEY_BOOL:
		return read_bool(reader, value, field, err);
	case KEY_INT:
	case KEY_PERCENT:
		return read_int(reader, key, value, field, err);
	case KEY_FRACTION:
		return read_fraction(reader, value, field, err);
	case KEY_CHOICE:
		return read_choice(reader, key, value, field, err);
	case KEY_XIDS:
		return read_xids(reader, key, value, field, err);
	case KEY_NODE_CONFIGS:
		return reader->entry_len ? err_set(err, EINVAL, "%s: these lists do not nest", reader->path)
		                         : 0;
	case KEY_IGNORED:
		config_ignore(reader->ignored, "%s", reader->path);
	}
	return 0;
}

static int read_block(struct config_reader *reader, const struct config_key *keys, const json_t *block,
                      char *settings, struct err *err)
{
	size_t parent_len = strlen(reader->path);
	bool disabled = json_is_false(json_object_get(block, "enable"));
	const char *name;
	json_t *value;

	if (!json_is_object(block))
		return refuse(reader, block, "a mapping of keys to values", err);
	json_object_foreach ((json_t *)block, name, value) {
		const struct config_key *key = config_key_named(keys, name);

		snprintf(reader->path + parent_len, sizeof(reader->path) - parent_len, "%s%s",
		         parent_len ? "." : "", name);
		if (!key && !reader->lenient)
			return refuse_key(reader, keys, name, err);
		if (!key)
			config_ignore(reader->ignored, "%s", reader->path);
		else if (key->kind == KEY_IGNORED && reader->lenient && (disabled || asks_nothing(value)))
			continue;
		else if (json_is_null(value) ||
		         read_value(reader, key, value, settings + key->offset, err) == 0)
			continue;
		else if (key->forgiving)
			config_ignore(reader->ignored, "%s", err->text);
		else
			return -err->code;
	}
	reader->path[parent_len] = '\0';
	return 0;
}
// NOLINTEND(misc-no-recursion)

int config_read(struct config_reader *reader, const struct config_key *keys, const json_t *block,
                struct err *err)
{
	reader->entry_len = strlen(reader->path);
	if (read_block(reader, keys, block, (char *)&reader->config, err) < 0)
		return -err->code;
	if (config_check_relations(reader, err) < 0)
		return -err->code;
	reader->path[reader->entry_len] = '\0';
	return 0;
}

int config_read_into(void *settings, const struct config_key *keys, const json_t *block, struct err *err)
{
	return read_block(&(struct config_reader){ .lenient = true }, keys, block, settings, err);
}

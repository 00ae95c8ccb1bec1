#include "convert/file.h"

#include "base/unicode.h"
#include "base/yaml.h"
#include "base/yaml_patch.h"
#include "convert/record.h"

struct walk {
	const char *name;
	const struct yaml_doc *doc;
	convert_fn convert;
	const struct convert_options *options;
	struct convert_report *report;
	struct err *err;
};

void convert_report_free(struct convert_report *report)
{
	VEC_EACH (note, &report->notes)
		free(*note);
	free(report->notes.at);
}

/* All the kinds of the two API groups that hold workloads. */
static const struct {
	const char *api_version, *kind;
	bool has_template;
} known_kinds[] = {
	{ "batch/v1", "Job", true },         { "batch/v1", "CronJob", true },
	{ "apps/v1", "Deployment", true },   { "apps/v1", "StatefulSet", true },
	{ "apps/v1", "ReplicaSet", true },   { "apps/v1", "DaemonSet", true },
	{ "apps/v1", "ControllerRevision" },
};

/* 1 if it should have a pod template. A misspelt Job must not pass as a custom resource, with no policy. */
static int check_kind(const json_t *object, struct err *err)
{
	const char *api_version = json_cstr(json_object_get(object, "apiVersion"));
	const char *kind = json_cstr(json_object_get(object, "kind"));
	bool known_group = false;

	for (size_t i = 0; i < ARRAY_LEN(known_kinds); i++) {
		if (strcmp(api_version, known_kinds[i].api_version) != 0)
			continue;
		if (strcmp(kind, known_kinds[i].kind) == 0)
			return known_kinds[i].has_template;
		known_group = true;
	}
	return known_group ? err_set(err, EINVAL, "%s has no kind \"%.63s\"", api_version, kind) : 0;
}

static char *describe(const struct walk *walk, const json_t *object, const char *path)
{
	const char *name = json_cstr(json_at(object, "metadata", "name"));

	return xasprintf("%s:%d: %.63s %.100s", walk->name,
	                 *path ? yaml_line(walk->doc, "%s", path) : walk->doc->line,
	                 json_cstr(json_object_get(object, "kind")),
	                 *name ? name : json_cstr(json_at(object, "metadata", "generateName")));
}

/* Replaces the contents of `object`. */
static int convert_one(const struct walk *walk, json_t *object, const char *path)
{
	AUTO_CONVERT_RESULT struct convert_result result = { 0 };
	AUTO_FREE char *subject = describe(walk, object, path);
	struct convert_report *report = walk->report;
	int has_template = check_kind(object, walk->err);

	report->objects++;
	if (has_template < 0 || walk->convert(object, walk->options, &result, walk->err) < 0)
		return err_wrap(walk->err, "%s", subject);
	VEC_EACH (warning, &result.warnings)
		*VEC_PUSH(&report->notes) = xasprintf("%s: warning: %s", subject, *warning);
	if (result.object) {
		report->changed++;
		json_object_clear(object);
		json_object_update(object, result.object);
	} else if (!result.skip) {
		report->unchanged++;
	} else if (result.skip != CONVERT_SKIP_NO_POD || has_template) {
		report->skipped++;
		*VEC_PUSH(&report->notes) =
			xasprintf("%s: left alone: %s", subject, convert_skip_reason(result.skip));
	}
	return 0;
}

/* `item_kind` is for an item of a typed list, such as a JobList: the API server leaves its kind off. */
static int convert_value(const struct walk *walk, json_t *value, const char *path, struct str item_kind)
{
	struct str kind = str_of(json_cstr(json_object_get(value, "kind")));
	bool bare = json_is_array(value); /* as `jq .items` leaves it */
	json_t *items = bare ? value : json_object_get(value, "items"), *item;
	size_t i;

	if (bare || (json_is_array(items) && str_chop(&kind, "List"))) {
		json_array_foreach (items, i, item) {
			AUTO_FREE char *inner = xasprintf("%s%s[%zu]", path, bare ? "" : ".items", i);

			if (convert_value(walk, item, inner, kind) < 0)
				return -walk->err->code;
		}
		return 0;
	}
	if (kind.len > 0)
		return convert_one(walk, value, path);
	if (item_kind.len == 0 || !json_is_object(value) || json_object_get(value, "kind")) {
		if (json_object_get(value, "apiVersion") || json_object_get(value, "spec"))
			*VEC_PUSH(&walk->report->notes) =
				xasprintf("%s:%d: left alone: it has no kind", walk->name,
			                  yaml_line(walk->doc, "%s", path));
		return 0;
	}
	json_object_set_new(value, "kind", json_stringn(item_kind.at, item_kind.len));
	int rc = convert_one(walk, value, path);
	json_object_del(value, "kind");
	return rc;
}

int convert_file(struct str text, const char *name, convert_fn convert, const struct convert_options *options,
                 struct buf *out, struct convert_report *report, struct err *err)
{
	struct walk walk = { name, NULL, convert, options, report, err };
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
	AUTO_BUF struct buf lines = BUF(text.len + 2);
	json_auto_t *values = json_array();
	size_t changed_before = report->changed;
	struct str body = text;

	/* kubectl reads the last line as if it had its line break, and so does this. */
	bool has_mark = str_skip(&body, BYTE_ORDER_MARK),
	     open_ended = !str_ends(body, "\n") && !str_ends(body, "\r");
	const char *newline = yaml_newline(body);
	buf_add(&lines, body.at, body.len);
	buf_puts(&lines, open_ended ? newline : "");
	if (yaml_parse(lines.at, lines.len, name, &docs, err) < 0)
		return -err->code;
	for (size_t i = 0; i < docs.count; i++) {
		walk.doc = &docs.docs[i];
		if (convert_value(&walk, walk.doc->value, "", STR("")) < 0)
			return -err->code;
		json_array_append(values, walk.doc->value);
	}
	if (report->changed == changed_before)
		return buf_add(out, text.at, text.len) ? 0 : err_set(err, EFBIG, "%s is too large", name);

	buf_puts(out, has_mark ? BYTE_ORDER_MARK : "");
	if (yaml_patch(buf_str(&lines), name, values, out, err) < 0)
		return -err->code;
	if (open_ended && str_ends(buf_str(out), newline)) {
		out->len -= strlen(newline);
		out->at[out->len] = '\0';
	}
	return 0;
}

#include "cluster/models_file.h"

#include "base/yaml.h"

/* A value and its path in a document, which is "" or ends in a dot. */
struct spot {
	const char *file;
	const struct yaml_doc *doc;
	const char *path;
	const json_t *value;
};

static bool is_kind(const json_t *object, const char *kind)
{
	return str_is(str_of(json_string_value(json_object_get(object, "kind"))), kind);
}

static int line_of(const struct spot *spot)
{
	return *spot->path ? yaml_line(spot->doc, "%skind", spot->path) : spot->doc->line;
}

/* People also keep just the part of a Cluster that matters, such as the body of a patch. */
static const json_t *find_list(const json_t *value, const char **key)
{
	const json_t *spec = json_object_get(value, "spec");

	*key = json_is_array(value) ? "" : spec ? "spec.resourceModels" : "resourceModels";
	return json_is_array(value) ? value : json_object_get(spec ?: value, "resourceModels");
}

static int add_model(struct models *models, const struct spot *spot, struct err *err)
{
	const char *name =
		json_string_value(json_object_get(json_object_get(spot->value, "metadata"), "name"));
	struct grades grades;
	const char *key;
	const json_t *list = find_list(spot->value, &key);

	if (!list && !is_kind(spot->value, "Cluster"))
		return err_set(err, EINVAL, "%s:%d: neither a list of grades nor a Cluster", spot->file,
		               line_of(spot));
	VEC_EACH (other, &models->all)
		if (!name || !other->cluster || strcmp(name, other->cluster) == 0)
			return err_set(err, EINVAL,
			               "%s:%d: several models must be Clusters with different names",
			               spot->file, line_of(spot));
	if (grades_from_json(list, &grades, err) < 0) {
		int field_len = err->text[0] == '[' ? (int)strcspn(err->text, ":") : 0;

		return err_wrap(err, "%s:%d", spot->file,
		                yaml_line(spot->doc, "%s%s%.*s", spot->path, key, field_len, err->text));
	}
	*VEC_PUSH(&models->all) = (struct named_grades){ name ? xstrdup(name) : NULL, grades };
	return 0;
}

static int add_document(struct models *models, const char *file, const struct yaml_doc *doc, struct err *err)
{
	const json_t *item;
	size_t i;

	if (!is_kind(doc->value, "List") && !is_kind(doc->value, "ClusterList"))
		return add_model(models, &(struct spot){ file, doc, "", doc->value }, err);
	json_array_foreach (json_object_get(doc->value, "items"), i, item) {
		AUTO_FREE char *path = xasprintf("items[%zu].", i);

		if (add_model(models, &(struct spot){ file, doc, path, item }, err) < 0)
			return -err->code;
	}
	return 0;
}

int models_read(const char *path, struct models *models, struct err *err)
{
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };

	if (!path) {
		grades_default(&VEC_PUSH(&models->all)->grades);
		return 0;
	}

	bool piped = strcmp(path, "-") == 0;
	const char *file = piped ? "stdin" : path;
	int r = piped ? yaml_read(stdin, file, &docs, err) : yaml_load(path, &docs, err);
	for (size_t i = 0; i < docs.count && r == 0; i++)
		r = add_document(models, file, &docs.docs[i], err);
	if (r == 0 && models->all.len == 0)
		return err_set(err, EINVAL, "no grades in %s", file);
	return r;
}

const struct grades *models_for(const struct models *models, const char *cluster)
{
	VEC_EACH (model, &models->all)
		if (models->all.len == 1 || strcmp(model->cluster, cluster) == 0)
			return &model->grades;
	return NULL;
}

void models_free(struct models *models)
{
	VEC_EACH (model, &models->all) {
		free(model->cluster);
		grades_free(&model->grades);
	}
	free(models->all.at);
}

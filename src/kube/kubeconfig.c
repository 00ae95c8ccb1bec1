/* Finding, reading and merging kubeconfig files. What their entries mean is in endpoint.c. */
#include <libgen.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mem.h"
#include "base/yaml.h"
#include "kube/kubeconfig_entry.h"

#define ACCOUNT_DIR "/var/run/secrets/kubernetes.io/serviceaccount"
#define IN_CLUSTER "in-cluster"
#define MAX_FIELDS 16

struct kubeconfig_file {
	char *path;
	struct yaml_docs yaml;
};

struct kubeconfig {
	VEC(struct kubeconfig_file *) files;
	VEC(struct kubeconfig_entry) entries[KUBECONFIG_SECTIONS];
	json_t *positions[KUBECONFIG_SECTIONS]; /* name -> index in entries */
	VEC(const char *) context_names;
	struct kubeconfig_entry chooser; /* the top of the first file that sets current-context */
};

static const struct {
	const char *list, *body;
} sections[KUBECONFIG_SECTIONS] = {
	[KUBECONFIG_CLUSTER] = { "clusters", "cluster" },
	[KUBECONFIG_USER] = { "users", "user" },
	[KUBECONFIG_CONTEXT] = { "contexts", "context" },
};

int kubeconfig_fail(const struct kubeconfig_entry *entry, const char *key, struct err *err,
                    const char *format, ...)
{
	char cause[sizeof(err->text)];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	return err_set(err, EINVAL, "%s:%d: %s", entry->file->path,
	               yaml_line(&entry->file->yaml.docs[0], "%s.%s", entry->path, key), cause);
}

static int check_type(const struct kubeconfig_entry *entry, const struct kubeconfig_field *field,
                      struct err *err)
{
	static const char *const wanted[] = { [JSON_OBJECT] = "a mapping",
		                              [JSON_ARRAY] = "a list",
		                              [JSON_STRING] = "a string (quote it)",
		                              [JSON_TRUE] = "true or false" };
	const json_t *value = json_object_get(entry->fields, field->key);

	if (!value || json_is_null(value) || field->type == JSON_NULL ||
	    field->type == (json_is_false(value) ? JSON_TRUE : json_typeof(value)))
		return 0;
	return kubeconfig_fail(entry, field->key, err, "%s must be %s", field->key, wanted[field->type]);
}

int kubeconfig_check(const struct kubeconfig_entry *entry, const struct kubeconfig_field *fields,
                     size_t count, struct err *err)
{
	const char *known[MAX_FIELDS];
	const char *key;
	json_t *value;

	if (entry->fields && !json_is_object(entry->fields) && !json_is_null(entry->fields))
		return kubeconfig_fail(entry, "", err, "expected a mapping, with keys such as %s",
		                       fields[0].key);
	count = MIN(count, MAX_FIELDS);
	for (size_t i = 0; i < count; i++) {
		known[i] = fields[i].key;
		if (check_type(entry, &fields[i], err) < 0)
			return -EINVAL;
	}
	json_object_foreach (entry->fields, key, value) {
		bool is_known = false;
		for (size_t i = 0; i < count; i++)
			is_known |= strcmp(key, known[i]) == 0;
		const char *meant = is_known ? NULL : str_closest(str_of(key), known, count);
		if (meant && !json_object_get(entry->fields, meant))
			return kubeconfig_fail(entry, key, err, "unknown key \"%s\"; did you mean \"%s\"?",
			                       key, meant);
	}
	return 0;
}

const char *kubeconfig_text(const struct kubeconfig_entry *entry, const char *key)
{
	const char *text = json_string_value(json_object_get(entry->fields, key));

	return text && *text ? text : NULL;
}

char *kubeconfig_path(const struct kubeconfig_entry *entry, const char *key)
{
	const char *path = kubeconfig_text(entry, key);

	if (!path || *path == '/')
		return path ? xstrdup(path) : NULL;
	AUTO_FREE char *file = xstrdup(entry->file->path);
	return xasprintf("%s/%s", dirname(file), path);
}

struct kubeconfig_entry kubeconfig_child(const struct kubeconfig_entry *entry, const char *key)
{
	struct kubeconfig_entry child = { entry->name, json_object_get(entry->fields, key), entry->file };

	snprintf(child.path, sizeof(child.path), "%s.%s", entry->path, key);
	return child;
}

const struct kubeconfig_entry *kubeconfig_find(const struct kubeconfig *config,
                                               enum kubeconfig_section section, const char *name)
{
	const json_t *position = json_object_get(config->positions[section], name);

	return position ? &config->entries[section].at[json_integer_value(position)] : NULL;
}

static int add_entry(struct kubeconfig *config, enum kubeconfig_section section,
                     struct kubeconfig_entry *item, struct err *err)
{
	const struct kubeconfig_field fields[] = { { "name", JSON_STRING },
		                                   { sections[section].body, JSON_OBJECT } };

	if (kubeconfig_check(item, fields, ARRAY_LEN(fields), err) < 0)
		return -EINVAL;
	item->name = kubeconfig_text(item, "name") ?: "";
	const struct kubeconfig_entry *earlier = kubeconfig_find(config, section, item->name);
	if (earlier && earlier->file == item->file)
		return kubeconfig_fail(item, "name", err, "a second %s is named \"%s\"",
		                       sections[section].body, item->name);
	if (earlier)
		return 0;
	json_object_set_new(config->positions[section], item->name,
	                    json_integer((json_int_t)config->entries[section].len));
	*VEC_PUSH(&config->entries[section]) = kubeconfig_child(item, sections[section].body);
	if (section == KUBECONFIG_CONTEXT)
		*VEC_PUSH(&config->context_names) = item->name;
	return 0;
}

static int merge_file(struct kubeconfig *config, const struct kubeconfig_file *file, struct err *err)
{
	static const struct kubeconfig_field fields[] = {
		{ "clusters", JSON_ARRAY },   { "users", JSON_ARRAY },
		{ "contexts", JSON_ARRAY },   { "current-context", JSON_STRING },
		{ "kind", JSON_STRING },      { "apiVersion", JSON_STRING },
		{ "preferences", JSON_NULL }, { "extensions", JSON_NULL },
	};
	const struct kubeconfig_entry top = { .fields = file->yaml.docs[0].value, .file = file };
	const char *kind = kubeconfig_text(&top, "kind");

	if (kind && strcmp(kind, "Config") != 0)
		return kubeconfig_fail(&top, "kind", err, "this is a %s, not a kubeconfig", kind);
	if (kubeconfig_check(&top, fields, ARRAY_LEN(fields), err) < 0)
		return -EINVAL;
	if (!config->chooser.file && kubeconfig_text(&top, "current-context"))
		config->chooser = top;
	for (enum kubeconfig_section section = 0; section < KUBECONFIG_SECTIONS; section++) {
		const json_t *list = json_object_get(top.fields, sections[section].list);
		for (size_t i = 0; i < json_array_size(list); i++) {
			struct kubeconfig_entry item = { .fields = json_array_get(list, i), .file = file };
			snprintf(item.path, sizeof(item.path), "%s[%zu]", sections[section].list, i);
			if (add_entry(config, section, &item, err) < 0)
				return -EINVAL;
		}
	}
	return 0;
}

/* Takes over `yaml`. */
static int add_documents(struct kubeconfig *config, const char *path, struct yaml_docs yaml, struct err *err)
{
	struct kubeconfig_file *file = xcalloc(1, sizeof(*file));

	*file = (struct kubeconfig_file){ xstrdup(path), yaml };
	*VEC_PUSH(&config->files) = file;
	if (yaml.count > 1)
		return err_set(err, EINVAL,
		               "%s:%d: a kubeconfig is one document; to merge several files, list them in "
		               "KUBECONFIG",
		               path, yaml.docs[1].line);
	return yaml.count ? merge_file(config, file, err) : 0;
}

static int add_file(struct kubeconfig *config, const char *path, struct err *err)
{
	struct yaml_docs yaml;
	int rc = yaml_load(path, &yaml, err);

	return rc < 0 ? rc : add_documents(config, path, yaml, err);
}

/* A pod's service account, spelt as a kubeconfig so that there is one way to read both. */
static int add_service_account(struct kubeconfig *config, const char *host, const char *port, struct err *err)
{
	AUTO_FREE char *server =
		xasprintf(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
	char space[256];
	struct str namespace = STR("default");
	struct err ignored;
	struct yaml_docs yaml;

	if (access(ACCOUNT_DIR "/token", R_OK) < 0)
		return err_sys(err,
		               "no kubeconfig, and this pod has no service account: " ACCOUNT_DIR "/token");
	file_peek(AT_FDCWD, ACCOUNT_DIR "/namespace", space, sizeof(space), &namespace, &ignored);
	json_t *value = json_pack("{ss s[{ss s{ss ss}}] s[{ss s{ss}}] s[{ss s{ss ss ss%}}]}",
	                          "current-context", IN_CLUSTER, "clusters", "name", IN_CLUSTER, "cluster",
	                          "server", server, "certificate-authority", ACCOUNT_DIR "/ca.crt", "users",
	                          "name", IN_CLUSTER, "user", "tokenFile", ACCOUNT_DIR "/token", "contexts",
	                          "name", IN_CLUSTER, "context", "cluster", IN_CLUSTER, "user", IN_CLUSTER,
	                          "namespace", namespace.at, namespace.len);
	AUTO_FREE char *text = json_dumps(value, 0);
	json_decref(value);
	if (!text)
		return err_set(err, EINVAL, "KUBERNETES_SERVICE_HOST or the pod's namespace is not text");
	int rc = yaml_parse(text, strlen(text), IN_CLUSTER, &yaml, err);
	return rc < 0 ? rc : add_documents(config, IN_CLUSTER, yaml, err);
}

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

static int add_defaults(struct kubeconfig *config, struct err *err)
{
	const char *listed = variable("KUBECONFIG"), *home = variable("HOME");
	AUTO_FREE char *usual = home ? xasprintf("%s/.kube/config", home) : NULL;
	struct str rest = str_of(listed ?: usual), field;

	while (str_next(&rest, listed ? ':' : '\0', &field)) {
		AUTO_FREE char *path = str_dup(field);
		int rc = add_file(config, path, err);
		if (rc < 0 && rc != -ENOENT && rc != -ENOTDIR)
			return rc;
	}
	const char *host = variable("KUBERNETES_SERVICE_HOST"), *port = variable("KUBERNETES_SERVICE_PORT");
	if (config->context_names.len == 0 && !config->chooser.file && host && port)
		return add_service_account(config, host, port, err);
	if (config->files.len > 0)
		return 0;
	if (listed)
		return err_set(err, ENOENT, "no kubeconfig: no file of KUBECONFIG=%s exists", listed);
	return err_set(err, ENOENT,
	               "no kubeconfig: pass --kubeconfig, set KUBECONFIG or create ~/.kube/config");
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int kubeconfig_load(const char *path, struct kubeconfig **out, struct err *err)
{
	struct kubeconfig *config = xcalloc(1, sizeof(*config));

	for (int section = 0; section < KUBECONFIG_SECTIONS; section++)
		config->positions[section] = json_object();
	int rc = path && *path ? add_file(config, path, err) : add_defaults(config, err);
	if (rc < 0) {
		kubeconfig_free(config);
		return rc;
	}
	sort_array(config->context_names.at, config->context_names.len, sizeof(char *), compare_names);
	*out = config;
	return 0;
}

void kubeconfig_free(struct kubeconfig *config)
{
	if (!config)
		return;
	VEC_EACH (file, &config->files) {
		yaml_docs_free(&(*file)->yaml);
		free((*file)->path);
		free(*file);
	}
	for (int section = 0; section < KUBECONFIG_SECTIONS; section++) {
		free(config->entries[section].at);
		json_decref(config->positions[section]);
	}
	free(config->files.at);
	free(config->context_names.at);
	free(config);
}

size_t kubeconfig_context_count(const struct kubeconfig *config)
{
	return config->context_names.len;
}

const char *kubeconfig_context_name(const struct kubeconfig *config, size_t index)
{
	return config->context_names.at[index];
}

const char *kubeconfig_current_context(const struct kubeconfig *config)
{
	return kubeconfig_text(&config->chooser, "current-context");
}

int kubeconfig_context(const struct kubeconfig *config, const char *name, const struct kubeconfig_entry **out,
                       struct err *err)
{
	const char *wanted = name ?: kubeconfig_current_context(config);
	const char *file = config->files.at[0]->path;

	if (!wanted)
		return err_set(
			err, EINVAL, "%s: %s", file,
			config->context_names.len
				? "no current-context is set; choose one with kubectl config use-context"
				: "there are no contexts");
	*out = kubeconfig_find(config, KUBECONFIG_CONTEXT, wanted);
	if (*out)
		return 0;
	const char *meant = str_closest(str_of(wanted), config->context_names.at, config->context_names.len);
	AUTO_FREE char *hint = meant ? xasprintf("; did you mean \"%s\"?", meant) : xstrdup("");
	if (name)
		return err_set(err, ENOENT, "no context \"%s\" in %s%s", name,
		               config->files.len > 1 ? "the files of KUBECONFIG" : file, hint);
	return kubeconfig_fail(&config->chooser, "current-context", err, "no context is named \"%s\"%s",
	                       wanted, hint);
}

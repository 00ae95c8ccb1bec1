/* A kubeconfig's user: certificates, tokens, impersonation and the settings of an exec plugin. */
#include <openssl/evp.h>

#include "base/file.h"
#include "kube/client.h"
#include "kube/endpoint.h"
#include "kube/kubeconfig_entry.h"
#include "kube/pem.h"

#define MAX_TOKEN_BYTES ((size_t)256 << 10)
#define EXEC_GROUP "client.authentication.k8s.io"

bool kube_header_safe(struct str text)
{
	for (size_t i = 0; i < text.len; i++)
		if ((unsigned char)text.at[i] < ' ' || text.at[i] == 0x7f)
			return false;
	return true;
}

int kube_token_read(const char *path, char **token, struct err *err)
{
	AUTO_BUF struct buf contents = BUF(MAX_TOKEN_BYTES);
	int rc = file_read(AT_FDCWD, path, &contents, err);

	if (rc < 0)
		return rc;
	struct str text = str_trim(buf_str(&contents));
	if (text.len == 0 || !kube_header_safe(text))
		return err_set(err, EINVAL, "%s must hold a token on one line", path);
	free(*token);
	*token = str_dup(text);
	return 0;
}

static int set_certificate(struct kube_endpoint *endpoint, const struct kubeconfig_entry *user,
                           struct err *err)
{
	AUTO_BUF struct buf certificate = BUF(PEM_MAX_BYTES);
	AUTO_BUF struct buf key = BUF(PEM_MAX_BYTES);

	if (kube_pem_resolve(user, "client-certificate", &endpoint->certificate, &certificate, err) < 0)
		return -EINVAL;
	if (!endpoint->certificate.file && !endpoint->certificate.text)
		return 0;
	if (pem_check_certificate(buf_str(&certificate), err) < 0)
		return kube_pem_fail(user, "client-certificate", err->text, err);
	if (kube_pem_resolve(user, "client-key", &endpoint->key, &key, err) < 0)
		return -EINVAL;
	if (!endpoint->key.file && !endpoint->key.text)
		return kube_pem_fail(user, "client-certificate", "needs client-key or client-key-data", err);
	if (pem_check_key(buf_str(&certificate), buf_str(&key), err) < 0)
		return kube_pem_fail(user, "client-key", err->text, err);
	return 0;
}

/* A copy of a field that goes into a header. */
static int header_field(const struct kubeconfig_entry *entry, const char *key, char **out, struct err *err)
{
	struct str text = str_trim(str_of(kubeconfig_text(entry, key)));

	if (!kube_header_safe(text))
		return kubeconfig_fail(entry, key, err, "%s must be one line", key);
	if (text.len > 0)
		*out = str_dup(text);
	return 0;
}

static int set_provider(struct kube_endpoint *endpoint, const struct kubeconfig_entry *user, struct err *err)
{
	struct kubeconfig_entry provider = kubeconfig_child(user, "auth-provider");
	struct kubeconfig_entry settings = kubeconfig_child(&provider, "config");
	const char *name = kubeconfig_text(&provider, "name");

	if (!name || endpoint->token)
		return 0;
	if (strcmp(name, "oidc") != 0 || !kubeconfig_text(&settings, "id-token"))
		return kubeconfig_fail(user, "auth-provider", err,
		                       "auth-provider \"%s\" is not supported; use an exec plugin", name);
	return header_field(&settings, "id-token", &endpoint->token, err);
}

static int set_secrets(struct kube_endpoint *endpoint, const struct kubeconfig_entry *user, struct err *err)
{
	if (header_field(user, "token", &endpoint->token, err) < 0 || set_provider(endpoint, user, err) < 0)
		return -EINVAL;
	endpoint->token_file = kubeconfig_path(user, "tokenFile");
	if (endpoint->token_file && !endpoint->token &&
	    kube_token_read(endpoint->token_file, &endpoint->token, err) < 0)
		return kubeconfig_fail(user, "tokenFile", err, "tokenFile: %s", err->text);
	if (!kubeconfig_text(user, "username"))
		return 0;
	if (endpoint->token)
		return kubeconfig_fail(user, "username", err, "set a token or a username, not both");
	endpoint->username = xstrdup(kubeconfig_text(user, "username"));
	endpoint->password = xstrdup(kubeconfig_text(user, "password") ?: "");
	return 0;
}

/* One header for a string, or one for each string of a list. */
static bool impersonate(struct kube_endpoint *endpoint, const char *header, const json_t *value)
{
	bool ok = true;

	if (!value || json_is_null(value))
		return true;
	if (json_is_array(value)) {
		for (size_t i = 0; ok && i < json_array_size(value); i++)
			ok = impersonate(endpoint, header, json_array_get(value, i));
		return ok;
	}
	const char *text = json_string_value(value);
	if (!text || !kube_header_safe(str_of(text)))
		return false;
	if (*text)
		*VEC_PUSH(&endpoint->impersonation) = xasprintf("Impersonate-%s: %s", header, text);
	return true;
}

static int set_impersonation(struct kube_endpoint *endpoint, const struct kubeconfig_entry *user,
                             struct err *err)
{
	static const char *const headers[][2] = { { "as", "User" },
		                                  { "as-uid", "Uid" },
		                                  { "as-groups", "Group" } };
	const char *key;
	json_t *values;

	for (size_t i = 0; i < ARRAY_LEN(headers); i++)
		if (!impersonate(endpoint, headers[i][1], json_object_get(user->fields, headers[i][0])))
			return kubeconfig_fail(user, headers[i][0], err, "%s takes only text on one line",
			                       headers[i][0]);
	json_object_foreach (json_object_get(user->fields, "as-user-extra"), key, values) {
		AUTO_BUF struct buf header = BUF(4096);
		buf_puts(&header, "Extra-");
		kube_escape(&header, key);
		if (header.overflowed || !impersonate(endpoint, buf_cstr(&header), values))
			return kubeconfig_fail(user, "as-user-extra", err,
			                       "as-user-extra takes only text on one line");
	}
	if (endpoint->impersonation.len > 0 && !kubeconfig_text(user, "as"))
		return kubeconfig_fail(user, "as", err, "as-uid, as-groups and as-user-extra need as");
	return 0;
}

/* The cluster as the ExecCredential API describes it. */
static json_t *describe_cluster(const struct kube_endpoint *endpoint, const struct kubeconfig_entry *cluster)
{
	static const char *const copied[] = {
		"server",    "tls-server-name",     "insecure-skip-tls-verify",
		"proxy-url", "disable-compression", "certificate-authority-data"
	};
	AUTO_BUF struct buf pem = BUF(PEM_MAX_BYTES);
	json_t *described = json_object(), *extension;
	struct err ignored;
	size_t i;

	for (i = 0; i < ARRAY_LEN(copied); i++)
		if (json_object_get(cluster->fields, copied[i]))
			json_object_set(described, copied[i], json_object_get(cluster->fields, copied[i]));
	if (endpoint->ca.file && file_read(AT_FDCWD, endpoint->ca.file, &pem, &ignored) >= 0) {
		AUTO_FREE unsigned char *encoded = xcalloc(pem.len / 3 + 2, 4);
		EVP_EncodeBlock(encoded, (const unsigned char *)buf_cstr(&pem), (int)pem.len);
		json_object_set_new(described, "certificate-authority-data",
		                    json_string((const char *)encoded));
	}
	json_array_foreach (json_object_get(cluster->fields, "extensions"), i, extension)
		if (str_is(str_of(json_string_value(json_object_get(extension, "name"))), EXEC_GROUP "/exec"))
			json_object_set(described, "config", json_object_get(extension, "extension"));
	return described;
}

static int set_command(struct kube_exec *exec, const struct kubeconfig_entry *entry, struct err *err)
{
	const char *command = kubeconfig_text(entry, "command");
	json_t *item;
	size_t i;

	if (!command)
		return kubeconfig_fail(entry, "command", err, "exec needs a command");
	*VEC_PUSH(&exec->argv) = strchr(command, '/') ? kubeconfig_path(entry, "command") : xstrdup(command);
	json_array_foreach (json_object_get(entry->fields, "args"), i, item) {
		if (!json_is_string(item))
			return kubeconfig_fail(entry, "args", err, "args[%zu] must be a string (quote it)",
			                       i);
		*VEC_PUSH(&exec->argv) = xstrdup(json_string_value(item));
	}
	*VEC_PUSH(&exec->argv) = NULL;
	json_array_foreach (json_object_get(entry->fields, "env"), i, item) {
		const char *name = json_string_value(json_object_get(item, "name"));
		const json_t *value = json_object_get(item, "value");
		if (!name || !*name || strchr(name, '=') ||
		    (value && !json_is_null(value) && !json_is_string(value)))
			return kubeconfig_fail(entry, "env", err,
			                       "env[%zu] needs a name and a value, both strings", i);
		*VEC_PUSH(&exec->env) = xasprintf("%s=%s", name, json_string_value(value) ?: "");
	}
	return 0;
}

static int set_exec(struct kube_endpoint *endpoint, const struct kubeconfig_entry *entry,
                    const struct kubeconfig_entry *cluster, struct err *err)
{
	static const struct kubeconfig_field fields[] = {
		{ "command", JSON_STRING },
		{ "args", JSON_ARRAY },
		{ "env", JSON_ARRAY },
		{ "apiVersion", JSON_STRING },
		{ "installHint", JSON_STRING },
		{ "provideClusterInfo", JSON_TRUE },
		{ "interactiveMode", JSON_STRING },
	};
	struct kube_exec *exec = &endpoint->exec;

	if (kubeconfig_check(entry, fields, ARRAY_LEN(fields), err) < 0 || set_command(exec, entry, err) < 0)
		return -EINVAL;
	struct str version = str_of(kubeconfig_text(entry, "apiVersion"));
	if (!str_is(version, EXEC_GROUP "/v1") && !str_is(version, EXEC_GROUP "/v1beta1"))
		return kubeconfig_fail(entry, "apiVersion", err,
		                       "exec needs apiVersion " EXEC_GROUP "/v1 or v1beta1");
	struct str mode = str_of(kubeconfig_text(entry, "interactiveMode") ?: "IfAvailable");
	exec->must_prompt = str_is(mode, "Always");
	exec->may_prompt = exec->must_prompt || str_is(mode, "IfAvailable");
	if (!exec->may_prompt && !str_is(mode, "Never"))
		return kubeconfig_fail(entry, "interactiveMode", err,
		                       "interactiveMode must be Never, IfAvailable or Always");
	exec->api_version = str_dup(version);
	exec->install_hint = xstrdup(kubeconfig_text(entry, "installHint") ?: "");
	if (json_is_true(json_object_get(entry->fields, "provideClusterInfo")))
		exec->cluster = describe_cluster(endpoint, cluster);
	return 0;
}

int kube_endpoint_set_user(struct kube_endpoint *endpoint, const struct kubeconfig_entry *user,
                           const struct kubeconfig_entry *cluster, struct err *err)
{
	static const struct kubeconfig_field fields[] = {
		{ "token", JSON_STRING },
		{ "tokenFile", JSON_STRING },
		{ "client-certificate", JSON_STRING },
		{ "client-certificate-data", JSON_STRING },
		{ "client-key", JSON_STRING },
		{ "client-key-data", JSON_STRING },
		{ "username", JSON_STRING },
		{ "password", JSON_STRING },
		{ "exec", JSON_OBJECT },
		{ "auth-provider", JSON_OBJECT },
		{ "as", JSON_STRING },
		{ "as-uid", JSON_STRING },
		{ "as-groups", JSON_ARRAY },
		{ "as-user-extra", JSON_OBJECT },
		{ "extensions", JSON_ARRAY },
	};
	struct kubeconfig_entry exec = kubeconfig_child(user, "exec");

	if (kubeconfig_check(user, fields, ARRAY_LEN(fields), err) < 0 ||
	    set_impersonation(endpoint, user, err) < 0)
		return -EINVAL;
	/* As in kubectl, secrets never travel in the clear, and a plugin is for those who have no other. */
	if (!endpoint->tls)
		return 0;
	if (set_certificate(endpoint, user, err) < 0 || set_secrets(endpoint, user, err) < 0)
		return -EINVAL;
	if (!json_is_object(exec.fields) || endpoint->token || endpoint->username ||
	    endpoint->certificate.file || endpoint->certificate.text)
		return 0;
	return set_exec(endpoint, &exec, cluster, err);
}

/* A context and its cluster. The user is in endpoint_user.c. */
#include "kube/endpoint.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include "base/file.h"
#include "kube/kubeconfig_entry.h"
#include "kube/pem.h"

static void url_drop(CURLU **url)
{
	curl_url_cleanup(*url);
}
#define AUTO_URL __attribute__((cleanup(url_drop)))

/* "" if the URL has no such part. */
static char *url_part(CURLU *url, CURLUPart part)
{
	char *text = NULL;

	curl_url_get(url, part, &text, part == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
	char *copy = xstrdup(text ?: "");
	curl_free(text);
	return copy;
}

static char *url_text(CURLU *url)
{
	char *text = url_part(url, CURLUPART_URL);

	for (size_t len = strlen(text); len > 0 && text[len - 1] == '/'; len--)
		text[len - 1] = '\0';
	return text;
}

int kube_pem_fail(const struct kubeconfig_entry *entry, const char *key, const char *cause, struct err *err)
{
	AUTO_FREE char *field = xasprintf("%s%s", key, kubeconfig_text(entry, key) ? "" : "-data");

	return kubeconfig_fail(entry, field, err, "%s: %s", field, cause);
}

int kube_pem_resolve(const struct kubeconfig_entry *entry, const char *key, struct kube_pem *out,
                     struct buf *contents, struct err *err)
{
	AUTO_FREE char *data_key = xasprintf("%s-data", key);
	const char *data = kubeconfig_text(entry, data_key);

	out->file = kubeconfig_path(entry, key);
	if (out->file && data)
		return kubeconfig_fail(entry, data_key, err, "set only one of %s and %s", key, data_key);
	if (out->file && file_read(AT_FDCWD, out->file, contents, err) < 0)
		return kube_pem_fail(entry, key, err->text, err);
	if (data && !base64_decode(str_of(data), contents))
		return kube_pem_fail(entry, key, "not valid base64", err);
	if (data)
		out->text = xstrdup(buf_cstr(contents));
	return 0;
}

static int set_authority(struct kube_endpoint *endpoint, const struct kubeconfig_entry *cluster,
                         struct err *err)
{
	AUTO_BUF struct buf pem = BUF(PEM_MAX_BYTES);

	endpoint->insecure = json_is_true(json_object_get(cluster->fields, "insecure-skip-tls-verify"));
	if (kube_pem_resolve(cluster, "certificate-authority", &endpoint->ca, &pem, err) < 0)
		return -EINVAL;
	if (!endpoint->ca.file && !endpoint->ca.text)
		return 0;
	if (endpoint->insecure)
		return kubeconfig_fail(
			cluster, "insecure-skip-tls-verify", err,
			"insecure-skip-tls-verify contradicts the certificate authority; remove one");
	if (pem_check_certificate(buf_str(&pem), err) < 0)
		return kube_pem_fail(cluster, "certificate-authority", err->text, err);
	return 0;
}

static bool is_loopback(const char *host)
{
	struct in_addr address;

	if (inet_pton(AF_INET, host, &address) == 1)
		return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

/* libcurl verifies the URL's host, so the URL gets the TLS name and the connection is led back. */
static int set_tls_name(struct kube_endpoint *endpoint, const struct kubeconfig_entry *cluster, CURLU *url,
                        struct err *err)
{
	const char *name = kubeconfig_text(cluster, "tls-server-name");
	AUTO_FREE char *host = url_part(url, CURLUPART_HOST);
	AUTO_FREE char *port = url_part(url, CURLUPART_PORT);

	endpoint->loopback = is_loopback(host);
	if (name && endpoint->tls) {
		AUTO_FREE char *bracketed = xasprintf(strchr(name, ':') ? "[%s]" : "%s", name);
		if (!kube_header_safe(str_of(name)) ||
		    curl_url_set(url, CURLUPART_HOST, bracketed, 0) != CURLUE_OK)
			return kubeconfig_fail(cluster, "tls-server-name", err,
			                       "tls-server-name must be a host name or an IP address");
		endpoint->connect_to = xasprintf("::%s:%s", host, port);
		endpoint->host_header = xasprintf("Host: %s:%s", host, port);
	}
	endpoint->url = url_text(url);
	return 0;
}

static int set_server(struct kube_endpoint *endpoint, const struct kubeconfig_entry *cluster, struct err *err)
{
	static const CURLUPart unwanted[] = { CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY,
		                              CURLUPART_FRAGMENT };
	const char *server = kubeconfig_text(cluster, "server");
	AUTO_URL CURLU *url = curl_url();

	if (!server)
		return kubeconfig_fail(cluster, "server", err, "cluster \"%s\" has no server", cluster->name);
	CURLUcode code = curl_url_set(url, CURLUPART_URL, server, CURLU_DEFAULT_SCHEME);
	if (code != CURLUE_OK)
		return kubeconfig_fail(cluster, "server", err, "server is not a URL: %s",
		                       curl_url_strerror(code));
	AUTO_FREE char *scheme = url_part(url, CURLUPART_SCHEME);
	endpoint->tls = strcmp(scheme, "https") == 0;
	if (!endpoint->tls && strcmp(scheme, "http") != 0)
		return kubeconfig_fail(cluster, "server", err, "server must start with https:// or http://");
	for (size_t i = 0; i < ARRAY_LEN(unwanted); i++)
		curl_url_set(url, unwanted[i], NULL, 0);
	endpoint->server = url_text(url);
	return set_tls_name(endpoint, cluster, url, err);
}

static int set_proxy(struct kube_endpoint *endpoint, const struct kubeconfig_entry *cluster, struct err *err)
{
	struct str proxy = str_of(kubeconfig_text(cluster, "proxy-url"));
	AUTO_URL CURLU *url = curl_url();

	if (proxy.len == 0)
		return 0;
	bool valid = curl_url_set(url, CURLUPART_URL, proxy.at, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK;
	/* kubectl lets a SOCKS proxy resolve the server's name, which libcurl calls socks5h. */
	if (valid && (str_skip(&proxy, "socks5://") || str_skip(&proxy, "socks5h://")))
		endpoint->proxy = xasprintf("socks5h://%s", proxy.at);
	else if (valid && (str_starts(proxy, "http://") || str_starts(proxy, "https://")))
		endpoint->proxy = str_dup(proxy);
	else
		return kubeconfig_fail(cluster, "proxy-url", err,
		                       "proxy-url must be an http://, https:// or socks5:// URL");
	return 0;
}

static int set_cluster(struct kube_endpoint *endpoint, const struct kubeconfig_entry *cluster,
                       struct err *err)
{
	static const struct kubeconfig_field fields[] = {
		{ "server", JSON_STRING },
		{ "certificate-authority", JSON_STRING },
		{ "certificate-authority-data", JSON_STRING },
		{ "insecure-skip-tls-verify", JSON_TRUE },
		{ "tls-server-name", JSON_STRING },
		{ "proxy-url", JSON_STRING },
		{ "disable-compression", JSON_TRUE },
		{ "extensions", JSON_ARRAY },
	};

	if (kubeconfig_check(cluster, fields, ARRAY_LEN(fields), err) < 0 ||
	    set_server(endpoint, cluster, err) < 0 || set_authority(endpoint, cluster, err) < 0)
		return -EINVAL;
	return set_proxy(endpoint, cluster, err);
}

static int set_context(struct kube_endpoint *endpoint, const struct kubeconfig *config,
                       const struct kubeconfig_entry *context, struct err *err)
{
	static const struct kubeconfig_field fields[] = {
		{ "cluster", JSON_STRING },
		{ "user", JSON_STRING },
		{ "namespace", JSON_STRING },
		{ "extensions", JSON_ARRAY },
	};

	if (kubeconfig_check(context, fields, ARRAY_LEN(fields), err) < 0)
		return -EINVAL;
	const char *cluster_name = kubeconfig_text(context, "cluster") ?: "";
	const char *user_name = kubeconfig_text(context, "user") ?: "";
	const struct kubeconfig_entry *cluster = kubeconfig_find(config, KUBECONFIG_CLUSTER, cluster_name);
	const struct kubeconfig_entry *user = kubeconfig_find(config, KUBECONFIG_USER, user_name);
	if (!cluster)
		return kubeconfig_fail(context, "cluster", err, "context \"%s\": no cluster is named \"%s\"",
		                       context->name, cluster_name);
	if (set_cluster(endpoint, cluster, err) < 0)
		return -EINVAL;
	endpoint->namespace = xstrdup(kubeconfig_text(context, "namespace") ?: "default");
	if (!user && *user_name && endpoint->tls)
		return kubeconfig_fail(context, "user", err, "context \"%s\": no user is named \"%s\"",
		                       context->name, user_name);
	return user ? kube_endpoint_set_user(endpoint, user, cluster, err) : 0;
}

int kube_endpoint_resolve(const struct kubeconfig *config, const char *context, struct kube_endpoint *out,
                          struct err *err)
{
	const struct kubeconfig_entry *entry = NULL;
	struct kube_endpoint endpoint = { 0 };
	int rc = kubeconfig_context(config, context, &entry, err);

	if (rc == 0)
		rc = set_context(&endpoint, config, entry, err);
	if (rc < 0)
		kube_endpoint_clear(&endpoint);
	else
		*out = endpoint;
	return rc;
}

static void free_strings(char **strings, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(strings[i]);
	free(strings);
}

void kube_endpoint_clear(struct kube_endpoint *endpoint)
{
	char *strings[] = { endpoint->server,
		            endpoint->url,
		            endpoint->connect_to,
		            endpoint->host_header,
		            endpoint->proxy,
		            endpoint->ca.file,
		            endpoint->ca.text,
		            endpoint->namespace,
		            endpoint->certificate.file,
		            endpoint->certificate.text,
		            endpoint->key.file,
		            endpoint->key.text,
		            endpoint->token,
		            endpoint->token_file,
		            endpoint->username,
		            endpoint->password,
		            endpoint->exec.api_version,
		            endpoint->exec.install_hint };

	for (size_t i = 0; i < ARRAY_LEN(strings); i++)
		free(strings[i]);
	free_strings(endpoint->impersonation.at, endpoint->impersonation.len);
	free_strings(endpoint->exec.argv.at, endpoint->exec.argv.len);
	free_strings(endpoint->exec.env.at, endpoint->exec.env.len);
	json_decref(endpoint->exec.cluster);
	*endpoint = (struct kube_endpoint){ 0 };
}

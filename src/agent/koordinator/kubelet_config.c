#include "agent/koordinator/kubelet_config.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include "agent/context.h"
#include "base/clock.h"
#include "base/log.h"
#include "kube/client.h"
#include "model/quantity.h"

#define REFRESH_NS (300 * NS_PER_S)
#define RETRY_NS (60 * NS_PER_S)
/* A kubelet that has just started takes a moment to listen. */
#define QUICK_TRIES 10
#define TIMEOUT_MS 3000
#define CONFIG_MAX_BYTES (256 << 10)

void kubelet_config_clear(struct kubelet_config *config)
{
	json_decref(config->cpu_options);
	free(config->reserved_cpus);
	*config = (struct kubelet_config){ 0 };
}

static void name_topology_policy(struct jv settings, char *name, size_t size)
{
	static const char *const policies[][2] = {
		{ "single-numa-node", "SingleNUMANode" },
		{ "restricted", "Restricted" },
		{ "best-effort", "BestEffort" },
	};
	bool per_pod = str_is(jv_str(jv_get(settings, "topologyManagerScope")), "pod");

	snprintf(name, size, "None");
	for (size_t i = 0; i < ARRAY_LEN(policies); i++)
		if (str_is(jv_str(jv_get(settings, "topologyManagerPolicy")), policies[i][0]))
			snprintf(name, size, "%s%sLevel", policies[i][1], per_pod ? "Pod" : "Container");
}

int kubelet_config_parse(struct str text, struct kubelet_config *out, struct err *err)
{
	static const char *const reservations[] = { "kubeReserved.cpu", "systemReserved.cpu" };
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct kubelet_config config = { 0 };
	struct cpuset cpus;
	struct jv root;

	int rc = jv_parse(parser, text, &root, err);
	if (rc < 0)
		return rc;
	struct jv settings = jv_get(root, "kubeletconfig");
	if (jv_type(settings) != JV_OBJECT)
		return err_set(err, EINVAL, "the answer has no kubeletconfig");
	for (size_t i = 0; i < ARRAY_LEN(reservations); i++) {
		struct quantity cpu = { 0 };
		struct jv value = jv_path(settings, reservations[i]);
		if (jv_present(value) && quantity_from_jv(value, &cpu, err) < 0)
			return err_wrap(err, "%s", reservations[i]);
		config.reserved_mcpu = add_saturating(config.reserved_mcpu, quantity_milli_ceil(cpu));
	}
	struct str list = jv_str(jv_get(settings, "reservedSystemCPUs"));
	if (cpuset_parse(list.at, list.len, &cpus, err) < 0)
		return err_wrap(err, "reservedSystemCPUs");

	struct str policy = jv_str(jv_get(settings, "cpuManagerPolicy"));
	struct jv options = jv_get(settings, "cpuManagerPolicyOptions");
	str_copy(config.cpu_policy, sizeof(config.cpu_policy), policy.len ? policy : STR("none"));
	config.cpu_options = jv_len(options) ? jv_to_json(options) : NULL;
	config.reserved_cpus = cpuset_is_empty(&cpus) ? NULL : cpuset_format(&cpus);
	name_topology_policy(settings, config.topology_policy, sizeof(config.topology_policy));
	*out = config;
	return 0;
}

/* Our token goes along, so the kubelet must prove itself on each. Only the last needs nodes/proxy. */
enum route {
	ROUTE_CLUSTER_CA,
	ROUTE_OWN_KEY,
	ROUTE_PROXY,
	ROUTES,
};
static const char *const route_names[ROUTES] = { "cluster CA", "kubelet's own key", "nodes/proxy" };

struct kubelet_query {
	const struct context *context;
	struct kubelet_config config;
	uint64_t generation;
	enum route answered_by, route;
	struct stat kubelet_socket;
	struct kube_call *call;
	int64_t due_ns;
	int failures;
	bool tried, warned;
	struct buf problems, error;
};

struct kubelet_query *kubelet_query_new(const struct context *context)
{
	struct kubelet_query *query = xcalloc(1, sizeof(*query));

	query->context = context;
	query->problems = query->error = BUF(4096);
	return query;
}

void kubelet_query_free(struct kubelet_query *query)
{
	kube_cancel(query->call);
	kubelet_config_clear(&query->config);
	buf_free(&query->problems);
	buf_free(&query->error);
	free(query);
}

/* The key of the certificate that a kubelet signs for itself, which names no address and may have expired. */
static char *read_own_key(const char *kubelet_dir)
{
	AUTO_FREE char *path = xasprintf("%s/pki/kubelet.crt", kubelet_dir);
	FILE *file = fopen(path, "re");
	if (!file)
		return NULL;
	X509 *certificate = PEM_read_X509(file, NULL, NULL, NULL);
	unsigned char *key = NULL, digest[SHA256_DIGEST_LENGTH], base64[2 * SHA256_DIGEST_LENGTH];
	int key_len = certificate ? i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &key) : 0;
	char *pin = NULL;

	if (key_len > 0 && SHA256(key, (size_t)key_len, digest)) {
		EVP_EncodeBlock(base64, digest, sizeof(digest));
		pin = xasprintf("sha256//%s", base64);
	}
	ERR_clear_error();
	OPENSSL_free(key);
	X509_free(certificate);
	(void)fclose(file);
	return pin;
}

static void on_answer(void *ctx, const struct kube_response *response);

/* False if this node has no such route. */
static bool ask(struct kubelet_query *query)
{
	const struct context *context = query->context;
	const struct node *node = context->view->node;
	AUTO_BUF struct buf path = BUF(1024);
	AUTO_FREE char *server = NULL, *pin = NULL;

	if (query->route == ROUTE_PROXY) {
		buf_puts(&path, "/api/v1/nodes/");
		kube_escape(&path, context->options->node_name);
		buf_puts(&path, "/proxy");
	} else {
		if (!node || !node->internal_ip[0] || !node->kubelet_port)
			return false;
		if (query->route == ROUTE_OWN_KEY && !(pin = read_own_key(context->options->kubelet_dir)))
			return false;
		server = xasprintf(strchr(node->internal_ip, ':') ? "https://[%s]:%d" : "https://%s:%d",
		                   node->internal_ip, node->kubelet_port);
	}
	buf_puts(&path, "/configz");
	struct kube_request request = {
		.path = buf_cstr(&path),
		.server = server,
		.server_pinned_key = pin,
		.timeout_ms = TIMEOUT_MS,
		.max_body_bytes = CONFIG_MAX_BYTES,
		.on_done = on_answer,
		.ctx = query,
	};
	query->call = kube_send(context->client, &request);
	return true;
}

static void ask_from(struct kubelet_query *query, enum route first)
{
	for (query->route = first; query->route < ROUTES; query->route++)
		if (ask(query))
			return;

	buf_clear(&query->error);
	buf_puts(&query->error, buf_cstr(&query->problems));
	query->tried = true;
	if (++query->failures < QUICK_TRIES)
		return;
	query->due_ns = clock_mono_ns() + RETRY_NS;
	if (!query->warned)
		log_warn("cannot read the kubelet's configuration, so its options are reported as they last "
		         "were: %s",
		         buf_cstr(&query->error));
	query->warned = true;
}

static void on_answer(void *ctx, const struct kube_response *response)
{
	struct kubelet_query *query = ctx;
	struct kubelet_config config;
	struct err err;

	query->call = NULL;
	if (response->error < 0 ||
	    kubelet_config_parse((struct str){ response->body, response->body_len }, &config, &err) < 0) {
		buf_printf(&query->problems, "%sby %s: %s", query->problems.len ? "; " : "",
		           route_names[query->route], response->error < 0 ? response->message : err.text);
		ask_from(query, query->route + 1);
		return;
	}
	if (query->warned)
		log_info("the kubelet's configuration can be read again");
	kubelet_config_clear(&query->config);
	query->config = config;
	query->generation++;
	query->answered_by = query->route;
	query->due_ns = clock_mono_ns() + REFRESH_NS;
	query->failures = 0;
	query->tried = true;
	query->warned = false;
	buf_clear(&query->error);
}

void kubelet_query_tick(struct kubelet_query *query)
{
	if (query->call)
		return;
	if (kubelet_restarted(&query->kubelet_socket, query->context->options->kubelet_dir)) {
		query->due_ns = 0;
		query->failures = 0;
	}
	if (clock_mono_ns() < query->due_ns)
		return;
	buf_clear(&query->problems);
	ask_from(query, query->failures ? ROUTE_CLUSTER_CA : query->answered_by);
}

struct kubelet_answer kubelet_query_answer(const struct kubelet_query *query)
{
	return (struct kubelet_answer){
		.config = query->generation ? &query->config : NULL,
		.generation = query->generation,
		.route = query->generation ? route_names[query->answered_by] : "",
		.error = buf_cstr(&query->error),
		.awaited = !query->tried,
	};
}

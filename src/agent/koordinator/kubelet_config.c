#include "agent/koordinator/kubelet_config.h"

#include "agent/context.h"
#include "agent/kubelet_call.h"
#include "base/clock.h"
#include "base/log.h"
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

struct kubelet_query {
	struct kubelet_call call;
	struct kubelet_config config;
	uint64_t generation;
	enum kubelet_route answered_by;
	struct stat kubelet_socket;
	int64_t due_ns;
	int failures;
	bool tried, warned;
	struct buf error;
};

static void on_failure(void *ctx, const char *problems)
{
	struct kubelet_query *query = ctx;

	buf_clear(&query->error);
	buf_puts(&query->error, problems);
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

static int take_config(void *ctx, struct str text, struct err *err)
{
	struct kubelet_query *query = ctx;
	struct kubelet_config config;

	if (kubelet_config_parse(text, &config, err) < 0)
		return -err->code;
	if (query->warned)
		log_info("the kubelet's configuration can be read again");
	kubelet_config_clear(&query->config);
	query->config = config;
	query->generation++;
	query->answered_by = query->call.route;
	query->due_ns = clock_mono_ns() + REFRESH_NS;
	query->failures = 0;
	query->tried = true;
	query->warned = false;
	buf_clear(&query->error);
	return 0;
}

struct kubelet_query *kubelet_query_new(const struct context *context)
{
	static const struct kubelet_page page = { "/configz", CONFIG_MAX_BYTES, TIMEOUT_MS, take_config,
		                                  on_failure };
	struct kubelet_query *query = xcalloc(1, sizeof(*query));

	query->call = (struct kubelet_call){ context, &page, query };
	query->error = BUF(4096);
	return query;
}

void kubelet_query_free(struct kubelet_query *query)
{
	kubelet_call_clear(&query->call);
	kubelet_config_clear(&query->config);
	buf_free(&query->error);
	free(query);
}

void kubelet_query_tick(struct kubelet_query *query)
{
	if (query->call.pending)
		return;
	if (kubelet_restarted(&query->kubelet_socket, query->call.context->options->kubelet_dir)) {
		query->due_ns = 0;
		query->failures = 0;
	}
	if (clock_mono_ns() >= query->due_ns)
		kubelet_call_start(&query->call);
}

struct kubelet_answer kubelet_query_answer(const struct kubelet_query *query)
{
	return (struct kubelet_answer){
		.config = query->generation ? &query->config : NULL,
		.generation = query->generation,
		.route = query->generation ? kubelet_route_names[query->answered_by] : "",
		.error = buf_cstr(&query->error),
		.awaited = !query->tried,
	};
}

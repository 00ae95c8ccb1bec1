/* Files that people write. */
#include "agent/config/store.h"
#include "base/yaml.h"
#include "config/config.h"
#include "fuzz.h"
#include "kube/endpoint.h"

/* Whether the value could make us read a file outside our own directory. */
static bool names_other_files(json_t *value)
{
	static const char *const file_keys[] = { "certificate-authority", "client-certificate", "client-key",
		                                 "tokenFile" };
	const char *key;
	json_t *child;
	size_t i;

	for (i = 0; i < ARRAY_LEN(file_keys); i++)
		if (strchr(json_string_value(json_object_get(value, file_keys[i])) ?: "", '/'))
			return true;
	json_object_foreach (value, key, child)
		if (names_other_files(child))
			return true;
	json_array_foreach (value, i, child)
		if (names_other_files(child))
			return true;
	return false;
}

static void resolve(const struct kubeconfig *config, const char *context)
{
	struct kube_endpoint endpoint;
	struct err err;

	if (kube_endpoint_resolve(config, context, &endpoint, &err) < 0)
		return;
	REQUIRE(kube_header_safe(str_of(endpoint.token)) && kube_header_safe(str_of(endpoint.host_header)));
	VEC_EACH (header, &endpoint.impersonation)
		REQUIRE(kube_header_safe(str_of(*header)));
	REQUIRE(str_starts(str_of(endpoint.url), "https://") || (!endpoint.token && !endpoint.password));
	kube_endpoint_clear(&endpoint);
}

/* Nothing connects and no plugin runs: that takes a client. */
void fuzz_kubeconfig(struct str input)
{
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
	struct str text = fuzz_part(&input);
	struct kubeconfig *config;
	struct err err;

	if (yaml_parse(text.at, text.len, "config", &docs, &err) < 0 ||
	    (docs.count && names_other_files(docs.docs[0].value)))
		return;
	fuzz_file("file", fuzz_part(&input));
	if (kubeconfig_load(fuzz_file("config", text), &config, &err) < 0)
		return;
	resolve(config, NULL);
	for (size_t i = 0; i < kubeconfig_context_count(config); i++)
		resolve(config, kubeconfig_context_name(config, i));
	kubeconfig_free(config);
}

/* The same text as the agent's file and as a NodeSLO's spec. */
void fuzz_agent_config(struct str input)
{
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
	struct config config = config_defaults();
	struct config_store *store;
	struct err err;

	config_parse("config", input.at, input.len, &config, &err);
	if (yaml_parse(input.at, input.len, "spec", &docs, &err) < 0 || !docs.count ||
	    !json_is_object(docs.docs[0].value))
		return;
	store = config_store_new(NULL, &config);
	config_set_nodeslo(store, docs.docs[0].value);
	json_decref(config_store_json(store));
	config_store_free(store);
}

#include "base/timestamp.h"
#include "cli/clusters.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/workloads.h"
#include "fleet/fleet.h"

/* Half a TLS setting must not quietly become plaintext. */
static int check_options(const struct fleet_options *options, int64_t max_age_ns, struct err *err)
{
	const struct tls_files *tls = &options->tls;

	if (!tls->cert != !tls->key)
		return err_set(err, EINVAL, "--grpc-auth-cert-file and --grpc-auth-key-file go together");
	if (tls->client_ca && !tls->cert)
		return err_set(err, EINVAL,
		               "--grpc-client-ca-file needs --grpc-auth-cert-file and --grpc-auth-key-file");
	if (options->write_status && !options->karmada_context)
		return err_set(err, EINVAL, "--write-status needs --karmada-context");
	if (max_age_ns < NS_PER_S)
		return err_set(err, EINVAL, "--max-age must be at least 1s");
	if (options->query_timeout_ns < NS_PER_MS ||
	    MAX(options->query_timeout_ns, options->shutdown_delay_ns) > 3600 * NS_PER_S)
		return err_set(err, EINVAL,
		               "--query-timeout must be from 1ms to 1h, and --shutdown-delay at most 1h");
	return 0;
}

static int check_models(const struct models *models, const struct sources *sources, struct err *err)
{
	for (size_t i = 0; i < sources->count; i++)
		if (!models_for(models, sources->items[i]->name))
			return err_set(err, ENOENT, "--models has no Cluster named %s",
			               sources->items[i]->name);
	return 0;
}

int cmd_fleet(int argc, char **argv)
{
	AUTO_MODELS struct models models = { 0 };
	AUTO_CATALOG struct catalog catalog = { 0 };
	struct fleet_options options = { "127.0.0.1:10352", "127.0.0.1:10351",
		                         .query_timeout_ns = 10 * NS_PER_S, .models = &models,
		                         .catalog = &catalog };
	int64_t max_age_ns = 60 * NS_PER_S;
	const char *models_path = NULL;
	bool skip_client_verify = false;
	AUTO_CLUSTER_FLAGS struct cluster_flags where = { 0 };
	const struct flag flags[] = {
		{ "grpc-listen", 0, "HOST:PORT", "For Karmada's estimator calls (default 127.0.0.1:10352)",
		  .text = &options.grpc_listen },
		{ "grpc-auth-cert-file", 0, "FILE",
		  "Serve gRPC over TLS with this certificate; reloaded when it changes",
		  .text = &options.tls.cert },
		{ "grpc-auth-key-file", 0, "FILE", "The key of that certificate", .text = &options.tls.key },
		{ "grpc-client-ca-file", 0, "FILE", "Admit only clients with a certificate from this CA",
		  .text = &options.tls.client_ca },
		{ "insecure-skip-grpc-client-verify", 0, NULL,
		  "Admit any client, even with --grpc-client-ca-file", .on = &skip_client_verify },
		{ "unknown-as-minus-one", 0, NULL,
		  "Answer -1, Karmada's \"no estimate\", not an error, for an unknown cluster",
		  .on = &options.unknown_as_minus_one },
		{ "listen", 0, "HOST:PORT", "For HTTP, which has no authentication (default 127.0.0.1:10351)",
		  .text = &options.listen },
		{ "max-age", 0, "TIME", "A cluster whose state is older is unknown (default 60s)",
		  .duration_ns = &max_age_ns },
		{ "query-timeout", 0, "TIME", "Refuse a query that takes longer (default 10s)",
		  .duration_ns = &options.query_timeout_ns },
		{ "shutdown-delay", 0, "TIME",
		  "After SIGTERM, go on serving this long while not ready (default 0s)",
		  .duration_ns = &options.shutdown_delay_ns },
		{ "models", 0, "FILE", "Grades, as for \"gleaner model\", where Karmada gives none",
		  .text = &models_path },
		KINDS_FLAG(&catalog),
		{ "karmada-context", 0, "NAME", "Follow spec.resourceModels of the Clusters in this context",
		  .text = &options.karmada_context },
		{ "write-status", 0, NULL, "Keep those Clusters' nodeSummary and resourceSummary current",
		  .on = &options.write_status },
		{ 0 },
	};
	const struct usage usage = {
		.synopsis =
			"gleaner fleet [--context NAME | --all-contexts | --snapshot NAME=FILE]... [flags]",
		.description = "Follows every cluster and answers from its live state: as Karmada's\n"
			       "scheduler estimator over gRPC, and with the JSON of \"gleaner model\" and\n"
			       "\"gleaner fit\" over HTTP. To Karmada, a cluster has its context's name.",
		.examples = "  gleaner fleet --all-contexts\n"
			    "  curl --data-binary @job.yaml http://127.0.0.1:10351/fit\n"
			    "  gleaner fleet --all-contexts --karmada-context karmada --write-status",
		.flags = { cluster_flags_table(&where), flags },
	};
	AUTO_SOURCES struct sources sources = { 0 };
	struct err err;

	int r = flags_parse(&usage, argc, argv);
	if (r <= 0)
		return flags_exit(r);
	if (check_options(&options, max_age_ns, &err) < 0)
		return output_error("%s", err.text);
	if (skip_client_verify)
		options.tls.client_ca = NULL;
	options.kubeconfig = where.kubeconfig;
	options.all_contexts = where.all_contexts;
	if (models_read(models_path, &models, &err) < 0 ||
	    clusters_follow(&where, options.karmada_context, max_age_ns, &sources, &err) < 0 ||
	    check_models(&models, &sources, &err) < 0 || fleet_run(&sources, &options, &err) < 0)
		return output_error("%s", err.text);
	return EXIT_YES;
}

#include <event2/event.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/log.h"
#include "cli/clusters.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "fleet/service.h"
#include "kube/client.h"
#include "kube/kubeconfig.h"
#include "net/grpc_server.h"
#include "net/http_server.h"

struct options {
	const char *grpc_listen, *listen, *models;
	struct tls_files tls;
	bool skip_client_verify, unknown_as_minus_one;
	int64_t max_age_ns;
	const char *karmada_context;
	bool write_status;
};

struct fleet {
	struct models models;
	struct sources sources;
	struct karmada *karmada;
	struct estimator estimator;
	struct service service;
	struct grpc_server *grpc;
	struct http_server *http;
};

/* Half a TLS setting must not quietly become plaintext. */
static int check_options(struct options *options, struct err *err)
{
	struct tls_files *tls = &options->tls;

	if (!tls->cert != !tls->key)
		return err_set(err, EINVAL, "--grpc-auth-cert-file and --grpc-auth-key-file go together");
	if (tls->client_ca && !tls->cert)
		return err_set(err, EINVAL,
		               "--grpc-client-ca-file needs --grpc-auth-cert-file and --grpc-auth-key-file");
	if (options->write_status && !options->karmada_context)
		return err_set(err, EINVAL, "--write-status needs --karmada-context");
	if (options->max_age_ns < NS_PER_S)
		return err_set(err, EINVAL, "--max-age must be at least 1s");
	if (options->skip_client_verify)
		tls->client_ca = NULL;
	return 0;
}

/* Every cluster takes a connection or several to its API server, and one from each of Karmada's. */
static void allow_all_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static int start_karmada(struct fleet *fleet, const struct options *options, const char *kubeconfig_path,
                         struct err *err)
{
	struct kubeconfig *config;
	struct kube_client *client;

	if (kubeconfig_load(kubeconfig_path, &config, err) < 0)
		return -err->code;
	int r = kube_client_new(fleet->sources.base, config, options->karmada_context, &client, err);
	kubeconfig_free(config);
	if (r >= 0)
		fleet->karmada = karmada_start(client, &fleet->sources, options->write_status);
	return r;
}

static int start_servers(struct fleet *fleet, const struct options *options, struct err *err)
{
	const struct tls_files *tls = options->tls.cert ? &options->tls : NULL;

	estimator_init(&fleet->estimator, &fleet->sources, options->unknown_as_minus_one);
	fleet->service =
		(struct service){ &fleet->sources, &fleet->estimator, fleet->karmada, &fleet->models };
	if (grpc_server_start(fleet->sources.base, options->grpc_listen, tls, &fleet->estimator.service,
	                      &fleet->grpc, err) < 0)
		return err_wrap(err, "gRPC");
	if (service_start(&fleet->service, options->listen, &fleet->http, err) < 0)
		return err_wrap(err, "HTTP");
	log_info("serving %zu cluster%s: gRPC on %s (%s), HTTP on %s", fleet->sources.count,
	         fleet->sources.count == 1 ? "" : "s", grpc_server_address(fleet->grpc),
	         !tls             ? "plaintext"
	         : tls->client_ca ? "mutual TLS"
	                          : "TLS",
	         http_server_address(fleet->http));
	return 0;
}

static int start(struct fleet *fleet, const struct options *options, const struct cluster_flags *where,
                 struct err *err)
{
	allow_all_descriptors();
	if (models_read(options->models, &fleet->models, err) < 0 ||
	    clusters_follow(where, options->karmada_context, options->max_age_ns, &fleet->sources, err) < 0)
		return -err->code;
	for (size_t i = 0; i < fleet->sources.count; i++)
		if (!models_for(&fleet->models, fleet->sources.items[i]->name))
			return err_set(err, ENOENT, "--models has no Cluster named %s",
			               fleet->sources.items[i]->name);
	if (options->karmada_context && start_karmada(fleet, options, where->kubeconfig, err) < 0)
		return err_wrap(err, "--karmada-context");
	return 0;
}

static void fleet_stop(struct fleet *fleet)
{
	grpc_server_free(fleet->grpc);
	if (fleet->http)
		http_server_free(fleet->http);
	karmada_free(fleet->karmada);
	sources_clear(&fleet->sources);
	models_free(&fleet->models);
}

static void on_stop_signal(evutil_socket_t signal_number, short what, void *base)
{
	(void)signal_number, (void)what;
	event_base_loopbreak(base);
}

static int serve(struct fleet *fleet, const struct options *options, struct err *err)
{
	struct event_base *base = fleet->sources.base;
	struct event *stops[] = { evsignal_new(base, SIGTERM, on_stop_signal, base),
		                  evsignal_new(base, SIGINT, on_stop_signal, base) };

	for (size_t i = 0; i < ARRAY_LEN(stops); i++)
		event_add(stops[i], NULL);
	int r = start_servers(fleet, options, err);
	if (r >= 0 && event_base_dispatch(base) < 0)
		r = err_sys(err, "wait for events");
	for (size_t i = 0; i < ARRAY_LEN(stops); i++)
		event_free(stops[i]);
	return r;
}

int cmd_fleet(int argc, char **argv)
{
	struct options options = { "127.0.0.1:10352", "127.0.0.1:10351", .max_age_ns = 60 * NS_PER_S };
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
		  "Admit any client, even with --grpc-client-ca-file", .on = &options.skip_client_verify },
		{ "unknown-as-minus-one", 0, NULL,
		  "Answer -1, Karmada's \"no estimate\", not an error, for an unknown cluster",
		  .on = &options.unknown_as_minus_one },
		{ "listen", 0, "HOST:PORT", "For HTTP, which has no authentication (default 127.0.0.1:10351)",
		  .text = &options.listen },
		{ "max-age", 0, "TIME", "A cluster whose state is older is unknown (default 60s)",
		  .duration_ns = &options.max_age_ns },
		{ "models", 0, "FILE", "Grades, as for \"gleaner model\", where Karmada gives none",
		  .text = &options.models },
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
	__attribute__((cleanup(fleet_stop))) struct fleet fleet = { 0 };
	struct err err;

	int r = flags_parse(&usage, argc, argv);
	if (r <= 0)
		return flags_exit(r);
	if (check_options(&options, &err) < 0 || start(&fleet, &options, &where, &err) < 0 ||
	    serve(&fleet, &options, &err) < 0)
		return output_error("%s", err.text);
	return EXIT_YES;
}

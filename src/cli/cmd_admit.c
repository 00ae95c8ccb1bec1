#include <event2/event.h>
#include <signal.h>

#include "admit/service.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "convert/convert.h"
#include "kube/client.h"

static void on_signal(evutil_socket_t number, short what, void *base)
{
	(void)number, (void)what;
	event_base_loopbreak(base);
}

static int serve(struct event_base *base, const char *kubeconfig, struct webhook_options *options,
                 struct err *err)
{
	struct kube_client *client;
	struct webhook *webhook = NULL;

	if (kube_client_open(base, kubeconfig, &client, err) < 0)
		return -err->code;
	options->namespace = options->namespace ?: kube_client_namespace(client);

	struct event *terminate = evsignal_new(base, SIGTERM, on_signal, base);
	struct event *interrupt = evsignal_new(base, SIGINT, on_signal, base);
	event_add(terminate, NULL);
	event_add(interrupt, NULL);
	int r = webhook_start(client, options, &webhook, err);
	if (r >= 0 && event_base_dispatch(base) < 0)
		r = err_sys(err, "wait for events");
	event_free(terminate);
	event_free(interrupt);
	webhook_free(webhook);
	kube_client_free(client);
	return r;
}

int cmd_admit(int argc, char **argv)
{
	struct webhook_options options = { "127.0.0.1:10353", "127.0.0.1:10354",
		                           .priority_class = CONVERT_PRIORITY_CLASS };
	const char *kubeconfig = NULL;
	const struct flag flags[] = {
		{ "tls-cert-file", 0, "FILE", "The serving certificate; reloaded when it changes",
		  .text = &options.tls.cert },
		{ "tls-private-key-file", 0, "FILE", "The key of that certificate",
		  .text = &options.tls.key },
		{ "client-ca-file", 0, "FILE", "Answer only clients with a certificate from this CA",
		  .text = &options.tls.client_ca },
		{ "listen", 0, "HOST:PORT",
		  "For the API server's reviews, over HTTPS (default 127.0.0.1:10353)",
		  .text = &options.listen },
		{ "http-listen", 0, "HOST:PORT", "For metrics and probes (default 127.0.0.1:10354)",
		  .text = &options.http_listen },
		{ "priority-class", 0, "NAME", "For converted pods (default " CONVERT_PRIORITY_CLASS ")",
		  .text = &options.priority_class },
		{ "namespace", 'n', "NAME", "Gleaner's own, which is never touched (default: the context's)",
		  .text = &options.namespace },
		{ "ledger", 0, "NAME", "A ConfigMap there, in which replicas share evictions and waits",
		  .text = &options.ledger },
		{ "kubeconfig", 0, "FILE",
		  "Default: $KUBECONFIG, ~/.kube/config, or the pod's service account", .text = &kubeconfig },
		{ 0 },
	};
	const struct usage usage = {
		.synopsis = "gleaner admit --tls-cert-file FILE --tls-private-key-file FILE [flags]",
		.description = "The admission webhook, which the Helm chart runs. It converts the pods of\n"
			       "namespaces and workloads labelled gleaner.dev/batch=true to batch work, and\n"
			       "lets a pod keep its ordinary requests where it would wait or be refused.",
		.examples = "  gleaner admit --tls-cert-file tls.crt --tls-private-key-file tls.key",
		.flags = { flags },
	};
	struct err err;

	int r = flags_parse(&usage, argc, argv);
	if (r <= 0)
		return flags_exit(r);
	if (!options.tls.cert || !options.tls.key)
		return output_error("--tls-cert-file and --tls-private-key-file are required: the API server "
		                    "calls webhooks only over HTTPS");
	struct event_base *base = event_base_new();
	r = serve(base, kubeconfig, &options, &err);
	event_base_free(base);
	return r < 0 ? output_error("%s", err.text) : EXIT_YES;
}

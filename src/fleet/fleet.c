#include "fleet/fleet.h"

#include <event2/event.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/log.h"
#include "fleet/service.h"
#include "kube/kubeconfig.h"
#include "net/grpc_server.h"
#include "net/http_server.h"

#define TICK_NS (250 * NS_PER_MS)
#define DRAIN_TICK_NS (5 * NS_PER_MS)
#define DRAIN_MARGIN_NS                                                                                      \
	(2 * NS_PER_S) /* beyond a query's limit, for its request and its answer to travel                   \
	                */

struct fleet {
	const struct fleet_options *options;
	struct sources *sources;
	struct workers *workers;
	struct reload *reload;
	struct karmada *karmada;
	struct readiness readiness;
	struct estimator estimator;
	struct service service;
	struct grpc_server *grpc;
	struct http_server *http;

	struct event *tick, *stop_signals[2];
	bool draining;
	int64_t step_ends_ns; /* of a shutdown: first the delay, then the drain */
};

/* --- Shutting down: stop being ready, go on serving while that news spreads, then finish what has begun. ---
 */

static void drain(struct fleet *fleet)
{
	int64_t now_ns = clock_mono_ns();

	if (!fleet->draining && now_ns >= fleet->step_ends_ns) {
		fleet->draining = true;
		fleet->step_ends_ns = now_ns + fleet->options->query_timeout_ns + DRAIN_MARGIN_NS;
		grpc_server_drain(fleet->grpc);
		http_server_drain(fleet->http);
	}
	if (fleet->draining && (now_ns >= fleet->step_ends_ns ||
	                        (grpc_server_drained(fleet->grpc) && http_server_drained(fleet->http))))
		event_base_loopbreak(fleet->sources->base);
}

static void on_tick(evutil_socket_t fd, short what, void *ctx)
{
	struct fleet *fleet = ctx;

	(void)fd, (void)what;
	readiness_holds(&fleet->readiness);
	if (fleet->readiness.changed)
		grpc_server_wake(fleet->grpc);
	fleet->readiness.changed = false;
	if (fleet->readiness.leaving)
		drain(fleet);
	event_add(fleet->tick, DELAY(fleet->readiness.leaving ? DRAIN_TICK_NS : TICK_NS));
}

static void on_stop_signal(evutil_socket_t signal_number, short what, void *ctx)
{
	struct fleet *fleet = ctx;

	(void)signal_number, (void)what;
	if (fleet->readiness.leaving) {
		event_base_loopbreak(fleet->sources->base);
		return;
	}
	log_info("shutting down; a second signal cancels what is left");
	fleet->readiness.leaving = true;
	fleet->step_ends_ns = clock_mono_ns() + fleet->options->shutdown_delay_ns;
	http_server_end_keep_alive(fleet->http);
	if (fleet->karmada)
		karmada_stop_writing(fleet->karmada);
	event_add(fleet->tick, DELAY(0));
}

/* --- Starting. --- */

static void tune_process(void)
{
	struct rlimit limit;

	/* Every cluster takes a connection or several to its API server, and one from each of Karmada's. */
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	/* Left alone, glibc raises both limits to the largest block that was ever freed, and each thread's
	 * heap then keeps as much as a copy of a cluster. */
	mallopt(M_MMAP_THRESHOLD, 512 << 10);
	mallopt(M_TRIM_THRESHOLD, 1 << 20);
}

static void on_reloaded(void *ctx, const struct kubeconfig *config)
{
	struct fleet *fleet = ctx;

	if (fleet->karmada)
		karmada_refresh(fleet->karmada, config);
}

static int start_karmada(struct fleet *fleet, struct err *err)
{
	const struct fleet_options *options = fleet->options;
	struct kubeconfig *config;

	if (kubeconfig_load(options->kubeconfig, &config, err) < 0)
		return -err->code;
	int r = karmada_start(fleet->sources, config, options->karmada_context, options->write_status,
	                      &fleet->karmada, err);
	kubeconfig_free(config);
	return r;
}

static int start_servers(struct fleet *fleet, struct err *err)
{
	const struct fleet_options *options = fleet->options;
	const struct tls_files *tls = options->tls.cert ? &options->tls : NULL;

	fleet->readiness = (struct readiness){ fleet->sources, clock_mono_ns() };
	estimator_init(&fleet->estimator, fleet->sources, fleet->workers, &fleet->readiness,
	               options->unknown_as_minus_one);
	fleet->service =
		(struct service){ fleet->sources, fleet->workers, &fleet->readiness, &fleet->estimator,
		                  fleet->reload,  fleet->karmada, options->models,   options->catalog };
	if (grpc_server_start(fleet->sources->base, options->grpc_listen, tls, &fleet->estimator.service,
	                      &fleet->grpc, err) < 0)
		return err_wrap(err, "gRPC");
	if (service_start(&fleet->service, options->listen, &fleet->http, err) < 0)
		return err_wrap(err, "HTTP");
	log_info("serving %zu cluster%s: gRPC on %s (%s), HTTP on %s", fleet->sources->count,
	         fleet->sources->count == 1 ? "" : "s", grpc_server_address(fleet->grpc),
	         !tls             ? "plaintext"
	         : tls->client_ca ? "mutual TLS"
	                          : "TLS",
	         http_server_address(fleet->http));
	return 0;
}

static void stop(struct fleet *fleet)
{
	grpc_server_free(fleet->grpc);
	http_server_free(fleet->http);
	workers_free(fleet->workers);
	reload_free(fleet->reload);
	karmada_free(fleet->karmada);
	event_free(fleet->tick);
	for (size_t i = 0; i < ARRAY_LEN(fleet->stop_signals); i++)
		event_free(fleet->stop_signals[i]);
}

int fleet_run(struct sources *sources, const struct fleet_options *options, struct err *err)
{
	__attribute__((cleanup(stop))) struct fleet fleet = { options, sources };

	tune_process();
	fleet.tick = evtimer_new(sources->base, on_tick, &fleet);
	event_add(fleet.tick, DELAY(TICK_NS));
	for (size_t i = 0; i < ARRAY_LEN(fleet.stop_signals); i++) {
		fleet.stop_signals[i] =
			evsignal_new(sources->base, i ? SIGINT : SIGTERM, on_stop_signal, &fleet);
		event_add(fleet.stop_signals[i], NULL);
	}
	if (options->karmada_context && start_karmada(&fleet, err) < 0)
		return err_wrap(err, "--karmada-context");
	fleet.reload = reload_start(
		sources, &(struct reload_options){ options->kubeconfig, options->all_contexts,
	                                           options->karmada_context, on_reloaded, &fleet });
	if (workers_new(sources->base, options->query_timeout_ns, &fleet.workers, err) < 0 ||
	    start_servers(&fleet, err) < 0)
		return -err->code;
	return event_base_dispatch(sources->base) < 0 ? err_sys(err, "wait for events") : 0;
}

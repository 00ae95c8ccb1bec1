/* PodResourcesProxy: the kubelet's pod-resources API on a socket of ours, with the scheduler's devices added.
 */
#include <sys/stat.h>
#include <unistd.h>

#include "agent/collect/collectors.h"
#include "agent/collect/pod_resources.h"
#include "base/worker.h"
#include "net/grpc_client.h"
#include "net/grpc_server.h"
#include "net/listen.h"

#define DEFAULT_DIRECTORY "/var/run/koordlet/pod-resources"
#define LIST "/v1.PodResourcesLister/List"
#define GET "/v1.PodResourcesLister/Get"
#define GET_ALLOCATABLE "/v1.PodResourcesLister/GetAllocatableResources"

enum {
	RELAYS_MAX = 32,
	REQUEST_BYTES_MAX = 4096, /* the largest names a pod */
};

struct proxy {
	const struct context *context;
	struct device_grants grants;
	struct grpc_service service;
	struct grpc_server *server; /* NULL while it is not listening */
	char *path;
	ino_t inode;           /* of the socket that we made there */
	struct worker *worker; /* its own, since the kubelet may not answer */
	int relays;            /* that the worker has */
	int64_t answered;
	struct err trouble; /* of the last call, if it did not reach the kubelet */
};

/* One call on its way to the kubelet. Of the worker and the client, the last to let go frees it. */
struct relay {
	struct proxy *proxy;
	const char *method;
	struct buf request, reply;
	int64_t deadline_ns;
	int status;
	struct err err;
	bool done;
	atomic_bool released;
};

static char *kubelet_directory(const struct context *context)
{
	return xasprintf("%s/pod-resources", context->options->kubelet_dir);
}

static void relay_free(struct relay *relay)
{
	buf_free(&relay->request);
	buf_free(&relay->reply);
	free(relay);
}

static void ask_kubelet(void *job)
{
	struct relay *relay = job;
	AUTO_FREE char *directory = kubelet_directory(relay->proxy->context);
	AUTO_FREE char *socket = xasprintf("%s/kubelet.sock", directory);
	struct grpc_call call = { socket, relay->method, buf_str(&relay->request), relay->deadline_ns,
		                  &relay->released };

	if (!atomic_load(&relay->released))
		relay->status = grpc_call_unix(&call, &relay->reply, &relay->err);
}

static void kubelet_answered(void *job)
{
	struct relay *relay = job;

	relay->done = true;
	relay->proxy->relays--;
	if (atomic_load(&relay->released))
		relay_free(relay);
	else
		grpc_server_wake(relay->proxy->server);
}

static void release(void *pending)
{
	struct relay *relay = pending;

	if (relay->done)
		relay_free(relay);
	else
		atomic_store(&relay->released, true);
}

static int start_relay(struct proxy *proxy, const char *method, const struct grpc_request *request,
                       struct err *err)
{
	if (request->message.len > REQUEST_BYTES_MAX)
		return err_set(err, E2BIG, "a request may have %d bytes at most", REQUEST_BYTES_MAX);
	if (proxy->relays == RELAYS_MAX)
		return err_set(err, E2BIG, "%d calls are already waiting for the kubelet", RELAYS_MAX);

	struct relay *relay = xcalloc(1, sizeof(*relay));
	*relay = (struct relay){ proxy, method, BUF(REQUEST_BYTES_MAX), BUF(GRPC_MAX_MESSAGE_BYTES),
		                 request->deadline_ns };
	buf_add(&relay->request, request->message.at, request->message.len);
	*request->pending = relay;
	proxy->relays++;
	proxy->worker = proxy->worker ?: worker_new(proxy->context->base);
	worker_add(proxy->worker, ask_kubelet, kubelet_answered, relay);
	return -EINPROGRESS;
}

static int relay_call(struct proxy *proxy, const char *method, const struct grpc_request *request,
                      struct buf *reply, struct err *err)
{
	const struct relay *relay = *request->pending;

	if (!relay)
		return start_relay(proxy, method, request, err);
	if (!relay->done)
		return -EINPROGRESS;
	proxy->trouble = relay->status == GRPC_UNAVAILABLE ? relay->err : (struct err){ 0 };
	if (relay->status != GRPC_OK) {
		*err = relay->err;
		return relay->status;
	}
	proxy->answered++;
	if (strcmp(method, LIST) == 0) {
		grants_review(&proxy->grants);
		return pod_resources_add_devices(buf_str(&relay->reply), &proxy->grants, reply, err);
	}
	buf_add(reply, buf_cstr(&relay->reply), relay->reply.len);
	return 0;
}

static int list(void *ctx, const struct grpc_request *request, struct buf *reply, struct err *err)
{
	return relay_call(ctx, LIST, request, reply, err);
}

static int get(void *ctx, const struct grpc_request *request, struct buf *reply, struct err *err)
{
	return relay_call(ctx, GET, request, reply, err);
}

static int get_allocatable(void *ctx, const struct grpc_request *request, struct buf *reply, struct err *err)
{
	return relay_call(ctx, GET_ALLOCATABLE, request, reply, err);
}

static bool socket_is_ours(const struct proxy *proxy)
{
	struct stat info;

	return proxy->server && lstat(proxy->path, &info) == 0 && info.st_ino == proxy->inode;
}

static void stop_listening(struct proxy *proxy)
{
	if (socket_is_ours(proxy))
		unlink(proxy->path);
	grpc_server_free(TAKE(proxy->server));
	free(TAKE(proxy->path));
	grants_clear(&proxy->grants);
	proxy->trouble = (struct err){ 0 };
}

static int start_listening(struct proxy *proxy, const char *directory, struct err *err)
{
	static const struct grpc_method methods[] = { { LIST, list, release },
		                                      { GET, get, release },
		                                      { GET_ALLOCATABLE, get_allocatable, release } };
	AUTO_FREE char *path = xasprintf("%s/kubelet.sock", directory),
		       *kubelets = kubelet_directory(proxy->context);
	struct stat ours, theirs;

	if (stat(directory, &ours) < 0)
		return err_sys(err, "the socket's directory %s", directory);
	/* While the kubelet is down, its socket would look like one that we had left. */
	if (stat(kubelets, &theirs) == 0 && ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino)
		return err_set(err, EINVAL, "%s is the kubelet's own directory", directory);
	int listener = listen_unix(path, err);
	if (listener < 0)
		return listener;
	proxy->inode = lstat(path, &ours) == 0 ? ours.st_ino : 0;
	proxy->path = TAKE(path);
	proxy->grants = (struct device_grants){ .context = proxy->context, .only_lists = true };
	proxy->service = (struct grpc_service){ methods, ARRAY_LEN(methods), .ctx = proxy };
	proxy->server = grpc_server_on(proxy->context->base, listener, &proxy->service);
	return 0;
}

static void sync_proxy(void *state, const struct context *context, const struct config *config,
                       struct control_report *report)
{
	const char *directory = context->options->pod_resources_dir ?: DEFAULT_DIRECTORY;
	bool wanted = config->gleaner.features[FEATURE_POD_RESOURCES_PROXY];
	struct proxy *proxy = state;
	struct err err;

	proxy->context = proxy->context ?: context;
	if (!wanted || !context->writer->acting || !socket_is_ours(proxy))
		stop_listening(proxy);
	else
		grants_review(&proxy->grants); /* so that an annotation counts as it was first seen */
	if (!wanted && proxy->relays == 0)
		worker_free(TAKE(proxy->worker));

	if (!wanted)
		control_report_set(report, STANDING_OFF, "the gate PodResourcesProxy is off");
	else if (!context->writer->acting)
		control_report_set(report, STANDING_OFF, "would listen on %s/kubelet.sock", directory);
	else if (!proxy->server && start_listening(proxy, directory, &err) < 0)
		control_report_set(report, STANDING_FAILING, "%s", err.text);
	else if (proxy->trouble.code)
		control_report_set(report, STANDING_FAILING, "the last call failed: %s", proxy->trouble.text);
	else
		control_report_set(report, STANDING_IN_FORCE, "listening on %s; calls answered: %lld",
		                   proxy->path, (long long)proxy->answered);
}

static void clear_proxy(void *state)
{
	struct proxy *proxy = state;

	stop_listening(proxy);
	worker_free(proxy->worker);
}

const struct node_control pod_resources_proxy = { "podResourcesProxy", sizeof(struct proxy), sync_proxy,
	                                          clear_proxy };

/* Lets tests drive src/kube: kube-driver [KUBECONFIG [CONTEXT]].
 *
 * Each line of stdin is a JSON command with an "id" and a "do": send, cancel, inform or status. Their other
 * keys are the fields of kube_request or kube_informer_options. Each callback prints a line of JSON. */
#include <event2/buffer.h>
#include <event2/event.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/mem.h"
#include "kube/client.h"
#include "kube/informer.h"
#include "kube/kubeconfig.h"

#define MAX_TASKS 256

struct task {
	int id;
	struct kube_call *call;
	struct kube_informer *informer;
};

struct driver {
	struct kube_client *client;
	struct evbuffer *input;
	struct task tasks[MAX_TASKS];
};

static void print(const struct task *task, const char *event, json_t *fields)
{
	json_object_set_new(fields, "id", json_integer(task->id));
	json_object_set_new(fields, "event", json_string(event));
	json_dumpf(fields, stdout, JSON_COMPACT);
	json_decref(fields);
	putchar('\n');
	fflush(stdout);
}

static void on_done(void *ctx, const struct kube_response *response)
{
	struct task *task = ctx;

	task->call = NULL;
	print(task, "done",
	      json_pack("{si si ss ss si ss%}", "errno", -response->error, "status", response->status,
	                "reason", response->reason, "message", response->message, "retry_after_s",
	                response->retry_after_s, "body", response->body, response->body_len));
}

static void on_list_begin(void *ctx)
{
	print(ctx, "begin", json_object());
}

static void on_list_end(void *ctx)
{
	print(ctx, "end", json_object());
}

static void on_object(void *ctx, enum kube_event event, struct jv object)
{
	static const char *const names[] = { "listed", "added", "modified", "deleted" };

	print(ctx, names[event], json_pack("{ss}", "name", jv_cstr(jv_path(object, "metadata.name"))));
}

static void on_status(void *ctx, const struct kube_informer_status *status)
{
	static const char *const names[] = { "starting", "live", "stale", "absent", "forbidden" };

	print(ctx, names[status->sync],
	      json_pack("{ss si sI sI}", "error", status->last_error, "status", status->http_status,
	                "stale_ms", (json_int_t)status->stale_ms, "errors", (json_int_t)status->errors));
}

static const char *text(const json_t *command, const char *key)
{
	return json_string_value(json_object_get(command, key));
}

static int number(const json_t *command, const char *key)
{
	return (int)json_integer_value(json_object_get(command, key));
}

static void start_call(struct driver *driver, struct task *task, const json_t *command)
{
	const struct kube_request request = {
		.method = text(command, "method"),
		.path = text(command, "path"),
		.body = text(command, "body"),
		.content_type = text(command, "content_type"),
		.server = text(command, "server"),
		.server_pinned_key = text(command, "server_pinned_key"),
		.timeout_ms = number(command, "timeout_ms"),
		.max_body_bytes = (size_t)number(command, "max_body_bytes"),
		.retries = number(command, "retries"),
		.on_done = on_done,
		.ctx = task,
	};

	task->call = kube_send(driver->client, &request);
}

static void start_informer(struct driver *driver, struct task *task, const json_t *command)
{
	const struct kube_informer_options options = {
		.path = text(command, "path"),
		.field_selector = text(command, "field_selector"),
		.label_selector = text(command, "label_selector"),
		.accept = text(command, "accept"),
		.page_size = number(command, "page_size"),
		.list_only = number(command, "list_only"),
		.first_list_from_cache = number(command, "first_list_from_cache"),
		.absent_retry_ms = number(command, "absent_retry_ms"),
		.silence_ms = number(command, "silence_ms"),
		.on_list_begin = on_list_begin,
		.on_list_end = on_list_end,
		.on_object = on_object,
		.on_status = on_status,
		.ctx = task,
	};

	task->informer = kube_informer_start(driver->client, &options);
}

static void obey(struct driver *driver, const json_t *command)
{
	struct task *task = &driver->tasks[number(command, "id") % MAX_TASKS];
	struct str verb = str_of(text(command, "do"));

	task->id = number(command, "id");
	if (str_is(verb, "send")) {
		start_call(driver, task, command);
	} else if (str_is(verb, "inform")) {
		start_informer(driver, task, command);
	} else if (str_is(verb, "status")) {
		struct kube_informer_status status = kube_informer_status(task->informer);
		on_status(task, &status);
	} else {
		kube_cancel(TAKE(task->call));
		kube_informer_free(TAKE(task->informer));
	}
}

static void on_input(evutil_socket_t fd, short what, void *arg)
{
	struct driver *driver = arg;

	if (evbuffer_read(driver->input, fd, -1) <= 0 || !(what & EV_READ))
		event_base_loopbreak(kube_client_base(driver->client));
	for (char *line; (line = evbuffer_readln(driver->input, NULL, EVBUFFER_EOL_LF)); free(line)) {
		json_t *command = json_loads(line, 0, NULL);
		obey(driver, command);
		json_decref(command);
	}
}

static void run(struct driver *driver, struct event_base *base)
{
	struct event *input = event_new(base, STDIN_FILENO, EV_READ | EV_PERSIST, on_input, driver);

	driver->input = evbuffer_new();
	event_add(input, NULL);
	event_base_dispatch(base);
	for (size_t i = 0; i < MAX_TASKS; i++)
		kube_informer_free(driver->tasks[i].informer);
	kube_client_free(driver->client);
	evbuffer_free(driver->input);
	event_free(input);
}

int main(int argc, char **argv)
{
	struct event_base *base = event_base_new();
	struct kubeconfig *config = NULL;
	struct driver driver = { 0 };
	struct err err;

	signal(SIGPIPE, SIG_IGN);
	int rc = kubeconfig_load(argc > 1 ? argv[1] : NULL, &config, &err);
	if (rc == 0)
		rc = kube_client_new(base, config, argc > 2 ? argv[2] : NULL, &driver.client, &err);
	kubeconfig_free(config);
	if (rc == 0)
		run(&driver, base);
	else
		fprintf(stderr, "%s\n", err.text);
	event_base_free(base);
	return rc < 0 ? 2 : 0;
}

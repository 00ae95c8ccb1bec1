#include "agent/undo/uninstall.h"

#include <event2/event.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/jv.h"
#include "base/log.h"
#include "base/mem.h"
#include "kube/client.h"

#define POLL_US 500000
#define ANSWER_MAX_BYTES (32 << 20)

struct uninstall {
	struct kube_client *client;
	struct jv_parser *parser;
	const char *const *agents; /* DaemonSets */
	size_t agent_count;
	char *resets;
};

static int call(const struct uninstall *uninstall, const char *method, const char *group, const char *rest,
                struct jv *answer, struct err *err)
{
	AUTO_BUF struct buf path = BUF(4096);
	AUTO_BUF struct buf body = BUF(ANSWER_MAX_BYTES);

	buf_printf(&path, "%s/namespaces/", group);
	kube_escape(&path, kube_client_namespace(uninstall->client));
	buf_puts(&path, rest);

	struct kube_request request = { method, buf_cstr(&path), .max_body_bytes = ANSWER_MAX_BYTES,
		                        .retries = 3 };
	int r = kube_send_wait(uninstall->client, &request, &body, err);
	return r < 0 ? r : jv_parse(uninstall->parser, buf_str(&body), answer, err);
}

static int call_daemonset(const struct uninstall *uninstall, const char *method, const char *name,
                          struct jv *answer, struct err *err)
{
	AUTO_BUF struct buf rest = BUF(2048);

	buf_puts(&rest, "/daemonsets/");
	kube_escape(&rest, name);
	return call(uninstall, method, "/apis/apps/v1", buf_cstr(&rest), answer, err);
}

/* A DaemonSet restarts what has finished, so success shows in the container's state or in its last one. */
static bool has_reset(struct jv pod, const char **complaint)
{
	struct jv status;

	*complaint = "its pod has not run; is the node down?";
	JV_EACH (status, jv_path(pod, "status.containerStatuses")) {
		struct jv ends[] = { jv_path(status, "lastState.terminated"),
			             jv_path(status, "state.terminated") };

		for (size_t i = 0; i < ARRAY_LEN(ends); i++) {
			struct str message = jv_str(jv_get(ends[i], "message"));

			if (jv_int(jv_get(ends[i], "exitCode"), -1) == 0)
				return true;
			if (jv_present(ends[i]))
				*complaint = message.len ? message.at : "its pod failed and said nothing";
		}
	}
	return false;
}

static void pass_on(struct jv pod, const char *complaint)
{
	struct str line;

	for (struct str rest = str_trim(str_of(complaint)); str_next(&rest, '\n', &line);)
		log_error("node %s, pod %s: %.*s", jv_cstr(jv_path(pod, "spec.nodeName")),
		          jv_cstr(jv_path(pod, "metadata.name")), (int)line.len, line.at);
}

/* Counts the nodes that have been reset; with `complain`, names the others. */
static int64_t count_reset(const struct uninstall *uninstall, bool complain, struct err *err)
{
	AUTO_BUF struct buf next = BUF(4096);
	int64_t count = 0;

	do {
		AUTO_BUF struct buf rest = BUF(16384);
		const char *complaint;
		struct jv page, pod;

		buf_puts(&rest, "/pods?limit=500&labelSelector=gleaner-reset-for%3D");
		kube_escape(&rest, uninstall->agents[0]);
		buf_puts(&rest, "&continue=");
		kube_escape(&rest, buf_cstr(&next));
		if (call(uninstall, "GET", "/api/v1", buf_cstr(&rest), &page, err) < 0)
			return -err->code;
		JV_EACH (pod, jv_get(page, "items")) {
			if (jv_present(jv_path(pod, "metadata.deletionTimestamp")))
				continue; /* left from an earlier attempt */
			if (has_reset(pod, &complaint))
				count++;
			else if (complain)
				pass_on(pod, complaint);
		}
		buf_clear(&next);
		buf_puts(&next, jv_cstr(jv_path(page, "metadata.continue")));
	} while (next.len > 0);
	return count;
}

static int check_progress(const struct uninstall *uninstall, bool complain, struct err *err)
{
	struct jv resets;

	if (call_daemonset(uninstall, "GET", uninstall->resets, &resets, err) < 0)
		return -err->code;
	if (jv_int(jv_path(resets, "status.observedGeneration"), 0) == 0)
		return err_set(err, EAGAIN, "no controller has seen DaemonSet %s", uninstall->resets);

	int64_t nodes = jv_int(jv_path(resets, "status.desiredNumberScheduled"), 0);
	int64_t reset = count_reset(uninstall, complain, err);
	if (reset < 0)
		return (int)reset;
	if (reset < nodes)
		return err_set(err, EAGAIN, "only %" PRId64 " of %" PRId64 " nodes have been reset", reset,
		               nodes);
	log_info("%" PRId64 " of %" PRId64 " nodes have been reset", reset, nodes);
	return 0;
}

static int hand_over(const struct uninstall *uninstall, int64_t wait_ns, struct err *err)
{
	int64_t deadline_ns = add_saturating(clock_mono_ns(), wait_ns);
	struct jv answer;

	/* The agents stay unless something is there to clean up after them. */
	if (call_daemonset(uninstall, "GET", uninstall->resets, &answer, err) < 0)
		return -err->code;

	for (size_t i = 0; i < uninstall->agent_count; i++) {
		int r = call_daemonset(uninstall, "DELETE", uninstall->agents[i], &answer, err);

		if (r < 0 && r != -ENOENT)
			return r;
	}
	log_info("stopping the agents; each node then evicts its batch pods and withdraws its offer");
	for (;; usleep(POLL_US)) {
		bool last = clock_mono_ns() >= deadline_ns;
		int r = check_progress(uninstall, last, err);

		if (r == 0 || last)
			return r;
	}
}

int uninstall_run(const char *kubeconfig, const char *const *daemonsets, size_t count, int64_t wait_ns,
                  struct err *err)
{
	struct event_base *base = event_base_new();
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	AUTO_FREE char *resets = xasprintf("%s-reset", daemonsets[0]);
	struct uninstall uninstall = {
		.parser = parser, .agents = daemonsets, .agent_count = count, .resets = resets
	};

	if (!base)
		return err_sys(err, "start an event loop");

	int r = kube_client_open(base, kubeconfig, &uninstall.client, err);
	if (r == 0) {
		r = hand_over(&uninstall, wait_ns, err);
		kube_client_free(uninstall.client);
	}
	event_base_free(base);
	return r;
}

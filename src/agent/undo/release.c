#include "agent/undo/release.h"

#include "agent/budget/suppressor.h"
#include "agent/enforce/grants.h"
#include "agent/enforce/request.h"
#include "agent/node_controls.h"
#include "enforce/originals.h"

struct listener {
	void (*done)(void *ctx, const char *what);
	void *ctx;
};

/* The same sync that the agent makes, with the kubelet's own values as the desired state. */
static int release_pod(const struct context *context, const struct node_pod *pod, struct listener listener,
                       struct err *err)
{
	__attribute__((cleanup(process_groups_clear))) struct process_groups groups = { agent_resctrl_mount(
		context->options) };
	__attribute__((cleanup(grant_clear))) struct grant nothing = grant_nothing(context->view, pod);
	__attribute__((cleanup(pod_state_clear))) struct pod_state state = { 0 };
	struct cgroup cg = pod_cgroup(context->view, pod);
	struct control_settings settings = CONTROL_SETTINGS_OFF;
	struct sync_request request = sync_request_for(context, &settings, pod);
	char label[POD_LABEL_SIZE];

	request.processes = true;
	request.grant = &nothing;
	request.groups = &groups;
	pod_state_list(&state, cg, &pod->outside, request.now_ns);
	struct sync_result result = pod_sync(&state, &request);
	if (result.err.code)
		return err_set(err, result.err.code, "release pod %s: %s", pod_label(pod, label),
		               result.err.text);
	/* Without its spec its memory settings are still ours, and the next reset must find it. */
	if (!pod->spec && !pod->batch)
		return 0;
	if (pod->spec && pod->batch)
		batch_note_write(cg, NULL);
	AUTO_FREE char *what = xasprintf("pod %s: %s", pod_label(pod, label),
	                                 !pod->batch ? "QoS settings"
	                                 : pod->spec ? "limits and isolation"
	                                             : "isolation");
	listener.done(listener.ctx, what);
	return 0;
}

static void on_control_undone(void *arg, const char *name)
{
	const struct listener *listener = arg;
	AUTO_FREE char *what = xasprintf("%s:", name);

	listener->done(listener->ctx, what);
}

int release_node(const struct context *context, void (*done)(void *ctx, const char *what), void *ctx,
                 struct err *err)
{
	const struct node_view *view = context->view;
	struct listener listener = { done, ctx };
	const struct node_pod *pod;
	struct err later;
	int result = suppress_undo(view, true, err);

	MAP_EACH (pod, &view->pods.by_uid) {
		if (!pod->cgroup_path || (!pod->batch && !held_note_read(pod_cgroup(view, pod))))
			continue;
		int r = release_pod(context, pod, listener, result ? &later : err);
		result = result ?: r;
	}
	int r = node_controls_undo(context, on_control_undone, &listener, result ? &later : err);
	return result ?: r;
}

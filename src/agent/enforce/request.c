#include "agent/enforce/request.h"

#include "base/clock.h"
#include "policy/arith.h"

static int64_t free_below_cap(const struct memory_scope *scope, int64_t cap_pct)
{
	return amount_pct(scope->capacity_bytes, cap_pct) - scope->used_bytes;
}

struct memory_cap_input cap_input_for(const struct context *context, int64_t cap_pct,
                                      const struct node_pod *pod)
{
	const struct memory_scopes *scopes = &context->view->memory;
	const struct memory_scope *tightest = scopes->at;

	for (size_t i = 1; i < scopes->len && tightest->used_bytes != UNSET; i++)
		if (scope_holds(&scopes->at[i], pod) && scopes->at[i].used_bytes != UNSET &&
		    free_below_cap(&scopes->at[i], cap_pct) < free_below_cap(tightest, cap_pct))
			tightest = &scopes->at[i];
	return (struct memory_cap_input){
		.cap_pct = cap_pct,
		.evict_pct = context->config->threshold.used[AMOUNT_MEMORY].upper_pct,
		.capacity_bytes = tightest->capacity_bytes,
		.node_used_bytes = scopes->len ? tightest->used_bytes : UNSET,
		.pod_used_bytes = MAX(pod->unreclaimable_bytes, 0),
		.pod_charged_bytes = pod->with_cache_bytes,
		.current_bytes = NO_LIMIT,
	};
}

struct sync_request sync_request_for(const struct context *context, const struct control_settings *settings,
                                     const struct node_pod *pod)
{
	return (struct sync_request){
		.fs = &context->view->cgroupfs,
		.proc = &context->view->proc,
		.kernel = &context->view->kernel,
		.settings = settings,
		.now_ns = clock_mono_ns(),
		.spec = pod->spec,
		.service = !pod->batch,
		.qos = pod->qos,
		.share_mcpu = NO_LIMIT,
		.cpu_ns = pod->cpu_ns,
		.cap = cap_input_for(context, settings->cap_pct, pod),
	};
}

char *agent_resctrl_mount(const struct agent_options *options)
{
	return options->resctrl ? xstrdup(options->resctrl) : xasprintf("%s/fs/resctrl", options->sysfs);
}

#include "agent/undo/reset.h"
#include "agent/undo/uninstall.h"
#include "base/timestamp.h"
#include "cli/agent_flags.h"
#include "cli/commands.h"
#include "cli/output.h"

static void print_line(const char *line)
{
	output_line("%s", line);
}

static void clear_list(flag_list *list)
{
	free((void *)list->at);
}

int cmd_reset(int argc, char **argv)
{
	struct agent_options options = agent_default_options();
	struct reset_options reset = { .say = print_line };
	__attribute__((cleanup(clear_list))) flag_list daemonsets = { 0 };
	int64_t wait_ns =
		240 * NS_PER_S; /* under Helm's five minutes, so that our account is the one shown */
	const struct flag flags[] = {
		AGENT_CLUSTER_FLAGS(&options),
		{ "evict", 0, NULL, "Evict the pods that hold the offer, batch or mid", .on = &reset.evict },
		{ "dry-run", 0, NULL, "Say what would be undone", .on = &options.dry_run },
		AGENT_HOST_FLAGS(&options),
		AGENT_RESCTRL_FLAG(&options),
		{ "daemonset", 0, "NAME",
		  "For the chart: delete these agents, and wait until NAME-reset has reset each node. "
		  "Repeat it for each pool",
		  .list = &daemonsets },
		{ "wait", 0, "DURATION", "How long --daemonset waits (default 4m)", .duration_ns = &wait_ns },
		{ 0 },
	};
	const struct usage usage = {
		.synopsis = "gleaner reset [flags]",
		.description = "Undoes every cgroup and Node change that the agent made. Run it on the\n"
			       "node, once the agent has stopped. While pods hold batch resources, the\n"
			       "offer shrinks to what they hold and the exit status is 1, unless they are\n"
			       "evicted.",
		.examples = "  gleaner reset --node-name worker-1\n"
			    "  gleaner reset --node-name worker-1 --evict",
		.flags = { flags },
	};
	struct err err;
	int r = flags_parse(&usage, argc, argv);

	if (r <= 0)
		return flags_exit(r);
	r = daemonsets.len ? uninstall_run(options.kubeconfig, daemonsets.at, daemonsets.len, wait_ns, &err)
	                   : agent_reset(&options, &reset, &err);
	if (r < 0)
		return output_error("%s", err.text);
	return r ? EXIT_NO : EXIT_YES;
}

#include "agent/agent.h"
#include "cli/agent_flags.h"
#include "cli/check_config.h"
#include "cli/commands.h"
#include "cli/output.h"

int cmd_agent(int argc, char **argv)
{
	struct agent_options options = agent_default_options();
	bool check = false;
	const struct flag flags[] = {
		AGENT_CLUSTER_FLAGS(&options),
		{ "config", 0, "FILE", "YAML settings, reloaded when they change",
		  .text = &options.config_path },
		{ "check-config", 0, NULL, "Check that file, or the one named last, and exit", .on = &check },
		{ "listen", 0, "HOST:PORT", "For metrics, health and status (default :9316)",
		  .text = &options.listen },
		{ "dry-run", 0, NULL, "Decide and report, but change nothing", .on = &options.dry_run },
		AGENT_HOST_FLAGS(&options),
		AGENT_RESCTRL_FLAG(&options),
		{ "state-dir", 0, "DIR", "Where to keep the prediction (default: nowhere)",
		  .text = &options.state_dir },
		{ "nri-socket", 0, "PATH", "The runtime's NRI socket (default /var/run/nri/nri.sock)",
		  .text = &options.nri_socket },
		{ "xpu-device-infos-dir", 0, "DIR", "Files that describe accelerators (default: as koordlet)",
		  .text = &options.xpu_dir },
		{ "pod-resources-proxy-path", 0, "DIR",
		  "For PodResourcesProxy's socket (default: as koordlet)",
		  .text = &options.pod_resources_dir },
		{ 0 },
	};
	const struct usage usage = {
		.synopsis = "gleaner agent [flags]",
		.description = "Offers this node's idle CPU and memory to batch pods, holds them to their\n"
			       "limits and out of the services' way, and reports what the node has. Runs\n"
			       "as root, in the host's PID namespace.",
		.examples = "  gleaner agent --node-name worker-1 --config /etc/gleaner/config.yaml\n"
			    "  gleaner agent --node-name worker-1 --dry-run\n"
			    "  gleaner agent --check-config config.yaml",
		.flags = { flags },
		.takes_command = true,
	};
	struct err err;
	int r = flags_parse(&usage, argc, argv);

	if (r <= 0)
		return flags_exit(r);
	if (check && !options.config_path && r < argc)
		options.config_path = argv[r++];
	if (r < argc)
		return output_error("unexpected argument \"%s\"; see \"gleaner agent --help\"", argv[r]);
	if (check)
		return check_config(options.config_path);
	return agent_run(&options, &err) < 0 ? output_error("%s", err.text) : EXIT_YES;
}

#include "agent/agent.h"
#include "cli/commands.h"
#include "cli/koordlet_flags.h"
#include "cli/output.h"

static const char help[] =
	"This is Gleaner's node agent under the command line of Koordinator's koordlet.\n\n"
	"Usage:\n  NODE_NAME=NAME koordlet [flags]\n\n"
	"Examples:\n  koordlet -feature-gates=BECPUEvict=true,BEMemoryEvict=true,Accelerators=true\n\n"
	"Flags:\n"
	"  -addr HOST:PORT                     where to serve metrics and status (default :9316)\n"
	"  -feature-gates NAME=BOOL,...        koordlet's gates, AllAlpha and AllBeta too\n"
	"  -cgroup-root-dir DIR                default /host-cgroup; /sys/fs/cgroup in hostMode\n"
	"  -sys-root-dir DIR                   default /host-sys; /sys in hostMode\n"
	"  -proc-root-dir DIR                  default /proc\n"
	"  -var-lib-kubelet-dir DIR            default /var/lib/kubelet\n"
	"  -kubeconfig FILE                    default: as kubectl, or the pod's service account\n"
	"  -cpu-evict-cool-time-seconds N      default 20\n"
	"  -memory-evict-cool-time-seconds N   default 4\n"
	"  -enable-node-metric-report=BOOL     default true\n"
	"  -disable-query-kubelet-config       report neither the kubelet's policy nor its pinned CPUs\n"
	"  -config FILE, -kubelet-cgroup-root /NAME, -dry-run   as for \"gleaner agent\"\n\n"
	"hostMode is chosen by agent_mode=hostMode in the environment.\n"
	"koordlet's other flags and gates are accepted, and named in the log as having no effect.\n";

int cmd_koordlet(int argc, char **argv)
{
	__attribute__((cleanup(koordlet_options_clear))) struct koordlet_options koordlet = { 0 };
	struct agent_options options = agent_default_options();
	bool in_container = !str_is(str_of(getenv("agent_mode")), "hostMode");
	struct err err;

	int rc = koordlet_flags_parse(argc, argv, in_container, &options, &koordlet, &err);
	if (rc == KOORDLET_HELP) {
		fputs(help, stdout);
		return EXIT_YES;
	}
	if (rc < 0)
		return output_error("%s", err.text);
	if (!options.node_name || !options.node_name[0])
		return output_error("set NODE_NAME to the name of this node");
	return agent_run(&options, &err) < 0 ? output_error("%s", err.text) : EXIT_YES;
}

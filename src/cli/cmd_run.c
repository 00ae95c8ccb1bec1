#include "run/run.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "host/child.h"

static int load_config(const char *path, struct config *config, struct err *err)
{
	int r = path ? config_load(path, config, err) : 0;

	if (r == 0 && config->threshold.suppress_policy == SUPPRESS_CPUSET)
		return err_set(err, EINVAL,
		               "%s: cpuSuppressPolicy cpuset is for the agent only; use adaptive or cfsQuota",
		               path);
	return r;
}

static int fail(const char *why)
{
	output_error("%s", why);
	return CHILD_OUR_FAILURE;
}

int cmd_run(int argc, char **argv)
{
	struct config config = config_defaults();
	struct run_options options = { .config = &config };
	const char *config_path = NULL;
	const struct flag flags[] = {
		{ "config", 0, "FILE", "Settings, in the agent's format", .text = &config_path },
		{ "verbose", 'v', NULL, "Say how the command is isolated, and each change of its CPU budget",
		  .on = &options.verbose },
		{ "quiet", 'q', NULL, "Do not warn when no cgroup can be made", .on = &options.quiet },
		{ 0 },
	};
	const struct usage usage = {
		.synopsis = "gleaner run [flags] -- COMMAND [ARG...]",
		.description = "Runs a command and its children in this host's idle capacity. They yield\n"
			       "the CPU to everything else, and are stopped if memory is nearly gone.\n"
			       "Full protection needs root. Exits as the command does; 125 is gleaner's\n"
			       "own failure, 126 and 127 a command that cannot be run or found.",
		.examples = "  sudo gleaner run -- make -j8\n"
			    "  gleaner run --config gentle.yaml -- ./backup.sh",
		.flags = { flags },
		.takes_command = true,
	};
	struct err err;
	int first = flags_parse(&usage, argc, argv);

	if (first <= 0)
		return first == FLAGS_HELPED ? 0 : CHILD_OUR_FAILURE;
	if (first == argc)
		return fail("no command to run; for example: gleaner run -- make -j8");
	if (load_config(config_path, &config, &err) < 0)
		return fail(err.text);
	options.argv = argv + first;
	int status = run_as_batch(&options, &err);
	return status < 0 ? fail(err.text) : status;
}

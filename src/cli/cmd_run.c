#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "host/child.h"
#include "model/quantity.h"
#include "run/adopt.h"
#include "run/run.h"

static int load_config(const char *path, struct config *config, struct err *err)
{
	int r = path ? config_load(path, config, err) : 0;

	if (r == 0 && config->threshold.suppress_policy == SUPPRESS_CPUSET)
		return err_set(err, EINVAL,
		               "%s: cpuSuppressPolicy cpuset is for the agent only; use adaptive or cfsQuota",
		               path);
	return r;
}

static int parse_pid(const char *value, void *target, struct err *err)
{
	int64_t id;

	if (!str_to_int(str_trim(str_of(value)), &id) || id <= 0 || id > INT32_MAX)
		return err_set(err, EINVAL, "\"%s\" is not the id of one process", value);
	if (*(pid_t *)target)
		return err_set(err, EINVAL, "one run adopts one process, with its descendants");
	*(pid_t *)target = (pid_t)id;
	return 0;
}

static int parse_unit(const char *value, void *target, struct err *err)
{
	if (*(const char **)target)
		return err_set(err, EINVAL, "one run adopts one unit");
	*(const char **)target = value;
	return 0;
}

static int parse_memory(const char *value, void *target, struct err *err)
{
	struct quantity quantity;

	if (quantity_parse(str_trim(str_of(value)), &quantity, NULL) < 0)
		return err_set(err, EINVAL, "\"%s\" is not an amount such as 512Mi, 4Gi or 2G", value);
	if (quantity_floor(quantity) < 1 << 20)
		return err_set(err, EINVAL,
		               "%s is less than 1Mi; a plain number is bytes, and m is thousandths of one",
		               value);
	*(int64_t *)target = quantity_floor(quantity);
	return 0;
}

/* A message if the flags do not go together, or NULL. */
static const char *conflict(const struct run_options *options, bool has_command, bool has_user, bool release)
{
	int targets = has_command + (options->pid != 0) + (options->unit != NULL) + release;

	if (targets == 0)
		return "no command to run; for example: gleaner run -- make -j8";
	if (targets > 1)
		return "give only one of a command, --pid, --unit and --release";
	if (has_user && !has_command)
		return "--user needs a command; the user of a running process cannot be changed";
	if (options->memory_bytes != NO_LIMIT && (options->pid || release))
		return "--memory needs a command or --unit; what a running process holds stays charged to "
		       "its own cgroup";
	return NULL;
}

static int run_command(struct run_options options, const char *user_text, struct err *err)
{
	__attribute__((cleanup(run_user_free))) struct run_user user = { 0 };

	if (user_text && run_user_find(user_text, &user, err) < 0)
		return err_wrap(err, "--user");
	options.user = user_text ? &user : NULL;
	return run_as_batch(&options, err);
}

static int fail(const char *why)
{
	output_error("%s", why);
	return CHILD_OUR_FAILURE;
}

int cmd_run(int argc, char **argv)
{
	struct config config = config_defaults();
	struct run_options options = { .config = &config, .memory_bytes = NO_LIMIT, .idle_io = true };
	const char *config_path = NULL, *user = NULL;
	bool release = false;
	const struct flag flags[] = {
		{ "pid", 0, "PID", "Adopt this running process and its descendants", .parse = parse_pid,
		  .target = &options.pid },
		{ "unit", 0, "NAME", "Adopt this running systemd unit", .parse = parse_unit,
		  .target = &options.unit },
		{ "release", 0, NULL, "Put back what a Gleaner that was killed had adopted", .on = &release },
		{ "user", 0, "USER[:GROUP]", "Run the command as this user", .text = &user },
		{ "memory", 0, "SIZE", "The most memory that the work may use, such as 4Gi",
		  .parse = parse_memory, .target = &options.memory_bytes },
		{ "idle-io", 0, NULL, "Give the work the idle I/O priority (default true)",
		  .on = &options.idle_io },
		{ "config", 0, "FILE", "Settings, in the agent's format", .text = &config_path },
		{ "verbose", 'v', NULL, "Say how the command is isolated, and each change of its CPU budget",
		  .on = &options.verbose },
		{ "quiet", 'q', NULL, "Do not warn when no cgroup can be made, nor say what is adopted",
		  .on = &options.quiet },
		{ 0 },
	};
	const struct usage usage = {
		.synopsis = "gleaner run [flags] -- COMMAND [ARG...]\n"
			    "  gleaner run [flags] --pid PID | --unit NAME",
		.description = "Runs a command and its children in this host's idle capacity. They yield\n"
			       "the CPU to everything else, and are stopped if memory is nearly gone.\n"
			       "Full protection needs root. Exits as the command does; 125 is gleaner's\n"
			       "own failure, 126 and 127 a command that cannot be run or found.\n\n"
			       "With --pid or --unit it adopts work that is running already, until that\n"
			       "ends or gleaner is stopped. Then it puts everything back.",
		.examples = "  sudo gleaner run -- make -j8\n"
			    "  sudo gleaner run --user builder --memory 8Gi -- make -j8\n"
			    "  sudo gleaner run --unit backup.service\n"
			    "  gleaner run --config gentle.yaml -- ./backup.sh",
		.flags = { flags },
		.takes_command = true,
	};
	struct err err;
	int first = flags_parse(&usage, argc, argv);

	if (first <= 0)
		return first == FLAGS_HELPED ? 0 : CHILD_OUR_FAILURE;
	const char *why = conflict(&options, first < argc, user, release);
	if (why)
		return fail(why);
	if (load_config(config_path, &config, &err) < 0)
		return fail(err.text);
	options.argv = first < argc ? argv + first : NULL;
	int status = options.argv ? run_command(options, user, &err)
	             : release    ? release_abandoned(&err)
	                          : adopt_as_batch(&options, &err);
	return status < 0 ? fail(err.text) : status;
}

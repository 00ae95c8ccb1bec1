#include <signal.h>
#include <stdio.h>

#include "base/mem.h"
#include "cli/commands.h"
#include "cli/output.h"

static const struct command {
	const char *name, *summary;
	int (*run)(int argc, char **argv);
} commands[] = {
	{ "agent", "Offer this node's idle capacity and keep batch pods out of the way", cmd_agent },
	{ "run", "Run a command in this host's idle capacity, with no Kubernetes", cmd_run },
	{ "node", "Show this machine's CPUs, GPUs, cgroups and protections", cmd_node },
	{ "status", "Show what a running agent sees, decided and why", cmd_status },
	{ "reset", "Undo every cgroup and Node change that the agent made", cmd_reset },
	{ "convert", "Rewrite manifests so that they run in idle capacity", cmd_convert },
	{ "admit", "Do that as a webhook, for namespaces that opt in", cmd_admit },
	{ "savings", "Show the CPU, memory and money that batch work has saved", cmd_savings },
	{ "model", "Show each cluster's resource summary and grades", cmd_model },
	{ "fit", "Count how many more replicas fit in each cluster", cmd_fit },
	{ "why", "Say what keeps a Pending pod off each node", cmd_why },
	{ "place", "Divide a workload's replicas over clusters", cmd_place },
	{ "fleet", "Keep those answers live for Karmada and for HTTP", cmd_fleet },
};

static void usage(FILE *out)
{
	fputs("Gleaner runs batch work in idle capacity and says which cluster can hold a workload.\n\n"
	      "Usage:\n  gleaner COMMAND [flags]\n\nCommands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
	fputs("  version  Print the version\n\n"
	      "Examples:\n  gleaner run -- make -j8\n  gleaner fit -f job.yaml --all-contexts\n\n"
	      "\"gleaner COMMAND --help\" describes a command.\n",
	      out);
}

static int run_command(int argc, char **argv)
{
	const char *names[ARRAY_LEN(commands)];

	for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
		names[i] = commands[i].name;
		if (strcmp(argv[0], names[i]) == 0)
			return commands[i].run(argc, argv);
	}
	const char *meant = str_closest(str_of(argv[0]), names, ARRAY_LEN(names));
	if (meant)
		return output_error("unknown command \"%s\"; did you mean \"%s\"?", argv[0], meant);
	return output_error("unknown command \"%s\"; see \"gleaner --help\"", argv[0]);
}

static int dispatch(int argc, char **argv)
{
	if (argc > 0 && strcmp(basename(argv[0]), "koordlet") == 0)
		return cmd_koordlet(argc, argv);
	if (argc < 2) {
		usage(stderr);
		return EXIT_ERROR;
	}
	struct str word = str_of(argv[1]);
	if (str_is(word, "help") && argc > 2)
		return run_command(2, (char *[]){ argv[2], "--help", NULL });
	if (str_is(word, "help") || str_is(word, "--help") || str_is(word, "-h")) {
		usage(stdout);
		return EXIT_YES;
	}
	if (str_is(word, "version") || str_is(word, "--version")) {
		puts("gleaner " GLEANER_VERSION);
		return EXIT_YES;
	}
	return run_command(argc - 1, argv + 1);
}

static void on_broken_pipe(int signal_number)
{
	(void)signal_number;
}

int main(int argc, char **argv)
{
	/* A closed socket is an error to handle. Unlike SIG_IGN, a handler is not passed on to what we
	 * execute. */
	if (signal(SIGPIPE, on_broken_pipe) == SIG_IGN)
		signal(SIGPIPE, SIG_IGN);

	int status = dispatch(argc, argv);
	if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
		return output_error("write the results: %s", strerror(errno));
	return status;
}

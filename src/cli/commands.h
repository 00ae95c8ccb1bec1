/* The commands. Each gets its own name as argv[0] and returns the exit status. */
#pragma once

enum exit_status {
	EXIT_YES = 0,
	EXIT_NO = 1, /* a clean "no": it does not fit */
	EXIT_ERROR = 2,
	EXIT_UNDETERMINED = 3, /* a cluster is unknown, or only an upper bound says yes */
};

int cmd_agent(int argc, char **argv);
int cmd_run(int argc, char **argv);
int cmd_node(int argc, char **argv);
int cmd_status(int argc, char **argv);
int cmd_reset(int argc, char **argv);
int cmd_convert(int argc, char **argv);
int cmd_admit(int argc, char **argv);
int cmd_savings(int argc, char **argv);
int cmd_model(int argc, char **argv);
int cmd_fit(int argc, char **argv);
int cmd_why(int argc, char **argv);
int cmd_place(int argc, char **argv);
int cmd_fleet(int argc, char **argv);
/* The agent under koordlet's command line; chosen by the name of the binary. */
int cmd_koordlet(int argc, char **argv);

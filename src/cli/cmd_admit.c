#include "cli/commands.h"
#include "cli/output.h"

int cmd_admit(int argc, char **argv)
{
	(void)argc;
	return output_error("%s is not built yet", argv[0]);
}

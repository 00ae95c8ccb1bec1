/* `gleaner agent --check-config`. */
#pragma once

/* Prints what an agent would say of the file, and returns the exit status. `path` may be NULL. */
int check_config(const char *path);

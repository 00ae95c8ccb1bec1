/* The user that `gleaner run --user` runs its command as. */
#pragma once

#include <sys/types.h>

#include "base/err.h"
#include "base/mem.h"

struct run_user {
	uid_t uid;
	gid_t gid;
	VEC(gid_t) groups;
	char *name, *home, *shell;
};

/* `text` is USER or USER:GROUP, each a name or a number. Free `out` in any case. */
int run_user_find(const char *text, struct run_user *out, struct err *err);
/* In the process that will become the command: its ids, groups and environment, for good. */
int run_user_become(const struct run_user *user, struct err *err);
void run_user_free(struct run_user *user);

/* Versions as semver.org 2.0.0 has them. */
#pragma once

#include "base/str.h"

struct semver {
	int64_t numbers[3];    /* major, minor and patch */
	struct str prerelease; /* empty for a release */
};

bool semver_parse(struct str text, struct semver *ret);
/* -1, 0 or 1, for two valid ones. */
int semver_compare(struct str left, struct str right);

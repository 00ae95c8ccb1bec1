/* What koordlet's command line sets that the configuration has no key for. */
#pragma once

#include "base/mem.h"

struct koordlet_options {
	bool huge_pages;            /* gate HugePageReport */
	bool kubelet_ignored;       /* -disable-query-kubelet-config: report no policy and no pinned CPUs */
	char *resctrl, *nri_socket; /* each made of two flags */
	VEC(char *) ignored;        /* flags and gates that were accepted and have no effect */
};

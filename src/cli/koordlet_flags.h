/* koordlet's command line, in the syntax of Go's flag package. */
#pragma once

#include "agent/options.h"
#include "config/koordlet.h"

enum {
	KOORDLET_HELP = 1
};

/*
 * Lays koordlet's defaults, then its flags, over `options`; text points into argv. `in_container` picks
 * the chart's mount points. Returns 0, KOORDLET_HELP or an error. Either way, clear `koordlet` afterwards.
 */
int koordlet_flags_parse(int argc, char **argv, bool in_container, struct agent_options *options,
                         struct koordlet_options *koordlet, struct err *err);
void koordlet_options_clear(struct koordlet_options *koordlet);

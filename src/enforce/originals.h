/*
 * The notes that let an optional control be undone, by this agent or a later one.
 *
 * user.gleaner.held, on a pod's cgroup, has the names of the controls that have been set on it.
 * user.gleaner.NAME, on each cgroup whose file a control has changed, is "ORIGINAL OURS PREVIOUS": the value
 * to go back to, the one that we are about to write, and the one that this replaces, in case we die in
 * between. If the file has neither of the last two, its owner has written it since, and that is the original
 * now.
 */
#pragma once

#include "enforce/control.h"

/* A bit for each control. */
unsigned held_note_read(struct cgroup pod);
void held_note_write(struct cgroup pod, unsigned held);

/* `after_koordlet` is as in struct grant. */
int64_t original_value(const struct control *control, struct cgroup cg, int64_t current, bool after_koordlet);
/* In the kernel's unit, as are the other values here. */
int64_t original_target(const struct control *control, int64_t original, struct desired desired,
                        struct control_value current);
/* Call before writing `target`. */
void original_note_write(const struct control *control, struct cgroup cg, int64_t original, int64_t target,
                         int64_t current);
void original_note_remove(const struct control *control, struct cgroup cg);

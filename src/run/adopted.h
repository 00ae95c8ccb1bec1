/* The processes of an adoption: which may be adopted, which belong to it, and the settings of their threads.
 */
#pragma once

#include "run/adoption.h"

/* Why this process must be left alone, as the end of a sentence that starts "it"; or NULL. */
const char *adopted_refusal(const struct adoption *adoption, const struct task *process);

/* Adds to `family` those of its descendants that are in the cgroups `home` and may be adopted. */
void adopted_add_descendants(const struct adoption *adoption, pid_list *family);
/* Replaces `out` with the processes that belong to the adoption now. */
void adopted_processes(const struct adoption *adoption, pid_list *out);

/* Notes the threads of `processes` that are new, and forgets those that have ended. Returns how many are new.
 */
size_t adopted_note(struct adoption *adoption, const pid_list *processes);
/* Gives the noted threads the idle I/O priority, the OOM score and `class`, unless that is THREAD_NORMAL. */
int adopted_demote(const struct adoption *adoption, enum thread_class class, struct err *err);
/* Undoes that, and returns how many threads needed it. A setting that a thread has changed since then stays.
 */
int adopted_restore(const struct adoption *adoption, struct err *err);

/* The note of the thread that has this id now, or NULL. */
const struct adopted_thread *adopted_find(const struct adoption *adoption, pid_t thread);

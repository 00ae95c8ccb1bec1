/* An adoption's record as a JSON file in its directory. */
#pragma once

#include "run/adoption.h"

/* Replaces the file in one step. */
int adoption_record_write(int directory, const struct adoption *adoption, struct err *err);
/* -ENOENT if there is none. The caller frees out->threads.at in any case. */
int adoption_record_read(int directory, struct adoption *out, struct err *err);
void adoption_record_remove(int directory);

/* What the catalog knows of each operator. Each `object` is a whole object, or the part that stands for one.
 */
#pragma once

#include "jobs/draft.h"

/* Whether the kind is known to make no pods. */
bool is_podless(struct str group, const char *kind);

void native_read(struct field object);
void jobset_read(struct field object);

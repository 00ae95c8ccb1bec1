/* Slips of typing and indentation that would silently drop a constraint from a pod template. The API server
 * refuses them too. Errors start with the path of the field. */
#pragma once

#include "base/jv.h"

int template_check(struct jv template, struct err *err);
/* Refuses fields of a pod's spec in an object that is not one. */
int template_check_strays(struct jv object, struct err *err);

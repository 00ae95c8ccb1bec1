/* Whether applying a file would change a workload's pod template. A cluster's copy has defaults that the file
 * lacks, spells its quantities its own way, and may have fields of other managers, which applying leaves. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define FIELD_MANAGER "gleaner"

/* Compares spec.template of the two objects. */
bool revision_changes(const json_t *file, const json_t *live);

/* The same for two pod templates, of which it is not known who set which field. */
bool revision_template_changes(const json_t *file, const json_t *stored);

/* Whether the pod has another image, command or request than the template. Admission changes much else. */
bool revision_outdates(const json_t *template, const json_t *pod);

/* The value that a field, such as "spec.strategy.type", will have once the file is applied. NULL for the
 * default. */
const json_t *revision_field(const json_t *file, const json_t *live, const char *path);

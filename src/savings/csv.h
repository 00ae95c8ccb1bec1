/* The report as CSV, in which no name can become a spreadsheet's formula. */
#pragma once

#include <jansson.h>
#include <stdio.h>

void savings_csv(const json_t *report, FILE *out);

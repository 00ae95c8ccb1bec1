/* The agent's series, in koordlet's two sets. */
#pragma once

struct parts;
struct buf;

void metrics_external(const struct parts *parts, struct buf *out);
/* Ours, which start gleaner_, are among these. */
void metrics_internal(const struct parts *parts, struct buf *out);

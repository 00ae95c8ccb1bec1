/* Prometheus's text format, appended to a buffer. Write a family's header, then all its samples:
 *
 *	prom_family(out, "gleaner_pods", PROM_GAUGE, "Pods on this node.");
 *	prom_int(out, "gleaner_pods", PROM_LABELS("class", "batch"), 3);
 */
#pragma once

#include <stdint.h>

struct buf;

#define PROM_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

enum prom_type {
	PROM_GAUGE,
	PROM_COUNTER,
	PROM_HISTOGRAM
};

/* Name, value, name, value... Values may be any bytes; a NULL value reads as "". */
#define PROM_LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

void prom_family(struct buf *out, const char *name, enum prom_type type, const char *help);
/* `labels` is PROM_LABELS(...) or NULL. */
void prom_int(struct buf *out, const char *name, const char *const *labels, int64_t value);
void prom_real(struct buf *out, const char *name, const char *const *labels, double value);

/* For many samples that begin alike: prom_stem makes the name and the first labels, at least one, only once.
 */
void prom_stem(struct buf *stem, const char *name, const char *const *labels);
void prom_real_from(struct buf *out, const struct buf *stem, const char *const *more_labels, double value);

#define PROM_MAX_BUCKETS 16

/* Set `bounds` (ascending) and `bound_count`, and zero the rest. */
struct prom_histogram {
	const double *bounds;
	int bound_count;
	int64_t counts[PROM_MAX_BUCKETS + 1];
	double sum;
};

void prom_observe(struct prom_histogram *histogram, double value);
/* Writes NAME_bucket, NAME_sum and NAME_count. */
void prom_histogram(struct buf *out, const char *name, const char *const *labels,
                    const struct prom_histogram *histogram);

/* Reads the ledger's series from an agent's page of metrics. */
#pragma once

#include "base/mem.h"
#include "savings/sheet.h"

/* Each series' value, by the hash of its name and labels, in the order of the hashes. */
typedef VEC(struct scraped {
	uint64_t hash;
	double value;
}) scraped_values;

void scrape_remember(struct str page, scraped_values *values);

/*
 * Adds what the agent counted since `before`, as one second's worth. The pool is the node's value of
 * `pool_label`, or with NULL the agent's own name for it. False if the agent counted no time.
 */
bool scrape_add_rates(struct str page, const scraped_values *before, const char *pool_label,
                      struct sheet *sheet);

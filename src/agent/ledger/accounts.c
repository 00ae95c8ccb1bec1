#include "agent/ledger/accounts.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/mem.h"
#include "base/prom.h"

/* Long enough for a scrape to see the final totals, even if Prometheus is restarting. */
#define KEPT_FOR_NS (900 * NS_PER_S)

enum {
	ACCOUNTS_MAX = 512,
	KEY_SIZE = 384,
};

static const struct {
	enum usage_kind first, last;
} kinds_of[] = {
	[ACCOUNT_NODE] = { KIND_ALLOCATABLE, KIND_OFFERED },
	[ACCOUNT_SERVICES] = { KIND_SERVICES_REQUESTED, KIND_SERVICES_USED },
	[ACCOUNT_JOBS] = { KIND_JOBS_REQUESTED, KIND_JOBS_USED },
	[ACCOUNT_BATCH] = { KIND_BATCH_REQUESTED, KIND_LOST },
};

static struct account *find(const struct accounts *accounts, enum account_class class, const char *pool,
                            const char *namespace, char key[KEY_SIZE])
{
	/* This runs for every pod each second, where snprintf would be most of the ledger's cost. */
	key[0] = (char)('0' + class);
	str_copy(key + 1, KEY_SIZE / 2, str_of(namespace));
	size_t len = strlen(key);
	key[len++] = '/';
	str_copy(key + len, KEY_SIZE - len, str_of(pool));
	return map_get(&accounts->by_key, str_of(key));
}

struct account *accounts_get(struct accounts *accounts, enum account_class class, const char *pool,
                             const char *namespace, int64_t now_ns)
{
	char key[KEY_SIZE];
	struct account *account = find(accounts, class, pool, namespace, key);

	if (!account && accounts->by_key.len >= ACCOUNTS_MAX) {
		namespace = "";
		account = find(accounts, class, pool, namespace, key);
	}
	if (!account) {
		account = xcalloc(1, sizeof(*account));
		account->class = class;
		account->key = xstrdup(key);
		account->pool = xstrdup(pool);
		account->namespace = xstrdup(namespace);
		account->since_unix_s = clock_wall_ns() / NS_PER_S;
		map_put(&accounts->by_key, str_of(account->key), account);
	}
	account->charged_ns = now_ns;
	return account;
}

static void account_free(struct account *account)
{
	free(account->key);
	free(account->pool);
	free(account->namespace);
	free(account);
}

void accounts_expire(struct accounts *accounts, int64_t now_ns)
{
	VEC(struct account *) stale = { 0 };
	struct account *account;

	MAP_EACH (account, &accounts->by_key)
		if (now_ns - account->charged_ns > KEPT_FOR_NS)
			*VEC_PUSH(&stale) = account;
	VEC_EACH (each, &stale)
		account_free(map_remove(&accounts->by_key, str_of((*each)->key)));
	free((void *)stale.at);
}

/* `label` may be NULL. The namespace is not called `namespace`, which a scrape sets to the agent's own. */
static void put(struct buf *out, const char *name, const char *node_name, const struct account *account,
                const char *label, const char *text, double value)
{
	char since[24];

	snprintf(since, sizeof(since), "%" PRId64, account->since_unix_s);
	prom_real(out, name,
	          PROM_LABELS("node", node_name, "node_pool", account->pool, "pod_namespace",
	                      account->namespace, "since", since, label, text),
	          value);
}

static void put_totals(const struct accounts *accounts, const char *name, enum amount resource,
                       const char *node_name, struct buf *out)
{
	/* Digits that mean nothing would only cost Prometheus space. */
	double steps = resource == AMOUNT_CPU ? 1000 : 1;
	const struct account *account;

	MAP_EACH (account, &accounts->by_key)
		for (enum usage_kind kind = kinds_of[account->class].first;
		     kind <= kinds_of[account->class].last; kind++)
			put(out, name, node_name, account, "kind", usage_kind_name(kind),
			    round(account->total[kind][resource] * steps) / steps);
}

void accounts_metrics(const struct accounts *accounts, const char *node_name, bool dry_run, struct buf *out)
{
	const struct account *account;

	prom_family(out, SERIES_SECONDS, PROM_COUNTER, "Time that the gleaner_accounted series cover.");
	MAP_EACH (account, &accounts->by_key)
		if (account->class == ACCOUNT_NODE)
			put(out, SERIES_SECONDS, node_name, account, "dry_run", dry_run ? "true" : "false",
			    round(account->seconds * 1000) / 1000);
	prom_family(out, SERIES_CPU, PROM_COUNTER, "Cores times seconds, by namespace and kind.");
	put_totals(accounts, SERIES_CPU, AMOUNT_CPU, node_name, out);
	prom_family(out, SERIES_MEMORY, PROM_COUNTER, "Bytes times seconds, by namespace and kind.");
	put_totals(accounts, SERIES_MEMORY, AMOUNT_MEMORY, node_name, out);
	prom_family(out, SERIES_EVICTIONS, PROM_COUNTER, "Pods evicted or killed, by namespace.");
	MAP_EACH (account, &accounts->by_key)
		if (account->class == ACCOUNT_BATCH)
			put(out, SERIES_EVICTIONS, node_name, account, NULL, NULL,
			    (double)account->evictions);
}

void accounts_clear(struct accounts *accounts)
{
	struct account *account;

	MAP_EACH (account, &accounts->by_key)
		account_free(account);
	map_free(&accounts->by_key);
}

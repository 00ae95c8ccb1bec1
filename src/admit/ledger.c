#include "admit/ledger.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/timestamp.h"

struct ledger_entry {
	char owner[OWNER_KEY_SIZE];
	char subject[UID_SIZE]; /* a pod's UID, or "waited" */
	uint64_t owner_hash;
	int64_t noted_unix_s;
	int64_t pods_at_once; /* 0 for a wait */
	bool shared;          /* the ConfigMap has it */
};

typedef char ledger_key[OWNER_KEY_SIZE + UID_SIZE];

static const char *key_of(const struct ledger_entry *entry, ledger_key key)
{
	snprintf(key, sizeof(ledger_key), "%s.%s", entry->owner, entry->subject);
	return key;
}

void ledger_clear(struct ledger *ledger)
{
	free(ledger->entries.at);
	*ledger = (struct ledger){ 0 };
}

static struct ledger_entry *find(const struct ledger *ledger, const struct ledger_entry *like)
{
	VEC_EACH (entry, &ledger->entries)
		if (entry->owner_hash == like->owner_hash && strcmp(entry->subject, like->subject) == 0 &&
		    strcmp(entry->owner, like->owner) == 0)
			return entry;
	return NULL;
}

static bool identify(struct ledger_entry *entry, struct str owner, struct str subject)
{
	entry->owner_hash = str_hash(owner);
	return str_copy(entry->owner, sizeof(entry->owner), owner) &&
	       str_copy(entry->subject, sizeof(entry->subject), subject);
}

static void merge(struct ledger *ledger, const struct ledger_entry *added)
{
	struct ledger_entry *known = find(ledger, added);

	if (known && !known->pods_at_once && known->noted_unix_s < added->noted_unix_s)
		*known = *added;
	else if (!known && ledger->entries.len < (size_t)2 * LEDGER_MAX_ENTRIES)
		*VEC_PUSH(&ledger->entries) = *added;
}

void ledger_note_eviction(struct ledger *ledger, const char *owner, const char *pod_uid, int64_t pods_at_once,
                          int64_t now_unix_s)
{
	struct ledger_entry entry = { .noted_unix_s = now_unix_s, .pods_at_once = MAX(pods_at_once, 1) };

	if (identify(&entry, str_of(owner), str_of(pod_uid)))
		merge(ledger, &entry);
}

void ledger_note_wait(struct ledger *ledger, const char *owner, int64_t now_unix_s)
{
	struct ledger_entry entry = { .noted_unix_s = now_unix_s };

	if (identify(&entry, str_of(owner), STR("waited")))
		merge(ledger, &entry);
}

struct history ledger_history(const struct ledger *ledger, const char *owner)
{
	uint64_t hash = str_hash(str_of(owner));
	struct history history = { 0 };

	VEC_EACH (entry, &ledger->entries) {
		if (entry->owner_hash != hash || strcmp(entry->owner, owner) != 0)
			continue;
		if (entry->pods_at_once)
			history.evictions += 1.0 / (double)entry->pods_at_once;
		else
			history.waited_unix_s = entry->noted_unix_s;
	}
	return history;
}

static bool parse_entry(struct str key, struct str value, struct ledger_entry *entry)
{
	const char *dot = memrchr(key.at, '.', key.len);
	struct str time;

	return dot && identify(entry, (struct str){ key.at, (size_t)(dot - key.at) }, str_of(dot + 1)) &&
	       str_word(&value, &time) && timestamp_parse(time, &entry->noted_unix_s) &&
	       str_to_int(str_trim(value), &entry->pods_at_once) && entry->pods_at_once >= 0;
}

void ledger_load(struct ledger *ledger, struct jv data)
{
	struct ledger loaded = { 0 };
	struct str key;
	struct jv value;

	JV_EACH_MEMBER (key, value, data) {
		struct ledger_entry entry = { .shared = true };

		if (parse_entry(key, jv_str(value), &entry))
			*VEC_PUSH(&loaded.entries) = entry;
	}
	VEC_EACH (entry, &ledger->entries)
		if (!entry->shared)
			merge(&loaded, entry);
	ledger_clear(ledger);
	*ledger = loaded;
}

static int newest_first(const void *left, const void *right)
{
	const struct ledger_entry *a = left, *b = right;

	return COMPARE(b->noted_unix_s, a->noted_unix_s) ?: strcmp(a->subject, b->subject);
}

json_t *ledger_changes(struct ledger *ledger,
                       bool (*is_over)(void *ctx, const char *owner, int64_t noted_unix_s), void *ctx)
{
	json_auto_t *patch = json_object();
	size_t wanted = 0, held = 0;
	char time[TIMESTAMP_SIZE];
	ledger_key key;

	if (ledger->entries.len > LEDGER_MAX_ENTRIES)
		sort_array(ledger->entries.at, ledger->entries.len, sizeof(*ledger->entries.at),
		           newest_first);
	VEC_EACH (entry, &ledger->entries) {
		bool keep = wanted < LEDGER_MAX_ENTRIES && !is_over(ctx, entry->owner, entry->noted_unix_s);

		wanted += keep;
		if (keep && !entry->shared)
			json_object_set_new(patch, key_of(entry, key),
			                    json_sprintf("%s %" PRId64,
			                                 timestamp_format(entry->noted_unix_s, time),
			                                 entry->pods_at_once));
		if (!keep && entry->shared)
			json_object_set_new(patch, key_of(entry, key), json_null());
		/* A shared entry stays until the ConfigMap is seen without it. */
		if (keep || entry->shared)
			ledger->entries.at[held++] = *entry;
	}
	ledger->entries.len = held;
	return json_object_size(patch) ? TAKE(patch) : NULL;
}

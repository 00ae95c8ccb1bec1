#include "agent/koordinator/object.h"

#include <stdio.h>

#include "base/backoff.h"
#include "base/buf.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "kube/client.h"
#include "kube/informer.h"

#define ABSENT_RETRY_MS 10000
#define MAX_BACKOFF_S 30
/* Repairs of other writers' changes: this many at once, then one in each period. */
#define REPAIR_BURST 10
#define REPAIR_PERIOD_NS (30 * NS_PER_S)

struct report_object {
	struct kube_client *client;
	const struct report_kind *kind;
	char *name, *collection;
	bool dry_run, dry_run_told;
	struct kube_informer *informer;
	enum kube_sync sync;
	bool seen_in_list;
	json_t *current;
	void (*changed)(void *arg);
	void *changed_arg;

	bool touched;
	char *agreed_version; /* the resourceVersion that needed no write, or came of ours */
	struct kube_call *call;
	bool changed_during_call;
	int64_t retry_ns, repair_debt_ns;
	bool contested;
	struct backoff backoff;
	int64_t writes, failures;
	char error[256];
};

static const char *version_of(const json_t *object)
{
	return report_text(json_object_get(object, "metadata"), "resourceVersion");
}

static json_t *copy_without(struct jv object, const char *unwanted)
{
	json_t *copy = json_object();
	struct str key;
	struct jv value;

	JV_EACH_MEMBER (key, value, object)
		if (!str_is(key, unwanted))
			json_object_set_new(copy, key.at, jv_to_json(value));
	return copy;
}

/* The API server keeps managedFields when an update leaves them out. */
static json_t *keep(const struct report_kind *kind, struct jv object)
{
	json_t *kept = json_pack("{ssss}", "apiVersion", kind->api_version, "kind", kind->kind);
	struct str key;
	struct jv value;

	JV_EACH_MEMBER (key, value, object) {
		if (str_is(key, "metadata"))
			json_object_set_new(kept, key.at, copy_without(value, "managedFields"));
		else if (str_is(key, "status") && kind->drop_status)
			json_object_set_new(
				kept, key.at,
				json_pack("{ss}", "updateTime", jv_cstr(jv_get(value, "updateTime"))));
		else
			json_object_set_new(kept, key.at, jv_to_json(value));
	}
	return kept;
}

static void set_current(struct report_object *object, json_t *current)
{
	json_decref(object->current);
	object->current = current;
	object->changed_during_call = true;
	if (object->changed)
		object->changed(object->changed_arg);
}

static void on_list_begin(void *ctx)
{
	((struct report_object *)ctx)->seen_in_list = false;
}

static void on_object(void *ctx, enum kube_event event, struct jv value)
{
	struct report_object *object = ctx;

	object->seen_in_list = true;
	set_current(object, event == KUBE_DELETED ? NULL : keep(object->kind, value));
}

static void on_list_end(void *ctx)
{
	struct report_object *object = ctx;

	if (!object->seen_in_list)
		set_current(object, NULL);
}

/* An outage says nothing of the CRD or our rights, so what was last learnt of them stands. */
static void on_status(void *ctx, const struct kube_informer_status *status)
{
	struct report_object *object = ctx;
	const char *kind = object->kind->kind;

	if (status->sync == object->sync || status->sync == KUBE_SYNC_STALE ||
	    status->sync == KUBE_SYNC_STARTING)
		return;
	if (status->sync == KUBE_SYNC_ABSENT)
		log_info("%s: the cluster has no such CRD; it will be used if it is installed", kind);
	else if (status->sync == KUBE_SYNC_FORBIDDEN)
		log_warn("%s: %s", kind, status->last_error);
	else if (object->sync != KUBE_SYNC_STARTING)
		log_info("%s: now available", kind);
	object->sync = status->sync;
	if (object->changed)
		object->changed(object->changed_arg);
}

struct report_object *report_object_new(struct kube_client *client, const struct report_kind *kind,
                                        const char *name, bool dry_run)
{
	struct report_object *object = xcalloc(1, sizeof(*object));
	AUTO_FREE char *selector = xasprintf("metadata.name=%s", name);

	object->client = client;
	object->kind = kind;
	object->name = xstrdup(name);
	object->collection = xasprintf("/apis/%s/%s", kind->api_version, kind->plural);
	object->dry_run = dry_run;
	object->sync = KUBE_SYNC_STARTING;
	object->touched = true;
	struct kube_informer_options options = {
		.path = object->collection,
		.field_selector = selector,
		.first_list_from_cache = true,
		.absent_retry_ms = ABSENT_RETRY_MS,
		.on_list_begin = on_list_begin,
		.on_object = on_object,
		.on_list_end = on_list_end,
		.on_status = on_status,
		.ctx = object,
	};
	object->informer = kube_informer_start(client, &options);
	return object;
}

void report_object_free(struct report_object *object)
{
	if (!object)
		return;
	kube_cancel(object->call);
	kube_informer_free(object->informer);
	json_decref(object->current);
	free(object->agreed_version);
	free(object->collection);
	free(object->name);
	free(object);
}

enum report_presence report_object_presence(const struct report_object *object)
{
	switch (object->sync) {
	case KUBE_SYNC_ABSENT:
		return REPORT_NO_CRD;
	case KUBE_SYNC_FORBIDDEN:
		return REPORT_FORBIDDEN;
	case KUBE_SYNC_LIVE:
		return object->current ? REPORT_PRESENT : REPORT_MISSING;
	default:
		return REPORT_UNKNOWN;
	}
}

const json_t *report_object_current(const struct report_object *object)
{
	return object->current;
}

void report_object_notify(struct report_object *object, void (*changed)(void *arg), void *arg)
{
	object->changed = changed;
	object->changed_arg = arg;
}

void report_object_touch(struct report_object *object)
{
	object->touched = true;
}

bool report_object_writable(const struct report_object *object, int64_t now_ns)
{
	return !object->call && now_ns >= object->retry_ns &&
	       kube_informer_status(object->informer).sync == KUBE_SYNC_LIVE;
}

static bool agrees(const struct report_object *object)
{
	return !object->touched && object->agreed_version &&
	       strcmp(object->agreed_version, version_of(object->current)) == 0;
}

bool report_object_due(const struct report_object *object, int64_t now_ns)
{
	return !agrees(object) && report_object_writable(object, now_ns);
}

static void agree(struct report_object *object)
{
	free(object->agreed_version);
	object->agreed_version = xstrdup(version_of(object->current));
}

json_t *report_object_draft(const struct report_object *object, const char *node_uid)
{
	json_t *draft = object->current
	                        ? json_deep_copy(object->current)
	                        : json_pack("{sssss{ss}}", "apiVersion", object->kind->api_version, "kind",
	                                    object->kind->kind, "metadata", "name", object->name);

	report_set_owner(report_member_object(draft, "metadata"), object->name, node_uid);
	return draft;
}

static void note_failure(struct report_object *object, const struct kube_response *response)
{
	/* A conflict or a deletion means only that the watch is about to bring news. */
	bool raced =
		(response->error == -EEXIST || response->error == -ENOENT) && object->backoff.failures < 3;
	int64_t backoff_s = backoff_next(&object->backoff, 1, MAX_BACKOFF_S);
	int64_t delay_s = raced ? 0 : backoff_s;

	if (!raced && !object->error[0])
		log_warn("%s: cannot write it, and will keep trying: %s", object->kind->kind,
		         response->message);
	if (!raced)
		str_copy(object->error, sizeof(object->error), str_of(response->message));
	object->retry_ns =
		MAX(object->retry_ns, clock_mono_ns() + MAX(delay_s, response->retry_after_s) * NS_PER_S);
	object->failures++;
	object->touched = true;
}

static void on_written(void *ctx, const struct kube_response *response)
{
	struct report_object *object = ctx;

	object->call = NULL;
	if (response->error < 0) {
		note_failure(object, response);
		return;
	}
	if (object->error[0] || object->writes == 0)
		log_info("%s: published", object->kind->kind);
	object->error[0] = '\0';
	object->backoff = (struct backoff){ 0 };
	object->writes++;

	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct jv stored;
	struct err ignored;
	if (jv_parse_padded(parser, (struct str){ response->body, response->body_len }, &stored, &ignored) <
	    0)
		return;
	/* The stored object counts as agreed even where an older CRD has pruned some of our fields. */
	free(object->agreed_version);
	object->agreed_version = xstrdup(jv_cstr(jv_path(stored, "metadata.resourceVersion")));
	/* What the watch brought meanwhile may be newer than this answer. */
	if (!object->changed_during_call)
		set_current(object, keep(object->kind, stored));
}

static void send_body(struct report_object *object, const char *subresource, const char *body)
{
	AUTO_BUF struct buf path = BUF(4096);

	buf_puts(&path, object->collection);
	if (object->current) {
		buf_putc(&path, '/');
		kube_escape(&path, object->name);
	}
	buf_printf(&path, "%s?fieldManager=gleaner", subresource);
	struct kube_request request = {
		.method = object->current ? "PUT" : "POST",
		.path = buf_cstr(&path),
		.body = body,
		.timeout_ms = 10000,
		.on_done = on_written,
		.ctx = object,
	};
	object->changed_during_call = false;
	object->call = kube_send(object->client, &request);
}

/* Two programs that each put the object right would otherwise write once a second for ever. */
static void limit_repairs(struct report_object *object)
{
	int64_t now_ns = clock_mono_ns();

	object->repair_debt_ns = MAX(object->repair_debt_ns, now_ns) + REPAIR_PERIOD_NS;
	object->retry_ns = object->repair_debt_ns - REPAIR_BURST * REPAIR_PERIOD_NS;
	if (object->retry_ns > now_ns && !object->contested)
		log_warn("%s: another writer keeps changing our fields; repairing them less often",
		         object->kind->kind);
	object->contested = object->retry_ns > now_ns;
}

void report_object_submit(struct report_object *object, json_t *draft)
{
	bool repair = !object->touched;

	object->touched = false;
	if (json_equal(draft, object->current)) {
		object->error[0] = '\0';
		object->backoff = (struct backoff){ 0 };
		agree(object);
	} else if (object->dry_run) {
		if (!object->dry_run_told)
			log_info("dry run: would %s %s %s", object->current ? "update" : "create",
			         object->kind->kind, object->name);
		object->dry_run_told = true;
		agree(object);
	} else {
		AUTO_FREE char *body = json_dumps(draft, JSON_COMPACT);
		if (repair)
			limit_repairs(object);
		send_body(object, "", body);
	}
	json_decref(draft);
}

void report_object_submit_status(struct report_object *object, const char *status)
{
	if (object->dry_run)
		return;
	AUTO_FREE char *metadata = json_dumps(json_object_get(object->current, "metadata"), JSON_COMPACT);
	AUTO_FREE char *body =
		xasprintf("{\"apiVersion\":\"%s\",\"kind\":\"%s\",\"metadata\":%s,\"status\":%s}",
	                  object->kind->api_version, object->kind->kind, metadata ?: "{}", status);
	send_body(object, "/status", body);
}

static const char *state_name(const struct report_object *object, enum kube_sync sync)
{
	if (sync == KUBE_SYNC_ABSENT)
		return "no CRD";
	if (sync == KUBE_SYNC_FORBIDDEN)
		return "forbidden";
	if (sync != KUBE_SYNC_LIVE)
		return "unknown";
	if (object->error[0])
		return "failing";
	if (object->contested && clock_mono_ns() < object->retry_ns + REPAIR_PERIOD_NS)
		return "contested";
	if (object->dry_run && object->agreed_version)
		return "dry run";
	return object->current ? "present" : "missing";
}

struct report_state report_object_state(const struct report_object *object)
{
	struct kube_informer_status status = kube_informer_status(object->informer);

	return (struct report_state){
		.name = state_name(object, status.sync),
		.error = status.sync == KUBE_SYNC_LIVE     ? object->error
		         : status.sync == KUBE_SYNC_ABSENT ? ""
		                                           : status.last_error,
		.writes = object->writes,
		.failures = object->failures,
	};
}

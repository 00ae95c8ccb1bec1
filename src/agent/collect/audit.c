#include "agent/collect/audit.h"

#include "agent/collect/collectors.h"
#include "base/json_text.h"
#include "base/timestamp.h"

enum {
	PAGE_DEFAULT = 256,
	PAGE_MAX = 2048,
};

struct audit {
	struct journal *journal;
};

static void sync_audit(void *state, const struct context *context, const struct config *config,
                       struct control_report *report)
{
	const bool *features = config->gleaner.features;

	((struct audit *)state)->journal = context->journal;
	journal_keep_audit(context->journal, features[FEATURE_AUDIT_EVENTS]);
	if (!features[FEATURE_AUDIT_EVENTS])
		control_report_set(report, STANDING_OFF, "the gate AuditEvents is off");
	else
		control_report_set(
			report, STANDING_IN_FORCE, "keeping the last %d decisions%s", AUDIT_ENTRIES,
			features[FEATURE_AUDIT_EVENTS_HTTP] ? ", served at /events"
							    : "; AuditEventsHTTPHandler would serve them");
}

static void clear_audit(void *state)
{
	const struct audit *audit = state;

	if (audit->journal)
		journal_keep_audit(audit->journal, false);
}

const struct node_control audit_log = { "auditEvents", sizeof(struct audit), sync_audit, clear_audit };

static void write_event(const struct audit_entry *entry, struct buf *out)
{
	static const char *const levels[] = {
		[LEVEL_INFO] = "info", [LEVEL_WARN] = "warning", [LEVEL_ERROR] = "error"
	};
	char time[TIMESTAMP_SIZE];
	json_auto_t *event = json_pack(
		"{ssssssss*ss*ssso}", "createdAt", timestamp_format(entry->unix_s, time), "type",
		entry->pod ? "pod" : "node", "level", levels[entry->level], "namespace", entry->namespace,
		"name", entry->pod, "reason", entry->topic, "message", json_text(entry->text));

	if (event)
		json_print(out, event, JSON_COMPACT);
	else
		buf_puts(out, "{}");
}

/* A token is "RUN-N": the next page ends before decision N. So readers cost no memory, and never expire. */
static bool read_token(struct str token, int64_t run, size_t count, size_t *end)
{
	struct str first;
	int64_t number;

	*end = count;
	if (!token.len)
		return true;
	if (!str_next(&token, '-', &first) || !str_to_int(first, &number) || number != run ||
	    !str_to_int(token, &number) || number < 0 || (size_t)number > count)
		return false;
	*end = (size_t)number;
	return true;
}

/* Newest first: as one object for a client that accepts JSON, and otherwise one to a line. */
static void write_page(const struct journal *journal, int64_t run, size_t end, size_t size, bool as_object,
                       struct http_response *response)
{
	size_t start = end;

	while (end - start < size && journal_audit_entry(journal, start - 1))
		start--;
	AUTO_FREE char *token =
		journal_audit_entry(journal, start - 1) ? xasprintf("%lld-%zu", (long long)run, start) : NULL;

	if (as_object) {
		response->content_type = "application/json; charset=utf-8";
		buf_printf(&response->body, "{\"NextPageToken\":\"%s\",\"Events\":[", token ?: "");
	} else if (token) {
		http_add_header(response, "Next-Page-Token", token);
	}
	for (size_t number = end; number-- > start;) {
		write_event(journal_audit_entry(journal, number), &response->body);
		buf_puts(&response->body, !as_object ? "\n" : number > start ? "," : "");
	}
	if (as_object)
		buf_puts(&response->body, "]}");
}

void audit_serve(const struct context *context, int64_t run, const struct http_request *request,
                 struct http_response *response)
{
	struct str size_text = str_of(http_query(request, "size"));
	int64_t size = PAGE_DEFAULT;
	size_t end;

	if (!context->config->gleaner.features[FEATURE_AUDIT_EVENTS_HTTP]) {
		response->status = 404;
		buf_puts(&response->body, "not found: the gate AuditEventsHTTPHandler is off\n");
	} else if (size_text.len && (!str_to_int(size_text, &size) || size < 0 || size > PAGE_MAX)) {
		response->status = 400;
		buf_printf(&response->body, "size must be from 0 to %d\n", PAGE_MAX);
	} else if (!read_token(str_of(http_query(request, "pageToken")), run, context->journal->count,
	                       &end)) {
		response->status = 409;
		buf_puts(&response->body, "invalid pageToken: start again without one\n");
	} else {
		write_page(context->journal, run, end, (size_t)size,
		           str_is(str_of(request->accept), "application/json"), response);
	}
}

#include "agent/node_controls.h"

#include <event2/event.h>

#include "agent/collect/collectors.h"
#include "agent/disk/disk_io.h"
#include "agent/network/shaper.h"
#include "agent/qos/controls.h"
#include "base/clock.h"

#define WAKE_NS (20 * NS_PER_MS)

static const struct node_control *const rows[] = {
	&class_memory_control, &resctrl_control, &system_strategy_control, &host_apps_control,
	&disk_io_control,      &network_control, NODE_COLLECTORS,
};

struct node_controls {
	const struct context *context;
	struct event *wake;
	struct {
		void *state;
		struct control_report report;
		enum control_standing logged;
		struct complaint complaint;
	} of[ARRAY_LEN(rows)];
};

static void on_wake(evutil_socket_t fd, short what, void *arg)
{
	(void)fd, (void)what;
	node_controls_sync(arg);
}

struct node_controls *node_controls_new(const struct context *context)
{
	struct node_controls *controls = xcalloc(1, sizeof(*controls));

	controls->context = context;
	controls->wake = evtimer_new(context->base, on_wake, controls);
	for (size_t row = 0; row < ARRAY_LEN(rows); row++)
		controls->of[row].state = xcalloc(1, MAX(rows[row]->size, 1));
	return controls;
}

void node_controls_free(struct node_controls *controls)
{
	for (size_t row = 0; row < ARRAY_LEN(rows); row++) {
		if (rows[row]->clear)
			rows[row]->clear(controls->of[row].state);
		free(controls->of[row].state);
	}
	event_free(controls->wake);
	free(controls);
}

static void log_standing(struct node_controls *controls, size_t row)
{
	const struct control_report *report = &controls->of[row].report;
	struct journal *journal = controls->context->journal;
	bool failing = report->standing == STANDING_FAILING;
	AUTO_FREE char *trouble = failing ? xasprintf("%s: %s", rows[row]->name, report->text) : NULL;

	journal_complain(journal, &controls->of[row].complaint, "limits", trouble);
	if (!failing && report->standing != controls->of[row].logged)
		journal_add(journal, LEVEL_INFO, "limits", "%s: %s", rows[row]->name,
		            report->standing == STANDING_OFF ? "off" : report->text);
	controls->of[row].logged = report->standing;
}

void node_controls_sync(struct node_controls *controls)
{
	const struct context *context = controls->context;

	/* Settings that only stand in for the real ones would undo what an earlier agent has put in force. */
	if (!view_has_kubepods(context->view) || !context_has_settings(context))
		return;
	for (size_t row = 0; row < ARRAY_LEN(rows); row++) {
		rows[row]->sync(controls->of[row].state, context, context->config, &controls->of[row].report);
		log_standing(controls, row);
	}
}

void node_controls_wake(struct node_controls *controls)
{
	if (!evtimer_pending(controls->wake, NULL))
		evtimer_add(controls->wake, DELAY(WAKE_NS));
}

int node_controls_undo(const struct context *context, void (*done)(void *ctx, const char *name), void *ctx,
                       struct err *err)
{
	struct node_controls *controls = node_controls_new(context);
	struct config off = config_off();
	int result = 0;

	for (size_t row = 0; row < ARRAY_LEN(rows); row++) {
		struct control_report *report = &controls->of[row].report;

		rows[row]->sync(controls->of[row].state, context, &off, report);
		if (report->standing == STANDING_FAILING && result == 0)
			result = err_set(err, EIO, "undo %s: %s", rows[row]->name, report->text);
		else if (report->writes)
			done(ctx, rows[row]->name);
	}
	node_controls_free(controls);
	return result;
}

bool node_controls_line(const struct node_controls *controls, size_t row, bool with_details,
                        struct control_line *out)
{
	if (row >= ARRAY_LEN(rows))
		return false;
	*out = (struct control_line){ rows[row]->name, controls->of[row].report };
	if (with_details && rows[row]->details)
		out->details = rows[row]->details(controls->of[row].state);
	return true;
}

void node_controls_metrics(const struct node_controls *controls, struct buf *out, bool external)
{
	for (size_t row = 0; row < ARRAY_LEN(rows); row++)
		if (rows[row]->metrics && rows[row]->external == external)
			rows[row]->metrics(controls->of[row].state, controls->context, out);
}

#include "agent/serve/controls.h"

#include <inttypes.h>

#include "agent/enforce/standing.h"
#include "base/json_text.h"
#include "base/prom.h"

static const char *const standing_names[STANDINGS] = { "off", "inForce", "unsupported", "failing" };

typedef VEC(struct control_line) control_lines;

static struct control_line pod_control_line(const struct parts *parts, enum control_id id)
{
	struct control_use use = enforcer_control_use(parts->enforcer, id);
	struct control_line line = { controls[id].name, { .writes = use.writes } };

	if (!use.supported)
		control_report_set(&line.report, STANDING_UNSUPPORTED, "needs %s", controls[id].needs);
	else if (use.failing_pods)
		control_report_set(&line.report, STANDING_FAILING, "on %" PRId64 " of %" PRId64 " pods: %s",
		                   use.failing_pods, MAX(use.pods, use.failing_pods), use.problem ?: "");
	else if (use.pods)
		control_report_set(&line.report, STANDING_IN_FORCE, "%son %" PRId64 " pod%s",
		                   writer_says(parts->context->writer, "", "would be "), use.pods,
		                   use.pods == 1 ? "" : "s");
	return line;
}

static control_lines list_controls(const struct parts *parts, bool with_details)
{
	const struct predictor *predictor = parts->context->predictor;
	control_lines lines = { 0 };
	struct control_line line;

	for (enum control_id id = 0; id < CONTROLS; id++)
		*VEC_PUSH(&lines) = pod_control_line(parts, id);
	for (size_t row = 0; node_controls_line(parts->node_controls, row, with_details, &line); row++)
		*VEC_PUSH(&lines) = line;
	*VEC_PUSH(&lines) = (struct control_line){ "nri", nri_report(parts->nri),
		                                   with_details ? nri_details(parts->nri) : NULL };
	*VEC_PUSH(&lines) = (struct control_line){ "prediction", predictor_report(predictor),
		                                   with_details ? predictor_details(predictor) : NULL };
	return lines;
}

json_t *controls_status(const struct parts *parts)
{
	control_lines lines = list_controls(parts, true);
	json_t *list = json_array();

	VEC_EACH (line, &lines)
		json_array_append_new(list,
		                      json_pack("{s:s, s:s, s:o, s:I, s:o*}", "name", line->name, "state",
		                                standing_names[line->report.standing], "text",
		                                json_text(line->report.text), "writes",
		                                (json_int_t)line->report.writes, "details", line->details));
	free(lines.at);
	return list;
}

void controls_metrics(const struct parts *parts, struct buf *out)
{
	const char *node = parts->context->options->node_name;
	control_lines lines = list_controls(parts, false);

	prom_family(out, "gleaner_control", PROM_GAUGE, "1 for the state that each control is in.");
	VEC_EACH (line, &lines)
		prom_int(out, "gleaner_control",
		         PROM_LABELS("node", node, "control", line->name, "state",
		                     standing_names[line->report.standing]),
		         1);
	prom_family(out, "gleaner_control_writes_total", PROM_COUNTER, "Changes that each control has made.");
	VEC_EACH (line, &lines)
		prom_int(out, "gleaner_control_writes_total",
		         PROM_LABELS("node", node, "control", line->name), line->report.writes);
	free(lines.at);
	node_controls_metrics(parts->node_controls, out, false);
	enforcer_metrics(parts->enforcer, out);
	nri_metrics(parts->nri, out);
	predictor_metrics(parts->context->predictor, out);
}

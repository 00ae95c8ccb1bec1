/* GET /model. */
#include "advice/advice.h"
#include "base/cancel.h"
#include "fleet/report.h"

static int write_model(struct report *report, struct err *err)
{
	json_t *clusters = json_array();

	(void)err;
	VEC_EACH (entry, &report->roster.entries) {
		const char *why;
		AUTO_PIN struct cluster_pin pin = roster_pin(&report->arena, entry, &why);

		if (cancelled())
			break;
		json_array_append_new(clusters,
		                      advice_model_json(entry->name, pin.cluster, why, &entry->grades,
		                                        report->kind == &report_model_advised));
	}
	report_json(&report->text, json_pack("{so}", "clusters", clusters));
	return 0;
}

const struct report_kind report_model = { "application/json", write_model, .needs_grades = true,
	                                  .bounded = true };
const struct report_kind report_model_advised = { "application/json", write_model, .needs_grades = true };

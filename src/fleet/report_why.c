/* GET /why. */
#include "advice/why.h"
#include "base/cancel.h"
#include "base/json_text.h"
#include "fleet/report.h"

static int write_why(struct report *report, struct err *err)
{
	const char *pod = http_query(&report->request, "pod"), *namespace = report_namespace(report, err);

	if (!namespace)
		return -err->code;
	if (!pod || !pod[0] || strchr(pod, '/'))
		return err_set(err, EINVAL,
		               "?pod= must give the name of a pod, and ?namespace= its namespace");

	json_auto_t *clusters = json_array();
	bool missing = true;

	VEC_EACH (entry, &report->roster.entries) {
		const char *error;
		AUTO_PIN struct cluster_pin pin = roster_pin(&report->arena, entry, &error);
		AUTO_WHY struct why why = { 0 };

		if (cancelled())
			break;
		why_explain(entry->name, pin.cluster, error, namespace, pod, &why);
		json_array_append(clusters, why.json);
		missing &= why.state == WHY_MISSING;
	}
	if (missing)
		return err_set(err, ENOENT, "no cluster has an unfinished pod %.63s/%.253s", namespace, pod);
	report_json(&report->text, json_pack("{so sO}", "pod", json_text(pod), "clusters", clusters));
	return 0;
}

const struct report_kind report_why = { "application/json", write_why };

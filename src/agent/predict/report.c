/* The prediction in `status` and in the metrics. */
#include "agent/predict/predictor.h"
#include "agent/predict/state.h"
#include "base/prom.h"
#include "policy/mid.h"

#define HOUR_S 3600.0

static const char *const estimate_names[ESTIMATES] = { "podReclaimablePredictor",
	                                               "priorityReclaimablePredictor", "minPredictor" };

static bool forecast_both(const struct predictor *predictor, struct prod_forecast out[AMOUNTS])
{
	return predictor_forecast(predictor, AMOUNT_CPU, &out[AMOUNT_CPU]) &&
	       predictor_forecast(predictor, AMOUNT_MEMORY, &out[AMOUNT_MEMORY]);
}

static bool has_idle_mid_keys(const struct predictor *predictor)
{
	const struct mid_settings *given = &predictor->context->config->colocation.mid;
	struct mid_settings usual = colocation_defaults().mid;

	return !predictor->settings->publish_mid && (mid_settings_differ(given, &usual, AMOUNT_CPU) ||
	                                             mid_settings_differ(given, &usual, AMOUNT_MEMORY));
}

static void describe(struct buf *text, const struct predictor *predictor)
{
	struct memory_outlook outlook = predictor_memory(predictor);
	struct prod_forecast of[AMOUNTS];

	buf_printf(text, "%.1f h watched",
	           (double)predictor->keeper.history->parts[PART_NODE].watched_s / HOUR_S);
	if (predictor_is_cold(predictor))
		buf_printf(text, " of the %.1f h of cold start",
		           (double)predictor->settings->cold_start_s / HOUR_S);
	if (forecast_both(predictor, of))
		buf_printf(text, "; prod peak %s and %s, reclaimable %s and %s",
		           AMOUNT_TEXT(AMOUNT_CPU, of[AMOUNT_CPU].peak[ESTIMATE_CAUTIOUS]),
		           AMOUNT_TEXT(AMOUNT_MEMORY, of[AMOUNT_MEMORY].peak[ESTIMATE_CAUTIOUS]),
		           AMOUNT_TEXT(AMOUNT_CPU, of[AMOUNT_CPU].reclaimable[ESTIMATE_CAUTIOUS]),
		           AMOUNT_TEXT(AMOUNT_MEMORY, of[AMOUNT_MEMORY].reclaimable[ESTIMATE_CAUTIOUS]));
	if (outlook.rise_bytes)
		buf_printf(text, "; services may soon need %s more",
		           AMOUNT_TEXT(AMOUNT_MEMORY, outlook.rise_bytes));
	if (outlook.most_bytes != NO_LIMIT)
		buf_printf(text, "; a history was lost, so batch-memory stays within %s",
		           AMOUNT_TEXT(AMOUNT_MEMORY, outlook.most_bytes));
	if (has_idle_mid_keys(predictor))
		buf_puts(text, "; the mid keys do nothing without publishMidResources");
	if (!keeper_has_directory(&predictor->keeper))
		buf_puts(text, "; lost at a restart, with no state directory");
}

struct control_report predictor_report(const struct predictor *predictor)
{
	const struct keeper *keeper = &predictor->keeper;
	struct control_report report = { .writes = keeper->saves };
	AUTO_BUF struct buf text = BUF(1024);

	if (predictor_is_loading(predictor)) {
		control_report_set(&report, STANDING_IN_FORCE, "reading the history");
	} else if (keeper->history && keeper->error.code) {
		control_report_set(&report, STANDING_FAILING, "%s", keeper->error.text);
	} else if (keeper->history) {
		describe(&text, predictor);
		control_report_set(&report, STANDING_IN_FORCE, "%s", buf_cstr(&text));
	}
	return report;
}

static json_t *amounts_json(int64_t mcpu, int64_t bytes)
{
	return mcpu == UNSET || bytes == UNSET
	               ? json_null()
	               : json_pack("{sIsI}", "cpu", (json_int_t)mcpu, "memory", (json_int_t)bytes);
}

static json_t *model_json(const struct usage_model *model)
{
	return json_pack(
		"{sIso}", "watchedSeconds", (json_int_t)model->watched_s, "peak",
		amounts_json(usage_model_peak(model, AMOUNT_CPU), usage_model_peak(model, AMOUNT_MEMORY)));
}

json_t *predictor_details(const struct predictor *predictor)
{
	const struct history *history = predictor->keeper.history;
	struct prod_forecast of[AMOUNTS];

	if (!history)
		return NULL;
	json_t *parts = json_pack("{sososo}", "node", model_json(&history->parts[PART_NODE]), "notBatch",
	                          model_json(&history->parts[PART_NOT_BATCH]), "system",
	                          model_json(&history->parts[PART_SYSTEM]));
	for (enum koord_class class = KOORD_CLASS_PROD; class <= KOORD_CLASS_FREE; class ++)
		json_object_set_new(parts, koord_class_name(class), model_json(&history->parts[class]));
	json_t *details = json_pack("{sbsIsIso}", "cold", predictor_is_cold(predictor), "pods",
	                            (json_int_t)history->pods.len, "expectedMemoryRise",
	                            (json_int_t)predictor_memory(predictor).rise_bytes, "models", parts);
	if (forecast_both(predictor, of)) {
		json_object_set_new(details, "prodPeak",
		                    amounts_json(of[AMOUNT_CPU].peak[ESTIMATE_CAUTIOUS],
		                                 of[AMOUNT_MEMORY].peak[ESTIMATE_CAUTIOUS]));
		json_object_set_new(details, "prodReclaimable",
		                    amounts_json(of[AMOUNT_CPU].reclaimable[ESTIMATE_CAUTIOUS],
		                                 of[AMOUNT_MEMORY].reclaimable[ESTIMATE_CAUTIOUS]));
	}
	return details;
}

static void write_amounts(const struct predictor *predictor, struct buf *out, const char *name,
                          const char *key, const char *value, int64_t mcpu, int64_t bytes)
{
	const char *node = predictor->context->options->node_name;

	prom_real(out, name, PROM_LABELS("node", node, key, value, "resource", "cpu", "unit", "core"),
	          (double)mcpu / 1000);
	prom_int(out, name, PROM_LABELS("node", node, key, value, "resource", "memory", "unit", "byte"),
	         bytes);
}

void predictor_metrics(const struct predictor *predictor, struct buf *out)
{
	static const char peak[] = "koordlet_node_predicted_resource_peak",
			  reclaimable[] = "koordlet_node_predicted_resource_reclaimable",
			  watched[] = "gleaner_prediction_watched_seconds",
			  rise[] = "gleaner_prediction_memory_rise_bytes";
	const char *const *labels = PROM_LABELS("node", predictor->context->options->node_name);
	struct prod_forecast of[AMOUNTS];

	if (!predictor->keeper.history)
		return;
	prom_family(out, watched, PROM_GAUGE, "For how long the prediction has watched the node.");
	prom_int(out, watched, labels, predictor->keeper.history->parts[PART_NODE].watched_s);
	prom_family(out, rise, PROM_GAUGE, "How much more memory the services are expected to need soon.");
	prom_int(out, rise, labels, predictor_memory(predictor).rise_bytes);
	if (!forecast_both(predictor, of))
		return;
	prom_family(out, peak, PROM_GAUGE, "The predicted peak of the prod pods.");
	for (int i = 0; i < ESTIMATES; i++)
		write_amounts(predictor, out, peak, "predictor", estimate_names[i], of[AMOUNT_CPU].peak[i],
		              of[AMOUNT_MEMORY].peak[i]);
	prom_family(out, reclaimable, PROM_GAUGE, "What the prod pods request above their predicted peak.");
	for (int i = 0; i < ESTIMATES; i++)
		write_amounts(predictor, out, reclaimable, "predictor", estimate_names[i],
		              of[AMOUNT_CPU].reclaimable[i], of[AMOUNT_MEMORY].reclaimable[i]);
}

void predictor_external_metrics(const struct predictor *predictor, struct buf *out)
{
	static const char amounts[] = "koordlet_node_priority_resource_reclaimable",
			  status[] = "koordlet_node_resource_priority_reclaimable_status";
	const char *prod = koord_class_name(KOORD_CLASS_PROD);
	struct prod_forecast of[AMOUNTS];

	if (!predictor->settings->enable)
		return;
	bool known = forecast_both(predictor, of);
	prom_family(out, status, PROM_GAUGE, "1 while there is no prediction for the priority class.");
	prom_int(out, status, PROM_LABELS("node", predictor->context->options->node_name, "priority", prod),
	         !known);
	if (!known)
		return;
	prom_family(out, amounts, PROM_GAUGE, "What can be lent of a priority class's requests.");
	write_amounts(predictor, out, amounts, "priority", prod,
	              of[AMOUNT_CPU].reclaimable[ESTIMATE_CAUTIOUS],
	              of[AMOUNT_MEMORY].reclaimable[ESTIMATE_CAUTIOUS]);
}

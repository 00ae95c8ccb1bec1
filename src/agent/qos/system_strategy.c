/* systemStrategy: how much memory the kernel keeps free, and how early it starts to reclaim. */
#include <inttypes.h>
#include <stdio.h>

#include "agent/qos/controls.h"
#include "agent/qos/node_notes.h"

#define NOTE "sysctl"

enum {
	/* The bounds are Koordinator's, but for the last: beyond that the kernel's reserve starves the node.
	 */
	MIN_FREE_LEAST_KIB = 10 << 10,
	MIN_FREE_MOST_KIB = 10 << 20,
	SCALE_LEAST = 10,
	MIN_FREE_MOST_FACTOR = 1000,
};

/* With UNSET, what was there before comes back. Returns whether it wrote, or a negative errno. */
static int set_sysctl(struct node_notes *notes, const struct context *context, const char *path,
                      int64_t value, struct err *err)
{
	const char *before = json_string_value(json_object_get(node_notes_of(notes, context, NOTE), path));
	int dir = context->view->proc.dir;
	int64_t current = 0;
	bool undo = value == UNSET;
	char text[24];

	if (undo && !str_to_int(str_of(before), &value))
		return 0;
	if (file_read_int(dir, path, &current, err) < 0)
		return -err->code;
	bool differs = current != value && context->writer->acting;
	snprintf(text, sizeof(text), "%" PRId64, current);
	if (differs && !before)
		node_notes_set(notes, context, NOTE, path, text);
	snprintf(text, sizeof(text), "%" PRId64, value);
	int r = differs ? file_write(dir, path, text, err) : 0;
	if ((undo && r == 0) || (r < 0 && !before))
		node_notes_set(notes, context, NOTE, path, NULL);
	return r < 0 ? r : differs;
}

static void sync_sysctls(void *notes, const struct context *context, const struct config *config,
                         struct control_report *report)
{
	struct system_settings asked = config->gleaner.features[FEATURE_SYSTEM_CONFIG]
	                                       ? config->qos.system
	                                       : (struct system_settings){ UNSET, UNSET };
	const struct node_sample *sample = &context->view->sample;
	AUTO_BUF struct buf text = BUF(sizeof(report->text));
	struct err err = { 0 };

	if (asked.min_free_factor != UNSET && sample->capacity[AMOUNT_MEMORY] <= 0)
		return;
	int64_t free_kib = asked.min_free_factor == UNSET
	                           ? UNSET
	                           : (sample->capacity[AMOUNT_MEMORY] + sample->hugepages_bytes) / 1024 *
	                                     asked.min_free_factor / 10000;
	const struct {
		const char *path, *key;
		int64_t value;
		bool valid;
	} sysctls[] = {
		{ "sys/vm/min_free_kbytes", "minFreeKbytesFactor", free_kib,
		  free_kib >= MIN_FREE_LEAST_KIB && free_kib <= MIN_FREE_MOST_KIB &&
		          asked.min_free_factor <= MIN_FREE_MOST_FACTOR },
		{ "sys/vm/watermark_scale_factor", "watermarkScaleFactor", asked.watermark_scale_factor,
		  asked.watermark_scale_factor >= SCALE_LEAST },
	};
	for (size_t i = 0; i < ARRAY_LEN(sysctls); i++) {
		const char *name = strrchr(sysctls[i].path, '/') + 1;

		if (sysctls[i].value != UNSET && !sysctls[i].valid)
			err_set(&err, ERANGE, "%s would make %s %" PRId64 ", which is out of bounds",
			        sysctls[i].key, name, sysctls[i].value);
		else
			report->writes +=
				set_sysctl(notes, context, sysctls[i].path, sysctls[i].value, &err) > 0;
		if (sysctls[i].value != UNSET)
			buf_printf(&text, "%s%s %" PRId64, text.len ? ", " : "", name, sysctls[i].value);
	}
	if (err.code == EROFS && text.len)
		control_report_set(report, STANDING_UNSUPPORTED,
		                   "needs a writable /proc/sys, as a privileged pod has");
	else if (err.code)
		control_report_set(report, STANDING_FAILING, "%s", err.text);
	else
		control_report_set(report, text.len ? STANDING_IN_FORCE : STANDING_OFF, "%s",
		                   buf_cstr(&text));
}

const struct node_control system_strategy_control = { "systemStrategy", sizeof(struct node_notes),
	                                              sync_sysctls, node_notes_clear };

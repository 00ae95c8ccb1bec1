#include "agent/koordinator/device_watch.h"

#include <unistd.h>

#include "agent/koordinator/device_rdma.h"
#include "agent/koordinator/json.h"
#include "base/clock.h"
#include "base/worker.h"
#include "host/rdma.h"

#define LOOK_PERIOD_NS (3 * NS_PER_S)
#define DEFAULT_DIRECTORY "/var/run/koordlet/xpu-device-infos"

struct look {
	struct device_watch *watch;
	const char *sysfs;     /* NULL: no RDMA */
	const char *directory; /* NULL: no files */
	json_t *cards;
	struct described_devices described;
	struct err rdma_error, files_error;
};

static void read_sources(void *job)
{
	struct look *look = job;

	if (look->sysfs)
		rdma_entries_read(look->sysfs, &look->cards, &look->rdma_error);
	if (look->directory)
		device_files_read(look->directory, &look->described, &look->files_error);
}

/* Whether the reading is good. */
static bool note_outcome(struct device_source *source, const char *what, const struct err *err)
{
	if (err->code && strcmp(source->error, err->text) != 0)
		log_warn("%s stay as last reported: %s", what, err->text);
	str_copy(source->error, sizeof(source->error), str_of(err->text));
	source->known |= !err->code;
	return !err->code;
}

static void take_cards(struct device_watch *watch, json_t *cards)
{
	if (json_array_size(cards) != json_array_size(watch->cards))
		log_info("RDMA cards: %zu", json_array_size(cards));
	watch->generation += !report_same(cards, watch->cards);
	watch->had_cards |= json_array_size(cards) > 0;
	json_decref(watch->cards);
	watch->cards = cards;
}

static void take_described(struct device_watch *watch, const struct described_devices *described)
{
	if (json_array_size(described->entries) != json_array_size(watch->described.entries))
		log_info("accelerators described in files: %zu", json_array_size(described->entries));
	watch->generation += !described_devices_equal(described, &watch->described);
	watch->had_described |= described->entries != NULL;
	described_devices_clear(&watch->described);
	watch->described = *described;
}

static void take_look(void *job)
{
	AUTO_FREE struct look *look = job;
	struct device_watch *watch = look->watch;

	if (note_outcome(&watch->rdma, "RDMA cards", &look->rdma_error))
		take_cards(watch, look->cards);
	if (note_outcome(&watch->files, "accelerators", &look->files_error))
		take_described(watch, &look->described);
	watch->looked = true;
	watch->looking = false;
}

void device_watch_tick(struct device_watch *watch, const struct context *context)
{
	const char *sysfs = context->options->sysfs,
		   *directory = context->options->xpu_dir ?: DEFAULT_DIRECTORY;
	int64_t now_ns = clock_mono_ns();

	if (watch->looking || now_ns < watch->due_ns)
		return;
	watch->due_ns = now_ns + LOOK_PERIOD_NS;

	struct look *look = xcalloc(1, sizeof(*look));
	look->watch = watch;
	look->sysfs = context->config->gleaner.features[FEATURE_RDMA_DEVICES] && rdma_is_loaded(sysfs) ? sysfs
	                                                                                               : NULL;
	look->directory = access(directory, F_OK) == 0 || errno != ENOENT ? directory : NULL;
	if (!look->sysfs && !look->directory) {
		take_look(look);
		return;
	}
	watch->worker = watch->worker ?: worker_new(context->base);
	watch->looking = true;
	worker_add(watch->worker, read_sources, take_look, look);
}

void device_watch_clear(struct device_watch *watch)
{
	worker_free(watch->worker);
	json_decref(watch->cards);
	described_devices_clear(&watch->described);
	*watch = (struct device_watch){ 0 };
}

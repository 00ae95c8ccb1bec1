#include "agent/evict/disk_watch.h"

#include <sys/statvfs.h>

#include "agent/context.h"
#include "base/clock.h"
#include "base/worker.h"

#define SOONEST_NS (2 * NS_PER_S)
#define WHILE_SHORT_NS (10 * NS_PER_S) /* as often as the kubelet judges */
#define FRESH_NS (20 * NS_PER_S)
#define AFTER_FAILURE_NS (30 * NS_PER_S)
#define LATEST_NS (300 * NS_PER_S)
/* A file system that we cannot look at is assumed to fill no faster than this. */
#define FILL_NS_PER_PCT (2 * NS_PER_S)
/* The kubelet removes what a pod has left behind once a minute. */
#define CLEAN_UP_NS (75 * NS_PER_S)

struct look {
	struct disk_watch *watch; /* NULL once that has gone */
	const char *directory;
	struct filesystem found;
};

const struct disk_holder *disk_watch_holder(const struct disk_watch *watch, const char *uid)
{
	VEC_EACH (holder, &watch->holders)
		if (strcmp(holder->files.uid, uid) == 0)
			return holder;
	return NULL;
}

static void note_holders(struct disk_watch *watch, const struct disk_summary *summary)
{
	size_t kept = 0;

	VEC_EACH (holder, &watch->holders)
		if (watch->summary_ns - holder->measured_ns < CLEAN_UP_NS)
			watch->holders.at[kept++] = *holder;
	watch->holders.len = kept;
	VEC_EACH (files, &summary->pods) {
		const struct node_pod *pod = pods_find(&watch->context->view->pods, files->uid);
		struct disk_holder *holder = (struct disk_holder *)disk_watch_holder(watch, files->uid);

		if (holder || (pod && pod->batch))
			*(holder ?: VEC_PUSH(&watch->holders)) =
				(struct disk_holder){ *files, watch->summary_ns };
	}
}

static int take_summary(void *ctx, struct str text, struct err *err)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct disk_watch *watch = ctx;
	struct disk_summary summary;
	struct jv root;

	if (jv_parse_padded(parser, text, &root, err) < 0 || disk_summary_parse(root, &summary, err) < 0)
		return -err->code;
	memcpy(watch->of, summary.of, sizeof(watch->of));
	watch->summary_ns = clock_mono_ns();
	watch->problem[0] = '\0';
	note_holders(watch, &summary);
	free(summary.pods.at);
	return 0;
}

static void on_no_summary(void *ctx, const char *problems)
{
	struct disk_watch *watch = ctx;

	if (!watch->problem[0])
		journal_add(watch->context->journal, LEVEL_WARN, "evict",
		            "cannot read the kubelet's summary, so no pod is evicted for its files: %s",
		            problems);
	str_copy(watch->problem, sizeof(watch->problem), str_of(problems));
	watch->summary_ns = 0;
}

static int take_config(void *ctx, struct str text, struct err *err)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct disk_watch *watch = ctx;
	struct jv root;

	if (jv_parse_padded(parser, text, &root, err) < 0 ||
	    disk_thresholds_parse(root, &watch->thresholds, err) < 0)
		return -err->code;
	watch->thresholds_known = true;
	watch->config_due_ns = clock_mono_ns() + LATEST_NS;
	return 0;
}

static void on_no_config(void *ctx, const char *problems)
{
	(void)problems;
	((struct disk_watch *)ctx)->config_due_ns = clock_mono_ns() + AFTER_FAILURE_NS;
}

void disk_watch_init(struct disk_watch *watch, const struct context *context)
{
	static const struct kubelet_page summary = { "/stats/summary", 16 << 20, 10000, take_summary,
		                                     on_no_summary };
	static const struct kubelet_page config = { "/configz", 256 << 10, 3000, take_config, on_no_config };

	*watch = (struct disk_watch){ context, { context, &summary, watch }, { context, &config, watch } };
}

void disk_watch_clear(struct disk_watch *watch)
{
	if (watch->look)
		watch->look->watch = NULL;
	kubelet_call_clear(&watch->summary_call);
	kubelet_call_clear(&watch->config_call);
	free(watch->holders.at);
}

static void do_look(void *job)
{
	struct look *look = job;
	struct statvfs fs;

	if (statvfs(look->directory, &fs) == 0)
		look->found =
			(struct filesystem){ { (int64_t)(fs.f_blocks * fs.f_frsize), (int64_t)fs.f_files },
			                     { (int64_t)(fs.f_bavail * fs.f_frsize), (int64_t)fs.f_ffree } };
}

static void on_look_done(void *job)
{
	AUTO_FREE struct look *look = job;

	if (look->watch) {
		look->watch->local = look->found;
		look->watch->look = NULL;
	}
}

bool disk_watch_is_fresh(const struct disk_watch *watch, int64_t now_ns)
{
	return watch->summary_ns && now_ns - watch->summary_ns < FRESH_NS;
}

bool disk_watch_space(const struct disk_watch *watch, enum kubelet_fs fs, enum disk_unit unit,
                      struct disk_space *out)
{
	int64_t capacity = watch->of[fs].capacity[unit];

	if (!watch->summary_ns || capacity == UNSET)
		return false;
	*out = (struct disk_space){
		capacity,
		watch->of[fs].available[unit] -
			disk_threshold_amount(watch->thresholds.of[fs][unit], capacity),
		watch->context->config->gleaner.disk.evict_margin_pct,
	};
	return true;
}

static int64_t interval_for(const struct disk_watch *watch, enum kubelet_fs fs, enum disk_unit unit)
{
	const struct filesystem *then = &watch->of[fs];
	struct disk_space space;

	if (!disk_watch_space(watch, fs, unit, &space))
		return LATEST_NS;
	int64_t headroom = disk_headroom(space), one_pct = MAX(space.capacity / 100, 1);
	int64_t unseen_ns =
		CLAMP(mul_saturating(headroom / one_pct, FILL_NS_PER_PCT), WHILE_SHORT_NS, LATEST_NS);
	if (then->capacity[DISK_BYTES] != watch->local.capacity[DISK_BYTES])
		return unseen_ns;
	int64_t written = then->available[unit] - watch->local.available[unit];
	if (written > (headroom < 0 ? one_pct / 2 : headroom))
		return SOONEST_NS;
	/* A disk of the images' own may be of the same size as the one that we look at. */
	bool is_local = fs == FS_NODE || filesystem_is_same(then, &watch->of[FS_NODE]);
	return headroom < 0 || !is_local ? unseen_ns : LATEST_NS;
}

void disk_watch_tick(struct disk_watch *watch, int64_t now_ns)
{
	const struct context *context = watch->context;
	int64_t interval_ns = watch->summary_ns ? LATEST_NS : AFTER_FAILURE_NS;

	if (!context->view->node || !context->view->node->kubelet_port)
		return;
	if (!watch->look) {
		watch->look = xcalloc(1, sizeof(*watch->look));
		*watch->look = (struct look){ watch, context->options->kubelet_dir };
		worker_add(context->worker, do_look, on_look_done, watch->look);
	}
	if (!watch->config_call.pending && now_ns >= watch->config_due_ns)
		kubelet_call_start(&watch->config_call);
	for (enum kubelet_fs fs = 0; fs < KUBELET_FILESYSTEMS; fs++)
		for (enum disk_unit unit = 0; unit < DISK_UNITS; unit++)
			interval_ns = MIN(interval_ns, interval_for(watch, fs, unit));
	if (!watch->summary_call.pending && (!watch->asked_ns || now_ns - watch->asked_ns >= interval_ns)) {
		watch->asked_ns = now_ns;
		kubelet_call_start(&watch->summary_call);
	}
}

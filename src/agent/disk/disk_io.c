#include "agent/disk/disk_io.h"

#include "agent/disk/io_plan.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/prom.h"
#include "base/worker.h"

/* For a value that somebody has overwritten, a new disk, or a new scheduler. */
#define RECHECK_NS (10 * NS_PER_S)

static const char *const means_names[DISK_MEANS] = { "priority", "weight", "limits" };

struct disk_io {
	struct io_plan plan;
	struct pod_records complaints;
	struct write_job *job;  /* while the worker has one */
	struct err write_error; /* of the last; code 0 if there was none */
	int64_t written;        /* since the last report */

	uint64_t settings_hash, pods_generation; /* that the plan was made for */
	int64_t due_ns;
};

struct write_job {
	struct disk_io *io; /* NULL once that has gone */
	struct cgroupfs fs;
	io_writes writes;
	int64_t written;
	struct err err;
};

static void write_all(void *arg)
{
	struct write_job *job = arg;

	VEC_EACH (write, &job->writes) {
		struct err err;
		int r = knob_write((struct cgroup){ &job->fs, write->path }, write->knob, write->text, &err);

		job->written += r == 0;
		if (r < 0 && r != -ENOENT && !job->err.code)
			job->err = err;
	}
}

static void on_written(void *arg)
{
	AUTO_FREE struct write_job *job = arg;

	io_writes_clear(&job->writes);
	if (!job->io)
		return;
	job->io->job = NULL;
	job->io->written += job->written;
	job->io->write_error = job->err;
	/* Once iocost is on there are weights to give, and what is undone can leave the notes. */
	if (!job->err.code)
		job->io->due_ns = 0;
}

static struct write_job *take_writes(struct disk_io *io, const struct context *context)
{
	io->job = xcalloc(1, sizeof(*io->job));
	*io->job = (struct write_job){ io, context->view->cgroupfs, io->plan.writes };
	io->plan.writes = (io_writes){ 0 };
	return io->job;
}

static uint64_t hash_of_settings(const struct context *context, const struct config *config)
{
	const struct class_qos *classes = config->qos.resources.of;
	const struct disk_settings *disk = &config->gleaner.disk;
	const int64_t values[] = {
		(int64_t)str_hash(
			(struct str){ (const char *)&classes[CLASS_BE].blkio, sizeof(struct blkio_qos) }),
		(int64_t)str_hash(
			(struct str){ (const char *)&classes[CLASS_ROOT].blkio, sizeof(struct blkio_qos) }),
		disk->priority,
		disk->lowest_weight,
		config->gleaner.features[FEATURE_BLKIO_RECONCILE],
		config_trusts_annotations(config),
		context->writer->acting,
	};

	return str_hash((struct str){ (const char *)values, sizeof(values) });
}

static void describe_disks(const struct io_plan *plan, bool heeding, struct buf *text)
{
	const char *separator = "";

	VEC_EACH (disk, &plan->disks) {
		unsigned means = plan->means[disk - plan->disks.at];

		if ((means != 0) != heeding)
			continue;
		buf_printf(text, "%s%s (", separator, disk->name);
		for (enum disk_means each = 0; each < DISK_MEANS; each++)
			if (means >> each & 1)
				buf_printf(text, "%s%s", means_names[each], means >> each > 1 ? ", " : "");
		buf_printf(text, "%s)", heeding ? "" : disk->scheduler);
		separator = ", ";
	}
}

static void describe(const struct disk_io *io, struct control_report *report)
{
	const struct io_plan *plan = &io->plan;
	const struct err *problem = io->write_error.code ? &io->write_error : &plan->problem;
	AUTO_BUF struct buf heeding = BUF(4096), others = BUF(4096), text = BUF(16384);

	describe_disks(plan, true, &heeding);
	describe_disks(plan, false, &others);
	if (heeding.len)
		buf_printf(&text, "; batch work yields on %s", heeding.at);
	if (plan->service[0])
		buf_printf(&text, "; its weight counts only among siblings, as %s is a BestEffort service",
		           plan->service);
	if (plan->annotated_pods)
		buf_printf(&text, "; pods with settings of their own: %d", plan->annotated_pods);
	if (others.len && plan->asked)
		buf_printf(&text, "; no effect on %s", others.at);
	const char *all = text.len ? text.at + strlen("; ") : "";
	if (problem->code)
		control_report_set(report,
		                   problem->code == EOPNOTSUPP ? STANDING_UNSUPPORTED : STANDING_FAILING,
		                   "%s", problem->text);
	else if (heeding.len || plan->annotated_pods)
		control_report_set(report, STANDING_IN_FORCE, "%s", all);
	else if (plan->asked && !others.len)
		control_report_set(report, STANDING_UNSUPPORTED, "found no disk");
	else if (plan->asked)
		control_report_set(report, STANDING_UNSUPPORTED,
		                   "%s: that takes BFQ, iocost, limits or the idle class", all);
	else
		control_report_set(report, STANDING_OFF, "%s", "");
}

static void replan(struct disk_io *io, const struct context *context, const struct config *config)
{
	/* `gleaner reset` passes settings of its own, and has no event loop to wait for the worker. */
	bool is_reset = config != context->config;

	io_plan_make(&io->plan, context, config, &io->complaints);
	if (!io->plan.writes.len || !context->writer->acting) {
		io->write_error.code = 0;
	} else if (is_reset) {
		write_all(take_writes(io, context));
		on_written(io->job);
		io_plan_make(&io->plan, context, config, &io->complaints);
	} else {
		worker_add(context->worker, write_all, on_written, take_writes(io, context));
	}
}

static void sync_node(void *state, const struct context *context, const struct config *config,
                      struct control_report *report)
{
	struct disk_io *io = state;
	uint64_t hash = hash_of_settings(context, config), generation = context->view->pods.generation;
	int64_t now_ns = clock_mono_ns();

	if (!io->job && (hash != io->settings_hash || now_ns >= io->due_ns ||
	                 (io->plan.follows_pods && generation != io->pods_generation))) {
		io->settings_hash = hash;
		io->pods_generation = generation;
		replan(io, context, config);
		io->due_ns = io->plan.asked || io->plan.ours || io->plan.annotated_pods ? now_ns + RECHECK_NS
		                                                                        : INT64_MAX;
	}
	report->writes += io->written;
	io->written = 0;
	describe(io, report);
}

static void clear(void *state)
{
	struct disk_io *io = state;

	if (io->job)
		io->job->io = NULL;
	io_plan_clear(&io->plan);
	pod_records_clear(&io->complaints);
}

static void metrics(const void *state, const struct context *context, struct buf *out)
{
	const struct io_plan *plan = &((const struct disk_io *)state)->plan;

	prom_family(out, "gleaner_disk_control", PROM_GAUGE,
	            "1 for each means by which batch work yields on a disk.");
	VEC_EACH (disk, &plan->disks)
		for (enum disk_means each = 0; each < DISK_MEANS; each++)
			prom_int(out, "gleaner_disk_control",
			         PROM_LABELS("node", context->options->node_name, "disk", disk->name, "means",
			                     means_names[each]),
			         plan->means[disk - plan->disks.at] >> each & 1);
}

static json_t *details(const void *state)
{
	const struct io_plan *plan = &((const struct disk_io *)state)->plan;
	json_t *disks = json_array();

	VEC_EACH (disk, &plan->disks) {
		json_t *means = json_array();

		for (enum disk_means each = 0; each < DISK_MEANS; each++)
			if (plan->means[disk - plan->disks.at] >> each & 1)
				json_array_append_new(means, json_string(means_names[each]));
		json_array_append_new(disks,
		                      json_pack("{s:o, s:o, s:o}", "name", json_text(disk->name), "scheduler",
		                                json_text(disk->scheduler), "means", means));
	}
	return json_pack("{s:o}", "disks", disks);
}

const struct node_control disk_io_control = { "diskIO", sizeof(struct disk_io), sync_node, clear, metrics,
	                                      details };

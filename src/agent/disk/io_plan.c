#include "agent/disk/io_plan.h"

struct complained_pod {
	struct pod_record record;
	struct complaint complaint;
};

struct planner {
	struct io_plan *plan;
	const struct context *context;
	const struct config *config;
	struct pod_records *complaints;
	struct disk_finder finder;
	bool honours_annotations;
	io_settings of_class; /* beClass's limits and weights */
	io_settings lowest;   /* weights, in the files that some disk heeds */
};

static void note_problem(struct planner *planner, int result, const struct err *err)
{
	if (result < 0 && !planner->plan->problem.code)
		planner->plan->problem = *err;
}

static void add_all(io_settings *to, const io_settings *from, enum io_field end)
{
	VEC_EACH (setting, from)
		if (setting->field < end)
			io_settings_add(to, setting->field, setting->device, "%s", setting->value);
}

/* Returns whether the cgroup has anything of ours. Only a pod's may be missing. */
static bool compare(struct planner *planner, struct cgroup cg, const io_settings *wanted, bool of_pod)
{
	/* The root is shared with any other kubelet on this kernel, so its note is on our own top cgroup. */
	struct cgroup keeper = cgroup_is_root(cg) ? class_cgroup(planner->finder.view, QOS_GUARANTEED) : cg;
	struct err err;
	int r = io_settings_compare(cg, keeper, wanted, &planner->plan->writes, &err);

	if (cgroup_gone(r) && !of_pod)
		err_set(&err, EOPNOTSUPP,
		        "%s has no such control of disks: is the io controller enabled for it?",
		        cgroup_is_root(cg) ? "the root cgroup" : cg.path);
	if (!cgroup_gone(r) || !of_pod)
		note_problem(planner, r, &err);
	planner->plan->ours |= r != 0;
	return r != 0;
}

static void survey_disks(struct planner *planner)
{
	const struct disk_settings *settings = &planner->config->gleaner.disk;
	struct io_plan *plan = planner->plan;

	disks_of_node(planner->finder.sysfs, &plan->disks);
	VEC_EACH (setting, &planner->of_class)
		disks_of_number(planner->finder.sysfs, setting->device, &plan->disks);
	VEC_EACH (disk, &plan->disks) {
		unsigned *means = &plan->means[disk - plan->disks.at];
		bool iocost = disk_has_iocost(&planner->finder, disk), bfq = disk_has_bfq(disk);

		if (settings->priority == DISK_PRIORITY_IDLE && strcmp(disk->scheduler, "mq-deadline") == 0)
			*means |= 1U << MEANS_PRIORITY;
		if (settings->lowest_weight && (iocost || bfq))
			*means |= 1U << MEANS_WEIGHT;
		if (settings->lowest_weight && iocost)
			io_settings_add(&planner->lowest, IO_COST_WEIGHT, IO_EVERY_DISK, "1");
		if (settings->lowest_weight && bfq)
			io_settings_add(&planner->lowest, IO_BFQ_WEIGHT, IO_EVERY_DISK, "1");
		VEC_EACH (setting, &planner->of_class)
			if (strcmp(setting->device, disk->number) == 0)
				*means |= 1U
				          << (setting->field < IO_COST_WEIGHT ? MEANS_LIMITS : MEANS_WEIGHT);
	}
}

static void add_annotation(struct planner *planner, const struct node_pod *pod, io_settings *wanted)
{
	struct complained_pod *complained = pod_record_of(planner->complaints, pod);
	io_settings asked = { 0 };
	struct err err;
	int r = blocks_of_pod(&planner->finder, pod, &asked, &err);

	/* A weight for one disk would take the place of the lowest. */
	add_all(wanted, &asked, pod->batch && planner->lowest.len ? IO_COST_WEIGHT : IO_FIELDS);
	planner->plan->annotated_pods += asked.len > 0;
	free(asked.at);
	if (r < 0 && pod->spec->phase == POD_RUNNING && !pod->spec->terminating &&
	    complaint_is_new(&complained->complaint, err.text)) {
		char label[POD_LABEL_SIZE];

		err_wrap(&err, "annotation %s", pod_wish_keys[WISH_BLKIO_QOS]);
		journal_add(planner->context->journal, LEVEL_WARN, "limits", "%s: %s", pod_label(pod, label),
		            err.text);
		events_post(planner->context->events, pod->spec,
		            &(struct pod_event){ "BlkIOQOSIgnored", NULL, true, err.text, err.text });
	}
}

/* On cgroup v1 a limit holds only for the threads of the very cgroup that has it. */
static void plan_containers(struct planner *planner, struct cgroup cg, const io_settings *of_pod)
{
	AUTO_DIR DIR *children = cgroup_list(cg, CTRL_IO);
	char path[CGROUP_PATH_SIZE];
	io_settings wanted = { 0 };

	add_all(&wanted, of_pod, IO_COST_WEIGHT);
	for (const char *name; children && (name = dir_next_dir(children));)
		compare(planner, cgroup_child(cg, name, path), &wanted, true);
	free(wanted.at);
}

static void plan_pod(struct planner *planner, const struct node_pod *pod)
{
	struct cgroup cg = pod_cgroup(planner->finder.view, pod);
	bool v1 = cg.fs->mode != CGROUP_V2;
	io_settings wanted = { 0 };

	if (pod->batch)
		add_all(&wanted, &planner->lowest, IO_FIELDS);
	if (pod->batch && (v1 || pod->qos != QOS_BEST_EFFORT))
		add_all(&wanted, &planner->of_class, IO_COST_WEIGHT);
	if (planner->honours_annotations && pod->spec && pod->spec->wishes[WISH_BLKIO_QOS] &&
	    (pod->batch || pod->spec->raw_qos != KOORD_QOS_NONE))
		add_annotation(planner, pod, &wanted);
	if (compare(planner, cg, &wanted, true) && v1)
		plan_containers(planner, cg, &wanted);
	free(wanted.at);
}

/*
 * Weights count among siblings, so only that of the best-effort cgroup puts batch pods behind Burstable ones.
 * It would put a plain BestEffort pod there too, and that is a service.
 */
static void plan_best_effort(struct planner *planner)
{
	const struct node_pod *pod;
	io_settings wanted = { 0 };
	bool has_batch = false;

	MAP_EACH (pod, &planner->finder.view->pods.by_uid) {
		if (!pod->cgroup_path || pod->qos != QOS_BEST_EFFORT)
			continue;
		has_batch |= pod->batch;
		if (!pod->batch && planner->lowest.len)
			pod_label(pod, planner->plan->service);
	}
	add_all(&wanted, &planner->of_class, IO_FIELDS);
	if (has_batch && !planner->plan->service[0])
		add_all(&wanted, &planner->lowest, IO_FIELDS);
	compare(planner, class_cgroup(planner->finder.view, QOS_BEST_EFFORT), &wanted, false);
	free(wanted.at);
}

static void plan_root(struct planner *planner, struct cgroup root, bool gate)
{
	const struct blkio_qos *qos = &planner->config->qos.resources.of[CLASS_ROOT].blkio;
	io_settings wanted = { 0 };
	struct err err;

	if (gate)
		note_problem(planner, blocks_of_root(&planner->finder, qos, &wanted, &err), &err);
	if (wanted.len && root.fs->mode != CGROUP_V2)
		note_problem(planner, err_set(&err, EOPNOTSUPP, "cgroupRoot: iocost needs cgroup v2"), &err);
	else
		compare(planner, root, &wanted, false);
	free(wanted.at);
}

void io_plan_make(struct io_plan *plan, const struct context *context, const struct config *config,
                  struct pod_records *complaints)
{
	AUTO_FD int sysfs = open(context->options->sysfs, O_PATH | O_DIRECTORY | O_CLOEXEC);
	const struct class_qos *classes = config->qos.resources.of;
	bool gate = config->gleaner.features[FEATURE_BLKIO_RECONCILE];
	struct planner planner = {
		plan,
		context,
		config,
		complaints,
		{ context->view, sysfs },
		gate && (config_trusts_annotations(config) || classes[CLASS_BE].blkio.enable),
	};
	struct cgroup root = { &context->view->cgroupfs, "." };
	const struct node_pod *pod;
	char iocost[8192];
	struct err err;

	io_plan_clear(plan);
	complaints->size = sizeof(struct complained_pod);
	pod_records_prune(complaints, &context->view->pods);
	plan->asked = config->gleaner.disk.priority || config->gleaner.disk.lowest_weight ||
	              (gate && (classes[CLASS_BE].blkio.enable || classes[CLASS_ROOT].blkio.enable));
	knob_peek(root, KNOB_IO_COST_QOS, iocost, sizeof(iocost), &planner.finder.iocost, NULL);
	if (gate)
		note_problem(
			&planner,
			blocks_of_class(&planner.finder, &classes[CLASS_BE].blkio, &planner.of_class, &err),
			&err);
	survey_disks(&planner);
	plan_best_effort(&planner);
	MAP_EACH (pod, &context->view->pods.by_uid)
		if (pod->cgroup_path)
			plan_pod(&planner, pod);
	plan_root(&planner, root, gate);
	plan->follows_pods =
		plan->ours || planner.honours_annotations || planner.lowest.len || planner.of_class.len;
	free(planner.of_class.at);
	free(planner.lowest.at);
}

void io_plan_clear(struct io_plan *plan)
{
	free(plan->disks.at);
	io_writes_clear(&plan->writes);
	*plan = (struct io_plan){ 0 };
}

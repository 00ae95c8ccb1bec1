/* Keeps a resctrl group for each class that has resctrlQOS, and for each pod that asks for its own. */
#include "host/resctrl.h"

#include <sys/stat.h>
#include <unistd.h>

#include "agent/enforce/grants.h"
#include "agent/enforce/request.h"
#include "agent/qos/controls.h"
#include "agent/qos/node_notes.h"

#define NOTE "resctrl"

enum {
	SCHEMATA_MAX_BYTES = 16 << 10,
	POD_GROUPS_MAX = 64,
};

struct pass {
	struct node_notes *notes;
	const struct context *context;
	struct control_report *report;
	int dir;
	struct cache_hardware hardware;
	json_t *wanted; /* the groups' names, as keys */
	struct err err;
};

static struct cache_hardware read_hardware(int dir, const struct topology *topology)
{
	const char *info = faccessat(dir, "info/L3", F_OK, 0) == 0 ? "info/L3" : "info/L3CODE";
	AUTO_FD int cache = openat(dir, info, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct cache_hardware hardware = { .amd = strcmp(topology->vendor, "AuthenticAMD") == 0 };
	char space[32] = "", mask[32] = "";
	struct str text = { 0 };
	int64_t min_ways = 1;

	if (file_peek(cache, "cbm_mask", space, sizeof(space), &text, NULL) == 0 &&
	    str_copy(mask, sizeof(mask), text))
		hardware.ways = __builtin_popcountll(strtoull(mask, NULL, 16));
	file_read_int(cache, "min_cbm_bits", &min_ways, NULL);
	hardware.min_ways = (int)CLAMP(min_ways, 1, 64);
	file_read_int(dir, "info/MB/bandwidth_gran", &hardware.bandwidth_step, NULL);
	file_read_int(dir, "info/MB/min_bandwidth", &hardware.min_bandwidth, NULL);
	return hardware;
}

static int keep_group(struct pass *pass, const char *name, const struct cache_share *share, struct err *err)
{
	AUTO_FREE char *path = xasprintf("%s/schemata", name);
	AUTO_BUF struct buf now = BUF(SCHEMATA_MAX_BYTES), changes = BUF(SCHEMATA_MAX_BYTES);

	json_object_set_new(pass->wanted, name, json_true());
	if (!pass->context->writer->acting)
		return 0;
	if (!json_object_get(node_notes_of(pass->notes, pass->context, NOTE), name))
		node_notes_set(pass->notes, pass->context, NOTE, name, "");
	if (mkdirat(pass->dir, name, 0755) == 0)
		pass->report->writes++;
	else if (errno != EEXIST)
		return errno == ENOSPC ? err_set(err, ENOSPC, "the CPU has no group left for %s", name)
		                       : err_sys(err, "make group %s", name);
	if (file_read(pass->dir, path, &now, err) < 0 ||
	    schemata_changes(buf_str(&now), &pass->hardware, share, &changes, err) < 0 ||
	    (changes.len && file_write(pass->dir, path, changes.at, err) < 0))
		return err_wrap(err, "group %s", name);
	pass->report->writes += changes.len > 0;
	return 0;
}

static void keep_groups(struct pass *pass, const struct config *config)
{
	const struct node_pod *pod;
	struct cache_share share;
	size_t own = 0;

	for (enum qos_class class = 0; class <= CLASS_BE; class ++) {
		share = cache_share_of(&config->qos.resources.of[class].resctrl);
		if (config->gleaner.features[FEATURE_RDT_RESCTRL] &&
		    config->qos.resources.of[class].resctrl.enable)
			keep_group(pass, resctrl_class_groups[class], &share, &pass->err);
	}
	MAP_EACH (pod, &pass->context->view->pods.by_uid) {
		if (!pod_is_live(pod) || !grant_own_cache(config, pod, &share, NULL) ||
		    own++ >= POD_GROUPS_MAX)
			continue;
		AUTO_FREE char *name = xasprintf(RESCTRL_POD_PREFIX "%s", pod->uid);
		keep_group(pass, name, &share, &pass->err);
	}
}

/* The kernel moves a removed group's threads to the default one. */
static void remove_groups(struct pass *pass, const struct config *config)
{
	json_auto_t *ours = json_copy(node_notes_of(pass->notes, pass->context, NOTE));
	bool pods_known = pass->context->view->pods_live || !config->gleaner.features[FEATURE_RESCTRL];
	const char *name;
	json_t *value;

	json_object_foreach (ours, name, value) {
		if (json_object_get(pass->wanted, name) || !pass->context->writer->acting ||
		    (!pods_known && str_starts(str_of(name), RESCTRL_POD_PREFIX)))
			continue;
		if (unlinkat(pass->dir, name, AT_REMOVEDIR) < 0 && errno != ENOENT) {
			err_sys(&pass->err, "remove group %s", name);
			continue;
		}
		pass->report->writes++;
		node_notes_set(pass->notes, pass->context, NOTE, name, NULL);
	}
}

static void sync_groups(void *notes, const struct context *context, const struct config *config,
                        struct control_report *report)
{
	struct pass pass = { notes, context, report };
	bool asked = resctrl_is_asked_for(config);

	control_report_set(report, STANDING_OFF, "no class has resctrlQOS");
	if (!asked && !json_object_size(node_notes_of(notes, context, NOTE)))
		return;
	AUTO_FREE char *mount = agent_resctrl_mount(context->options);
	AUTO_FD int dir = pass.dir = resctrl_open(mount, &pass.err);
	if (dir < 0) {
		control_report_set(report, asked ? STANDING_UNSUPPORTED : STANDING_OFF, "%s", pass.err.text);
		return;
	}
	json_auto_t *wanted = pass.wanted = json_object();
	pass.hardware = read_hardware(dir, &context->view->topology);
	keep_groups(&pass, config);
	remove_groups(&pass, config);
	if (pass.err.code)
		control_report_set(report, STANDING_FAILING, "%s", pass.err.text);
	else if (json_object_size(wanted))
		control_report_set(report, STANDING_IN_FORCE, "%zu groups share %d ways of cache%s",
		                   json_object_size(wanted), pass.hardware.ways,
		                   pass.hardware.bandwidth_step ? ", and memory bandwidth"
		                                                : "; this CPU cannot limit bandwidth");
}

const struct node_control resctrl_control = { "resctrl", sizeof(struct node_notes), sync_groups,
	                                      node_notes_clear };

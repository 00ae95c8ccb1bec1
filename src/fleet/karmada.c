#include "fleet/karmada.h"

#include <event2/event.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/prom.h"
#include "capacity/summary.h"
#include "fleet/status_turn.h"
#include "kube/client.h"
#include "kube/informer.h"
#include "kube/kubeconfig.h"

#define CLUSTERS_PATH "/apis/cluster.karmada.io/v1alpha1/clusters"
#define TICK_NS (500 * NS_PER_MS)
/* Every write wakes all of Karmada's controllers, whose own pace is 10 s. A new model does not wait. */
#define WRITE_GAP_NS (5 * NS_PER_S)

/* What a Cluster object last said. All zeros while there is none. */
struct record {
	char *uid, *version;
	json_t *models, *status;
	struct grades grades; /* no grades without a valid model */
	struct status_turn turn;
	bool listed;
	bool version_spent; /* a write has outdated `version`, and the watch has yet to bring the next */
};

struct member {
	struct karmada *karmada;
	char *name;
	struct record record;
	struct kube_call *write;
	int64_t next_write_ns, writes, failed_writes;
	bool write_failing, logged_standing_back;
};

struct karmada {
	const struct sources *sources;
	const char *context;
	uint64_t context_digest;
	struct kube_client *client;
	struct kube_informer *informer;
	struct event *timer; /* NULL unless statuses are written */
	VEC(struct member *) members;
	size_t next;
	struct grades default_grades;
	bool logged_failure;
};

/* --- Writing. --- */

/* NULL while the cluster is unknown. */
static json_t *our_status(const struct member *member)
{
	struct source *source = sources_find(member->karmada->sources, member->name);
	const struct cluster *cluster = source ? source_cluster(source, NULL) : NULL;
	bool has_model = member->record.grades.count > 0;
	const struct grades *grades = has_model ? &member->record.grades : &member->karmada->default_grades;
	AUTO_SUMMARY struct summary summary = { 0 };
	struct err err;

	if (!cluster || summary_build(cluster, grades, &summary, &err) < 0)
		return NULL;
	json_t *status = summary_status_json(&summary, grades);
	/* Karmada reads these counts against the Cluster's own model, so no other will do. */
	if (!has_model)
		json_object_del(json_object_get(status, "resourceSummary"), "allocatableModelings");
	return status;
}

static void on_written(void *ctx, const struct kube_response *response)
{
	struct member *member = ctx;
	bool conflict = response->error == -EEXIST, failed = response->error && !conflict;

	member->write = NULL;
	member->writes += !response->error;
	member->failed_writes += failed;
	if (failed && !member->write_failing)
		log_warn("Cluster %s: write its status: %s", member->name, response->message);
	member->write_failing = failed;
	if (failed)
		member->record.version_spent = false;
	if (conflict)
		member->next_write_ns = MIN(member->next_write_ns, clock_mono_ns() + TICK_NS);
}

static void send_status(struct member *member, const json_t *status)
{
	struct record *record = &member->record;
	AUTO_BUF struct buf path = BUF(4096);
	/* The version makes the write fail if we have not seen the latest model, or the latest other
	 * writer. */
	json_auto_t *patch = json_pack("{s{ss} so}", "metadata", "resourceVersion", record->version, "status",
	                               status_patch(record->status, status));
	AUTO_FREE char *body = json_dumps(patch, JSON_COMPACT);

	buf_puts(&path, CLUSTERS_PATH "/");
	kube_escape(&path, member->name);
	buf_puts(&path, "/status?fieldManager=" STATUS_MANAGER);
	record->version_spent = true;
	member->write = kube_send(member->karmada->client, &(struct kube_request){
								   .method = "PATCH",
								   .path = buf_cstr(&path),
								   .body = body,
								   .content_type = KUBE_MERGE_PATCH,
								   .on_done = on_written,
								   .ctx = member,
							   });
}

/* To stand back for another replica is routine. */
static bool has_rival(const struct member *member)
{
	return member->record.turn.standing_back && !member->record.turn.for_replica;
}

static void log_turn(struct member *member)
{
	if (has_rival(member) == member->logged_standing_back)
		return;
	member->logged_standing_back = has_rival(member);
	if (member->logged_standing_back)
		log_warn("Cluster %s: another writer keeps its summaries, so we stand back; does Karmada run "
		         "with "
		         "--enable-cluster-resource-modeling=false?",
		         member->name);
	else
		log_info("Cluster %s: the other writer has stopped, so we keep its summaries again",
		         member->name);
}

static void update_status(struct member *member, int64_t now_ns)
{
	struct record *record = &member->record;

	if (!record->uid || record->version_spent || member->write || now_ns < member->next_write_ns)
		return;
	json_auto_t *status = our_status(member);
	uint64_t ours = status_digest(status);

	if (status_turn_is_ours(&record->turn, ours, now_ns)) {
		status_turn_sent(&record->turn, ours);
		send_status(member, status);
		member->next_write_ns = now_ns + WRITE_GAP_NS;
	}
	log_turn(member);
}

/* One cluster a tick, so that a big fleet's summaries do not hold up a call all at once. */
static void on_tick(evutil_socket_t fd, short what, void *ctx)
{
	struct karmada *karmada = ctx;
	size_t count = karmada->members.len;

	(void)fd, (void)what;
	event_add(karmada->timer, DELAY(TICK_NS / (int64_t)MAX(count, 1)));
	if (count > 0)
		update_status(karmada->members.at[karmada->next++ % count], clock_mono_ns());
}

/* --- Following. --- */

static struct member *find_member(const struct karmada *karmada, struct str name)
{
	VEC_EACH (member, &karmada->members)
		if (str_is(name, (*member)->name))
			return *member;
	return NULL;
}

static void forget(struct member *member)
{
	struct record *record = &member->record;

	free(record->uid);
	free(record->version);
	json_decref(record->models);
	json_decref(record->status);
	grades_free(&record->grades);
	*record = (struct record){ 0 };
}

static void read_model(struct member *member, struct jv value)
{
	struct record *record = &member->record;
	json_auto_t *models = jv_to_json(value) ?: json_null();
	struct err err;

	if (json_equal(models, record->models))
		return;
	json_decref(record->models);
	record->models = json_incref(models);
	grades_free(&record->grades);
	record->grades = (struct grades){ 0 };
	member->next_write_ns = 0;
	if (jv_len(value) > 0 && grades_from_json(models, &record->grades, &err) < 0)
		log_warn("Cluster %s: ignoring its model: spec.resourceModels%s%s", member->name,
		         err.text[0] == '[' ? "" : ": ", err.text);
}

static void read_status(struct member *member, struct jv object)
{
	struct record *record = &member->record;
	struct jv status = jv_get(object, "status");

	json_decref(record->status);
	record->status = json_pack("{so* so*}", "nodeSummary", jv_to_json(jv_get(status, "nodeSummary")),
	                           "resourceSummary", jv_to_json(jv_get(status, "resourceSummary")));

	json_auto_t *ours = our_status(member);
	status_turn_observe(&record->turn, status_digest(record->status), status_digest(ours),
	                    status_written_by_replica(object));
	log_turn(member);
}

static void on_object(void *ctx, enum kube_event event, struct jv object)
{
	struct karmada *karmada = ctx;
	struct str name = jv_str(jv_path(object, "metadata.name")),
		   uid = jv_str(jv_path(object, "metadata.uid"));
	struct member *member = find_member(karmada, name);

	if (!member) {
		if (event == KUBE_LISTED || event == KUBE_ADDED)
			log_warn("Karmada has a Cluster %s, but no context or snapshot here has that name",
			         name.at);
		return;
	}

	struct record *record = &member->record;
	if (event == KUBE_DELETED || !str_is(uid, record->uid))
		forget(member);
	if (event == KUBE_DELETED)
		return;
	record->uid = record->uid ?: str_dup(uid);
	free(record->version);
	record->version = str_dup(jv_str(jv_path(object, "metadata.resourceVersion")));
	record->version_spent = false;
	record->listed = true;
	read_model(member, jv_path(object, "spec.resourceModels"));
	if (karmada->timer)
		read_status(member, object);
}

static void on_list_begin(void *ctx)
{
	struct karmada *karmada = ctx;

	VEC_EACH (member, &karmada->members)
		(*member)->record.listed = false;
}

static void on_list_end(void *ctx)
{
	struct karmada *karmada = ctx;

	VEC_EACH (member, &karmada->members)
		if (!(*member)->record.listed)
			forget(*member);
}

static void on_status(void *ctx, const struct kube_informer_status *status)
{
	struct karmada *karmada = ctx;
	bool absent = status->sync == KUBE_SYNC_ABSENT, failing = absent || status->last_error[0];

	if (failing && !karmada->logged_failure)
		log_warn("cannot follow Karmada's Clusters: %s",
		         absent ? "that API server has no cluster.karmada.io/v1alpha1" : status->last_error);
	karmada->logged_failure = failing;
}

/* --- Starting and stopping. --- */

static void member_free(struct member *member)
{
	kube_cancel(member->write);
	forget(member);
	free(member->name);
	free(member);
}

/* Returns whether a cluster has joined. */
static bool match_sources(struct karmada *karmada)
{
	const struct sources *sources = karmada->sources;
	size_t kept = 0;

	VEC_EACH (member, &karmada->members) {
		if (sources_find(sources, (*member)->name))
			karmada->members.at[kept++] = *member;
		else
			member_free(*member);
	}
	karmada->members.len = kept;
	for (size_t i = 0; i < sources->count; i++) {
		if (find_member(karmada, str_of(sources->items[i]->name)))
			continue;
		struct member *member = *VEC_PUSH(&karmada->members) = xcalloc(1, sizeof(*member));
		*member = (struct member){ karmada, xstrdup(sources->items[i]->name) };
	}
	return karmada->members.len > kept;
}

/* Lists the Clusters anew: through `client`, which it takes over, unless that is NULL. */
static void follow(struct karmada *karmada, struct kube_client *client)
{
	if (karmada->informer)
		kube_informer_free(karmada->informer);
	if (client) {
		VEC_EACH (member, &karmada->members)
			kube_cancel(TAKE((*member)->write));
		kube_client_free(karmada->client);
		karmada->client = client;
	}
	karmada->informer = kube_informer_start(karmada->client, &(struct kube_informer_options){
									 .path = CLUSTERS_PATH,
									 .absent_retry_ms = 5000,
									 .on_list_begin = on_list_begin,
									 .on_list_end = on_list_end,
									 .on_object = on_object,
									 .on_status = on_status,
									 .ctx = karmada,
								 });
}

int karmada_start(const struct sources *sources, const struct kubeconfig *config, const char *context,
                  bool write_status, struct karmada **out, struct err *err)
{
	struct kube_client *client;

	if (kube_client_new(sources->base, config, context, &client, err) < 0)
		return -err->code;
	struct karmada *karmada = *out = xcalloc(1, sizeof(*karmada));
	*karmada = (struct karmada){ sources, context, kubeconfig_digest(config, context) };
	grades_default(&karmada->default_grades);
	match_sources(karmada);
	follow(karmada, client);
	if (write_status) {
		karmada->timer = evtimer_new(sources->base, on_tick, karmada);
		event_add(karmada->timer, DELAY(0));
	}
	return 0;
}

void karmada_refresh(struct karmada *karmada, const struct kubeconfig *config)
{
	uint64_t digest = config ? kubeconfig_digest(config, karmada->context) : karmada->context_digest;
	struct kube_client *client = NULL;
	struct err err;

	if (digest != karmada->context_digest &&
	    kube_client_new(karmada->sources->base, config, karmada->context, &client, &err) < 0)
		log_warn("keeping the previous settings of Karmada's context: %s", err.text);
	karmada->context_digest = digest;
	if (match_sources(karmada) || client)
		follow(karmada, client);
}

void karmada_stop_writing(struct karmada *karmada)
{
	if (karmada->timer)
		event_del(karmada->timer);
}

void karmada_free(struct karmada *karmada)
{
	if (!karmada)
		return;
	if (karmada->timer)
		event_free(karmada->timer);
	VEC_EACH (member, &karmada->members)
		member_free(*member);
	kube_informer_free(karmada->informer);
	kube_client_free(karmada->client);
	grades_free(&karmada->default_grades);
	free(karmada->members.at);
	free(karmada);
}

const struct grades *karmada_grades(const struct karmada *karmada, const char *cluster)
{
	const struct member *member = find_member(karmada, str_of(cluster));

	return member && member->record.grades.count > 0 ? &member->record.grades : NULL;
}

void karmada_metrics(const struct karmada *karmada, struct buf *out)
{
	const char *connected = "gleaner_fleet_karmada_connected",
		   *writes = "gleaner_fleet_status_writes_total",
		   *standing_back = "gleaner_fleet_status_standing_back";

	prom_family(out, connected, PROM_GAUGE, "1 while Karmada's Clusters are being followed.");
	prom_int(out, connected, NULL, kube_informer_status(karmada->informer).sync == KUBE_SYNC_LIVE);
	if (!karmada->timer)
		return;
	prom_family(out, writes, PROM_COUNTER, "Writes of a Cluster's status.");
	VEC_EACH (each, &karmada->members) {
		prom_int(out, writes, PROM_LABELS("cluster", (*each)->name, "result", "ok"), (*each)->writes);
		prom_int(out, writes, PROM_LABELS("cluster", (*each)->name, "result", "error"),
		         (*each)->failed_writes);
	}
	prom_family(out, standing_back, PROM_GAUGE, "1 while another writer keeps the Cluster's summaries.");
	VEC_EACH (each, &karmada->members)
		prom_int(out, standing_back, PROM_LABELS("cluster", (*each)->name), has_rival(*each));
}

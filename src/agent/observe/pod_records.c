#include "agent/observe/pod_records.h"

void *pod_record_find(const struct pod_records *records, const struct node_pod *pod)
{
	struct pod_record *record = map_get(&records->by_uid, str_of(pod->uid));

	return record && record->cgroup_serial == pod->cgroup_serial ? record : NULL;
}

static void record_free(const struct pod_records *records, struct pod_record *record)
{
	if (record && records->clear)
		records->clear(record);
	free(record);
}

void pod_record_drop(struct pod_records *records, const char *uid)
{
	record_free(records, map_remove(&records->by_uid, str_of(uid)));
}

void *pod_record_of(struct pod_records *records, const struct node_pod *pod)
{
	struct pod_record *record = pod_record_find(records, pod);

	if (record)
		return record;
	pod_record_drop(records, pod->uid);
	record = xcalloc(1, records->size);
	memcpy(record->uid, pod->uid, sizeof(record->uid));
	record->cgroup_serial = pod->cgroup_serial;
	map_put(&records->by_uid, str_of(record->uid), record);
	return record;
}

void pod_records_prune(struct pod_records *records, const struct pods *pods)
{
	VEC(struct pod_record *) gone = { 0 };
	struct pod_record *record;

	if (records->generation == pods->generation)
		return;
	records->generation = pods->generation;
	MAP_EACH (record, &records->by_uid) {
		const struct node_pod *pod = pods_find(pods, record->uid);

		if (!pod || pod->cgroup_serial != record->cgroup_serial)
			*VEC_PUSH(&gone) = record;
	}
	VEC_EACH (each, &gone)
		pod_record_drop(records, (*each)->uid);
	free(gone.at);
}

void pod_records_clear(struct pod_records *records)
{
	struct pod_record *record;

	MAP_EACH (record, &records->by_uid)
		record_free(records, record);
	map_free(&records->by_uid);
	records->by_uid = (struct map){ 0 };
}

/* Evicting batch pods whose files would bring the kubelet to DiskPressure. */
#pragma once

#include "agent/evict/disk_watch.h"
#include "agent/evict/plan.h"

/* Call once a second. */
void disk_rule_run(struct evict_plan *plan, struct disk_watch *watch, int64_t now_ns);

void disk_rule_metrics(const struct disk_watch *watch, const char *node_name, struct buf *out);

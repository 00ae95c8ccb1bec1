/* Karmada's Cluster objects: follows each one's resource model and, if asked, keeps its status current. */
#pragma once

#include "capacity/grades.h"
#include "cluster/source.h"

struct buf;
struct karmada;

/* Takes over `client`. A Cluster belongs to the source of its name. */
struct karmada *karmada_start(struct kube_client *client, const struct sources *sources, bool write_status);
void karmada_free(struct karmada *karmada);

/* The model of sources->items[index]; NULL if its Cluster is missing or has no valid one. */
const struct grades *karmada_grades(const struct karmada *karmada, size_t index);

void karmada_metrics(const struct karmada *karmada, struct buf *out);

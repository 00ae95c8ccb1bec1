/* Karmada's Cluster objects: follows each one's resource model and, if asked, keeps its status current. */
#pragma once

#include "capacity/grades.h"
#include "cluster/source.h"

struct buf;
struct karmada;

/* A Cluster belongs to the source of its name. `context` must outlive the result. */
int karmada_start(const struct sources *sources, const struct kubeconfig *config, const char *context,
                  bool write_status, struct karmada **out, struct err *err);
/* Call when the sources or the kubeconfig may have changed. `config` may be NULL. */
void karmada_refresh(struct karmada *karmada, const struct kubeconfig *config);
void karmada_stop_writing(struct karmada *karmada);
void karmada_free(struct karmada *karmada);

/* NULL if the Cluster is missing or has no valid model. */
const struct grades *karmada_grades(const struct karmada *karmada, const char *cluster);

void karmada_metrics(const struct karmada *karmada, struct buf *out);

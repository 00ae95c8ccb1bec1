/*
 * The cluster's side of an uninstall. Only a process on a node can reset it, so the chart starts a DaemonSet,
 * NAME-reset, whose pods run `gleaner reset` as soon as their node's agent has gone.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/err.h"

/* Deletes the agents' DaemonSets, of which the first is NAME, and waits until every node has been reset. */
int uninstall_run(const char *kubeconfig, const char *const *daemonsets, size_t count, int64_t wait_ns,
                  struct err *err);

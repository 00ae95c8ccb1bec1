/* Finds the cgroups that hostApplications names, and samples them. */
#pragma once

#include "agent/observe/view.h"

/* After the node's own sample. */
void host_apps_sample(struct node_view *view, const struct host_app_list *specs);

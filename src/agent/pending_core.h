/* Lets the reports link until the agent's core is there. */
#pragma once

#pragma weak pods_find
#pragma weak pod_is_live
#pragma weak agent_set_node_slo
#pragma weak agent_default_options
#pragma weak agent_run

/* koordlet's audit log, made of the agent's decisions. */
#pragma once

#include "agent/context.h"
#include "net/http_server.h"

/* GET /events. `run` tells this run's page tokens from those of another. */
void audit_serve(const struct context *context, int64_t run, const struct http_request *request,
                 struct http_response *response);

/* The agent's HTTP port: metrics, health and status. */
#pragma once

#include "net/http_server.h"

struct agent;

int routes_start(struct agent *agent, struct http_server **out, struct err *err);

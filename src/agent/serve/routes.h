/* The agent's HTTP port: metrics, health and status. */
#pragma once

#include "net/http_server.h"

struct parts;

int routes_start(const struct parts *parts, struct http_server **out, struct err *err);

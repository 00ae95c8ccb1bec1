/*
 * Private to src/kube: the API server's protobuf. It costs the server a fraction of what JSON does. Of each
 * object, the fields that model/known_fields.c marks are written out as JSON, so that everything else reads
 * one form.
 */
#pragma once

#include "base/buf.h"
#include "base/err.h"
#include "model/known_fields.h"

#define WIRE_ACCEPT "application/vnd.kubernetes.protobuf,application/json"
#define WIRE_MAGIC STR("k8s\0")

/* Appends a message as a JSON object. A field that a whole shape lacks comes as "field 45": true. */
int wire_to_json(struct str message, enum shape shape, struct buf *out, struct err *err);

/* The object inside the magic number and its envelope. False if it is no such thing. */
bool wire_unwrap(struct str bytes, struct str *ret_message);

/* Reads one field of an object and insists on its type. Null counts as absent. Errors read "path: cause". */
#pragma once

#include "base/arena.h"
#include "base/jv.h"

/* A copy of a string, or of an integer that someone left unquoted; "" if it is absent. */
int field_text(struct arena *arena, struct jv object, const char *key, const char **ret, struct err *err);
/* The same for a value in hand, where `path` names it. */
int field_value_text(struct arena *arena, struct jv value, const char *path, const char **ret,
                     struct err *err);
/* One of `choices`, which end with NULL. List "" if the field may be absent. */
int field_choice(struct jv object, const char *key, const char *const *choices, const char **ret,
                 struct err *err);
#define CHOICES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* These two leave *ret alone if the field is absent. */
int field_int(struct jv object, const char *key, int64_t min, int64_t max, int64_t *ret, struct err *err);
int field_bool(struct jv object, const char *key, bool *ret, struct err *err);

int field_object(struct jv object, const char *key, struct jv *ret, struct err *err);
int field_array(struct jv object, const char *key, struct jv *ret, struct err *err);
/* An array whose every element is an object. */
int field_objects(struct jv object, const char *key, struct jv *ret, struct err *err);

/* Refuses any field but `names`, which end with NULL. For objects that have had the same few for years. */
int field_known(struct jv object, const char *const *names, struct err *err);

/* Puts an outer part of the path before the one that the error starts with. Returns -EINVAL. */
int field_within(struct err *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

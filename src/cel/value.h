/* Values, and what one evaluation needs to make them. */
#pragma once

#include "cel/cel.h"

/* The first two are no values: they pass through every operation that needs its operand. */
enum value_type {
	VALUE_UNKNOWN,
	VALUE_ERROR,
	VALUE_NULL,
	VALUE_BOOL,
	VALUE_INT,
	VALUE_DOUBLE,
	VALUE_STRING,
	VALUE_QUANTITY,
	VALUE_SEMVER, /* its text */
	VALUE_LIST,
	VALUE_OPTIONAL, /* a list of at most one */
	VALUE_DEVICE,
	VALUE_DOMAINS, /* device.attributes or device.capacity */
	VALUE_ENTRIES, /* those of one domain, which is the text */
};

struct value {
	enum value_type type;
	bool of_capacity; /* for the two maps */
	bool plain;       /* a quantity that Kubernetes is sure to hold as a whole number */
	union {
		const char *why;
		bool truth;
		int64_t number;
		double real;
		struct str text;
		__int128 nano;
		struct {
			struct value *items;
			size_t count;
		};
	};
};

struct evaluation {
	struct arena arena;
	const struct cel_device *device;
	uint64_t read;
	int64_t steps;
};

#define UNKNOWN(cause) ((struct value){ VALUE_UNKNOWN, .why = (cause) })
#define ERROR(cause) ((struct value){ VALUE_ERROR, .why = (cause) })
#define BOOL(content) ((struct value){ VALUE_BOOL, .truth = (content) })
#define INT(content) ((struct value){ VALUE_INT, .number = (content) })
#define DOUBLE(content) ((struct value){ VALUE_DOUBLE, .real = (content) })
#define STRING(content) ((struct value){ VALUE_STRING, .text = (content) })
#define WRONG_TYPES ERROR("an operand has the wrong type")
#define TOO_COSTLY UNKNOWN("it takes too many steps")

static inline bool is_value(struct value value)
{
	return value.type > VALUE_ERROR;
}

static inline bool is_map(struct value value)
{
	return value.type == VALUE_DOMAINS || value.type == VALUE_ENTRIES;
}

/* False once the budget is gone. Whatever takes time or memory by its length pays by its length. */
static inline bool spend(struct evaluation *run, size_t steps)
{
	run->steps += (int64_t)steps;
	return run->steps <= CEL_STEPS_MAX;
}

/* operators.c */

enum operator_id {
	OPERATOR_EQUAL,
	OPERATOR_NOT_EQUAL,
	OPERATOR_LESS_EQUAL,
	OPERATOR_GREATER_EQUAL,
	OPERATOR_LESS,
	OPERATOR_GREATER,
	OPERATOR_IN,
	OPERATOR_ADD,
	OPERATOR_SUBTRACT,
	OPERATOR_MULTIPLY,
	OPERATOR_DIVIDE,
	OPERATOR_REMAINDER,
};

struct value cel_operate(struct evaluation *run, enum operator_id id, struct value left, struct value right);

/* members.c */

/* An optional, which is empty if a map or list lacks the key. */
struct value cel_member(struct evaluation *run, struct value container, struct value key);
/* The keys of a map, as a list. */
struct value cel_keys(struct evaluation *run, struct value map);
struct value cel_optional(struct evaluation *run, struct value content);
struct value cel_quantity(struct str text);
struct value cel_semver(struct str text);

/* functions.c */

enum {
	ARGUMENTS_MAX = 3 /* with the receiver */
};

struct function {
	const char *name;
	bool is_method;
	/* A letter for each argument, the receiver first: string, int, quantity, version, optional, any (*),
	 * or a fallback that may be an error (?). */
	const char *takes;
	struct value (*call)(struct evaluation *run, const struct value *arguments);
};

/* NULL if there is none. */
const struct function *cel_function(struct str name, bool is_method, size_t argument_count);
struct value cel_call(struct evaluation *run, const struct function *function, const struct value *arguments);

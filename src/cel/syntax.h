/* Tokens, and the tree that is made of them. */
#pragma once

#include "cel/value.h"

enum token_type {
	TOKEN_END,
	TOKEN_BAD, /* its value says why */
	TOKEN_LITERAL,
	TOKEN_NAME,
	TOKEN_SIGN,
};

struct token {
	enum token_type type;
	struct str text;
	struct value value;
};

/* Takes the next one off `rest`. */
struct token cel_token(struct arena *arena, struct str *rest);

enum node_type {
	SYNTAX_LITERAL,
	SYNTAX_DEVICE,
	SYNTAX_VARIABLE,
	SYNTAX_LIST,
	SYNTAX_FIELD,
	SYNTAX_INDEX,
	SYNTAX_HAS,
	SYNTAX_NOT,
	SYNTAX_NEGATE,
	SYNTAX_OPERATOR,
	SYNTAX_AND,
	SYNTAX_OR,
	SYNTAX_CHOICE,
	SYNTAX_CALL,
	/* These give their first operand, or each of its items, a name in the second. */
	SYNTAX_BIND,
	SYNTAX_ALL,
	SYNTAX_EXISTS,
	SYNTAX_EXISTS_ONE,
	SYNTAX_FILTER,
	SYNTAX_MAP,
};

struct cel_node {
	enum node_type type;
	int height;
	const struct cel_node **operands;
	size_t operand_count;
	union {
		struct value literal;
		size_t scopes_out; /* how many names were given after the variable's */
		bool optional;     /* .?field and [?index] */
		enum operator_id operator_id;
		const struct function *function;
	};
};

/* Recursive descent. After the first fault every token reads as the end, so no caller needs to check. */
#include "base/mem.h"
#include "cel/syntax.h"

enum {
	NESTING_MAX = 32,
	HEIGHT_MAX = 250, /* of the tree, which a long chain of operators adds to */
};

struct scope {
	struct str name;
	const struct scope *outer;
};

struct parser {
	struct arena *arena;
	struct str rest;
	struct token token;
	const struct scope *scope;
	int nesting;
	const char *fault;
};

static const struct infix {
	const char *sign;
	int level; /* the higher, the tighter it binds */
	enum node_type type;
	enum operator_id id;
} infixes[] = {
	{ "||", 0, SYNTAX_OR },
	{ "&&", 1, SYNTAX_AND },
	{ "==", 2, SYNTAX_OPERATOR, OPERATOR_EQUAL },
	{ "!=", 2, SYNTAX_OPERATOR, OPERATOR_NOT_EQUAL },
	{ "<=", 2, SYNTAX_OPERATOR, OPERATOR_LESS_EQUAL },
	{ ">=", 2, SYNTAX_OPERATOR, OPERATOR_GREATER_EQUAL },
	{ "<", 2, SYNTAX_OPERATOR, OPERATOR_LESS },
	{ ">", 2, SYNTAX_OPERATOR, OPERATOR_GREATER },
	{ "in", 2, SYNTAX_OPERATOR, OPERATOR_IN },
	{ "+", 3, SYNTAX_OPERATOR, OPERATOR_ADD },
	{ "-", 3, SYNTAX_OPERATOR, OPERATOR_SUBTRACT },
	{ "*", 4, SYNTAX_OPERATOR, OPERATOR_MULTIPLY },
	{ "/", 4, SYNTAX_OPERATOR, OPERATOR_DIVIDE },
	{ "%", 4, SYNTAX_OPERATOR, OPERATOR_REMAINDER },
};

static const char *const macros[] = {
	[SYNTAX_ALL] = "all",       [SYNTAX_EXISTS] = "exists", [SYNTAX_EXISTS_ONE] = "exists_one",
	[SYNTAX_FILTER] = "filter", [SYNTAX_MAP] = "map",
};

static struct cel_node *parse_expression(struct parser *parser);

static void fail(struct parser *parser, const char *fault)
{
	parser->fault = parser->fault ?: fault;
	parser->token = (struct token){ TOKEN_END };
	parser->rest.len = 0;
}

static struct token take(struct parser *parser)
{
	struct token taken = parser->token;

	parser->token = cel_token(parser->arena, &parser->rest);
	if (parser->token.type == TOKEN_BAD)
		fail(parser, parser->token.value.why);
	return taken;
}

static bool at_sign(const struct parser *parser, const char *sign)
{
	return parser->token.type == TOKEN_SIGN && str_is(parser->token.text, sign);
}

static bool accept(struct parser *parser, const char *sign)
{
	return at_sign(parser, sign) && take(parser).type;
}

static void expect(struct parser *parser, const char *sign)
{
	if (!accept(parser, sign))
		fail(parser, arena_printf(parser->arena, "a \"%s\" is missing", sign));
}

static struct str expect_name(struct parser *parser)
{
	if (parser->token.type != TOKEN_NAME)
		fail(parser, "a name is missing");
	return take(parser).text;
}

static void add_operand(struct parser *parser, struct cel_node *node, const struct cel_node *operand)
{
	*ARENA_PUSH(parser->arena, node->operands, node->operand_count) = operand;
	node->height = MAX(node->height, operand->height + 1);
	if (node->height > HEIGHT_MAX)
		fail(parser, "it is nested too deeply");
}

/* `first` may be NULL. */
static struct cel_node *new_node(struct parser *parser, enum node_type type, const struct cel_node *first)
{
	struct cel_node *node = ARENA_NEW(parser->arena, struct cel_node, 1);

	node->type = type;
	if (first)
		add_operand(parser, node, first);
	return node;
}

static struct cel_node *new_literal(struct parser *parser, struct value value)
{
	struct cel_node *node = new_node(parser, SYNTAX_LITERAL, NULL);

	node->literal = value;
	return node;
}

static void parse_operands(struct parser *parser, struct cel_node *node, const char *closing)
{
	while (!at_sign(parser, closing)) {
		add_operand(parser, node, parse_expression(parser));
		if (!accept(parser, ","))
			break;
	}
	expect(parser, closing);
}

/* After the opening parenthesis of a macro. `range` is NULL for cel.bind, which has it as an argument. */
static struct cel_node *parse_scoped(struct parser *parser, enum node_type type, const struct cel_node *range)
{
	struct scope scope = { expect_name(parser), parser->scope };

	expect(parser, ",");
	struct cel_node *node = new_node(parser, type, range ?: parse_expression(parser));
	if (!range)
		expect(parser, ",");
	parser->scope = &scope;
	add_operand(parser, node, parse_expression(parser));
	parser->scope = scope.outer;
	expect(parser, ")");
	return node;
}

/* After the opening parenthesis. `receiver` is NULL for a function that is no method. */
static struct cel_node *parse_call(struct parser *parser, struct str name, const struct cel_node *receiver)
{
	for (enum node_type type = SYNTAX_ALL; receiver && type <= SYNTAX_MAP; type++)
		if (str_is(name, macros[type]))
			return parse_scoped(parser, type, receiver);
	if (str_is(name, "cel.bind"))
		return parse_scoped(parser, SYNTAX_BIND, NULL);

	struct cel_node *node = new_node(parser, SYNTAX_CALL, receiver);
	parse_operands(parser, node, ")");
	if (!receiver && str_is(name, "has") && node->operand_count == 1 &&
	    node->operands[0]->type == SYNTAX_FIELD && !node->operands[0]->optional) {
		*node = *node->operands[0];
		node->type = SYNTAX_HAS;
	} else if (!(node->function = cel_function(name, receiver, node->operand_count))) {
		fail(parser,
		     arena_printf(parser->arena, "this call of %.*s() is not supported", STR_ARG(name)));
	}
	return node;
}

static struct cel_node *parse_name(struct parser *parser)
{
	struct str name = take(parser).text;
	struct cel_node *node = new_node(parser, SYNTAX_VARIABLE, NULL);

	if (accept(parser, "("))
		return parse_call(parser, name, NULL);
	for (const struct scope *scope = parser->scope; scope; scope = scope->outer, node->scopes_out++)
		if (str_equal(scope->name, name))
			return node;
	if (str_is(name, "device"))
		return new_node(parser, SYNTAX_DEVICE, NULL);
	if ((str_is(name, "cel") || str_is(name, "optional")) && accept(parser, ".")) {
		struct str member = expect_name(parser);

		expect(parser, "(");
		name = str_of(arena_printf(parser->arena, "%.*s.%.*s", STR_ARG(name), STR_ARG(member)));
		return parse_call(parser, name, NULL);
	}
	fail(parser, arena_printf(parser->arena, "the name %.*s is not known", STR_ARG(name)));
	return node;
}

static struct cel_node *parse_primary(struct parser *parser)
{
	struct cel_node *node;

	if (parser->token.type == TOKEN_NAME)
		return parse_name(parser);
	if (accept(parser, "(")) {
		node = parse_expression(parser);
		expect(parser, ")");
		return node;
	}
	if (accept(parser, "[")) {
		node = new_node(parser, SYNTAX_LIST, NULL);
		parse_operands(parser, node, "]");
		return node;
	}
	if (parser->token.type != TOKEN_LITERAL)
		fail(parser, "a value is missing");
	return new_literal(parser, take(parser).value);
}

static struct cel_node *parse_members(struct parser *parser)
{
	struct cel_node *node = parse_primary(parser);

	for (bool indexed; (indexed = accept(parser, "[")) || accept(parser, ".");) {
		bool optional = accept(parser, "?");
		struct str name = indexed ? STR("") : expect_name(parser);

		if (!indexed && !optional && accept(parser, "(")) {
			node = parse_call(parser, name, node);
			continue;
		}
		node = new_node(parser, indexed ? SYNTAX_INDEX : SYNTAX_FIELD, node);
		node->optional = optional;
		add_operand(parser, node,
		            indexed ? parse_expression(parser) : new_literal(parser, STRING(name)));
		if (indexed)
			expect(parser, "]");
	}
	return node;
}

/* As in Kubernetes, two of the same sign cancel out before anything is evaluated. */
static struct cel_node *parse_prefixed(struct parser *parser)
{
	bool negates = at_sign(parser, "-"), odd = false;

	while (accept(parser, negates ? "-" : "!"))
		odd = !odd;

	struct cel_node *node = parse_members(parser);
	return odd ? new_node(parser, negates ? SYNTAX_NEGATE : SYNTAX_NOT, node) : node;
}

static const struct infix *accept_infix(struct parser *parser, int lowest)
{
	for (size_t i = 0; i < ARRAY_LEN(infixes); i++)
		if (infixes[i].level >= lowest && accept(parser, infixes[i].sign))
			return &infixes[i];
	return NULL;
}

static struct cel_node *parse_infixes(struct parser *parser, int lowest)
{
	struct cel_node *node = parse_prefixed(parser);

	for (const struct infix *infix; (infix = accept_infix(parser, lowest));) {
		node = new_node(parser, infix->type, node);
		node->operator_id = infix->id;
		add_operand(parser, node, parse_infixes(parser, infix->level + 1));
	}
	return node;
}

static struct cel_node *parse_expression(struct parser *parser)
{
	if (++parser->nesting > NESTING_MAX)
		fail(parser, "it is nested too deeply");

	struct cel_node *node = parse_infixes(parser, 0);
	if (accept(parser, "?")) {
		node = new_node(parser, SYNTAX_CHOICE, node);
		add_operand(parser, node, parse_infixes(parser, 0));
		expect(parser, ":");
		add_operand(parser, node, parse_expression(parser));
	}
	parser->nesting--;
	return node;
}

int cel_parse(struct arena *arena, struct str source, const struct cel_node **ret, struct err *err)
{
	if (source.len > CEL_SOURCE_MAX)
		return err_set(err, E2BIG, "it is longer than %d bytes", CEL_SOURCE_MAX);

	/* Names in the tree point into the copy. */
	char *copy = ARENA_NEW(arena, char, source.len + 1);
	struct parser parser = { arena, { copy, source.len } };
	if (source.len)
		memcpy(copy, source.at, source.len);
	take(&parser);
	const struct cel_node *root = parse_expression(&parser);
	if (parser.token.type != TOKEN_END)
		fail(&parser, "something follows its end");
	if (parser.fault)
		return err_set(err, EINVAL, "%.100s", parser.fault);
	*ret = root;
	return 0;
}

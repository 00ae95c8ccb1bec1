#include "base/mem.h"
#include "cel/syntax.h"

struct binding {
	struct value value;
	const struct binding *outer;
};

static struct value evaluate(struct evaluation *run, const struct cel_node *node,
                             const struct binding *names);

static struct value as_bool(struct value value)
{
	return value.type == VALUE_BOOL || !is_value(value) ? value : WRONG_TYPES;
}

static bool is_bool(struct value value, bool truth)
{
	return value.type == VALUE_BOOL && value.truth == truth;
}

/* && and ||. An operand that is `deciding` settles it, even if the other one is an error. */
static struct value combine(struct value left, struct value right, bool deciding)
{
	return is_bool(right, deciding) || right.type < left.type ? right : left;
}

static struct value evaluate_logic(struct evaluation *run, const struct cel_node *node,
                                   const struct binding *names)
{
	bool deciding = node->type == SYNTAX_OR;
	struct value left = as_bool(evaluate(run, node->operands[0], names));

	if (is_bool(left, deciding))
		return left;
	return combine(left, as_bool(evaluate(run, node->operands[1], names)), deciding);
}

static struct value evaluate_member(struct evaluation *run, const struct cel_node *node,
                                    const struct binding *names)
{
	struct value container = evaluate(run, node->operands[0], names);
	bool optional = node->optional || container.type == VALUE_OPTIONAL, tests = node->type == SYNTAX_HAS;

	if (container.type == VALUE_OPTIONAL && !container.count)
		return tests ? BOOL(false) : container;
	if (container.type == VALUE_OPTIONAL)
		container = container.items[0];
	if (!is_value(container))
		return container;
	if ((optional || tests) && !is_map(container) && !(container.type == VALUE_LIST && !tests))
		return UNKNOWN("only a map can be asked whether it has a field");

	struct value key = evaluate(run, node->operands[1], names);
	struct value found = is_value(key) ? cel_member(run, container, key) : key;
	if (!is_value(found))
		return found;
	if (tests)
		return BOOL(found.count);
	if (optional)
		return found;
	if (found.count)
		return found.items[0];
	if (key.type != VALUE_STRING)
		return ERROR("an index is out of range");
	return ERROR(arena_printf(&run->arena, "no such key: %.*s", (int)MIN(key.text.len, 64), key.text.at));
}

static struct value evaluate_macro(struct evaluation *run, const struct cel_node *node,
                                   const struct binding *names)
{
	struct value range = evaluate(run, node->operands[0], names), kept = { VALUE_LIST };
	bool deciding = node->type == SYNTAX_EXISTS, quantifies = deciding || node->type == SYNTAX_ALL;
	struct value verdict = BOOL(!deciding);

	if (is_map(range) && node->type >= SYNTAX_FILTER)
		return UNKNOWN("the keys of a map have no order");
	if (is_map(range))
		range = cel_keys(run, range);
	if (range.type != VALUE_LIST)
		return is_value(range) ? WRONG_TYPES : range;
	for (size_t i = 0; i < range.count && !is_bool(verdict, deciding); i++) {
		struct value item =
			evaluate(run, node->operands[1], &(struct binding){ range.items[i], names });

		if (!spend(run, 1))
			return TOO_COSTLY;
		if (node->type != SYNTAX_MAP)
			item = as_bool(item);
		if (quantifies)
			verdict = combine(verdict, item, deciding);
		else if (!is_value(item))
			return item;
		else if (node->type == SYNTAX_MAP || item.truth)
			*ARENA_PUSH(&run->arena, kept.items, kept.count) =
				node->type == SYNTAX_MAP ? item : range.items[i];
	}
	return quantifies ? verdict : node->type == SYNTAX_EXISTS_ONE ? BOOL(kept.count == 1) : kept;
}

static struct value evaluate_list(struct evaluation *run, const struct cel_node *node,
                                  const struct binding *names)
{
	struct value list = { VALUE_LIST };

	for (size_t i = 0; i < node->operand_count; i++) {
		struct value item = evaluate(run, node->operands[i], names);

		if (!is_value(item))
			return item;
		*ARENA_PUSH(&run->arena, list.items, list.count) = item;
	}
	return list;
}

static struct value evaluate_call(struct evaluation *run, const struct cel_node *node,
                                  const struct binding *names)
{
	struct value arguments[ARGUMENTS_MAX];

	for (size_t i = 0; i < node->operand_count; i++)
		arguments[i] = evaluate(run, node->operands[i], names);
	return cel_call(run, node->function, arguments);
}

/* The rest all start from their first operand. */
static struct value evaluate_from(struct evaluation *run, const struct cel_node *node,
                                  const struct binding *names)
{
	struct value first = evaluate(run, node->operands[0], names);

	if (node->type == SYNTAX_BIND) /* an error counts only where the name is used */
		return evaluate(run, node->operands[1], &(struct binding){ first, names });
	if (node->type == SYNTAX_OPERATOR)
		return cel_operate(run, node->operator_id, first, evaluate(run, node->operands[1], names));
	if (node->type == SYNTAX_NEGATE)
		return cel_operate(run, OPERATOR_MULTIPLY, first,
		                   first.type == VALUE_DOUBLE ? DOUBLE(-1) : INT(-1));
	if (first.type != VALUE_BOOL)
		return as_bool(first);
	if (node->type == SYNTAX_NOT)
		return BOOL(!first.truth);
	return evaluate(run, node->operands[first.truth ? 1 : 2], names);
}

static struct value evaluate(struct evaluation *run, const struct cel_node *node, const struct binding *names)
{
	if (!spend(run, 1))
		return TOO_COSTLY;
	switch (node->type) {
	case SYNTAX_LITERAL:
		return node->literal;
	case SYNTAX_DEVICE:
		return (struct value){ VALUE_DEVICE };
	case SYNTAX_VARIABLE:
		for (size_t i = 0; names && i < node->scopes_out; i++)
			names = names->outer;
		return names ? names->value : UNKNOWN("a name has no value");
	case SYNTAX_LIST:
		return evaluate_list(run, node, names);
	case SYNTAX_FIELD ... SYNTAX_HAS:
		return evaluate_member(run, node, names);
	case SYNTAX_AND ... SYNTAX_OR:
		return evaluate_logic(run, node, names);
	case SYNTAX_CALL:
		return evaluate_call(run, node, names);
	case SYNTAX_ALL ... SYNTAX_MAP:
		return evaluate_macro(run, node, names);
	default:
		return evaluate_from(run, node, names);
	}
}

struct cel_outcome cel_judge(const struct cel_node *expression, const struct cel_device *device)
{
	struct evaluation run = { .device = device };
	struct value result = evaluate(&run, expression, NULL);
	struct cel_outcome outcome = { .read = run.read, .steps = run.steps };

	if (result.type == VALUE_BOOL) {
		outcome.verdict = result.truth ? CEL_YES : CEL_NO;
	} else {
		outcome.verdict = result.type == VALUE_UNKNOWN ? CEL_UNKNOWN : CEL_FAILS;
		str_copy(outcome.why, sizeof(outcome.why),
		         str_of(is_value(result) ? "the result is neither true nor false" : result.why));
	}
	arena_free(&run.arena);
	return outcome;
}

#include <math.h>

#include "base/mem.h"
#include "cel/semver.h"
#include "cel/value.h"

enum {
	COMPARED_DEPTH_MAX = 32 /* of lists in lists */
};

static bool is_number(struct value value)
{
	return value.type == VALUE_INT || value.type == VALUE_DOUBLE;
}

static double real_of(struct value value)
{
	return value.type == VALUE_INT ? (double)value.number : value.real;
}

/* -1, 0 or 1. */
static struct value order(struct evaluation *run, struct value left, struct value right)
{
	if (left.type == VALUE_INT && right.type == VALUE_INT)
		return INT(COMPARE(left.number, right.number));
	if (is_number(left) && is_number(right))
		return INT(COMPARE(real_of(left), real_of(right)));
	if (left.type == VALUE_BOOL && right.type == VALUE_BOOL)
		return INT(left.truth - right.truth);
	if (left.type != VALUE_STRING || right.type != VALUE_STRING)
		return WRONG_TYPES;
	spend(run, left.text.len / 64);
	int difference = str_compare(left.text, right.text);
	return INT(COMPARE(difference, 0));
}

static struct value equal(struct evaluation *run, struct value left, struct value right, int depth)
{
	if (!spend(run, 1) || depth > COMPARED_DEPTH_MAX)
		return TOO_COSTLY;
	if (left.type == VALUE_NULL || right.type == VALUE_NULL)
		return BOOL(left.type == right.type);
	if (left.type >= VALUE_DEVICE)
		return UNKNOWN("maps cannot be compared");
	if (left.type != right.type && !(is_number(left) && is_number(right)))
		return left.type == VALUE_QUANTITY || left.type == VALUE_SEMVER ? WRONG_TYPES : BOOL(false);
	if (left.type == VALUE_QUANTITY)
		return BOOL(left.nano == right.nano);
	if (left.type == VALUE_SEMVER)
		return spend(run, left.text.len + right.text.len)
		               ? BOOL(!semver_compare(left.text, right.text))
		               : TOO_COSTLY;
	if (left.type < VALUE_LIST)
		return BOOL(!order(run, left, right).number);
	for (size_t i = 0; left.count == right.count && i < left.count; i++) {
		struct value same = equal(run, left.items[i], right.items[i], depth + 1);

		if (same.type == VALUE_ERROR)
			return UNKNOWN("lists of different types cannot be compared");
		if (same.type != VALUE_BOOL || !same.truth)
			return same;
	}
	return BOOL(left.count == right.count);
}

static struct value contains(struct evaluation *run, struct value wanted, struct value range)
{
	if (is_map(range))
		range = cel_keys(run, range);
	if (range.type != VALUE_LIST)
		return is_value(range) ? WRONG_TYPES : range;
	for (size_t i = 0; i < range.count; i++) {
		struct value same = equal(run, wanted, range.items[i], 0);

		if (same.type == VALUE_ERROR)
			return UNKNOWN("a value is looked for among those of another type");
		if (same.type != VALUE_BOOL || same.truth)
			return same;
	}
	return BOOL(false);
}

static struct value calculate_int(enum operator_id id, __int128 left, __int128 right)
{
	if (id >= OPERATOR_DIVIDE && !right)
		return ERROR("division by zero");

	__int128 result = id == OPERATOR_ADD        ? left + right
	                  : id == OPERATOR_SUBTRACT ? left - right
	                  : id == OPERATOR_MULTIPLY ? left * right
	                                            : left / right;
	if (result < INT64_MIN || result > INT64_MAX)
		return ERROR("an integer overflows");
	return INT((int64_t)(id == OPERATOR_REMAINDER ? left % right : result));
}

static struct value calculate_double(enum operator_id id, double left, double right)
{
	if (id == OPERATOR_REMAINDER)
		return WRONG_TYPES;

	double result = id == OPERATOR_ADD        ? left + right
	                : id == OPERATOR_SUBTRACT ? left - right
	                : id == OPERATOR_MULTIPLY ? left * right
	                : right != 0              ? left / right
	                                          : NAN;
	return isfinite(result) ? DOUBLE(result) : UNKNOWN("a number is not finite");
}

static void *joined(struct evaluation *run, const void *left, size_t left_bytes, const void *right,
                    size_t right_bytes)
{
	char *both = ARENA_NEW(&run->arena, char, left_bytes + right_bytes);

	if (left_bytes)
		memcpy(both, left, left_bytes);
	if (right_bytes)
		memcpy(both + left_bytes, right, right_bytes);
	return both;
}

static struct value calculate(struct evaluation *run, enum operator_id id, struct value left,
                              struct value right)
{
	if (left.type != right.type)
		return WRONG_TYPES;
	if (left.type == VALUE_INT)
		return calculate_int(id, left.number, right.number);
	if (left.type == VALUE_DOUBLE)
		return calculate_double(id, left.real, right.real);
	if (id != OPERATOR_ADD || (left.type != VALUE_STRING && left.type != VALUE_LIST))
		return WRONG_TYPES;
	if (!spend(run, left.type == VALUE_LIST ? left.count + right.count : left.text.len + right.text.len))
		return TOO_COSTLY;
	if (left.type == VALUE_STRING) {
		left.text.at = joined(run, left.text.at, left.text.len, right.text.at, right.text.len);
		left.text.len += right.text.len;
	} else {
		left.items = joined(run, left.items, left.count * sizeof(left), right.items,
		                    right.count * sizeof(right));
		left.count += right.count;
	}
	return left;
}

struct value cel_operate(struct evaluation *run, enum operator_id id, struct value left, struct value right)
{
	/* Whether Kubernetes looks at the left side at all depends on how the empty list was written. */
	if (id == OPERATOR_IN && !is_value(left) && right.type == VALUE_LIST && !right.count)
		return UNKNOWN("an error is looked for in an empty list");
	if (!is_value(left) || !is_value(right))
		return left.type <= right.type ? left : right;
	if (id == OPERATOR_IN)
		return contains(run, left, right);
	if (id >= OPERATOR_ADD)
		return calculate(run, id, left, right);

	struct value result = id <= OPERATOR_NOT_EQUAL ? equal(run, left, right, 0) : order(run, left, right);
	if (id == OPERATOR_NOT_EQUAL && result.type == VALUE_ERROR) /* unlike ==, it takes any two types */
		return BOOL(true);
	if (!is_value(result))
		return result;
	switch (id) {
	case OPERATOR_EQUAL:
		return result;
	case OPERATOR_NOT_EQUAL:
		return BOOL(!result.truth);
	case OPERATOR_LESS_EQUAL:
		return BOOL(result.number <= 0);
	case OPERATOR_GREATER_EQUAL:
		return BOOL(result.number >= 0);
	case OPERATOR_LESS:
		return BOOL(result.number < 0);
	default:
		return BOOL(result.number > 0);
	}
}

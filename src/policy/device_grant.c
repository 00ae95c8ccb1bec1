#include "policy/device_grant.h"

#include <inttypes.h>

#include "base/mem.h"

static const struct {
	const char *name;
	enum device_part first, last; /* the amounts that one has */
	enum device_part needed;      /* the one that every user of the card has some of */
} types[DEVICE_TYPES] = {
	[DEVICE_GPU] = { "GPU", PART_GPU_CORE, PART_GPU_MEMORY, PART_GPU_MEMORY_RATIO },
	[DEVICE_RDMA] = { "RDMA card", PART_RDMA, PART_RDMA, PART_RDMA },
};

static bool same_card(const struct device_share *a, const struct device_share *b)
{
	return a->minor == b->minor || (a->address[0] && strcmp(a->address, b->address) == 0);
}

/* Less is refused as well as more: it would squeeze the pod in beside a card's holders. */
static int check_amounts(enum device_type type, const struct device_share *share,
                         const struct pod_devices *demand, struct err *err)
{
	for (enum device_part i = types[type].first; i <= types[type].last; i++) {
		int64_t given = share->amounts[i], asked = demand->each[i];
		bool may_differ = type == DEVICE_RDMA ? demand->hinted && given > 0
		                                      : share->from_template && given > asked;

		if (asked && given != asked && !may_differ)
			return err_set(err, EPERM,
			               "it gives %" PRId64 " of %s on %s %" PRId64
			               ", and the pod requests %" PRId64,
			               given, device_part_names[i], types[type].name, share->minor, asked);
	}
	return 0;
}

static int check_request(enum device_type type, const struct device_allocation *allocation,
                         const struct pod_devices *demand, struct err *err)
{
	int64_t asked = type == DEVICE_GPU ? demand->gpus : demand->rdma_cards;
	const struct device_share *shares = allocation->shares[type];
	size_t count = allocation->counts[type];

	if ((int64_t)count > asked && !(type == DEVICE_RDMA && asked && demand->hinted))
		return err_set(err, EPERM, "it gives %zu %s%s, and the pod requests %" PRId64, count,
		               types[type].name, count == 1 ? "" : "s", asked);
	for (size_t i = 0; i < count; i++) {
		if (check_amounts(type, &shares[i], demand, err) < 0)
			return -EPERM;
		for (size_t earlier = 0; earlier < i; earlier++)
			if (same_card(&shares[earlier], &shares[i]))
				return err_set(err, EPERM, "it gives %s %" PRId64 " twice", types[type].name,
				               shares[i].minor);
	}
	return 0;
}

/* A virtual function has one holder, also if it is passed off as a card. */
static bool same_function(const struct device_share *a, const struct device_share *b)
{
	return (a->virtual_function[0] || b->virtual_function[0]) &&
	       strcmp(device_share_target(a), device_share_target(b)) == 0;
}

static int check_room(enum device_type type, const struct device_share *share,
                      const struct device_allocation *const *held, size_t held_count, struct err *err)
{
	int64_t taken[DEVICE_PARTS] = { 0 };

	for (size_t pod = 0; pod < held_count; pod++) {
		for (size_t each = 0; each < held[pod]->counts[type]; each++) {
			const struct device_share *other = &held[pod]->shares[type][each];

			if (same_function(share, other))
				return err_set(err, EBUSY, "another pod holds the virtual function %s",
				               device_share_target(share));
			for (enum device_part i = 0; i < DEVICE_PARTS && same_card(share, other); i++)
				taken[i] = add_saturating(taken[i], other->amounts[i]);
		}
	}
	for (enum device_part i = types[type].first; i <= types[type].last; i++) {
		/* Under one percent is written as 0. */
		int64_t wanted = MAX(share->amounts[i], i == types[type].needed);

		if (i != PART_GPU_MEMORY && wanted > 100 - taken[i])
			return err_set(err, EBUSY,
			               "it gives %" PRId64 " of %s on %s %" PRId64
			               ", where other pods hold %" PRId64 " of 100",
			               share->amounts[i], device_part_names[i], types[type].name,
			               share->minor, taken[i]);
	}
	return 0;
}

int device_grant_check(const struct device_allocation *allocation, const struct pod_devices *demand,
                       const struct device_allocation *const *held, size_t held_count, struct err *err)
{
	int r = 0;

	for (enum device_type type = 0; type < DEVICE_TYPES && r == 0; type++)
		r = check_request(type, allocation, demand, err);
	for (enum device_type type = 0; type < DEVICE_TYPES; type++)
		for (size_t i = 0; i < allocation->counts[type] && r == 0; i++)
			r = check_room(type, &allocation->shares[type][i], held, held_count, err);
	return r;
}

#include "capacity/queues/quota_tree.h"

#include "base/cancel.h"

static struct tree_member *cohort_named(struct arena *arena, const struct cluster *cluster,
                                        struct map *cohorts, const char *name, size_t below)
{
	struct tree_member *cohort = map_get(cohorts, str_of(name));

	if (cohort || below > COHORT_DEPTH_MAX)
		return cohort;

	const struct quota_holder *holder = queue_record(cluster, KIND_COHORT, name);
	struct tree_member *parent = NULL;
	if (holder && *holder->parent &&
	    !(parent = cohort_named(arena, cluster, cohorts, holder->parent, below + 1)))
		return NULL;
	if (parent && parent->depth >= COHORT_DEPTH_MAX)
		return NULL;
	cohort = ARENA_NEW(arena, struct tree_member, 1);
	*cohort = (struct tree_member){ holder, parent, parent ? parent->depth + 1 : 0 };
	map_put(cohorts, str_of(name), cohort);
	return cohort;
}

static const struct tree_member *root_of(const struct tree_member *member)
{
	while (member && member->parent)
		member = member->parent;
	return member;
}

static struct tree_member *add_queue(struct quota_tree *tree, const struct quota_holder *queue,
                                     struct tree_member *cohort)
{
	struct tree_member *member = ARENA_NEW(tree->arena, struct tree_member, 1);

	*member = (struct tree_member){ queue, cohort, cohort ? cohort->depth + 1 : 0, .is_queue = true };
	return *ARENA_PUSH(tree->arena, tree->members, tree->member_count) = member;
}

static int deepest_first(const void *left, const void *right)
{
	return COMPARE((*(struct tree_member *const *)right)->depth,
	               (*(struct tree_member *const *)left)->depth);
}

bool quota_tree_find(struct arena *arena, const struct cluster *cluster, const struct quota_holder *queue,
                     struct quota_tree *ret)
{
	struct map cohorts = { 0 };
	struct tree_member *cohort =
		*queue->parent ? cohort_named(arena, cluster, &cohorts, queue->parent, 0) : NULL;
	const struct tree_member *root = root_of(cohort);
	const struct stored *object;

	*ret = (struct quota_tree){ arena };
	ret->own = add_queue(ret, queue, cohort);
	STORE_EACH (object, cluster, KIND_CLUSTER_QUEUE) {
		const struct quota_holder *other = object->record;

		if (other->charged_to)
			*ARENA_PUSH(arena, ret->charges, ret->charge_count) = other;
		else if (root && other != queue && *other->parent && !cancelled() &&
		         root_of(cohort = cohort_named(arena, cluster, &cohorts, other->parent, 0)) == root)
			add_queue(ret, other, cohort);
	}
	/* A cohort may have quota to lend, though it has no queue. */
	STORE_EACH (object, cluster, KIND_COHORT)
		if (root && !cancelled())
			cohort_named(arena, cluster, &cohorts, object->name, 0);
	MAP_EACH (cohort, &cohorts)
		if (root_of(cohort) == root)
			*ARENA_PUSH(arena, ret->members, ret->member_count) = cohort;
	map_free(&cohorts);
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers. */
	sort_array(ret->members, ret->member_count, sizeof(*ret->members), deepest_first);
	return root || !*queue->parent;
}

static __int128 charged(const struct quota_tree *tree, const struct tree_member *queue, const char *flavor,
                        const char *resource)
{
	__int128 sum = 0;

	for (size_t i = 0; i < tree->charge_count && queue->is_queue; i++) {
		const struct flavor_quota *quota = holder_quota(tree->charges[i], flavor, resource);

		if (quota && strcmp(tree->charges[i]->charged_to, queue->holder->name) == 0)
			sum += quota->used;
	}
	return sum;
}

struct quota_path quota_path_find(const struct quota_tree *tree, const char *flavor, const char *resource)
{
	struct quota_path path = { ARENA_NEW(tree->arena, struct quota_level, tree->own->depth + 1) };
	const struct tree_member *on_path = tree->own;

	for (size_t i = 0; i < tree->member_count; i++)
		tree->members[i]->quota = tree->members[i]->used = 0;
	for (size_t i = 0; i < tree->member_count; i++) {
		struct tree_member *member = tree->members[i];
		const struct flavor_quota *own =
			member->holder ? holder_quota(member->holder, flavor, resource) : NULL;
		struct quota_level level = { member->quota, member->used, .borrowing_limit = NO_LIMIT };

		if (own) {
			level.quota += own->nominal;
			level.used += own->used + charged(tree, member, flavor, resource);
			level.kept =
				own->lending_limit == NO_LIMIT ? 0 : MAX(level.quota - own->lending_limit, 0);
			level.borrowing_limit = own->borrowing_limit;
		}
		if (member->parent) {
			member->parent->quota += level.quota - level.kept;
			member->parent->used += MAX(level.used - level.kept, 0);
		}
		if (member == on_path) {
			path.levels[path.count++] = level;
			on_path = member->parent;
		} else if (own && member->is_queue) {
			path.others_borrow |= level.used > level.quota;
			if (member->holder->strict_fifo && member->holder->pending &&
			    !member->holder->inactive)
				path.blocked_queue = member->holder->name;
		}
	}
	return path;
}

/* What a level keeps for itself and has not used. */
static __int128 spare(const struct quota_level *level, __int128 more)
{
	return MAX(level->kept - level->used - more, 0);
}

static struct quota_room room_from(const struct quota_path *path, size_t index, __int128 more)
{
	const struct quota_level *level = &path->levels[index];

	if (index + 1 == path->count)
		return (struct quota_room){ level->quota - level->used - more,
			                    level->quota - level->used - more, level->quota };

	struct quota_room above = room_from(path, index + 1, MAX(more - spare(level, 0), 0));
	struct quota_room room = { spare(level, more) + above.unused, spare(level, more),
		                   level->kept + above.most };
	if (level->borrowing_limit != NO_LIMIT) {
		room.unused = MIN(room.unused, level->quota + level->borrowing_limit - level->used - more);
		room.most = MIN(room.most, level->quota + level->borrowing_limit);
	}
	return room;
}

struct quota_room quota_path_room(const struct quota_path *path, __int128 more)
{
	struct quota_room room = room_from(path, 0, more);

	room.unused = MAX(room.unused, 0);
	return room;
}

size_t quota_path_lender(const struct quota_path *path, __int128 more, __int128 amount)
{
	size_t index = 0;

	for (amount += more;
	     index < path->count && path->levels[index].used + amount > path->levels[index].quota; index++)
		amount -= spare(&path->levels[index], 0);
	return index;
}

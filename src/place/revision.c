#include "place/revision.h"

#include "base/mem.h"
#include "model/quantity.h"
#include "place/fields.h"

/* What the API server fills in, or leaves out as it means the same as nothing. */
static const struct {
	const char *key, *value;
} defaults[] = {
	{ "apiVersion", "v1" },
	{ "defaultMode", "420" },
	{ "divisor", "0" },
	{ "dnsPolicy", "ClusterFirst" },
	{ "expirationSeconds", "3600" },
	{ "failureThreshold", "3" },
	{ "hostIPC", "false" },
	{ "hostNetwork", "false" },
	{ "hostPID", "false" },
	{ "hostPort", "0" },
	{ "initialDelaySeconds", "0" },
	{ "path", "/" },
	{ "periodSeconds", "10" },
	{ "protocol", "TCP" },
	{ "readOnly", "false" },
	{ "schedulerName", "default-scheduler" },
	{ "scheme", "HTTP" },
	{ "stdin", "false" },
	{ "stdinOnce", "false" },
	{ "successThreshold", "1" },
	{ "terminationGracePeriodSeconds", "30" },
	{ "terminationMessagePath", "/dev/termination-log" },
	{ "terminationMessagePolicy", "File" },
	{ "timeoutSeconds", "1" },
	{ "tty", "false" },
	{ "volumeMode", "Filesystem" },
};

/* A place in both objects. */
struct spot {
	const json_t *file, *stored;
	/* Gleaner's entry in managedFields for this place. NULL: it has set nothing here. Empty: all of it.
	 */
	const json_t *owned;
	bool is_quantity;
};

enum {
	SCALAR_SIZE = 32
};

static const char *scalar_text(const json_t *value, char text[SCALAR_SIZE])
{
	if (json_is_integer(value))
		snprintf(text, SCALAR_SIZE, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_real(value))
		snprintf(text, SCALAR_SIZE, "%.15g", json_real_value(value));
	else if (json_is_boolean(value))
		return json_is_true(value) ? "true" : "false";
	else
		return json_string_value(value) ?: "";
	return text;
}

static bool scalars_equal(const json_t *left, const json_t *right, bool is_quantity)
{
	char left_text[SCALAR_SIZE], right_text[SCALAR_SIZE];
	struct str a = str_of(scalar_text(left, left_text)), b = str_of(scalar_text(right, right_text));
	struct quantity x, y;
	struct err ignored;

	/* The server rounds a container's amounts up to thousandths. */
	if (is_quantity && quantity_parse(a, &x, &ignored) == 0 && quantity_parse(b, &y, &ignored) == 0)
		return quantity_milli_ceil(x) == quantity_milli_ceil(y);
	return str_equal(a, b);
}

static const char *default_pull_policy(const char *image)
{
	const char *name = strrchr(image, '/') ?: image;
	struct str tagged = { name, strcspn(name, "@") };
	bool has_tag = memchr(tagged.at, ':', tagged.len);

	return str_ends(tagged, ":latest") || (!has_tag && !strchr(name, '@')) ? "Always" : "IfNotPresent";
}

/* Whether a member of `parent` could be left out to the same effect. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the parsers allow */
static bool is_default(const json_t *parent, const char *key, const json_t *value)
{
	char buffer[SCALAR_SIZE];
	const char *text = scalar_text(value, buffer), *inner_key;
	const json_t *inner;

	json_object_foreach ((json_t *)value, inner_key, inner)
		if (!is_default(value, inner_key, inner))
			return false;
	if (!*text)
		return json_array_size(value) == 0;
	if (strcmp(key, "imagePullPolicy") == 0 || strcmp(key, "pullPolicy") == 0)
		return strcmp(text, default_pull_policy(text_at(parent, "image") ?: text_at(parent, "reference") ?: "")) == 0;
	if (strcmp(key, "restartPolicy") == 0) /* on a container it makes a sidecar */
		return member_at(parent, "containers") && strcmp(text, "Always") == 0;
	for (size_t i = 0; i < ARRAY_LEN(defaults); i++)
		if (strcmp(key, defaults[i].key) == 0)
			return strcmp(text, defaults[i].value) == 0;
	return false;
}

/* The server keeps two names for the ServiceAccount, and `kubectl rollout restart` leaves a note. */
static bool is_added_later(const json_t *file, const char *key)
{
	return (str_starts(str_of(key), "serviceAccount") &&
	        (member_at(file, "serviceAccount") || member_at(file, "serviceAccountName"))) ||
	       strcmp(key, "kubectl.kubernetes.io/restartedAt") == 0;
}

static const json_t *owned_member(const json_t *owned, struct str key)
{
	AUTO_FREE char *name = xasprintf("f:%.*s", STR_ARG(key));

	return owned && json_object_size(owned) == 0 ? owned : json_object_get(owned, name);
}

/* An element of a list is named by some of its fields: k:{"name":"main"}. */
static const json_t *owned_element(const json_t *owned, const json_t *element)
{
	const char *name, *key;
	const json_t *entry, *value;

	json_object_foreach ((json_t *)owned, name, entry) {
		json_auto_t *keys = str_starts(str_of(name), "k:") ? json_loads(name + 2, 0, NULL) : NULL;
		bool matches = keys;

		json_object_foreach (keys, key, value)
			matches &= json_equal(value, json_object_get(element, key));
		if (matches)
			return entry;
	}
	return json_object_size(owned) == 0 ? owned : NULL;
}

static bool differs(struct spot spot);

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool objects_differ(struct spot spot)
{
	const char *key;
	const json_t *value;

	json_object_foreach ((json_t *)spot.file, key, value) {
		struct str name = str_of(key);
		struct spot inner = { value, json_object_get(spot.stored, key),
			              owned_member(spot.owned, name),
			              spot.is_quantity || str_is(name, "resources") ||
			                      str_is(name, "overhead") || str_is(name, "sizeLimit") ||
			                      str_is(name, "divisor") };

		if (is_default(spot.file, key, value) && is_default(spot.stored, key, inner.stored))
			continue;
		if (!inner.stored || differs(inner))
			return true;
	}
	json_object_foreach ((json_t *)spot.stored, key, value) {
		struct spot inner = { NULL, value, owned_member(spot.owned, str_of(key)) };

		if (inner.owned && !json_object_get(spot.file, key) && !is_default(spot.stored, key, value) &&
		    !is_added_later(spot.file, key) && differs(inner))
			return true;
	}
	return false;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool lists_differ(struct spot spot)
{
	const json_t *stored;
	size_t i, next = 0;

	json_array_foreach (spot.stored, i, stored) {
		struct spot inner = { json_array_get(spot.file, next), stored,
			              owned_element(spot.owned, stored), spot.is_quantity };

		/* An element with a name that only another manager has set stays. Other lists are replaced
		 * whole. */
		if (inner.file && !differs(inner))
			next++;
		else if (inner.owned || (spot.file && !json_is_object(stored)))
			return true;
	}
	return next < json_array_size(spot.file);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool differs(struct spot spot)
{
	if (json_is_object(spot.stored))
		return objects_differ(spot);
	if (json_is_array(spot.stored))
		return lists_differ(spot);
	if (json_array_size(spot.file) || json_object_size(spot.file))
		return true;
	return !scalars_equal(spot.file, spot.stored, spot.is_quantity);
}

/* Without managedFields, as kubectl prints objects, any field may be Gleaner's. */
static const json_t *owned_at(const json_t *live, const char *path, const json_t *everything)
{
	const json_t *managers = member_at(live, "metadata.managedFields");
	const json_t *owned =
		json_array_size(managers)
			? member_at(element_with(managers, "manager", FIELD_MANAGER), "fieldsV1")
			: everything;
	struct str rest = str_of(path), key;

	while (str_next(&rest, '.', &key))
		owned = owned_member(owned, key);
	return owned;
}

bool revision_changes(const json_t *file, const json_t *live)
{
	json_auto_t *everything = json_object();

	return differs((struct spot){ member_at(file, "spec.template"), member_at(live, "spec.template"),
	                              owned_at(live, "spec.template", everything) });
}

bool revision_template_changes(const json_t *file, const json_t *stored)
{
	return differs((struct spot){ file, stored });
}

bool revision_outdates(const json_t *template, const json_t *pod)
{
	static const char *const compared[] = { "command", "args", "resources" };
	const json_t *container;
	size_t i;

	json_array_foreach (member_at(template, "spec.containers"), i, container) {
		const json_t *running =
			element_with(member_at(pod, "spec.containers"), "name", text_at(container, "name"));
		const char *image = text_at(running, "image");

		/* A webhook may have put a registry before the image. */
		if (image && !str_ends(str_of(image), text_at(container, "image") ?: ""))
			return true;
		for (size_t j = 0; running && j < ARRAY_LEN(compared); j++) {
			struct spot spot = { member_at(container, compared[j]),
				             member_at(running, compared[j]), .is_quantity = true };

			if (spot.stored ? differs(spot) : !is_default(container, compared[j], spot.file))
				return true;
		}
	}
	return false;
}

const json_t *revision_field(const json_t *file, const json_t *live, const char *path)
{
	json_auto_t *everything = json_object();

	return member_at(file, path) ?: owned_at(live, path, everything) ? NULL : member_at(live, path);
}

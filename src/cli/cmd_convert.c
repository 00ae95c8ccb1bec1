#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/yaml.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "convert/file.h"

#define FILE_MAX_BYTES ((size_t)4 * YAML_MAX_ITEM_BYTES)
#define TOTAL_MAX_BYTES ((size_t)1 << 30)

struct outcome {
	char *path;
	struct buf text;
	bool changed;
};

/* Nothing is written until every file has been converted. */
struct command {
	flag_list files;
	bool reverse, recursive, in_place, for_quota;
	struct convert_options options;
	struct convert_report report;
	VEC(struct outcome) outcomes;
	size_t total_bytes;
};

static void command_free(struct command *command)
{
	VEC_EACH (outcome, &command->outcomes) {
		free(outcome->path);
		buf_free(&outcome->text);
	}
	free(command->outcomes.at);
	free(command->files.at);
	convert_report_free(&command->report);
}

static int convert_path(struct command *command, const char *path, struct err *err)
{
	AUTO_BUF struct buf text = BUF(FILE_MAX_BYTES);
	bool piped = strcmp(path, "-") == 0;
	const char *name = piped ? "stdin" : path;
	size_t changed_before = command->report.changed;

	if (piped && fd_read(STDIN_FILENO, &text, err) < 0)
		return err_wrap(err, "stdin");
	if (!piped && file_read(AT_FDCWD, path, &text, err) < 0)
		return -err->code;

	AUTO_BUF struct buf decoded = BUF(FILE_MAX_BYTES);
	struct str utf8 = buf_str(&text);
	if (yaml_decode(&utf8, name, &decoded, err) < 0)
		return -err->code;

	struct outcome *outcome = VEC_PUSH(&command->outcomes);
	*outcome = (struct outcome){ xstrdup(path), BUF(2 * FILE_MAX_BYTES) };
	if (convert_file(utf8, name, command->reverse ? convert_reverse : convert_object, &command->options,
	                 &outcome->text, &command->report, err) < 0)
		return -err->code;
	outcome->changed = command->report.changed > changed_before;
	command->total_bytes += outcome->text.len;
	if (command->total_bytes > TOTAL_MAX_BYTES)
		return err_set(err, EFBIG, "the files hold over %zu MiB together", TOTAL_MAX_BYTES >> 20);
	return 0;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool is_manifest_name(struct str name)
{
	return str_ends(name, ".yaml") || str_ends(name, ".yml") || str_ends(name, ".json");
}

/* Hidden names, such as .git, are passed over, and so are links to directories. */
static int convert_directory(struct command *command, const char *path, struct err *err)
{
	FTS *tree = fts_open((char *[]){ (char *)path, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
	                     by_name);
	size_t files_before = command->outcomes.len;
	int rc = 0;

	if (!tree)
		return err_sys(err, "read %s", path);
	for (FTSENT *entry; rc == 0 && (entry = fts_read(tree));) {
		bool inside = entry->fts_level > FTS_ROOTLEVEL;

		if (inside &&
		    (entry->fts_name[0] == '.' || (entry->fts_info == FTS_D && !command->recursive)))
			fts_set(tree, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS ||
		         entry->fts_info == FTS_ERR)
			rc = err_set(err, entry->fts_errno, "read %s: %s", entry->fts_path,
			             strerror(entry->fts_errno));
		else if ((entry->fts_info == FTS_F || entry->fts_info == FTS_SL) &&
		         is_manifest_name(str_of(entry->fts_name)))
			rc = convert_path(command, entry->fts_path, err);
	}
	fts_close(tree);
	if (rc == 0 && command->outcomes.len == files_before)
		return err_set(err, ENOENT, "%s holds no .yaml, .yml or .json file%s", path,
		               command->recursive ? "" : "; -R looks in its subdirectories too");
	return rc;
}

static int convert_all(struct command *command, struct err *err)
{
	if (command->files.len == 0)
		return err_set(err, EINVAL, "name the manifests with -f FILE");
	VEC_EACH (file, &command->files) {
		struct stat status = { 0 };

		if (strcmp(*file, "-") != 0 && stat(*file, &status) < 0)
			return err_sys(err, "open %s", *file);
		if (command->in_place && !S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
			return err_set(err, EINVAL, "--in-place needs files, and %s is not one", *file);
		if ((S_ISDIR(status.st_mode) ? convert_directory : convert_path)(command, *file, err) < 0)
			return -err->code;
	}
	if (command->report.objects == 0)
		return err_set(err, EINVAL, "found no Kubernetes object, with an apiVersion and a kind");
	return 0;
}

/* By way of a new file beside it, so that a full disk loses nothing. A link stays a link. */
static int replace_file(const struct outcome *outcome, struct err *err)
{
	AUTO_FREE char *path = realpath(outcome->path, NULL);
	struct stat status;

	if (!path || stat(path, &status) < 0)
		return err_sys(err, "write %s", outcome->path);

	AUTO_FREE char *draft = xasprintf("%s.XXXXXX", path);
	AUTO_FD int fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return err_sys(err, "write %s", outcome->path);
	errno = ENOSPC; /* what a short write means */
	/* Only root may give a file away; anyone else becomes its owner, as with an editor. */
	if (write(fd, outcome->text.at, outcome->text.len) == (ssize_t)outcome->text.len &&
	    (fchown(fd, status.st_uid, status.st_gid) == 0 || errno == EPERM) &&
	    fchmod(fd, status.st_mode & ACCESSPERMS) == 0 && fsync(fd) == 0 && rename(draft, path) == 0)
		return 0;
	err_sys(err, "write %s", outcome->path);
	unlink(draft);
	return -err->code;
}

/* Several files become one YAML stream. It starts with "---", so that kubectl does not take it for JSON. */
static void print_outcome(const struct outcome *outcome, bool alone)
{
	struct str text = buf_str(&outcome->text);

	if (!alone) {
		str_skip(&text, "\xef\xbb\xbf");
		if (!str_starts(text, "---"))
			puts("---");
	}
	fwrite(text.at, 1, text.len, stdout);
	if (!alone && text.len > 0 && !str_ends(text, "\n"))
		putchar('\n');
}

static int write_all(const struct command *command, struct err *err)
{
	VEC_EACH (outcome, &command->outcomes) {
		if (!command->in_place)
			print_outcome(outcome, command->outcomes.len == 1);
		else if (outcome->changed && replace_file(outcome, err) < 0)
			return -err->code;
	}
	return fflush(stdout) != 0 || ferror(stdout) ? err_sys(err, "write to stdout") : 0;
}

static void print_report(const struct command *command)
{
	const struct convert_report *report = &command->report;

	VEC_EACH (note, &report->notes)
		output_note("%s", *note);
	if (command->reverse)
		output_note("%zu restored, %zu left alone", report->changed, report->skipped);
	else
		output_note("%zu converted, %zu converted before, %zu left alone", report->changed,
		            report->unchanged, report->skipped);
}

static int parse_priority_class(const char *value, void *target, struct err *err)
{
	size_t len = strlen(value);

	if (len == 0 || len > 253 || strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789.-") != len)
		return err_set(err, EINVAL, "\"%.64s\" is not the name of a PriorityClass", value);
	*(const char **)target = value;
	return 0;
}

int cmd_convert(int argc, char **argv)
{
	__attribute__((cleanup(command_free))) struct command command = { 0 };
	const struct flag flags[] = {
		{ "filename", 'f', "FILE",
		  "Manifests as YAML or JSON, a directory of them, or - for stdin; repeatable",
		  .list = &command.files },
		{ "recursive", 'R', NULL, "Read subdirectories too", .on = &command.recursive },
		{ "reverse", 0, NULL, "Undo a conversion", .on = &command.reverse },
		{ "in-place", 0, NULL, "Rewrite the files instead of printing them",
		  .on = &command.in_place },
		{ "priority-class", 0, "NAME",
		  "The pods' PriorityClass (default: " CONVERT_PRIORITY_CLASS ")",
		  .parse = parse_priority_class, .target = &command.options.priority_class },
		{ "for-quota", 0, NULL,
		  "Keep cpu and memory at 0, for a namespace whose ResourceQuota demands them",
		  .on = &command.for_quota },
		{ 0 },
	};
	const struct usage usage = {
		.synopsis = "gleaner convert -f FILE [flags]",
		.description =
			"Rewrite pods, Jobs and anything else with a pod template so that they run in\n"
			"idle capacity. The original values are kept in an annotation. Comments,\n"
			"the order of keys and all other objects stay as they are.",
		.examples = "  gleaner convert -f job.yaml | kubectl apply -f -\n"
			    "  gleaner convert -R -f jobs/ --in-place\n"
			    "  gleaner convert -R -f jobs/ --in-place --reverse",
		.flags = { flags },
	};
	struct err err;

	int parsed = flags_parse(&usage, argc, argv);
	if (parsed <= 0)
		return flags_exit(parsed);
	for (enum amount which = 0; command.for_quota && which < AMOUNTS; which++)
		command.options.native_requests[which] = command.options.native_limits[which] = "0";
	if (convert_all(&command, &err) < 0 || write_all(&command, &err) < 0)
		return output_error("%s", err.text);
	print_report(&command);
	return 0;
}

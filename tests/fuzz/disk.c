#include "fuzz.h"

#include "enforce/io_settings.h"
#include "model/disk_summary.h"
#include "policy/disk_space.h"

static void read_kubelet_pages(struct jv root)
{
	struct disk_thresholds thresholds = { 0 };
	struct disk_summary summary;
	struct err err;

	disk_thresholds_parse(root, &thresholds, &err);
	if (disk_summary_parse(root, &summary, &err) < 0)
		return;
	const struct filesystem *fs = &summary.of[FS_NODE];
	int64_t threshold =
		disk_threshold_amount(thresholds.of[FS_NODE][DISK_BYTES], fs->capacity[DISK_BYTES]);
	struct disk_space space = { fs->capacity[DISK_BYTES], fs->available[DISK_BYTES] - threshold, 5 };
	VEC_EACH (pod, &summary.pods) {
		int64_t held = pod->held[FS_NODE][DISK_BYTES], release = disk_release(space, held);

		REQUIRE(release >= 0 && release <= held);
	}
	free(summary.pods.at);
}

/* The kubelet's summary and configuration in one object, and then text for each of the parsers of lines. */
FUZZ_TARGET(disk)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	char number[DEVICE_NUMBER_SIZE], value[IO_VALUE_SIZE];
	io_settings noted = { 0 };
	struct jv root;
	struct err err;

	if (jv_parse(parser, fuzz_part(&input), &root, &err) == 0)
		read_kubelet_pages(root);
	mountinfo_device(input, "/my data", number);
	for (enum io_field field = 0; field < IO_FIELDS; field++)
		io_setting_find(input, true, field, "8:0", value);
	io_note_parse(input, &noted);
	REQUIRE(noted.len <= IO_SETTINGS_MAX);
	free(noted.at);
}

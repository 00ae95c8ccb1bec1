/* What `gleaner run` reads to adopt work: files of /proc, systemctl's output, and its own record. */
#include "fuzz.h"
#include "run/adoption_record.h"

void fuzz_adoption(struct str input)
{
	AUTO_FD int directory = open(fuzz_directory(), O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct adoption first = { 0 }, second = { 0 };
	struct task task;

	REQUIRE(!task_stat_parse(input, &task) || (task.id > 0 && task.parent >= 0));
	REQUIRE(cgroup_path_in(input, "cpu").len && cgroup_path_in(input, NULL).len);
	REQUIRE(unit_shown_value(input, "CPUWeight").len <= input.len);

	fuzz_file("record.json", input);
	if (adoption_record_read(directory, &first, NULL) == 0) {
		REQUIRE(adoption_record_write(directory, &first, NULL) == 0);
		REQUIRE(adoption_record_read(directory, &second, NULL) == 0);
		REQUIRE(first.threads.len == second.threads.len && strcmp(first.home, second.home) == 0);
	}
	free(first.threads.at);
	free(second.threads.at);
}

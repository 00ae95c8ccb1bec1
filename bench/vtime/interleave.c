/*
 * Makes a guest's CPUs run side by side, or stops that.
 *
 *   interleave on|off
 *
 * QEMU changes from one virtual CPU to the next only when a timer is due. A masked PIT makes that every 20
 * us. That is slow in real time, so it is on only while something is measured.
 */
#include <sys/io.h>

#include "work.h"

enum {
	INTERRUPT_MASK = 0x21,
	PIT_COUNTER = 0x40,
	PIT_COMMAND = 0x43,
	PIT_PERIODIC = 0x34,
	PIT_ONCE = 0x30,
	PIT_TICKS = 24, /* of 1.19 MHz */
};

int main(int argc, char **argv)
{
	must(argc == 2 && ioperm(INTERRUPT_MASK, PIT_COMMAND - INTERRUPT_MASK + 1, 1) == 0, "reach the PIT");
	outb(inb(INTERRUPT_MASK) | 1, INTERRUPT_MASK);
	outb(strcmp(argv[1], "on") == 0 ? PIT_PERIODIC : PIT_ONCE, PIT_COMMAND);
	outb(PIT_TICKS, PIT_COUNTER);
	outb(0, PIT_COUNTER);
	return 0;
}

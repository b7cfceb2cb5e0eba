#include "base/thrift.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/loop.h"
#include "podvisor/clock.h"

#define PIECES 8 /* so that pings alone seldom cost a wake-up */
#define DELAY_MS SECONDS(3)
#define SPACING_MS SECONDS(10)

static struct {
	struct loop_timer trimming, shedding;
	unsigned pieces;
	int64_t next_ms;
} self;

static void trim(void *unused)
{
	(void)unused;
	malloc_trim(0);
	self.pieces = 0;
	self.next_ms = clock_ms() + SPACING_MS;
}

void thrift_note_work(void)
{
	if (++self.pieces == PIECES && !loop_timer_running(&self.trimming))
		loop_timer_at(&self.trimming, MAX(clock_ms() + DELAY_MS, self.next_ms), trim, NULL);
}

void thrift_trim_soon(void)
{
	int64_t due_ms = clock_ms() + DELAY_MS;
	if (!loop_timer_running(&self.trimming) || due_ms < self.trimming.due_ms)
		loop_timer_at(&self.trimming, due_ms, trim, NULL);
}

/* Only whole pages that nothing can have written: the file has them as they are. */
static int unmap_read_only(struct dl_phdr_info *object, size_t size, void *unused)
{
	(void)size;
	(void)unused;
	uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
	const ElfW(Phdr) *first = object->dlpi_phdr, *end = first + object->dlpi_phnum;
	for (const ElfW(Phdr) *part = first; part < end; part++)
		// NOLINTNEXTLINE(performance-no-int-to-ptr)
		for (const ElfW(Dyn) *tag = (void *)(object->dlpi_addr + part->p_vaddr);
		     part->p_type == PT_DYNAMIC && tag->d_tag != DT_NULL; tag++)
			if (tag->d_tag == DT_TEXTREL ||
			    (tag->d_tag == DT_FLAGS && tag->d_un.d_val & DF_TEXTREL))
				return 0;
	for (const ElfW(Phdr) *part = first; part < end; part++) {
		uintptr_t start = object->dlpi_addr + part->p_vaddr;
		uintptr_t from = roundup(start, page), to = (start + part->p_filesz) / page * page;
		if (part->p_type == PT_LOAD && !(part->p_flags & PF_W) && from < to)
			madvise((void *)from, to - from, MADV_DONTNEED); // NOLINT(performance-no-int-to-ptr)
	}
	return 0;
}

static void shed(void *unused)
{
	trim(unused);
	dl_iterate_phdr(unmap_read_only, NULL);
}

void thrift_shed_start(void)
{
	loop_timer_in(&self.shedding, DELAY_MS, shed, NULL);
}

/* What the POSIX files need of each system, because POSIX has no call for it. */
#ifndef WEFT_BASE_OS_POSIX_H
#define WEFT_BASE_OS_POSIX_H

#include <pthread.h>

#include "base/os/os.h"

/* Lets a thread run on these CPUs and no others, if the system allows it. */
void os_thread_set_cpus(pthread_t thread, const cpu_set *cpus);

/* Hints about a mapping, which start at a page. Dropped pages of a file are read again on use. */
void os_prefer_huge_pages(void *start, size_t bytes);
void os_drop_pages(void *start, size_t bytes);

bool os_program_path(char out_path[PATH_MAX]);

#endif

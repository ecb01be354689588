/* What the sources expect of the C library and MinGW's lacks. A build for Windows puts this before
 * every file. */
#ifndef WEFT_BASE_OS_WINDOWS_LIBC_H
#define WEFT_BASE_OS_WINDOWS_LIBC_H

#include <limits.h>
#include <stddef.h>

/* MinGW's is 260, the limit of Windows' oldest calls. */
#undef PATH_MAX
#define PATH_MAX 4096

void *memmem(const void *bytes, size_t size, const void *wanted, size_t wanted_size);
char *stpcpy(char *restrict to, const char *restrict from);

#endif

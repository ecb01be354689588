/* What base needs of an operating system beyond POSIX. Each system has one file in this folder. */
#ifndef WEFT_BASE_OS_OS_H
#define WEFT_BASE_OS_OS_H

#include <stdbool.h>
#include <stdint.h>

/* The size of the data cache at level 1 or 2, or 0 if it is not known. */
int64_t os_data_cache_bytes(int level);

/* Whether this is an aarch64 CPU with the sdot instruction. */
bool os_has_neon_dot(void);

#endif

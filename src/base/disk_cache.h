/* Results that are slow to make, kept between processes in WEFT_KERNEL_CACHE, or else in the user's
 * cache folder. An empty variable turns the cache off. A cache that cannot be used is no error. */
#ifndef WEFT_BASE_DISK_CACHE_H
#define WEFT_BASE_DISK_CACHE_H

#include "base/text.h"

/* Appends what was stored under exactly this key. False if that is missing or damaged. */
bool disk_cache_read(const text *key, text *out_content);

void disk_cache_write(const text *key, const text *content);

#endif

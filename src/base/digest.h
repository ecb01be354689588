/* A fast summary of a large stretch of bytes, to tell whether they have changed. Two contents share
 * one by accident with a chance of 2^-64 at most. It is not cryptographic. */
#ifndef WEFT_BASE_DIGEST_H
#define WEFT_BASE_DIGEST_H

#include "weftnn/core.h"

enum { DIGEST_LANES = 8 };

/* A zeroed one is that of nothing. */
typedef struct {
  uint64_t lanes[DIGEST_LANES];
  uint64_t length;
} digest;

/* Adding two pieces equals adding their whole if the first is a multiple of 64 bytes. */
void digest_add(digest *d, const void *data, size_t size);

/* The same for any amount, which fails if the work is stopped. If `is_mapped`, the bytes are part
 * of a mapped file, and do not stay in resident memory. */
weft_status digest_add_long(digest *d, const void *data, size_t size, bool is_mapped);

#endif

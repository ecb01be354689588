/* Files read in place. */
#ifndef WEFT_BASE_MAPPED_FILE_H
#define WEFT_BASE_MAPPED_FILE_H

#include "base/file_status.h"

typedef struct {
  const uint8_t *data; /* not NULL while open, even for an empty file */
  size_t size;
  file_status status; /* when it was opened */
} mapped_file;

/* The message of a failure names the path and the cause. */
weft_status mapped_file_open(const char *path, mapped_file *out_file);

/* Closing a zeroed one is fine. */
void mapped_file_close(mapped_file *file);

/* Takes the pages of a range of a mapped file out of the process's resident memory. They stay
 * readable. */
void mapped_file_evict(const void *data, size_t size);

/* Copies a range of a mapped file a little at a time, so that it is never resident twice. Only a
 * stop makes it fail. */
weft_status mapped_file_copy(void *to, const void *from, size_t size);

#endif

/* A file that appears whole or not at all. */
#ifndef WEFT_BASE_OUTPUT_FILE_H
#define WEFT_BASE_OUTPUT_FILE_H

#include <limits.h>
#include <stdio.h>

#include "base/file_status.h"

typedef struct {
  FILE *stream;
  const char *path;
  char draft[PATH_MAX]; /* where the bytes go until the end; empty for a device or pipe */
  int error;            /* the errno of the first write that failed */
} output_file;

/* The file gets the permissions of the one that it replaces, or else those that the umask allows,
 * less what `privacy` forbids. `path` must outlive the file. A success must be followed by one of
 * the last two functions. */
weft_status output_file_open(const char *path, file_privacy privacy, output_file *out_file);

/* A failure is kept for output_file_commit to report. */
void output_file_write(output_file *file, const void *data, size_t size);

/* Reports any failure so far. The file stays open. */
weft_status output_file_flush(output_file *file);

/* Puts the file in place. After a failure, whatever was at its path is unchanged. */
weft_status output_file_commit(output_file *file);
void output_file_discard(output_file *file);

/* Whether a name in a folder is one that these files have until they are put in place. */
bool output_file_is_draft(const char *name);

#endif

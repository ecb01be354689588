/* Files that belong together, such as a graph and its weights. */
#ifndef WEFT_BASE_OUTPUT_SET_H
#define WEFT_BASE_OUTPUT_SET_H

#include "base/output_file.h"

enum { OUTPUT_SET_CAPACITY = 3 };

/* A zeroed set is empty and ready. Its first file is the main one; the others are its sidecars. */
typedef struct {
  output_file files[OUTPUT_SET_CAPACITY];
  int count;
  file_privacy privacy; /* of them all */
} output_set;

/* `path` must outlive the set. */
weft_status output_set_add(output_set *set, const char *path, output_file **out_file);

/* Whether the file at the path of `file`, which has been flushed, has the same content already. */
bool output_file_changes_nothing(const output_file *file);

/* If `status` is WEFT_OK and every file was written in full, puts them all in place; otherwise
 * discards them. A sidecar's name is not the caller's choice, so unless the main file is being
 * replaced too, one that would replace a different file is an error. */
weft_status output_set_finish(output_set *set, weft_status status);

#endif

/* A classifier's scores as its best classes. */
#ifndef WEFT_CLI_CLASSES_H
#define WEFT_CLI_CLASSES_H

#include "settings.h"

/* A zeroed one has no names. */
typedef struct {
  const char *path;
  char *text;
  string_list names;
} labels;

/* Reads a name from each line of a UTF-8 file. Call labels_free even after a failure. */
bool labels_load(const char *path, labels *out_labels);
void labels_free(labels *l);

/* Prints the `top` best classes of each row. The classes lie along the last axis that is longer
 * than 1. */
bool classes_print(const char *output_name, const weft_array *scores, size_t top, const labels *l);

#endif

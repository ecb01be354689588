/* A file of classes' names. */
#ifndef WEFT_CLI_LABELS_H
#define WEFT_CLI_LABELS_H

#include "settings.h"

/* A zeroed one has no names. */
typedef struct {
  const char *path;
  char *text;
  string_list names;
  struct json_object *json; /* holds the names, if the file is JSON */
} labels;

/* Reads a name from each line of a UTF-8 file, or the names in a JSON list or a Hugging Face
 * config.json. Call labels_free even after a failure. */
bool labels_load(const char *path, labels *out_labels);
void labels_free(labels *l);

#endif

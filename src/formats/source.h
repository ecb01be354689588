/* What a reader of a model format is given. */
#ifndef WEFT_FORMATS_SOURCE_H
#define WEFT_FORMATS_SOURCE_H

#include "formats/source_files.h"
#include "weftnn/network.h"

typedef struct {
  const uint8_t *data;
  size_t size;
  storage *storage; /* the graph's storage that holds `data`, so constants can point into it */
  const char *path; /* for finding weights beside it; NULL if it came from memory */
  const weft_model_options *options; /* never NULL, and of full size */
  source_files *files;               /* for opening those weights; NULL if they are not wanted */
} model_source;

#endif

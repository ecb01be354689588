/* What a reader of a model format is given. */
#ifndef WEFT_FORMATS_SOURCE_H
#define WEFT_FORMATS_SOURCE_H

#include "graph/graph.h"
#include "weftnn/network.h"

typedef struct {
  const uint8_t *data;
  size_t size;
  storage *storage; /* the graph's storage that holds `data`, so constants can point into it */
  const char *path; /* for finding weights beside it; NULL if it came from memory */
  const weft_model_options *options; /* never NULL, and of full size */
} model_source;

/* Each reads the file, or a copy of the bytes, into the empty graph `g`, in whichever format it
 * has. The caller has set the graph's fold function. */
weft_status source_read_file(graph *g, const char *path, const weft_model_options *options);
weft_status source_read_memory(graph *g, const void *data, size_t size,
                               const weft_model_options *options);

/* Describes the file in its format's own terms, in `memory`. */
weft_status source_summarize(const char *path, arena *memory, weft_summary *out_summary);

#endif

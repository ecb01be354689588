/* The first step of loading a model or a network. */
#ifndef WEFT_API_LOAD_H
#define WEFT_API_LOAD_H

#include "api/cache/model_cache.h"

/* Makes a graph with the fold function set, and reads a model into it: from `path`, from `data`, or
 * with both NULL from `files->earlier`. `cache` may be NULL. */
weft_status api_read_graph(const char *path, const void *data, size_t size,
                           const weft_model_options *options, source_files *files,
                           model_cache *cache, graph **out_graph);

#endif

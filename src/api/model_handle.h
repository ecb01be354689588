/* What the other parts of the API need of models and executions. */
#ifndef WEFT_API_MODEL_HANDLE_H
#define WEFT_API_MODEL_HANDLE_H

#include "api/arguments.h"
#include "api/cache/model_cache.h"
#include "api/size_variants.h"

/* Compiles `g` and owns it from now on, even on failure. `options` is of full size. */
weft_status model_from_graph(graph *g, const weft_model_options *options, weft_model **out_model);

/* The same for a graph that was read from `files`. `loan` has them too, or is NULL. */
weft_status model_from_files(graph *g, const source_files *files, source_loan *loan,
                             model_cache *cache, const weft_model_options *options,
                             weft_model **out_model);

/* Where to read a model from, as api_read_graph takes it, and the loan of `earlier`. */
typedef struct {
  const weft_model_options *options;
  const char *path;
  const void *data;
  size_t size;
  const source_files *earlier;
  source_loan *loan;
} model_origin;

/* Reads and compiles it, through the model cache if there is one. */
weft_status model_load(const model_origin *origin, weft_model **out_model);
model_loader model_loader_of(const model_origin *origin);

const plan *model_plan(const weft_model *model);
size_variants *model_size_variants(const weft_model *model); /* may be NULL */
execution *execution_from_handle(const weft_execution *handle);

weft_step_info model_describe_step(const step *s);

#endif

#include "api/session/origin.h"

#include "api/load.h"
#include "api/model_handle.h"
#include "passes/passes.h"

/* A mapping survives a file that is replaced, but only a copy one that is overwritten. These are
 * the most bytes that are copied. A model with defaults is far more likely to be compiled again. */
enum { COPY_LIMIT = 8 << 20, COPY_LIMIT_WITH_DEFAULTS = 48 << 20 };

static weft_status supply(const weft_session_options *options, model_reading *r) {
  for (size_t i = 0; i < options->file_count; i++) {
    const weft_memory_file *file = &options->files[i];
    TRY(source_files_supply_file(&r->files, r->graph, file->name, file->data, file->size));
  }
  for (size_t i = 0; i < options->initializer_count; i++) {
    const weft_initializer *given = &options->initializers[i];
    tensor t;
    TRY(error_context(api_read_array(&given->value, &t), "initializer '%s'", given->name));
    TRY(source_files_supply_tensor(&r->files, r->graph, given->name, &t));
  }
  return WEFT_OK;
}

static weft_status read_files(const char *path, const void *data, size_t size,
                              const weft_session_options *options, const char *data_folder,
                              model_reading *r) {
  TRY(graph_create(&r->graph));
  r->graph->fold = passes_fold_small;
  TRY(path                     ? source_files_open_model(&r->files, r->graph, path)
      : options->borrow_memory ? source_files_lend_model(&r->files, r->graph, data, size)
                               : source_files_copy_model(&r->files, r->graph, data, size));
  r->files.model->ignores_unknown_dims = true;
  if (data_folder) {
    TRY(error_context(source_files_set_folder(&r->files, r->graph, data_folder),
                      "the folder of external data"));
  }
  TRY(supply(options, r));
  TRY(model_cache_read(r->cache, r->graph, &r->files, options->model));
  const bool was_checked = model_cache_stored_interface(r->cache) != NULL;
  if (was_checked || r->files.onnx_graph || options->initializer_count == 0) return WEFT_OK;
  return error_set(WEFT_NOT_SUPPORTED_ERROR, "only an ONNX model's initializers can be replaced");
}

weft_status origin_read_first(const char *path, const void *data, size_t size,
                              const weft_session_options *options, const char *data_folder,
                              model_reading *out_reading) {
  model_reading *r = out_reading;
  const bool copies = options->model->copy_weights;
  r->files.copy_budget = copies ? COPY_LIMIT : 0;
  TRY(read_files(path, data, size, options, data_folder, r));
  const uint64_t bytes = source_files_bytes(&r->files);
  const bool has_defaults = r->graph->default_count > 0;
  if (copies && has_defaults && bytes > COPY_LIMIT && bytes <= COPY_LIMIT_WITH_DEFAULTS &&
      (path || data_folder)) {
    reading_close(r);
    r->files.copy_budget = COPY_LIMIT_WITH_DEFAULTS;
    TRY(read_files(path, data, size, options, data_folder, r));
  }
  /* A large copy stays only if a run may need it. */
  bool keeps = path || options->borrow_memory || bytes <= COPY_LIMIT || has_defaults ||
               options->optimized_path;
  if (!keeps) TRY(size_variants_are_possible(r->graph, &keeps));
  return keeps ? source_loan_adopt(&r->files, &r->origin) : WEFT_OK;
}

weft_status origin_read_again(source_loan *origin, const weft_model_options *options,
                              model_reading *out_reading) {
  if (!origin) {
    return error_set(WEFT_INVALID_STATE_ERROR,
                     "the session has not kept its model's bytes; load the model again");
  }
  source_loan_retain(out_reading->origin = origin);
  out_reading->files.earlier = source_loan_adopted(origin);
  TRY(source_files_check_unchanged(out_reading->files.earlier));
  return api_read_graph(NULL, NULL, 0, options, &out_reading->files, NULL, &out_reading->graph);
}

weft_status reading_compile(model_reading *reading, const weft_model_options *options,
                            weft_model **out_model) {
  graph *g = reading->graph;
  reading->graph = NULL;
  TRY(model_from_files(g, &reading->files, reading->origin, reading->cache, options, out_model));
  if (!reading->origin) return WEFT_OK;
  /* A write that came while compiling would have mixed two models. */
  const weft_status status = source_files_check_unchanged(source_loan_adopted(reading->origin));
  if (status == WEFT_OK) return WEFT_OK;
  weft_model_release(*out_model);
  *out_model = NULL;
  return status;
}

void reading_close(model_reading *reading) {
  graph_destroy(reading->graph);
  source_loan_release(reading->origin);
  *reading = (model_reading){.cache = reading->cache};
}

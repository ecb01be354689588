#include "api/session/optimized.h"

#include <string.h>

#include "api/session/origin.h"
#include "api/size_variants.h"
#include "formats/files/write.h"
#include "formats/onnx/model_proto.h"
#include "passes/passes.h"

/* A graph has its defaults as constants, and takes sizes that share a name to be equal, so its
 * export would not take all that the file does. It also has operators of other domains in parts,
 * which no runtime would find faster. */
static weft_status check_worth_exporting(model_reading *reading) {
  const graph_proto *body = reading->files.onnx_graph;
  if (!body) return WEFT_OK;
  bool loses = reading->graph->default_count > 0;
  for (const node_proto *n = graph_proto_all_nodes(body); n; n = n->next) {
    loses |= strcmp(n->domain, ONNX_DEFAULT_DOMAIN) != 0;
  }
  if (!loses) TRY(size_variants_are_possible(reading->graph, &loses));
  return loses ? error_set(WEFT_NOT_SUPPORTED_ERROR, "the file says more than its graph") : WEFT_OK;
}

weft_status optimized_write(source_loan *origin, const weft_session_options *options,
                            const char *data_name) {
  const source_files *files = source_loan_adopted(origin);
  const char *path = options->optimized_path;
  if (source_files_is_model(files, path)) {
    if (options->initializer_count == 0 && options->file_count == 0) return WEFT_OK;
    return error_set(WEFT_INVALID_STATE_ERROR, "'%s' is the model itself; choose another name",
                     path);
  }
  model_reading reading = {0};
  weft_status status = origin_read_again(origin, options->model, &reading);
  const bool has_original = status == WEFT_OK && reading.files.onnx_graph;
  if (status == WEFT_OK) status = check_worth_exporting(&reading);
  if (status == WEFT_OK) status = passes_simplify(reading.graph);
  if (status == WEFT_OK) {
    status = target_write_onnx(reading.graph, files, path, data_name, passes_fold_small);
  }
  reading_close(&reading);
  if (status == WEFT_OK || status == WEFT_OUT_OF_MEMORY_ERROR || !has_original) return status;
  return target_write_onnx(NULL, files, path, data_name, passes_fold_small);
}

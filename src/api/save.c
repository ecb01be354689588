/* Saving a network, and drawing an ONNX file. */
#include "weftnn/save.h"

#include "api/arguments.h"
#include "api/network_handle.h"
#include "formats/files/write.h"
#include "formats/quantize/quantize.h"
#include "formats/translation/copy.h"
#include "passes/passes.h"

weft_status weft_network_save(const weft_network *network, const char *path,
                              const weft_save_options *options) {
  API_REQUIRE(network);
  API_REQUIRE(path);
  weft_save_options chosen;
  TRY(api_read_options(options, &chosen, sizeof chosen));
  const source_files *files = network_files(network);
  TRY(source_files_check_unchanged(files));
  TRY(target_check_path(path));
  const bool quantizes = chosen.quantize != WEFT_QUANTIZE_NONE;
  if (quantizes) TRY(quantize_check_options(&chosen));
  __typeof__(target_write_file) *write = quantizes ? target_write_quantized : target_write_file;
  if (!chosen.optimize) {
    const bool edits = quantizes && network_is_as_stored(network) && quantize_can_edit(files);
    return write(edits ? NULL : network_graph(network), files, path, &chosen, passes_fold_small);
  }
  graph *simplified;
  TRY(graph_copy(network_graph(network), passes_fold_small, &simplified));
  weft_status status = passes_simplify(simplified);
  if (status == WEFT_OK) status = write(simplified, files, path, &chosen, passes_fold_small);
  graph_destroy(simplified);
  return status;
}

weft_status weft_draw_onnx(const char *model_path, const char *page_path,
                           const weft_save_options *options) {
  API_REQUIRE(model_path);
  API_REQUIRE(page_path);
  weft_save_options chosen;
  TRY(api_read_options(options, &chosen, sizeof chosen));
  graph *g;
  TRY(graph_create(&g));
  source_files files = {0};
  /* The note may be the thread's message, which any failure overwrites. */
  if (chosen.note) chosen.note = arena_format(g->memory, "%s", chosen.note);
  weft_status status = graph_take_status(g);
  if (status == WEFT_OK) status = source_files_open_model(&files, g, model_path);
  if (status == WEFT_OK) status = target_write_onnx_page(g, &files, page_path, &chosen);
  graph_destroy(g);
  return status;
}

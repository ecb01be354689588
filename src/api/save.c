/* Saving a network, and drawing an ONNX file. */
#include "weftnn/save.h"

#include "api/arguments.h"
#include "api/network_handle.h"
#include "api/size_variants.h"
#include "formats/files/read.h"
#include "formats/files/write.h"
#include "formats/quantize/quantize.h"
#include "formats/translation/copy.h"
#include "passes/passes.h"

static weft_status write_graph(const graph *g, const source_files *files, const char *path,
                               const weft_save_options *options) {
  __typeof__(target_write_file) *write =
      options->quantize != WEFT_QUANTIZE_NONE ? target_write_quantized : target_write_file;
  if (!options->optimize) return write(g, files, path, options, passes_fold_small);
  graph *simplified;
  TRY(graph_copy(g, passes_fold_small, &simplified));
  weft_status status = passes_simplify(simplified);
  if (status == WEFT_OK) status = write(simplified, files, path, options, passes_fold_small);
  graph_destroy(simplified);
  return status;
}

/* Reads the network's model into `g`, with a size of its own for each axis of each input. */
static weft_status read_with_axes_apart(const weft_network *network, graph *g) {
  const int count = network_graph(network)->inputs.count * MAX_RANK;
  int *splits = ARENA_NEW(g->memory, int, count);
  TRY_ALLOC(splits);
  for (int i = 0; i < count; i++) splits[i] = i;
  g->name_splits = splits;
  g->fold = network_graph(network)->fold;
  graph_share_copies(g, network_graph(network));
  source_files again = {.earlier = network_files(network)};
  TRY(source_files_reopen_model(&again, g));
  TRY(source_read(g, &again, network_options(network)));
  graph_prune(g);
  return graph_take_status(g);
}

/* The network's graph takes sizes that share a name to be equal. No runtime holds an ONNX file to
 * that, so one written from that graph would give wrong results where they differ. */
static weft_status write_with_axes_apart(const weft_network *network, const char *path,
                                         const weft_save_options *options) {
  const source_files *files = network_files(network);
  graph *g;
  TRY(graph_create(&g));
  weft_status status = read_with_axes_apart(network, g);
  if (status == WEFT_OK) {
    status = write_graph(g, files, path, options);
  } else if (status == WEFT_NOT_SUPPORTED_ERROR && options->quantize == WEFT_QUANTIZE_NONE) {
    status = target_write_original(network_graph(network), files, path, options, passes_fold_small);
  }
  graph_destroy(g);
  return status;
}

weft_status weft_network_save(const weft_network *network, const char *path,
                              const weft_save_options *options) {
  API_REQUIRE(network);
  API_REQUIRE(path);
  weft_save_options chosen;
  TRY(api_read_options(options, &chosen, sizeof chosen));
  graph *g = network_graph(network);
  const source_files *files = network_files(network);
  TRY(source_files_check_unchanged(files));
  TRY(target_check_path(path));
  if (chosen.quantize != WEFT_QUANTIZE_NONE) {
    TRY(quantize_check_options(&chosen));
    const weft_model_options *loaded = network_options(network);
    const bool is_as_stored = !chosen.optimize && !loaded->dim_count && !loaded->free_input_count;
    if (is_as_stored && quantize_can_edit(files)) return write_graph(NULL, files, path, &chosen);
  } else if (target_is_onnx(path) && g->default_count > 0 && !chosen.optimize) {
    /* The graph has lost the inputs that have defaults. */
    return target_write_original(g, files, path, &chosen, passes_fold_small);
  }
  bool may_differ = false;
  if (target_is_onnx(path)) TRY(size_variants_are_possible(g, &may_differ));
  return may_differ ? write_with_axes_apart(network, path, &chosen)
                    : write_graph(g, files, path, &chosen);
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

#include "api/load.h"

#include "base/stop.h"
#include "passes/passes.h"

weft_status api_read_graph(const char *path, const void *data, size_t size,
                           const weft_model_options *options, source_files *files,
                           model_cache *cache, graph **out_graph) {
  graph *g;
  *out_graph = NULL;
  TRY(graph_create(&g));
  g->fold = passes_fold_small;
  weft_status status = path   ? source_files_open_model(files, g, path)
                       : data ? source_files_copy_model(files, g, data, size)
                              : source_files_reopen_model(files, g);
  if (status == WEFT_OK) status = model_cache_read(cache, g, files, options);
  if (status == WEFT_OK) status = stop_check();
  if (status == WEFT_OK) {
    *out_graph = g;
  } else {
    graph_destroy(g);
  }
  return status;
}

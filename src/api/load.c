#include "api/load.h"

#include "formats/files/read.h"
#include "passes/passes.h"

weft_status api_read_graph(const char *path, const void *data, size_t size,
                           const weft_model_options *options, graph **out_graph) {
  graph *g;
  *out_graph = NULL;
  TRY(graph_create(&g));
  g->fold = passes_fold_small;
  weft_status status =
      path ? source_read_file(g, path, options) : source_read_memory(g, data, size, options);
  if (status == WEFT_OK) {
    *out_graph = g;
  } else {
    graph_destroy(g);
  }
  return status;
}

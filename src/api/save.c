#include "weftnn/save.h"

#include "api/arguments.h"
#include "api/network_handle.h"
#include "formats/files/write.h"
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
  if (!chosen.optimize)
    return target_write_file(network_graph(network), files, path, &chosen, passes_fold_small);

  TRY(target_check_path(path));
  graph *simplified;
  TRY(graph_copy(network_graph(network), passes_fold_small, &simplified));
  weft_status status = passes_simplify(simplified);
  if (status == WEFT_OK)
    status = target_write_file(simplified, files, path, &chosen, passes_fold_small);
  graph_destroy(simplified);
  return status;
}

#include "api/session/optimized.h"

#include "api/session/origin.h"
#include "formats/files/write.h"
#include "passes/passes.h"

weft_status optimized_write(source_loan *origin, const weft_model_options *options,
                            const char *path) {
  const source_files *files = source_loan_adopted(origin);
  if (source_files_is_model(files, path)) return WEFT_OK;
  model_reading reading = {0};
  weft_status status = origin_read_again(origin, options, &reading);
  if (status == WEFT_OK) status = passes_simplify(reading.graph);
  if (status == WEFT_OK) status = target_write_onnx(reading.graph, files, path, passes_fold_small);
  reading_close(&reading);
  return status;
}

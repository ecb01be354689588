/* Storing a model's weights in fewer bits. This edits the ONNX file field by field, so all else
 * stays as its author wrote it: names, dimensions, metadata and other runtimes' operators. */
#ifndef WEFT_FORMATS_QUANTIZE_QUANTIZE_H
#define WEFT_FORMATS_QUANTIZE_QUANTIZE_H

#include "formats/source_files.h"
#include "weftnn/save.h"

weft_status quantize_check_options(const weft_save_options *options);

/* Whether `files` has been read as ONNX, and is recent and plain enough to be edited. Any other
 * model must be exported first. */
bool quantize_can_edit(const source_files *files);

/* Makes a model in memory, which lasts as long as `keeper` and `files`. With `for_webnn`, it is
 * only a step on the way to a format that has WebNN's operators. */
weft_status quantize_model(graph *keeper, const source_files *files,
                           const weft_save_options *options, bool for_webnn,
                           source_files *out_files);

#endif

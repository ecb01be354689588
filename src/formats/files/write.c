#include "formats/files/write.h"

#include <strings.h>

#include "formats/lowering/copy.h"
#include "formats/lowering/webnn.h"
#include "formats/onnx_export/export.h"
#include "formats/paths.h"
#include "formats/view/view.h"
#include "formats/webnn/webnn.h"

typedef struct {
  const char *extension;
  fold_function *lower;
  weft_status (*write)(model_target *target);
} target_format;

static const target_format FORMATS[] = {
    {".onnx", onnx_lower, onnx_write},        {".webnn", webnn_lower, webnn_write_text},
    {".json", webnn_lower, webnn_write_json}, {".mjs", webnn_lower, webnn_write_module},
    {".html", NULL, view_write_page},         {".dot", NULL, view_write_dot},
};

static weft_status find_format(const char *path, const target_format **out_format) {
  for (int i = 0; i < COUNT_OF(FORMATS); i++) {
    *out_format = &FORMATS[i];
    if (strcasecmp(path_extension(path), FORMATS[i].extension) == 0) return WEFT_OK;
  }
  return error_set(WEFT_TYPE_ERROR,
                   "cannot tell which form '%s' should have: expected a name that ends in .onnx, "
                   ".webnn, .json, .mjs, .html or .dot",
                   path);
}

weft_status target_check_path(const char *path) {
  const target_format *format;
  return find_format(path, &format);
}

weft_status target_write_file(const graph *source, const char *path,
                              const weft_save_options *options) {
  const target_format *format;
  TRY(find_format(path, &format));
  model_target target = {.path = path, .options = options};
  TRY(graph_copy(source, format->lower, &target.graph));
  output_file *main_file;
  weft_status status = output_set_add(&target.files, path, &main_file);
  if (status == WEFT_OK) status = format->write(&target);
  if (status == WEFT_OK) status = graph_take_status(target.graph);
  status = output_set_finish(&target.files, status);
  graph_destroy(target.graph);
  return status;
}

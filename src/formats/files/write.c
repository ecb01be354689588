#include "formats/files/write.h"

#include <strings.h>

#include "formats/onnx_export/export.h"
#include "formats/paths.h"
#include "formats/translation/copy.h"
#include "formats/translation/webnn.h"
#include "formats/view/view.h"
#include "formats/webnn/webnn.h"

typedef struct {
  const char *extension;
  fold_function *translate;
  weft_status (*write)(model_target *target);
} target_format;

static const target_format FORMATS[] = {
    {".onnx", onnx_translate, onnx_write},
    {".webnn", webnn_translate, webnn_write_text},
    {".json", webnn_translate, webnn_write_json},
    {".mjs", webnn_translate, webnn_write_module},
    {".html", NULL, view_write_page},
    {".dot", NULL, view_write_dot},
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

static weft_status spare_source(output_set *set, const source_files *files) {
  const bool in_place = source_files_is_model(files, set->files[0].path);
  for (int i = 0; i < set->count; i++) {
    output_file *file = &set->files[i];
    const source_file *read = source_files_at(files, file->path);
    TRY(output_file_flush(file));
    if (in_place || !read || output_file_changes_nothing(file)) continue;
    return error_set(
        WEFT_INVALID_STATE_ERROR,
        "writing '%s' would change what '%s' reads; choose another name or folder for '%s'",
        file->path, files->model->path, set->files[0].path);
  }
  return WEFT_OK;
}

/* The two forms of a WebNN graph share the weights of their stem. Gives the path of the form that
 * is not being written, if its weights are about to change. */
static const char *outdated_twin(model_target *target) {
  const bool is_json = strcasecmp(path_extension(target->path), ".json") == 0;
  if (!is_json && strcasecmp(path_extension(target->path), ".webnn") != 0) return NULL;
  const char *twin =
      path_with_extension(target->graph->memory, target->path, is_json ? ".webnn" : ".json");
  mapped_file file;
  if (!twin || mapped_file_open(twin, &file) != WEFT_OK) return NULL;
  const bool is_graph = webnn_recognize(file.data, file.size);
  mapped_file_close(&file);
  for (int i = 1; is_graph && i < target->files.count; i++) {
    const output_file *weights = &target->files.files[i];
    if (path_exists(weights->path) && !output_file_changes_nothing(weights)) return twin;
  }
  return NULL;
}

static weft_status spare_twin(model_target *target, const source_files *files) {
  const char *twin = outdated_twin(target);
  if (!twin) return WEFT_OK;
  if (!source_files_is_model(files, target->path)) {
    return error_set(WEFT_INVALID_STATE_ERROR,
                     "writing '%s' would change the weights of '%s'; remove that or choose another "
                     "name",
                     target->path, twin);
  }
  error_format("'%s' shares the weights that are replaced; convert it again", twin);
  target_warn(target);
  return WEFT_OK;
}

weft_status target_write_file(const graph *source, const source_files *files, const char *path,
                              const weft_save_options *options) {
  const target_format *format;
  TRY(find_format(path, &format));
  model_target target = {
      .path = path, .options = options, .files.privacy = source_files_privacy(files)};
  TRY(graph_copy(source, format->translate, &target.graph));
  output_file *main_file;
  weft_status status = output_set_add(&target.files, path, &main_file);
  if (status == WEFT_OK) status = format->write(&target);
  if (status == WEFT_OK) status = graph_take_status(target.graph);
  if (status == WEFT_OK) status = spare_source(&target.files, files);
  if (status == WEFT_OK) status = spare_twin(&target, files);
  status = output_set_finish(&target.files, status);
  graph_destroy(target.graph);
  return status;
}

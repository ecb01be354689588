#include "formats/files/write.h"

#include <strings.h>

#include "formats/files/neighbours.h"
#include "formats/files/read.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx_export/export.h"
#include "formats/paths.h"
#include "formats/quantize/quantize.h"
#include "formats/translation/copy.h"
#include "formats/translation/strict.h"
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

static const target_format ORIGINAL = {".onnx", NULL, onnx_rewrite};
static const target_format ORIGINAL_PAGE = {".html", NULL, view_write_onnx_page};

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

bool target_is_onnx(const char *path) {
  return strcasecmp(path_extension(path), ORIGINAL.extension) == 0;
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
        file->path, files->model->path ? files->model->path : "the model", set->files[0].path);
  }
  return WEFT_OK;
}

/* Converting in place may leave weights files that the new model does not read. Another may, so
 * they stay. Gives their number, and the path of one. */
static int count_left_behind(const output_set *set, const source_files *files,
                             const char **out_path) {
  if (!source_files_is_model(files, set->files[0].path)) return 0;
  int count = 0;
  for (const source_file *file = files->model->next; file; file = file->next) {
    bool is_left = file->resolved != NULL;
    for (int i = 1; is_left && i < set->count; i++) {
      const source_file *replaced = source_files_at(files, set->files[i].path);
      is_left = !replaced || strcmp(replaced->entry, file->entry) != 0;
    }
    if (is_left && count++ == 0) *out_path = file->path;
  }
  return count;
}

static weft_status finish_files(model_target *target, weft_status status) {
  const char *left = NULL;
  const int count =
      status == WEFT_OK ? count_left_behind(&target->files, target->source, &left) : 0;
  TRY(output_set_finish(&target->files, status));
  if (count == 0) return WEFT_OK;
  error_format(
      count == 1
          ? "'%s' no longer reads '%s'; remove that unless another model needs it"
          : "'%s' no longer reads '%s' and %d more; remove them unless another model needs them",
      target->path, left, count - 1);
  target_warn(target);
  return WEFT_OK;
}

static weft_status refuse_other_kinds(const char *role, const port *ports, int count) {
  for (int i = 0; i < count; i++) {
    if (!port_needs_holding(&ports[i])) continue;
    const bool is_zip_map = ports[i].form && ports[i].form->info.kind == WEFT_VALUE_MAP_SEQUENCE;
    return error_set(WEFT_NOT_SUPPORTED_ERROR,
                     "%s '%s' is %s, but only tensors of numbers can be converted%s", role,
                     ports[i].name,
                     ports[i].form ? "a sequence, a map or an optional" : "a tensor of strings",
                     is_zip_map ? ". Export a classifier with zipmap=False" : "");
  }
  return WEFT_OK;
}

/* Fills in the target's graph. `flat` is set if that points into a further copy. */
static weft_status translate(const target_format *format, const graph *source, fold_function *fold,
                             model_target *target, graph **out_flat) {
  if (!source) return graph_create(&target->graph);
  if (format->translate == webnn_translate) {
    TRY(refuse_other_kinds("input", source->inputs.items, source->inputs.count));
    TRY(refuse_other_kinds("output", source->outputs.items, source->outputs.count));
    if (target->options->strict || format->write == webnn_write_module) {
      TRY(graph_flatten(source, fold, target, out_flat));
    }
  }
  graph *copy;
  const weft_status status = graph_copy(*out_flat ? *out_flat : source, format->translate, &copy);
  if (status == WEFT_OK) target->graph = copy;
  return status;
}

static weft_status write_as(const target_format *format, const graph *source,
                            const source_files *files, const char *path, const char *data_name,
                            const weft_save_options *options, fold_function *fold) {
  model_target target = {.path = path,
                         .options = options,
                         .source = files,
                         .data_name = data_name,
                         .files.privacy = source_files_privacy(files)};
  graph *flat = NULL;
  weft_status status =
      source && format->write != onnx_write ? target_find_origins(&target) : WEFT_OK;
  if (status == WEFT_OK) status = translate(format, source, fold, &target, &flat);
  output_file *main_file;
  if (status == WEFT_OK) status = output_set_add(&target.files, path, &main_file);
  if (status == WEFT_OK) status = format->write(&target);
  if (status == WEFT_OK) status = graph_take_status(target.graph);
  if (status == WEFT_OK) status = spare_source(&target.files, files);
  if (status == WEFT_OK) status = spare_neighbours(&target, files, fold);
  status = finish_files(&target, status);
  graph_destroy(target.graph);
  graph_destroy(flat);
  map_free(&target.origins);
  return status;
}

/* The file is read again, since the load has let go of the weights that it folded. */
static weft_status draw_original(const source_files *files, const char *path,
                                 const weft_save_options *options) {
  graph *g;
  TRY(graph_create(&g));
  source_files again = {.earlier = files};
  weft_status status = source_files_reopen_model(&again, g);
  if (status == WEFT_OK) status = onnx_outline(g, &again);
  if (status == WEFT_OK) status = write_as(&ORIGINAL_PAGE, NULL, &again, path, NULL, options, NULL);
  graph_destroy(g);
  return status;
}

weft_status target_write_file(const graph *source, const source_files *files, const char *path,
                              const weft_save_options *options, fold_function *fold) {
  const target_format *format;
  TRY(find_format(path, &format));
  if (format->write == view_write_page && files->onnx_graph && !view_shows_whole(source))
    return draw_original(files, path, options);
  const weft_status status = write_as(format, source, files, path, NULL, options, fold);
  if (status != WEFT_NOT_SUPPORTED_ERROR || format->write != onnx_write || !files->onnx_graph) {
    return status;
  }
  return target_write_original(source, files, path, options, fold);
}

weft_status target_write_original(const graph *source, const source_files *files, const char *path,
                                  const weft_save_options *options, fold_function *fold) {
  if (options->optimize) {
    error_prefix("the model's nodes are written as they were read");
    target_warn(&(model_target){.options = options});
  }
  return write_as(&ORIGINAL, source, files, path, NULL, options, fold);
}

/* `target` has a graph that holds what is made on the way. */
static weft_status write_quantized(const target_format *format, model_target *target,
                                   fold_function *fold) {
  graph *g = target->graph;
  const bool is_onnx = format->write == onnx_write;
  if (target->in_memory) TRY(onnx_write(target));
  source_files quantized;
  TRY(quantize_model(g, target->in_memory ? target->in_memory : target->source, target->options,
                     !is_onnx, &quantized));
  if (is_onnx)
    return write_as(&ORIGINAL, NULL, &quantized, target->path, NULL, target->options, fold);
  graph *read;
  TRY(graph_create(&read));
  read->fold = fold;
  source_files again = {.earlier = &quantized};
  weft_status status = source_files_reopen_model(&again, read);
  if (status == WEFT_OK)
    status = source_read(read, &again, &(weft_model_options)WEFT_MODEL_OPTIONS_INIT);
  if (status == WEFT_OK) {
    graph_prune(read);
    status = write_as(format, read, target->source, target->path, NULL, target->options, fold);
  }
  graph_destroy(read);
  return status;
}

weft_status target_write_quantized(const graph *source, const source_files *files, const char *path,
                                   const weft_save_options *options, fold_function *fold) {
  const target_format *format;
  TRY(find_format(path, &format));
  source_files exported;
  model_target target = {
      .path = path, .options = options, .source = files, .in_memory = source ? &exported : NULL};
  TRY(source ? graph_copy(source, onnx_translate, &target.graph) : graph_create(&target.graph));
  const weft_status status = write_quantized(format, &target, fold);
  graph_destroy(target.graph);
  return status;
}

weft_status target_write_onnx(const graph *source, const source_files *files, const char *path,
                              const char *data_name, fold_function *fold) {
  return write_as(source ? &FORMATS[0] : &ORIGINAL, source, files, path, data_name,
                  &(weft_save_options)WEFT_SAVE_OPTIONS_INIT, fold);
}

/* A page may be passed on, so it leaves out the path that a load's message begins with. */
static const char *without_path(const char *message, const char *path) {
  const size_t length = strlen(path);
  const bool has_path = !strncmp(message, path, length) && !strncmp(message + length, ": ", 2);
  return has_path ? message + length + 2 : message;
}

weft_status target_write_onnx_page(graph *g, source_files *files, const char *path,
                                   const weft_save_options *options) {
  const char *refusal = options->note;
  const weft_status status =
      strcasecmp(path_extension(path), ORIGINAL_PAGE.extension) == 0
          ? error_context(onnx_outline(g, files), "%s", files->model->path)
          : error_set(WEFT_TYPE_ERROR, "the page is '%s', expected a name that ends in .html",
                      path);
  if (refusal && status != WEFT_OK && status != WEFT_OUT_OF_MEMORY_ERROR)
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "%s", refusal);
  TRY(status);
  weft_save_options shown = *options;
  if (refusal) shown.note = without_path(refusal, files->model->path);
  TRY(write_as(&ORIGINAL_PAGE, NULL, files, path, NULL, &shown, NULL));
  if (refusal) {
    error_format("%s\nThe page shows the file's own ONNX nodes.", refusal);
    target_warn(&(model_target){.options = options});
  }
  return WEFT_OK;
}

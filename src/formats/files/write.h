/* Writing a model in the format that its path names. */
#ifndef WEFT_FORMATS_FILES_WRITE_H
#define WEFT_FORMATS_FILES_WRITE_H

#include "formats/source_files.h"
#include "formats/target.h"

/* Writes `source` in the format that the extension of `path` names. What it was read from, `files`,
 * stays readable unless `path` is the model's own, and what is written is no less private. `fold`
 * is for reading the models beside `path`, whose weights are spared too. An ONNX model whose graph
 * cannot be exported keeps the nodes of its file. */
weft_status target_write_file(const graph *source, const source_files *files, const char *path,
                              const weft_save_options *options, fold_function *fold);

/* Writes the ONNX model that `files` has with its own nodes, and the fixed sizes of the inputs of
 * `source`. If `options` asks for optimising, it warns with the thread's error message. */
weft_status target_write_original(const graph *source, const source_files *files, const char *path,
                                  const weft_save_options *options, fold_function *fold);

/* As target_write_file, with the weights quantised as `options` says. Without a `source`, it
 * quantises what `files` has, which quantize_can_edit must allow. */
weft_status target_write_quantized(const graph *source, const source_files *files, const char *path,
                                   const weft_save_options *options, fold_function *fold);

/* As target_write_file, in ONNX whatever the extension. With no `source`, it writes what `files`
 * has, which must be ONNX. `data_name` is as in model_target. */
weft_status target_write_onnx(const graph *source, const source_files *files, const char *path,
                              const char *data_name, fold_function *fold);

/* Does the work of weft_draw_onnx, for the model that `files` has opened into `g`. */
weft_status target_write_onnx_page(graph *g, source_files *files, const char *path,
                                   const weft_save_options *options);

/* Fails unless `path` names a format. */
weft_status target_check_path(const char *path);

bool target_is_onnx(const char *path);

#endif

/* What a writer of a model format is given, and what the writers share. */
#ifndef WEFT_FORMATS_TARGET_H
#define WEFT_FORMATS_TARGET_H

#include "base/output_set.h"
#include "formats/item.h"
#include "formats/source_files.h"
#include "weftnn/save.h"

typedef struct {
  graph *graph; /* a copy that the writer may change, in the format's own operators */
  const char *path;
  const weft_save_options *options; /* never NULL, and of full size */
  const source_files *source;
  const char *data_name;   /* of ONNX's external data, which it then asks for; may be NULL */
  output_set files;        /* holds the file at `path`; the writer may add sidecars */
  source_files *in_memory; /* if set, ONNX goes there instead, and lasts as long as `graph` */
  map origins;             /* of node_proto, by the address of its label, since names may repeat */
} model_target;

/* Fills in `origins` if the source is an ONNX file. The caller frees the map. */
weft_status target_find_origins(model_target *target);

/* The ONNX node that `n` came from, or NULL. */
const struct node_proto *target_origin(const model_target *target, const node *n);

/* The node's operator as the user's file names it. */
const char *target_operator_name(const model_target *target, const node *n);

/* Opens the file whose name is the target's with another extension. */
weft_status target_add_sidecar(model_target *target, const char *extension, output_file **out_file);

/* Opens the file for ONNX's external data, and gives the name by which the model finds it. */
weft_status target_add_data_file(model_target *target, output_file **out_file,
                                 const char **out_location);

/* Hands the thread's error message to the caller as a warning. */
void target_warn(const model_target *target);

/* Appends `content` to a file. Fails if memory ran out while it was made. */
weft_status target_write_text(output_file *file, const text *content);

/* Appends a line of JSON, or several: see item_print. */
weft_status target_write_json(output_file *file, const item *tree, int open_levels);

/* Appends a constant's elements. Those of a mapped file do not stay in memory. */
void target_write_constant(output_file *file, const value *constant);

/* Appends zeros up to a multiple of `alignment`, and moves `*offset` there. */
void target_align(output_file *file, uint64_t *offset, size_t alignment);

/* Lets constants that are the same be written once. Start zeroed, and free the map. Gives the first
 * one seen that has the same type, shape and data as `constant`. */
const value *constant_first_seen(graph *g, map *seen, const value *constant);

#endif

#include "formats/target.h"

#include <string.h>

#include "formats/onnx/model_proto.h"
#include "formats/paths.h"

weft_status target_find_origins(model_target *target) {
  const graph_proto *file = target->source->onnx_graph;
  for (const node_proto *n = file ? graph_proto_all_nodes(file) : NULL; n; n = n->next) {
    TRY_ALLOC(map_put(&target->origins, (const void *)&n->label, sizeof n->label, (void *)n));
  }
  return WEFT_OK;
}

const node_proto *target_origin(const model_target *target, const node *n) {
  return map_get(&target->origins, (const void *)&n->label, sizeof n->label);
}

const char *target_operator_name(const model_target *target, const node *n) {
  const node_proto *origin = target_origin(target, n);
  return origin ? origin->op_type : op_get(n->op)->name;
}

weft_status target_add_sidecar(model_target *target, const char *extension,
                               output_file **out_file) {
  const char *path = path_with_extension(target->graph->memory, target->path, extension);
  TRY_ALLOC(path);
  return output_set_add(&target->files, path, out_file);
}

void target_warn(const model_target *target) {
  const weft_save_options *options = target->options;
  if (options->warn) options->warn(options->warn_context, weft_error_message());
}

weft_status target_write_text(output_file *file, const text *content) {
  TRY_ALLOC(!content->exhausted);
  output_file_write(file, content->bytes, content->length);
  return WEFT_OK;
}

weft_status target_write_json(output_file *file, const item *tree, int open_levels) {
  text json = {0};
  item_print(tree, SYNTAX_JSON, open_levels, &json);
  text_format(&json, "\n");
  weft_status status = target_write_text(file, &json);
  text_free(&json);
  return status;
}

void target_write_constant(output_file *file, const value *constant) {
  enum { CHUNK_BYTES = 4 << 20 };
  const char *data = constant->data;
  for (size_t left = value_bytes(constant); left > 0;) {
    size_t size = left < CHUNK_BYTES ? left : CHUNK_BYTES;
    output_file_write(file, data, size);
    value_evict(constant, data, size);
    data += size;
    left -= size;
  }
}

void target_align(output_file *file, uint64_t *offset, size_t alignment) {
  static const char zeros[64];
  for (size_t gap; (gap = -*offset % alignment) > 0;) {
    size_t size = gap < sizeof zeros ? gap : sizeof zeros;
    output_file_write(file, zeros, size);
    *offset += size;
  }
}

const value *constant_first_seen(graph *g, map *seen, const value *constant) {
  /* Small constants are known by their content, and large ones by their place. */
  typedef struct {
    int64_t type, rank, shape[MAX_RANK];
    uint8_t content[64];
  } identity;
  identity key = {constant->type, constant->rank};
  memcpy(key.shape, constant->shape, (size_t)constant->rank * sizeof(dim));
  size_t bytes = value_bytes(constant);
  if (bytes <= sizeof key.content) {
    memcpy(key.content, constant->data, bytes);
  } else {
    memcpy(key.content, (const void *)&constant->data, sizeof constant->data);
  }
  const value *first = map_get(seen, &key, sizeof key);
  if (first) return first;
  identity *kept = arena_copy(g->memory, &key, 1, sizeof key);
  if (!kept || !map_put(seen, kept, sizeof key, (void *)constant)) {
    graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  }
  return constant;
}

weft_status target_add_data_file(model_target *target, output_file **out_file,
                                 const char **out_location) {
  arena *memory = target->graph->memory;
  const char *name = target->data_name;
  if (!name) TRY_ALLOC(name = arena_format(memory, "%s.data", path_file_name(target->path)));
  const char *path = path_beside(memory, target->path, name);
  TRY_ALLOC(path);
  *out_location = name;
  return output_set_add(&target->files, path, out_file);
}

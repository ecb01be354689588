#include "formats/onnx/stored_tensor.h"

#include <inttypes.h>
#include <string.h>

#include "base/stop.h"
#include "formats/onnx/fields.h"
#include "formats/paths.h"

/* Smaller tensors are copied, so that they are aligned and keep no page of the file in memory. */
enum { IN_PLACE_BYTES = 1024 };

typedef struct {
  graph *graph;
  const model_source *source;
  map files; /* of source_file, by location */
} tensor_loader;

static weft_status open_on_disk(tensor_loader *loader, const char *location, size_t length,
                                const source_file **out_file) {
  graph *g = loader->graph;
  source_files *files = loader->source->files;
  const char *beside =
      files && files->model->data_folder ? files->model->data_folder : loader->source->path;
  if (strlen(location) != length || !path_stays_in_folder(location)) {
    return error_set(
        WEFT_DATA_ERROR,
        "its external data is at '%s', expected a relative path without '..'" OS_FORBIDDEN_NAMES,
        location);
  }
  if (!beside) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR,
                     "its data is in the file '%s', so the model must be loaded by path", location);
  }
  const char *path = path_beside(g->memory, beside, location);
  TRY_ALLOC(path);
  return source_files_open(files, g, path, out_file);
}

static weft_status open_external(tensor_loader *loader, byte_span bytes,
                                 const source_file **out_file) {
  graph *g = loader->graph;
  *out_file = map_get(&loader->files, bytes.data, bytes.size);
  if (*out_file) return WEFT_OK;
  source_files *files = loader->source->files;
  const char *location = arena_string(g->memory, (const char *)bytes.data, bytes.size);
  TRY_ALLOC(location);
  if (files) TRY(source_files_find_supplied(files, g, location, false, out_file));
  if (!*out_file) TRY(open_on_disk(loader, location, bytes.size, out_file));
  TRY_ALLOC(map_put(&loader->files, location, bytes.size, (void *)*out_file));
  return WEFT_OK;
}

static weft_status find_external(tensor_loader *loader, tensor_proto *t, storage **out_file) {
  const source_file *file;
  TRY(open_external(loader, t->location, &file));
  *out_file = file->storage;
  if (t->offset > file->size || t->bytes > file->size - t->offset) {
    return error_set(WEFT_DATA_ERROR,
                     "'%.*s' has %zu bytes, too few for %zu at offset %" PRIu64
                     "; the file may be cut off, or be a Git LFS pointer",
                     SPAN_TEXT(t->location), file->size, t->bytes, t->offset);
  }
  t->raw = file->data + t->offset;
  return WEFT_OK;
}

weft_status stored_tensor_find_data(graph *g, source_files *files, tensor_proto *t) {
  tensor_loader loader = {g, &(model_source){.path = files->model->path, .files = files}};
  const weft_status status = find_external(&loader, t, &(storage *){NULL});
  map_free(&loader.files);
  return status;
}

static weft_status load_dense(tensor_loader *loader, byte_span message, value **out_constant) {
  graph *g = loader->graph;
  tensor_proto t;
  TRY(tensor_proto_parse(message, &t));
  storage *where = loader->source->storage;
  if (t.external) TRY(find_external(loader, &t, &where));
  if (t.raw && t.bytes >= IN_PLACE_BYTES && t.type != WEFT_BOOL) {
    *out_constant = graph_constant_in(g, t.type, t.rank, t.shape, t.raw, where);
    return graph_take_status(g);
  }
  void *data;
  *out_constant = graph_constant_new(g, t.type, t.rank, t.shape, &data);
  TRY(graph_take_status(g));
  return tensor_proto_decode(&t, g->memory, data);
}

/* Where a sparse tensor's item `item` goes: `indices` holds flat positions, or coordinates. */
static weft_status sparse_position(const value *indices, int64_t item, const tensor *dense,
                                   int64_t *out_position) {
  int width = indices->rank == 1 ? 1 : dense->rank;
  *out_position = 0;
  for (int axis = 0; axis < width; axis++) {
    int64_t size = indices->rank == 1 ? tensor_count(dense) : dense->shape[axis];
    int64_t index = element_int(indices->type, indices->data, item * width + axis);
    if (index < 0 || index >= size) {
      return error_set(WEFT_DATA_ERROR, "a sparse index is %" PRId64 ", expected 0 to %" PRId64,
                       index, size - 1);
    }
    *out_position = *out_position * size + index;
  }
  return WEFT_OK;
}

static weft_status load_sparse(tensor_loader *loader, byte_span message, value **out_constant) {
  graph *g = loader->graph;
  value *values, *indices;
  int rank;
  int64_t shape[MAX_RANK];
  void *data;
  TRY(tensor_proto_read_shape(message, SPARSE_DIMS, &rank, shape));
  TRY(load_dense(loader, protobuf_find(message, SPARSE_VALUES).bytes, &values));
  *out_constant = graph_constant_new(g, values->type, rank, shape, &data);
  TRY(graph_take_status(g));
  if (value_count(g, values) == 0) return WEFT_OK;
  TRY(load_dense(loader, protobuf_find(message, SPARSE_INDICES).bytes, &indices));
  bool coordinates = indices->rank == 2 && indices->shape[1] == rank;
  if (values->rank != 1 || !(indices->rank == 1 || coordinates) ||
      indices->shape[0] != values->shape[0] || type_is_float(indices->type) ||
      indices->type == WEFT_STRING) {
    return error_set(WEFT_DATA_ERROR, "its %s indices of shape %s do not fit values of shape %s",
                     type_name(indices->type), graph_shape_text(g, indices->rank, indices->shape),
                     graph_shape_text(g, values->rank, values->shape));
  }
  tensor dense = value_tensor(*out_constant);
  for (int64_t i = 0; i < values->shape[0]; i++) {
    int64_t position;
    TRY(sparse_position(indices, i, &dense, &position));
    element_set_number(values->type, data, position, element_number(values->type, values->data, i));
  }
  return WEFT_OK;
}

/* Fails unless the caller's tensor has the type and shape of the one that it replaces. */
static weft_status load_supplied(graph *g, const source_file *supplied, stored_tensor *stored) {
  const tensor *given = supplied->shaped;
  tensor_proto t;
  TRY(stored_tensor_parse(stored, &t));
  if (stored->sparse) TRY(tensor_proto_read_shape(stored->message, SPARSE_DIMS, &t.rank, t.shape));
  if (t.type != given->type || t.rank != given->rank ||
      memcmp(t.shape, given->shape, (size_t)t.rank * sizeof *t.shape) != 0) {
    return error_set(WEFT_TYPE_ERROR, "its replacement is %s %s, expected %s %s",
                     type_name(given->type), graph_shape_text(g, given->rank, given->shape),
                     type_name(t.type), graph_shape_text(g, t.rank, t.shape));
  }
  /* This keeps the text of strings too. */
  supplied->storage->needed |= t.type == WEFT_STRING;
  stored->constant =
      graph_constant_in(g, t.type, t.rank, t.shape, supplied->data, supplied->storage);
  return graph_take_status(g);
}

static weft_status load_tensor(tensor_loader *loader, stored_tensor *stored) {
  source_files *files = loader->source->files;
  const source_file *supplied = NULL;
  if (files && stored->initializer) {
    TRY(source_files_find_supplied(files, loader->graph, stored->name, true, &supplied));
  }
  if (supplied) return load_supplied(loader->graph, supplied, stored);
  return (stored->sparse ? load_sparse : load_dense)(loader, stored->message, &stored->constant);
}

static weft_status load_all(graph *g, const model_source *source, const model_proto *model,
                            bool skips_unreadable) {
  tensor_loader loader = {g, source};
  weft_status status = WEFT_OK;
  for (stored_tensor *stored = model->tensors; stored && status == WEFT_OK; stored = stored->next) {
    status = load_tensor(&loader, stored);
    if (status == WEFT_OK) continue;
    error_prefix("tensor '%s'", stored->name);
    stored->constant = NULL;
    if (skips_unreadable && status != WEFT_OUT_OF_MEMORY_ERROR) status = stop_check();
  }
  map_free(&loader.files);
  return status;
}

weft_status stored_tensors_load(graph *g, const model_source *source, const model_proto *model) {
  return load_all(g, source, model, false);
}

weft_status stored_tensors_load_readable(graph *g, const model_source *source,
                                         const model_proto *model) {
  return load_all(g, source, model, true);
}

weft_status stored_tensor_parse(const stored_tensor *stored, tensor_proto *out_values) {
  byte_span message = stored->message;
  if (stored->sparse) message = protobuf_find(message, SPARSE_VALUES).bytes;
  return tensor_proto_parse(message, out_values);
}

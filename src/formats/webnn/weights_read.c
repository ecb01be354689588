/* Finding a constant's data in SafeTensors, or in a blob by its manifest. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "formats/mistaken.h"
#include "formats/paths.h"
#include "formats/translation/rules.h"
#include "formats/webnn/syntax.h"
#include "formats/webnn/weights.h"

const char *safetensors_type_name(arena *memory, data_type type) {
  const char *spelling = webnn_type_spellings[type_bits(type) < 8 ? WEFT_UINT8 : type];
  return arena_format(memory, "%c%s", spelling[0] - 'a' + 'A', spelling + 1);
}

/* In `rewritten`, for a key that two entries have. */
static const item ambiguous;

/* Finds the first of these beside the graph that exists, or NULL. A name that begins with a dot
 * follows the graph's stem. */
static weft_status find_first(const weight_source *s, const char *const *names, int count,
                              const char **out_path) {
  for (int i = 0; i < count; i++) {
    bool exists;
    TRY_ALLOC(*out_path = names[i][0] == '.'
                              ? path_with_extension(s->scratch, s->source->path, names[i])
                              : path_beside(s->scratch, s->source->path, names[i]));
    TRY(source_files_find(s->source->files, s->graph, *out_path, &exists));
    if (exists) return WEFT_OK;
  }
  *out_path = NULL;
  return WEFT_OK;
}

static weft_status missing_file(const weight_source *s, const char *what, const char *extension) {
  const char *name = path_file_name(s->source->path);
  return error_set(WEFT_NOT_FOUND_ERROR, "%s is missing: expected '%.*s%s' beside the graph", what,
                   (int)(path_extension(name) - name), name, extension);
}

static weft_status index_entries(weight_source *s, const item *entries) {
  if (!item_is(entries, ITEM_OBJECT)) {
    return error_set(WEFT_DATA_ERROR, "expected an object of tensors, found %s",
                     item_kind_text(entries));
  }
  EACH_ITEM(entry, entries) {
    size_t length = strlen(entry->key);
    char *key = arena_string(s->scratch, entry->key, length);
    TRY_ALLOC(key && map_put(&s->entries, entry->key, length, (void *)entry));
    for (char *colons; (colons = strstr(key, "::"));) colons[0] = colons[1] = '_';
    for (char *dot = key; (dot = strchr(dot, '.'));) *dot = '_';
    bool taken = map_get(&s->rewritten, key, length);
    TRY_ALLOC(map_put(&s->rewritten, key, length, (void *)(taken ? &ambiguous : entry)));
  }
  return WEFT_OK;
}

static weft_status read_header(weight_source *s) {
  const source_file *file = s->file;
  uint64_t length = UINT64_MAX;
  if (file->size > sizeof length) memcpy(&length, file->data, sizeof length);
  if (length == UINT64_MAX || file->data[sizeof length] != '{') {
    return mistaken_file_error(file->data, file->size, "SafeTensors");
  }
  if (length > file->size - sizeof length) {
    return error_set(WEFT_DATA_ERROR,
                     "the file is cut off: its header has %" PRIu64 " bytes, and the file %zu",
                     length, file->size);
  }
  const char *start = (const char *)file->data + sizeof length;
  item *header;
  TRY(item_parse_json(start, start, start + length, s->scratch, &header));
  s->data_start = sizeof length + length;
  const char *packing =
      item_get_string(item_get(header, SAFETENSORS_METADATA_KEY), PACKED_NIBBLES_KEY);
  s->packs_nibbles = packing && !strcmp(packing, "1");
  return index_entries(s, header);
}

static weft_status read_manifest(weight_source *s, const char *path) {
  const source_file *file;
  TRY(source_files_open(s->source->files, s->graph, path, &file));
  const char *start = (const char *)file->data, *end = start + file->size;
  item *manifest;
  TRY(item_parse_json(start, skip_byte_order_mark(start, end), end, s->scratch, &manifest));
  const char *order = item_get_string(manifest, "endianness");
  if (order && strcasecmp(order, "little") != 0) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "endianness is \"%s\", expected \"little\"", order);
  }
  return index_entries(s, item_get(manifest, "tensors"));
}

static weft_status open_files(weight_source *s) {
  static const char *const blobs[] = {".safetensors", ".weights", "model.safetensors",
                                      "model.weights"};
  static const char *const manifests[] = {".manifest.json", "manifest.json"};
  if (!s->source->path) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR,
                     "it is in another file, so the graph must be loaded from its path");
  }
  TRY(find_first(s, blobs, COUNT_OF(blobs), &s->path));
  if (!s->path) return missing_file(s, "the weights file", ".safetensors' or '.weights");
  TRY(source_files_open(s->source->files, s->graph, s->path, &s->file));
  s->is_safetensors = !strcmp(path_extension(s->path), ".safetensors");
  if (s->is_safetensors) return error_context(read_header(s), "%s", s->path);
  const char *manifest;
  TRY(find_first(s, manifests, COUNT_OF(manifests), &manifest));
  if (!manifest) return missing_file(s, "the manifest", manifests[0]);
  return error_context(read_manifest(s, manifest), "%s", manifest);
}

/* A stored tensor's bytes. */
typedef struct {
  const uint8_t *data;
  uint64_t size;
} extent;

static weft_status find_extent(const weight_source *s, const item *entry, extent *out_extent) {
  const item *offsets = item_first(item_get(entry, "data_offsets"));
  const item *first = s->is_safetensors ? offsets : item_get(entry, "byteOffset");
  const item *second =
      s->is_safetensors ? (offsets ? offsets->next : NULL) : item_get(entry, "byteLength");
  int64_t start = -1, size = -1;
  if (item_to_int(first, &start) && item_to_int(second, &size) && s->is_safetensors) {
    size = start >= 0 && size >= start ? size - start : -1;
  }
  if (start < 0 || size < 0) {
    return error_set(WEFT_DATA_ERROR, "its entry has no valid %s",
                     s->is_safetensors ? "data_offsets" : "byteOffset and byteLength");
  }
  const source_file *file = s->file;
  if ((uint64_t)start + (uint64_t)size > file->size - s->data_start) {
    return error_set(WEFT_DATA_ERROR,
                     "'%s' is cut off: it has %zu bytes, expected at least %" PRIu64, s->path,
                     file->size, s->data_start + (uint64_t)start + (uint64_t)size);
  }
  *out_extent = (extent){file->data + s->data_start + start, (uint64_t)size};
  return WEFT_OK;
}

static bool has_shape(const item *stored, int_list shape) {
  int axis = 0;
  EACH_ITEM(size, stored) {
    int64_t x;
    if (axis == shape.count || !item_to_int(size, &x) || x != shape.items[axis++]) return false;
  }
  return axis == shape.count;
}

/* Tools that write manifests add and drop axes of 1, or give a flat list, which moves no element.
 */
static bool has_order_of(const item *stored, int_list shape) {
  int axis = 0, long_axes = 0;
  bool agrees = true;
  EACH_ITEM(size, stored) {
    int64_t x;
    if (!item_to_int(size, &x)) return false;
    if (x == 1) continue;
    while (axis < shape.count && shape.items[axis] == 1) axis++;
    agrees = agrees && axis < shape.count && x == shape.items[axis++];
    long_axes++;
  }
  return agrees || long_axes == 1;
}

/* Gives the type that the elements are stored in. */
static weft_status check_entry(const weight_source *s, const item *entry, const value *declared,
                               data_type *out_stored) {
  *out_stored = declared->type;
  const char *found = item_get_string(entry, s->is_safetensors ? "dtype" : "dataType");
  bool nibbles = type_bits(declared->type) < 8;
  if (s->is_safetensors && nibbles && !s->packs_nibbles) {
    return error_set(WEFT_DATA_ERROR,
                     "4-bit data needs \"" PACKED_NIBBLES_KEY "\": \"1\" in the metadata of '%s'",
                     s->path);
  }
  const char *wanted = s->is_safetensors ? safetensors_type_name(s->scratch, declared->type)
                                         : type_name(declared->type);
  TRY_ALLOC(wanted);
  if (found && declared->type == WEFT_FLOAT32 && !strcmp(found, "BF16")) {
    *out_stored = WEFT_BFLOAT16;
  } else if (found && strcasecmp(found, wanted) != 0) {
    return error_set(WEFT_DATA_ERROR, "its stored type is %s, expected %s", found, wanted);
  }
  const char *layout = item_get_string(entry, "layout");
  if (layout && strcasecmp(layout, "row-major") != 0) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "its layout is \"%s\", expected \"row-major\"",
                     layout);
  }
  const item *shape = item_get(entry, "shape");
  const int_list sizes = {declared->rank, declared->shape};
  if (s->is_safetensors ? nibbles || has_shape(shape, sizes) : has_order_of(shape, sizes)) {
    return WEFT_OK;
  }
  text printed = {0};
  item_print(shape, SYNTAX_JSON, 0, &printed);
  error_format("its stored shape is %s, expected %s", text_string(&printed),
               graph_shape_text(s->graph, declared->rank, declared->shape));
  text_free(&printed);
  return WEFT_DATA_ERROR;
}

/* Gives `*constant`, which has its type and shape, its data. */
static weft_status load(weight_source *s, const char *key, value **constant) {
  graph *g = s->graph;
  if (!s->file) TRY(open_files(s));
  const item *entry = map_get(&s->entries, key, strlen(key));
  if (!entry) entry = map_get(&s->rewritten, key, strlen(key));
  if (!entry || entry == &ambiguous) {
    return error_set(WEFT_DATA_ERROR, "'%s' has %s", s->path,
                     entry ? "several tensors whose names come to that" : "no such tensor");
  }
  value *v = *constant;
  extent bytes;
  data_type stored;
  TRY(check_entry(s, entry, v, &stored));
  TRY(find_extent(s, entry, &bytes));
  int64_t count = value_count(g, v);
  /* Some manifests give each 4-bit element a byte. */
  if (type_bits(stored) < 8 && !s->is_safetensors && count > 1 && bytes.size == (uint64_t)count) {
    stored = WEFT_UINT8;
  }
  if (bytes.size != type_bytes(stored, count)) {
    return error_set(WEFT_DATA_ERROR, "it has %" PRIu64 " bytes in '%s', expected %zu", bytes.size,
                     s->path, type_bytes(stored, count));
  }
  *constant = graph_constant_in(g, stored, v->rank, v->shape, bytes.data, s->file->storage);
  *constant = constant_converted(g, *constant, v->type);
  return graph_take_status(g);
}

value *weights_find(weight_source *source, const char *key, data_type type, int_list shape) {
  graph *g = source->graph;
  value *v = graph_constant_in(g, type, shape.count, shape.items, NULL, NULL);
  if (graph_failed(g) || graph_try(g, error_context(load(source, key, &v), "tensor '%s'", key)))
    return v;
  return graph_result(g, (value_list){0}, 0);
}

void weights_close(weight_source *source) {
  map_free(&source->entries);
  map_free(&source->rewritten);
}

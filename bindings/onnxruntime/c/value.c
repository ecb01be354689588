/* What all values have in common, and sequences and maps. */
#include "value.h"

OrtValue *value_new(ONNXType kind, ONNXTensorElementDataType type, size_t item_count) {
  OrtValue *value = malloc(sizeof *value), **items = calloc(item_count + 1, sizeof *items);
  if (!value || !items) {
    free(value);
    free(items);
    return NULL;
  }
  *value = (OrtValue){1, kind, .type = type, .items = items, .item_count = item_count};
  return value;
}

OrtValue *value_retain(const OrtValue *value) {
  OrtValue *shared = (OrtValue *)value;
  if (shared) shared->references++;
  return shared;
}

void ort_ReleaseValue(OrtValue *value) {
  if (!value || --value->references) return;
  for (size_t i = 0; i < value->item_count; i++) ort_ReleaseValue(value->items[i]);
  free(value->items);
  if (value_is_text(value) && value->data)
    for (size_t i = 0; i < value->count; i++) free(((string *)value->data)[i].text);
  if (value->owner && value->data) value->owner->Free(value->owner, value->data);
  free(value);
}

OrtStatus *value_finish(OrtStatus *status, OrtValue *value, OrtValue **out) {
  if (status) ort_ReleaseValue(value);
  *out = status ? NULL : value;
  return status;
}

static OrtStatus *copy_items(const OrtValue *const *items, size_t count, const OrtValue *like,
                             OrtAllocator *allocator, OrtValue **out) {
  OrtValue *copy = value_new(like->kind, like->type, count);
  if (!copy) return no_memory();
  copy->key_type = like->key_type;
  copy->absent = like->absent;
  OrtStatus *status = NULL;
  for (size_t i = 0; !status && i < count; i++)
    status = value_copy(items[i], allocator, &copy->items[i]);
  return value_finish(status, copy, out);
}

OrtStatus *value_copy(const OrtValue *value, OrtAllocator *allocator, OrtValue **out) {
  if (!value_is_tensor(value))
    return copy_items((const OrtValue *const *)value->items, value->item_count, value, allocator,
                      out);
  OrtValue *copy;
  TRY(ort_CreateTensorAsOrtValue(allocator, value->shape, value->rank, value->type, &copy));
  return value_finish(tensor_copy_elements(copy, 0, value, 0, value->count), copy, out);
}

const char *value_kind_name(const OrtValue *value) {
  if (value->absent) return "an optional without a value";
  if (value->kind == ONNX_TYPE_SEQUENCE) return "a sequence";
  return value->kind == ONNX_TYPE_MAP ? "a map" : "a tensor";
}

GETTER(HasValue, OrtValue, int, !self->absent)
GETTER(IsTensor, OrtValue, int, self->kind == ONNX_TYPE_TENSOR)
GETTER(IsSparseTensor, OrtValue, int, false)
GETTER(GetValueType, OrtValue, ONNXType, self->kind)

/* ---- Sequences and maps ---- */

static OrtStatus *check_has_items(const OrtValue *value) {
  if (value->kind != ONNX_TYPE_TENSOR && !value->absent) return NULL;
  return fail(ORT_FAIL, "the value is %s, expected a sequence or a map", value_kind_name(value));
}

OrtStatus *ort_GetValueCount(const OrtValue *value, size_t *out) {
  REQUIRE(value, out);
  TRY(check_has_items(value));
  *out = value->item_count;
  return NULL;
}

OrtStatus *ort_GetValue(const OrtValue *value, int index, OrtAllocator *allocator, OrtValue **out) {
  REQUIRE(value, allocator, out);
  TRY(check_has_items(value));
  if (index < 0 || (size_t)index >= value->item_count) {
    return fail(ORT_FAIL, "the index is %d, but the value has %zu items", index, value->item_count);
  }
  return value_copy(value->items[index], allocator, out);
}

static OrtStatus *create_sequence(const OrtValue *const *items, size_t count, OrtValue **out) {
  const OrtValue *first = items[0];
  for (size_t i = 0; i < count; i++) {
    const OrtValue *item = items[i];
    if (item->kind == ONNX_TYPE_SEQUENCE || item->absent) {
      return fail(ORT_FAIL, "item %zu of a sequence is %s, expected a tensor or a map", i,
                  value_kind_name(item));
    }
    if (item->kind != first->kind || item->type != first->type || item->key_type != first->key_type)
      return fail(ORT_FAIL, "item %zu of a sequence differs in type from the first", i);
  }
  const OrtValue like = {
      .kind = ONNX_TYPE_SEQUENCE, .type = first->type, .key_type = first->key_type};
  return copy_items(items, count, &like, &host_allocator, out);
}

typedef struct map_key {
  const OrtValue *keys;
  size_t index;
} map_key;

static int compare_keys(const map_key *a, const map_key *b) {
  if (value_is_text(a->keys)) {
    const string *all = a->keys->data, x = all[a->index], y = all[b->index];
    const size_t shared = x.length < y.length ? x.length : y.length;
    const int order = shared ? memcmp(x.text, y.text, shared) : 0;
    return order ? order : (x.length > y.length) - (x.length < y.length);
  }
  int64_t x, y;
  memcpy(&x, (const char *)a->keys->data + a->index * sizeof x, sizeof x);
  memcpy(&y, (const char *)b->keys->data + b->index * sizeof y, sizeof y);
  return (x > y) - (x < y);
}

static int by_key_then_place(const void *left, const void *right) {
  const map_key *a = left, *b = right;
  const int order = compare_keys(a, b);
  return order ? order : (a->index > b->index) - (a->index < b->index);
}

/* Of keys that are equal, the first counts. */
static OrtStatus *fill_map(OrtValue *map, const OrtValue *const parts[2], map_key *order) {
  size_t count = 0;
  for (size_t i = 0; i < parts[0]->count; i++) order[i] = (map_key){parts[0], i};
  qsort(order, parts[0]->count, sizeof *order, by_key_then_place);
  for (size_t i = 0; i < parts[0]->count; i++)
    if (!count || compare_keys(&order[count - 1], &order[i])) order[count++] = order[i];
  for (int k = 0; k < 2; k++) {
    TRY(ort_CreateTensorAsOrtValue(&host_allocator, &(int64_t){(int64_t)count}, 1, parts[k]->type,
                                   &map->items[k]));
    for (size_t i = 0; i < count; i++)
      TRY(tensor_copy_elements(map->items[k], i, parts[k], order[i].index, 1));
  }
  return NULL;
}

static bool is_key_type(ONNXTensorElementDataType type) {
  return type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 ||
         type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING;
}

static OrtStatus *create_map(const OrtValue *const *parts, size_t count, OrtValue **out) {
  if (count != 2 || !value_is_tensor(parts[0]) || !value_is_tensor(parts[1]))
    return fail(ORT_FAIL, "a map is made of two tensors: its keys and its values");
  const OrtValue *keys = parts[0], *values = parts[1];
  if (keys->rank > 1 || values->rank > 1 || keys->count != values->count) {
    return fail(ORT_FAIL, "a map has %zu keys and %zu values, expected two vectors of one length",
                keys->count, values->count);
  }
  if (!is_key_type(keys->type))
    return fail(ORT_FAIL, "a map's keys are %s, expected int64 or string", type_name(keys->type));
  if (!is_key_type(values->type) && values->type != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT &&
      values->type != ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE) {
    return fail(ORT_FAIL, "a map's values are %s, expected int64, string, float32 or float64",
                type_name(values->type));
  }
  OrtValue *map = value_new(ONNX_TYPE_MAP, values->type, 2);
  if (!map) return no_memory();
  map->key_type = keys->type;
  map_key *order = calloc(keys->count + 1, sizeof *order);
  OrtStatus *status = order ? fill_map(map, parts, order) : no_memory();
  free(order);
  return value_finish(status, map, out);
}

OrtStatus *ort_CreateValue(const OrtValue *const *parts, size_t count, ONNXType kind,
                           OrtValue **out) {
  REQUIRE(out);
  REQUIRE_EACH(parts, count);
  if (!count) return fail(ORT_FAIL, "a sequence or a map is made of at least one value");
  if (kind == ONNX_TYPE_SEQUENCE) return create_sequence(parts, count, out);
  if (kind == ONNX_TYPE_MAP) return create_map(parts, count, out);
  return fail(ORT_FAIL, "the kind of value is %d, expected a sequence or a map", (int)kind);
}

/* Turns values into the engine's, and back. */
#include "exchange.h"

struct scratch_block {
  struct scratch_block *next;
  max_align_t data[];
};

void scratch_open(scratch *memory) {
  memory->used = 0;
  memory->blocks = NULL;
}

void scratch_close(scratch *memory) {
  while (memory->blocks) {
    struct scratch_block *block = memory->blocks;
    memory->blocks = block->next;
    free(block);
  }
}

void *scratch_take(scratch *memory, size_t count, size_t item_bytes) {
  const size_t unit = _Alignof(max_align_t);
  size_t bytes;
  if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > PTRDIFF_MAX / 2) return NULL;
  bytes = (bytes + unit - 1) / unit * unit;
  if (bytes <= sizeof memory->local - memory->used) {
    memory->used += bytes;
    return memory->local + (memory->used - bytes);
  }
  struct scratch_block *block = malloc(sizeof *block + bytes);
  if (!block) return NULL;
  block->next = memory->blocks;
  memory->blocks = block;
  return block->data;
}

/* ---- Into the engine ---- */

static const char *encode_string(const string *s, scratch *memory) {
  if (!s->text) return "";
  if (!memchr(s->text, 0, s->length)) return s->text;
  char *text = scratch_take(memory, s->length + 1, 2);
  weft_string_encode(s->text, s->length, text);
  return text;
}

bool tensor_is_direct(const OrtValue *tensor) {
  const size_t size = type_bytes(tensor->type);
  return !value_is_text(tensor) && (!size || (uintptr_t)tensor->data % size == 0);
}

OrtStatus *tensor_to_engine(const OrtValue *tensor, scratch *memory, weft_array *out) {
  *out = (weft_array){.rank = tensor->rank, .shape = tensor->shape, .data = tensor->data};
  TRY(type_to_engine(tensor->type, &out->type));
  if (tensor_is_direct(tensor)) return NULL;
  void *copy = scratch_take(memory, tensor->bytes, 1);
  if (!copy) return no_memory();
  out->data = copy;
  if (!value_is_text(tensor)) {
    memcpy(copy, tensor->data, tensor->bytes);
    return NULL;
  }
  const char **texts = copy;
  for (size_t i = 0; i < tensor->count; i++) {
    texts[i] = encode_string((const string *)tensor->data + i, memory);
    if (!texts[i]) return no_memory();
  }
  return NULL;
}

OrtStatus *value_to_engine(const OrtValue *value, scratch *memory, weft_value *out) {
  *out = (weft_value){WEFT_VALUE_NONE};
  if (value->absent) return NULL;
  if (value->kind == ONNX_TYPE_SEQUENCE && value->key_type)
    return fail(ORT_INVALID_ARGUMENT,
                "an input is a sequence of maps, which only an output may be");
  const bool tensor = value->kind == ONNX_TYPE_TENSOR;
  const size_t count = tensor ? 1 : value->item_count;
  weft_array *arrays = scratch_take(memory, count, sizeof *arrays);
  if (!arrays) return no_memory();
  *out = (weft_value){WEFT_VALUE_TENSOR, count, arrays};
  if (tensor) return tensor_to_engine(value, memory, arrays);
  out->kind = value->kind == ONNX_TYPE_MAP ? WEFT_VALUE_MAP : WEFT_VALUE_SEQUENCE;
  for (size_t i = 0; i < count; i++) TRY(tensor_to_engine(value->items[i], memory, &arrays[i]));
  return NULL;
}

/* ---- Out of the engine ---- */

static OrtStatus *decode_string(const char *text, string *out) {
  TRY(string_set(out, text, strlen(text)));
  out->length = weft_string_decode(out->text, out->text);
  return NULL;
}

static OrtStatus *tensor_from_engine(const weft_array *array, OrtAllocator *allocator,
                                     OrtValue **out) {
  OrtValue *tensor;
  TRY(ort_CreateTensorAsOrtValue(allocator, array->shape, array->rank,
                                 type_from_engine(array->type), &tensor));
  OrtStatus *status = NULL;
  if (array->type == WEFT_STRING) {
    const char *const *texts = array->data;
    for (size_t i = 0; !status && i < tensor->count; i++)
      status = decode_string(texts[i], (string *)tensor->data + i);
  } else if (tensor->bytes) {
    memcpy(tensor->data, array->data, tensor->bytes);
  }
  return value_finish(status, tensor, out);
}

static OrtStatus *fill_maps(OrtValue *maps, const weft_array arrays[2], OrtAllocator *allocator) {
  weft_array row = {arrays[1].type, 1, arrays[0].shape};
  size_t row_bytes;
  TRY(engine_status(weft_array_byte_size(&row, &row_bytes)));
  for (size_t i = 0; i < maps->item_count; i++) {
    OrtValue *map = maps->items[i] = value_new(ONNX_TYPE_MAP, maps->type, 2);
    if (!map) return no_memory();
    map->key_type = maps->key_type;
    if (row_bytes) row.data = (const char *)arrays[1].data + i * row_bytes;
    /* Callers see only copies of a map's parts, so the maps can share their keys. */
    if (i) map->items[0] = value_retain(maps->items[0]->items[0]);
    if (!i) TRY(tensor_from_engine(&arrays[0], allocator, &map->items[0]));
    TRY(tensor_from_engine(&row, allocator, &map->items[1]));
  }
  return NULL;
}

OrtStatus *value_from_engine(const weft_value *given, const weft_value_info *port,
                             OrtAllocator *allocator, OrtValue **out) {
  static const ONNXType kinds[] = {[WEFT_VALUE_TENSOR] = ONNX_TYPE_TENSOR,
                                   [WEFT_VALUE_SEQUENCE] = ONNX_TYPE_SEQUENCE,
                                   [WEFT_VALUE_MAP] = ONNX_TYPE_MAP,
                                   [WEFT_VALUE_MAP_SEQUENCE] = ONNX_TYPE_SEQUENCE};
  if (given->kind == WEFT_VALUE_TENSOR) return tensor_from_engine(given->arrays, allocator, out);
  const bool maps = given->kind == WEFT_VALUE_MAP_SEQUENCE;
  const size_t count = maps ? (size_t)given->arrays[1].shape[0] : given->count;
  OrtValue *value = value_new(kinds[port->kind], type_from_engine(port->type), count);
  if (!value) return no_memory();
  value->absent = given->kind == WEFT_VALUE_NONE;
  if (maps || given->kind == WEFT_VALUE_MAP) value->key_type = type_from_engine(port->key_type);
  if (maps) return value_finish(fill_maps(value, given->arrays, allocator), value, out);
  OrtStatus *status = NULL;
  for (size_t i = 0; !status && i < count; i++)
    status = tensor_from_engine(&given->arrays[i], allocator, &value->items[i]);
  return value_finish(status, value, out);
}

static OrtStatus *view_array(const weft_array *array, const OrtMemoryInfo *memory, OrtValue **out) {
  return ort_CreateTensorWithDataAsOrtValue(memory, (void *)array->data, SIZE_MAX, array->shape,
                                            array->rank, type_from_engine(array->type), out);
}

/* Callers see only copies of a sequence's items, so no item outlives the block. */
OrtStatus *value_over_block(const weft_value *given, OrtAllocator *allocator, OrtValue **out) {
  const OrtMemoryInfo *memory;
  TRY(allocator_memory(allocator, &memory));
  if (given->kind == WEFT_VALUE_TENSOR) {
    TRY(view_array(given->arrays, memory, out));
  } else {
    OrtValue *sequence =
        value_new(ONNX_TYPE_SEQUENCE, type_from_engine(given->arrays->type), given->count);
    if (!sequence) return no_memory();
    OrtStatus *status = NULL;
    for (size_t i = 0; !status && i < given->count; i++)
      status = view_array(&given->arrays[i], memory, &sequence->items[i]);
    TRY(value_finish(status, sequence, out));
  }
  (*out)->data = (void *)given->arrays->data;
  (*out)->owner = allocator;
  return NULL;
}

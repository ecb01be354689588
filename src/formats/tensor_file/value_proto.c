#include "formats/tensor_file/value_proto.h"

#include "formats/onnx/tensor_proto.h"
#include "formats/onnx_export/encode.h"
#include "graph/lookup.h"
#include "graph/strings.h"

/* A SequenceProto and an OptionalProto have the same fields. A kind's code is its field less 2. */
enum { HOLDER_KIND = 2, HOLDER_TENSOR = 3, HOLDER_SEQUENCE = 5, HOLDER_MAP = 6 };
enum { FIELD_TO_CODE = 2 };
enum { MAP_KEY_TYPE = 2, MAP_INT_KEYS = 3, MAP_STRING_KEYS = 4, MAP_VALUE_LIST = 5 };

/* ---- Reading ---- */

static weft_status read_tensor(byte_span message, arena *memory, weft_array *out_array) {
  tensor_proto t;
  TRY(tensor_proto_parse(message, &t));
  void *data = arena_alloc(memory, t.external ? 0 : t.bytes, 1);
  *out_array = (weft_array){t.type, (size_t)t.rank,
                            arena_copy(memory, t.shape, (size_t)t.rank, sizeof(int64_t)), data};
  TRY_ALLOC(data && out_array->shape);
  return tensor_proto_decode(&t, memory, data);
}

/* Fails unless all that a sequence or optional holds is in the field `expected`. */
static weft_status check_holder(byte_span message, uint32_t expected) {
  protobuf_reader reader = {message};
  for (protobuf_field field; protobuf_next(&reader, &field);) {
    if (field.number <= HOLDER_KIND || (field.number == expected && field.wire == WIRE_BYTES))
      continue;
    return error_set(WEFT_DATA_ERROR, "the file holds another kind of value than expected");
  }
  return reader.status;
}

static weft_status read_sequence(byte_span message, arena *memory, weft_value *out_value) {
  TRY(check_holder(message, HOLDER_TENSOR));
  weft_array *items = ARENA_NEW(memory, weft_array, protobuf_count(message, HOLDER_TENSOR));
  TRY_ALLOC(items);
  *out_value = (weft_value){WEFT_VALUE_SEQUENCE, 0, items};
  protobuf_reader reader = {message};
  for (byte_span item; protobuf_next_bytes(&reader, HOLDER_TENSOR, &item); out_value->count++) {
    TRY(error_context(read_tensor(item, memory, items++), "item %zu", out_value->count));
  }
  return WEFT_OK;
}

static weft_status read_keys(byte_span map_message, arena *memory, const tensor *keys) {
  protobuf_numbers numbers = {{map_message}, MAP_INT_KEYS, WIRE_VARINT};
  int64_t count = 0;
  if (keys->type == WEFT_STRING) {
    for (byte_span key; protobuf_next_bytes(&numbers.fields, MAP_STRING_KEYS, &key); count++) {
      const char *string = onnx_copy_text(memory, key);
      TRY_ALLOC(string);
      if (utf8_check(string, count) != WEFT_OK) return WEFT_DATA_ERROR;
      if (count < keys->shape[0]) ((const char **)keys->data)[count] = string;
    }
  } else {
    for (uint64_t key; protobuf_next_number(&numbers, &key); count++) {
      if (count < keys->shape[0]) ((uint64_t *)keys->data)[count] = key;
    }
  }
  TRY(numbers.fields.status);
  if (count == keys->shape[0]) return WEFT_OK;
  return error_set(WEFT_DATA_ERROR, "a map has not one %s key for each value",
                   type_name(keys->type));
}

/* The maps of a file, as the two arrays of a weft_value. */
typedef struct {
  const weft_value_info *info;
  arena *memory;
  int64_t *shape; /* the number of maps, and of keys */
  void *keys, *values;
} map_table;

/* Python's floats are written as float64 whatever the map's type, so numbers are converted. */
static weft_status store_element(const map_table *table, int64_t at, const weft_array *item) {
  const data_type type = table->info->type;
  size_t bytes = type_bytes(item->type, 1);
  for (size_t axis = 0; axis < item->rank; axis++) bytes *= item->shape[axis] == 1;
  if (bytes == 0 || (item->type == WEFT_STRING) != (type == WEFT_STRING)) {
    return error_set(WEFT_DATA_ERROR, "a map's value is not one element of type %s",
                     type_name(type));
  }
  element_set_number(type, table->values, at, element_number(item->type, item->data, 0));
  return WEFT_OK;
}

static weft_status read_map(byte_span message, int64_t row, map_table *table) {
  weft_value items;
  TRY(read_sequence(protobuf_find(message, MAP_VALUE_LIST).bytes, table->memory, &items));
  const int64_t count = (int64_t)items.count;
  /* The keys as they come, their order, and room for them in that order. */
  int64_t *given = ARENA_NEW(table->memory, int64_t, 3 * count);
  TRY_ALLOC(given);
  int64_t *order = given + count, *sorted = order + count;
  const tensor keys = tensor_dense(table->info->key_type, 1, &count, given);
  TRY(read_keys(message, table->memory, &keys));
  keys_sort(&keys, order, sorted);
  for (int64_t i = 0; i < count; i++)
    element_set_number(keys.type, sorted, i, element_number(keys.type, given, order[i]));
  if (row == 0) {
    table->shape[1] = count;
    table->keys = sorted;
    TRY_ALLOC(table->values = ARENA_NEW(table->memory, int64_t, table->shape[0] * count));
  }
  bool same = count == table->shape[1];
  for (int64_t i = 0; same && i < count; i++) {
    same = keys.type == WEFT_STRING
               ? !strcmp(element_string(sorted, i), element_string(table->keys, i))
               : sorted[i] == ((const int64_t *)table->keys)[i];
    TRY(store_element(table, row * count + i, &items.arrays[order[i]]));
  }
  return same ? WEFT_OK : error_set(WEFT_NOT_SUPPORTED_ERROR, "the maps have different keys");
}

static weft_status read_maps(byte_span message, const weft_value_info *info, arena *memory,
                             weft_value *out_value) {
  map_table table = {info, memory, ARENA_NEW(memory, int64_t, 2)};
  weft_array *arrays = ARENA_NEW(memory, weft_array, 2);
  TRY_ALLOC(table.shape && arrays);
  const bool several = info->kind == WEFT_VALUE_MAP_SEQUENCE;
  TRY(several ? check_holder(message, HOLDER_MAP) : WEFT_OK);
  table.shape[0] = several ? (int64_t)protobuf_count(message, HOLDER_MAP) : 1;
  protobuf_reader reader = {message};
  for (int64_t row = 0; row < table.shape[0]; row++) {
    if (several) protobuf_next_bytes(&reader, HOLDER_MAP, &message);
    TRY(read_map(message, row, &table));
  }
  arrays[0] = (weft_array){info->key_type, 1, table.shape + 1, table.keys};
  arrays[1] = (weft_array){info->type, 1 + (size_t)several, table.shape + !several, table.values};
  *out_value = (weft_value){info->kind, 2, arrays};
  return WEFT_OK;
}

static uint32_t holder_field(weft_value_kind kind) {
  if (kind == WEFT_VALUE_TENSOR) return HOLDER_TENSOR;
  return kind == WEFT_VALUE_MAP ? HOLDER_MAP : HOLDER_SEQUENCE;
}

weft_status value_proto_read(byte_span message, const weft_value_info *info, arena *memory,
                             weft_value *out_value) {
  *out_value = (weft_value){WEFT_VALUE_NONE};
  if (info->optional) {
    TRY(check_holder(message, holder_field(info->kind)));
    const protobuf_field content = protobuf_find(message, holder_field(info->kind));
    if (!content.number) return WEFT_OK;
    message = content.bytes;
  }
  if (info->kind == WEFT_VALUE_SEQUENCE) return read_sequence(message, memory, out_value);
  if (info->kind != WEFT_VALUE_TENSOR) return read_maps(message, info, memory, out_value);
  weft_array *array = ARENA_NEW(memory, weft_array, 1);
  TRY_ALLOC(array);
  *out_value = (weft_value){WEFT_VALUE_TENSOR, 1, array};
  return read_tensor(message, memory, array);
}

/* ---- Writing ---- */

static void write_tensor(const weft_array *array, text *out) {
  const tensor t = tensor_dense(array->type, (int)array->rank, array->shape, NULL);
  encode_tensor_header(out, "", t.type, (int_list){t.rank, t.shape});
  encode_typed_data(out, t.type, array->data, tensor_bytes(&t));
}

static void write_item(const weft_array *array, text *out) {
  const size_t begun = encode_begin(out, HOLDER_TENSOR);
  write_tensor(array, out);
  encode_end(out, begun);
}

static void write_map(const weft_array *keys, const weft_array *values, int64_t row, text *out) {
  const int64_t count = keys->shape[0];
  encode_int(out, MAP_KEY_TYPE, onnx_type_code(keys->type));
  for (int64_t i = 0; i < count; i++) {
    if (keys->type == WEFT_STRING) {
      encode_string(out, MAP_STRING_KEYS, element_string(keys->data, i));
    } else {
      encode_int(out, MAP_INT_KEYS, element_int(keys->type, keys->data, i));
    }
  }
  const size_t begun = encode_begin(out, MAP_VALUE_LIST);
  encode_int(out, HOLDER_KIND, HOLDER_TENSOR - FIELD_TO_CODE);
  for (int64_t i = row * count; i < (row + 1) * count; i++) {
    write_item(&(weft_array){values->type, 0, NULL,
                             (const char *)values->data + type_bytes(values->type, i)},
               out);
  }
  encode_end(out, begun);
}

static void write_content(const weft_value *given, text *out) {
  const weft_array *arrays = given->arrays;
  if (given->kind == WEFT_VALUE_TENSOR) {
    write_tensor(arrays, out);
  } else if (given->kind == WEFT_VALUE_MAP) {
    write_map(arrays, arrays + 1, 0, out);
  } else if (given->kind == WEFT_VALUE_SEQUENCE) {
    encode_int(out, HOLDER_KIND, HOLDER_TENSOR - FIELD_TO_CODE);
    for (size_t i = 0; i < given->count; i++) write_item(&arrays[i], out);
  } else {
    encode_int(out, HOLDER_KIND, HOLDER_MAP - FIELD_TO_CODE);
    for (int64_t row = 0; row < arrays[1].shape[0] && !out->exhausted; row++) {
      const size_t begun = encode_begin(out, HOLDER_MAP);
      write_map(arrays, arrays + 1, row, out);
      encode_end(out, begun);
    }
  }
}

void value_proto_write(const weft_value *given, const weft_value_info *info, text *out) {
  const bool present = given->kind != WEFT_VALUE_NONE;
  /* ONNX's own reader takes the kind 0 for an optional that has no value. */
  if (info->optional)
    encode_int(out, HOLDER_KIND, present ? holder_field(info->kind) - FIELD_TO_CODE : 0);
  if (!present) return;
  const size_t begun = info->optional ? encode_begin(out, holder_field(info->kind)) : 0;
  write_content(given, out);
  if (info->optional) encode_end(out, begun);
}

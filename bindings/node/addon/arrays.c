#include "arrays.h"

#include <stdio.h>
#include <string.h>

#include "values.h"

static const char *read_string(call *c, napi_value value) {
  size_t length = 0;
  call_napi(c, napi_get_value_string_utf8(c->env, value, NULL, 0, &length));
  char *text = CALL_NEW(c, char, length + 1);
  if (!text || !call_napi(c, napi_get_value_string_utf8(c->env, value, text, length + 1, NULL)) ||
      strlen(text) == length) {
    return text;
  }
  char *encoded = CALL_NEW(c, char, 2 * length + 1);
  weft_string_encode(text, length, encoded);
  return encoded;
}

/* Only a string with the byte C0 can hold U+0000. */
static napi_value make_string(call *c, const char *text) {
  if (!strchr(text, 0xC0)) return make_text(c, text);
  char *plain = CALL_NEW(c, char, strlen(text) + 1);
  const size_t length = weft_string_decode(text, plain);
  napi_value value = NULL;
  if (plain) call_napi(c, napi_create_string_utf8(c->env, plain, length, &value));
  return value;
}

static bytes read_strings(call *c, napi_value list) {
  const size_t count = read_length(c, list);
  const char **items = CALL_NEW(c, const char *, count);
  for (size_t i = 0; items && i < count; i++) items[i] = read_string(c, read_item(c, list, i));
  return (bytes){(void *)items, count * sizeof *items};
}

static weft_array read_array(call *c, napi_value given) {
  const weft_data_type type = read_data_type(c, read_field(c, given, "dataType"));
  const weft_ints shape = read_ints(c, read_field(c, given, "shape"));
  const bytes data =
      (type == WEFT_STRING ? read_strings : read_bytes)(c, read_field(c, given, "elements"));
  const weft_array array = {type, shape.count, shape.items, data.data};
  size_t needed = 0;
  if (c->status || !call_engine(c, weft_array_byte_size(&array, &needed)) || needed == data.size) {
    return array;
  }
  char message[256];
  const char *what = read_text(c, read_field(c, given, "what"));
  const size_t unit = type == WEFT_STRING ? sizeof(char *) : 1;
  snprintf(message, sizeof message, "%.160s has %zu %s, expected %zu for its shape",
           what ? what : "", data.size / unit, unit > 1 ? "strings" : "bytes", needed / unit);
  call_fail(c, WEFT_TYPE_ERROR, message);
  return array;
}

weft_feed read_feed(call *c, napi_value input) {
  const size_t index = (size_t)read_int(c, read_field(c, input, "index"));
  napi_value list = read_field(c, input, "arrays");
  const size_t count = read_length(c, list);
  weft_array *arrays = CALL_NEW(c, weft_array, count);
  for (size_t i = 0; arrays && i < count; i++) arrays[i] = read_array(c, read_item(c, list, i));
  const weft_value value = {(weft_value_kind)read_int(c, read_field(c, input, "kind")), count,
                            arrays};
  return (weft_feed){index, value};
}

napi_value copy_array(call *c, const weft_array *array) {
  bytes copy = {0};
  napi_value elements = NULL;
  if (!call_engine(c, weft_array_byte_size(array, &copy.size))) return NULL;
  if (array->type == WEFT_STRING) {
    const char *const *strings = array->data;
    elements = make_list(c);
    for (size_t i = 0; i < copy.size / sizeof *strings; i++)
      set_item(c, elements, i, make_string(c, strings[i]));
  } else if (call_napi(c, napi_create_arraybuffer(c->env, copy.size, &copy.data, &elements)) &&
             copy.size > 0) {
    memcpy(copy.data, array->data, copy.size);
  }
  napi_value result = make_descriptor(c, array->type, array->rank, array->shape);
  set_field(c, result, "elements", elements);
  return result;
}

napi_value copy_value(call *c, const weft_value *value) {
  napi_value result = make_object(c), arrays = make_list(c);
  for (size_t i = 0; i < value->count; i++)
    set_item(c, arrays, i, copy_array(c, &value->arrays[i]));
  set_field(c, result, "kind", make_real(c, value->kind));
  set_field(c, result, "arrays", arrays);
  return result;
}

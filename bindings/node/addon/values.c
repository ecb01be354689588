#include "values.h"

#include <string.h>

bool has_type(call *c, napi_value value, napi_valuetype type) {
  napi_valuetype found = napi_undefined;
  return call_napi(c, napi_typeof(c->env, value, &found)) && found == type;
}

bool read_bool(call *c, napi_value value) {
  bool flag = false;
  call_napi(c, napi_get_value_bool(c->env, value, &flag));
  return flag;
}

double read_real(call *c, napi_value value) {
  double real = 0;
  call_napi(c, napi_get_value_double(c->env, value, &real));
  return real;
}

int64_t read_int(call *c, napi_value value) {
  int64_t integer = 0;
  call_napi(c, napi_get_value_int64(c->env, value, &integer));
  return integer;
}

weft_number read_number(call *c, napi_value value) {
  if (!has_type(c, value, napi_bigint)) return WEFT_REAL(read_real(c, value));
  weft_number number = WEFT_INT(0);
  bool exact = false;
  call_napi(c, napi_get_value_bigint_int64(c->env, value, &number.value.int64, &exact));
  if (!exact) number.kind = WEFT_NUMBER_UINT; /* which has the same 64 bits */
  return number;
}

const char *read_text(call *c, napi_value value) {
  if (has_type(c, value, napi_undefined)) return NULL;
  size_t length = 0;
  call_napi(c, napi_get_value_string_utf8(c->env, value, NULL, 0, &length));
  char *text = CALL_NEW(c, char, length + 1);
  if (text && call_napi(c, napi_get_value_string_utf8(c->env, value, text, length + 1, NULL)) &&
      strlen(text) != length)
    call_fail(c, WEFT_TYPE_ERROR, "a name, label or path contains the character U+0000");
  return text;
}

weft_data_type read_data_type(call *c, napi_value value) {
  weft_data_type type = WEFT_FLOAT32;
  call_engine(c, weft_data_type_parse(read_text(c, value), &type));
  return type;
}

bytes read_bytes(call *c, napi_value value) {
  bytes view = {0};
  call_napi(c, napi_get_typedarray_info(c->env, value, NULL, &view.size, &view.data, NULL, NULL));
  return view;
}

weft_ints read_ints(call *c, napi_value list) {
  size_t count = read_length(c, list);
  int64_t *items = CALL_NEW(c, int64_t, count);
  for (size_t i = 0; items && i < count; i++) items[i] = read_int(c, read_item(c, list, i));
  return (weft_ints){count, items};
}

size_t read_length(call *c, napi_value list) {
  uint32_t length = 0;
  call_napi(c, napi_get_array_length(c->env, list, &length));
  return length;
}

napi_value read_item(call *c, napi_value list, size_t index) {
  napi_value item = NULL;
  call_napi(c, napi_get_element(c->env, list, (uint32_t)index, &item));
  return item;
}

napi_value read_field(call *c, napi_value object, const char *name) {
  napi_value value = NULL;
  call_napi(c, napi_get_named_property(c->env, object, name, &value));
  return value;
}

napi_value make_bool(call *c, bool flag) {
  napi_value value = NULL;
  call_napi(c, napi_get_boolean(c->env, flag, &value));
  return value;
}

napi_value make_real(call *c, double real) {
  napi_value value = NULL;
  call_napi(c, napi_create_double(c->env, real, &value));
  return value;
}

napi_value make_text(call *c, const char *text) {
  napi_value value = NULL;
  call_napi(c, text ? napi_create_string_utf8(c->env, text, NAPI_AUTO_LENGTH, &value)
                    : napi_get_undefined(c->env, &value));
  return value;
}

napi_value make_data_type(call *c, int type) {
  const char *name = NULL;
  call_engine(c, weft_data_type_name(type, &name));
  return make_text(c, name);
}

napi_value make_list(call *c) {
  napi_value list = NULL;
  call_napi(c, napi_create_array(c->env, &list));
  return list;
}

napi_value make_object(call *c) {
  napi_value object = NULL;
  call_napi(c, napi_create_object(c->env, &object));
  return object;
}

napi_value make_descriptor(call *c, weft_data_type type, size_t rank, const int64_t *shape) {
  napi_value descriptor = make_object(c), sizes = make_list(c);
  for (size_t i = 0; i < rank; i++) set_item(c, sizes, i, make_real(c, (double)shape[i]));
  set_field(c, descriptor, "dataType", make_data_type(c, (int)type));
  set_field(c, descriptor, "shape", sizes);
  return descriptor;
}

void set_item(call *c, napi_value list, size_t index, napi_value item) {
  call_napi(c, napi_set_element(c->env, list, (uint32_t)index, item));
}

void set_field(call *c, napi_value object, const char *name, napi_value value) {
  call_napi(c, napi_set_named_property(c->env, object, name, value));
}

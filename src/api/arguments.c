#include "api/arguments.h"

#include "graph/strings.h"

weft_status api_check_options(const void *given, size_t size) {
  enum { LARGEST_OPTIONS = 4096 }; /* a size above this was never set */
  if (!given) return WEFT_OK;
  size_t given_size = *(const size_t *)given;
  if (given_size == 0 || given_size % sizeof(size_t) != 0 || given_size > LARGEST_OPTIONS) {
    return error_set(WEFT_TYPE_ERROR,
                     "the options' size is %zu, expected %zu; start from their _INIT macro",
                     given_size, size);
  }
  /* A newer header's fields may be there, as long as they ask for nothing. */
  for (size_t i = size; i < given_size; i++) {
    if (((const char *)given)[i] == 0) continue;
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "an option is newer than weftnn " WEFT_VERSION);
  }
  return WEFT_OK;
}

weft_status api_read_options(const void *given, void *out_options, size_t size) {
  memset(out_options, 0, size);
  TRY(api_check_options(given, size));
  if (given) {
    size_t given_size = *(const size_t *)given;
    memcpy(out_options, given, given_size < size ? given_size : size);
  }
  memcpy(out_options, &size, sizeof size);
  return WEFT_OK;
}

weft_status api_read_model_options(const weft_model_options *given,
                                   weft_model_options *out_options) {
  static const weft_model_options defaults = WEFT_MODEL_OPTIONS_INIT;
  TRY(api_read_options(given ? given : &defaults, out_options, sizeof *out_options));
  const weft_model_options *options = out_options;
  for (size_t i = 0; i < options->dim_count; i++) {
    API_REQUIRE(options->dims);
    API_REQUIRE(options->dims[i].name);
  }
  for (size_t i = 0; i < options->free_input_count; i++) {
    API_REQUIRE(options->free_inputs);
    API_REQUIRE(options->free_inputs[i]);
  }
  return WEFT_OK;
}

weft_status api_copy_model_options(const weft_model_options *given, arena *memory,
                                   weft_model_options *out_options) {
  weft_dim_override *dims = ARENA_NEW(memory, weft_dim_override, given->dim_count);
  const char **names = ARENA_NEW(memory, const char *, given->free_input_count);
  for (size_t i = 0; dims && i < given->dim_count; i++) {
    dims[i] =
        (weft_dim_override){arena_format(memory, "%s", given->dims[i].name), given->dims[i].size};
  }
  for (size_t i = 0; names && i < given->free_input_count; i++) {
    names[i] = arena_format(memory, "%s", given->free_inputs[i]);
  }
  *out_options = *given;
  out_options->dims = dims;
  out_options->free_inputs = names;
  if (given->cache) out_options->cache = arena_format(memory, "%s", given->cache);
  if (given->device) out_options->device = arena_format(memory, "%s", given->device);
  TRY_ALLOC(!memory->exhausted);
  return WEFT_OK;
}

weft_status api_read_array(const weft_array *array, tensor *out_tensor) {
  size_t bytes;
  TRY(weft_array_byte_size(array, &bytes));
  if (bytes > 0) API_REQUIRE(array->data);
  *out_tensor = tensor_dense(array->type, (int)array->rank, array->shape, (void *)array->data);
  for (int64_t i = 0; array->type == WEFT_STRING && i < (int64_t)(bytes / sizeof(char *)); i++) {
    TRY(utf8_check(element_string(array->data, i), i));
  }
  return WEFT_OK;
}

const char *api_kind_noun(weft_value_kind kind) {
  static const char *const nouns[] = {"a tensor", "a sequence", "a map", "a sequence of maps",
                                      "none"};
  return (unsigned)kind <= WEFT_VALUE_NONE ? nouns[kind] : "of an unknown kind";
}

weft_status api_check_value(const weft_value *given, const weft_value_info *info) {
  API_REQUIRE(given);
  const bool none = given->kind == WEFT_VALUE_NONE;
  if (none ? !info->optional : given->kind != info->kind) {
    return error_set(WEFT_TYPE_ERROR, "the value is %s, expected %s", api_kind_noun(given->kind),
                     api_kind_noun(info->kind));
  }
  const size_t expected = none ? 0 : info->kind == WEFT_VALUE_TENSOR ? 1 : 2;
  if (given->kind == WEFT_VALUE_SEQUENCE ? given->count > INT32_MAX : given->count != expected) {
    return error_set(WEFT_TYPE_ERROR, "%s cannot have %zu arrays", api_kind_noun(given->kind),
                     given->count);
  }
  if (given->count > 0) API_REQUIRE(given->arrays);
  return WEFT_OK;
}

weft_status api_read_number(const char *name, weft_number given, number *out_number) {
  switch (given.kind) {
  case WEFT_NUMBER_REAL:
    *out_number = REAL_NUMBER(given.value.real);
    return WEFT_OK;
  case WEFT_NUMBER_INT:
    *out_number = SIGNED_NUMBER(given.value.int64);
    return WEFT_OK;
  case WEFT_NUMBER_UINT:
    *out_number = (number){.kind = NUMBER_UNSIGNED, .integer = given.value.int64};
    return WEFT_OK;
  default:
    return error_set(WEFT_TYPE_ERROR, "%s is a number of kind %d, expected 1 to 3", name,
                     (int)given.kind);
  }
}

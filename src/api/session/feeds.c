#include "api/session/feeds.h"

#include <string.h>

#include "api/execution_handle.h"

static bool is_tensor(const weft_value *given) {
  return given && given->kind == WEFT_VALUE_TENSOR && given->count == 1 && given->arrays;
}

static bool has_one_element(const weft_array *array) {
  if (array->rank > MAX_RANK || !array->shape) return false;
  for (size_t axis = 0; axis < array->rank; axis++) {
    if (array->shape[axis] != 1) return false;
  }
  return true;
}

/* ONNX Runtime does not check a scalar's shape, and many programs give one the shape [1]. */
static weft_status set_fed(weft_execution *handle, size_t input, const weft_value *given) {
  if (weft_model_input(handle->model, input)->rank != 0 || !is_tensor(given) ||
      !has_one_element(given->arrays)) {
    return weft_execution_set_input_value(handle, input, given);
  }
  const weft_array scalar = {.type = given->arrays->type, .data = given->arrays->data};
  return weft_execution_set_input_value(handle, input, &(weft_value){given->kind, 1, &scalar});
}

/* What a feed gives the dynamic size of this name, since another size would compile a variant. */
static int64_t fed_size(const weft_model *model, const input_slot *slots, const char *name) {
  for (size_t i = 0; name && i < weft_model_input_count(model); i++) {
    const weft_value_info *info = weft_model_input(model, i);
    for (int axis = 0; is_tensor(slots[i].fed) && axis < info->rank; axis++) {
      const char *other = info->dim_names[axis];
      if (other && !strcmp(other, name)) return slots[i].fed->arrays->shape[axis];
    }
  }
  return 1;
}

static weft_status set_filler(weft_execution *handle, size_t input, input_slot *slots) {
  const weft_value_info *info = weft_model_input(handle->model, input);
  int64_t shape[MAX_RANK];
  weft_array array = {info->type, info->rank < 0 ? 0 : (size_t)info->rank, shape};
  for (size_t axis = 0; axis < array.rank; axis++) {
    shape[axis] = info->shape[axis];
    if (shape[axis] < 0) shape[axis] = fed_size(handle->model, slots, info->dim_names[axis]);
  }
  size_t bytes;
  TRY(weft_array_byte_size(&array, &bytes));
  void *block = memory_reserve(&slots[input].filler, bytes + 1);
  TRY_ALLOC(block);
  array.data = memset(block, 0, bytes);
  for (size_t i = 0; info->type == WEFT_STRING && i < bytes / sizeof(char *); i++) {
    ((const char **)block)[i] = "";
  }
  return weft_execution_set_input_value(handle, input, &(weft_value){WEFT_VALUE_TENSOR, 1, &array});
}

/* No input may keep the value of an earlier loan. */
static weft_status settle_unfed(weft_execution *handle, const session_description *description,
                                input_slot *slots) {
  text missing = {0};
  weft_status status = WEFT_OK;
  for (size_t i = 0; status == WEFT_OK && i < weft_model_input_count(handle->model); i++) {
    if (slots[i].fed) continue;
    const weft_value_info *info = weft_model_input(handle->model, i);
    if (info->optional) {
      status = weft_execution_set_input_value(handle, i, &(weft_value){WEFT_VALUE_NONE});
    } else if (description_is_unread(description, info->name)) {
      status = set_filler(handle, i, slots);
    } else {
      text_format(&missing, "%s%s", missing.length ? ", " : "", info->name);
    }
  }
  if (missing.length > 0) {
    status = error_set(WEFT_TYPE_ERROR, "required inputs are missing: %s", text_string(&missing));
  }
  if (missing.exhausted) status = WEFT_OUT_OF_MEMORY_ERROR;
  text_free(&missing);
  return status;
}

weft_status feeds_set(weft_execution *handle, const session_description *description,
                      const size_t *places, const weft_feed *feeds, size_t feed_count,
                      input_slot *slots) {
  const size_t count = weft_model_input_count(handle->model);
  for (size_t i = 0; i < count; i++) slots[i].fed = NULL;
  size_t distinct = 0;
  for (size_t i = 0; i < feed_count; i++) {
    const size_t input = places ? places[feeds[i].input] : feeds[i].input;
    TRY(set_fed(handle, input, &feeds[i].value));
    distinct += !slots[input].fed;
    slots[input].fed = &feeds[i].value;
  }
  return distinct == count ? WEFT_OK : settle_unfed(handle, description, slots);
}

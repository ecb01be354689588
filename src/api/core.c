/* The version, data types' names and arrays' sizes. */
#include <strings.h>

#include "api/arguments.h"
#include "base/memory.h"
#include "base/seed.h"
#include "weftnn/session.h"

const char *weft_version(void) {
  return WEFT_VERSION;
}

weft_status weft_data_type_name(int type, const char **out_name) {
  if (type < 0 || type >= DATA_TYPE_COUNT) {
    return error_set(WEFT_TYPE_ERROR, "%d is not a data type, expected 0 to %d", type,
                     DATA_TYPE_COUNT - 1);
  }
  API_REQUIRE(out_name);
  *out_name = type_name((data_type)type);
  return WEFT_OK;
}

weft_status weft_data_type_parse(const char *name, weft_data_type *out_type) {
  API_REQUIRE(name);
  API_REQUIRE(out_type);
  for (int type = 0; type < DATA_TYPE_COUNT; type++) {
    if (strcasecmp(name, type_name((data_type)type)) != 0) continue;
    *out_type = (data_type)type;
    return WEFT_OK;
  }
  return error_set(WEFT_TYPE_ERROR, "'%s' is not a data type, expected one such as float32", name);
}

weft_status weft_array_byte_size(const weft_array *array, size_t *out_bytes) {
  API_REQUIRE(array);
  API_REQUIRE(out_bytes);
  const char *name;
  TRY(weft_data_type_name((int)array->type, &name));
  if (array->rank > MAX_RANK) {
    return error_set(WEFT_TYPE_ERROR, "rank is %zu, expected at most %d", array->rank, MAX_RANK);
  }
  if (array->rank > 0) API_REQUIRE(array->shape);
  int64_t count;
  TRY(shape_count((int)array->rank, array->shape, &count));
  const size_t bytes = type_bytes(array->type, count);
  if (SIZE_MAX == UINT32_MAX && bytes > LARGEST_BLOCK) {
    return error_set(WEFT_OUT_OF_MEMORY_ERROR, "the array is too large for a 32-bit build");
  }
  *out_bytes = bytes;
  return WEFT_OK;
}

void weft_set_seed(int64_t seed) {
  seed_set(seed);
}

#include "api/conversion/result.h"

#include <string.h>

void weft_conversion_release(const void *result) {
  conversion_result *owned = (conversion_result *)result;
  if (!owned) return;
  name_pool_free(&owned->names);
  arena_free(&owned->memory);
  memory_free(owned);
}

weft_status result_finish(conversion_result *result, weft_status status, void *out) {
  if (status == WEFT_OK && result->memory.exhausted) status = WEFT_OUT_OF_MEMORY_ERROR;
  if (status == WEFT_OK) {
    memcpy(out, (const void *)&result, sizeof result);
  } else {
    weft_conversion_release(result);
  }
  return status;
}

weft_status result_take_text(conversion_result *result, text *content) {
  result->bytes = (weft_bytes){arena_string(&result->memory, text_string(content), content->length),
                               content->length};
  weft_status status = content->exhausted ? WEFT_OUT_OF_MEMORY_ERROR : WEFT_OK;
  text_free(content);
  return status;
}

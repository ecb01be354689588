/* Statuses: ONNX Runtime's codes, with weftnn's messages. */
#include <stdarg.h>
#include <stdio.h>

#include "entry.h"

struct OrtStatus {
  OrtErrorCode code;
  const char *message; /* lies after the struct, in the same block */
};

static OrtStatus exhausted = {ORT_FAIL, "out of memory"};

OrtStatus *no_memory(void) {
  return &exhausted;
}

OrtStatus *fail(OrtErrorCode code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
  va_end(arguments);
  OrtStatus *status = size ? malloc(sizeof *status + size) : NULL;
  if (!status) return no_memory();
  char *message = (char *)(status + 1);
  va_start(arguments, format);
  vsnprintf(message, size, format, arguments);
  va_end(arguments);
  *status = (OrtStatus){code, message};
  return status;
}

static OrtErrorCode code_of(weft_status status) {
  switch (status) {
  case WEFT_TYPE_ERROR:
    return ORT_INVALID_ARGUMENT;
  case WEFT_NOT_SUPPORTED_ERROR:
    return ORT_NOT_IMPLEMENTED;
  case WEFT_DATA_ERROR:
    return ORT_INVALID_PROTOBUF;
  case WEFT_NOT_FOUND_ERROR:
    return ORT_NO_SUCHFILE;
  default:
    return ORT_FAIL;
  }
}

OrtStatus *engine_status(weft_status status) {
  return status ? fail(code_of(status), "%s", weft_error_message()) : NULL;
}

OrtStatus *check_pointers(const char *function, const char *names, const void *const *pointers,
                          size_t count) {
  size_t index = 0;
  while (index < count && pointers[index]) index++;
  if (index == count) return NULL;
  for (; index; index--) names = strchr(names, ',') + 2;
  if (!strncmp(function, "ort_", 4)) function += 4;
  return fail(ORT_INVALID_ARGUMENT, "%s: %.*s is NULL", function, (int)strcspn(names, ","), names);
}

OrtStatus *replace_text(char **owned, const char *text) {
  char *copy = text ? strdup(text) : NULL;
  if (text && !copy) return no_memory();
  free(*owned);
  *owned = copy;
  return NULL;
}

OrtStatus *ort_CreateStatus(OrtErrorCode code, const char *message) {
  return fail(code, "%s", message ? message : "");
}

OrtErrorCode ort_GetErrorCode(const OrtStatus *status) {
  return status ? status->code : ORT_OK;
}

const char *ort_GetErrorMessage(const OrtStatus *status) {
  return status ? status->message : "";
}

void ort_ReleaseStatus(OrtStatus *status) {
  if (status != &exhausted) free(status);
}

/* Errors, data types and arrays: what every other weftnn header builds on. */
#ifndef WEFTNN_CORE_H
#define WEFTNN_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef _WIN32
#define WEFT_API
#else
#define WEFT_API __attribute__((visibility("default")))
#endif
#define WEFT_VERSION "0.1.0"

/* The result of every call that can fail. The failures are WebNN's exception kinds. */
typedef enum weft_status {
  WEFT_OK = 0,
  WEFT_TYPE_ERROR = 1,          /* an argument has the wrong type, shape or value */
  WEFT_INVALID_STATE_ERROR = 2, /* the object is destroyed, lost, or not ready for this call */
  WEFT_NOT_SUPPORTED_ERROR = 3, /* valid, but not implemented or not available here */
  WEFT_OPERATION_ERROR = 4,     /* the operating system or a driver failed */
  WEFT_DATA_ERROR = 5,          /* a file's content is malformed */
  WEFT_NOT_FOUND_ERROR = 6,     /* a file is missing or cannot be opened */
  WEFT_OUT_OF_MEMORY_ERROR = 7,
  WEFT_ABORT_ERROR = 8, /* cancelled, or past its deadline */
} weft_status;

/* Describes the calling thread's last failure, in UTF-8. Valid until its next weftnn call. */
WEFT_API const char *weft_error_message(void);

/* The version of the library in use, which may be newer than WEFT_VERSION. */
WEFT_API const char *weft_version(void);

/* Caps the bytes that the library holds in this process; 0 removes the cap. Mapped model files do
 * not count. A call that would pass the cap fails with WEFT_OUT_OF_MEMORY_ERROR. */
WEFT_API void weft_memory_set_limit(size_t bytes);

/* The bytes that the library holds now. */
WEFT_API size_t weft_memory_in_use(void);

/* The first eight are WebNN's. 4-bit types hold two elements a byte, the first in the low bits.
 * A bool is one byte, 0 or 1. A string is a `const char *` to terminated UTF-8, in which the two
 * bytes C0 80 stand for the character U+0000. */
typedef enum weft_data_type {
  WEFT_FLOAT32 = 0,
  WEFT_FLOAT16 = 1,
  WEFT_INT32 = 2,
  WEFT_UINT32 = 3,
  WEFT_INT64 = 4,
  WEFT_UINT64 = 5,
  WEFT_INT8 = 6,
  WEFT_UINT8 = 7,
  WEFT_INT4 = 8,
  WEFT_UINT4 = 9,
  WEFT_BOOL = 10,
  WEFT_FLOAT64 = 11,
  WEFT_INT16 = 12,
  WEFT_UINT16 = 13,
  WEFT_BFLOAT16 = 14,
  WEFT_STRING = 15,
} weft_data_type;

/* The type's name, such as "float32". An invalid `type` is a WEFT_TYPE_ERROR. */
WEFT_API weft_status weft_data_type_name(int type, const char **out_name);

/* The type with this name, in any case. */
WEFT_API weft_status weft_data_type_parse(const char *name, weft_data_type *out_type);

/* Dense row-major data in host memory. It owns nothing. */
typedef struct weft_array {
  weft_data_type type;
  size_t rank;
  const int64_t *shape;
  const void *data; /* aligned to the element's size; may be NULL if there are no elements */
} weft_array;

/* The bytes that `array`'s type and shape call for. Fails on a negative size or an overflow. */
WEFT_API weft_status weft_array_byte_size(const weft_array *array, size_t *out_bytes);

#ifdef __cplusplus
}
#endif
#endif

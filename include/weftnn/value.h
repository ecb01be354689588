/* Inputs and outputs that are sequences, maps or optionals. A tensor may be passed this way too. */
#ifndef WEFTNN_VALUE_H
#define WEFTNN_VALUE_H

#include "weftnn/model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A value of any kind, as some arrays. It owns nothing.
 *
 *   WEFT_VALUE_TENSOR        one array
 *   WEFT_VALUE_SEQUENCE      an array for each item
 *   WEFT_VALUE_MAP           two: the keys [K], and their values [K]
 *   WEFT_VALUE_MAP_SEQUENCE  two: the keys [K] that all N maps share, and the values [N, K]
 *   WEFT_VALUE_NONE          none
 *
 * Keys are int64 or strings, and values those or float32 or float64. Keys are distinct. An output
 * has them in ascending order, which for strings is that of their bytes. An optional is its value,
 * or else WEFT_VALUE_NONE. */
typedef struct weft_value {
  weft_value_kind kind;
  size_t count;
  const weft_array *arrays;
} weft_value;

/* Sets an input for this and later runs. A plain tensor is set as by weft_execution_set_input, and
 * any other value is copied. An optional input that was never set has no value. After a failure,
 * the input is as it was. */
WEFT_API weft_status weft_execution_set_input_value(weft_execution *handle, size_t index,
                                                    const weft_value *given);

/* An output of the last run, valid until the execution is next changed, run or released. */
WEFT_API weft_status weft_execution_output_value(weft_execution *handle, size_t index,
                                                 weft_value *out_value);

/* Makes a WEFT_STRING element of `length` bytes of UTF-8 that may hold zeros. `out_string` needs
 * room for 2 * `length` + 1 bytes. */
WEFT_API void weft_string_encode(const char *text, size_t length, char *out_string);

/* The reverse: writes the bytes and a terminator, and gives their count without it. `out_text`
 * needs as much room as `string` takes, and may be `string` itself. */
WEFT_API size_t weft_string_decode(const char *string, char *out_text);

#ifdef __cplusplus
}
#endif
#endif

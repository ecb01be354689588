/* Files that hold one tensor: NumPy's .npy and ONNX's TensorProto (.pb). ONNX's files may also
 * hold a sequence, a map or an optional. */
#ifndef WEFTNN_TENSOR_FILE_H
#define WEFTNN_TENSOR_FILE_H

#include "weftnn/value.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weft_tensor_file weft_tensor_file;

/* Reads a file, whose format is recognised by content. A .npy file may have any order, byte order
 * and header version. The result holds its own copy of the data. */
WEFT_API weft_status weft_tensor_file_load(const char *path, weft_tensor_file **out_file);
WEFT_API weft_status weft_tensor_file_load_memory(const void *data, size_t size,
                                                  weft_tensor_file **out_file);

/* Reads a value for an input or output. Of `info`, only the kind, the types and `optional` count.
 * An optional tensor may also come from a .npy file. */
WEFT_API weft_status weft_tensor_file_load_value(const char *path, const weft_value_info *info,
                                                 weft_tensor_file **out_file);

/* Releasing NULL is fine. */
WEFT_API void weft_tensor_file_release(weft_tensor_file *file);

/* The tensor, row-major and in this machine's byte order. It lives as long as `file`. NULL if the
 * file holds another kind of value. */
WEFT_API const weft_array *weft_tensor_file_array(const weft_tensor_file *file);

/* What the file holds, of whatever kind. */
WEFT_API const weft_value *weft_tensor_file_value(const weft_tensor_file *file);

/* Writes the .pb file that weft_tensor_file_load_value would read for `info`. */
WEFT_API weft_status weft_value_save_pb(const weft_value *given, const weft_value_info *info,
                                        const char *path);

/* Writes a .npy file. NumPy lacks some types: bfloat16 is written as float32, and 4-bit integers as
 * 8-bit ones. Strings have the kind U. After a failure, a file that was at `path` is unchanged. */
WEFT_API weft_status weft_array_save_npy(const weft_array *array, const char *path);

/* Converts the elements of `array` to `type`, into `capacity` bytes at `out_data`, which must not
 * overlap it. Reals become integers by truncating and saturating, and integers of another width
 * wrap. Strings are refused. */
WEFT_API weft_status weft_array_convert(const weft_array *array, weft_data_type type,
                                        void *out_data, size_t capacity);

#ifdef __cplusplus
}
#endif
#endif

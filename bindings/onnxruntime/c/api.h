/* The table of ONNX Runtime's C interface, and the library's exports. */
#ifndef WEFT_ORT_API_H
#define WEFT_ORT_API_H

#include "types.h"

/* The table's version is the minor number of the release that it stands in for. */
enum { ORT_NEWEST_VERSION = 32 };

struct OrtApi {
#define ENTRY(result, name, ...) result (*name)(__VA_ARGS__);
#define HINT(name) OrtStatus *(*name)(const void *);
#define MISSING(name) OrtStatus *(*name)(void);
#define NOTHING(name) void (*name)(void);
#define ZERO(result, name) result (*name)(void);
#include "entries.def"
};

#define ORT_EXPORTED __attribute__((visibility("default")))

ORT_EXPORTED const OrtApiBase *OrtGetApiBase(void);
ORT_EXPORTED OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions *, int);
ORT_EXPORTED OrtStatus *OrtSessionOptionsAppendExecutionProvider_CUDA(OrtSessionOptions *, int);
ORT_EXPORTED OrtStatus *OrtSessionOptionsAppendExecutionProvider_Dnnl(OrtSessionOptions *, int);
ORT_EXPORTED OrtStatus *OrtSessionOptionsAppendExecutionProvider_MIGraphX(OrtSessionOptions *, int);
ORT_EXPORTED OrtStatus *OrtSessionOptionsAppendExecutionProvider_ROCM(OrtSessionOptions *, int);
ORT_EXPORTED OrtStatus *OrtSessionOptionsAppendExecutionProvider_Tensorrt(OrtSessionOptions *, int);

#endif

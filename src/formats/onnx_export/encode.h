/* Appending protobuf fields and ONNX's small messages to a buffer. */
#ifndef WEFT_FORMATS_ONNX_EXPORT_ENCODE_H
#define WEFT_FORMATS_ONNX_EXPORT_ENCODE_H

#include "formats/onnx/fields.h"
#include "formats/onnx/model_proto.h"
#include "formats/source_files.h"

/* Protobuf's limit on a message, less room for the fields around the graph. */
#define MAX_GRAPH_BYTES ((uint64_t)INT32_MAX - (1 << 20))

/* Runtimes map external tensors at page boundaries, and need small ones for shape inference. */
enum { EXTERNAL_ALIGNMENT = 4096, LEAST_EXTERNAL_BYTES = 1024 };

void encode_int(text *out, uint32_t field, int64_t x);
void encode_string(text *out, uint32_t field, const char *string);

/* What comes before `size` bytes of a string or message. */
void encode_heading(text *out, uint32_t field, uint64_t size);

/* A message whose fields are appended between these two calls. */
size_t encode_begin(text *out, uint32_t field);
void encode_end(text *out, size_t begun);

/* A StringStringEntryProto. */
void encode_entry(text *out, uint32_t field, const char *key, const char *entry);

/* The fields of an AttributeProto that holds numbers or strings. */
void encode_attribute(text *out, const attribute_proto *attribute);
/* The same as a field of a NodeProto. One whose name is NULL is left out. */
void encode_node_attribute(text *out, const attribute_proto *attribute);

/* The fields of a TensorProto, apart from its data. */
void encode_tensor_header(text *out, const char *name, data_type type, int_list shape);

/* A TensorProto's data, in the repeated field for its type. */
void encode_typed_data(text *out, data_type type, const void *data, size_t bytes);

/* A TensorProto's data, as a place in another file. */
void encode_location(text *out, const char *location, uint64_t offset, size_t bytes);

/* A graph's initializer. Unless it is small, its data is lent to `files`, whose model this is. */
weft_status encode_lent_initializer(text *out, source_files *files, graph *g, const char *name,
                                    data_type type, int_list shape, const void *data);

/* An entry of a model's opset_import. */
void encode_opset(text *out, const char *domain, int version);

/* A node's attribute that is a tensor of rank 1. */
void encode_vector_attribute(text *out, const char *name, data_type type, int64_t count,
                             const void *data);

/* The TensorProto.DataType. */
int onnx_type_code(data_type type);

#endif

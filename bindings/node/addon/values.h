/* JavaScript values to C and back. What a reader gives lasts until the call ends. */
#ifndef WEFTNN_NODE_VALUES_H
#define WEFTNN_NODE_VALUES_H

#include "call.h"

typedef struct {
  void *data;
  size_t size;
} bytes;

bool has_type(call *c, napi_value value, napi_valuetype type);
bool read_bool(call *c, napi_value value);
double read_real(call *c, napi_value value);
int64_t read_int(call *c, napi_value value);
weft_number read_number(call *c, napi_value value); /* a number or a BigInt */
const char *read_text(call *c, napi_value value);   /* NULL for undefined */
weft_data_type read_data_type(call *c, napi_value value);
bytes read_bytes(call *c, napi_value value); /* a Uint8Array's own memory */
weft_ints read_ints(call *c, napi_value list);
size_t read_length(call *c, napi_value list);
napi_value read_item(call *c, napi_value list, size_t index);
napi_value read_field(call *c, napi_value object, const char *name);

napi_value make_bool(call *c, bool flag);
napi_value make_real(call *c, double real);
napi_value make_text(call *c, const char *text); /* undefined for NULL */
napi_value make_data_type(call *c, int type);
napi_value make_list(call *c);
napi_value make_object(call *c);
/* Gives {dataType, shape}. */
napi_value make_descriptor(call *c, weft_data_type type, size_t rank, const int64_t *shape);
void set_item(call *c, napi_value list, size_t index, napi_value item);
void set_field(call *c, napi_value object, const char *name, napi_value value);

#endif

#include "api/webnn/tensor_handle.h"

static void drop_tensor(resource *r) {
  tensor_store_free(&((weft_tensor *)r)->store);
}

/* `info` lacks only `bytes`. A constant's `data` is checked here. */
static weft_status create(weft_context *context, weft_tensor_info info, const void *data,
                          size_t bytes, weft_tensor **out_tensor) {
  TRY(context_check(context));
  TRY(limits_check_descriptor(NULL, info.type, info.shape));
  info.bytes = limits_byte_length(info.type, info.shape);
  if (info.constant) TRY(limits_check_buffer(data, bytes, info.bytes));
  weft_tensor *t = memory_alloc_zeroed(1, sizeof *t);
  TRY_ALLOC(t);
  for (size_t i = 0; i < info.shape.count; i++) t->sizes[i] = info.shape.items[i];
  t->info = info;
  t->info.shape.items = t->sizes;
  weft_status status = tensor_store_create(&t->store, &t->info, &context->home);
  if (status == WEFT_OK && info.constant) status = tensor_store_write(&t->store, data);
  if (status != WEFT_OK) {
    tensor_store_free(&t->store);
    memory_free(t);
    return status;
  }
  TRY(resource_adopt(&t->base, context, drop_tensor));
  *out_tensor = t;
  return WEFT_OK;
}

weft_status weft_tensor_create(weft_context *context, weft_data_type type, weft_ints shape,
                               unsigned usage, weft_tensor **out_tensor) {
  API_CLEAR(out_tensor);
  if (usage > (WEFT_TENSOR_READABLE | WEFT_TENSOR_WRITABLE))
    return error_set(WEFT_TYPE_ERROR, "usage is %u, expected WEFT_TENSOR_ flags", usage);
  weft_tensor_info info = {type, shape, .readable = usage & WEFT_TENSOR_READABLE,
                           .writable = usage & WEFT_TENSOR_WRITABLE};
  return create(context, info, NULL, 0, out_tensor);
}

weft_status weft_tensor_create_constant(weft_context *context, weft_data_type type, weft_ints shape,
                                        const void *data, size_t bytes, weft_tensor **out_tensor) {
  API_CLEAR(out_tensor);
  return create(context, (weft_tensor_info){type, shape, .constant = true}, data, bytes,
                out_tensor);
}

void weft_tensor_retain(weft_tensor *t) {
  resource_retain((resource *)t);
}

void weft_tensor_release(weft_tensor *t) {
  resource_release((resource *)t);
}

void weft_tensor_destroy(weft_tensor *t) {
  resource_destroy((resource *)t);
}

const weft_tensor_info *weft_tensor_describe(const weft_tensor *t) {
  return t ? &t->info : NULL;
}

weft_status tensor_handle_pin(weft_tensor *t, const weft_context *context) {
  if (!t) return error_set(WEFT_TYPE_ERROR, "the tensor is NULL");
  if (t->base.context != context)
    return error_set(WEFT_TYPE_ERROR, "the tensor belongs to another context");
  if (!resource_pin(&t->base)) return error_set(WEFT_TYPE_ERROR, "the tensor is destroyed");
  return WEFT_OK;
}

static weft_status transfer(weft_context *context, weft_tensor *t, bool write, void *data,
                            size_t bytes) {
  API_REQUIRE(context);
  TRY(tensor_handle_pin(t, context));
  weft_status status =
      (write ? t->info.writable : t->info.readable)
          ? limits_check_buffer(data, bytes, t->info.bytes)
          : error_set(WEFT_TYPE_ERROR, "the tensor is not %s", write ? "writable" : "readable");
  if (status == WEFT_OK) {
    mutex_lock(&context->timeline);
    /* The work that this waited for may have been stopped part-way. */
    status = context_check(context);
    if (status == WEFT_OK)
      status = write ? tensor_store_write(&t->store, data) : tensor_store_read(&t->store, data);
    mutex_unlock(&context->timeline);
  }
  resource_unpin(&t->base);
  return status;
}

weft_status weft_context_write_tensor(weft_context *context, weft_tensor *t, const void *data,
                                      size_t bytes) {
  return transfer(context, t, true, (void *)data, bytes);
}

weft_status weft_context_read_tensor(weft_context *context, weft_tensor *t, void *out_data,
                                     size_t bytes) {
  return transfer(context, t, false, out_data, bytes);
}

#include "formats/quantize/quantize.h"

#include "formats/onnx/fields.h"
#include "formats/quantize/rounding.h"

/* Before these, each initializer had to be an input, and Mul and Add did not broadcast. */
enum { LEAST_IR_VERSION = 4, LEAST_OPSET = 7 };

weft_status quantize_check_options(const weft_save_options *options) {
  if ((unsigned)options->quantize > WEFT_QUANTIZE_FLOAT16) {
    return error_set(WEFT_TYPE_ERROR, "quantize is %d, expected a weft_quantization",
                     (int)options->quantize);
  }
  const int block = options->block_size;
  if (block != 0 && (block < LEAST_BLOCK || block > MOST_BLOCK || (block & (block - 1)) != 0)) {
    return error_set(WEFT_TYPE_ERROR, "the block size is %d, expected 16, 32, 64, 128 or 256",
                     block);
  }
  for (size_t i = 0; i < options->keep_count; i++) {
    if (!options->keep || !options->keep[i] || !*options->keep[i]) {
      return error_set(WEFT_TYPE_ERROR, "name %zu of those to keep is empty", i);
    }
  }
  return WEFT_OK;
}

uint64_t quantize_opset_of(byte_span model, const char *domain) {
  protobuf_reader reader = {model};
  for (byte_span opset; protobuf_next_bytes(&reader, MODEL_OPSET_IMPORT, &opset);) {
    if (span_equals(protobuf_find(opset, OPSET_DOMAIN).bytes, domain)) {
      return protobuf_find(opset, OPSET_VERSION).bits;
    }
  }
  return 0;
}

/* Exporting expands functions, which would hide how weights are used. */
bool quantize_can_edit(const source_files *files) {
  if (!files->onnx_graph) return false;
  const byte_span model = {files->model->data, files->model->size};
  return protobuf_find(model, MODEL_IR_VERSION).bits >= LEAST_IR_VERSION &&
         quantize_opset_of(model, "") >= LEAST_OPSET && protobuf_count(model, MODEL_FUNCTION) == 0;
}

static weft_status run_stages(quantizer *q, const source_files *files, source_files *out_files) {
  const byte_span model = {files->model->data, files->model->size};
  TRY(source_files_reopen_model(&q->files, q->keeper));
  TRY(quantize_survey(q, protobuf_find(model, MODEL_GRAPH).bytes));
  TRY(quantize_plan(q));
  TRY(source_files_derive(files, q->keeper, out_files));
  return quantize_edit(q, model, out_files);
}

weft_status quantize_model(graph *keeper, const source_files *files,
                           const weft_save_options *options, bool for_webnn,
                           source_files *out_files) {
  quantizer q = {keeper, keeper->memory, options, for_webnn, {.earlier = files}, {keeper->memory}};
  const weft_status status = run_stages(&q, files, out_files);
  name_pool_free(&q.names);
  map_free(&q.sites);
  return status;
}

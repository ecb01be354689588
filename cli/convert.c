/* `weftnn convert`: writes a model in another form, or quantised. */
#include "command.h"
#include "quantizing.h"
#include "report.h"
#include "stopping.h"
#include "weftnn/save.h"

static void print_warning(void *context, const char *message) {
  (void)context;
  fail("warning: %s", message);
  print_failure();
}

#define QUANTIZING_FLAGS \
  (FLAG(BLOCK_SIZE) | FLAG(KEEP) | FLAG(INPUT) | FLAG(INPUTS) | FLAG(THREADS))

static bool save(const weft_network *network, const settings *s, quantizing *q) {
  weft_save_options options = s->save;
  options.size = sizeof options;
  options.warn = print_warning;
  if (!options.quantize) {
    stop_hold();
  } else if (!quantizing_start(q, s, network, &options)) {
    return false;
  }
  return succeeded(weft_network_save(network, s->operands.items[1], &options));
}

/* For a model that the load has just refused as not supported. */
static bool draw_refused(const settings *s) {
  weft_save_options options = WEFT_SAVE_OPTIONS_INIT;
  options.warn = print_warning;
  options.note = weft_error_message();
  return succeeded(weft_draw_onnx(s->operands.items[0], s->operands.items[1], &options));
}

static bool convert(const settings *s) {
  if (!s->save.quantize && s->given & QUANTIZING_FLAGS) {
    return fail("--block-size, --keep, --input, --inputs and --threads need --quantize");
  }
  stop_after(s->timeout);
  weft_network *network;
  weft_model_options reading = s->model;
  reading.copy_weights = false; /* They are read once, straight into the new file. */
  const weft_status status = weft_network_load(s->operands.items[0], &reading, &network);
  if (status == WEFT_NOT_SUPPORTED_ERROR) return draw_refused(s);
  if (!succeeded(status)) return false;
  quantizing q = {0};
  bool saved = save(network, s, &q);
  if (!s->save.quantize) stop_after(0);
  stop_allow();
  weft_network_release(network);
  if (saved && s->save.quantize) saved = quantizing_report(&q, s);
  stop_after(0);
  quantizing_free(&q);
  return saved;
}

const command convert_command = {
    .name = "convert",
    .operands = "IN OUT",
    .operand_count = 2,
    .summary = "Write a model as .onnx, .webnn, .json, .mjs, .html or .dot, or quantise it",
    .flags = LOADING_FLAGS | FLAG(OPTIMIZE) | FLAG(STRICT) | FLAG(RAW_WEIGHTS) |
             FLAG(EXTERNAL_DATA) | FLAG(QUANTIZE) | QUANTIZING_FLAGS,
    .examples =
        "  weftnn convert model.onnx model.webnn --dim batch=1 --strict\n"
        "  weftnn convert model.onnx small.onnx --quantize int8 --inputs test_data_set_0\n"
        "  weftnn convert model.webnn model.onnx\n"
        "  weftnn convert model.onnx model.html --optimize\n",
    .run = convert,
};

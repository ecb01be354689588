#include "command.h"
#include "report.h"
#include "stopping.h"
#include "weftnn/save.h"

static void print_warning(void *context, const char *message) {
  (void)context;
  fail("warning: %s", message);
  print_failure();
}

static bool convert(const settings *s) {
  stop_after(s->timeout);
  weft_network *network;
  weft_model_options reading = s->model;
  reading.copy_weights = false; /* They are read once, straight into the new file. */
  if (!succeeded(weft_network_load(s->operands.items[0], &reading, &network))) return false;
  weft_save_options options = s->save;
  options.size = sizeof options;
  options.warn = print_warning;
  stop_hold();
  bool saved = succeeded(weft_network_save(network, s->operands.items[1], &options));
  stop_after(0);
  stop_allow();
  weft_network_release(network);
  return saved;
}

const command convert_command = {
    .name = "convert",
    .operands = "IN OUT",
    .operand_count = 2,
    .summary = "Write a model as .onnx, .webnn, .json, .mjs, .html or .dot",
    .flags =
        LOADING_FLAGS | FLAG(OPTIMIZE) | FLAG(STRICT) | FLAG(RAW_WEIGHTS) | FLAG(EXTERNAL_DATA),
    .examples =
        "  weftnn convert model.onnx model.webnn --dim batch=1 --strict\n"
        "  weftnn convert model.webnn model.onnx\n"
        "  weftnn convert model.onnx model.html --optimize\n",
    .run = convert,
};

/* `weftnn validate`: loads and compiles a model. */
#include "command.h"
#include "phrases.h"
#include "report.h"
#include "stopping.h"

static bool validate(const settings *s) {
  const char *path = s->operands.items[0];
  stop_after(s->timeout);
  weft_model *model;
  if (!succeeded(weft_model_load(path, &s->model, &model))) return false;
  size_t inputs = weft_model_input_count(model), outputs = weft_model_output_count(model);
  print("%s: valid, with %zu input%s and %zu output%s\n", path, inputs, plural(inputs), outputs,
        plural(outputs));
  weft_model_release(model);
  return true;
}

const command validate_command = {
    .name = "validate",
    .operands = "MODEL",
    .operand_count = 1,
    .summary = "Check that a model loads and compiles, without running it",
    .flags = LOADING_FLAGS | FLAG(DEVICE),
    .examples =
        "  weftnn validate model.onnx\n"
        "  weftnn validate upload.onnx --timeout 10 --max-memory 1500M\n",
    .run = validate,
};

/* `weftnn kernels`: writes a model's kernels as OpenCL source. */
#include "command.h"
#include "phrases.h"
#include "report.h"
#include "stopping.h"
#include "weftnn/device.h"

static bool kernels(const settings *s) {
  const char *path = s->operands.items[1];
  int count = 0;
  stop_after(s->timeout);
  if (!succeeded(weft_device_write_fpga_kernels(s->operands.items[0], &s->model, path, &count))) {
    return false;
  }
  print("%s: %d kernel%s\n", path, count, plural((size_t)count));
  return true;
}

const command kernels_command = {
    .name = "kernels",
    .operands = "MODEL FILE.cl",
    .operand_count = 2,
    .summary = "Write a model's kernels as OpenCL source, for an FPGA's compiler",
    .flags = LOADING_FLAGS,
    .examples =
        "  weftnn kernels model.onnx model.cl --dim batch=1\n"
        "  WEFT_FPGA_BINARY=model.aocx weftnn bench model.onnx --device fpga --dim batch=1\n",
    .run = kernels,
};

/* `weftnn inspect`: prints what a model holds, and the steps that it compiles to. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "phrases.h"
#include "report.h"
#include "steps.h"
#include "stopping.h"
#include "weftnn/network.h"

enum { MOST_METADATA_BYTES = 100 };

static void print_declared(const char *heading, const weft_declared_value *values, size_t count) {
  print("\n%s\n", heading);
  for (size_t i = 0; i < count; i++) {
    print("  %s: %s %s\n", values[i].name, values[i].type, values[i].shape);
  }
}

static void print_value(const weft_value_info *value) {
  print("  %s: %s", value->name, describe_value(value).text);
}

static void print_ports(const char *heading, const weft_network *network,
                        const weft_value_info *(*get)(const weft_network *, size_t)) {
  print("\n%s\n", heading);
  for (size_t i = 0; get(network, i); i++) {
    print_value(get(network, i));
    print("\n");
  }
}

static void print_metadata(const weft_network *network) {
  const char *key, *text;
  for (size_t i = 0; weft_network_metadata(network, i, &key, &text); i++) {
    size_t shown = strcspn(text, "\r\n");
    if (shown > MOST_METADATA_BYTES) shown = MOST_METADATA_BYTES;
    if (*text) print("  %s: %.*s%s\n", key, (int)shown, text, text[shown] ? "..." : "");
  }
}

static void print_operators(const weft_summary *summary) {
  size_t nodes = 0;
  for (size_t i = 0; i < summary->operator_count; i++) nodes += summary->operators[i].count;
  print("\nOperators (%zu node%s)\n", nodes, plural(nodes));
  for (size_t i = 0; i < summary->operator_count; i++) {
    const weft_operator_count *op = &summary->operators[i];
    print("  %-28s %6zu%s\n", op->name, op->count, op->supported ? "" : "  unsupported");
  }
}

static bool has_dynamic_input(const weft_network *network) {
  for (size_t i = 0; i < weft_network_input_count(network); i++) {
    const weft_value_info *input = weft_network_input(network, i);
    for (int axis = 0; axis < input->rank; axis++) {
      if (input->shape[axis] < 0) return true;
    }
  }
  return false;
}

static void print_shapes(const weft_network *network) {
  print("\nValues\n");
  for (size_t i = 0; i < weft_network_node_count(network); i++) {
    const weft_node_info *node = weft_network_node(network, i);
    for (size_t k = 0; k < node->output_count; k++) {
      print_value(node->outputs[k]);
      print(" = %s(", node->operation);
      const char *separator = "";
      for (size_t j = 0; j < node->input_count; j++) {
        if (!node->inputs[j]) continue;
        print("%s%s", separator, node->inputs[j]->name);
        separator = ", ";
      }
      print(")\n");
    }
  }
}

static bool print_steps(const char *path, const settings *s) {
  weft_model *model;
  if (!succeeded(weft_model_load(path, &s->model, &model))) return false;
  print("\nSteps\n");
  for (size_t i = 0; i < weft_model_step_count(model); i++) {
    const weft_step_info *step = weft_model_step(model, i);
    print("  %5zu  %-9s  %-20s %s\n", i, step_place(step), step->kernel, step->label);
  }
  steps_print_split(model);
  weft_model_release(model);
  return true;
}

/* `network` is NULL for a model that cannot be loaded. */
static void print_model(const char *path, const weft_summary *summary,
                        const weft_network *network) {
  print("%s: %s\n", path, summary->format);
  if (network) {
    print_metadata(network);
    print_ports("Inputs", network, weft_network_input);
    print_ports("Outputs", network, weft_network_output);
  } else {
    print_declared("Inputs", summary->inputs, summary->input_count);
    print_declared("Outputs", summary->outputs, summary->output_count);
  }
  print_operators(summary);
  print("\nParameters  %" PRIu64, summary->parameters);
  summary->parameters < 1000 ? print("\n") : print(" (%s)\n", metric(summary->parameters).text);
  if (!network) return;
  print("FLOPs       %sFLOP in products and convolutions%s\n",
        metric(weft_network_flops(network)).text,
        has_dynamic_input(network) ? ", with dynamic sizes at 1 (see --dim)" : "");
}

static bool inspect(const settings *s) {
  const char *path = s->operands.items[0];
  stop_after(s->timeout);
  const weft_summary *summary;
  if (!succeeded(weft_summary_load(path, &summary))) return false;
  weft_network *network;
  weft_model_options reading = s->model;
  reading.copy_weights = false; /* They are not looked at. */
  bool ok = succeeded(weft_network_load(path, &reading, &network));
  print_model(path, summary, network);
  if (ok && s->shapes) print_shapes(network);
  weft_network_release(network);
  weft_summary_release(summary);
  return ok && (!s->model.device || print_steps(path, s));
}

const command inspect_command = {
    .name = "inspect",
    .operands = "MODEL",
    .operand_count = 1,
    .summary = "Show a model's inputs, outputs, operators and size",
    .flags = LOADING_FLAGS | FLAG(SHAPES) | FLAG(DEVICE),
    .examples =
        "  weftnn inspect model.onnx\n"
        "  weftnn inspect bert.onnx --shapes --dim batch=1\n"
        "  weftnn inspect model.onnx --device opencl     (lists the steps, and where each runs)\n",
    .run = inspect,
};

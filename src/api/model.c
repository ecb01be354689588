/* Models: loading, compiling and describing them. */
#include <stdatomic.h>

#include "api/cache/ports.h"
#include "api/describe.h"
#include "api/devices.h"
#include "api/load.h"
#include "api/model_handle.h"
#include "backends/cpu/device.h"
#include "base/stop.h"
#include "base/system.h"

struct weft_model {
  atomic_int references;
  graph *graph;
  device *device;
  plan *plan;
  size_variants *variants;
  source_loan *loan;  /* constants may lie in its files */
  mapped_file cached; /* the entry of the model cache that the graph and the weights lie in */
  weft_value_info *inputs, *outputs;
  weft_step_info *steps;
};

weft_step_info model_describe_step(const step *s) {
  const bool reference = plan_step_is_reference(s);
  return (weft_step_info){reference ? op_get(s->node->op)->name : s->kind->name, s->node->label,
                          s->device ? s->device->type : "cpu", reference};
}

static weft_step_info *describe_steps(const plan *p) {
  weft_step_info *infos = ARENA_NEW(p->graph->memory, weft_step_info, p->steps.count);
  for (int i = 0; infos && i < p->steps.count; i++)
    infos[i] = model_describe_step(p->steps.items[i].step);
  return infos;
}

static weft_value_info *describe_ports(graph *g, model_cache *cache, const port *ports, int count) {
  tape *stored = model_cache_stored_interface(cache);
  weft_value_info *infos =
      stored ? ports_read(stored, g, ports, count, 0) : api_describe_ports(g, ports, count);
  if (stored && !stored->failed && !graph_failed(g))
    tape_require(stored, ports_agree(infos, ports, count));
  text *out = model_cache_new_interface(cache);
  if (infos && out) ports_write(out, infos, (size_t)count);
  return infos;
}

static weft_status compile(weft_model *model, const source_files *files, source_loan *loan,
                           model_cache *cache, const weft_model_options *options) {
  graph *g = model->graph;
  if (options->threads < 0) {
    return error_set(WEFT_TYPE_ERROR, "threads is %d, expected at least 0", options->threads);
  }
  model->inputs = describe_ports(g, cache, g->inputs.items, g->inputs.count);
  model->outputs = describe_ports(g, cache, g->outputs.items, g->outputs.count);
  plan_options settings = {.threads = options->threads ? options->threads : system_core_count(),
                           .copy_weights = options->copy_weights,
                           .plain_sums = options->plain_sums,
                           .trims_graph = true};
  TRY(devices_open(options, &model->device));
  if (options->reference && model->device) {
    return error_set(WEFT_TYPE_ERROR, "the reference evaluator runs on the CPU, not on '%s'",
                     options->device);
  }
  settings.device = model->device;
  if (files) TRY(size_variants_create(g, options, &model->variants));
  if (!options->reference) TRY(cpu_device_open(&settings.cpu));
  TRY(model_cache_begin_compiling(cache, &settings));
  TRY(plan_compile(g, &settings, &model->plan));
  TRY(model_cache_end_compiling(cache, &model->cached));
  if (model->variants) TRY(size_variants_prepare(model->variants, model->plan, files, loan));
  graph_trim(g);
  model->steps = describe_steps(model->plan);
  return graph_take_status(g);
}

weft_status model_from_graph(graph *g, const weft_model_options *options, weft_model **out_model) {
  return model_from_files(g, NULL, NULL, NULL, options, out_model);
}

weft_status model_from_files(graph *g, const source_files *files, source_loan *loan,
                             model_cache *cache, const weft_model_options *options,
                             weft_model **out_model) {
  *out_model = NULL;
  weft_model *model = memory_alloc_zeroed(1, sizeof *model);
  if (!model) {
    graph_destroy(g);
    return WEFT_OUT_OF_MEMORY_ERROR;
  }
  model->references = 1;
  model->graph = g;
  source_loan_retain(model->loan = loan);
  weft_status status = compile(model, files, loan, cache, options);
  if (status == WEFT_OK) {
    *out_model = model;
  } else {
    weft_model_release(model);
  }
  return status;
}

static weft_status attempt_load(const void *context, model_cache *cache, void **out_model) {
  const model_origin *from = context;
  source_files files = {.earlier = from->earlier};
  graph *g;
  weft_model *model;
  TRY(api_read_graph(from->path, from->data, from->size, from->options, &files, cache, &g));
  TRY(model_from_files(g, &files, from->loan, cache, from->options, &model));
  *out_model = model;
  return WEFT_OK;
}

static void release_model(void *model) {
  weft_model_release(model);
}

model_loader model_loader_of(const model_origin *origin) {
  return (model_loader){attempt_load, release_model, origin};
}

weft_status model_load(const model_origin *origin, weft_model **out_model) {
  const model_loader loader = model_loader_of(origin);
  void *model;
  TRY(model_cache_load(origin->options, &loader, &model));
  *out_model = model;
  return WEFT_OK;
}

static weft_status load(const char *path, const void *data, size_t size,
                        const weft_model_options *given, weft_model **out_model) {
  weft_model_options options;
  TRY(api_read_model_options(given, &options));
  return model_load(&(model_origin){&options, path, data, size}, out_model);
}

weft_status weft_model_load(const char *path, const weft_model_options *options,
                            weft_model **out_model) {
  API_CLEAR(out_model);
  API_REQUIRE(path);
  return STOPPABLE_LOAD(load(path, NULL, 0, options, out_model));
}

weft_status weft_model_load_memory(const void *data, size_t size, const weft_model_options *options,
                                   weft_model **out_model) {
  API_CLEAR(out_model);
  API_REQUIRE(data);
  return STOPPABLE_LOAD(load(NULL, data, size, options, out_model));
}

void weft_model_retain(weft_model *model) {
  if (model) model->references++;
}

void weft_model_release(weft_model *model) {
  if (!model || --model->references > 0) return;
  size_variants_destroy(model->variants);
  plan_destroy(model->plan);
  /* Deferred parts of the graph hold plans, which need the device. */
  graph_destroy(model->graph);
  mapped_file_close(&model->cached);
  source_loan_release(model->loan);
  devices_close(model->device);
  memory_free(model);
}

const plan *model_plan(const weft_model *model) {
  return model->plan;
}

size_variants *model_size_variants(const weft_model *model) {
  return model->variants;
}

size_t weft_model_input_count(const weft_model *model) {
  return model ? (size_t)(model->graph->inputs.count - model->graph->second_inputs) : 0;
}

size_t weft_model_output_count(const weft_model *model) {
  return model ? (size_t)(model->graph->outputs.count - model->graph->second_outputs) : 0;
}

size_t weft_model_step_count(const weft_model *model) {
  return model ? (size_t)model->plan->steps.count : 0;
}

const weft_value_info *weft_model_input(const weft_model *model, size_t index) {
  return index < weft_model_input_count(model) ? &model->inputs[index] : NULL;
}

const weft_value_info *weft_model_output(const weft_model *model, size_t index) {
  return index < weft_model_output_count(model) ? &model->outputs[index] : NULL;
}

const weft_step_info *weft_model_step(const weft_model *model, size_t index) {
  return index < weft_model_step_count(model) ? &model->steps[index] : NULL;
}

weft_status weft_model_find_input(const weft_model *model, const char *name, size_t *out_index) {
  API_REQUIRE(model);
  API_REQUIRE(name);
  API_REQUIRE(out_index);
  return api_find_port(model->inputs, weft_model_input_count(model), "input", name, out_index);
}

weft_status weft_model_find_output(const weft_model *model, const char *name, size_t *out_index) {
  API_REQUIRE(model);
  API_REQUIRE(name);
  API_REQUIRE(out_index);
  return api_find_port(model->outputs, weft_model_output_count(model), "output", name, out_index);
}

bool weft_model_metadata(const weft_model *model, size_t index, const char **out_key,
                         const char **out_value) {
  return model && api_metadata(model->graph, index, out_key, out_value);
}

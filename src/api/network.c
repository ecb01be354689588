/* Networks: loading, describing and compiling them. */
#include <stdatomic.h>

#include "api/arguments.h"
#include "api/describe.h"
#include "api/load.h"
#include "api/model_handle.h"
#include "api/network_handle.h"
#include "base/integer.h"
#include "base/stop.h"
#include "graph/flops.h"

/* It lies in its graph's arena. */
struct weft_network {
  atomic_int references;
  graph *graph;
  source_files files; /* none if it was built */
  source_loan *loan;  /* of those */
  weft_value_info *inputs, *outputs;
  weft_node_info *nodes;
  double flops;
  weft_model_options options; /* that it was loaded with */
};

/* These give NULL or false when memory runs out. */

/* `by_id` has an entry for each value of the graph, whose name is NULL until it is described. */
static const weft_value_info **describe_values(graph *g, value_list values,
                                               weft_value_info *by_id) {
  const weft_value_info **infos = ARENA_NEW(g->memory, const weft_value_info *, values.count);
  for (int i = 0; infos && i < values.count; i++) {
    const value *v = values.items[i];
    if (!v) continue;
    infos[i] = &by_id[v->id];
    if (infos[i]->name) continue;
    const char *name = v->name ? v->name : arena_format(g->memory, "%%%d", v->id);
    if (!name || !api_describe_value(g, name, v, &by_id[v->id])) return NULL;
  }
  return infos;
}

/* Gives each symbol the value 1, or the nearest that its bounds allow. */
static const int64_t *bind_to_one(graph *g) {
  int64_t *binding = ARENA_NEW(g->memory, int64_t, g->dims->expressions.count);
  if (!binding) return NULL;
  for (int i = 0; i < g->dims->expressions.count; i++) {
    const dim_expression *e = &g->dims->expressions.items[i];
    if (e->kind == DIM_SYMBOL) binding[i] = clamp_i64(1, e->low, e->high);
  }
  dim_evaluate(g->dims, binding);
  return binding;
}

static bool describe_nodes(weft_network *network) {
  graph *g = network->graph;
  weft_value_info *by_id = ARENA_NEW(g->memory, weft_value_info, graph_value_count(g));
  const int64_t *binding = bind_to_one(g);
  network->nodes = ARENA_NEW(g->memory, weft_node_info, g->nodes.count);
  if (!by_id || !binding || !network->nodes) return false;
  for (int i = 0; i < g->nodes.count; i++) {
    const node *n = g->nodes.items[i];
    weft_node_info *info = &network->nodes[i];
    *info = (weft_node_info){
        .operation = op_get(n->op)->name,
        .label = n->label,
        .inputs = describe_values(g, n->inputs, by_id),
        .outputs = describe_values(g, n->outputs, by_id),
        .input_count = n->inputs.count,
        .output_count = n->outputs.count,
        .flops = node_flops(n, binding),
    };
    if (!info->inputs || !info->outputs) return false;
    network->flops += info->flops;
  }
  return true;
}

static weft_status describe_graph(graph *g, weft_network **out_network) {
  graph_prune(g);
  TRY(graph_take_status(g));
  weft_network *network = ARENA_NEW(g->memory, weft_network, 1);
  TRY_ALLOC(network);
  atomic_init(&network->references, 1);
  network->graph = g;
  network->inputs = api_describe_ports(g, g->inputs.items, g->inputs.count);
  network->outputs = api_describe_ports(g, g->outputs.items, g->outputs.count);
  TRY_ALLOC(network->inputs && network->outputs && describe_nodes(network));
  *out_network = network;
  return WEFT_OK;
}

weft_status network_from_graph(graph *g, weft_network **out_network) {
  weft_status status = describe_graph(g, out_network);
  if (status != WEFT_OK) graph_destroy(g);
  return status;
}

graph *network_graph(const weft_network *network) {
  return network->graph;
}

const source_files *network_files(const weft_network *network) {
  return &network->files;
}

const weft_model_options *network_options(const weft_network *network) {
  return &network->options;
}

static weft_status load(const char *path, const void *data, size_t size,
                        const weft_model_options *given, weft_network **out_network) {
  weft_model_options options;
  TRY(api_read_model_options(given, &options));
  graph *g;
  source_files files = {.copy_budget = options.copy_weights ? SIZE_MAX : 0};
  TRY(api_read_graph(path, data, size, &options, &files, NULL, &g));
  TRY(network_from_graph(g, out_network));
  source_files_hold(&files);
  (*out_network)->files = files;
  weft_status status = api_copy_model_options(&options, g->memory, &(*out_network)->options);
  if (status == WEFT_OK) status = source_loan_create(&(*out_network)->files, &(*out_network)->loan);
  if (status == WEFT_OK) return WEFT_OK;
  weft_network_release(*out_network);
  *out_network = NULL;
  return status;
}

weft_status weft_network_load(const char *path, const weft_model_options *options,
                              weft_network **out_network) {
  API_CLEAR(out_network);
  API_REQUIRE(path);
  return STOPPABLE_LOAD(load(path, NULL, 0, options, out_network));
}

weft_status weft_network_load_memory(const void *data, size_t size,
                                     const weft_model_options *options,
                                     weft_network **out_network) {
  API_CLEAR(out_network);
  API_REQUIRE(data);
  return STOPPABLE_LOAD(load(NULL, data, size, options, out_network));
}

weft_status weft_network_compile(const weft_network *network, const weft_model_options *given,
                                 weft_model **out_model) {
  API_CLEAR(out_model);
  API_REQUIRE(network);
  if (!network->files.model) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR,
                     "the network was built, not loaded; compile it with weft_builder_build");
  }
  weft_model_options options;
  TRY(api_read_model_options(given, &options));
  options.copy_weights = true; /* The model may outlive the network. */
  TRY(source_files_check_unchanged(&network->files));
  const model_origin origin = {&options, .earlier = &network->files, network->loan};
  TRY(STOPPABLE_LOAD(model_load(&origin, out_model)));
  /* A write that came while compiling would have mixed two models. */
  const weft_status status = source_files_check_unchanged(&network->files);
  if (status == WEFT_OK) return WEFT_OK;
  weft_model_release(*out_model);
  *out_model = NULL;
  return status;
}

uint64_t weft_network_file_bytes(const weft_network *network) {
  return network ? source_files_bytes(&network->files) : 0;
}

size_t weft_network_default_count(const weft_network *network) {
  return network ? (size_t)network->graph->default_count : 0;
}

void weft_network_retain(weft_network *network) {
  if (network) atomic_fetch_add(&network->references, 1);
}

void weft_network_release(weft_network *network) {
  if (!network || atomic_fetch_sub(&network->references, 1) != 1) return;
  source_loan_end(network->loan);
  source_files_release(&network->files);
  graph_destroy(network->graph);
}

size_t weft_network_input_count(const weft_network *network) {
  return network ? (size_t)(network->graph->inputs.count - network->graph->second_inputs) : 0;
}

size_t weft_network_output_count(const weft_network *network) {
  return network ? (size_t)(network->graph->outputs.count - network->graph->second_outputs) : 0;
}

const weft_value_info *weft_network_input(const weft_network *network, size_t index) {
  return index < weft_network_input_count(network) ? &network->inputs[index] : NULL;
}

const weft_value_info *weft_network_output(const weft_network *network, size_t index) {
  return index < weft_network_output_count(network) ? &network->outputs[index] : NULL;
}

bool weft_network_metadata(const weft_network *network, size_t index, const char **out_key,
                           const char **out_value) {
  return network && api_metadata(network->graph, index, out_key, out_value);
}

size_t weft_network_node_count(const weft_network *network) {
  return network ? (size_t)network->graph->nodes.count : 0;
}

const weft_node_info *weft_network_node(const weft_network *network, size_t index) {
  return index < weft_network_node_count(network) ? &network->nodes[index] : NULL;
}

double weft_network_flops(const weft_network *network) {
  return network ? network->flops : 0;
}

#include "runtime/compile/transfer.h"

#include "base/integer.h"

/* The host's side has a place too if the caller keeps that input or output on the device. */
static weft_status run_upload(step_call *call) {
  const device_memory_ops *memory = call->step->device->ops->memory;
  size_t bytes = tensor_bytes(call->inputs);
  const device_address *places = call->places;
  if (places[0].block) return memory->copy(call->queue, places[1], places[0], bytes);
  return memory->upload(call->queue, places[1], call->inputs->data, bytes, call->threads);
}

static weft_status run_download(step_call *call) {
  const device_memory_ops *memory = call->step->device->ops->memory;
  size_t bytes = tensor_bytes(call->inputs);
  const device_address *places = call->places;
  if (places[1].block) return memory->copy(call->queue, places[1], places[0], bytes);
  return memory->download(call->queue, call->outputs->data, places[0], bytes, call->threads);
}

static const step_kind upload_kind = {"upload", .run = run_upload};
static const step_kind download_kind = {"download", .run = run_download};

bool transfer_is_on_device(const step *s, int operand) {
  if (s->kind == &upload_kind) return operand == 1;
  if (s->kind == &download_kind) return operand == 0;
  return device_memory(s->device) != NULL;
}

size_t transfer_padded_size(size_t bytes) {
  return (size_t)round_up(max_i64((int64_t)bytes, 1), DEVICE_ALIGNMENT);
}

/* A value is on the host unless a device's step has made it. */
typedef enum { HOST_ONLY, DEVICE_ONLY, BOTH_SIDES } residence;

static void bring(lowering *l, residence *where, const value *v, bool to_device) {
  if (!v || v->data || where[v->id] != (to_device ? HOST_ONLY : DEVICE_ONLY)) return;
  where[v->id] = BOTH_SIDES;
  const char *label = v->name ? v->name : v->producer ? v->producer->label : "";
  const node *n = arena_copy(l->graph->memory, &(node){OP_IDENTITY, .label = label}, 1, sizeof *n);
  step *s = lowering_add_step(l, to_device ? &upload_kind : &download_kind, n, 1, 1, 0);
  if (s) s->inputs[0] = s->outputs[0] = view_whole(l->graph, v);
}

/* `forward` gets the steps in running order. It shares those of `backward`. */
static void interleave(const plan *p, const lowering *backward, lowering *forward,
                       residence *where) {
  graph *g = p->graph;
  for (int i = backward->steps.count - 1; i >= 0; i--) {
    step *s = backward->steps.items[i];
    bool on_device = device_memory(s->device) != NULL;
    for (int k = 0; k < s->input_count; k++) bring(forward, where, s->inputs[k].base, on_device);
    for (int k = 0; k < s->output_count && on_device; k++) {
      where[s->outputs[k].base->id] = DEVICE_ONLY;
    }
    if (!VECTOR_PUSH(&forward->steps, s)) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  }
  for (int i = 0; i < g->outputs.count; i++) bring(forward, where, p->outputs[i].view.base, false);
}

void transfer_add_steps(const plan *p, lowering *l) {
  graph *g = p->graph;
  lowering forward = {g, p->options.device};
  residence *where = memory_alloc_zeroed((size_t)graph_value_count(g), sizeof *where);
  if (graph_try(g, where ? WEFT_OK : WEFT_OUT_OF_MEMORY_ERROR)) interleave(p, l, &forward, where);
  memory_free(where);
  if (graph_failed(g)) {
    VECTOR_FREE(&forward.steps);
    return;
  }
  VECTOR_FREE(&l->steps);
  l->steps = forward.steps;
  step **steps = l->steps.items;
  for (int i = 0, j = l->steps.count - 1; i < j; i++, j--) {
    step *earlier = steps[i];
    steps[i] = steps[j];
    steps[j] = earlier;
  }
}

static weft_status upload_constants(const plan *p, device_queue *queue, const team *threads) {
  const device_memory_ops *memory = p->options.device->ops->memory;
  for (int i = 0; i < p->buffers.count; i++) {
    const plan_buffer *b = &p->buffers.items[i];
    if (b->kind != BUFFER_DEVICE_CONSTANT) continue;
    device_address to = {p->device_constants, b->offset};
    TRY(memory->upload(queue, to, b->value->data, value_bytes(b->value), threads));
  }
  return memory->finish(queue);
}

weft_status transfer_constants(plan *p, const team *threads) {
  device *d = p->options.device;
  size_t bytes = 0;
  for (int i = 0; i < p->buffers.count; i++) {
    plan_buffer *b = &p->buffers.items[i];
    if (b->kind != BUFFER_DEVICE_CONSTANT) continue;
    b->offset = bytes;
    bytes += transfer_padded_size(value_bytes(b->value));
  }
  if (bytes == 0) return WEFT_OK;
  device_queue *queue = NULL;
  TRY(error_context(d->ops->memory->allocate(d, bytes, &p->device_constants), "the weights"));
  TRY(d->ops->memory->create_queue(d, &queue));
  weft_status status = upload_constants(p, queue, threads);
  d->ops->memory->destroy_queue(queue);
  return status;
}

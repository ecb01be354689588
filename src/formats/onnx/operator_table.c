#include "formats/onnx/operator_table.h"

#include <string.h>

/* A later opset than `last_opset` may give an operator another meaning. */
typedef struct {
  const char *name;
  int last_opset;
  const onnx_operator *const *families; /* ends with NULL */
} operator_domain;

static const operator_domain domains[] = {
    {ONNX_DEFAULT_DOMAIN, 29,
     (const onnx_operator *const[]){
         onnx_activation_operators,  onnx_arithmetic_operators,
         onnx_attention_operators,   onnx_constant_operators,
         onnx_convolution_operators, onnx_einsum_operators,
         onnx_gguf_operators,        onnx_if_operators,
         onnx_indexing_operators,    onnx_loop_operators,
         onnx_loss_operators,        onnx_normalization_operators,
         onnx_packing_operators,     onnx_pooling_operators,
         onnx_product_operators,     onnx_quantization_operators,
         onnx_random_operators,      onnx_recurrent_operators,
         onnx_reduction_operators,   onnx_resize_operators,
         onnx_retired_operators,     onnx_sampling_operators,
         onnx_scan_operators,        onnx_sequence_map_operators,
         onnx_selection_operators,   onnx_sequence_operators,
         onnx_shape_operators,       onnx_signal_operators,
         onnx_slicing_operators,     onnx_stateful_operators,
         onnx_string_operators,      NULL,
     }},
    {"ai.onnx.preview", 1, (const onnx_operator *const[]){onnx_preview_operators, NULL}},
    {"ai.onnx.ml", 5,
     (const onnx_operator *const[]){
         ml_category_operators,
         ml_feature_operators,
         ml_linear_operators,
         ml_tree_operators,
         NULL,
     }},
    {"com.microsoft", 1,
     (const onnx_operator *const[]){
         microsoft_attention_operators,
         microsoft_expert_operators,
         microsoft_stateful_operators,
         microsoft_fused_operators,
         microsoft_gguf_operators,
         microsoft_group_operators,
         microsoft_packed_operators,
         microsoft_quantized_operators,
         microsoft_recurrent_operators,
         microsoft_rotary_operators,
         microsoft_sparse_operators,
         microsoft_stream_operators,
         microsoft_string_operators,
         microsoft_tensor_operators,
         microsoft_token_operators,
         NULL,
     }},
};

static const char SEARCH_LEFT_OUT[] = "search operators are left out, so export the decoder alone";

/* What is left out on purpose. A NULL name stands for a whole domain. */
static const struct {
  const char *domain, *name, *reason;
} left_out[] = {
    {"ai.onnx.preview.training", NULL, "training is left out"},
    {"ai.onnx.training", NULL, "training is left out"},
    {ONNX_DEFAULT_DOMAIN, "ImageDecoder", "decoding pictures is left out, so feed the pixels"},
    {"com.microsoft", "BeamSearch", SEARCH_LEFT_OUT},
    {"com.microsoft", "GreedySearch", SEARCH_LEFT_OUT},
    {"com.microsoft", "Sampling", SEARCH_LEFT_OUT},
    {"com.microsoft", "WhisperBeamSearch", SEARCH_LEFT_OUT},
    {"com.microsoft.nchwc", NULL,
     "the nchwc domain, which ONNX Runtime writes for one CPU, is left out; use the model that it "
     "was optimised from"},
};

static const char *reason_left_out(const node_proto *proto) {
  for (int i = 0; i < COUNT_OF(left_out); i++) {
    if (strcmp(left_out[i].domain, proto->domain) != 0) continue;
    if (!left_out[i].name || !strcmp(left_out[i].name, proto->op_type)) return left_out[i].reason;
  }
  return NULL;
}

static const operator_domain *find_domain(const node_proto *proto) {
  for (int i = 0; i < COUNT_OF(domains); i++) {
    if (!strcmp(domains[i].name, proto->domain)) return &domains[i];
  }
  return NULL;
}

/* The row of this name, whatever the opset. `domain` may be NULL. */
static const onnx_operator *named_row(const operator_domain *domain, const char *name) {
  for (int i = 0; domain && domain->families[i]; i++) {
    for (const onnx_operator *row = domain->families[i]; row->name; row++) {
      if (!strcmp(row->name, name)) return row;
    }
  }
  return NULL;
}

static const onnx_operator *find_row(const node_proto *proto) {
  const operator_domain *domain = find_domain(proto);
  const onnx_operator *row = named_row(domain, proto->op_type);
  return row && proto->opset >= row->since && proto->opset <= domain->last_opset ? row : NULL;
}

void onnx_import_as(onnx_node *n, const char *name, int opset) {
  const onnx_operator *row = named_row(&domains[0], name);
  n->opset = opset;
  n->variant = row->variant;
  row->import(n);
  n->opset = n->proto->opset;
}

static weft_status count_uses(const model_proto *model, arena *memory, map *by_key, text *key,
                              operator_use **last_use) {
  for (node_proto *proto = model->nodes; proto; proto = proto->next) {
    key->length = 0;
    text_format(key, "%s\n%s\n%d", proto->domain, proto->op_type, proto->opset);
    TRY_ALLOC(!key->exhausted);
    operator_use *use = map_get(by_key, key->bytes, key->length);
    proto->row = use ? use->first->row : find_row(proto);
    if (!use) {
      const char *kept = arena_string(memory, key->bytes, key->length);
      use = *last_use = ARENA_NEW(memory, operator_use, 1);
      TRY_ALLOC(kept && use && map_put(by_key, kept, key->length, use));
      use->first = proto;
      last_use = &use->next;
    }
    use->count++;
  }
  return WEFT_OK;
}

weft_status onnx_list_operators(const model_proto *model, arena *memory, operator_use **out_uses) {
  map by_key = {0};
  text key = {0};
  *out_uses = NULL;
  weft_status status = count_uses(model, memory, &by_key, &key, out_uses);
  map_free(&by_key);
  text_free(&key);
  return status;
}

static weft_status refuse_newer_opsets(const operator_use *uses) {
  for (const operator_use *use = uses; use; use = use->next) {
    const operator_domain *domain = find_domain(use->first);
    if (!domain || use->first->opset <= domain->last_opset) continue;
    return error_set(WEFT_NOT_SUPPORTED_ERROR,
                     "the model uses opset %d of %s, which is newer than the last that this "
                     "release knows, %d; export it with an older opset",
                     use->first->opset, domain->name, domain->last_opset);
  }
  return WEFT_OK;
}

weft_status onnx_refuse_unsupported(const operator_use *uses) {
  TRY(refuse_newer_opsets(uses));
  text list = {0};
  int count = 0;
  for (const operator_use *use = uses; use; use = use->next) {
    const node_proto *proto = use->first;
    if (proto->row) continue;
    count++;
    text_format(&list, "\n  %s (domain %s, opset %d) at node '%s'", proto->op_type, proto->domain,
                proto->opset, proto->label);
    if (use->count > 1) text_format(&list, " and %zu more", use->count - 1);
    const char *reason = reason_left_out(proto);
    if (reason) text_format(&list, "; %s", reason);
    const operator_domain *domain = find_domain(proto);
    const onnx_operator *row = named_row(domain, proto->op_type);
    if (row) text_format(&list, "; expected opset %d to %d", row->since, domain->last_opset);
  }
  weft_status status = list.exhausted ? WEFT_OUT_OF_MEMORY_ERROR : WEFT_OK;
  if (count > 0 && status == WEFT_OK) {
    status = error_set(WEFT_NOT_SUPPORTED_ERROR, "the model has %d unsupported operator%s:%s",
                       count, count == 1 ? "" : "s", text_string(&list));
  }
  text_free(&list);
  return status;
}

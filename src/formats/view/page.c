#include "formats/view/page.h"

#include <inttypes.h>
#include <string.h>

#include "formats/paths.h"
#include "graph/strings.h"
#include "viewer_files.h"

/* The most elements of a constant that are shown. */
enum { PREVIEW_ELEMENTS = 12 };

void page_set_string(const page *p, item *object, const char *key, const char *string) {
  item_set(object, key, item_string(p->memory, string));
}

item *page_set_list(const page *p, item *object, const char *key) {
  return item_set(object, key, item_new(p->memory, ITEM_ARRAY));
}

void page_set_text(const page *p, item *object, const char *key, text *t) {
  page_set_string(p, object, key, arena_string(p->memory, text_string(t), t->length));
  p->memory->exhausted |= t->exhausted;
  text_free(t);
}

item *page_append(const page *p, item *array) {
  return item_append(array, item_new(p->memory, ITEM_OBJECT));
}

void page_print_number(number x, text *out) {
  if (x.kind == NUMBER_REAL) {
    text_format(out, "%.6g", x.real);
  } else {
    text_format(out, x.kind == NUMBER_UNSIGNED ? "%" PRIu64 : "%" PRId64, x.integer);
  }
}

static void set_preview(const page *p, item *entry, const value *constant) {
  text out = {0};
  int64_t count = value_count(p->graph, constant);
  for (int i = 0; i < count && i < PREVIEW_ELEMENTS; i++) {
    if (value_has_numbers(constant)) {
      page_print_number(element_number(constant->type, constant->data, i), &out);
    } else {
      text_format(&out, "\"%s\"", element_string(constant->data, i));
    }
    if (i + 1 < count) text_format(&out, i + 1 < PREVIEW_ELEMENTS ? ", " : ", ...");
  }
  page_set_text(p, entry, "elements", &out);
}

int page_add_named(const page *p, const char *name, const char *type, const char *shape) {
  item *entry = page_append(p, p->values);
  page_set_string(p, entry, "name", name ? name : "");
  page_set_string(p, entry, "type", type);
  page_set_string(p, entry, "shape", shape);
  return p->values->count - 1;
}

int page_add_value(const page *p, const char *name, const value *v) {
  const int index =
      page_add_named(p, name, type_name(v->type), graph_shape_text(p->graph, v->rank, v->shape));
  if (!v->data || graph_failed(p->graph)) return index;
  set_preview(p, p->values->last, v);
  if (value_has_numbers(v) && value_count(p->graph, v) > 1)
    page_set_statistics(p, p->values->last, v);
  return index;
}

void page_add_use(const page *p, item *uses, const char *role, int index) {
  item *use = page_append(p, uses);
  page_set_string(p, use, "role", role);
  item_set(use, "value", item_int(p->memory, index));
}

static void set_steps(const page *p, const weft_profile_entry *steps, size_t count) {
  item *list = page_set_list(p, p->model, "steps");
  for (size_t i = 0; i < count; i++) {
    item *entry = page_append(p, list);
    page_set_string(p, entry, "kernel", steps[i].step.kernel);
    page_set_string(p, entry, "label", steps[i].step.label);
    item_set(entry, "seconds", item_number(p->memory, REAL_NUMBER(steps[i].own_seconds)));
    item_set(entry, "depth", item_int(p->memory, (int64_t)steps[i].depth));
    item_set(entry, "isProduct", item_bool(p->memory, steps[i].cost.flops > 0));
  }
}

page page_begin(const model_target *target) {
  graph *g = target->graph;
  page p = {g, g->memory, item_new(g->memory, ITEM_OBJECT)};
  const weft_save_options *options = target->options;
  page_set_string(&p, p.model, "title",
                  path_with_extension(g->memory, path_file_name(target->path), ""));
  page_set_string(&p, p.model, "note", options->note ? options->note : "");
  set_steps(&p, options->profile, options->profile ? options->profile_count : 0);
  p.values = page_set_list(&p, p.model, "values");
  p.graphs = page_set_list(&p, p.model, "graphs");
  return p;
}

static void write_string(output_file *file, const void *string) {
  output_file_write(file, string, strlen(string));
}

weft_status page_write(const page *p, model_target *target) {
  TRY(graph_take_status(p->graph));
  output_file *file = &target->files.files[0];
  write_string(file, page_html);
  write_string(file, "<style>\n");
  write_string(file, page_css);
  write_string(file, "</style>\n<script id=\"model\" type=\"application/json\">\n");
  TRY(target_write_json(file, p->model, 0));
  write_string(file, "</script>\n<script>\n");
  write_string(file, page_js);
  write_string(file, "</script>\n");
  return WEFT_OK;
}

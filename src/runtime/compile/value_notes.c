#include "runtime/compile/value_notes.h"

value_note *note_of(value_notes *notes, const value *v) {
  value_note *note = map_get(&notes->by_id, &v->id, sizeof v->id);
  if (note) return note;
  note = ARENA_NEW(&notes->memory, value_note, 1);
  if (note && map_put(&notes->by_id, &v->id, sizeof v->id, note)) return note;
  graph_try(notes->graph, WEFT_OUT_OF_MEMORY_ERROR);
  notes->spare = (value_note){0};
  return &notes->spare;
}

void value_notes_free(value_notes *notes) {
  map_free(&notes->by_id);
  arena_free(&notes->memory);
}

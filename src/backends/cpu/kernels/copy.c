#include "backends/cpu/kernels/copy.h"

#include "backends/cpu/kernels/simd.h"

/* A loop of this fixed length over elements is one that compilers turn into shuffles. */
enum { RUN = 32, SHORT_COPY_BYTES = 256 };

/* Two moves of `size` that overlap cover anything up to twice that. */
INLINE void copy_ends(char *to, const char *from, int64_t bytes, int size) {
  memcpy(to, from, size);
  memcpy(to + bytes - size, from + bytes - size, size);
}

INLINE void copy_bytes(char *to, const char *from, int64_t bytes) {
  if (bytes > SHORT_COPY_BYTES) {
    memcpy(to, from, (size_t)bytes);
  } else if (bytes >= 32) {
    for (int64_t at = 0; at < bytes - 32; at += 32) memcpy(to + at, from + at, 32);
    memcpy(to + bytes - 32, from + bytes - 32, 32);
  } else if (bytes >= 16) {
    copy_ends(to, from, bytes, 16);
  } else if (bytes >= 8) {
    copy_ends(to, from, bytes, 8);
  } else if (bytes >= 4) {
    copy_ends(to, from, bytes, 4);
  } else if (bytes >= 2) {
    copy_ends(to, from, bytes, 2);
  } else if (bytes == 1) {
    *to = *from;
  }
}

INLINE raw_plane moved(raw_plane p, int64_t row, int64_t column, int size) {
  p.data += (row * p.row_stride + column * p.column_stride) * size;
  return p;
}

INLINE raw_plane transposed(raw_plane p) {
  return (raw_plane){p.data, p.column_stride, p.row_stride};
}

INLINE void copy_one_by_one(raw_plane to, raw_plane from, int64_t rows, int64_t columns, int size) {
  for (int64_t r = 0; r < rows; r++) {
    char *target = moved(to, r, 0, size).data;
    const char *source = moved(from, r, 0, size).data;
    for (int64_t c = 0; c < columns; c++) {
      memcpy(target + c * to.column_stride * size, source + c * from.column_stride * size, size);
    }
  }
}

static void copy_elements(raw_plane to, raw_plane from, int64_t rows, int64_t columns, int size) {
  if (columns < 8 && columns < rows) {
    copy_elements(transposed(to), transposed(from), columns, rows, size);
  } else if (size == 4) {
    copy_one_by_one(to, from, rows, columns, 4);
  } else if (size == 8) {
    copy_one_by_one(to, from, rows, columns, 8);
  } else if (size == 2) {
    copy_one_by_one(to, from, rows, columns, 2);
  } else {
    copy_one_by_one(to, from, rows, columns, 1);
  }
}

typedef uint64_t words __attribute__((vector_size(32)));

/* Each row, of at least sizeof(words) bytes, repeats one element. */
static void fill_rows(raw_plane to, raw_plane from, int64_t rows, int64_t bytes, int size) {
  for (int64_t r = 0; r < rows; r++) {
    const char *source = moved(from, r, 0, size).data;
    uint32_t half = (uint8_t)*source * 0x01010101u;
    if (size == 2) half = ((uint8_t)source[0] | (uint8_t)source[1] << 8) * 0x00010001u;
    if (size == 4) memcpy(&half, source, sizeof half);
    uint64_t word = half | (uint64_t)half << 32;
    if (size == 8) memcpy(&word, source, sizeof word);
    words pattern = {word, word, word, word};
    char *target = moved(to, r, 0, size).data, *last = target + bytes - sizeof pattern;
    for (; target < last; target += sizeof pattern) memcpy(target, &pattern, sizeof pattern);
    memcpy(last, &pattern, sizeof pattern);
  }
}

/* Defines loops over elements of `bits` that make `ways` rows from one, and one from `ways`. */
#define WEAVERS(bits, ways)                                                                   \
  static void weave_##bits##_##ways(void *restrict woven, const void *restrict rows,          \
                                    int64_t stride) {                                         \
    for (int i = 0; i < RUN; i++) {                                                           \
      UNROLL for (int k = 0; k < (ways); k++) {                                               \
        ((loose##bits *)woven)[i * (ways) + k] = ((const loose##bits *)rows)[k * stride + i]; \
      }                                                                                       \
    }                                                                                         \
  }                                                                                           \
  static void unweave_##bits##_##ways(void *restrict rows, const void *restrict woven,        \
                                      int64_t stride) {                                       \
    loose##bits parts[ways][RUN];                                                             \
    for (int i = 0; i < RUN; i++) {                                                           \
      UNROLL for (int k = 0; k < (ways); k++) {                                               \
        parts[k][i] = ((const loose##bits *)woven)[i * (ways) + k];                           \
      }                                                                                       \
    }                                                                                         \
    UNROLL for (int k = 0; k < (ways); k++) {                                                 \
      memcpy((loose##bits *)rows + k * stride, parts[k], sizeof parts[k]);                    \
    }                                                                                         \
  }

typedef uint8_t loose8;
typedef uint32_t loose32 __attribute__((aligned(1), may_alias));
WEAVERS(8, 2)
WEAVERS(8, 3)
WEAVERS(8, 4)
WEAVERS(32, 2)
WEAVERS(32, 3)
WEAVERS(32, 4)

typedef void weaver(void *to, const void *from, int64_t stride);

/* Transposes runs along the long side of a matrix whose other is 2 to 4 elements of 1 or 4
 * bytes, such as an image's channels. The last run overlaps the one before. */
static void transpose_narrow(raw_plane to, raw_plane from, int64_t length, int64_t ways,
                             bool to_woven, int size) {
  static weaver *const weavers[2][2][3] = {
      {{unweave_8_2, unweave_8_3, unweave_8_4}, {unweave_32_2, unweave_32_3, unweave_32_4}},
      {{weave_8_2, weave_8_3, weave_8_4}, {weave_32_2, weave_32_3, weave_32_4}}};
  weaver *run = weavers[to_woven][size == 4][ways - 2];
  if (length < RUN) {
    copy_elements(to, from, length, ways, size);
    return;
  }
  for (int64_t next = 0; next < length; next += RUN) {
    const int64_t at = next + RUN <= length ? next : length - RUN;
    run(moved(to, at, 0, size).data, moved(from, at, 0, size).data,
        (to_woven ? from : to).column_stride);
  }
}

/* Up to LANES rows and columns of 4-byte elements. */
INLINE void transpose_words(raw_plane to, raw_plane from, int64_t rows, int64_t columns) {
  vfloat square[LANES];
  const char *source = from.data;
  UNROLL for (int i = 0; i < LANES; i++) {
    square[i] = rows == LANES ? v_load(source) : v_load_part(source, rows);
    if (i + 1 < columns) source += from.column_stride * 4;
  }
  v_transpose(square);
  UNROLL for (int i = 0; i < LANES; i++) {
    if (i < rows) v_store_up_to(to.data + i * to.row_stride * 4, square[i], columns);
  }
}

typedef uint8_t bytes16 __attribute__((vector_size(16)));
#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (bytes16){__VA_ARGS__})
#endif

/* The elements of the low or high halves of `a` and `b` in turn. */
INLINE bytes16 zip(bytes16 a, bytes16 b, bool high, int size) {
  if (size == 1) {
    return high ? SHUFFLE(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)
                : SHUFFLE(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  }
  return high ? SHUFFLE(a, b, 8, 9, 24, 25, 10, 11, 26, 27, 12, 13, 28, 29, 14, 15, 30, 31)
              : SHUFFLE(a, b, 0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23);
}

/* A square of 1- or 2-byte elements whose rows have 16 bytes. */
INLINE void transpose_small(raw_plane to, raw_plane from, int size) {
  const int side = 16 / size;
  bytes16 square[16], zipped[16];
  UNROLL for (int i = 0; i < side; i++) memcpy(&square[i], moved(from, 0, i, size).data, 16);
  for (int round = 1; round < side; round *= 2) {
    UNROLL for (int i = 0; i < side; i++) {
      zipped[i] = zip(square[i / 2], square[(i + side) / 2], i % 2, size);
    }
    UNROLL for (int i = 0; i < side; i++) square[i] = zipped[i];
  }
  UNROLL for (int i = 0; i < side; i++) memcpy(moved(to, i, 0, size).data, &square[i], 16);
}

static void transpose(raw_plane to, raw_plane from, int64_t rows, int64_t columns, int size) {
  int64_t side = size == 4 ? LANES : 16 / size;
  for (int64_t r = 0; r < rows; r += side) {
    for (int64_t c = 0; c < columns; c += side) {
      raw_plane target = moved(to, r, c, size), source = moved(from, r, c, size);
      int64_t height = rows - r < side ? rows - r : side;
      int64_t width = columns - c < side ? columns - c : side;
      if (height == side && width == side) {
        if (size == 4) transpose_words(target, source, LANES, LANES);
        if (size == 2) transpose_small(target, source, 2);
        if (size == 1) transpose_small(target, source, 1);
      } else if (LANES == 16 && size == 4 && height * width >= 64) {
        transpose_words(target, source, height, width);
      } else {
        copy_elements(target, source, height, width, size);
      }
    }
  }
}

/* Rows of more than LANES 4-byte elements that are read backwards, or every other one. The last
 * vector overlaps the one before, and touches nothing after the last element. */
static void copy_stepped_words(raw_plane to, raw_plane from, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; r++) {
    for (int64_t next = 0; next < columns; next += LANES) {
      const bool is_last = next + LANES >= columns;
      const int64_t c = is_last ? columns - LANES : next;
      const char *source = moved(from, r, c, 4).data;
      vfloat x;
      if (from.column_stride != 2) {
        x = v_load(source + 4 - sizeof x);
        x = v_pick(x, x, LANES - 1 - v_lane_numbers());
      } else if (is_last) {
        x = v_pick(v_load(source - 4), v_load(source - 4 + sizeof x), v_lane_numbers() * 2 + 1);
      } else {
        x = v_pick(v_load(source), v_load(source + sizeof x), v_lane_numbers() * 2);
      }
      v_store(moved(to, r, c, 4).data, x);
    }
  }
}

static void copy_block(const raw_plane *target, const raw_plane *source, int64_t rows,
                       int64_t columns, int size) {
  raw_plane to = *target, from = *source;
  int64_t step = from.column_stride;
  bool weaves = size == 1 || size == 4;
  if (to.column_stride != 1 || columns == 1) {
    copy_elements(to, from, rows, columns, size);
  } else if (step == 1) {
    for (int64_t r = 0; r < rows; r++) {
      copy_bytes(moved(to, r, 0, size).data, moved(from, r, 0, size).data, columns * size);
    }
  } else if (step == 0 && columns * size >= (int64_t)sizeof(words)) {
    fill_rows(to, from, rows, columns * size, size);
  } else if (from.row_stride == 1 && weaves && columns <= 4 && to.row_stride == columns) {
    transpose_narrow(to, from, rows, columns, true, size);
  } else if (from.row_stride == 1 && weaves && rows > 1 && rows <= 4 && step == rows) {
    transpose_narrow(transposed(to), transposed(from), columns, rows, false, size);
  } else if (from.row_stride == 1 && size < 8 && rows > 3 && columns > 3) {
    transpose(to, from, rows, columns, size);
  } else if (size == 4 && columns > LANES && (step == 2 || step == -1)) {
    copy_stepped_words(to, from, rows, columns);
  } else {
    copy_elements(to, from, rows, columns, size);
  }
}

INLINE void move_items(char *to, const char *from, const int64_t *offsets, int64_t count,
                       int64_t bytes, bool gathers) {
  for (int64_t i = 0; i < count; i++) {
    copy_bytes(to + (gathers ? i * bytes : offsets[i]), from + (gathers ? offsets[i] : i * bytes),
               bytes);
  }
}

static void gather(char *to, const char *from, const int64_t *offsets, int64_t count,
                   int64_t bytes) {
  if (bytes == 4) {
    move_items(to, from, offsets, count, 4, true);
  } else if (bytes == 1) {
    move_items(to, from, offsets, count, 1, true);
  } else {
    move_items(to, from, offsets, count, bytes, true);
  }
}

static void scatter(char *to, const char *from, const int64_t *offsets, int64_t count,
                    int64_t bytes) {
  if (bytes == 4) {
    move_items(to, from, offsets, count, 4, false);
  } else {
    move_items(to, from, offsets, count, bytes, false);
  }
}

const struct copy_kernels ISA_NAME(copy_kernels) = {copy_block, gather, scatter};

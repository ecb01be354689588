#include "picture.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/files.h"
#include "exif.h"
#include "phrases.h"
#include "report.h"

bool is_picture(const char *path) {
  file_status status;
  /* Looking at the start of a pipe would use it up. */
  FILE *file =
      file_status_of(path, &status) && file_is_plain(&status) ? os_open_stream(path, false) : NULL;
  if (!file) return false;
  char head[4] = "";
  bool whole = fread(head, sizeof head, 1, file);
  fclose(file);
  return whole && (memcmp(head, "\x89PNG", 4) == 0 || memcmp(head, "\xff\xd8\xff", 3) == 0);
}

#if WEFT_HAVE_STB
#include <stb_image.h>
#include <stb_image_resize.h>

enum { NO_AXIS = -1, LARGEST_RANK = 4, LARGEST_SIDE = 1 << 14 };

/* Where a picture lies in an input. Width follows height, and any other axis is a batch of one. */
typedef struct {
  int channel_axis, height_axis;
  int channels;
} picture_layout;

/* Each pixel has its colours and then its opacity. The sizes are those of the upright picture. */
typedef struct {
  uint8_t *pixels;
  int width, height, colours;
  orientation turn;
} picture;

typedef struct {
  int x, y, width, height;
} rectangle;

static bool is_channel_count(int64_t size) {
  return size == 1 || size == COLOUR_COUNT;
}

static bool find_layout(const weft_value_info *input, picture_layout *out) {
  int rank = input->rank;
  const int64_t *shape = input->shape;
  bool fits = rank >= 2 && rank <= LARGEST_RANK && (rank < LARGEST_RANK || shape[0] <= 1);
  if (fits && rank > 2 && is_channel_count(shape[rank - 3])) {
    *out = (picture_layout){rank - 3, rank - 2, (int)shape[rank - 3]};
  } else if (fits && rank > 2 && is_channel_count(shape[rank - 1])) {
    *out = (picture_layout){rank - 1, rank - 3, (int)shape[rank - 1]};
  } else if (fits && rank == LARGEST_RANK && shape[1] < 0) {
    *out = (picture_layout){1, 2, COLOUR_COUNT};
  } else if (fits && (rank == 2 ? shape[0] > 1 : rank == 3 && shape[0] < 0)) {
    *out = (picture_layout){NO_AXIS, rank - 2, 1};
  } else {
    fits = false;
  }
  for (int i = 0; fits && i < 2; i++) {
    fits = shape[out->height_axis + i] != 0 && shape[out->height_axis + i] <= LARGEST_SIDE;
  }
  return fits || fail(
                     "input '%s' is %s, expected the shape of one picture with 1 or 3 channels, "
                     "such as [1, 3, 224, 224] or [1, 224, 224, 3]",
                     input->name, describe_value(input).text);
}

static bool decode(const char *path, int colours, picture *out) {
  FILE *file = os_open_stream(path, false);
  if (!file) return fail("%s", strerror(errno));
  int width = 0, height = 0;
  uint8_t *pixels = stbi_load_from_file(file, &width, &height, NULL, colours + 1);
  orientation turn = exif_orientation(file);
  fclose(file);
  *out = (picture){pixels, turn.swap ? height : width, turn.swap ? width : height, colours, turn};
  return pixels || fail("the picture is cut off or damaged (%s)", stbi_failure_reason());
}

/* From 0 to 1, as seen against white. */
static float brightness(const picture *p, int x, int y, int colour) {
  size_t column = p->turn.flip_x ? p->width - 1 - x : x;
  size_t row = p->turn.flip_y ? p->height - 1 - y : y;
  size_t index = p->turn.swap ? column * p->height + row : row * p->width + column;
  const uint8_t *pixel = p->pixels + index * (p->colours + 1);
  float opacity = pixel[p->colours] / 255.0f;
  return pixel[colour] / 255.0f * opacity + (1 - opacity);
}

/* The largest central part that has the proportions `width` by `height`. */
static rectangle central_part(const picture *p, int width, int height) {
  double scale = fmin((double)p->width / width, (double)p->height / height);
  int part_width = (int)fmax(1, round(width * scale));
  int part_height = (int)fmax(1, round(height * scale));
  return (rectangle){(p->width - part_width) / 2, (p->height - part_height) / 2, part_width,
                     part_height};
}

/* One colour of `part`, resized bilinearly with antialiasing. For `free`; NULL after a failure. */
static float *resized_plane(const picture *p, rectangle part, int colour, int width, int height) {
  float *whole = allocate((size_t)part.width * part.height, sizeof(float));
  for (int y = 0; y < part.height; y++) {
    for (int x = 0; x < part.width; x++) {
      whole[(size_t)y * part.width + x] = brightness(p, part.x + x, part.y + y, colour);
    }
  }
  if (part.width == width && part.height == height) return whole;
  float *plane = allocate((size_t)width * height, sizeof(float));
  bool resized = stbir_resize_float_generic(whole, part.width, part.height, 0, plane, width, height,
                                            0, 1, STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP,
                                            STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, NULL);
  free(whole);
  if (resized) return plane;
  free(plane);
  return NULL;
}

/* Gives a float32 array, of whole numbers if the input takes integers. */
static bool arrange(const picture *p, const weft_value_info *input, picture_layout layout,
                    const settings *s, held_array *out) {
  const int64_t *sides = input->shape + layout.height_axis;
  int height = sides[0] < 0 ? p->height : (int)sides[0];
  int width = sides[1] < 0 ? p->width : (int)sides[1];
  int64_t shape[LARGEST_RANK] = {1, 1, 1, 1};
  shape[layout.height_axis] = height;
  shape[layout.height_axis + 1] = width;
  if (layout.channel_axis != NO_AXIS) shape[layout.channel_axis] = layout.channels;
  if (!held_array_create(WEFT_FLOAT32, input->rank, shape, out)) return false;

  rectangle part =
      s->crop ? central_part(p, width, height) : (rectangle){0, 0, p->width, p->height};
  bool real = is_float(input->type), scaled = s->given & FLAG(NORMALIZE);
  bool channels_last = layout.channel_axis > layout.height_axis;
  size_t area = (size_t)width * height;
  for (int channel = 0; channel < layout.channels; channel++) {
    int colour = s->bgr ? layout.channels - 1 - channel : channel;
    double mean = scaled ? s->normalize.mean[colour] : 0;
    double deviation = scaled ? s->normalize.deviation[colour] : real ? 1 : 1 / 255.0;
    float *plane = resized_plane(p, part, colour, width, height);
    if (!plane) return fail("out of memory while resizing the picture");
    for (size_t i = 0; i < area; i++) {
      double x = (plane[i] - mean) / deviation;
      size_t at = channels_last ? i * layout.channels + channel : channel * area + i;
      ((float *)out->data)[at] = (float)(real ? x : (double)llround(x));
    }
    free(plane);
  }
  return true;
}

bool picture_load(const char *path, const weft_value_info *input, const settings *s,
                  held_array *out) {
  picture_layout layout = {0};
  picture p = {0};
  held_array reals = {0};
  bool ok = find_layout(input, &layout) && decode(path, layout.channels, &p) &&
            arrange(&p, input, layout, s, &reals) &&
            (held_array_narrow(&reals.array, input->type, out) ||
             fail("%s; `weftnn run --normalize MEAN:STD` scales a picture", failure()));
  held_array_free(&reals);
  stbi_image_free(p.pixels);
  return ok || fail("%s: %s", path, failure());
}

#else

bool picture_load(const char *path, const weft_value_info *input, const settings *s,
                  held_array *out) {
  (void)input, (void)s, (void)out;
  return fail("%s: this build cannot read pictures; install libstb-dev and build again", path);
}

#endif

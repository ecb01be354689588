/* GLSL 4.3 compute shaders. The language has no narrow types, and lets its functions be
 * wrong by more than WebNN allows, so this dialect brings its own. */
#include "backends/gpu/generator/dialect.h"

static const helper glsl_helpers[] = {
    /* x * 2^n in two steps, so that neither factor overflows. */
    {"scale_by",
     "float scale_by(float x, int n) {\n"
     "  int m = clamp(n, -252, 254), first = m >> 1;\n"
     "  precise float y = x * intBitsToFloat((first + 127) << 23);\n"
     "  precise float z = y * intBitsToFloat((m - first + 127) << 23);\n"
     "  return z;\n"
     "}\n"},
    /* exp(r) - 1 by its Taylor series, for |r| < 0.35. */
    {"near_one",
     "float near_one(float r) {\n"
     "  float sum = 1.0;\n"
     "  for (int n = 8; n > 1; n--) sum = 1.0 + sum * r * (1.0 / float(n));\n"
     "  return sum * r;\n"
     "}\n"},
    {"exp(",
     "float own_exp(float x) {\n"
     "  float y = clamp(x, -105.0, 90.0), n = roundEven(y * 1.44269504);\n"
     "  precise float r = (y - n * 0.693145752) - n * 1.42860682e-6;\n"
     "  return isnan(x) ? x : scale_by(1.0 + near_one(r), int(n));\n"
     "}\n"
     "#define exp own_exp\n"},
    {"expm1(", "float expm1(float x) { return abs(x) < 0.34 ? near_one(x) : exp(x) - 1.0; }\n"},
    /* For x = m * 2^e with m within a factor sqrt(2) of 1: e, and log(m) by the series of atanh. */
    {"log_parts",
     "vec2 log_parts(float x) {\n"
     "  int e = (floatBitsToInt(x) - 0x3F3504F3) >> 23;\n"
     "  float m = intBitsToFloat(floatBitsToInt(x) - (e << 23));\n"
     "  float s = (m - 1.0) / (m + 1.0), sum = 0.0;\n"
     "  for (int n = 9; n > 0; n -= 2) sum = 2.0 / float(n) + sum * s * s;\n"
     "  return vec2(float(e), sum * s);\n"
     "}\n"},
    {"log(",
     "float own_log(float x) {\n"
     "  if (isnan(x) || x < 0.0) return FLOAT_NAN;\n"
     "  if (x == 0.0 || isinf(x)) return x == 0.0 ? -FLOAT_INFINITY : x;\n"
     "  vec2 parts = log_parts(x);\n"
     "  return parts.x * 0.693147181 + parts.y;\n"
     "}\n"
     "#define log own_log\n"},
    {"log1p(",
     "float log1p(float x) {\n"
     "  precise float sum = 1.0 + x;\n"
     "  precise float kept = sum - 1.0;\n"
     "  return kept == 0.0 ? x : log(sum) * (x / kept);\n"
     "}\n"},
    {"pow(",
     "float own_pow(float x, float y) {\n"
     "  if (y == 0.0 || x == 1.0) return 1.0;\n"
     "  bool whole = y == floor(y), odd = whole && y * 0.5 != floor(y * 0.5);\n"
     "  if (isnan(x) || isnan(y) || (x < 0.0 && !whole && !isinf(x))) return FLOAT_NAN;\n"
     "  float size = abs(x), power = 1.0;\n"
     "  if (size == 0.0 || isinf(size) || abs(y) > 1e30) {\n"
     "    if (size != 1.0) power = (size > 1.0) == (y > 0.0) ? FLOAT_INFINITY : 0.0;\n"
     "  } else if (whole && y > 0.0 && y <= 8.0) {\n"
     "    for (int i = 0; i < 8; i++) power *= float(i) < y ? size : 1.0;\n"
     "  } else {\n"
     "    vec2 parts = log_parts(size);\n"
     "    float high = bits_float(float_bits(y) & 0xFFFFF000u);\n"
     "    float n = roundEven(clamp(y * (parts.x + parts.y * 1.44269504), -300.0, 300.0));\n"
     "    precise float twos = (high * parts.x - n) + (y - high) * parts.x;\n"
     "    power = scale_by(exp(clamp(twos * 0.693147181 + y * parts.y, -2.0, 2.0)), int(n));\n"
     "  }\n"
     "  return odd && floatBitsToInt(x) < 0 ? -power : power;\n"
     "}\n"
     "#define pow own_pow\n"},
    {"tanh(",
     "float own_tanh(float x) {\n"
     "  float e = expm1(2.0 * clamp(x, -10.0, 10.0));\n"
     "  return isnan(x) ? x : e / (e + 2.0);\n"
     "}\n"
     "#define tanh own_tanh\n"},
    /* The sine and cosine, by their series about the nearest multiple of pi/2. That is taken off in
     * three parts, whose products with the multiple are exact while |x| is below 6000. */
    {"sine_cosine",
     "vec2 sine_cosine(float x) {\n"
     "  if (!(abs(x) < 6000.0)) return vec2(sin(x), cos(x));\n"
     "  float n = roundEven(x * 0.636619772);\n"
     "  precise float r = ((x - n * 1.5703125) - n * 4.83751297e-4) - n * 7.54979013e-8;\n"
     "  vec2 y = vec2(1.0);\n"
     "  for (float i = 10.0; i > 0.0; i -= 2.0) y = 1.0 - y * r * r / (i * vec2(i + 1.0, i - "
     "1.0));\n"
     "  y.x *= r;\n"
     "  if ((int(n) & 1) != 0) y = vec2(y.y, -y.x);\n"
     "  return (int(n) & 2) != 0 ? -y : y;\n"
     "}\n"},
    {"sin(", "#define sin(a) sine_cosine(a).x\n"},
    {"cos(", "#define cos(a) sine_cosine(a).y\n"},
    {"tan(", "#define tan(a) (sine_cosine(a).x / sine_cosine(a).y)\n"},
    /* A least-squares fit of erfc(x) exp(x^2) / t in t - 1/2, with a relative error of 7e-8. */
    {"erfc(",
     "float erfc(float x) {\n"
     "  float t = 1.0 / (1.0 + 0.5 * abs(x)), u = t - 0.5;\n"
     "  float fit = (((((((((0.0109130526 * u - 0.0679913953) * u + 0.0471428351) * u\n"
     "      + 0.0974227808) * u - 0.103068515) * u - 0.172027258) * u + 0.145749429) * u\n"
     "      + 0.558943257) * u + 0.687160836) * u + 0.510791356);\n"
     "  float tail = t * fit * exp(-x * x);\n"
     "  return x < 0.0 ? 2.0 - tail : tail;\n"
     "}\n"},
    {"erf(",
     "float erf(float x) {\n"
     "  float term = x, sum = x;\n"
     "  for (int n = 1; n < 8; n++) {\n"
     "    term *= -x * x / float(n);\n"
     "    sum += term / float(2 * n + 1);\n"
     "  }\n"
     "  return abs(x) < 0.7 ? 1.12837917 * sum : 1.0 - erfc(x);\n"
     "}\n"},
    {NULL},
};

/* A grid may need several dispatches, so uniform 0 is the first group of this one. */
static void write_glsl_heading(const kernel_heading *heading, text *out) {
  text_format(out, "layout(local_size_x = %d) in;\n", heading->threads);
  for (int i = 0; i < heading->buffer_count; i++) {
    bool input = i + 1 < heading->buffer_count;
    text_format(out, "layout(std430, binding = %d) %s buffer block%d { %s ", i,
                input ? "readonly" : "", i, heading->buffer_types[i]);
    text_format(out, input ? "in%d[]; };\n" : "written[]; };\n", i);
  }
  text_format(out, "layout(location = 0) uniform int parameters[%d];\n",
              heading->parameter_count + 1);
  text_format(out, "%s#define out written\nvoid main() {\n", heading->shared);
  for (int i = 0; i < heading->parameter_count; i++) {
    text_format(out, "int p%d = parameters[%d];\n", i, i + 1);
  }
}

const dialect dialect_glsl = {
    .prelude =
        "#version 430\n"
        "#extension GL_ARB_gpu_shader_int64 : enable\n"
        "#define i64 int64_t\n"
        "#define u64 uint64_t\n"
        "#define to_float float\n"
        "#define to_int int\n"
        "#define to_uint uint\n"
        "#define to_i64 int64_t\n"
        "#define to_u64 uint64_t\n"
        "#define FUNCTION\n"
        "#define PRECISE precise\n"
        "#define SHARED shared\n"
        "#define GROUP (parameters[0] + int(gl_WorkGroupID.x))\n"
        "#define THREAD int(gl_LocalInvocationID.x)\n"
        "#define BARRIER { memoryBarrierShared(); barrier(); }\n"
        "#define float_bits floatBitsToUint\n"
        "#define bits_float uintBitsToFloat\n"
        "#define FLOAT_NAN uintBitsToFloat(0x7FC00000u)\n"
        "#define isnan(x) ((floatBitsToUint(x) & 0x7FFFFFFFu) > 0x7F800000u)\n"
        "#define isinf(x) ((floatBitsToUint(x) & 0x7FFFFFFFu) == 0x7F800000u)\n"
        "#define fabs abs\n"
        "#define fmax max\n"
        "#define fmin min\n"
        "#define rint roundEven\n"
        "#define LOAD8(b, i) ((b[(i) >> 2] >> (((i) & 3) * 8)) & 0xFFu)\n"
        "#define LOAD16(b, i) ((b[(i) >> 1] >> (((i) & 1) * 16)) & 0xFFFFu)\n"
        "#define STORE_(word, shift, mask, x) { uint x_ = ((x) & mask) << (shift); "
        "atomicAnd(word, ~(mask << (shift))); atomicOr(word, x_); }\n"
        "#define STORE8(b, i, x) STORE_(b[(i) >> 2], ((i) & 3) * 8, 0xFFu, x)\n"
        "#define STORE16(b, i, x) STORE_(b[(i) >> 1], ((i) & 1) * 16, 0xFFFFu, x)\n",
    .helpers = glsl_helpers,
    .write_heading = write_glsl_heading,
    .byte_type = "uint",
    .short_type = "uint",
};

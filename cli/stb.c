/* The code of the single-header libraries that picture.c uses. */
#if WEFT_HAVE_STB
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_FAILURE_USERMSG
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define NDEBUG
#include <stb_image.h>
#include <stb_image_resize.h>
#endif

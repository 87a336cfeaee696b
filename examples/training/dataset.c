#include "dataset.h"

#include "support.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

/* An IDX file of bytes holds 0x0800 plus the number of dimensions, the size of
 * each, all as big-endian 32-bit numbers, and then the bytes. */
constexpr int IDX_BYTES = 0x0800;
constexpr int MAX_IMAGES = 1000000;

typedef struct {
  char path[PATH_MAX];
  gzFile file;
} idx_file;

/* Returns fewer than `size` if the file ends first. */
static size_t read_bytes(idx_file *in, void *bytes, size_t size) {
  size_t got = gzfread(bytes, 1, size, in->file);
  int error = Z_OK;
  const char *message = gzerror(in->file, &error);
  if (error == Z_BUF_ERROR)
    errx(EXIT_FAILURE, "%s is truncated", in->path);
  if (error != Z_OK)
    errx(EXIT_FAILURE, "cannot read %s", message); /* which has the path */
  return got;
}

static size_t read_number(idx_file *in) {
  uint8_t b[4];
  if (read_bytes(in, b, sizeof b) < sizeof b)
    errx(EXIT_FAILURE, "%s is truncated", in->path);
  return (size_t)b[0] << 24 | (size_t)b[1] << 16 | (size_t)b[2] << 8 | b[3];
}

/* Reads a file of "images" (3 dimensions) or of "labels" (1). */
static uint8_t *read_idx(const char *folder, const char *part, const char *kind,
                         unsigned dimensions, size_t *count) {
  idx_file in;
  if (snprintf(in.path, sizeof in.path, "%s/%s-%s-idx%u-ubyte.gz", folder, part,
               kind, dimensions) >= (int)sizeof in.path)
    errx(EXIT_FAILURE, "the data folder's name is too long");
  in.file = gzopen(in.path, "rb");
  if (!in.file) {
    warn("cannot open %s", in.path);
    errx(EXIT_FAILURE, "give the data set's folder with --data, or install it "
                       "(Debian: apt install dataset-fashion-mnist)");
  }

  if (read_number(&in) != IDX_BYTES + dimensions)
    errx(EXIT_FAILURE, "%s is not an IDX file of %s", in.path, kind);
  size_t size = *count = read_number(&in);
  if (*count < 1 || *count > MAX_IMAGES)
    errx(EXIT_FAILURE, "%s claims %zu %s, not 1 to %d", in.path, *count, kind,
         MAX_IMAGES);
  for (unsigned i = 1; i < dimensions; i++, size *= SIDE)
    if (read_number(&in) != SIDE)
      errx(EXIT_FAILURE, "the images in %s are not %d by %d", in.path, SIDE,
           SIDE);

  /* Asking for a byte too many also makes zlib verify the file's checksum. */
  uint8_t *bytes = zeros(size + 1, 1);
  size_t got = read_bytes(&in, bytes, size + 1);
  if (got < size)
    errx(EXIT_FAILURE, "%s is truncated", in.path);
  if (got > size)
    errx(EXIT_FAILURE, "%s goes on after its %zu %s", in.path, *count, kind);
  gzclose(in.file);
  return bytes;
}

static images read_images(const char *folder, const char *part) {
  images set = {};
  size_t labels = 0;
  set.pixels = read_idx(folder, part, "images", 3, &set.count);
  set.labels = read_idx(folder, part, "labels", 1, &labels);
  if (labels != set.count)
    errx(EXIT_FAILURE, "%s/%s-* has %zu images but %zu labels", folder, part,
         set.count, labels);
  for (size_t i = 0; i < labels; i++)
    if (set.labels[i] >= CLASSES)
      errx(EXIT_FAILURE, "%s/%s-* has the label %d, in %d classes", folder,
           part, set.labels[i], CLASSES);
  return set;
}

static images hold_out(images *from) {
  images set = {.count = from->count / 6};
  if (set.count == 0)
    errx(EXIT_FAILURE, "--validate needs at least 6 training images");
  from->count -= set.count;
  set.pixels = memcpy(zeros(set.count, PIXELS),
                      from->pixels + from->count * PIXELS, set.count * PIXELS);
  set.labels =
      memcpy(zeros(set.count, 1), from->labels + from->count, set.count);
  return set;
}

static void put_in_order(images *set) {
  for (size_t i = 0; i < set->count; i++)
    set->order[i] = i;
}

dataset dataset_read(const char *folder, bool validate) {
  dataset data = {.train = read_images(folder, "train")};
  data.test = validate ? hold_out(&data.train) : read_images(folder, "t10k");
  images *sets[] = {&data.train, &data.test};
  for (size_t i = 0; i < 2; i++) {
    images *set = sets[i];
    set->order = zeros(set->count, sizeof *set->order);
    put_in_order(set);
    data.checksum = crc32_z(data.checksum, set->pixels, set->count * PIXELS);
    data.checksum = crc32_z(data.checksum, set->labels, set->count);
  }
  return data;
}

static void images_free(images *set) {
  free(set->pixels);
  free(set->labels);
  free(set->order);
}

void dataset_free(dataset *data) {
  images_free(&data->train);
  images_free(&data->test);
}

void images_shuffle(images *set, uint32_t seed, size_t epoch) {
  random_stream random = stream_of(seed, 1 + epoch);
  put_in_order(set);
  for (size_t i = set->count; i > 1; i--) {
    size_t other = (size_t)(erand48(random.state) * (double)i);
    size_t index = set->order[other];
    set->order[other] = set->order[i - 1];
    set->order[i - 1] = index;
  }
}

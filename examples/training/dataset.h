/* Fashion-MNIST, from its gzipped IDX files. A missing, truncated or wrong file
 * prints its cause and ends the program. */
#ifndef TRAINING_DATASET_H
#define TRAINING_DATASET_H

#include <stddef.h>
#include <stdint.h>

constexpr int SIDE = 28;
constexpr int PIXELS = SIDE * SIDE;
constexpr int CLASSES = 10;

typedef struct images {
  size_t count;
  uint8_t *pixels; /* count x PIXELS */
  uint8_t *labels; /* each below CLASSES */
  size_t *order;   /* the indices, in the order in which to visit them */
} images;

typedef struct dataset {
  images train, test;
  uint32_t checksum; /* of all that was read */
} dataset;

/* With `validate`, the last sixth of the training images becomes `test`. */
dataset dataset_read(const char *folder, bool validate);
void dataset_free(dataset *data);

/* The new order depends on the seed and the epoch alone. */
void images_shuffle(images *set, uint32_t seed, size_t epoch);

#endif

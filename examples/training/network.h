/* A 784-256-10 network with a ReLU and a cross-entropy loss.
 *
 * Weights and gradients are held in the types that the optimizer sees. Products
 * are always taken in f32: 16-bit weights are widened before a pass, and
 * gradients are rounded to their type after it. */
#ifndef TRAINING_NETWORK_H
#define TRAINING_NETWORK_H

#include "dataset.h"

#include <gradstep.h>

constexpr int HIDDEN = 256;
constexpr int TENSORS = 4;

/* Sums over some images, so that scores can be added. */
typedef struct score {
  double loss, correct, images;
} score;

typedef struct network {
  gradstep_tensor tensors[TENSORS]; /* ready for gradstep_add */
  float *weights[TENSORS];          /* in f32: the tensors' own, or copies */
  float *gradients[TENSORS];
  size_t batch;                                  /* the most images in a pass */
  float *input, *hidden, *output, *hidden_slope; /* a row for each image */
} network;

/* The biases belong to the group "biases". */
network network_create(gradstep_type weights, gradstep_type gradients,
                       size_t batch, uint32_t seed);
void network_free(network *net);

/* Scores the `count` images from place `first` in the set's order, and sets the
 * gradients to those of `scale` times their summed loss. */
score network_learn(network *net, const images *set, size_t first, size_t count,
                    double scale);

/* Scores a whole set. */
score network_test(network *net, const images *set);

void score_add(score *sum, score part);

#endif

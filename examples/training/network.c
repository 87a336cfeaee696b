#include "network.h"

#include "support.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

enum { W1, B1, W2, B2 }; /* a matrix has a row for each output */

static const struct {
  const char *name, *group;
  size_t count, inputs;
} shapes[TENSORS] = {
    [W1] = {"fc1.weight", nullptr, (size_t)HIDDEN * PIXELS, PIXELS},
    [B1] = {"fc1.bias", "biases", HIDDEN, PIXELS},
    [W2] = {"fc2.weight", nullptr, (size_t)CLASSES * HIDDEN, HIDDEN},
    [B2] = {"fc2.bias", "biases", CLASSES, HIDDEN},
};

/* ---- Storage: an f32 array serves as its own f32 copy ------------------- */

static void *array_of(gradstep_type type, float *wide, size_t count) {
  return type == GRADSTEP_F32 ? wide : zeros(count, gradstep_type_size(type));
}

static void convert(void *to, gradstep_type to_type, const void *from,
                    gradstep_type from_type, size_t count) {
  if (to != from)
    must(nullptr, gradstep_convert(to, to_type, from, from_type, count));
}

static void free_both(void *array, float *wide) {
  if (array != wide)
    free(array);
  free(wide);
}

network network_create(gradstep_type weights, gradstep_type gradients,
                       size_t batch, uint32_t seed) {
  network net = {.batch = batch,
                 .input = zeros(batch * PIXELS, sizeof(float)),
                 .hidden = zeros(batch * HIDDEN, sizeof(float)),
                 .output = zeros(batch * CLASSES, sizeof(float)),
                 .hidden_slope = zeros(batch * HIDDEN, sizeof(float))};
  random_stream random = stream_of(seed, 0);
  for (size_t t = 0; t < TENSORS; t++) {
    size_t count = shapes[t].count;
    net.weights[t] = zeros(count, sizeof(float));
    net.gradients[t] = zeros(count, sizeof(float));
    net.tensors[t] = (gradstep_tensor){
        .size = sizeof(gradstep_tensor),
        .name = shapes[t].name,
        .group = shapes[t].group,
        .count = count,
        .type = weights,
        .weights = array_of(weights, net.weights[t], count),
        .gradient_type = gradients,
        .gradient = array_of(gradients, net.gradients[t], count)};

    /* Uniform, with the bounds of PyTorch's nn.Linear. */
    double bound = 1 / sqrt((double)shapes[t].inputs);
    for (size_t i = 0; i < count; i++)
      net.weights[t][i] = (float)(bound * (2 * erand48(random.state) - 1));
    convert(net.tensors[t].weights, weights, net.weights[t], GRADSTEP_F32,
            count);
  }
  return net;
}

void network_free(network *net) {
  for (size_t t = 0; t < TENSORS; t++) {
    free_both(net->tensors[t].weights, net->weights[t]);
    free_both(net->tensors[t].gradient, net->gradients[t]);
  }
  free(net->input);
  free(net->hidden);
  free(net->output);
  free(net->hidden_slope);
}

static void widen_weights(network *net) {
  for (size_t t = 0; t < TENSORS; t++)
    convert(net->weights[t], GRADSTEP_F32, net->tensors[t].weights,
            net->tensors[t].type, shapes[t].count);
}

static void narrow_gradients(network *net) {
  for (size_t t = 0; t < TENSORS; t++)
    convert(net->tensors[t].gradient, net->tensors[t].gradient_type,
            net->gradients[t], GRADSTEP_F32, shapes[t].count);
}

/* ---- Layers, on `rows` images at once ----------------------------------- */

/* y = x w' + b */
static void linear(float *y, const float *x, const float *w, const float *b,
                   int rows, int inputs, int outputs) {
  for (int row = 0; row < rows; row++)
    memcpy(y + row * outputs, b, outputs * sizeof *b);
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, rows, outputs, inputs, 1,
              x, inputs, w, inputs, 1, y, outputs);
}

/* dw = dy' x, and db = the sum of dy's rows */
static void linear_gradients(float *dw, float *db, const float *dy,
                             const float *x, int rows, int inputs,
                             int outputs) {
  cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, outputs, inputs, rows, 1,
              dy, outputs, x, inputs, 0, dw, inputs);
  memset(db, 0, outputs * sizeof *db);
  for (int row = 0; row < rows; row++)
    cblas_saxpy(outputs, 1, dy + row * outputs, 1, db, 1);
}

/* Scores one image, and replaces its logits by the slopes of `scale` times its
 * loss. */
static score cross_entropy(float *logits, int label, double scale) {
  int guess = 0;
  for (int c = 1; c < CLASSES; c++)
    if (logits[c] > logits[guess])
      guess = c;

  double top = logits[guess], odds[CLASSES], total = 0;
  for (int c = 0; c < CLASSES; c++)
    total += odds[c] = exp(logits[c] - top);
  score result = {log(total) + (top - logits[label]), guess == label, 1};
  for (int c = 0; c < CLASSES; c++)
    logits[c] = (float)(scale * (odds[c] / total - (c == label)));
  return result;
}

/* ---- Passes ------------------------------------------------------------- */

/* Leaves the slopes of the loss in net->output. */
static score forward(network *net, const images *set, const size_t *indices,
                     int rows, double scale) {
  for (int row = 0; row < rows; row++) {
    const uint8_t *pixels = set->pixels + indices[row] * PIXELS;
    float *input = net->input + row * PIXELS;
    for (int i = 0; i < PIXELS; i++)
      input[i] = pixels[i] * (1.0F / 255);
  }
  linear(net->hidden, net->input, net->weights[W1], net->weights[B1], rows,
         PIXELS, HIDDEN);
  for (int i = 0; i < rows * HIDDEN; i++)
    net->hidden[i] = net->hidden[i] < 0 ? 0 : net->hidden[i];
  linear(net->output, net->hidden, net->weights[W2], net->weights[B2], rows,
         HIDDEN, CLASSES);

  score sum = {};
  for (int row = 0; row < rows; row++)
    score_add(&sum, cross_entropy(net->output + row * CLASSES,
                                  set->labels[indices[row]], scale));
  return sum;
}

static void backward(network *net, int rows) {
  linear_gradients(net->gradients[W2], net->gradients[B2], net->output,
                   net->hidden, rows, HIDDEN, CLASSES);
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, HIDDEN, CLASSES,
              1, net->output, CLASSES, net->weights[W2], HIDDEN, 0,
              net->hidden_slope, HIDDEN);
  for (int i = 0; i < rows * HIDDEN; i++)
    net->hidden_slope[i] = net->hidden[i] > 0 ? net->hidden_slope[i] : 0;
  linear_gradients(net->gradients[W1], net->gradients[B1], net->hidden_slope,
                   net->input, rows, PIXELS, HIDDEN);
}

score network_learn(network *net, const images *set, size_t first, size_t count,
                    double scale) {
  widen_weights(net);
  score result = forward(net, set, set->order + first, (int)count, scale);
  backward(net, (int)count);
  narrow_gradients(net);
  return result;
}

score network_test(network *net, const images *set) {
  widen_weights(net);
  score sum = {};
  for (size_t first = 0; first < set->count; first += net->batch) {
    int rows = (int)smaller(net->batch, set->count - first);
    score_add(&sum, forward(net, set, set->order + first, rows, 0));
  }
  return sum;
}

void score_add(score *sum, score part) {
  sum->loss += part.loss;
  sum->correct += part.correct;
  sum->images += part.images;
}

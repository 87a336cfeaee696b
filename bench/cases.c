/* The table of cases. */
#include "bench.h"

constexpr size_t KI = 1024;
constexpr size_t MI = KI * KI;

const struct rule_facts rules[] = {
    [SGD] = {"sgd", 0, false},           [HEAVY_BALL] = {"momentum", 1, false},
    [NESTEROV] = {"nesterov", 1, false}, [ADAGRAD] = {"adagrad", 1, true},
    [RMSPROP] = {"rmsprop", 1, true},    [ADADELTA] = {"adadelta", 2, true},
    [ADAM] = {"adam", 2, true},          [ADAMW] = {"adamw", 2, true}};

/* 11,689,512 weights: 20 convolutions, each with a batch norm's scale and
 * shift, and the classifier. */
static size_t resnet18_count(size_t index) {
  static const struct {
    size_t out, in, side;
  } convolutions[] = {
      {64, 3, 7},    {64, 64, 3},   {64, 64, 3},   {64, 64, 3},
      {64, 64, 3},   {128, 64, 3},  {128, 128, 3}, {128, 64, 1},
      {128, 128, 3}, {128, 128, 3}, {256, 128, 3}, {256, 256, 3},
      {256, 128, 1}, {256, 256, 3}, {256, 256, 3}, {512, 256, 3},
      {512, 512, 3}, {512, 256, 1}, {512, 512, 3}, {512, 512, 3}};
  size_t layer = index / 3;
  if (layer == COUNT_OF(convolutions))
    return index % 3 ? 1000 : 1000 * 512;
  size_t out = convolutions[layer].out;
  size_t side = convolutions[layer].side;
  return index % 3 ? out : out * convolutions[layer].in * side * side;
}

/* 124,439,808 weights: two embeddings, 12 blocks and a last layer norm. All
 * are counted in rows of 768. */
static size_t gpt2_count(size_t index) {
  static const size_t embeddings[] = {50257, 1024};
  static const size_t block[] = {1, 1, 2304, 3, 768, 1, 1, 1, 3072, 4, 3072, 1};
  return 768 * (index < 2 ? embeddings[index] : block[(index - 2) % 12]);
}

static const struct shape pair = {"2", 1, nullptr, 2};
static const struct shape tiny = {"1Ki", 1, nullptr, KI};
static const struct shape small = {"16Ki", 1, nullptr, 16 * KI};
static const struct shape medium = {"1Mi", 1, nullptr, MI};
static const struct shape large = {"64Mi", 1, nullptr, 64 * MI};
static const struct shape huge = {"640Mi", 1, nullptr, 640 * MI};
static const struct shape many = {"1000x1Ki", 1000, nullptr, KI};
static const struct shape crowd = {"100000x16", 100000, nullptr, 16};
static const struct shape resnet18 = {"resnet18", 62, resnet18_count, 0};
static const struct shape gpt2 = {"gpt2", 148, gpt2_count, 0};

#define F32 GRADSTEP_F32
#define BF16 GRADSTEP_BF16
#define PEERS " pytorch deepspeed optax"
#define WHOLE_STEP (CLIP | AVERAGE | ZERO)

typedef void visitor(const struct bench_case *);

static void grid(visitor *visit) {
  const struct shape shapes[] = {tiny, small, medium, resnet18, large};
  for (enum rule rule = SGD; rule <= ADAMW; rule++)
    for (gradstep_type type = F32; type <= GRADSTEP_F64; type++)
      for (size_t i = 0; i < COUNT_OF(shapes); i++)
        /* AdamW is Adam to the peers: it meets them in the whole steps. */
        visit(&(struct bench_case){
            "grid", "",
            rule == ADAMW ? "gradstep serial O2 Ofast floor divider"
                          : "gradstep serial O2 Ofast floor divider" PEERS,
            .job = {rule, type, &shapes[i], 0}});
}

/* The same cells from 1 Mi beside their limits alone, so that rounds are short
 * and many can be run. */
static void limits(visitor *visit) {
  const struct shape shapes[] = {medium, resnet18, large};
  for (enum rule rule = SGD; rule <= ADAMW; rule++)
    for (gradstep_type type = F32; type <= GRADSTEP_F64; type++)
      for (size_t i = 0; i < COUNT_OF(shapes); i++)
        visit(&(struct bench_case){"limits", "", "gradstep floor divider",
                                   .job = {rule, type, &shapes[i], 0}});
}

static void whole_steps(visitor *visit) {
  const char *field = "gradstep serial floor divider" PEERS;
  const char *beside_f32 = "gradstep serial floor divider twin";
  const struct shape shapes[] = {medium, large};
  for (size_t i = 0; i < COUNT_OF(shapes); i++) {
    const struct shape *shape = &shapes[i];
    const struct bench_case cases[] = {
        {"whole", "clip+average+zero", field,
         .job = {ADAMW, F32, shape, WHOLE_STEP}},
        {"whole", "clip+masters", field, .job = {ADAMW, BF16, shape, CLIP}},
        {"whole", "all-bf16", field,
         .job = {ADAMW, BF16, shape, STOCHASTIC | STATE_16}},
        {"whole", "8-bit", beside_f32,
         .job = {ADAMW, BF16, shape, STOCHASTIC | STATE_8},
         .twin = {ADAMW, F32, shape, 0}}};
    for (size_t k = 0; k < COUNT_OF(cases); k++)
      visit(&cases[k]);
  }
  visit(&(struct bench_case){"whole", "clip+average+zero", field,
                             .job = {ADAMW, F32, &gpt2, WHOLE_STEP}});
  visit(&(struct bench_case){"whole", "sparse", field,
                             .job = {ADAGRAD, F32, &large, SPARSE}});
}

static void untuned(visitor *visit) {
  static const struct {
    const char *detail;
    size_t shorter_by;
    unsigned features;
  } inputs[] = {{"odd", 3, 0},
                {"misaligned", 0, MISALIGNED},
                {"4KiB-apart", 0, PAGE_ALIGNED},
                {"mostly-zero", 0, MOSTLY_ZERO},
                {"every-option", 0, WHOLE_STEP | OTHER_OPTIONS}};
  const struct shape shapes[] = {tiny, small, medium, large};
  for (size_t k = 0; k < COUNT_OF(inputs); k++)
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
      struct shape shape = shapes[i];
      shape.count -= inputs[k].shorter_by;
      visit(&(struct bench_case){"untuned", inputs[k].detail, "gradstep twin",
                                 .job = {ADAM, F32, &shape, inputs[k].features},
                                 .twin = {ADAM, F32, &shapes[i], 0}});
    }
}

/* Run once for each instruction set and compiler. */
static void builds(visitor *visit) {
  const struct shape shapes[] = {small, medium, large};
  for (size_t i = 0; i < COUNT_OF(shapes); i++) {
    visit(&(struct bench_case){"builds", "", "gradstep",
                               .job = {ADAM, F32, &shapes[i], 0}});
    visit(&(struct bench_case){"builds", "clip+masters", "gradstep",
                               .job = {ADAMW, BF16, &shapes[i], CLIP}});
  }
}

static void memory(visitor *visit) {
  for (enum rule rule = SGD; rule <= ADAM; rule++)
    visit(&(struct bench_case){"memory", "", "gradstep",
                               .job = {rule, F32, &large, 0}});
}

#define ENTRIES "gradstep vtable c++ custom Ofast"

static const struct bench_case others[] = {
    {"memory", "16-bit", "gradstep", .job = {ADAM, F32, &large, STATE_16}},
    {"memory", "8-bit", "gradstep", .job = {ADAM, F32, &large, STATE_8}},
    {"entries", "", ENTRIES, .job = {ADAM, F32, &pair, 0}},
    {"entries", "", ENTRIES, .job = {ADAM, F32, &tiny, 0}},
    {"entries", "", ENTRIES, .job = {ADAM, F32, &medium, 0}},
    {"entries", "", ENTRIES, .job = {HEAVY_BALL, F32, &tiny, 0}},
    {"entries", "", ENTRIES, .job = {HEAVY_BALL, F32, &medium, 0}},
    {"entries", "", ENTRIES, .job = {HEAVY_BALL, F32, &large, 0}},
    {"scale", "", "gradstep twin", .job = {ADAM, F32, &many, 0},
     .twin = {ADAM, F32, &medium, 0}},
    {"scale", "scattered", "gradstep twin",
     .job = {ADAM, F32, &many, SCATTERED}, .twin = {ADAM, F32, &medium, 0}},
    {"scale", "clip+average+zero", "gradstep twin",
     .job = {ADAMW, F32, &many, WHOLE_STEP},
     .twin = {ADAMW, F32, &medium, WHOLE_STEP}},
    {"scale", "", "add", .job = {ADAM, F32, &crowd, 0}},
    {"huge", "", "gradstep twin", .job = {ADAM, F32, &huge, 0},
     .twin = {ADAM, F32, &large, 0}},
    {"checkpoint", "", "save write load read",
     .job = {ADAM, F32, &resnet18, 0}}};

void each_case(visitor *visit) {
  grid(visit);
  limits(visit);
  whole_steps(visit);
  untuned(visit);
  builds(visit);
  memory(visit);
  for (size_t i = 0; i < COUNT_OF(others); i++)
    visit(&others[i]);
}

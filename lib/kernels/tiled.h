/* Gives a user's own algorithm every stage and format. The sweep's first half
 * fills a tile, the algorithm steps the tile, and the sweep runs in full with
 * a rule that only fetches the results. So the guard holds for it too. */
#pragma once

#include "kernels/walk.h"

/* Shorter tiles cost more calls; longer ones leave memory idle in between. */
constexpr size_t TILE = 2 * GRADSTEP_BLOCK;

/* Padded, so that a whole vector can be moved at any element. */
struct tile {
  alignas(VEC_BYTES) real weights[TILE + LANES];
  alignas(VEC_BYTES) real gradient[TILE + LANES];
  alignas(VEC_BYTES) real packed[GRADSTEP_MAX_ARRAYS * TILE + LANES];
};

/* The fetching rule's coefficients. */
struct tile_view {
  struct tile *tile;
  real *state[GRADSTEP_MAX_ARRAYS];
};

INLINE struct tile_view *view_of(struct gradstep_pass *pass) {
  return (struct tile_view *)pass->coefficients;
}

INLINE void fetch(const void *coefficients, struct elements *e, size_t i) {
  const struct tile_view *view = coefficients;
  e->w = load(view->tile->weights + i, LANES);
  FOR_EACH_ARRAY (a, e->features)
    e->state[a] = load(view->state[a] + i, LANES);
}

static size_t sweep_tile(const struct gradstep_pass *pass,
                         const struct run *run, size_t i) {
  const struct tile_view view = *(const struct tile_view *)pass->coefficients;
  return sweep_fitted(
      pass, run, i, fetch, &view,
      (struct traits){.arrays = GRADSTEP_MAX_ARRAYS, .order = IN_ORDER});
}

INLINE void fill_elements(const struct sweep *s, struct tile_view view,
                          size_t i, size_t n) {
  const struct elements e = load_elements(s, s->features, i, n);
  store(view.tile->weights + i, e.w, LANES);
  store(view.tile->gradient + i, e.g, LANES);
  FOR_EACH_ARRAY (a, s->features)
    store(view.state[a] + i, e.state[a], n);
}

INLINE void fill_run(struct gradstep_pass *pass, const struct run *run,
                     unsigned features) {
  const struct sweep s = sweep_of(pass, run, nullptr, nullptr, features);
  const struct tile_view view = *view_of(pass);
  size_t i = 0;
  for (; i + LANES <= s.run.count; i += LANES)
    fill_elements(&s, view, i, LANES);
  if (i < s.run.count)
    fill_elements(&s, view, i, s.run.count - i);
}

/* Most algorithms have one array or two, and most passes no other feature. */
static void fill_tile(struct gradstep_pass *pass, const struct run *run) {
  const unsigned one = FACTORS | FIRST_ARRAY, two = one | FIRST_ARRAY << 1;
  const unsigned features =
      FACTORS | (pass->features & ~(AVERAGE | ZERO_GRADIENT));
  if (features == one)
    fill_run(pass, run, one);
  else if (features == two)
    fill_run(pass, run, two);
  else
    fill_run(pass, run, features);
}

/* Returns how many elements the algorithm left out by a guard of its own. */
INLINE size_t call_algorithm(struct gradstep_pass *pass, size_t first,
                             size_t count, real *state, size_t arrays) {
  struct tile *tile = view_of(pass)->tile;
  gradstep_span span = {.size = sizeof span,
                        .type = REAL_TYPE,
                        .count = count,
                        .weights = tile->weights + first,
                        .gradient = tile->gradient + first,
                        .state = state,
                        .state_size = arrays * count * sizeof(real),
                        .step = pass->step};
  const gradstep_status status =
      pass->config->algorithm->step(pass->config, &span);
  if (status != GRADSTEP_OK && status != GRADSTEP_NONFINITE)
    pass->status = status;
  return span.rejected;
}

/* Such elements must not be decayed or averaged either. Stepping one at a
 * time shows which they are, and a NaN hands them to the sweep's guard. */
static void step_singly(struct gradstep_pass *pass, struct tile *tile,
                        size_t count, size_t arrays) {
  for (size_t i = 0; i < count; i++) {
    real state[GRADSTEP_MAX_ARRAYS];
    for (size_t a = 0; a < arrays; a++)
      state[a] = tile->packed[a * count + i];
    if (call_algorithm(pass, i, 1, state, arrays))
      tile->weights[i] = NAN;
    for (size_t a = 0; a < arrays; a++)
      tile->packed[a * count + i] = state[a];
  }
}

static bool step_tile(struct gradstep_pass *pass, const struct run *run) {
  struct tile_view *view = view_of(pass);
  struct tile *tile = view->tile;
  size_t arrays = 0;
  FOR_EACH_ARRAY (a, pass->features)
    view->state[a] = tile->packed + arrays++ * run->count;

  const gradstep_status earlier = pass->status;
  pass->status = GRADSTEP_OK;
  fill_tile(pass, run);
  if (call_algorithm(pass, 0, run->count, tile->packed, arrays)) {
    fill_tile(pass, run);
    step_singly(pass, tile, run->count, arrays);
  }
  if (pass->status)
    return false;
  pass->status = earlier;
  return true;
}

static void step_tiled(struct gradstep_pass *pass) {
  static const struct rule tiled = {sweep_tile, fetch, step_tile, TILE};
  struct tile tile;
  *view_of(pass) = (struct tile_view){.tile = &tile};
  walk(pass, &tiled);
}

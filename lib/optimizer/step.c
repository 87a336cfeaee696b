/* The step: at most one pass that reads the gradients, and one that does all
 * the rest. Whatever can refuse it comes before anything changes. */
#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "optimizer/shares.h"
#include "platform/fpmode.h"

struct step {
  gradstep_optimizer *opt;
  fp_mode callers;
  size_t tasks;
  void (*work)(struct step *step, struct cut from, struct cut to);
  struct scale scale;
  bool zero_in_pass;
  _Atomic gradstep_status failure; /* of a user's own algorithm */
};

static void run_task(void *job, size_t task) {
  struct step *step = job;
  const struct cut *cuts = step->opt->threads.cuts;
  const fp_mode threads_own = fp_enter();
  step->work(step, cuts[task], cuts[task + 1]);
  fp_leave(threads_own);
}

/* Callbacks run in the caller's mode: a thread that one starts inherits it. */
INLINE void share(struct step *step,
                  void (*work)(struct step *, struct cut, struct cut)) {
  const gradstep_optimizer *opt = step->opt;
  if (step->tasks == 1) {
    work(step, (struct cut){0, 0}, (struct cut){opt->tensor_count, 0});
    return;
  }
  step->work = work;
  fp_leave(step->callers);
  opt->threads.run(opt->threads.context, step->tasks, run_task, step);
  step->callers = fp_enter();
}

static void measure(struct step *step, struct cut from, struct cut to) {
  for (struct share s; next_share(step->opt, &from, to, &s);) {
    const struct tensor *t = s.tensor;
    const gradstep_type type = values_type(t);
    const ptrdiff_t lead = lead_to_next(step->opt, t, from, to).gradient;
    struct squares *squares =
        &step->opt->squares[t->first_piece + s.begin / t->piece];
    for (size_t at = s.begin; at < s.end; at += t->piece)
      *squares++ = gradstep_kernels(type)->squares(
          (const char *)t->values + at * type_size(type), type,
          MIN(t->piece, s.end - at), lead);
  }
}

static void begin_tensor(const struct step *step, const struct tensor *t,
                         struct gradstep_pass *pass) {
  const struct group *group = t->state.group;
  begin_pass(pass, &group->scaled, t->state.steps + 1);
  pass->stages = group->stages;
  pass->stages.scale *= step->scale.first;
  pass->stages.second_scale = step->scale.second;
  pass->stages.features |= (step->scale.first != 1 ? FACTORS : 0) |
                           (step->scale.second != 1 ? CLAMP : 0);
}

static void update(struct step *step, struct cut from, struct cut to) {
  const gradstep_optimizer *opt = step->opt;
  /* The peers' shards pass through this cache too, when they are exchanged. */
  const size_t model_size = opt->weight_count * opt->peers.count;
  struct gradstep_pass pass;
  gradstep_span span = {.size = sizeof span, .pass = &pass};
  for (struct share s; next_share(opt, &from, to, &s);) {
    struct tensor *t = s.tensor;
    const struct state *state = &t->state;
    if (span.type != compute_type(t->type) ||
        pass.config != &state->group->scaled || pass.step != state->steps + 1)
      begin_tensor(step, t, &pass);
    span.type = compute_type(t->type);
    /* As in PyTorch, the average starts as the weights after step 1. */
    pass.stages.average =
        state->steps || state->average_given ? state->group->stages.average : 0;

    pass.features = state->storage.features | pass.stages.features |
                    gradient_format(values_type(t));
    pass.stretch = (struct stretch){.storage = &state->storage,
                                    .gradient = t->values,
                                    .begin = s.begin,
                                    .end = s.end};
    if (pass.features & (NO_MASTER | NARROW_STATE))
      pass.stretch.key =
          t->named.begin ^
          scramble((uint64_t)state->group->settings.common[SEED]);
    if (t->sparse.width) {
      pass.stretch.rows = t->sparse.distinct;
      pass.stretch.width = t->sparse.width;
      pass.stretch.begin = gradstep_row_at_cut(t, s.begin);
      pass.stretch.end = gradstep_row_at_cut(t, s.end);
    } else {
      pass.stretch.lead = lead_to_next(opt, t, from, to);
      pass.stretch.model_size = model_size;
      pass.features |= step->zero_in_pass ? ZERO_GRADIENT : 0;
    }

    /* A built-in step takes the whole pass, and fuses it around its rule. */
    if (opt->builtin)
      (void)opt->algorithm->step(pass.config, &span);
    else
      gradstep_kernels(span.type)->step_tiled(&pass);
    if (pass.rejected)
      t->rejected += pass.rejected;
    if (pass.status)
      step->failure = pass.status;
    pass.rejected = 0;
  }
}

static void zero_gradients(const struct step *step) {
  const gradstep_optimizer *opt = step->opt;
  for (size_t i = 0; i < opt->tensor_count; i++) {
    const struct tensor *t = opt->tensors[i];
    if (t->gradient && (t->sparse.width || !step->zero_in_pass))
      memset(t->gradient, 0,
             (size_t)(t->gradient_range.end - t->gradient_range.begin));
  }
}

static bool is_finite(struct squares squares) {
  return isfinite(squares.sums[HUGE_SQUARES] + squares.sums[PLAIN_SQUARES] +
                  squares.sums[TINY_SQUARES]);
}

/* Adds the other shards' squares. A peer that can't step must still come
 * here, with its `status`, or the rest would wait for ever. */
static gradstep_status meet_peers(struct step *step, struct squares *total,
                                  gradstep_status status) {
  gradstep_optimizer *opt = step->opt;
  if (!opt->peers.sum)
    return status;
  double values[SQUARES_COUNT + 1] = {[SQUARES_COUNT] = status != GRADSTEP_OK};
  memcpy(values, total->sums, sizeof total->sums);
  fp_leave(step->callers);
  const int failed = opt->peers.sum(opt->peers.context, values, COUNT(values));
  step->callers = fp_enter();
  memcpy(total->sums, values, sizeof total->sums);
  if (status || (!failed && values[SQUARES_COUNT] == 0))
    return status;
  return FAIL(&opt->why, GRADSTEP_PEER_FAILED, "%s",
              failed ? "the norm could not be summed over the peers"
                     : "a peer refused the step");
}

/* Sums the pieces in order, and so finds the scale or skips the step. */
NOINLINE gradstep_status clip_or_skip(struct step *step) {
  gradstep_optimizer *opt = step->opt;
  share(step, measure);
  struct squares total = {};
  const struct tensor *culprit = nullptr;
  for (size_t i = 0; i < opt->tensor_count; i++) {
    const struct tensor *t = opt->tensors[i];
    for (size_t p = 0; p * t->piece < t->length; p++)
      for (int range = 0; range < SQUARES_COUNT; range++)
        total.sums[range] += opt->squares[t->first_piece + p].sums[range];
    if (!culprit && !is_finite(total))
      culprit = t;
  }
  TRY(meet_peers(step, &total, GRADSTEP_OK));

  step->scale = gradstep_clip(opt, total);
  if (is_finite(total))
    return GRADSTEP_OK;
  if (root_settings(opt)[DYNAMIC_LOSS_SCALE])
    gradstep_adjust_loss_scale(opt, false);
  if (root_settings(opt)[ZERO_GRAD])
    zero_gradients(step);
  return culprit ? FAIL(&opt->why, GRADSTEP_SKIPPED,
                        "the step was skipped: the gradient of " NAME
                        " is not finite",
                        culprit->name)
                 : FAIL(&opt->why, GRADSTEP_SKIPPED,
                        "the step was skipped: a gradient is not finite in "
                        "another shard");
}

/* Names the first tensor with weights that were left, and clears the counts. */
NOINLINE gradstep_status report_rejections(gradstep_optimizer *opt) {
  size_t tensors = 0, others = 0;
  for (size_t i = 0; i < opt->tensor_count; i++) {
    struct tensor *t = opt->tensors[i];
    const size_t rejected = atomic_exchange(&t->rejected, 0);
    if (rejected && !tensors++)
      gradstep_say(&opt->why,
                   "%zu of the %zu weights of " NAME
                   " were left as they were: their update was not finite",
                   rejected, t->count, t->name);
    else
      others += rejected;
  }
  if (others)
    gradstep_say(&opt->why, "%s; so were %zu more in other tensors",
                 opt->why.text, others);
  return GRADSTEP_NONFINITE;
}

static gradstep_status finish(struct step *step) {
  gradstep_optimizer *opt = step->opt;
  size_t rejected = 0;
  for (size_t i = 0; i < opt->tensor_count; i++) {
    struct tensor *t = opt->tensors[i];
    t->state.steps += t->active;
    rejected += t->rejected;
  }
  opt->taken = true;
  const gradstep_status status =
      rejected ? report_rejections(opt) : GRADSTEP_OK;
  return step->failure
             ? FAIL(&opt->why, step->failure,
                    "the step of the algorithm " NAME
                    " failed: the spans that it refused are as they were",
                    opt->algorithm->name)
             : status;
}

static gradstep_status gather_gradients(gradstep_optimizer *opt) {
  TRY(check_unswapped(opt));
  for (size_t i = 0; opt->sparse_count && i < opt->tensor_count; i++)
    if (opt->tensors[i]->sparse.width)
      TRY(gradstep_coalesce(opt, opt->tensors[i]));
  return GRADSTEP_OK;
}

static gradstep_status take_step(struct step *step) {
  gradstep_optimizer *opt = step->opt;
  const double *settings = root_settings(opt);
  const bool measured = settings[MAX_GRAD_NORM] || settings[SKIP_NONFINITE] ||
                        settings[DYNAMIC_LOSS_SCALE];
  const gradstep_status refusal = gather_gradients(opt);
  if (refusal)
    return measured ? meet_peers(step, &(struct squares){}, refusal) : refusal;
  step->tasks = opt->threads.run ? gradstep_plan_tasks(opt) : 1;

  if (measured)
    TRY(clip_or_skip(step));
  else
    step->scale = gradstep_unscale(opt);

  for (size_t i = 0; i < opt->tensor_count; i++)
    if (opt->tensors[i]->state.start && opt->tensors[i]->active)
      TRY(gradstep_start_state(opt, opt->tensors[i]));

  /* A gradient that two tensors share must last until both have read it. */
  step->zero_in_pass = settings[ZERO_GRAD] && !gradstep_gradients_shared(opt);
  share(step, update);
  if (settings[ZERO_GRAD]) {
    step->zero_in_pass &= !step->failure;
    if (opt->sparse_count || !step->zero_in_pass)
      zero_gradients(step);
  }
  if (settings[DYNAMIC_LOSS_SCALE])
    gradstep_adjust_loss_scale(opt, true);
  return finish(step);
}

gradstep_status gradstep_step(gradstep_optimizer *opt) {
  TRY(check_optimizer(opt));
  opt->taken = false;
  opt->norm = NAN;
  struct step step = {.opt = opt, .callers = fp_enter()};
  const gradstep_status status = take_step(&step);
  fp_leave(step.callers);
  return status;
}

int gradstep_step_taken(const gradstep_optimizer *opt) {
  return opt && opt->taken;
}

double gradstep_grad_norm(const gradstep_optimizer *opt) {
  return opt ? opt->norm : NAN;
}

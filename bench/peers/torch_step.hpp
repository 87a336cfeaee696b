// A training step on libtorch's tensors, around an update that PyTorch or
// DeepSpeed supplies. The tensors are views of the workload's arrays.
#ifndef TORCH_STEP_HPP
#define TORCH_STEP_HPP

#include "bench.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <c10/core/InferenceMode.h>
#include <vector>

using Tensors = std::vector<at::Tensor>;

class TorchStep {
public:
  explicit TorchStep(workload &work) : work(work) {
    workload_clear_state(&work);
    at::set_num_threads(static_cast<int>(work.threads));
    weights = visible = views(WEIGHTS);
    gradients = given = views(GRADIENT);
    first = views(STATE);
    second = views(STATE + 1);
    if (has(&work, AVERAGE))
      average = views(EXTRA);
    if (has_masters(&work))
      for (size_t i = 0; i < visible.size(); i++) {
        weights[i] = visible[i].to(at::kFloat);
        gradients[i] = given[i].to(at::kFloat);
      }
  }
  virtual ~TorchStep() = default;

  // Inference mode skips autograd's part of each operator's dispatch.
  template <class Step> static void *start(workload *work, int variant) {
    c10::InferenceMode mode;
    return Step::accepts(*work, variant)
               ? static_cast<TorchStep *>(new Step(*work, variant))
               : nullptr;
  }

  static void run(void *self, size_t steps) {
    c10::InferenceMode mode;
    while (steps--)
      static_cast<TorchStep *>(self)->take_step();
  }

  static void stop(void *self) { delete static_cast<TorchStep *>(self); }

protected:
  // Applies the rule to the gradients times `clip`.
  virtual void update(double clip) = 0;

  virtual void narrow() { at::_foreach_copy_(visible, weights); }

  workload &work;
  int64_t step = 0;
  // With masters, `weights` and `gradients` are f32 copies of the bf16
  // `visible` and `given`. Otherwise they are the same tensors.
  Tensors weights, gradients, visible, given, first, second, average;

private:
  Tensors views(int role) const {
    size_t width = work.arrays[role].width;
    at::ScalarType type = width == 8   ? at::kDouble
                          : width == 4 ? at::kFloat
                                       : at::kBFloat16;
    Tensors tensors;
    for (size_t i = 0; width && i < work.tensor_count; i++)
      tensors.push_back(
          at::from_blob(element(&work, role, work.tensors[i].first),
                        {static_cast<int64_t>(work.tensors[i].count)}, type));
    return tensors;
  }

  // As clip_grad_norm_, but the multiplication is left to the update, which can
  // often do it in passing, and BLAS's dot stands in for the slower norm.
  double clip_factor() const {
    double squares = 0;
    for (const at::Tensor &gradient : gradients)
      squares += at::dot(gradient, gradient).item<double>();
    return std::min(1.0, MAX_NORM / (std::sqrt(squares) + 1e-6));
  }

  void take_step() {
    step++;
    if (has_masters(&work))
      at::_foreach_copy_(gradients, given);
    update(has(&work, CLIP) ? clip_factor() : 1);
    if (has_masters(&work))
      narrow();
    if (has(&work, AVERAGE))
      at::_foreach_lerp_(average, weights, step == 1 ? 1 : 1 - AVERAGE_DECAY);
    if (has(&work, ZERO))
      at::_foreach_zero_(given);
  }
};

#endif

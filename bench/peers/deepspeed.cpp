// DeepSpeed's CPUAdam: its kernel, compiled from the installed package and
// called on bare pointers. PyTorch does the other stages of a whole step.
#include <adam/cpu_adam_impl.cpp>

#include "torch_step.hpp"

namespace {

class DeepSpeed : public TorchStep {
public:
  static bool accepts(const workload &work, int) {
    return (work.job.rule == ADAM || work.job.rule == ADAMW) &&
           work.job.type != GRADSTEP_F64;
  }

  DeepSpeed(workload &work, int) : TorchStep(work) {}

private:
  void update(double clip) override {
    adam.IncrementStep(step, BETA1, BETA2);
    adam.update_state(LR, work.eps, work.job.rule == ADAMW ? WEIGHT_DECAY : 0,
                      true);
    adam.set_grad_scale(clip);
    for (size_t i = 0; i < weights.size(); i++) {
      if (has_masters(&work) && ds_adam_copy_supported())
        adam.set_params_copy(weights[i].data_ptr<float>(),
                             visible[i].data_ptr<at::BFloat16>());
      if (weights[i].scalar_type() == at::kFloat)
        update_tensor<float>(i);
      else
        update_tensor<at::BFloat16>(i);
    }
  }

  // On some CPUs the kernel has done it already.
  void narrow() override {
    if (!ds_adam_copy_supported())
      TorchStep::narrow();
  }

  template <class T> void update_tensor(size_t i) {
    auto data = [i](const Tensors &list) {
      return static_cast<T *>(list[i].data_ptr());
    };
    size_t count = work.tensors[i].count;
    adam.Step_8(data(weights), data(gradients), data(first), data(second),
                count, work.threads > 1 && count >= WORTH_SHARING);
  }

  Adam_Optimizer adam;
};

} // namespace

const contestant peer_contestants[] = {
    {"deepspeed", "", TorchStep::start<DeepSpeed>, TorchStep::run, nullptr,
     TorchStep::stop, 0, true},
    {}};
